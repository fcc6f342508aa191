package policy

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/internal/protocol/jsonrpc"
)

// Pointer names an argument.
type Pointer struct {
	// Name is as the profile writes it.
	Name  string
	steps []step
}

// step is one level of a Pointer.
type step struct {
	name   string
	folded string // see foldName
	index  int    // into a list, or -1 if the name is not a number
}

// maxSteps bounds a pointer, and so how often one byte of the arguments is read.
const maxSteps = 16

// ParsePointer reads a parameter's name or, if it starts with a slash, a JSON Pointer.
func ParsePointer(text string) (Pointer, error) {
	names := []string{text}
	if rest, isPointer := strings.CutPrefix(text, "/"); isPointer {
		if strings.Count(rest, "~") != strings.Count(rest, "~0")+strings.Count(rest, "~1") {
			return Pointer{}, errors.New("a JSON Pointer writes ~ as ~0, and / as ~1")
		}
		names = strings.Split(rest, "/")
		for i, name := range names {
			names[i] = strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")
		}
	}
	if len(names) > maxSteps {
		return Pointer{}, errors.New("a JSON Pointer may have at most " + strconv.Itoa(maxSteps) + " levels")
	}
	p := Pointer{Name: text}
	for _, name := range names {
		if name == "" {
			return Pointer{}, errors.New("needs a parameter's name, or a JSON Pointer such as /options/mode")
		}
		if strings.Contains(name, "*") {
			return Pointer{}, errors.New("an argument's name has no wildcards; to test each element of a list, leave out the index, as in /edits/path")
		}
		index, err := strconv.Atoi(name)
		if err != nil || index < 0 || strconv.Itoa(index) != name {
			index = -1
		}
		p.steps = append(p.steps, step{name, string(foldName(nil, []byte(name))), index})
	}
	return p, nil
}

// Parameter returns the name of the tool's parameter at which the pointer starts.
func (p Pointer) Parameter() string {
	if len(p.steps) == 0 {
		return ""
	}
	return p.steps[0].name
}

// foldName appends what is left of a member's name once all is dropped that some JSON
// reader ignores: case, word separators, bytes that are not UTF-8, and whatever follows a NUL.
func foldName(out, name []byte) []byte {
	for _, r := range string(name) {
		switch {
		case r == 0:
			return out
		case r == '_' || r == '-' || r == ' ' || r == utf8.RuneError:
		case r < utf8.RuneSelf:
			out = append(out, upperASCII(byte(r)))
		default: // Java and .NET also take the dotted and the dotless i for an i
			out = utf8.AppendRune(out, foldRune(unicode.ToLower(unicode.ToUpper(r))))
		}
	}
	return out
}

// member finds the step's value in an object, or nil. It is renamed if the
// name differs in its separators, as filePath does from file_path.
func (s *step) member(o jsonrpc.Object) (value []byte, renamed bool, err error) {
	var buffer [64]byte
	for _, m := range o.Members {
		exact := string(m.Name) == s.name
		if !exact && string(foldName(buffer[:0], m.Name)) != s.folded {
			continue
		}
		if value != nil || !exact && separators(m.Name) == separators([]byte(s.name)) {
			return nil, false, errRepeated
		}
		value, renamed = m.Value, !exact
	}
	return value, renamed, nil
}

func separators(name []byte) int {
	name, _, _ = bytes.Cut(name, []byte{0})
	return bytes.Count(name, []byte("_")) + 2*bytes.Count(name, []byte("-")) + 4*bytes.Count(name, []byte(" "))
}
