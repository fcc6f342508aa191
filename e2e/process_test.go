package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// processPromise is the time within which a stopped server's whole tree is gone.
const processPromise = 5 * time.Second

// processTrees are servers that do their best to stay. The last leaves behind an
// orphan, whose parent has exited, in a session of its own.
var processTrees = map[string]string{
	"group":   `args: [-child, group]`,
	"setsid":  `args: [-stubborn, -child, setsid]`,
	"wrapper": `command: sh, args: [-c, '{{fault}} -stubborn -child setsid; exit']`,
	"orphan":  `command: sh, args: [-c, '{{fault}} -child setsid </dev/null; exec {{fault}} -child group']`,
}

// processMachine starts every tree through a `connect`, and returns that.
func processMachine(t *testing.T, fields string) (*harness.Env, *harness.Client) {
	t.Helper()
	e := cliMachine(t, "")
	var entries strings.Builder
	for key, entry := range processTrees {
		fmt.Fprintf(&entries, "%s: {%s, %s}\n", key, entry, fields)
	}
	e.Upstreams(entries.String())
	c := e.Connect(harness.Options{})
	for key := range processTrees {
		who := harness.Decode[harness.Identity](t, c.Text(key+"__whoami", ""))
		if who.Child == 0 || !e.Alive(who.Child) {
			t.Fatalf("%s has no child: %+v", key, who)
		}
	}
	return e, c
}

// processesEnd fails unless every server, and the watchdog, is gone in time.
func processesEnd(t *testing.T, e *harness.Env, limit time.Duration) {
	t.Helper()
	left := func() []harness.Running { return append(e.Matching("faultserver"), e.Matching("watchdog")...) }
	if !harness.Within(limit, func() bool { return len(left()) == 0 }) {
		t.Fatalf("left after %v: %v", limit, left())
	}
}

func TestNoProcessSurvivesAnIdleStop(t *testing.T) {
	e, c := processMachine(t, "idle_timeout_seconds: 2")
	processesEnd(t, e, 2*time.Second+processPromise)
	cliEqual(t, c.Text("group__count", ""), "1")
}

func TestNoProcessSurvivesItsSession(t *testing.T) {
	e, c := processMachine(t, "idle_timeout_seconds: 0")
	c.Process.Signal(syscall.SIGKILL)
	processesEnd(t, e, processPromise)
}

func TestNoProcessSurvivesStop(t *testing.T) {
	e, _ := processMachine(t, "idle_timeout_seconds: 0")
	e.OK("stop")
	processesEnd(t, e, 0)
}

func TestNoProcessSurvivesAKilledBroker(t *testing.T) {
	e, c := processMachine(t, "idle_timeout_seconds: 0")
	cliEqual(t, len(e.Matching("watchdog")), 1)
	e.KillBroker()
	processesEnd(t, e, processPromise)
	cliEqual(t, c.Text("group__count", ""), "1")
}

func TestNoProcessSurvivesItsServersCrash(t *testing.T) {
	e := cliMachine(t, "")
	e.Upstreams(`f: {args: [-child, setsid]}`)
	c := e.Connect(harness.Options{}, "f")
	// The child holds the server's stdout open, so no end of file tells of the crash.
	child := c.WhoAmI().Child
	if got := c.Call("crash", `{"code":1}`).Outcome(); !got.Refused("unknown") {
		t.Errorf("got %v", got)
	}
	if !harness.Within(processPromise, func() bool { return !e.Alive(child) }) {
		t.Errorf("the child %d is left", child)
	}
}
