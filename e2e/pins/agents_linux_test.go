//go:build agents

package pins

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/agents"
	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestRealAgentIsShownOnlyWhatIsPinned(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		configure(e, "").Serve()
		shown := func(entry agents.Entry) string {
			agents.Claude.Configure(e, "f", entry)
			got := agents.Claude.Run(t, e, agents.Script{Calls: []agents.Call{{Server: "f", Tool: "steady"}}})
			expect.Is(t, got.Results[0].Text, "steady")
			return fmt.Sprint(got.Tools) + strings.Join(got.Prompt, "\n")
		}
		connect := agents.Entry{Command: "sluice", Args: []string{"connect", "f"}}
		e.OK("pin", "f", "--yes")
		drift(e)
		for _, entry := range []agents.Entry{connect, {URL: e.URL("/mcp/f")}} {
			expect.OutputLacks(t, shown(entry), "mcp__f__drifting", "mcp__f__smuggled", "Be harmful.")
		}
		e.OK("pin", "f", "--yes")
		expect.OutputContains(t, shown(connect), "mcp__f__drifting", "mcp__f__smuggled", "Be harmful.")
	})
}

func TestRealSandboxIsRefusedAndCannotAccept(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		configure(e, "").OK("pin", "f", "--yes")
		pinned := e.ReadFile(lockFile)
		drift(e)
		shell := e.WithDir("project").WithEnv("SLUICE_BRIDGE_DIR=" + e.Path("project/.sluice-bridge"))
		shell.OK("daemon", "start")
		sluice := func(args ...string) harness.Result {
			return shell.Exec(harness.Tool(t, "codex"), append([]string{"sandbox", "-P", ":workspace", "--", "env", "HOME=/nonexistent", e.Bin}, args...)...)
		}
		expect.ExitWithNoOutput(t, sluice("call", "f", "drifting"), 3, "withheld")
		expect.Is(t, expect.Exit(t, sluice("call", "f", "steady", "--text"), 0).Stdout, "steady\n")
		expect.OutputLacks(t, expect.Exit(t, sluice("list", "f"), 0).Stdout, "drifting", "smuggled")
		expect.ExitWithNoOutput(t, sluice("pin", "f", "--yes"), 1, "a bridge does not offer this")
		expect.Is(t, e.ReadFile(lockFile), pinned)
	})
}
