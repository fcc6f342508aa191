package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"sluice/internal/sys/tuning"
)

var errSyntax = errors.New("not JSON")

// limitError reports JSON that is well-formed but exceeds a limit.
type limitError struct{ error }

// scanner validates JSON and finds the bounds of values, without copying. Like
// JavaScript and Python, it accepts repeated names and bytes that are not UTF-8.
//
// It replaces jsontext.Decoder, which reads strings a byte at a time and took half the
// time of relaying a large result. FuzzScanner checks that the two agree.
type scanner struct {
	data  []byte
	at    int
	depth int
	// pieceEnd is how far a string is read before nextPiece is called.
	pieceEnd int
	pacer    tuning.Pacer
}

// nextPiece paces the reading of a large message.
func (s *scanner) nextPiece() {
	s.pieceEnd = min(len(s.data), s.at+tuning.Piece)
	s.pacer.StepIfLarge(len(s.data))
}

// peek skips white space, and returns the next byte or 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// unexpected returns the error for the byte, or the end of the data, at the current position.
func (s *scanner) unexpected() error {
	if s.at >= len(s.data) {
		s.at = len(s.data)
		return io.ErrUnexpectedEOF
	}
	return errSyntax
}

func (s *scanner) value() ([]byte, error) {
	var err error
	first := s.peek()
	start := s.at
	switch first {
	case '"':
		err = s.skipString()
	case '{':
		err = s.each('}', func() (err error) {
			if _, err = s.name(); err == nil {
				_, err = s.value()
			}
			return err
		})
	case '[':
		err = s.each(']', func() error {
			_, err := s.value()
			return err
		})
	case 't':
		err = s.skipWord("true")
	case 'f':
		err = s.skipWord("false")
	case 'n':
		err = s.skipWord("null")
	default:
		err = s.skipNumber()
	}
	if err != nil {
		return nil, err
	}
	return s.data[start:s.at:s.at], nil
}

// each reads the object or array at the current position, calling item to read each member or element.
func (s *scanner) each(end byte, item func() error) error {
	if s.depth++; s.depth > MaxDepth {
		return limitError{fmt.Errorf("it is nested more than %d deep", MaxDepth)}
	}
	s.at++
	for more := s.peek() != end; more; more = s.skipByte(",") {
		if err := item(); err != nil {
			return err
		}
		s.peek()
	}
	if s.depth--; s.peek() != end {
		return s.unexpected()
	}
	s.at++
	return nil
}

// name reads a member's name, still quoted, and its colon.
func (s *scanner) name() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.unexpected()
	}
	name, err := s.value()
	if s.peek(); err == nil && !s.skipByte(":") {
		err = s.unexpected()
	}
	return name, err
}

// object reads the next object. If body is not nil, it receives the params or result,
// indexed in the same pass. On an error, object still returns the members that it has read.
func (s *scanner) object(body *Object) (Object, error) {
	s.peek()
	base, o := s.at, Object{Members: make([]Member, 0, 4)}
	err := s.each('}', func() error {
		if len(o.Members) == maxMembers {
			return limitError{fmt.Errorf("an object has more than %d members", maxMembers)}
		}
		s.peek()
		m := Member{start: s.at - base}
		name, err := s.name()
		if err != nil {
			return err
		}
		m.Name = unquote(name)
		if body != nil && (string(m.Name) == "params" || string(m.Name) == "result") && s.peek() == '{' {
			*body, err = s.object(nil)
			m.Value = body.Raw
		} else {
			m.Value, err = s.value()
		}
		if m.end = s.at - base; err == nil {
			o.Members = append(o.Members, m)
		}
		return err
	})
	if err == nil {
		o.Raw = s.data[base:s.at:s.at]
	}
	return o, err
}

// array reads an array of at most limit elements.
func (s *scanner) array(limit int) ([][]byte, error) {
	if s.peek() != '[' {
		return nil, s.unexpected()
	}
	elements := [][]byte{}
	err := s.each(']', func() error {
		if len(elements) == limit {
			return limitError{fmt.Errorf("it has more than %d elements", limit)}
		}
		element, err := s.value()
		elements = append(elements, element)
		return err
	})
	if err != nil {
		return nil, err
	}
	return elements, nil
}

// finish converts err to a JSON-RPC error or, if err is nil, checks that only white
// space is left. The error never quotes the text, which may hold arguments.
func (s *scanner) finish(err error) *Error {
	if limit, ok := errors.AsType[limitError](err); ok {
		return Errorf(CodeInvalidRequest, "the message is refused: %v", limit)
	}
	if err != nil || len(trimSpace(s.data[s.at:])) > 0 {
		return Errorf(CodeParse, "the message is not valid JSON after byte %d", s.at)
	}
	return nil
}

func trimSpace(data []byte) []byte { return bytes.TrimLeft(data, " \t\r\n") }
