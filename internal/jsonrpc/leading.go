package jsonrpc

import "bytes"

// LeadingID reads the member "id" at the start of text that Message.Parts wrote,
// and returns what follows it. The id is nil if another member comes first.
func LeadingID(members []byte) (id, rest []byte) {
	value, ok := bytes.CutPrefix(members, []byte(`"id":`))
	for i, quoted := 0, false; ok && i < len(value); i++ {
		switch {
		case value[i] == '\\':
			i++
		case value[i] == '"':
			quoted = !quoted
		case value[i] == ',' && !quoted:
			return value[:i], value[i:]
		}
	}
	return nil, nil
}

// Unterminated reports whether the last line was ended by the end of the stream.
func (r *Reader) Unterminated() bool { return r.err != nil && len(r.buf) == 0 }
