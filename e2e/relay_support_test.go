package e2e

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/e2e/harness"
)

// servingEnv makes the test parallel, and starts a foreground broker on these
// upstreams. See [harness.Env.UpstreamsText].
func servingEnv(t *testing.T, entries string, topLevel ...string) *harness.Env {
	t.Helper()
	e := dormantEnv(t, entries, topLevel...)
	e.Serve()
	return e
}

// dormantEnv is servingEnv with no broker started.
func dormantEnv(t *testing.T, entries string, topLevel ...string) *harness.Env {
	t.Helper()
	t.Parallel()
	e := harness.New(t)
	e.Upstreams(entries, topLevel...)
	return e
}

func expectSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func expectRefusal(t *testing.T, what string, got harness.Outcome, words ...string) {
	t.Helper()
	if !got.Refused(words...) {
		t.Errorf("%s: want a failure that mentions %q, got %v", what, words, got)
	}
}

func expectHolds(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.2000s", what, part, text)
		}
	}
}

func expectLacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q: %.2000s", what, part, text)
		}
	}
}

// atOnce runs f(0) to f(n-1) side by side, and returns their results.
func atOnce[T any](n int, f func(i int) T) []T {
	results := make([]T, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { results[i] = f(i) })
	}
	all.Wait()
	return results
}

func distinctOf(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// mcpWay goes round the ways of an MCP client.
func mcpWay(i int) harness.Way { return harness.MCPWays[i%len(harness.MCPWays)] }

// legacyHTTP is the cheapest way, for tests that are not about fronts.
var legacyHTTP = harness.MCPWays[0]

const (
	withProgress      = `"_meta":{"progressToken":"p"}`
	initializeRequest = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	pingRequest = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)
