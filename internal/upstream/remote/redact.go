package remote

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
)

// shortestCredential is the least that is hidden, since a shorter value would match ordinary text.
const shortestCredential = 8

// redactor hides the credentials that a server quotes in an error reply.
type redactor struct {
	fixed []string
	// authorization is the last value of that header, which changes with each refresh.
	authorization *atomic.Pointer[string]
}

// credentialsOf returns the stored secrets of a launch, and the headers and variables that are named like credentials.
func credentialsOf(how *profile.Launch) []string {
	values := slices.Collect(maps.Values(how.Secrets))
	for _, v := range slices.Concat(how.Remote.Headers, how.Named) {
		inName := func(word string) bool { return strings.Contains(strings.ToUpper(v.Name), word) }
		if slices.ContainsFunc([]string{"TOKEN", "KEY", "SECRET", "PASS", "CREDENTIAL", "AUTH", "COOKIE"}, inName) {
			values = append(values, withoutScheme(v.Value))
		}
	}
	for _, value := range values { // as a server would quote its URL
		values = append(values, url.QueryEscape(value), url.PathEscape(value))
	}
	return values
}

// withoutScheme drops a word such as "Bearer" from the start of a header's value.
func withoutScheme(value string) string { return value[strings.LastIndexByte(value, ' ')+1:] }

// redact looks only in the strings of the JSON text, however they are escaped. Those without a credential keep their bytes.
func (r redactor) redact(text []byte) []byte {
	values := slices.Clone(r.fixed)
	if value := r.authorization.Load(); value != nil {
		values = append(values, withoutScheme(*value))
	}
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestCredential })
	if len(values) == 0 {
		return text
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	var redacted []byte
	copied := 0
	decoder := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil { // the end, as the reply has been parsed before
			return append(redacted, text[copied:]...)
		}
		if token.Kind() != '"' {
			continue
		}
		quoted := token.String()
		hidden := quoted
		for _, value := range values {
			hidden = strings.ReplaceAll(hidden, value, "***")
		}
		if hidden != quoted {
			start += bytes.IndexByte(text[start:], '"')
			redacted = append(append(redacted, text[copied:start]...), jsonrpc.Quote(hidden)...)
			copied = int(decoder.InputOffset())
		}
	}
}
