// Package approval tests the rules that ask: forms in the client, `sluice approve`, and `call --dry-run`.
package approval

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Answers to a form.
const (
	yes     = `{"action":"accept","content":{"allow":true}}`
	decline = `{"action":"decline"}`
)

const forms = `{"elicitation":{}}`

// asking returns an upstream f whose second rule gives the action to every tool but pid.
func asking(action string, fields ...string) string {
	return fmt.Sprintf("f: {args: [-era, both, {{ledger}}], rules: [{tools: [pid], action: allow}, {action: %s, reason: be careful}], %s}", action, strings.Join(fields, ", "))
}

// waiting is an element of `approve --json`.
type waiting struct {
	ID        string `json:"id"`
	Upstream  string `json:"upstream"`
	Tool      string `json:"tool"`
	Agent     string `json:"agent"`
	Transport string `json:"transport"`
	Rule      int    `json:"rule"`
	Text      string `json:"text"`
}

func listWaiting(t *testing.T, e *harness.Env) []waiting {
	t.Helper()
	return harness.Decode[[]waiting](t, e.For(t).OK("approve", "--json"))
}

// awaitWaiting returns the calls that wait for the host, once there are exactly n.
func awaitWaiting(t *testing.T, e *harness.Env, n int) (calls []waiting) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(n, " waiting calls"), func() bool {
		calls = listWaiting(t, e)
		return len(calls) == n
	})
	return calls
}

// expectAudit checks all the audit lines of an agent's calls, each as "OUTCOME RULE APPROVAL".
func expectAudit(t *testing.T, e *harness.Env, agent string, want ...string) {
	t.Helper()
	var got []string
	harness.Eventually(t, fmt.Sprint(len(want), " audit lines"), func() bool { // a cancelled call has no reply to wait for
		got = nil
		for _, line := range e.For(t).AuditedCalls(agent) {
			got = append(got, strings.TrimSpace(fmt.Sprint(line.Outcome, " ", line.Rule, " ", line.Approval)))
		}
		return len(got) >= len(want)
	})
	expect.Is(t, strings.Join(got, "; "), strings.Join(want, "; "))
}

// sent is how many calls of a tool have reached a server.
func sent(e *harness.Env, tool string) int { return len(e.Ledger("ledger").Calls(tool)) }

// reload switches the running broker to these upstreams.
func reload(e *harness.Env, entries string) {
	e.Upstreams(entries)
	e.OK("reload")
}
