//go:build agents

package rules

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/agents"
	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

const agentProfile = `
	name: test
	port: {{port}}
	upstreams:
	  f:
	    command: {{fault}}
	    args: [-era, both, -ledger, {{work}}/ledger, -tools, delete_all]
	    rules:
	      - {agents: [codex, claude-code], writes: true, action: deny}
	      - {transports: [file_bridge], tools: ["rem*"], action: deny, reason: not from a sandbox}
	      - {tools: [echo], arguments: {text: {matches: '(?i)\bdrop\b'}}, action: deny, reason: no schema changes}
	      - {tools: [recall], arguments: {path: {under: [{{work}}/project]}}, action: allow}
	      - {tools: [recall], action: deny, reason: only in the project}
`

func TestARealAgentsModelIsToldTheReasonAndNotShownDeniedTools(t *testing.T) {
	t.Parallel()
	for front, a := range map[harness.Front]agents.Agent{harness.OverConnect: agents.Codex, harness.OverHTTP: agents.Claude} {
		t.Run(a.Label, func(t *testing.T) {
			t.Parallel()
			agents.Isolated(t, func(e *harness.Env) {
				e.Profile(agentProfile)
				e.Serve()
				entry := agents.Entry{Command: "sluice", Args: []string{"connect", "f", "--agent", a.Label}}
				if front == harness.OverHTTP {
					entry = agents.Entry{URL: e.URL("/mcp/f?agent=" + a.Label)}
				}
				a.Configure(e, "f", entry)
				seen := a.Run(t, e, agents.Script{Calls: []agents.Call{
					{Server: "f", Tool: "echo", Arguments: `{"text":"DROP TABLE users"}`},
					{Server: "f", Tool: "echo", Arguments: `{"text":"kiwi"}`},
				}})
				expect.Contains(t, "the refusal", string(seen.Results[0].Content), "rule 3", "no schema changes")
				expect.Is(t, seen.Results[1].Text, "kiwi")
				tools := strings.Join(slices.Collect(maps.Keys(seen.Tools)), " ")
				expect.Contains(t, "the model's tools", tools, "remember", "recall")
				expect.Lacks(t, "the model's tools", tools, "delete_all")
				expect.Is(t, len(e.Ledger("ledger").Calls("echo")), 1)
				expect.Equal(t, "audit", auditedCalls(t, e, a.Label), []auditLine{
					{"call", a.Label, string(front), "policy_denied", 3}, {"call", a.Label, string(front), "success", 0},
				})
			})
		})
	}
}

func TestRulesHoldInsideCodexsSandbox(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		e.Profile(agentProfile)
		shell := e.WithDir("project").WithEnv("SLUICE_BRIDGE_DIR=" + e.Path("project/.sluice-bridge"))
		shell.OK("daemon", "start")
		inside := func(command ...string) harness.Result {
			return shell.Exec(harness.Tool(t, "codex"), append([]string{"sandbox", "-P", ":workspace", "--"}, command...)...)
		}
		call := func(args ...string) harness.Result { return inside(append([]string{e.Bin, "call", "f"}, args...)...) }

		expect.ExitWithNoOutput(t, call("delete_all", "--agent", "codex"), 3, "rule 1")
		expect.ExitWithNoOutput(t, call("remember", "text=hi"), 3, "rule 2", "not from a sandbox")
		expect.ExitWithNoOutput(t, call("echo", "text=drop it"), 3, "rule 3", "no schema changes")
		expect.Exit(t, inside("ln", "-s", "..", "exit"), 0)
		expect.ExitWithNoOutput(t, call("recall", "--args", `{"path":`+harness.Quote(e.Path("project/exit/x"))+`}`), 3, "rule 5", "only in the project")
		expect.Is(t, len(e.Ledger("ledger").Received("tools/call")), 0)

		expect.Exit(t, call("recall", "--args", `{"path":`+harness.Quote(e.Path("project/x"))+`}`), 0)
		listed := expect.Exit(t, inside(e.Bin, "list", "f"), 0).Stdout
		expect.OutputContains(t, listed, "echo(", "recall(")
		expect.OutputLacks(t, listed, "remember(")
		e.OK("call", "f", "remember", "text=hi")
	})
}
