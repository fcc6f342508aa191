//go:build servers

package login

import (
	"os"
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
	Description  string `json:"description"`
	ErrorMessage string `json:"errorMessage"`
}

// requiredScenarios returns the client scenarios that the suite scores for a revision.
func requiredScenarios(t *testing.T, e *harness.Env, revision string) []string {
	var requirements struct {
		Client []string `yaml:"client"`
	}
	path := harness.Repo() + "/.tools/servers/node_modules/@modelcontextprotocol/conformance/requirements/" + revision + ".yaml"
	if err := yaml.Unmarshal([]byte(e.ReadFile(path)), &requirements); err != nil {
		t.Fatal(err)
	}
	return requirements.Client
}

// The suite starts a server for each scenario, and runs this same test as the client's driver.
func TestConformanceAsAClient(t *testing.T) {
	if scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO"); scenario != "" {
		drive(t, scenario)
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	driver := self + " -test.run " + t.Name()
	for revision, scored := range map[string]int{harness.Legacy: 18, harness.Modern: 32} {
		t.Run(revision, func(t *testing.T) {
			e := harness.New(t).WithEnv(harness.ShareBuilds(t), "TMPDIR="+os.TempDir()) // a nested one is too long for a socket
			run := e.Launch(e.Command(harness.Tool(t, "conformance"),
				"client", "--command", driver, "--requirements", revision, "--timeout", "240000", "--output-dir", "out")).WaitUpTo(5 * time.Minute)
			if run.Code != 0 {
				t.Errorf("the suite exited %d: %s", run.Code, run.Stdout)
			}
			scenarios := requiredScenarios(t, e, revision)
			if len(scenarios) != scored {
				t.Errorf("the suite scores %d scenarios, not %d", len(scenarios), scored)
			}
			for _, scenario := range scenarios {
				expectScenarioPassed(t, e, scenario)
			}
		})
	}
}

// expectScenarioPassed is stricter than the suite's exit status, which ignores warnings and the driver's own.
func expectScenarioPassed(t *testing.T, e *harness.Env, scenario string) {
	t.Helper()
	dirs, _ := filepath.Glob(e.Path("out/" + scenario + "-2???-??-??T*"))
	if len(dirs) != 1 {
		t.Errorf("%s has the reports %q", scenario, dirs)
		return
	}
	if out := e.ReadFile(dirs[0]+"/stdout.txt") + e.ReadFile(dirs[0]+"/stderr.txt"); out != "PASS\n" {
		t.Errorf("the driver of %s failed:\n%s", scenario, out)
	}
	checks := harness.Decode[[]conformanceCheck](t, e.ReadFile(dirs[0]+"/checks.json"))
	if !slices.ContainsFunc(checks, func(c conformanceCheck) bool { return c.Status == "SUCCESS" }) {
		t.Errorf("%s passed no check", scenario)
	}
	for _, check := range checks {
		if check.Status == "FAILURE" || check.Status == "WARNING" {
			t.Errorf("%s: %+v", scenario, check)
		}
	}
}
