package chaos

import (
	"flag"
	"fmt"
	"math"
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
	t.Parallel()
	begun := time.Now()
	r := newRun(t, "")
	ledger := r.execute(*callsFlag, *seedFlag, schedule(*callsFlag, rand.New(rand.NewPCG(*seedFlag, math.MaxUint64))))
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

	for _, d := range ledger.Disturbances {
		t.Logf("%v: one of the %s", d.Span, d.Kind)
	}
	t.Logf("HTTP requests that met the close of an idle connection: %d", ledger.IdleCloses())

	// A run in which nothing went wrong would prove nothing.
	felt := ledger.Felt()
	for _, kind := range allKinds {
		if t.Logf("%s: %d", kind, felt[kind]); felt[kind] == 0 {
			t.Errorf("no call met any %s", kind)
		}
	}
	faults := ledger.FaultsFelt()
	for _, fault := range allFaults {
		if t.Logf("%s: %d", fault, faults[fault]); faults[fault] == 0 {
			t.Errorf("there were no %s; make more calls", fault)
		}
	}
	for _, a := range ledger.Accounts {
		if t.Logf("%s: %+v", a.Upstream, a.Counts); a.Refreshes == 0 {
			t.Errorf("the token of %s was never refreshed", a.Upstream)
		}
	}
	for _, cause := range []string{"deny_tools", "rule 1 denies", "is withheld"} {
		if !slices.ContainsFunc(ledger.Calls, func(c *Call) bool { return c.Expected == Refusal && c.says(cause) }) {
			t.Errorf("no call was refused with %q; make more calls", cause)
		}
	}
	for _, outcome := range []string{"success", "upstream_error", "policy_denied", "timeout", "cancelled"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no call ended as %s; make more calls", outcome)
		}
	}
}

// The broker is told to share the stateful server, so state really does cross. A token is planted in a log.
func TestChaosNoticesAWronglySharedServerAndALeak(t *testing.T) {
	t.Parallel()
	r := newRun(t, "shareable: true, qualifier: basic")
	r.env.WriteFile("~/.local/state/planted.log", credential)
	if got := brokenInvariants(r.execute(300, 1, nil)); !slices.Contains(got, PrivateState) || !slices.Contains(got, NoLeak) {
		t.Errorf("the run broke only %q", got)
	}
}

// run is one chaos run.
type run struct {
	t           *testing.T
	env         *harness.Env
	extraFields string             // added to the entry of the upstream privateSerial
	remotes     map[string]*remote // by upstream's key

	made atomic.Int64
	// allowed is how many calls may be made for now, so that some are left for every disturbance.
	allowed   atomic.Int64
	sessions  atomic.Int64
	processes int
	reloads   int

	// answering keeps questions over HTTP apart from the disturbances that can lose an answer,
	// which comes in a request of its own. The call would then wait for minutes, as for a person.
	answering sync.RWMutex

	mu     sync.Mutex // guards ledger
	ledger Ledger
}

func newRun(t *testing.T, extraFields string) *run {
	r := &run{t: t, extraFields: extraFields, remotes: map[string]*remote{}}
	for _, u := range remoteUpstreams { // before the Env, so that they outlast the broker
		r.remotes[u.key] = startRemote(t, u, r.record)
	}
	r.env = harness.New(t).WithEnv("TOKEN=" + starterSecret)
	return r
}

// starterSecret is the token of HTTP and bridge callers, who can bring none of their own.
var starterSecret = Secret("starter")

func (r *run) record(add func(*Ledger)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add(&r.ledger)
}

// command runs a command that must succeed. A failure is not fatal, since the clients are still at work.
func (r *run) command(args ...string) {
	if result := r.env.Run(args...); result.Code != 0 {
		r.t.Error(result)
	}
}

// upstream is one server of the run.
type upstream struct {
	key, flags, fields string
	revision           string // that a remote server speaks
	shared             bool
	// If reliable is set, every call must get its result, whatever happens to other upstreams.
	reliable bool
}

func (u upstream) remote() bool { return u.revision != "" }

const (
	rules        = `rules: [{tools: [echo], arguments: {sql: {matches: '(?i)^drop'}}, action: deny}], `
	longTimeout  = "call_timeout_seconds: 50, "
	shortTimeout = "call_timeout_seconds: 0.3, "
	parallel     = "concurrency: parallel, "
	changing     = "env: {GENERATION: GENERATION-NUMBER}, "
)

var (
	privateSerial  = upstream{key: "private-serial", flags: "-noise", fields: longTimeout + "deny_tools: [env], ", reliable: true}
	modern         = upstream{key: "modern", flags: "-era, modern, -crlf, -tools-file, unseen:{{work}}/tools", fields: longTimeout + parallel, reliable: true}
	sharedParallel = upstream{key: "shared-parallel", flags: "-era, both", fields: longTimeout + parallel + rules, shared: true, reliable: true}
	sharedSerial   = upstream{key: "shared-serial", flags: "-noise", fields: longTimeout, shared: true, reliable: true}
	reconfigured   = upstream{key: "reconfigured", flags: "-era, both", fields: longTimeout + changing, reliable: true}
	keyed          = upstream{key: "keyed", flags: "-era, both", fields: longTimeout + "pass_env: [TOKEN], ", reliable: true}
	crashing       = upstream{key: "crashing", flags: "-era, both, -noise", fields: shortTimeout + parallel}
	crashingShared = upstream{key: "crashing-shared", flags: "-crlf", fields: shortTimeout + parallel + changing, shared: true}
	removed        = upstream{key: "removed", flags: "-era, both", fields: longTimeout} // in every second profile

	remoteLegacy       = upstream{key: "remote-legacy", revision: harness.Legacy, fields: longTimeout + rules, reliable: true}
	remoteLegacyShared = upstream{key: "remote-legacy-shared", revision: harness.Legacy, fields: longTimeout + parallel, shared: true, reliable: true}
	remoteModern       = upstream{key: "remote-modern", revision: harness.Modern, fields: longTimeout + "headers: {X-Generation: gGENERATION-NUMBER}, ", reliable: true}
	remoteModernShared = upstream{key: "remote-modern-shared", revision: harness.Modern, fields: longTimeout + parallel + rules, shared: true, reliable: true}

	remoteUpstreams = []upstream{remoteLegacy, remoteLegacyShared, remoteModern, remoteModernShared}
	pinned          = []upstream{modern, remoteLegacy, remoteModernShared}
	upstreams       = append([]upstream{privateSerial, modern, sharedParallel, sharedSerial, reconfigured, keyed, crashing, crashingShared, removed}, remoteUpstreams...)
)

func (r *run) writeProfile() {
	var entries string
	for _, u := range upstreams {
		if u == removed && r.reloads%2 == 1 {
			continue
		}
		fields := strings.ReplaceAll(u.fields, "GENERATION-NUMBER", fmt.Sprint(r.reloads))
		if u.shared {
			fields += "shareable: true, qualifier: basic"
		} else if u == privateSerial {
			fields += r.extraFields
		}
		server := fmt.Sprintf("args: [-ledger, {{work}}/%s, %s]", u.key, u.flags)
		if u.remote() {
			server = fmt.Sprintf("url: %q", r.remotes[u.key].oauth.URL)
		}
		entries += fmt.Sprintf("%s: {%s, idle_timeout_seconds: 2, %s}\n", u.key, server, fields)
	}
	r.env.Upstreams(entries, "payload_log: false", "max_workers: 1024", "http: true")
}

// revisedTool is one that the pinned servers change after they are pinned, so that it must be withheld.
const revisedTool = "revised"

func revisedDefinition(revised bool) string {
	return fmt.Sprintf(`{"name":%q,"description":"Revised: %t.","inputSchema":{"type":"object"}}`, revisedTool, revised)
}

// preparer is the agent that lists the tools before the run.
const preparer = "preparer"

// pinAndRevise leaves the lists from before the change in the cache, and no server running.
func (r *run) pinAndRevise() {
	r.env.WriteFile("tools", revisedDefinition(false))
	r.env.OK("daemon", "start")
	for _, u := range pinned {
		r.env.OK("pin", u.key, "--yes")
	}
	r.env.OK("tools", "--agent", preparer)
	r.env.OK("stop")
	r.env.WriteFile("tools", revisedDefinition(true))
	for _, remote := range r.remotes {
		remote.server.revised.Store(true)
	}
}

// execute makes the calls, stops the broker and collects the records.
func (r *run) execute(calls int, seed uint64, disturbances []Kind) *Ledger {
	r.writeProfile()
	for _, remote := range r.remotes {
		r.search("what login printed", remote.logIn(r.t, r.env))
	}
	r.pinAndRevise()
	r.env.OK("daemon", "start")

	// A command costs a process for each call, so the command line makes fewer.
	const clientsPerWay = 3
	byCommand := max(calls/200, min(calls/100, 30))
	left := calls - (2*clientsPerWay+1)*byCommand
	var clients sync.WaitGroup
	clients.Go((&client{run: r, way: noDaemon, random: rand.New(rand.NewPCG(seed, math.MaxUint32)), callsLeft: byCommand, sessionLength: 10}).execute)
	for i := range clientsPerWay * len(harness.Ways) {
		c := &client{run: r, way: harness.Ways[i/clientsPerWay], number: i, random: rand.New(rand.NewPCG(seed, uint64(i))), callsLeft: byCommand}
		if c.way.Revision != "" {
			c.callsLeft = left / (clientsPerWay*len(harness.Ways) - i)
			left -= c.callsLeft
		}
		c.sessionLength = min(1000, c.callsLeft/2+1)
		clients.Go(c.execute)
	}
	done := make(chan struct{})
	go func() { clients.Wait(); close(done) }()
	r.direct(done, calls, disturbances)

	r.searchReports()
	r.env.OK("stop")
	r.mu.Lock() // the remote servers still run
	defer r.mu.Unlock()
	r.readReceipts()
	r.readAudit()
	r.readDaemonLog()
	r.searchFiles()
	for _, u := range remoteUpstreams {
		r.ledger.Accounts = append(r.ledger.Accounts, r.remotes[u.key].finalAccount())
	}
	return &r.ledger
}

// direct changes the profile after every so many calls, and spreads the disturbances evenly over the calls.
func (r *run) direct(done <-chan struct{}, calls int, disturbances []Kind) {
	reloadEvery, step := min(2000, calls/5), calls/(len(disturbances)+1)
	for nextReload, disturbed := reloadEvery, 0; ; {
		if r.allowed.Store(int64((disturbed + 2) * step)); disturbed == len(disturbances) {
			r.allowed.Store(math.MaxInt64)
		}
		if made := int(r.made.Load()); made >= nextReload {
			nextReload = made + reloadEvery
			r.reload()
		} else if disturbed < len(disturbances) && made >= (disturbed+1)*step {
			r.disturb(disturbances[disturbed], disturbed)
			disturbed++
			continue
		}
		select {
		case <-done:
			if disturbed == len(disturbances) {
				return
			}
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (r *run) reload() {
	r.reloads++
	r.writeProfile()
	// The broker must notice the other edits by itself.
	if r.reloads%2 == 0 {
		r.command("reload")
	}
}
