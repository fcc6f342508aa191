// Package jsongen draws JSON text for property tests, spelt in ways that would
// not survive being decoded and encoded again. It reads text back with
// encoding/json, which shares no code with Sluice's scanner.
package jsongen

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// Seed makes property tests repeatable. Call it from TestMain, so that
// -rapid.seed on the command line still wins.
func Seed() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Member is a member of an object.
type Member struct {
	Name  string
	Key   string // the name as it is spelt, with its quotes
	Value string
}

// Pick draws one of the options.
func Pick[T any](t *rapid.T, options ...T) T { return rapid.SampledFrom(options).Draw(t, "pick") }

// space draws white space with no line break.
func space(t *rapid.T) string { return Pick(t, "", "", " ", "\t ") }

// Named draws a member with that value, and some spelling of an ASCII name.
func Named(t *rapid.T, name, value string) Member {
	key := name
	if i := rapid.IntRange(0, 3*len(name)).Draw(t, "escaped"); i < len(name) {
		key = fmt.Sprintf(`%s\u%04x%s`, name[:i], name[i], name[i+1:])
	}
	return Member{name, `"` + key + `"`, value}
}

// String draws a JSON string.
func String(t *rapid.T) string {
	piece := rapid.SampledFrom([]string{
		"a", "é", "😀", "<&>", "\u2028", "\xff", "}", "]", ",", ":", " ", `\"`, `\\`, `\/`, `\n`, `\u0041`, `\ud83d\ude00`, `\ud800`, `\"id\":7`,
	})
	return `"` + strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "string"), "") + `"`
}

// Value draws a JSON value, nested at most that deep.
func Value(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case kind == 0:
		return Pick(t, "0", "-0", "1.10", "1E+2", "9007199254740993", "1e400", "true", "false", "null")
	case kind == 1 || depth == 0:
		return String(t)
	case kind == 2:
		elements := make([]string, rapid.IntRange(0, 3).Draw(t, "elements"))
		for i := range elements {
			elements[i] = space(t) + Value(t, depth-1) + space(t)
		}
		return "[" + strings.Join(elements, ",") + "]"
	}
	return Object(t, Some(t, depth-1, "a", "id", "method", "jsonrpc", "_meta", "resultType"))
}

// Some draws up to four members with those names, which may repeat.
func Some(t *rapid.T, depth int, names ...string) []Member {
	members := make([]Member, rapid.IntRange(0, 4).Draw(t, "members"))
	for i := range members {
		members[i] = Named(t, Pick(t, names...), Value(t, depth))
	}
	return members
}

// Mixed draws an order for the members of all the groups.
func Mixed(t *rapid.T, groups ...[]Member) []Member {
	return rapid.Permutation(slices.Concat(groups...)).Draw(t, "order")
}

// Object draws a spacing for an object with those members.
func Object(t *rapid.T, members []Member) string {
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = m.Key + space(t) + ":" + space(t) + m.Value + space(t)
	}
	return "{" + space(t) + strings.Join(texts, ","+space(t)) + "}"
}

// Read returns the members of an object, and whether text is one.
func Read(text []byte) (members []Member, ok bool) {
	all := string(text)
	dec := json.NewDecoder(strings.NewReader(all))
	if open, _ := dec.Token(); open != json.Delim('{') || !json.Valid(text) {
		return nil, false
	}
	for dec.More() {
		start := dec.InputOffset()
		name, _ := dec.Token() // the text is valid
		key := strings.TrimLeft(all[start:dec.InputOffset()], ", \t\r\n")
		var value json.RawMessage
		_ = dec.Decode(&value) // likewise
		members = append(members, Member{name.(string), key, string(value)})
	}
	return members, true
}

// Last returns the value of the last member of that name, or "".
func Last(members []Member, name string) string {
	for _, m := range slices.Backward(members) {
		if m.Name == name {
			return m.Value
		}
	}
	return ""
}

// Without returns the members that have none of the names.
func Without(members []Member, names ...string) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return slices.Contains(names, m.Name) })
}
