package jsonrpc

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/sys/tuning"
)

func agreesWithJSONText(t *testing.T, data []byte) {
	t.Helper()
	s := scanner{data: data}
	value, err := s.value()
	if errors.As(err, new(limitError)) {
		return
	}
	got, want := s.finish(err) == nil, jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if got != want || got && !bytes.Equal(value, bytes.Trim(data, " \t\r\n")) {
		t.Fatalf("%q: valid is %v, want %v; the value is %q", data, got, want, value)
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,false,null,{}],"b":"long enough \u00e9\ud800 \" \\ é for two words"}`,
		`[1,]`, `{"a":1,}`, `{"a" 1}`, `[01]`, `[1 2]`, `-`, `1.`, `1e`, `"\`, `"\u12`, `"\x"`, `tru`, "[\x00]", `[}`, ` [ ] `,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(agreesWithJSONText)
}

// In skipPlain's subtraction a borrow from one byte can affect the next, so every pair is tried.
func TestScannerJudgesEveryPairOfBytesInAString(t *testing.T) {
	for _, at := range []int{1, 4, 8, 17} {
		for pair := range 1 << 16 {
			data := []byte(`"nnnnnnnnnnnnnnnnnn"`)
			data[at], data[at+1] = byte(pair>>8), byte(pair)
			agreesWithJSONText(t, data)
		}
	}
}

func TestScannerJudgesAStringAcrossTheEndOfAPiece(t *testing.T) {
	for _, ending := range []string{`"]`, `\""]`, `\\","b"]`, `\u00e9"]`, `\u00"]`, `\x"]`, "\n\"]", `\`, `abc`, ""} {
		for length := tuning.Piece - 8; length <= tuning.Piece+2; length++ {
			agreesWithJSONText(t, []byte(`["`+strings.Repeat("a", length)+ending))
		}
	}
}
