package harness

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
)

const (
	profileName = "~/.config/sluice/config.yaml"
	bridgeName  = "bridge"
)

// Upstreams writes a profile that [Env.Via] can reach every way, and returns
// its path. See [Env.UpstreamsText].
func (e *Env) Upstreams(entries string, topLevel ...string) string {
	e.t.Helper()
	return e.WriteFile(profileName, e.UpstreamsText(entries, topLevel...))
}

// UpstreamsText returns a profile with these entries under `upstreams`, and
// more top-level lines. An entry with no command runs the fault server. The
// qualifier `basic` asks only for the tool echo, and {{ledger}} stands for the
// arguments that have a server write to Ledger("ledger").
func (e *Env) UpstreamsText(entries string, topLevel ...string) string {
	e.t.Helper()
	text := "name: test\nport: {{port}}\nbridges: [{{work}}/" + bridgeName + "]\ndefaults: {command: {{fault}}}\n"
	for _, line := range topLevel {
		text += line + "\n"
	}
	if !strings.Contains(text, "qualifiers:") {
		text += "qualifiers: {basic: {tools: [echo]}}\n"
	}
	text += "upstreams:\n"
	for line := range strings.Lines(strings.TrimSpace(entries) + "\n") {
		text += "  " + strings.TrimLeft(line, "\t")
	}
	return e.Expand(strings.ReplaceAll(text, "{{ledger}}", "-ledger, {{work}}/ledger"))
}

// BrokerStatus is the part of `status --json` that tests of the broker read.
type BrokerStatus struct {
	State      string   `json:"state"`
	PID        int      `json:"pid"`
	Endpoint   string   `json:"endpoint"`
	InstanceID string   `json:"instance_id"`
	ReportPath string   `json:"runtime_report_path"`
	LogFile    string   `json:"runtime_log_file"`
	Transports []string `json:"transports"`
	Socket     string   `json:"socket"`
	StateDir   string   `json:"state_dir"`
	Sessions   int      `json:"sessions"`
	Workers    int      `json:"workers"`
	Goroutines int      `json:"goroutines"`
	HeapBytes  int      `json:"heap_bytes"`
	Problems   []string `json:"problems"`
}

// Broker asks for the broker's status. Failure is fatal.
func (e *Env) Broker() BrokerStatus {
	e.t.Helper()
	return Decode[BrokerStatus](e.t, e.OK("status", "--json"))
}

// KillBroker ends this Env's broker with SIGKILL, and waits until it has gone.
func (e *Env) KillBroker() {
	e.t.Helper()
	pid := e.Broker().PID
	if !e.Alive(pid) {
		e.t.Fatalf("status names pid %d, which is none of this test's processes", pid)
	}
	must(e.t, syscall.Kill(pid, syscall.SIGKILL))
	Eventually(e.t, "the broker has gone", func() bool { return !e.Alive(pid) })
}

// FaultPIDs returns the pids of the live fault servers, sorted and as their tool pid gives them.
func (e *Env) FaultPIDs() []string {
	e.t.Helper()
	var pids []string
	for _, p := range e.Processes() {
		if strings.HasPrefix(p.Command, FaultServer(e.t)) {
			pids = append(pids, fmt.Sprint(p.PID))
		}
	}
	slices.Sort(pids)
	return pids
}

// AwaitServers waits until the live fault servers are exactly these. Failure is fatal.
func (e *Env) AwaitServers(pids ...string) {
	e.t.Helper()
	want := slices.Sorted(slices.Values(pids))
	if !Within(Timeout, func() bool { return slices.Equal(e.FaultPIDs(), want) }) {
		e.t.Fatalf("the servers running are %v, want %v", e.FaultPIDs(), want)
	}
}

// AwaitCalls waits until n calls of a tool stand in Ledger("ledger"), and returns the last.
func (e *Env) AwaitCalls(tool string, n int) Message {
	e.t.Helper()
	Eventually(e.t, fmt.Sprintf("%d calls of %s have reached a server", n, tool), func() bool {
		return len(e.Ledger("ledger").Calls(tool)) >= n
	})
	return e.Ledger("ledger").Calls(tool)[n-1]
}

// Gate returns arguments for the fault server's tool wait, which then answers
// with name, and the function that lets it.
func (e *Env) Gate(name string) (arguments string, open func()) {
	path := e.Path("gates/" + name)
	return fmt.Sprintf(`{"file":%q,"text":%q}`, path, name), func() { e.WriteFile(path, "") }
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
