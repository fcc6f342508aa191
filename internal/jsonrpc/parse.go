package jsonrpc

import "bytes"

// IsBatch reports whether data begins as an array.
func IsBatch(data []byte) bool { return bytes.HasPrefix(trimSpace(data), []byte("[")) }

// ParseBatch returns the elements of a batch, unparsed.
func ParseBatch(data []byte) ([][]byte, *Error) {
	s := newScanner(data)
	defer s.release()
	elements, err := s.array(MaxBatch)
	if failure := s.finish(err); failure != nil {
		return nil, failure
	}
	if len(elements) == 0 {
		return nil, Errorf(CodeInvalidRequest, "the batch is empty")
	}
	return elements, nil
}

// Parse reads a client's message, strictly. It keeps data, and turns its line
// breaks into spaces. With an error, the message holds the id if one was read.
func Parse(data []byte) (*Message, *Error) {
	m, envelope, err := parse(data)
	if err != nil {
		return m, err
	}
	invalid := func(format string, args ...any) (*Message, *Error) {
		return m, Errorf(CodeInvalidRequest, format, args...)
	}
	if name := envelope.Ambiguous("jsonrpc", "id", "method", "params", "result", "error"); name != "" {
		return invalid("the member %q is repeated, or spelt in another case", name)
	}
	id, replies := envelope.Get("id"), m.Result != nil || m.Error != nil
	switch {
	case envelope.Text("jsonrpc") != "2.0":
		return invalid(`the message lacks "jsonrpc":"2.0"`)
	case m.Method == "" && (!replies || envelope.Get("method") != nil):
		return invalid("the message has no method, result or error")
	case m.Method != "" && replies, m.Result != nil && m.Error != nil:
		return invalid("the message must have only one of method, result and error")
	case id != nil && m.ID == nil && (m.Error == nil || !Absent(id)):
		return invalid("an id must be a number or a string, of at most %d bytes", maxID)
	case len(m.Method) > maxID:
		return invalid("a method's name must be at most %d bytes", maxID)
	case m.Params != nil && !IsObject(m.Params):
		return invalid("params must be an object")
	}
	return m, nil
}

// ParseLenient reads a line from a server. It returns nil, and no error, for
// JSON that is not a message, as a structured log is.
func ParseLenient(data []byte) (*Message, *Error) {
	m, envelope, err := parse(data)
	switch {
	case err != nil:
		return nil, err
	case m.Error != nil && m.Method == "" && envelope.Has("jsonrpc"):
		m.Result, m.Body = nil, Object{}
	case m.Result != nil && m.ID != nil && m.Error == nil:
		m.Method = ""
	case m.Method == "" || !envelope.Has("jsonrpc"):
		return nil, nil
	}
	return m, nil
}

func parse(data []byte) (*Message, Object, *Error) {
	m := new(Message)
	s := newScanner(data)
	defer s.release()
	if s.dec.PeekKind() != '{' {
		_, err := s.value()
		if failure := s.finish(err); failure != nil {
			return m, Object{}, failure
		}
		return m, Object{}, Errorf(CodeInvalidRequest, "the message is not a JSON-RPC object")
	}
	envelope, err := s.object(&m.Body)
	if failure := s.finish(err); failure != nil {
		id, _ := Salvage(data, data)
		return &Message{ID: id}, Object{}, failure
	}
	flatten(data)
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
	if !bytes.Equal(m.Body.Raw, m.Params) && !bytes.Equal(m.Body.Raw, m.Result) {
		m.Body = Object{} // a duplicate member overrode it
	}
	return m, envelope, nil
}

// flatten puts valid JSON on one line, as stdio and event streams need. Line
// breaks can only be between its tokens.
func flatten(data []byte) {
	for _, c := range []byte{'\n', '\r'} {
		for rest := data; ; {
			i := bytes.IndexByte(rest, c)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
}

// Salvage finds the id of a message that cannot be read whole, from its first
// and last bytes: the TypeScript SDK writes the id last. It also reports
// whether it saw a method.
func Salvage(head, tail []byte) (id []byte, hasMethod bool) {
	const window = 2 * maxID
	head, tail = head[:min(len(head), window)], tail[max(0, len(tail)-window):]
	if !IsObject(trimSpace(head)) {
		return nil, false
	}
	s := newScanner(head)
	defer s.release()
	first, _ := s.object(nil) // it is known to be cut short or broken
	id, hasMethod = first.Get("id"), first.Has("method")
	if id != nil && first.Raw == nil && len(head) == window && s.offset() == len(head) {
		id = nil // a number may go on past the cut
	}
	if i := bytes.LastIndex(tail, []byte(`"id"`)); id == nil && i > 0 && tail[i-1] != '\\' {
		rest := bytes.TrimSpace(append([]byte("{"), tail[i:]...))
		// Text that closes more than this one object was nested.
		if last := Split(rest); len(last.Raw) == len(rest) {
			id, hasMethod = last.Get("id"), hasMethod || last.Has("method")
		}
	}
	if !ValidID(id) {
		return nil, hasMethod
	}
	return bytes.Clone(id), hasMethod
}
