package mcp

import (
	"net/textproto"
	"strings"
	"testing"

	"sluice/internal/protocol/jsonrpc"
)

func TestHeadersMirrorAnArgument(t *testing.T) {
	tools := NewList(Tools, [][]byte{[]byte(`{"name":"t é","inputSchema":{"properties":{"o":{"properties":{"a":{"x-mcp-header":"my-a"}}}}}}`)})
	for value, want := range map[string]string{
		`"us-west1"`: "us-west1", `"a b"`: "a b", `""`: "", `true`: "true", `-7`: "-7", `42.0`: "42", `1e3`: "1000", `1.5`: "1.5", `1e99999`: "1e99999",
		`"Hello, 世界"`: "=?base64?SGVsbG8sIOS4lueVjA==?=", `" padded "`: "=?base64?IHBhZGRlZCA=?=", `"line1\nline2"`: "=?base64?bGluZTEKbGluZTI=?=",
		`"=?base64?literal?="`: "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=", `null`: "absent",
	} {
		params := jsonrpc.Split([]byte(`{"name":"t é","arguments":{"o":{"a":` + value + `}}}`))
		h, got := HeadersFor(&jsonrpc.Message{Method: CallTool, Params: params.Raw}, tools), "absent"
		if values := textproto.MIMEHeader(h).Values("Mcp-Param-My-A"); values != nil {
			got = values[0]
		}
		if got != want || h.Check(CallTool, params) != nil || h.CheckArguments(tools.Items[0], params.Get("arguments")) != nil {
			t.Errorf("%s gives %v, want %q and headers that pass the checks", value, h, want)
		}
	}
}

func TestHeaderProblem(t *testing.T) {
	const good = `{"type":"string","x-mcp-header":"A"}`
	for properties, want := range map[string]string{
		`"a":` + good + `,"o":{"properties":{"b":{"type":["integer","null"],"x-mcp-header":"B"}}}`: "",
		`"x-mcp-header":{"type":"object","default":{"x-mcp-header":"data"}}`:                       "",
		`"a":{"type":"string","x-mcp-header":""}`:                                                  "not a valid name",
		`"a":{"type":"string","x-mcp-header":"a:b"}`:                                               "not a valid name",
		`"a":{"type":"string","x-mcp-header":7}`:                                                   "not a valid name",
		`"a":` + good + `,"b":` + strings.ToLower(good):                                            "used twice",
		`"a":{"type":"number","x-mcp-header":"A"}`:                                                 "not on a string",
		`"a":{"type":"null","x-mcp-header":"A"}`:                                                   "not on a string",
		`"a":{"items":{"properties":{"b":` + good + `}}}`:                                          "alone leads to",
		`"a":{"anyOf":[` + good + `]}`:                                                             "alone leads to",
	} {
		got := HeaderProblem([]byte(`{"inputSchema":{"type":"object","properties":{` + properties + `}}}`))
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", properties, got, want)
		}
	}
}
