package remote

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestListsComeFromTheCacheAndPolicyRefusesWithNothingSent(t *testing.T) {
	t.Parallel()
	s := newServer(t, legacy)
	e := serving(t, s.entry("k", "deny_tools: [poll]"))
	first := e.Connect(harness.Options{}, "k")
	want := []string{"ask", "echo", "session", "wait"}
	expect.Equal(t, "the tools", first.Tools(), want)
	expect.OutputContains(t, e.OK("search", "repeat a sentence"), "echo")
	first.Close()
	e.RestartBroker()

	before := len(s.received(""))
	c := e.Connect(harness.Options{}, "k", "--agent", "a")
	expect.Equal(t, "the cached tools", c.Tools(), want)
	expect.OutputContains(t, e.OK("search", "repeat a sentence"), "echo")
	expect.RPCError(t, c.Call("poll", `{}`), 0, -31001)
	expect.Is(t, e.AuditedOutcomes("a"), "policy_denied")
	expect.Is(t, len(s.received("")), before)
}

func TestEachSessionHasItsOwnUntilTheUpstreamIsShared(t *testing.T) {
	t.Parallel()
	s := newServer(t, legacy)
	e := serving(t, s.entry("k"))
	sessions := func() []string {
		return harness.Distinct(harness.AtOnce(3, func(i int) string {
			return e.WithDir(strings.Repeat("d", i+1)).Connect(harness.Options{}, "k").Call("session", `{}`).Text()
		}))
	}
	expect.Is(t, len(sessions()), 3)
	workers := harness.Decode[[]harness.Worker](t, e.OK("ps", "--workers", "--json"))
	expect.Is(t, len(workers), 3)
	for _, w := range workers {
		expect.Is(t, w.Upstream == "k" && w.PID == 0 && w.MemoryBytes == 0, true)
	}

	e.OK("share", "k", "--yes")
	e.RestartBroker()
	if shared := sessions(); len(shared) != 1 || shared[0] == "" {
		t.Errorf("the sessions are %q", shared)
	}
	expect.OutputContains(t, e.OK("ps"), "shared")
}

func TestSessionIsDeletedWhenItIdlesOrEnds(t *testing.T) {
	t.Parallel()
	s := newServer(t, legacy)
	e := serving(t, s.entry("idle", "idle_timeout_seconds: 0.2"), s.entry("k"))
	noneLeft := func() bool {
		for range s.sdk().Sessions() {
			return false
		}
		return true
	}
	c := e.Connect(harness.Options{}, "idle")
	for range 2 {
		expect.Is(t, c.Text("echo", `{"text":"hi"}`), "hi")
		harness.Eventually(t, "the idle session is deleted", noneLeft)
	}
	c = e.Connect(harness.Options{}, "k")
	expect.Is(t, c.Text("echo", `{"text":"hi"}`), "hi")
	c.Close()
	harness.Eventually(t, "the ended session is deleted", noneLeft)
	expect.Is(t, e.OK("call", "k", "echo", "text=once", "--text", "--no-daemon"), "once\n")
	expect.Is(t, len(s.received("DELETE")), len(s.received("initialize")))
}

func TestDoctorInspectsARemoteServer(t *testing.T) {
	t.Parallel()
	s := newServer(t, modern)
	expect.Exit(t, configured(t, s.entry("k")).Run("doctor"), 0)
	expect.Is(t, len(s.received("tools/list")) > 0, true)
}
