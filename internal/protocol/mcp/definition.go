package mcp

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/protocol/jsonrpc"
)

// deepestRewritten is the nesting below which Canonical keeps the text as it is, since each level copies all that it holds.
const deepestRewritten = 100

// Sum is the hash of a definition's canonical form.
type Sum [sha256.Size]byte

// SumOf hashes a JSON value. Two values have the same Sum only if they have the same Canonical form.
func SumOf(value []byte) Sum { return sha256.Sum256(Canonical(value)) }

// digestOf hashes the sums of a list's items, in an order of their own.
func digestOf(items []*Item) [sha256.Size]byte {
	sums := make([][]byte, len(items))
	for i, item := range items {
		sums[i] = item.Sum[:]
	}
	slices.SortFunc(sums, bytes.Compare)
	return sha256.Sum256(bytes.Join(sums, nil))
}

// Canonical rewrites a JSON value without the differences that mean nothing to any parser: spacing,
// the choice of escapes, and the order of unrelated members. Unlike jsonrpc.Canonical, it keeps the
// digits of numbers, malformed characters, and the order of names that a parser may take for one.
// Text that is not JSON is returned as it is.
func Canonical(value []byte) []byte {
	d := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	out, err := appendCanonical(make([]byte, 0, 2*len(value)), d)
	if err != nil || len(bytes.TrimSpace(value[d.InputOffset():])) > 0 {
		return value
	}
	return out
}

func appendCanonical(out []byte, d *jsontext.Decoder) ([]byte, error) {
	kind := d.PeekKind()
	if kind != '{' && kind != '[' || d.StackDepth() >= deepestRewritten {
		value, err := d.ReadValue()
		if err == nil && kind == '"' {
			return appendCanonicalString(out, value), nil
		}
		return append(out, value...), err
	}
	_, err := d.ReadToken()
	if err == nil && kind == '{' {
		out, err = appendMembers(out, d)
	} else if err == nil {
		out, err = appendElements(out, d)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return out, err
}

func appendElements(out []byte, d *jsontext.Decoder) (_ []byte, err error) {
	out = append(out, '[')
	for first := true; err == nil && d.PeekKind() != ']'; first = false {
		if !first {
			out = append(out, ',')
		}
		out, err = appendCanonical(out, d)
	}
	return append(out, ']'), err
}

func appendMembers(out []byte, d *jsontext.Decoder) ([]byte, error) {
	type member struct {
		folded     string
		start, end int // in out, with the comma that follows it
	}
	out = append(out, '{')
	members, start := make([]member, 0, 8), len(out)
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		m := member{folded: FoldName(jsonrpc.Text(name)), start: len(out)}
		if out, err = appendCanonical(append(appendCanonicalString(out, name), ':'), d); err != nil {
			return nil, err
		}
		out = append(out, ',')
		m.end = len(out)
		members = append(members, m)
	}
	// The sort is stable, since of two members with one name a parser takes either the first or the last.
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.folded, b.folded) })
	end := len(out)
	for _, m := range members {
		out = append(out, out[m.start:m.end]...)
	}
	out = append(out[:start], out[end:]...)
	return append(bytes.TrimSuffix(out, []byte(",")), '}'), nil
}

// FoldName returns the same text for all the names of members that some parser takes for one:
// those that differ only in case, or after a NUL.
func FoldName(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

func appendCanonicalString(out, quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return append(out, quoted...)
	}
	if text, err := jsontext.AppendUnquote(nil, quoted); err == nil {
		out, _ = jsontext.AppendQuote(out, text) // it is valid UTF-8
		return out
	}
	// The string has a lone surrogate or a stray byte. Unquoting makes all of those U+FFFD, so each escape is taken alone.
	for len(quoted) > 0 {
		text, size := canonicalEscape(quoted)
		out, quoted = append(out, text...), quoted[size:]
	}
	return out
}

// canonicalEscape rewrites the escape or the byte that text begins with, and returns how long that was.
func canonicalEscape(text []byte) (canonical []byte, size int) {
	const short, unit, pair = len(`\n`), len(`\u0000`), len(`\ud800\udc00`)
	if text[0] != '\\' {
		return text[:1], 1
	}
	for _, size := range []int{short, unit, pair} {
		if char, err := jsontext.AppendUnquote(nil, `"`+string(text[:min(size, len(text))])+`"`); err == nil {
			quoted := jsonrpc.Quote(string(char))
			return quoted[1 : len(quoted)-1], size
		}
	}
	return bytes.ToLower(text[:unit]), unit
}
