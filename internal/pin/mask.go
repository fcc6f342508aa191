package pin

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
)

// shortestSecret is the catalog's limit too. A shorter value would be found in any text.
const shortestSecret = 6

// masker writes ${NAME} in place of values. No two texts give the same result, since
// it also marks what would look like that: ${} is a "$" before a brace, and ${=} begins a number.
type masker struct {
	secrets []profile.Var // longest first, and escaped as in JSON
	found   []string
}

// mask takes the secrets out of canonical JSON, and names those that it found. With none, the text is of no use.
func mask(canonical []byte, secrets []profile.Var) (text []byte, names []string) {
	var m masker
	for _, v := range secrets {
		quoted := jsonrpc.Quote(v.Value)
		if escaped := quoted[1 : len(quoted)-1]; len(v.Value) >= shortestSecret && bytes.Contains(canonical, escaped) {
			m.secrets = append(m.secrets, profile.Var{Name: v.Name, Value: string(escaped)})
		}
	}
	if len(m.secrets) == 0 {
		return nil, nil
	}
	slices.SortFunc(m.secrets, func(a, b profile.Var) int { return cmp.Or(len(b.Value)-len(a.Value), cmp.Compare(a.Name, b.Name)) })
	for rest := canonical; len(rest) > 0; {
		size := 1
		switch c := rest[0]; {
		case c == '"':
			for size < len(rest)-1 && rest[size] != '"' {
				size += escapeSize(rest[size:])
			}
			text, size = append(m.appendMasked(append(text, '"'), rest[1:size]), '"'), size+1
		case c == '-' || '0' <= c && c <= '9':
			size = len(rest) - len(bytes.TrimLeft(rest, "0123456789+-.eE"))
			if number := m.appendMasked(nil, rest[:size]); bytes.Equal(number, rest[:size]) {
				text = append(text, number...)
			} else {
				text = fmt.Appendf(text, `"${=}%s"`, number)
			}
		default:
			text = append(text, c)
		}
		rest = rest[size:]
	}
	slices.Sort(m.found)
	return text, slices.Compact(m.found)
}

// appendMasked never looks for a secret in the middle of an escape.
func (m *masker) appendMasked(out, text []byte) []byte {
	for len(text) > 0 {
		size := escapeSize(text)
		switch i := slices.IndexFunc(m.secrets, func(v profile.Var) bool { return bytes.HasPrefix(text, []byte(v.Value)) }); {
		case i >= 0:
			marker := jsonrpc.Quote("${" + m.secrets[i].Name + "}")
			out, size = append(out, marker[1:len(marker)-1]...), len(m.secrets[i].Value)
			m.found = append(m.found, m.secrets[i].Name)
		case bytes.HasPrefix(text, []byte("${")):
			out = append(out, "${}"...)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// escapeSize returns the length of the JSON escape that text begins with, or else 1.
func escapeSize(text []byte) int {
	switch {
	case bytes.HasPrefix(text, []byte(`\u`)):
		return len(`\u0000`)
	case text[0] == '\\':
		return len(`\n`)
	}
	return 1
}
