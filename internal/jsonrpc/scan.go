package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient admits what JavaScript and Python admit. Names that matter are checked by Ambiguous.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// limitError is well-formed JSON that is past a limit.
type limitError struct{ error }

// scanner finds the bounds of values in data, without copying it.
type scanner struct {
	dec  jsontext.Decoder
	src  bytes.Buffer // which the decoder reads in place
	data []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(data)
	return s
}

func (s *scanner) reset(data []byte) {
	s.data, s.src = data, *bytes.NewBuffer(data)
	s.dec.Reset(&s.src, lenient)
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

func (s *scanner) offset() int { return int(s.dec.InputOffset()) }

// next returns the offset of the next token.
func (s *scanner) next() int {
	i := s.offset()
	for i < len(s.data) && (s.data[i] <= ' ' || s.data[i] == ',' || s.data[i] == ':') {
		i++
	}
	return i
}

// value reads one value.
func (s *scanner) value() ([]byte, error) {
	start, depth := s.next(), s.dec.StackDepth()
	for {
		if _, err := s.dec.ReadToken(); err != nil {
			return nil, err
		}
		switch now := s.dec.StackDepth(); {
		case now > MaxDepth:
			return nil, limitError{fmt.Errorf("it is nested more than %d deep", MaxDepth)}
		case now <= depth:
			return s.data[start:s.offset():s.offset()], nil
		}
	}
}

// object reads an object. If body is set, it receives the params or result,
// split in the same pass. With an error, the members so far are returned.
func (s *scanner) object(body *Object) (Object, error) {
	base := s.next()
	o := Object{Members: make([]Member, 0, 4)}
	if _, err := s.dec.ReadToken(); err != nil {
		return o, err
	}
	for s.dec.PeekKind() != '}' {
		if len(o.Members) == maxMembers {
			return o, limitError{fmt.Errorf("an object has more than %d members", maxMembers)}
		}
		m := Member{start: s.next() - base}
		name, err := s.value()
		if err != nil {
			return o, err
		}
		if !IsString(name) {
			return o, errors.New("a member has no name")
		}
		m.Name = unquote(name)
		if body != nil && (string(m.Name) == "params" || string(m.Name) == "result") && s.dec.PeekKind() == '{' {
			*body, err = s.object(nil)
			m.Value = body.Raw
		} else {
			m.Value, err = s.value()
		}
		if err != nil {
			return o, err
		}
		m.end = s.offset() - base
		o.Members = append(o.Members, m)
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return o, err
	}
	o.Raw = s.data[base:s.offset():s.offset()]
	return o, nil
}

// array reads an array of at most limit elements.
func (s *scanner) array(limit int) ([][]byte, error) {
	if _, err := s.dec.ReadToken(); err != nil {
		return nil, err
	}
	elements := [][]byte{}
	for s.dec.PeekKind() != ']' {
		if len(elements) == limit {
			return nil, limitError{fmt.Errorf("it has more than %d elements", limit)}
		}
		element, err := s.value()
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return nil, err
	}
	return elements, nil
}

// finish passes on err, or else checks that only white space is left. Its
// error quotes nothing of the text, which may hold arguments.
func (s *scanner) finish(err error) *Error {
	var limit limitError
	switch {
	case errors.As(err, &limit):
		return Errorf(CodeInvalidRequest, "the message is refused: %v", limit)
	case err != nil, len(trimSpace(s.data[s.offset():])) > 0:
		return Errorf(CodeParse, "the message is not valid JSON after byte %d", s.offset())
	}
	return nil
}

func trimSpace(data []byte) []byte { return bytes.TrimLeft(data, " \t\r\n") }
