package mcp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"sluice/internal/protocol/jsonrpc"
)

// HeadersFor returns the headers that mirror a modern message. Tools, which may be nil, says which arguments have one.
func HeadersFor(m *jsonrpc.Message, tools *List) Headers {
	h := Headers{HeaderRevision: {string(Stateless)}, "Mcp-Method": {m.Method}}
	subject := Subject(m.Method)
	if IsTaskMethod(m.Method) {
		subject = "taskId"
	}
	if subject == "" {
		return h
	}
	params := jsonrpc.Split(m.Params)
	name := params.Text(subject)
	if params.Has(subject) {
		h["Mcp-Name"] = []string{encodeHeader(name)}
	}
	if m.Method != CallTool || tools == nil || tools.Find(name) == nil {
		return h
	}
	for _, param := range tools.Find(name).headerParams {
		value := params.Get("arguments")
		for _, step := range param.path {
			value = jsonrpc.Split(value).Get(step)
		}
		if text, ok := headerText(value); ok {
			textproto.MIMEHeader(h).Set("Mcp-Param-"+param.header, encodeHeader(text))
		}
	}
	return h
}

// headerText returns an argument as a header has it. Null, objects and arrays have no header.
func headerText(value []byte) (text string, ok bool) {
	switch {
	case jsonrpc.Absent(value), value[0] == '{', value[0] == '[':
		return "", false
	case jsonrpc.IsString(value):
		return jsonrpc.Text(value), true
	}
	const bits = 64
	if n := number(string(value)); n != nil && n.IsInt() && n.MantExp(nil) <= bits { // such as 42.0 or 1e3
		return n.Text('f', 0), true
	}
	return string(value), true
}

func encodeHeader(text string) string {
	plain := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) && strings.TrimSpace(text) == text
	if plain && (!strings.HasPrefix(text, "=?base64?") || !strings.HasSuffix(text, "?=")) {
		return text
	}
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}

// HeaderProblem says which rule an x-mcp-header in a tool's definition breaks, or is "".
func HeaderProblem(tool []byte) string {
	if !bytes.Contains(tool, []byte("x-mcp-header")) {
		return ""
	}
	return headerProblem(jsonrpc.Split(tool).Object("inputSchema"), 0, true, map[string]bool{})
}

// headerProblem checks a schema and those within it. Direct is set if `properties` alone leads to it.
func headerProblem(schema jsonrpc.Object, depth int, direct bool, seen map[string]bool) string {
	if value := schema.Get("x-mcp-header"); value != nil {
		switch name := jsonrpc.Text(value); {
		case !direct || depth == 0:
			return "an x-mcp-header is not on a property that `properties` alone leads to"
		case !isToken(name):
			return fmt.Sprintf("the x-mcp-header %.100q is not a valid name for a header", name)
		case seen[strings.ToLower(name)]:
			return fmt.Sprintf("the x-mcp-header %.100q is used twice", name)
		case !mirrorable(schema.Get("type")):
			return fmt.Sprintf("the x-mcp-header %.100q is not on a string, an integer or a boolean", name)
		default:
			seen[strings.ToLower(name)] = true
		}
	}
	if depth == maxHeaderDepth {
		return ""
	}
	for _, m := range schema.Members {
		for _, inner := range subschemas(m) {
			if problem := headerProblem(jsonrpc.Split(inner), depth+1, direct && string(m.Name) == "properties", seen); problem != "" {
				return problem
			}
		}
	}
	return ""
}

// subschemas returns the schemas that a keyword holds. Data, such as a default, holds none.
func subschemas(keyword jsonrpc.Member) (schemas [][]byte) {
	switch string(keyword.Name) {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		for _, m := range jsonrpc.Split(keyword.Value).Members {
			schemas = append(schemas, m.Value)
		}
	case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
		return append(jsonrpc.Elements(keyword.Value), keyword.Value)
	}
	return schemas
}

// mirrorable reports whether a schema's type is one that a header can hold. It may also allow null.
func mirrorable(schemaType []byte) bool {
	types := jsonrpc.Elements(schemaType)
	if types == nil {
		types = [][]byte{schemaType}
	}
	types = slices.DeleteFunc(types, func(t []byte) bool { return jsonrpc.Text(t) == "null" })
	return len(types) > 0 && !slices.ContainsFunc(types, func(t []byte) bool {
		return !slices.Contains([]string{"string", "integer", "boolean"}, jsonrpc.Text(t))
	})
}

func isToken(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
}
