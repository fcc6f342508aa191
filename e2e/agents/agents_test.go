//go:build agents

package agents

import (
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// With no broker between, a failure here is the driver's or the agent's. The
// server is slower to start than Claude Code waits by default.
func TestAgentCallsAServerDirectly(t *testing.T) {
	Each(t, func(t *testing.T, e *harness.Env, a Agent) {
		a.Configure(e, "f", Entry{Command: harness.FaultServer(t), Args: []string{"-ledger", e.Path("ledger"), "-start-delay", "3s"}})
		if got := a.Call(t, e, Call{Server: "f", Tool: "echo", Arguments: `{"text":"a \"kiwi\""}`}); got != `a "kiwi"` {
			t.Errorf("echo returned %q", got)
		}
		if calls := e.Ledger("ledger").Calls("echo"); len(calls) != 1 {
			t.Errorf("the server got %v", calls)
		}
	})
}
