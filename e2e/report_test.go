package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// seenReport is the runtime report, declared apart from the product's own type.
type seenReport struct {
	SchemaVersion int                             `json:"schema_version"`
	Upstreams     map[string]seenUpstream         `json:"upstreams"`
	Agents        map[string]map[string]seenUsage `json:"agents"`
	Summary       seenSummary                     `json:"summary"`
}

type seenUpstream struct {
	RequestedMode   string    `json:"requested_mode"`
	EffectiveMode   string    `json:"effective_mode"`
	LogicalBindings int       `json:"logical_bindings"`
	LiveInstances   int       `json:"live_instances"`
	Spawns          int       `json:"spawns"`
	ReuseHits       int       `json:"reuse_hits"`
	Startups        seenCount `json:"startup_duration"`
	Calls           seenCount `json:"call_duration"`
	Failures        int       `json:"failures"`
	Crashes         int       `json:"crashes"`
	ActivityState   string    `json:"activity_state"`
	ActiveCalls     int       `json:"active_calls"`
	IdleSince       string    `json:"idle_since"`
}

type (
	seenCount struct {
		Count int `json:"count"`
	}
	seenUsage struct {
		Calls    int `json:"calls"`
		Failures int `json:"failures"`
	}
	seenSummary struct {
		AvoidedInstances int    `json:"avoided_instances"`
		Evidence         string `json:"evidence"`
	}
	seenWorker struct {
		Upstream    string `json:"upstream"`
		PID         int    `json:"pid"`
		Session     string `json:"session"`
		Agent       string `json:"agent"`
		Directory   string `json:"directory"`
		MemoryBytes int    `json:"memory_bytes"`
	}
)

func liveReport(t *testing.T, e *harness.Env) seenReport {
	t.Helper()
	return harness.Decode[seenReport](t, e.OK("ps", "--json"))
}

func TestReportCountsWhatWasSeenFromOutside(t *testing.T) {
	e := servingEnv(t, `
		f: {args: [{{ledger}}, -era, both]}
		unused: {pass_args: true}`)
	wantAgents := map[string]map[string]seenUsage{}
	for i, way := range harness.Ways {
		c := e.Via(way, way.String())
		for range i + 1 {
			c.Text("f__echo", `{"text":"CALL-SECRET"}`)
		}
		c.Call("f__fail", "")
		wantAgents[c.Agent] = map[string]seenUsage{"f": {Calls: i + 2, Failures: 1}}
	}
	e.Via(legacyHTTP, "crasher").Call("f__crash", "")
	wantAgents["crasher"] = map[string]seenUsage{"f": {Calls: 1, Failures: 1}}
	e.Via(legacyHTTP, "never-valid").Call("nope__echo", "")

	report, ledger := liveReport(t, e), e.Ledger("ledger")
	f, sessions := report.Upstreams["f"], len(harness.Ways)+1
	expectSame(t, "agents", report.Agents, wantAgents)
	expectSame(t, "the upstream", f, seenUpstream{
		RequestedMode: "isolated", EffectiveMode: "isolated", ActivityState: "idle", IdleSince: f.IdleSince, ReuseHits: f.ReuseHits,
		LogicalBindings: sessions, LiveInstances: len(e.FaultPIDs()), Failures: sessions, Crashes: 1,
		Spawns: len(ledger.Starts()), Startups: seenCount{len(ledger.Starts())}, Calls: seenCount{len(ledger.Received("tools/call"))},
	})
	expectSame(t, "an unused upstream", report.Upstreams["unused"], seenUpstream{RequestedMode: "isolated", EffectiveMode: "isolated", ActivityState: "stopped"})
	expectSame(t, "the summary", report.Summary, seenSummary{Evidence: "isolated"})

	path := e.Broker().ReportPath
	harness.Eventually(t, "the stored report has caught up", func() bool {
		return len(e.Find("runtime-report.json")) > 0 && harness.Decode[seenReport](t, e.ReadFile(path)).Upstreams["f"] == f
	})
	e.OK("stop")
	expectLacks(t, "the stored report", e.ReadFile(path), "SECRET", e.Work, `"pid"`)
	left := liveReport(t, e)
	expectSame(t, "version", left.SchemaVersion, 3)
	expectSame(t, "usage after stop", left.Agents, wantAgents)
	expectSame(t, "state after stop", fmt.Sprint(left.Upstreams["f"].ActivityState, left.Upstreams["f"].LiveInstances), "stopped0")
}

func TestReportFollowsSharingAndActivity(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}], concurrency: parallel, `+sharedFields+`}`)
	e.Via(legacyHTTP, "a").Text("f__pid", "")
	expectSame(t, "the summary with one session", liveReport(t, e).Summary, seenSummary{Evidence: "insufficient_evidence"})

	gate, open := e.Gate("busy")
	calls := []func() harness.Outcome{e.Via(legacyHTTP, "b").Start("f__wait", gate), e.Via(harness.BySocket, "c").Start("f__wait", gate)}
	e.AwaitCalls("wait", 2)
	report := liveReport(t, e)
	f := report.Upstreams["f"]
	expectSame(t, "the summary with three", report.Summary, seenSummary{AvoidedInstances: 2, Evidence: "qualified"})
	if f.ActivityState != "busy" || f.ActiveCalls != 2 || f.IdleSince != "" || f.LiveInstances != 1 || f.LogicalBindings != 3 || f.ReuseHits < 2 {
		t.Errorf("while busy: %+v", f)
	}
	open()
	for _, wait := range calls {
		wait()
	}
	if f := liveReport(t, e).Upstreams["f"]; f.ActivityState != "idle" || f.ActiveCalls != 0 || f.IdleSince == "" {
		t.Errorf("while idle: %+v", f)
	}
}

func TestReportNamesEachWorkerAndRestartStopsThem(t *testing.T) {
	e := dormantEnv(t, `
		f: {}
		g: {}`)
	pid := func(key, session string) string {
		return e.WithDir(session).Run("call", key, "pid", "--session", session, "--agent", "agent-"+session).Outcome().Text
	}
	one, two, other := pid("f", "one"), pid("f", "two"), pid("g", "one")
	var rows []string
	for _, w := range harness.Decode[[]seenWorker](t, e.OK("ps", "--workers", "--json")) {
		rows = append(rows, fmt.Sprintln(w.Upstream, w.PID, w.Agent, w.Directory))
		if w.MemoryBytes < 1<<20 || !strings.HasSuffix(w.Session, strings.TrimPrefix(w.Agent, "agent-")) {
			t.Errorf("worker: %+v", w)
		}
	}
	expectSame(t, "workers", distinctOf(rows), distinctOf([]string{
		fmt.Sprintln("f", one, "agent-one", e.Path("one")), fmt.Sprintln("f", two, "agent-two", e.Path("two")), fmt.Sprintln("g", other, "agent-one", e.Path("one")),
	}))

	e.OK("restart", "f", "--session", "one")
	e.AwaitServers(two, other)
	e.OK("restart", "f")
	e.AwaitServers(other)
	e.AwaitServers(other, pid("f", "two"))
	expectRefusal(t, "an unknown upstream", e.Run("restart", "nope").Outcome(), "nope")
}

func TestReportPayloadLogHoldsEveryCallWhole(t *testing.T) {
	e := servingEnv(t, `f: {args: [-era, both]}`)
	for _, way := range harness.Ways {
		e.Via(way, way.String()).Text("f__echo", `{"text":"by `+way.String()+`"}`)
	}
	e.OK("stop")
	lines := slices.Collect(strings.Lines(e.OK("logs")))
	if len(lines) != len(harness.Ways) {
		t.Fatalf("the payload log: %q", lines)
	}
	for i, way := range harness.Ways {
		line := harness.Message{Raw: []byte(lines[i])}
		got := []string{line.Get("agent"), line.Get("request", "arguments", "text"), line.Get("response", "content", "0", "text")}
		expectSame(t, "agent, request and response", got, []string{way.String(), "by " + way.String(), "by " + way.String()})
	}
}
