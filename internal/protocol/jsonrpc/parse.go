package jsonrpc

import (
	"bytes"
	"errors"
	"io"

	"sluice/internal/sys/tuning"
)

// IsBatch reports whether data begins as an array.
func IsBatch(data []byte) bool { return bytes.HasPrefix(trimSpace(data), []byte("[")) }

// ParseBatch returns the elements of a batch, unparsed.
func ParseBatch(data []byte) ([][]byte, *Error) {
	if !IsBatch(data) {
		return nil, Errorf(CodeInvalidRequest, "a batch must be an array")
	}
	s := scanner{data: data}
	elements, err := s.array(MaxBatch)
	if failure := s.finish(err); failure != nil {
		return nil, failure
	}
	if len(elements) == 0 {
		return nil, Errorf(CodeInvalidRequest, "the batch is empty")
	}
	return elements, nil
}

// Parse reads a client's message strictly. It keeps data, and turns its line breaks into spaces.
// On an error, the message holds the id only if data was a request. A reply's id may equal that
// of one of the client's own requests, which an error with that id would wrongly fail.
func Parse(data []byte) (*Message, *Error) {
	m, envelope, err := parse(data)
	if err != nil {
		if id, hasMethod := Salvage(data, data); hasMethod {
			m.ID = id
		}
		return m, err
	}
	id, isReply := envelope.Get("id"), m.Result != nil || m.Error != nil
	invalid := func(format string, args ...any) (*Message, *Error) {
		if isReply && m.Method == "" {
			m.ID = nil
		}
		return m, Errorf(CodeInvalidRequest, format, args...)
	}
	if name := envelope.Ambiguous("jsonrpc", "id", "method", "params", "result", "error"); name != "" {
		return invalid("the member %q is repeated, or spelt in another case", name)
	}
	switch {
	case envelope.Text("jsonrpc") != "2.0":
		return invalid(`the message lacks "jsonrpc":"2.0"`)
	case m.Method == "" && (!isReply || envelope.Get("method") != nil):
		return invalid("the message has no method, result or error")
	case m.Method != "" && isReply, m.Result != nil && m.Error != nil:
		return invalid("the message must have only one of method, result and error")
	case m.ID == nil && (m.Result != nil || id != nil && (m.Error == nil || !Absent(id))):
		return invalid("an id must be a number or a string, of at most %d bytes", maxID)
	case len(m.Method) > maxID:
		return invalid("a method's name must be at most %d bytes", maxID)
	case m.Params != nil && !IsObject(m.Params):
		return invalid("params must be an object")
	}
	return m.keepOnePayload(), nil
}

// ParseLenient reads a line from a server. For JSON that is not a message, such as a
// structured log line, it returns nil and no error.
func ParseLenient(data []byte) (*Message, *Error) {
	m, envelope, err := parse(data)
	if err != nil {
		return nil, err
	}
	isReply := m.Error != nil || envelope.Has("result") || m.Result != nil && m.Method == ""
	switch hasVersion := envelope.Has("jsonrpc"); {
	// Without "jsonrpc", accept a reply only if it has just two members, since a log line would have more.
	case m.ID != nil && isReply && (hasVersion || len(envelope.Members) == 2):
		m.Method = "" // some servers repeat the request's method in the reply
	case !hasVersion, m.Method == "" && m.Error == nil:
		return nil, nil
	}
	return m.keepOnePayload(), nil
}

func parse(data []byte) (*Message, Object, *Error) {
	m := new(Message)
	s := scanner{data: data}
	if s.peek() != '{' {
		_, err := s.value()
		if failure := s.finish(err); failure != nil {
			return m, Object{}, failure
		}
		return m, Object{}, Errorf(CodeInvalidRequest, "the message is not a JSON-RPC object")
	}
	envelope, err := s.object(&m.Body)
	if failure := s.finish(err); failure != nil {
		return new(Message), Object{}, failure
	}
	replaceLineBreaks(data)
	if id := envelope.Get("id"); ValidID(id) {
		m.ID = id
	}
	m.Method, m.Result = envelope.Text("method"), envelope.Get("result")
	if envelope.Has("params") {
		m.Params = envelope.Get("params")
	}
	if envelope.Has("error") {
		m.Error = envelope.Get("error")
	}
	return m, envelope, nil
}

// keepOnePayload clears those of Params, Result and Error that do not belong to this kind of message.
func (m *Message) keepOnePayload() *Message {
	var body []byte
	switch {
	case m.Method != "":
		body, m.Result, m.Error = m.Params, nil, nil
	case m.Error != nil:
		m.Params, m.Result = nil, nil
	default:
		body, m.Params = m.Result, nil
	}
	if !bytes.Equal(m.Body.Raw, body) { // the scanner split another member
		m.Body = Split(body)
	}
	return m
}

// replaceLineBreaks puts JSON on one line, as stdio and event streams need. That is
// safe because valid JSON has line breaks only between tokens.
func replaceLineBreaks(data []byte) {
	for piece := range tuning.Pieces(data) {
		for _, c := range []byte{'\n', '\r'} {
			for rest := piece; ; {
				i := bytes.IndexByte(rest, c)
				if i < 0 {
					break
				}
				rest[i], rest = ' ', rest[i+1:]
			}
		}
	}
}

// Salvage finds the id of a message that cannot be parsed, and reports whether it has a method. It reads
// both ends of the message, because the TypeScript SDK writes the id last. A wrong id would fail another
// call, so the id is nil if it is uncertain, or if the text lacks "jsonrpc" and may be a log line.
func Salvage(head, tail []byte) (id []byte, hasMethod bool) {
	whole := bytes.Equal(head, tail)
	if head = trimSpace(head); !IsObject(head) {
		return nil, false
	}
	s := scanner{data: head}
	first, err := s.object(nil)
	if n := len(first.Members); n > 0 && first.Members[n-1].end == len(head) && !IsString(first.Members[n-1].Value) {
		first.Members = first.Members[:n-1] // the number may have been truncated
	}
	var last Object
	// The tail of a truncated message is ignored, because it may belong to a nested object.
	if !whole || !errors.Is(err, io.ErrUnexpectedEOF) {
		last = lastMembers(tail)
	}
	seen := Object{Members: append(last.Members, first.Members...)}
	if id = seen.Get("id"); !ValidID(id) || !seen.Has("jsonrpc") {
		id = nil
	}
	return bytes.Clone(id), seen.Has("method")
}

// lastMembers returns as many of the envelope's final members as it can find in tail.
func lastMembers(tail []byte) (last Object) {
	tail = bytes.TrimSpace(tail[max(0, len(tail)-salvageBytes):])
	for _, name := range []string{`"jsonrpc"`, `"id"`, `"method"`} {
		if i := bytes.LastIndex(tail, []byte(name)); i > 0 && tail[i-1] != '\\' {
			rest := append([]byte("{"), tail[i:]...)
			// If text remains after this object closes, the name belonged to a nested object.
			if o := Split(rest); len(o.Raw) == len(rest) && len(rest) > len(last.Raw) {
				last = o
			}
		}
	}
	return last
}
