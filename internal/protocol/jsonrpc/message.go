// Package jsonrpc reads and writes JSON-RPC envelopes. Payloads are validated in one
// pass but never decoded, so they keep their original bytes.
package jsonrpc

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/sys/tuning"
)

// The limits on one message.
const (
	MaxMessage = 64 << 20
	MaxDepth   = 1000
	MaxBatch   = 1024
	// maxMembers limits the objects that are split, because a member's index entry can be larger than its text.
	maxMembers = 1 << 16
	maxID      = 1024
)

// The standard error codes.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Message is a request, a notification or a reply. Its byte slices are JSON
// text, and are never changed once it is made.
type Message struct {
	ID                    []byte
	Method                string
	Params, Result, Error []byte
	// Body is Params or Result with its members indexed. It is set only in a parsed message.
	Body Object
}

// IsRequest reports whether the message expects a reply.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsNotification reports whether the message has a method and no id.
func (m *Message) IsNotification() bool { return m.Method != "" && m.ID == nil }

// Size is roughly the memory that the message holds.
func (m *Message) Size() int { return 512 + len(m.Params) + len(m.Result) + len(m.Error) }

// Parts returns the message as one line in two pieces, after which the caller must write
// "}". The second piece is the payload, which is copied only if it has line breaks.
func (m *Message) Parts() (head, payload []byte) {
	head = append(make([]byte, 0, 64+len(m.ID)+len(m.Method)), `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		head = append(append(head, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		head = appendQuote(append(head, `,"method":`...), m.Method)
		if m.Params == nil {
			return head, nil
		}
		return append(head, `,"params":`...), oneLine(m.Params)
	case m.Error != nil:
		return append(head, `,"error":`...), oneLine(m.Error)
	}
	return append(head, `,"result":`...), oneLine(m.Result)
}

// LeadingID reads the member "id" at the start of text that Parts wrote,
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

// oneLine removes line breaks from a payload. A receiver would otherwise read a line
// inside it as a separate message, which no policy has checked.
func oneLine(payload []byte) []byte {
	if tuning.ContainsLineBreak(payload) {
		payload = bytes.Clone(payload)
		replaceLineBreaks(payload)
	}
	return payload
}

// Bytes returns the message's text.
func (m *Message) Bytes() []byte {
	head, payload := m.Parts()
	return append(append(head, payload...), '}')
}

// Failure returns the error of a reply, or nil.
func (m *Message) Failure() *Error {
	if m.Error == nil {
		return nil
	}
	o := Split(m.Error)
	code, err := strconv.Atoi(string(o.Get("code")))
	if err != nil {
		code = CodeInternal
	}
	// Some servers send a bare string.
	message := cmp.Or(o.Text("message"), Text(m.Error), "the error has no message")
	return &Error{Code: code, Message: message, Data: o.Get("data")}
}

// Error is a JSON-RPC error.
type Error struct {
	Code    int
	Message string
	Data    []byte
}

// Errorf makes an Error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Reply returns the error as a reply to the request with that id. Pass nil if the id could not be read.
func (e *Error) Reply(id []byte) *Message {
	if id == nil {
		id = []byte("null")
	}
	return &Message{ID: id, Error: Build(Set("code", Int(e.Code)), Set("message", Quote(e.Message)), Set("data", e.Data))}
}

// Key returns an id or a token in a form that is the same however a string is escaped.
func Key(id []byte) string {
	if bytes.IndexByte(id, '\\') < 0 {
		return string(id)
	}
	text, err := jsontext.AppendUnquote(nil, id)
	if err != nil {
		return `\` + string(id) // lone surrogates would all become U+FFFD
	}
	return `"` + string(text) + `"`
}

// ValidID reports whether value may be an id or a progress token.
func ValidID(value []byte) bool {
	return len(value) > 0 && len(value) <= maxID && (value[0] == '"' || value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}
