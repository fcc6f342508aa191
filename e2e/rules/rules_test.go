package rules

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// serve starts a broker with one rule in the defaults, for the agent "reader", and these upstreams.
func serve(t *testing.T, entries string) *harness.Env {
	t.Helper()
	e := harness.WithProfile(t, "")
	e.WriteFile("tools", `{"name":"tidy","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}}`)
	e.Profile(strings.Replace(e.UpstreamsText(entries), "defaults: {", "defaults: {rules: [{agents: [reader], writes: true, action: deny, reason: only reads}], ", 1))
	e.Serve()
	return e
}

// call is a call, and what must come of it.
type call struct {
	tool, arguments string
	rule            int
	refusal         string // empty if it is allowed
}

func (want call) check(t *testing.T, e *harness.Env, c *harness.Caller) {
	t.Helper()
	what, before := want.tool+" "+want.arguments, len(e.Ledger("ledger").Received("tools/call"))
	got := c.Call("f__"+want.tool, strings.ReplaceAll(want.arguments, "@", e.Work))
	sent := len(e.Ledger("ledger").Received("tools/call")) - before
	line := auditLine{"call", c.Agent, c.Way.Transport, "success", want.rule}
	if want.refusal == "" {
		expect.Equal(t, what+": "+got.String(), []any{got.OK, sent}, []any{true, 1})
	} else {
		line.Outcome = "policy_denied"
		expect.Refusal(t, what, got, fmt.Sprint("rule ", want.rule, " "), want.refusal)
		expect.Lacks(t, what, got.All, "VALUE", e.Work)
		expect.Equal(t, what+": calls sent", sent, 0)
		if c.MCP == nil {
			expect.Equal(t, what+": exit code", got.Exit, 3)
		}
	}
	lines := auditedCalls(t, e, c.Agent)
	expect.Equal(t, what+": audit", lines[max(len(lines)-1, 0):], []auditLine{line})
}

func TestArgumentsAreJudgedOnEveryFront(t *testing.T) {
	e := serve(t, `
		f:
		  args: [{{ledger}}, -era, both, -bare, -tools, "query,write_file"]
		  rules:
		    - {tools: [query], arguments: {sql: {matches: '(?i)\b(drop|truncate)\b'}}, action: deny, reason: no schema changes}
		    - {arguments: {/edits/mode: {matches: '^force$'}}, action: deny, reason: no force}
		    - {tools: ["write_*"], arguments: {path: {under: [{{work}}/src]}}, action: allow}
		    - {tools: ["write_*"], action: deny}`)
	e.MakeDirs("src", "out")
	harness.Symlink(t, e.Path("out"), e.Path("src/exit"))
	e.EachWay(t, harness.Ways, func(t *testing.T, c *harness.Caller) {
		for _, want := range []call{
			{"query", `{"sql":"select VALUE"}`, 0, ""},
			{"query", `{"sql":"\u0044ROP TABLE VALUE"}`, 2, "no schema changes"},
			{"query", `{"sql":"select VALUE","SQL":"drop VALUE"}`, 2, "exact name"},
			{"query", `{"edits":[{"mode":"VALUE"},{"mode":"force"}]}`, 3, "no force"},
			{"write_file", `{"path":"@/src/new/VALUE"}`, 4, ""},
			{"write_file", `{"path":["@/src/VALUE","@/src/exit/VALUE"]}`, 5, "denies"},
			{"write_file", `{"path":"~/VALUE"}`, 4, "not an absolute path"},
			{"write_file", ``, 5, "denies"},
		} {
			want.check(t, e, c)
		}
	})
	expect.Lacks(t, "the audit log", auditText(t, e), "VALUE", e.Work)
}

func TestCallersAreJudgedAndListedOnEveryFront(t *testing.T) {
	e := serve(t, `
		f:
		  args: [{{ledger}}, -era, both, -bare, -tools-file, unseen:{{work}}/tools, -tools, "query,delete,not_http,not_stdio,not_unix,not_file_bridge"]
		  rules:
		    - {transports: [http], tools: [not_http], action: deny}
		    - {transports: [stdio], tools: [not_stdio], action: deny}
		    - {transports: [unix], tools: [not_unix], action: deny}
		    - {transports: [file_bridge], tools: [not_file_bridge], action: deny}
		    - {tools: [query], arguments: {sql: {matches: drop}}, action: deny}`)
	numbers := map[string]int{"http": 2, "stdio": 3, "unix": 4, "file_bridge": 5}
	for _, way := range harness.Ways {
		reader, other := e.Via(way, "reader"), e.Via(way, "other")
		// This comes before any list, which is all that says that tidy writes.
		call{"tidy", "", 1, "only reads"}.check(t, e, reader)
		call{"delete", "", 1, "only reads"}.check(t, e, reader)
		call{"query", "", 0, ""}.check(t, e, reader)
		call{"tidy", "", 0, ""}.check(t, e, other)
		call{"not_" + way.Transport, "", numbers[way.Transport], "denies"}.check(t, e, other)

		listed := []string{"f__query"}
		for transport := range numbers {
			if transport != way.Transport {
				listed = append(listed, "f__not_"+transport)
			}
		}
		expect.Equal(t, "the reader's list by "+way.String(), harness.Distinct(reader.Tools()), harness.Distinct(listed))
		expect.Equal(t, "another's list by "+way.String(), harness.Distinct(other.Tools()), harness.Distinct(append(listed, "f__tidy", "f__delete")))
	}
	expect.OutputContains(t, e.OK("search", "tidy"), "tidy")
	expect.OutputLacks(t, e.Run("search", "tidy", "--agent", "reader").Stdout, "tidy(")
	expect.Exit(t, e.Run("describe", "f", "tidy", "--agent", "reader"), 3, "only reads")
}

func TestWritesWaitsForTheServersList(t *testing.T) {
	e := serve(t, `
		f:
		  args: [{{ledger}}, -bare, -tools-file, unseen:{{work}}/tools, -tools, query]
		  cache: false
		  rules: [{writes: true, action: allow}, {action: deny}]
		g:
		  args: [{{ledger}}, -bare]
		  rules: [{writes: false, action: allow}, {action: deny}]`)
	c := e.Via(harness.BySocket, "other")
	call{"tidy", "", 2, ""}.check(t, e, c)
	call{"query", "", 3, "denies"}.check(t, e, c)

	// The server would answer this tool, but does not list it, so nothing says whether it writes.
	expect.Failure(t, e.Connect(harness.Options{}, "g").Call("pid", ""), "no tool")
	expect.Equal(t, "calls of the unlisted tool", len(e.Ledger("ledger").Calls("pid")), 0)
}

func TestARefusalByArgumentsStartsNothing(t *testing.T) {
	e := harness.WithProfile(t, "")
	config := e.WriteFile("profile.toml", e.Expand(`
		[[defaults.rules]]
		arguments.text.matches = '^no$'
		action = "deny"
		reason = "say yes"

		[targets.f]
		command = "{{fault}}"
		args = ["-ledger", "{{work}}/ledger"]`))
	expect.ExitWithNoOutput(t, e.Run("--config", config, "call", "f", "echo", "--args", `{"text":"no"}`, "--no-daemon"), 3, "rule 1", "say yes")
	expect.Is(t, e.StartCount(), 0)
	expect.Is(t, e.OK("--config", config, "call", "f", "echo", "text=yes", "--no-daemon", "--text"), "yes\n")
}

func TestAReloadChangesRulesAndRestartsNothing(t *testing.T) {
	const first = `f: {rules: [{arguments: {text: {matches: '^a+$'}}, action: deny}]}`
	e := harness.Serving(t, first)
	c := e.Connect(harness.Options{}, "f")
	pid := c.Text("pid", "")
	expect.Contains(t, "the list", strings.Join(c.Tools(), " "), "whoami")
	expect.Failure(t, c.Call("echo", `{"text":"aa"}`), "rule 1")

	e.Upstreams(`f: {rules: [{tools: [whoami], action: deny}, {arguments: {text: {matches: '^b+$'}}, action: deny}]}`)
	e.OK("reload")
	c.Await("notifications/tools/list_changed")
	expect.Lacks(t, "the list", strings.Join(c.Tools(), " "), "whoami")
	expect.Is(t, c.Text("echo", `{"text":"aa"}`), "aa")
	expect.Failure(t, c.Call("echo", `{"text":"bb"}`), "rule 2")
	expect.Is(t, c.Text("pid", ""), pid)

	e.Upstreams(`f: {rules: [{action: denny}]}`)
	expect.Refusal(t, "reload", e.Run("reload").Outcome(), `did you mean "deny"`)
	expect.Failure(t, c.Call("echo", `{"text":"bb"}`), "rule 2")
}

func TestAMisplacedRuleKeepsTheLastGoodProfileFromServing(t *testing.T) {
	e := harness.Configured(t, `f: {args: [{{ledger}}]}`)
	e.OK("call", "f", "pid")
	e.OK("daemon", "stop")
	e.Upstreams(`f: {args: [{{ledger}}]}`, "rules: [{tools: [pid], action: deny}]")
	expect.Refusal(t, "the call", e.Run("call", "f", "pid").Outcome(), `"rules"`)
	expect.Is(t, len(e.Ledger("ledger").Calls("pid")), 1)
}
