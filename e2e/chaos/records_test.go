package chaos

import (
	"fmt"
	"strings"

	"sluice/e2e/harness"
)

func (r *run) search(where string, printed harness.Result) {
	r.record(func(l *Ledger) { l.Search(where, printed.Stdout+printed.Stderr) })
}

// searchReports looks for credentials in what the commands say of the broker and its remote upstreams.
func (r *run) searchReports() {
	commands := [][]string{{"status", "--json"}, {"ps", "--json"}, {"doctor"}}
	for _, u := range remoteUpstreams {
		commands = append(commands, []string{"logs", u.key})
	}
	for _, args := range commands {
		printed := r.env.Run(args...)
		if r.search(fmt.Sprint("the output of ", args), printed); printed.Code != 0 && args[0] != "doctor" { // which may find the crashes
			r.t.Error(printed)
		}
	}
}

// searchFiles need not leave out the logins, whose files are encoded.
func (r *run) searchFiles() {
	for _, path := range r.env.Find("*") {
		r.ledger.Search(path, r.env.ReadFile(path))
	}
}

func (r *run) readDaemonLog() {
	for _, path := range r.env.Find("daemon.log*") {
		for line := range strings.Lines(r.env.ReadFile(path)) {
			if strings.Contains(line, "sluice: ended session ") {
				r.ledger.Ended = append(r.ledger.Ended, line)
			}
		}
	}
}

func (r *run) readReceipts() {
	for _, u := range upstreams {
		starts := map[int]int{}
		for _, entry := range r.env.Ledger(u.key) {
			if entry.Event == "start" {
				r.processes++
				starts[entry.PID] = r.processes
			} else if tokens := Tokens(entry.Line); len(tokens) > 0 && strings.Contains(entry.Line, `"tools/call"`) {
				r.ledger.Receipts = append(r.ledger.Receipts, Receipt{tokens[0], entry.PID, starts[entry.PID], !u.shared})
			}
		}
	}
}

// readAudit includes the files that a long run has rolled over.
func (r *run) readAudit() {
	for _, path := range r.env.Find("audit*.jsonl") {
		for line := range strings.Lines(r.env.ReadFile(path)) {
			if decoded := harness.Decode[AuditLine](r.t, line); decoded.Agent != preparer {
				r.ledger.Audit = append(r.ledger.Audit, decoded)
			}
		}
	}
}
