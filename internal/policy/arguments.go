package policy

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/protocol/jsonrpc"
)

// arguments reads a call's arguments for one decision. It reads only what a
// rule asks for, and each argument once, however many rules do.
type arguments struct {
	text  []byte
	files disk

	top         jsonrpc.Object
	found       []*argument
	directories map[string]*place // those of the rules, by path
}

// argument is what a Pointer leads to.
type argument struct {
	name   string
	values []value
	// incomplete is set if it or an element is missing, null or an empty list.
	incomplete bool
	err        error
}

// value is one string, number or boolean.
type value struct {
	subject
	// renamed is set if only some servers would take it for the argument.
	renamed bool
	// spellings are the other ways in which a server may print a number that ends in zeros.
	spellings []subject

	// These are filled in when a condition first needs them.
	places      []*place
	converted   bool
	conversions []*conversion
}

func (a *arguments) find(p *Pointer) *argument {
	for _, arg := range a.found {
		if arg.name == p.Name {
			return arg
		}
	}
	arg := &argument{name: p.Name}
	if a.found == nil {
		a.top, a.found = jsonrpc.Split(a.text), make([]*argument, 0, 4)
	}
	if !jsonrpc.Absent(a.text) {
		arg.err = arg.enter(a.top, p.steps, false)
	}
	a.found = append(a.found, arg)
	return arg
}

// enter takes the first of steps into an object.
func (arg *argument) enter(o jsonrpc.Object, steps []step, renamed bool) error {
	if o.Raw == nil { // it has more members than are indexed
		return errTooLarge
	}
	member, otherName, err := steps[0].member(o)
	if err != nil {
		return err
	}
	return arg.follow(member, steps[1:], renamed || otherName)
}

// follow collects the values that steps lead to from a JSON value.
func (arg *argument) follow(raw []byte, steps []step, renamed bool) error {
	switch {
	case jsonrpc.Absent(raw):
		arg.incomplete = true
		return nil
	case raw[0] == '[':
		return arg.followList(raw, steps, renamed, 1)
	case len(arg.values) == maxValues:
		return errTooLarge
	case len(steps) == 0:
		trimmed, spellings := trimZeros(raw)
		text, err := scalarText(trimmed)
		arg.values = append(arg.values, value{subject: subject{text: text}, renamed: renamed, spellings: spellings})
		return err
	case raw[0] == '{':
		return arg.enter(jsonrpc.Split(raw), steps, renamed)
	case steps[0].index >= 0 || isBracketed(jsonrpc.Text(raw)):
		// Some servers wrap a lone value in a list, and some parse JSON that comes as text.
		return errShape
	}
	arg.incomplete = true
	return nil
}

const (
	// maxListDepth bounds lists within lists, since each level reads its elements again.
	maxListDepth = 8
	// maxValues bounds the values of one argument, and maxCommas the memory that splitting a list takes.
	maxValues = 10_000
	maxCommas = 1 << 20
)

func (arg *argument) followList(raw []byte, steps []step, renamed bool, depth int) error {
	if depth > maxListDepth || bytes.Count(raw, []byte(",")) > maxCommas {
		return errTooLarge
	}
	elements := jsonrpc.Elements(raw)
	if len(steps) > 0 && steps[0].index >= 0 {
		var element []byte
		if steps[0].index < len(elements) {
			element = elements[steps[0].index]
		}
		return arg.follow(element, steps[1:], renamed)
	}
	arg.incomplete = arg.incomplete || len(elements) == 0
	for _, element := range elements {
		var err error
		if element[0] == '[' {
			err = arg.followList(element, steps, renamed, depth+1)
		} else {
			err = arg.follow(element, steps, renamed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trimZeros drops the zeros that end a number's fraction, as in the 10.0 that Python writes for a
// float or the 10.50 of a price. It also returns the longer forms that a server may keep or print.
func trimZeros(raw []byte) (trimmed []byte, spellings []subject) {
	if raw[0] == '"' || raw[0] == '{' || raw[len(raw)-1] != '0' || !bytes.Contains(raw, []byte(".")) || bytes.ContainsAny(raw, "eE") {
		return raw, nil
	}
	spellings = []subject{{text: string(raw)}}
	trimmed, whole := bytes.CutSuffix(bytes.TrimRight(raw, "0"), []byte("."))
	if whole {
		spellings = append(spellings, subject{text: string(trimmed) + ".0"})
	}
	return trimmed, spellings
}

// scalarText returns the text that a condition tests, if all servers would agree on it.
func scalarText(raw []byte) (string, error) {
	switch raw[0] {
	case '{':
		return "", errObject
	case 't', 'f':
		return string(raw), nil
	case '"':
		var buffer [128]byte
		text, err := jsontext.AppendUnquote(buffer[:0], raw) // it fails on bad UTF-8 and on a lone surrogate
		if s := string(text); err == nil && strings.IndexByte(s, 0) < 0 {
			return s, nil
		}
		return "", errEncoding
	}
	const exactDigits = 15 // what a float64 keeps of any decimal number
	text := string(raw)
	if plain, ok := plainNumber(text); !ok || plain != text || len(strings.TrimLeft(strings.Replace(text, ".", "", 1), "-0")) > exactDigits {
		return "", errNumber
	}
	return text, nil
}

// plainNumber returns the shortest form of a number, without an exponent.
func plainNumber(text string) (string, bool) {
	n, err := strconv.ParseFloat(text, 64)
	if n == 0 {
		return "0", err == nil // also for -0
	}
	return strconv.FormatFloat(n, 'f', -1, 64), err == nil
}
