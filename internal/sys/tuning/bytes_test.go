package tuning

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestGrowKeepsTheTextAndHasTheRoom(t *testing.T) {
	for _, length := range []int{0, 1, Piece, Piece + 1, Large, Large + Piece + 1} {
		text := make([]byte, length)
		_, _ = rand.NewChaCha8([32]byte{}).Read(text)
		for _, size := range []int{length, length + 1, length + Large} {
			if grown := Grow(text, size); !bytes.Equal(grown, text) || cap(grown) != size {
				t.Errorf("%d bytes grown to %d have length %d and room for %d, or differ", length, size, len(grown), cap(grown))
			}
		}
	}
}

func TestALineBreakIsFoundInAnyPiece(t *testing.T) {
	text := bytes.Repeat([]byte("a"), Large+1)
	if ContainsLineBreak(text) {
		t.Error("found one in plain text")
	}
	for _, at := range []int{0, Piece - 1, Piece, Large} {
		for _, c := range []byte("\n\r") {
			if text[at] = c; !ContainsLineBreak(text) {
				t.Errorf("missed %q at %d", c, at)
			}
		}
		text[at] = 'a'
	}
}
