//go:build servers

package login

import (
	"os"
	"testing"

	"sluice/e2e/harness"
)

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
			run := e.Conformance("client", "--command", driver, "--requirements", revision, "--timeout", "240000")
			if run.Code != 0 {
				t.Errorf("the suite exited %d: %s", run.Code, run.Stdout)
			}
			scenarios := e.RequiredScenarios(revision, "client")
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
	dir, checks := e.ConformanceReport(scenario)
	if dir == "" {
		return
	}
	if out := e.ReadFile(dir+"/stdout.txt") + e.ReadFile(dir+"/stderr.txt"); out != "PASS\n" {
		t.Errorf("the driver of %s failed:\n%s", scenario, out)
	}
	for _, check := range checks {
		if check.Status == "FAILURE" || check.Status == "WARNING" {
			t.Errorf("%s: %+v", scenario, check)
		}
	}
}
