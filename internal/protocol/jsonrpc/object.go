package jsonrpc

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/sys/tuning"
)

// Object is a JSON value and, if it is an object, an index of its members.
type Object struct {
	Raw     []byte
	Members []Member
}

// Member is one name and value of an Object.
type Member struct {
	Name  []byte // unescaped
	Value []byte

	start, end int // offsets in Raw, from the name's opening quote to the end of the value
}

// Split indexes the members of the object that value begins with. Any other
// text gives the zero Object, as does an object with too many members.
func Split(value []byte) Object {
	if !IsObject(value) {
		return Object{}
	}
	s := scanner{data: value}
	o, err := s.object(nil)
	if err != nil {
		return Object{}
	}
	return o
}

// Elements returns the elements of an array, or nil for any other text.
func Elements(value []byte) [][]byte {
	if len(value) == 0 || value[0] != '[' {
		return nil
	}
	s := scanner{data: value}
	elements, _ := s.array(len(value)) // nil with any error
	return elements
}

// IsObject reports whether a valid value is an object.
func IsObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

// IsString reports whether a valid value is a string.
func IsString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// Absent reports whether a value is missing or null.
func Absent(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

// Get returns a member's value, or nil. If the name is repeated, the last one wins, as in JavaScript.
func (o Object) Get(name string) []byte {
	for i := len(o.Members) - 1; i >= 0; i-- {
		if string(o.Members[i].Name) == name {
			return o.Members[i].Value
		}
	}
	return nil
}

// Has reports whether a member is present and not null.
func (o Object) Has(name string) bool { return !Absent(o.Get(name)) }

// Text returns the content of a string member, or "".
func (o Object) Text(name string) string { return Text(o.Get(name)) }

// True reports whether a member is the value true.
func (o Object) True(name string) bool { return string(o.Get(name)) == "true" }

// Object returns a member's value with its own members indexed.
func (o Object) Object(name string) Object { return Split(o.Get(name)) }

// Ambiguous returns the first of names that two parsers might read differently, or "".
// That is a name that the object has twice, in another case, or followed by a NUL.
func (o Object) Ambiguous(names ...string) string {
	for _, name := range names {
		seen := false
		for _, m := range o.Members {
			if len(m.Name) < len(name) || m.Name[0] < utf8.RuneSelf && m.Name[0]|' ' != name[0]|' ' { // a fast path for most names
				continue
			}
			if stem, _, _ := bytes.Cut(m.Name, []byte{0}); bytes.EqualFold(stem, []byte(name)) {
				if seen || string(m.Name) != name {
					return name
				}
				seen = true
			}
		}
	}
	return ""
}

// Edit is a change to one member.
type Edit struct {
	Name  string
	Value []byte
}

// Set gives a member a value. An empty value removes the member.
func Set(name string, value []byte) Edit { return Edit{name, value} }

// Drop removes a member.
func Drop(name string) Edit { return Edit{Name: name} }

// Build returns a new object.
func Build(members ...Edit) []byte { return Object{}.With(members...) }

// With returns the object's text with the edits applied and every other byte kept, or Raw itself if
// nothing changes. New members go last, and the first of two edits to one name wins. Duplicates of an
// edited name are removed, since parsers differ on which one they read. The zero Object counts as {}.
func (o Object) With(edits ...Edit) []byte {
	find := func(name string) int { return slices.IndexFunc(edits, func(e Edit) bool { return e.Name == name }) }
	values, placed := make([][]byte, len(o.Members)), make([]bool, len(edits))
	for i, m := range slices.Backward(o.Members) {
		switch j := find(string(m.Name)); {
		case j < 0:
			values[i] = m.Value
		case !placed[j]:
			values[i], placed[j] = edits[j].Value, true
		}
	}
	added := make([]Edit, 0, 8)
	for j, e := range edits {
		if !placed[j] && len(e.Value) > 0 && find(e.Name) == j {
			added = append(added, e)
		}
	}
	return o.rewrite(values, added)
}

// Map returns the object's text with each value replaced by f's result. A nil result removes the member.
func (o Object) Map(f func(name string, value []byte) []byte) []byte {
	values := make([][]byte, len(o.Members))
	for i, m := range o.Members {
		values[i] = f(string(m.Name), m.Value)
	}
	return o.rewrite(values, nil)
}

// rewrite gives each member its value from values, and appends the added ones.
func (o Object) rewrite(values [][]byte, added []Edit) []byte {
	if !IsObject(o.Raw) {
		o = Object{Raw: []byte("{}")}
	}
	size, changed := len(o.Raw), len(added) > 0
	for i, m := range o.Members {
		size, changed = size+len(values[i])-len(m.Value), changed || !bytes.Equal(values[i], m.Value)
	}
	if !changed {
		return o.Raw
	}
	for _, e := range added {
		size += len(e.Name) + len(e.Value) + len(`,"":`)
	}

	done := 1 // how many bytes of Raw have been copied or skipped
	if len(o.Members) > 0 {
		done = o.Members[0].start
	}
	out, empty := tuning.Grow(o.Raw[:done], size), true
	for i, m := range o.Members {
		if len(values[i]) > 0 {
			if empty {
				done = m.start // no comma before the first
			}
			out, empty = tuning.Append(append(out, o.Raw[done:m.end-len(m.Value)]...), values[i]), false
		}
		done = m.end
	}
	for _, e := range added {
		if !empty {
			out = append(out, ',')
		}
		out, empty = append(append(appendQuote(out, e.Name), ':'), e.Value...), false
	}
	return append(out, o.Raw[done:]...)
}

// Pair returns the text of a member, for Pairs.
func Pair(name string, value []byte) []byte { return append(append(Quote(name), ':'), value...) }

// Pairs returns the object of the given members. Unlike Build, it takes linear time however many there are.
func Pairs(members [][]byte) []byte {
	object := Array(members)
	object[0], object[len(object)-1] = '{', '}'
	return object
}

// Array returns the array of the given values.
func Array(values [][]byte) []byte {
	size := 2
	for _, value := range values {
		size += len(value) + 1
	}
	out := append(make([]byte, 0, size), '[')
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// Text returns the content of a JSON string, or "" for any other value.
func Text(value []byte) string {
	if !IsString(value) {
		return ""
	}
	return string(unquote(value))
}

// Quote returns text as a JSON string.
func Quote(text string) []byte { return appendQuote(make([]byte, 0, len(text)+2), text) }

// Strings returns an array of strings.
func Strings(texts []string) []byte {
	values := make([][]byte, len(texts))
	for i, text := range texts {
		values[i] = Quote(text)
	}
	return Array(values)
}

// Int returns n as a JSON number.
func Int[N ~int | ~int64](n N) []byte { return strconv.AppendInt(nil, int64(n), 10) }

// Canonical returns a copy of value that does not depend on spacing, escapes or
// the order of members, for comparing.
func Canonical(value []byte) []byte {
	v := jsontext.Value(bytes.Clone(value))
	if err := v.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
		jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false), jsontext.CanonicalizeRawFloats(true)); err != nil {
		return value
	}
	return v
}

func appendQuote(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // bad UTF-8 becomes U+FFFD
	return b
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // bad UTF-8 becomes U+FFFD
	return text
}
