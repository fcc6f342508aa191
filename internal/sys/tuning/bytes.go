package tuning

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"unsafe"
)

// Piece is how many bytes are copied, searched or written in one step. The
// runtime cannot interrupt such a step, and a collection stops every goroutine
// until it can, so one step over a large message would stall all other calls.
const Piece = 256 << 10

// Pieces splits text into steps, and paces them if it is large.
func Pieces(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var pacer Pacer
		for piece := range slices.Chunk(text, Piece) {
			pacer.StepIfLarge(len(text))
			if !yield(piece) {
				return
			}
		}
	}
}

// Grow copies text to a new buffer with room for size bytes in all. Clearing a large one would hold a core for
// milliseconds, so its spare room has old data, and the caller must expose only what it has written.
func Grow(text []byte, size int) []byte {
	if size < Large {
		return append(make([]byte, 0, size), text...)
	}
	var uncleared strings.Builder
	uncleared.Grow(size)
	uncleared.WriteByte(0) // an empty string need not point at the buffer
	return Append(unsafe.Slice(unsafe.StringData(uncleared.String()), size)[:0], text)
}

// Append is append, in pieces. To must have room for the text.
func Append(to, text []byte) []byte {
	for piece := range Pieces(text) {
		to = append(to, piece...)
	}
	return to
}

// ContainsLineBreak reports whether text holds a line feed or a carriage return, in pieces.
func ContainsLineBreak(text []byte) bool {
	for piece := range Pieces(text) {
		if bytes.IndexByte(piece, '\n') >= 0 || bytes.IndexByte(piece, '\r') >= 0 {
			return true
		}
	}
	return false
}
