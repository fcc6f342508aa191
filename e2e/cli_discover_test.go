package e2e

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// cliIssueTool has the nested and enum parameters that compact output must keep.
const cliIssueTool = `{"name":"create_issue","description":"Open a new issue in a repository. Anyone may then comment on it.",` +
	`"inputSchema":{"type":"object","required":["title"],"properties":{"title":{"type":"string","description":"The headline."},` +
	`"priority":{"enum":["low","high"]},"labels":{"type":"array","items":{"type":"string"}},` +
	`"owner":{"type":"object","required":["id"],"properties":{"id":{"type":"integer","maximum":9007199254740993}}}}},"x-vendor":1.10}`

func cliCatalog(t *testing.T) *harness.Env {
	t.Helper()
	e := cliMachine(t, `
		name: test
		upstreams:
		  tracker:
		    description: Issues and such.
		    command: {{fault}}
		    args: [-bare, -tools-file, {{work}}/tools, -ledger, {{work}}/ledger]
		  ex: {command: {{sluice}}, args: [example-server], deny_tools: [remember]}
	`)
	e.WriteFile("tools", cliIssueTool+"\n"+`{"name":"plain","inputSchema":{"type":"object"}}`+"\n")
	return e
}

func TestCLIUpstreams(t *testing.T) {
	e := cliCatalog(t)
	cliEqual(t, e.OK("upstreams"), "tracker\tIssues and such.\nex\t\n")
	cliEqual(t, e.OK("upstreams", "--json"),
		`{"profile":"test","upstreams":[{"name":"tracker","description":"Issues and such."},{"name":"ex","description":null}]}`+"\n")
	cliStartedNothing(t, e)
}

func TestCLIToolsAndSchema(t *testing.T) {
	e := cliCatalog(t)
	cliEqual(t, e.OK("tools"), "tracker__create_issue\ntracker__plain\nex__echo\nex__counter\nex__recall\n")
	cliEqual(t, e.OK("tools", "--upstream", "tracker", "--json"), `[{"name":"tracker__create_issue","description":`+
		`"Open a new issue in a repository. Anyone may then comment on it."},{"name":"tracker__plain","description":null}]`+"\n")
	whole := strings.Replace(cliIssueTool, "create_issue", "tracker__create_issue", 1) + "\n"
	cliEqual(t, e.OK("schema", "tracker__create_issue"), whole)
	cliEqual(t, e.OK("describe", "tracker", "create_issue", "--json"), whole)
	cliRefused(t, e.Run("tools", "--upstream", "trackr"), 1, "tracker")
	cliRefused(t, e.Run("schema", "tracker__create-issue"), 1, "create_issue")
}

func TestCLIListAndDescribeAreEnoughForACall(t *testing.T) {
	e := cliCatalog(t)
	lines := cliLines(e.OK("list", "tracker"))
	if len(lines) != 2 || !strings.HasPrefix(lines[0], "create_issue(title") {
		t.Fatalf("got %q", lines)
	}
	cliHolds(t, lines[0], "priority?", "low|high", "Open a new issue in a repository")
	cliLacks(t, lines[0], "Anyone")
	cliHolds(t, e.OK("list"), "tracker__"+lines[0]+"\n", "\nex__echo(text)")

	described := e.OK("describe", "tracker", "create_issue")
	cliHolds(t, described, "tracker__create_issue", "Anyone may", "The headline", "low", "high", "labels", "id")
	cliEqual(t, e.OK("describe", "tracker__create_issue"), described)

	e.OK("call", "tracker", "create_issue", "title=1", "priority=low", "labels=a", "labels=b", `owner={"id":7}`)
	cliEqual(t, e.Ledger("ledger").Calls("create_issue")[0].Get("params", "arguments"),
		`{"title":"1","priority":"low","labels":["a","b"],"owner":{"id":7}}`)
}

func TestCLISearch(t *testing.T) {
	e := cliCatalog(t)
	best := cliLines(e.OK("list"))[0] + "\n"
	cliEqual(t, e.OK("search", "opening", "issues", "--limit", "1"), best)
	cliEqual(t, e.OK("search", "create issue", "--limit", "1", "--json"),
		`[{"name":"tracker__create_issue","description":"Open a new issue in a repository. Anyone may then comment on it."}]`+"\n")
	cliLacks(t, e.OK("search", "remember"), "ex__remember")
	cliRefused(t, e.Run("search", "zzzqqq"), 0, "sluice list")
	cliEqual(t, e.OK("search", "zzzqqq", "--json"), "[]\n")
}

func TestCLIRefreshAsksTheServer(t *testing.T) {
	e := cliCatalog(t)
	before := e.OK("list", "tracker")
	e.OK("stop")
	e.WriteFile("tools", `{"name":"newer","inputSchema":{"type":"object"}}`+"\n")
	cliEqual(t, e.OK("list", "tracker"), before)
	cliEqual(t, e.OK("tools", "--upstream", "tracker", "--refresh"), "tracker__newer\n")
}

func TestCLIBrokenUpstreamCostsOnlyItself(t *testing.T) {
	e := cliMachine(t, cliProfile+"  bad: {command: {{fault}}, args: [-fail-start, no licence]}\n")
	for _, args := range [][]string{{"list"}, {"tools"}, {"search", "echo"}} {
		cliHolds(t, cliExits(t, e.Run(args...), 0, "bad", "no licence").Stdout, "ex__echo")
	}
	for _, args := range [][]string{{"list", "bad"}, {"tools", "--upstream", "bad", "--json"}, {"describe", "bad", "x"}} {
		cliRefused(t, e.Run(args...), 1, "no licence")
	}
}

func TestCLICompletionUsesOnlyTheCache(t *testing.T) {
	e := cliCatalog(t)
	offered := func(args ...string) string {
		var words []string
		for _, line := range cliLines(e.OK(append([]string{"__complete"}, args...)...)) {
			if word, _, _ := strings.Cut(line, "\t"); word[0] != ':' {
				words = append(words, word)
			}
		}
		return strings.Join(words, " ")
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		cliHolds(t, e.OK("completion", shell), "__complete")
	}
	cliEqual(t, offered("list", ""), "tracker ex")
	cliEqual(t, offered("tools", "--upstream", "tr"), "tracker")
	cliEqual(t, offered("call", "tracker", ""), "")
	cliStartedNothing(t, e)

	e.WriteFile("tools", e.ReadFile("tools")+`{"name":"$(date)","inputSchema":{"type":"object"}}`+"\n")
	e.OK("list", "tracker")
	for _, stop := range []bool{true, false} {
		cliEqual(t, offered("call", "tracker", ""), "create_issue plain")
		cliEqual(t, offered("schema", "tracker__cr"), "tracker__create_issue")
		cliEqual(t, offered("describe", "ex", ""), "")
		if stop {
			e.OK("stop")
		}
	}
	cliEqual(t, len(e.Ledger("ledger").Starts()), 1)
	// A key press is not a use: it must neither fill the audit log nor push out a payload log.
	cliEqual(t, len(e.Audit()), 1)
	cliEqual(t, len(e.Find("*.jsonl")), 2)
	cliEqual(t, cliPairs(e.OK("status"))["state"], "stopped")
}
