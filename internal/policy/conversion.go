package policy

import (
	"strings"

	"sluice/internal/protocol/jsonrpc"
)

// conversion is a value that a lenient server may get out of another. FastMCP parses
// JSON that comes as text, and pydantic and zod turn text into numbers and booleans.
type conversion struct {
	subject
	kind conversionKind
}

type conversionKind int

const (
	number conversionKind = iota
	boolean
	listElement
	objectPart
)

const (
	jsonSpace = " \t\r\n"
	// maxConversions bounds the memory that JSON inside a text takes. A longer result is cut one past it.
	maxConversions = 1 << 18
)

// conversions returns the values other than itself that a text may become.
func conversions(text string) []*conversion {
	if isBracketed(text) {
		return embeddedValues(strings.Trim(text, jsonSpace))
	}
	trimmed := strings.TrimSpace(text)
	var all []*conversion
	add := func(kind conversionKind, other string) {
		if other != text {
			all = append(all, &conversion{subject{text: other}, kind})
		}
	}
	if len(trimmed) <= len("false") {
		switch strings.ToLower(trimmed) {
		case "true", "t", "yes", "y", "on", "1":
			add(boolean, "true")
		case "false", "f", "no", "n", "off", "0":
			add(boolean, "false")
		}
	}
	if trimmed != "" && strings.Trim(trimmed, "0123456789_.eE+-") == "" {
		if plain, ok := plainNumber(strings.ReplaceAll(trimmed, "_", "")); ok {
			add(number, plain)
		}
	}
	return all
}

// isBracketed reports whether a text begins and ends as a JSON list or object does.
func isBracketed(text string) bool {
	text = strings.Trim(text, jsonSpace)
	return len(text) > 1 && (text[0] == '[' && text[len(text)-1] == ']' || text[0] == '{' && text[len(text)-1] == '}')
}

// embeddedValues returns the names and scalars in JSON text, or nil if it has a word that is not JSON.
// It does not use a parser, because Python's accepts more than ours: NaN, and deeper nesting.
func embeddedValues(text string) []*conversion {
	const punctuation = "[]{},:" + jsonSpace
	kind := listElement
	if text[0] == '{' {
		kind = objectPart
	}
	var all []*conversion
	for text = strings.TrimLeft(text, punctuation); text != "" && len(all) <= maxConversions; text = strings.TrimLeft(text, punctuation) {
		end := strings.IndexAny(text, punctuation) // there is one, as the text ends with a bracket
		if text[0] == '"' {
			if end = stringEnd(text); end < 0 {
				return nil
			}
		}
		word := text[:end]
		switch text = text[end:]; {
		case word == "null":
			continue
		case word[0] == '"':
			word = jsonrpc.Text([]byte(word))
		case word != "true" && word != "false":
			plain, ok := plainNumber(word) // it reads NaN and Infinity too
			if !ok && strings.Trim(word, "0123456789.eE+-") != "" {
				return nil
			}
			word = plain
		}
		all = append(all, &conversion{subject{text: word}, kind})
	}
	return all
}

// stringEnd returns the length of the JSON string that text begins with, or -1.
func stringEnd(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}
