// Package rules tests the profile's `rules` on every front.
package rules

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type auditLine struct {
	Operation string `json:"operation"`
	Agent     string `json:"agent"`
	Transport string `json:"transport"`
	Outcome   string `json:"outcome"`
	Rule      int    `json:"rule"`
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
	for text := range strings.Lines(auditText(t, e)) {
		if line := harness.Decode[auditLine](t, text); line.Operation == "call" && line.Agent == agent {
			calls = append(calls, line)
		}
	}
	return calls
}
