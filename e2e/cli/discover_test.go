package cli

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// issueTool has the nested and enum parameters that compact output must keep.
const issueTool = `{"name":"create_issue","description":"Open a new issue in a repository. Anyone may then comment on it.",` +
	`"inputSchema":{"type":"object","required":["title"],"properties":{"title":{"type":"string","description":"The headline."},` +
	`"priority":{"enum":["low","high"]},"labels":{"type":"array","items":{"type":"string"}},` +
	`"owner":{"type":"object","required":["id"],"properties":{"id":{"type":"integer","maximum":9007199254740993}}}}},"x-vendor":1.10}`

func withIssueTool(t *testing.T) *harness.Env {
	t.Helper()
	e := harness.WithProfile(t, `
		name: test
		upstreams:
		  tracker:
		    description: Issues and such.
		    command: {{fault}}
		    args: [-bare, -tools-file, unseen:{{work}}/tools, -ledger, {{work}}/ledger]
		  ex: {command: {{sluice}}, args: [example-server], deny_tools: [remember]}
	`)
	e.WriteFile("tools", issueTool+"\n"+`{"name":"plain","inputSchema":{"type":"object"}}`+"\n")
	return e
}

func TestCLIUpstreams(t *testing.T) {
	e := withIssueTool(t)
	expect.Is(t, e.OK("upstreams"), "tracker\tIssues and such.\nex\t\n")
	expect.Is(t, e.OK("upstreams", "--json"),
		`{"profile":"test","upstreams":[{"name":"tracker","description":"Issues and such."},{"name":"ex","description":null}]}`+"\n")
	expectNothingStarted(t, e)
}

func TestCLIToolsAndSchema(t *testing.T) {
	e := withIssueTool(t)
	expect.Is(t, e.OK("tools"), "tracker__create_issue\ntracker__plain\nex__echo\nex__counter\nex__recall\n")
	expect.Is(t, e.OK("tools", "--upstream", "tracker", "--json"), `[{"name":"tracker__create_issue","description":`+
		`"Open a new issue in a repository. Anyone may then comment on it."},{"name":"tracker__plain","description":null}]`+"\n")
	whole := strings.Replace(issueTool, "create_issue", "tracker__create_issue", 1) + "\n"
	expect.Is(t, e.OK("schema", "tracker__create_issue"), whole)
	expect.Is(t, e.OK("describe", "tracker", "create_issue", "--json"), whole)
	expect.ExitWithNoOutput(t, e.Run("tools", "--upstream", "trackr"), 1, "tracker")
	expect.ExitWithNoOutput(t, e.Run("schema", "tracker__create-issue"), 1, "create_issue")
}

func TestCLIListAndDescribeAreEnoughForACall(t *testing.T) {
	e := withIssueTool(t)
	lines := splitLines(e.OK("list", "tracker"))
	if len(lines) != 2 || !strings.HasPrefix(lines[0], "create_issue(title") {
		t.Fatalf("got %q", lines)
	}
	expect.OutputContains(t, lines[0], "priority?", "low|high", "Open a new issue in a repository")
	expect.OutputLacks(t, lines[0], "Anyone")
	expect.OutputContains(t, e.OK("list"), "tracker__"+lines[0]+"\n", "\nex__echo(text)")

	described := e.OK("describe", "tracker", "create_issue")
	expect.OutputContains(t, described, "tracker__create_issue", "Anyone may", "The headline", "low", "high", "labels", "id")
	expect.Is(t, e.OK("describe", "tracker__create_issue"), described)

	e.OK("call", "tracker", "create_issue", "title=1", "priority=low", "labels=a", "labels=b", `owner={"id":7}`)
	expect.Is(t, e.Ledger("ledger").Calls("create_issue")[0].Get("params", "arguments"),
		`{"title":"1","priority":"low","labels":["a","b"],"owner":{"id":7}}`)
}

func TestCLISearch(t *testing.T) {
	e := withIssueTool(t)
	best := splitLines(e.OK("list"))[0] + "\n"
	expect.Is(t, e.OK("search", "opening", "issues", "--limit", "1"), best)
	expect.Is(t, e.OK("search", "create issue", "--limit", "1", "--json"),
		`[{"name":"tracker__create_issue","description":"Open a new issue in a repository. Anyone may then comment on it."}]`+"\n")
	expect.OutputLacks(t, e.OK("search", "remember"), "ex__remember")
	expect.ExitWithNoOutput(t, e.Run("search", "zzzqqq"), 0, "sluice list")
	expect.Is(t, e.OK("search", "zzzqqq", "--json"), "[]\n")
}

func TestCLIRefreshAsksTheServer(t *testing.T) {
	e := withIssueTool(t)
	before := e.OK("list", "tracker")
	e.OK("stop")
	e.WriteFile("tools", `{"name":"newer","inputSchema":{"type":"object"}}`+"\n")
	expect.Is(t, e.OK("list", "tracker"), before)
	expect.Is(t, e.OK("tools", "--upstream", "tracker", "--refresh"), "tracker__newer\n")
}

func TestCLIBrokenUpstreamCostsOnlyItself(t *testing.T) {
	e := harness.WithProfile(t, twoServers+"  bad: {command: {{fault}}, args: [-fail-start, no licence]}\n")
	for _, args := range [][]string{{"list"}, {"tools"}, {"search", "echo"}} {
		expect.OutputContains(t, expect.Exit(t, e.Run(args...), 0, "bad", "no licence").Stdout, "ex__echo")
	}
	for _, args := range [][]string{{"list", "bad"}, {"tools", "--upstream", "bad", "--json"}, {"describe", "bad", "x"}} {
		expect.ExitWithNoOutput(t, e.Run(args...), 1, "no licence")
	}
}

func TestCLICompletionUsesOnlyTheCache(t *testing.T) {
	e := withIssueTool(t)
	offered := func(args ...string) string {
		var words []string
		for _, line := range splitLines(e.OK(append([]string{"__complete"}, args...)...)) {
			if word, _, _ := strings.Cut(line, "\t"); word[0] != ':' {
				words = append(words, word)
			}
		}
		return strings.Join(words, " ")
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		expect.OutputContains(t, e.OK("completion", shell), "__complete")
	}
	expect.Is(t, offered("list", ""), "tracker ex")
	expect.Is(t, offered("tools", "--upstream", "tr"), "tracker")
	expect.Is(t, offered("call", "tracker", ""), "")
	expect.Is(t, offered("set", "tracker", "read_"), "read_only= read_only_except=")
	expect.Is(t, offered("audit", "--transport", ""), "http stdio unix file_bridge")
	expectNothingStarted(t, e)

	e.WriteFile("tools", e.ReadFile("tools")+`{"name":"$(date)","inputSchema":{"type":"object"}}`+"\n")
	e.OK("list", "tracker")
	for _, stop := range []bool{true, false} {
		expect.Is(t, offered("call", "tracker", ""), "create_issue plain")
		expect.Is(t, offered("schema", "tracker__cr"), "tracker__create_issue")
		expect.Is(t, offered("describe", "ex", ""), "")
		if stop {
			e.OK("stop")
		}
	}
	expect.Is(t, len(e.Ledger("ledger").Starts()), 1)
	// A key press is not a use: it must neither fill the audit log nor push out a payload log.
	expect.Is(t, len(e.Audit()), 1)
	expect.Is(t, len(e.Find("*.jsonl")), 2)
	expect.Is(t, parsePairs(e.OK("status"))["state"], "stopped")
}
