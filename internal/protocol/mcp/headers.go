package mcp

import (
	"encoding/base64"
	"math/big"
	"net/textproto"
	"strings"

	"sluice/internal/protocol/jsonrpc"
)

// HeaderRevision is the HTTP header that names a request's revision.
const HeaderRevision = "Mcp-Protocol-Version"

// Headers are the headers of an HTTP request. A stdio server never sees them, so
// Sluice must check that they match the body.
type Headers textproto.MIMEHeader

// Check compares the standard headers of a modern request with its body.
func (h Headers) Check(method string, params jsonrpc.Object) *jsonrpc.Error {
	if err := h.match("Mcp-Method", method); err != nil {
		return err
	}
	if subject := Subject(method); subject != "" {
		return h.match("Mcp-Name", params.Text(subject))
	}
	// The tasks extension wants the header too. It serves only for routing, so a client may leave it out.
	if IsTaskMethod(method) && params.Has("taskId") && h["Mcp-Name"] != nil {
		return h.match("Mcp-Name", params.Text("taskId"))
	}
	return nil
}

// CheckArguments compares a tool's Mcp-Param headers with a call's arguments.
func (h Headers) CheckArguments(tool *Item, arguments []byte) *jsonrpc.Error {
	for _, param := range tool.headerParams {
		name, value := "Mcp-Param-"+param.header, arguments
		for _, step := range param.path {
			o := jsonrpc.Split(value)
			if o.Ambiguous(step) != "" && o.Get(step) != nil || o.Raw == nil && jsonrpc.IsObject(value) {
				return mismatch(name, "mirrors an argument that is ambiguous")
			}
			value = o.Get(step)
		}
		if jsonrpc.Absent(value) {
			if len(textproto.MIMEHeader(h).Values(name)) > 0 {
				return mismatch(name, "has no counterpart in the body")
			}
			continue
		}
		got, err := h.decoded(name)
		if err != nil {
			return err
		}
		if !headerMatches(got, value) {
			return mismatch(name, "does not match the body")
		}
	}
	return nil
}

func headerMatches(header string, value []byte) bool {
	if jsonrpc.IsString(value) {
		return header == jsonrpc.Text(value)
	}
	if header == string(value) {
		return true
	}
	a, b := number(header), number(string(value))
	return a != nil && b != nil && a.Cmp(b) == 0
}

// number reads a short decimal number, or returns nil.
func number(text string) *big.Float {
	if len(text) > 40 || strings.Trim(text, "0123456789+-.eE") != "" {
		return nil
	}
	n, _, _ := big.ParseFloat(text, 10, 128, big.ToNearestEven) // nil with an error
	return n
}

func (h Headers) match(name, want string) *jsonrpc.Error {
	got, err := h.decoded(name)
	if err == nil && got != want {
		return mismatch(name, "does not match the body")
	}
	return err
}

func (h Headers) decoded(name string) (string, *jsonrpc.Error) {
	values := textproto.MIMEHeader(h).Values(name)
	switch {
	case len(values) == 0:
		return "", mismatch(name, "is missing")
	case len(values) > 1:
		return "", mismatch(name, "is repeated")
	case strings.ContainsFunc(values[0], func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }):
		return "", mismatch(name, "holds characters that must be sent in the base64 form")
	}
	inner, opened := strings.CutPrefix(values[0], "=?base64?")
	inner, closed := strings.CutSuffix(inner, "?=")
	if !opened || !closed || name == HeaderRevision || name == "Mcp-Method" {
		return values[0], nil
	}
	text, err := base64.StdEncoding.Strict().DecodeString(inner)
	if err != nil {
		return "", mismatch(name, "is not valid base64")
	}
	return string(text), nil
}

func mismatch(header, how string) *jsonrpc.Error {
	return jsonrpc.Errorf(CodeHeaderMismatch, "the header %s %s", header, how)
}

// maxHeaderDepth is how deep in a schema an x-mcp-header is looked for.
const maxHeaderDepth = 32

// headerParam is an argument that a client copies into an Mcp-Param header.
type headerParam struct {
	header string
	path   []string
}

// findHeaderParams collects the x-mcp-header annotations that can be reached through `properties` alone.
func findHeaderParams(schema jsonrpc.Object, path []string) (found []headerParam) {
	if header := schema.Text("x-mcp-header"); header != "" && len(path) > 0 {
		found = append(found, headerParam{header, path})
	}
	if len(path) < maxHeaderDepth {
		for _, m := range schema.Object("properties").Members {
			found = append(found, findHeaderParams(jsonrpc.Split(m.Value), append(path[:len(path):len(path)], string(m.Name)))...)
		}
	}
	return found
}
