//go:build servers

package realworld

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"sluice/e2e/harness"
)

// conformanceCheck is one entry of a scenario's checks.json.
type conformanceCheck struct {
	ID           string `json:"id"`
	Status       string `json:"status"`
	ErrorMessage string `json:"errorMessage"`
}

// requiredScenarios returns the server scenarios that the suite scores for a revision.
func requiredScenarios(t *testing.T, e *harness.Env, revision string) []string {
	var requirements struct {
		Server []string `yaml:"server"`
	}
	path := harness.Repo() + "/.tools/servers/node_modules/@modelcontextprotocol/conformance/requirements/" + revision + ".yaml"
	if err := yaml.Unmarshal([]byte(e.ReadFile(path)), &requirements); err != nil {
		t.Fatal(err)
	}
	return requirements.Server
}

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
			run := e.Launch(e.Command(harness.Tool(t, "conformance"),
				"server", "--url", e.URL(suite.path), "--requirements", suite.revision, "--output-dir", "out")).WaitUpTo(5 * time.Minute)
			if run.Code != 0 {
				t.Errorf("the suite exited %d: %s", run.Code, run.Stderr)
			}
			scored := requiredScenarios(t, e, suite.revision)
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
		e.Launch(e.Command(harness.Tool(t, "conformance"),
			"server", "--url", e.URL("/mcp/k"), "--scenario", scenario, "--spec-version", harness.Modern, "--output-dir", "out")).WaitUpTo(5 * time.Minute)
		expectScenarioPassed(t, e, scenario)
	}
}

func expectScenarioPassed(t *testing.T, e *harness.Env, scenario string) {
	t.Helper()
	files, _ := filepath.Glob(e.Path("out/server-" + scenario + "-2???-??-??T*/checks.json"))
	if len(files) != 1 {
		t.Errorf("%s has the reports %q", scenario, files)
		return
	}
	checks := harness.Decode[[]conformanceCheck](t, e.ReadFile(files[0]))
	if !slices.ContainsFunc(checks, func(c conformanceCheck) bool { return c.Status == "SUCCESS" }) {
		t.Errorf("%s passed no check", scenario)
	}
	for _, check := range checks {
		if check.Status != "SUCCESS" && check.Status != "INFO" {
			t.Errorf("%s: %+v", scenario, check)
		}
	}
}
