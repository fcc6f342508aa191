package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

func TestDaemonRacingStartsLeaveOne(t *testing.T) {
	e := dormantEnv(t, `f: {}`)
	var pids []string
	for _, r := range atOnce(10, func(int) harness.Result { return e.Run("daemon", "start") }) {
		_, rest, _ := strings.Cut(r.Stdout, "\npid=")
		pid, _, _ := strings.Cut(rest, "\n")
		if pids = append(pids, pid); r.Code != 0 {
			t.Error(r)
		}
	}
	expectSame(t, "daemons reported", distinctOf(pids), []string{fmt.Sprint(e.Broker().PID)})
	expectSame(t, "daemons running", len(e.Matching("daemon run")), 1)
}

func TestDaemonIsOnePerProfileFile(t *testing.T) {
	e := dormantEnv(t, `f: {}`)
	path := e.Path("~/.config/sluice/config.yaml")
	pid := e.WithEnv("XDG_STATE_HOME="+e.Path("state"), "XDG_RUNTIME_DIR="+e.Work).OK("call", "f", "pid")
	expectSame(t, "with XDG_* stripped", e.OK("call", "f", "pid"), pid)
	linkTo(t, path, e.Path("alias.yaml"))
	expectSame(t, "by another name", e.OK("call", "f", "pid", "--config", e.Path("alias.yaml")), pid)

	namesake := e.WriteFile("namesake.yaml", e.Expand("name: test\nhttp: false\nupstreams: {g: {command: {{fault}}}}"))
	e.OK("call", "g", "pid", "--config", namesake)
	expectSame(t, "beside a profile of the same name", e.OK("call", "f", "pid"), pid)
	expectSame(t, "daemons", len(e.Matching("daemon run")), 2)
}

func TestDaemonKilledFailsCallsAndConnectResumes(t *testing.T) {
	e := dormantEnv(t, `f: {args: [{{ledger}}, -era, both]}`)
	e.OK("daemon", "start")
	var (
		callers []*harness.Caller
		calls   []func() harness.Outcome
	)
	for _, way := range []harness.Way{harness.MCPWays[2], harness.MCPWays[3], harness.BySocket, harness.ByBridge} {
		c := e.ViaWith(way, way.String(), harness.Options{Capabilities: harness.AllCapabilities, Answer: harness.AnswerWith("kiwi")})
		callers, calls = append(callers, c), append(calls, c.Start("f__wait", ""))
	}
	e.AwaitCalls("wait", len(calls))
	e.KillBroker()
	for i, wait := range calls {
		expectRefusal(t, "the call in flight by "+callers[i].Agent, wait(), "unknown")
	}
	e.AwaitServers()
	expectSame(t, "daemons before anyone asks", len(e.Matching("daemon run")), 0)

	// The socket and the lock are now stale.
	for _, c := range callers {
		expectSame(t, "the next call by "+c.Agent, c.Text("f__count", ""), "1")
		if c.MCP != nil {
			expectHolds(t, "an elicitation", c.MCP.Text("f__elicit", ""), "kiwi")
			expectSame(t, "stray messages", len(c.MCP.Received("")), 0)
		}
	}
	expectSame(t, "calls sent", len(e.Ledger("ledger").Calls("wait")), len(calls))
}

func TestDaemonStoppedIsStartedAgainByConnect(t *testing.T) {
	e := dormantEnv(t, `f: {pass_env: [TOKEN]}`)
	c := e.WithEnv("TOKEN=mine").WithDir("project").Connect(harness.Options{}, "f")
	c.Request("logging/setLevel", `{"level":"error"}`)
	c.Listen("fault://note")
	for _, command := range [][]string{{"stop"}, {"daemon", "restart"}} {
		e.OK(command...)
		me := c.WhoAmI()
		expectSame(t, "the session's context", []string{me.Env["TOKEN"], me.Cwd, me.Level}, []string{"mine", e.Path("project"), "error"})
		c.Text("touch", "")
		c.Await("notifications/resources/updated")
	}
}

func TestDaemonStaleFilesSignalNobodyAndBlockNothing(t *testing.T) {
	e := dormantEnv(t, `f: {}`)
	e.OK("call", "f", "pid")
	e.KillBroker()
	// As after a reboot, when the old pid has gone to some other program.
	bystander := e.Launch(e.Command("/bin/sleep", "600"))
	locks := e.Find("*.lock")
	if len(locks) == 0 {
		t.Fatal("the daemon left no lock file")
	}
	for _, lock := range locks {
		e.WriteFile(lock, fmt.Sprintln(bystander.PID))
	}
	expectSame(t, "status", e.Broker().State, "stopped")
	expectSame(t, "exit codes", []int{e.Run("stop").Code, e.Run("reload").Code}, []int{1, 1})
	e.Serve()
	e.OK("call", "f", "pid")
	e.OK("stop")
	expectSame(t, "the bystander has ended", bystander.Exited(), false)
}

func TestDaemonOutlivesItsStateDirectory(t *testing.T) {
	e := dormantEnv(t, `f: {pass_cwd: false}`)
	c := e.Connect(harness.Options{}, "f", "--agent", "open")
	pid, before := c.Text("pid", ""), e.Broker()
	// The daemon may be putting files back while they are removed.
	harness.Eventually(t, "the state is deleted", func() bool { return os.RemoveAll(e.Path("~/.local")) == nil })
	expectSame(t, "the open session's worker", c.Text("pid", ""), pid)

	harness.Eventually(t, "the daemon can be found again", func() bool { return e.Broker().State == "running" })
	expectSame(t, "the daemon", e.Broker().PID, before.PID)
	harness.Eventually(t, "calls are audited again", func() bool {
		e.OK("call", "f", "pid", "--agent", "late")
		return len(e.AuditedCalls("late")) > 0
	})
	e.OK("stop")
	e.AwaitServers()
}

func TestDaemonWithItsPortTaken(t *testing.T) {
	e := dormantEnv(t, `f: {}`)
	squatter, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", e.Port))
	if err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()
	expectRefusal(t, "serve", e.Run("serve").Outcome(), fmt.Sprint(e.Port))

	e.OK("daemon", "start")
	e.OK("call", "f", "pid")
	status := e.Broker()
	expectSame(t, "endpoint", status.Endpoint, "")
	expectHolds(t, "problems", strings.Join(status.Problems, "\n"), fmt.Sprint(e.Port))

	squatter.Close()
	e.OK("daemon", "start")
	e.Via(legacyHTTP, "a").Text("f__pid", "")
	expectSame(t, "problems once the port is free", len(e.Broker().Problems), 0)
}

func TestDaemonOutlivesItsBinary(t *testing.T) {
	e := dormantEnv(t, `f: {}`)
	c := e.Connect(harness.Options{}, "f")
	c.Text("pid", "")
	e.OK("restart", "f")
	e.AwaitServers()

	// An upgrade removes the file, and puts another in its place.
	if err := os.Remove(e.Bin); err != nil {
		t.Fatal(err)
	}
	c.Text("pid", "")
	if err := os.WriteFile(e.Bin+".new", []byte(e.ReadFile(harness.Binary(t))), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(e.Bin+".new", e.Bin); err != nil {
		t.Fatal(err)
	}
	// Another test's fork may still hold the new file open for writing.
	harness.Eventually(t, "the new binary can run", func() bool { return e.Command(e.Bin, "--version").Run() == nil })
	e.OK("call", "f", "pid")
	e.KillBroker()
	e.AwaitServers()
	harness.Eventually(t, "the old connect has resumed", func() bool { return c.Call("pid", "").OK() })
}

func TestDaemonGivesWayToServe(t *testing.T) {
	e := dormantEnv(t, `f: {args: [{{ledger}}]}`)
	c := e.Connect(harness.Options{}, "f")
	gate, open := e.Gate("drained")
	held := c.StartCall("wait", gate)
	e.AwaitCalls("wait", 1)
	old := e.Broker().PID

	broker := e.Start("serve")
	broker.AwaitStderr("taking the place")
	open()
	expectSame(t, "the call in flight", held.Wait().Text(), "drained")
	broker.AwaitStderr("listening on")
	expectSame(t, "the broker", e.Broker().PID, broker.PID)
	c.Text("pid", "")
	harness.Eventually(t, "the old daemon has gone", func() bool { return !e.Alive(old) })

	expectRefusal(t, "a second serve", e.Run("serve").Outcome())
	expectSame(t, "the broker", e.Broker().PID, broker.PID)
}

func TestDaemonStartAdoptsOneThatStartedItself(t *testing.T) {
	e := dormantEnv(t, `f: {pass_env: [TOKEN]}`)
	pid := e.OK("call", "f", "pid")
	before := e.Broker()
	if before.Endpoint != "" || slices.Contains(before.Transports, "http") {
		t.Errorf("a daemon that started itself opened its port: %+v", before)
	}
	expectLacks(t, "a background daemon's directory", e.Via(harness.ByBridge, "a").Text("f__whoami", ""), `"cwd":"`+e.Work, `"cwd":"/"`)

	sandbox := e.WithEnv("SLUICE_BRIDGE_DIR=" + e.Path("second-bridge"))
	sandbox.WithEnv("TOKEN=handed-over").OK("daemon", "start")
	after := e.Broker()
	expectSame(t, "the instance", after.InstanceID, before.InstanceID)
	expectSame(t, "transports", distinctOf(after.Transports), []string{"file_bridge", "http", "unix"})
	expectSame(t, "the token over HTTP", e.Via(legacyHTTP, "a").Text("f__env", `{"name":"TOKEN"}`), "handed-over")
	expectSame(t, "the token through the new bridge", sandbox.Run("call", "f", "env", "name=TOKEN").Outcome().Text, "handed-over")
	expectSame(t, "a warm worker", e.OK("call", "f", "pid"), pid)
}

func TestDaemonIsDetachedFromItsStarter(t *testing.T) {
	e := dormantEnv(t, `f: {}`)
	e.OK("call", "f", "pid")
	pid := e.Broker().PID
	group, err := syscall.Getpgid(pid)
	if err != nil || group != pid {
		t.Errorf("the daemon %d is in process group %d (%v)", pid, group, err)
	}
}
