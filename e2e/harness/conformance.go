package harness

import (
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"
)

// ConformanceCheck is one check of a scenario of the official conformance suite.
type ConformanceCheck struct {
	ID           string `json:"id"`
	Status       string `json:"status"`
	Description  string `json:"description"`
	ErrorMessage string `json:"errorMessage"`
}

// Conformance runs the suite, which leaves its reports for [Env.ConformanceReport].
func (e *Env) Conformance(args ...string) Result {
	e.t.Helper()
	return e.Launch(e.Command(Tool(e.t, "conformance"), append(args, "--output-dir", "out")...)).WaitUpTo(5 * time.Minute)
}

// RequiredScenarios returns those that the suite scores for a revision and a side, which is "client" or "server".
func (e *Env) RequiredScenarios(revision, side string) []string {
	e.t.Helper()
	var requirements map[string]yaml.Node
	var scenarios []string
	path := Repo() + "/.tools/servers/node_modules/@modelcontextprotocol/conformance/requirements/" + revision + ".yaml"
	must(e.t, yaml.Unmarshal([]byte(e.ReadFile(path)), &requirements))
	must(e.t, new(requirements[side]).Decode(&scenarios))
	return scenarios
}

// ConformanceReport returns the directory and the checks of a scenario's one report, in which some check must
// have passed. A server's scenario has "server-" before its name. If there is no such report, dir is empty.
func (e *Env) ConformanceReport(name string) (dir string, checks []ConformanceCheck) {
	e.t.Helper()
	dirs, _ := filepath.Glob(e.Path("out/" + name + "-2???-??-??T*"))
	if len(dirs) != 1 {
		e.t.Errorf("%s has the reports %q", name, dirs)
		return "", nil
	}
	checks = Decode[[]ConformanceCheck](e.t, e.ReadFile(dirs[0]+"/checks.json"))
	if !slices.ContainsFunc(checks, func(c ConformanceCheck) bool { return c.Status == "SUCCESS" }) {
		e.t.Errorf("%s passed no check", name)
	}
	return dirs[0], checks
}
