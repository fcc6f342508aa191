package harness

import (
	"slices"
	"strings"
)

// AuditLine is one line of an audit log. It is declared apart from the
// product's own type, so that a renamed field fails a test.
type AuditLine struct {
	Timestamp    string `json:"timestamp"`
	Operation    string `json:"operation"`
	Upstream     string `json:"upstream"`
	Tool         string `json:"tool"`
	Agent        string `json:"agent"`
	Transport    string `json:"transport"`
	Outcome      string `json:"outcome"`
	ErrorClass   string `json:"error_class"`
	Rule         int    `json:"rule"`
	Approval     string `json:"approval"`
	ResultBytes  int    `json:"result_bytes"`
	ResultSHA256 string `json:"result_sha256"`
}

// Audit returns the lines of every audit.jsonl under Root. A malformed one is fatal.
func (e *Env) Audit() []AuditLine {
	e.t.Helper()
	var lines []AuditLine
	for _, path := range e.Find("audit.jsonl") {
		for line := range readLines(e.t, path) {
			lines = append(lines, Decode[AuditLine](e.t, line))
		}
	}
	return lines
}

// AuditedCalls returns the audit lines of one agent's tool calls.
func (e *Env) AuditedCalls(agent string) []AuditLine {
	e.t.Helper()
	return slices.DeleteFunc(e.Audit(), func(l AuditLine) bool { return l.Agent != agent || l.Operation != "call" })
}

// AuditedOutcomes returns the outcomes of [Env.AuditedCalls], joined by spaces.
func (e *Env) AuditedOutcomes(agent string) string {
	e.t.Helper()
	var outcomes []string
	for _, line := range e.AuditedCalls(agent) {
		outcomes = append(outcomes, line.Outcome)
	}
	return strings.Join(outcomes, " ")
}
