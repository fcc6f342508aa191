// Package filler makes the large texts that the benchmark and its server send each other.
package filler

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// Text returns n bytes that look like source code. Its quotes, tabs, line breaks
// and non-ASCII letters keep a JSON scanner from a fast path that real results miss.
func Text(n int) string {
	var b strings.Builder
	for i := 0; ; i++ {
		line := fmt.Sprintf("\tif err := store.Put(ctx, \"café/%d\", value); err != nil { return err } // try again later\n", i)
		if b.Len()+len(line) > n {
			return b.String() + strings.Repeat(".", n-b.Len())
		}
		b.WriteString(line)
	}
}

// Receipt is a short proof that text arrived whole.
func Receipt(text string) string {
	return fmt.Sprintf("%d bytes, crc %08x", len(text), crc32.ChecksumIEEE([]byte(text)))
}
