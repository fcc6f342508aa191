package harness

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// readLines returns a file's lines, leaving out a last one that is still being written.
func readLines(t testing.TB, path string) iter.Seq[[]byte] {
	t.Helper()
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1])
}

// Decode parses JSON text, such as a command's output, into a T. Failure is fatal.
func Decode[T any, Text ~string | ~[]byte](t testing.TB, text Text) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value, jsontext.AllowInvalidUTF8(true)); err != nil {
		t.Fatalf("%v, in: %s", err, clip([]byte(text)))
	}
	return value
}

// Distinct returns the values sorted, each once.
func Distinct(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
