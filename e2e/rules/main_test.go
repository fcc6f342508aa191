// Package rules tests the profile's `rules` on every front.
package rules

import (
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// auditLine is the part of a harness.AuditLine that these tests compare.
type auditLine struct {
	Operation string
	Agent     string
	Transport string
	Outcome   string
	Rule      int
}

func auditText(t *testing.T, e *harness.Env) string {
	t.Helper()
	logs := e.Find("audit.jsonl")
	if len(logs) != 1 {
		t.Fatalf("the audit logs are %q", logs)
	}
	return e.ReadFile(logs[0])
}

// auditedCalls returns the audit lines of one agent's tool calls.
func auditedCalls(t *testing.T, e *harness.Env, agent string) (calls []auditLine) {
	t.Helper()
	for _, line := range e.For(t).AuditedCalls(agent) {
		calls = append(calls, auditLine{line.Operation, line.Agent, line.Transport, line.Outcome, line.Rule})
	}
	return calls
}
