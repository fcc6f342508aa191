package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/e2e/harness"
)

var (
	callsFlag = flag.Int("calls", 3000, "how many calls the chaos run makes")
	seedFlag  = flag.Uint64("seed", 1, "the seed of the chaos run")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestChaos(t *testing.T) {
	begun := time.Now()
	r := newRun(t, "")
	ledger := r.play(*callsFlag, *seedFlag)
	violations := ledger.Check()
	shown := map[string]int{}
	for _, v := range violations {
		if shown[v.Invariant]++; shown[v.Invariant] <= 10 {
			t.Errorf("%s: %.1000s", v.Invariant, v.Detail)
		}
	}
	outcomes := map[string]int{}
	for _, line := range ledger.Audit {
		outcomes[line.Outcome]++
	}
	t.Logf("seed %d: %d calls in %d sessions, %d server processes, %d reloads, %v: %d violations\naudited: %v",
		*seedFlag, len(ledger.Calls), r.sessions.Load(), r.processes, r.reloads, time.Since(begun).Round(time.Second), len(violations), outcomes)

	// A run in which nothing went wrong would prove nothing.
	for _, outcome := range []string{"success", "upstream_error", "policy_denied", "timeout", "cancelled"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no call ended as %s; make more calls", outcome)
		}
	}
}

// The broker is told to share the stateful server, so state really does cross.
func TestChaosNoticesAServerThatIsWronglyShared(t *testing.T) {
	ledger := newRun(t, "shareable: true, qualifier: basic").play(300, 1)
	if got := broken(ledger); !slices.Contains(got, PrivateState) {
		t.Errorf("the run broke only %q", got)
	}
}

// run is one chaos run.
type run struct {
	t        *testing.T
	env      *harness.Env
	sabotage string // more fields for the upstream "steady"

	made      atomic.Int64
	sessions  atomic.Int64
	processes int
	reloads   int

	mu     sync.Mutex // guards ledger
	ledger Ledger
}

func newRun(t *testing.T, sabotage string) *run {
	return &run{t: t, env: harness.New(t), sabotage: sabotage}
}

// upstream is one server of the run.
type upstream struct {
	key, flags, fields string
	shared             bool
	// reliable upstreams owe every call its result, whatever happens to the others.
	reliable bool
}

const (
	patient  = "call_timeout_seconds: 50, "
	hasty    = "call_timeout_seconds: 0.3, "
	parallel = "concurrency: parallel, "
	changing = "env: {GENERATION: GENERATION-NUMBER}, "
)

var (
	steady  = upstream{key: "steady", flags: "-noise", fields: patient + "deny_tools: [env], ", reliable: true}
	modern  = upstream{key: "modern", flags: "-era, modern, -crlf", fields: patient + parallel, reliable: true}
	common  = upstream{key: "common", flags: "-era, both", fields: patient + parallel, shared: true, reliable: true}
	queue   = upstream{key: "queue", flags: "-noise", fields: patient, shared: true, reliable: true}
	moving  = upstream{key: "moving", flags: "-era, both", fields: patient + changing, reliable: true}
	flaky   = upstream{key: "flaky", flags: "-era, both, -noise", fields: hasty + parallel}
	fragile = upstream{key: "fragile", flags: "-crlf", fields: hasty + parallel + changing, shared: true}
	passing = upstream{key: "passing", flags: "-era, both", fields: patient} // in every second profile

	upstreams = []upstream{steady, modern, common, queue, moving, flaky, fragile, passing}
)

func (r *run) writeProfile() {
	var entries string
	for _, u := range upstreams {
		if u == passing && r.reloads%2 == 1 {
			continue
		}
		fields := strings.ReplaceAll(u.fields, "GENERATION-NUMBER", fmt.Sprint(r.reloads))
		if u.shared {
			fields += "shareable: true, qualifier: basic"
		} else if u == steady {
			fields += r.sabotage
		}
		entries += fmt.Sprintf("%[1]s: {args: [-ledger, {{work}}/%[1]s, %[2]s], idle_timeout_seconds: 2, %[3]s}\n", u.key, u.flags, fields)
	}
	r.env.Upstreams(entries, "payload_log: false", "max_workers: 1024")
}

// play makes the calls, stops the broker and gathers the evidence.
func (r *run) play(calls int, seed uint64) *Ledger {
	r.writeProfile()
	r.env.OK("daemon", "start")

	// A command costs a process for each call, so the command line makes fewer.
	const clientsPerWay = 3
	byCommand := max(calls/200, min(calls/100, 30))
	left := calls - 2*clientsPerWay*byCommand
	var clients sync.WaitGroup
	for i := range clientsPerWay * len(harness.Ways) {
		c := &client{run: r, way: harness.Ways[i/clientsPerWay], number: i, dice: rand.New(rand.NewPCG(seed, uint64(i))), budget: byCommand}
		if c.way.Revision != "" {
			c.budget = left / (clientsPerWay*len(harness.Ways) - i)
			left -= c.budget
		}
		c.sessionLength = min(1000, c.budget/2+1)
		clients.Go(c.play)
	}
	done := make(chan struct{})
	go func() { clients.Wait(); close(done) }()
	r.reloadUntil(done, min(2000, calls/5))

	r.env.OK("stop")
	r.readReceipts()
	r.readAudit()
	return &r.ledger
}

// reloadUntil changes the profile after every so many calls.
func (r *run) reloadUntil(done <-chan struct{}, every int) {
	for next := every; ; {
		select {
		case <-done:
			return
		case <-time.After(10 * time.Millisecond):
		}
		if made := int(r.made.Load()); made >= next {
			next = made + every
			r.reloads++
			r.writeProfile()
			// The others are left to the broker's watch.
			if r.reloads%2 == 0 {
				if result := r.env.Run("reload"); result.Code != 0 {
					r.t.Error(result)
				}
			}
		}
	}
}

func (r *run) readReceipts() {
	for _, u := range upstreams {
		lives := map[int]int{}
		for _, entry := range r.env.Ledger(u.key) {
			if entry.Event == "start" {
				r.processes++
				lives[entry.PID] = r.processes
			} else if tokens := Tokens(entry.Line); len(tokens) > 0 && strings.Contains(entry.Line, `"tools/call"`) {
				r.ledger.Receipts = append(r.ledger.Receipts, Receipt{tokens[0], entry.PID, lives[entry.PID], !u.shared})
			}
		}
	}
}

// readAudit includes the files that a long run has rolled over.
func (r *run) readAudit() {
	for _, path := range r.env.Find("audit*.jsonl") {
		for line := range strings.Lines(r.env.ReadFile(path)) {
			r.ledger.Audit = append(r.ledger.Audit, harness.Decode[AuditLine](r.t, line))
		}
	}
}
