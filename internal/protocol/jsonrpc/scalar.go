package jsonrpc

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// skipByte moves past the next byte if it is in the set.
func (s *scanner) skipByte(set string) bool {
	if s.at >= len(s.data) || strings.IndexByte(set, s.data[s.at]) < 0 {
		return false
	}
	s.at++
	return true
}

func (s *scanner) skipWord(word string) error {
	for i := range len(word) {
		if !s.skipByte(word[i : i+1]) {
			return s.unexpected()
		}
	}
	return nil
}

func (s *scanner) skipDigits() bool {
	start := s.at
	for s.at < len(s.data) && s.data[s.at]-'0' <= 9 {
		s.at++
	}
	return s.at > start
}

func (s *scanner) skipNumber() error {
	s.skipByte("-")
	valid := s.skipByte("0") || s.skipDigits()
	if valid && s.skipByte(".") {
		valid = s.skipDigits()
	}
	if valid && s.skipByte("eE") {
		s.skipByte("+-")
		valid = s.skipDigits()
	}
	if !valid {
		return s.unexpected()
	}
	return nil
}

func (s *scanner) skipString() error {
	for s.at++; ; {
		s.at = skipPlain(s.data[:s.pieceEnd], s.at)
		switch {
		case s.at >= s.pieceEnd && s.pieceEnd < len(s.data):
			s.nextPiece()
			continue
		case s.at+1 < len(s.data) && s.data[s.at] == '\\':
			s.at++
		case s.skipByte(`"`):
			return nil
		default:
			s.skipByte(`\`)
			return s.unexpected()
		}
		switch s.data[s.at] {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			s.at++
		case 'u':
			s.at++
			for range 4 {
				if !s.skipByte("0123456789abcdefABCDEF") {
					return s.unexpected()
				}
			}
		default:
			return errSyntax
		}
	}
}

// skipPlain returns the index of the next quote, backslash or control character, reading eight bytes at a time.
func skipPlain(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// Subtracting n from every byte sets the high bit of the first ASCII byte that is less than n. XOR
		// with 0x02 turns the quote into 0x20, so one subtraction finds quotes and control characters.
		if found := (((word ^ ones*0x02) - ones*0x21) | ((word ^ ones*'\\') - ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}
