//go:build servers

package realworld

import (
	"fmt"
	"slices"
	"testing"

	"sluice/e2e/harness"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, suite := range []struct {
		revision, path string
		scored         int
		unscored       []string
		remote         bool
	}{
		{harness.Legacy, "/mcp/k", 30, []string{"server-session-lifecycle", "json-schema-2020-12"}, false},
		{harness.Modern, "/mcp/k?session=suite", 37, []string{"json-schema-2020-12"}, false},
		{harness.Legacy, "/mcp/k", 30, []string{"server-session-lifecycle", "json-schema-2020-12"}, true},
		{harness.Modern, "/mcp/k?session=suite", 37, []string{"json-schema-2020-12"}, true},
	} {
		t.Run(fmt.Sprint(suite.revision, ",remote=", suite.remote), func(t *testing.T) {
			t.Parallel()
			upstream := `command: {{tool "everything-server"}}`
			if suite.remote {
				address := fmt.Sprint("127.0.0.1:", harness.FreePort(t))
				listenOn(t, harness.New(t), address, harness.Tool(t, "everything-server"), "-http", address, fmt.Sprint("-stateless=", suite.revision == harness.Modern))
				upstream = "url: 'http://" + address + "'"
			}
			e := harness.ServingEntries(t, "  k: {"+upstream+"}")
			run := e.Conformance("server", "--url", e.URL(suite.path), "--requirements", suite.revision)
			if run.Code != 0 {
				t.Errorf("the suite exited %d: %s", run.Code, run.Stderr)
			}
			scored := e.RequiredScenarios(suite.revision, "server")
			if len(scored) != suite.scored {
				t.Errorf("the suite scores %d scenarios, not %d", len(scored), suite.scored)
			}
			// The exit status ignores warnings and unscored scenarios.
			for _, scenario := range slices.Concat(scored, suite.unscored) {
				expectScenarioPassed(t, e, scenario)
			}
		})
	}
}

// These scenarios drop the URL's query, and with it session=, so they need an upstream that is shared.
func TestConformanceOfHeaders(t *testing.T) {
	e := harness.Serving(t, `k: {command: {{tool "everything-server"}}, shareable: true, qualifier: q}`, `qualifiers: {q: {tools: [test_simple_text]}}`)
	for _, scenario := range []string{"http-header-validation", "http-custom-header-server-validation"} {
		e.Conformance("server", "--url", e.URL("/mcp/k"), "--scenario", scenario, "--spec-version", harness.Modern)
		expectScenarioPassed(t, e, scenario)
	}
}

func expectScenarioPassed(t *testing.T, e *harness.Env, scenario string) {
	t.Helper()
	_, checks := e.ConformanceReport("server-" + scenario)
	for _, check := range checks {
		if check.Status != "SUCCESS" && check.Status != "INFO" {
			t.Errorf("%s: %+v", scenario, check)
		}
	}
}
