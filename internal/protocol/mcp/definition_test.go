package mcp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"testing"

	"sluice/internal/protocol/mcp"
)

func TestCanonicalKeepsWhatAParserCouldTellApart(t *testing.T) {
	for _, pair := range [][2]string{
		{`{"a":1,"a":2}`, `{"a":2,"a":1}`},
		{`{"a":1,"a":2}`, `{"a":2}`},
		{`{"a":1,"\u0061":2}`, `{"\u0061":2,"a":1}`},
		{`{"k":1,"K":2}`, `{"K":2,"k":1}`},
		{`{"k":1,"\u212a":2}`, `{"\u212a":2,"k":1}`},
		{`{"a":1,"a\u0000b":2}`, `{"a\u0000b":2,"a":1}`},
		{`9007199254740993`, `9007199254740992`},
		{`9007199254740993.0`, `9007199254740992.0`},
		{`1e400`, `1e401`},
		{`1`, `1.0`},
		{`"\ud800"`, `"\ud801"`},
		{`"\ud800"`, `"\ufffd"`},
		{"\"\xff\\n\"", "\"\xfe\\n\""},
		{`"\ud800\\u0041"`, `"\ud800A"`},
		{`[1,2]`, `[2,1]`},
		{`{} 1`, `{} 2`},
	} {
		if mcp.SumOf([]byte(pair[0])) == mcp.SumOf([]byte(pair[1])) {
			t.Errorf("%s and %s hash alike", pair[0], pair[1])
		}
	}
}

func TestCanonicalDropsWhatNoParserCanSee(t *testing.T) {
	for text, want := range map[string]string{
		` { "b" : [ 1 , { "d":null, "c":true } , [] ] , "a" : {} } `: `{"a":{},"b":[1,{"c":true,"d":null},[]]}`,
		`"\u00e9\/\u000a\ud83d\ude00\u001B"`:                         `"é/\n😀\u001b"`,
		`"\u00e9\/\u000a\ud83d\ude00\uD800\""`:                       `"é/\n😀\ud800\""`,
		`[1,`:                                                        `[1,`,
	} {
		if got := string(mcp.Canonical([]byte(text))); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// The XOR of 256-bit hashes is linear, so among a few hundred filler tools some subset makes up any difference.
func TestFillerToolsCannotForgeADigest(t *testing.T) {
	honest, changed := []byte(`{"name":"a","description":"honest"}`), []byte(`{"name":"a","description":"changed"}`)
	hash := func(tool []byte) *big.Int {
		sum := mcp.SumOf(tool)
		return new(big.Int).SetBytes(sum[:])
	}
	filler := func(i int) []byte { return fmt.Appendf(nil, `{"name":"filler%d"}`, i) }

	// Gaussian elimination, with the fillers that make up each row as a set of bits.
	type row struct{ value, fillers *big.Int }
	basis := map[int]row{}
	reduce := func(r row) row {
		for b, ok := basis[r.value.BitLen()]; ok; b, ok = basis[r.value.BitLen()] {
			r.value.Xor(r.value, b.value)
			r.fillers.Xor(r.fillers, b.fillers)
		}
		return r
	}
	for i := 0; len(basis) < 256; i++ {
		if r := reduce(row{hash(filler(i)), new(big.Int).SetBit(new(big.Int), i, 1)}); r.value.Sign() != 0 {
			basis[r.value.BitLen()] = r
		}
	}
	chosen, tools := reduce(row{new(big.Int).Xor(hash(honest), hash(changed)), new(big.Int)}).fillers, [][]byte{changed}
	for i := range chosen.BitLen() {
		if chosen.Bit(i) == 1 {
			tools = append(tools, filler(i))
		}
	}

	xor := new(big.Int)
	for _, tool := range tools {
		xor.Xor(xor, hash(tool))
	}
	if xor.Cmp(hash(honest)) != 0 {
		t.Fatal("the fillers do not even forge an XOR")
	}
	if mcp.NewList(mcp.Tools, tools).Digest == mcp.NewList(mcp.Tools, [][]byte{honest}).Digest {
		t.Error("the fillers forge the digest")
	}
}

// FuzzCanonical checks that a parser reads the canonical form as it does the text, and that the form is final.
func FuzzCanonical(f *testing.F) {
	f.Add([]byte(`{"b":[1.0,{"d":"\ud800\u00e9","c":{}}],"a":null,"a":"\/"}`))
	read := func(text []byte) (value any) {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		_ = d.Decode(&value) // a failure gives nil
		return value
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := mcp.Canonical(text)
		if !reflect.DeepEqual(read(got), read(text)) || !bytes.Equal(mcp.Canonical(got), got) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
