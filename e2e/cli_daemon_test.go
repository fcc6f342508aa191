package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestCLICheck(t *testing.T) {
	e := cliMachine(t, cliProfile+"    env: {B: '${TOKEN_B}', A: '${TOKEN_A}'}\n")
	cliRefused(t, e.Run("--check"), 2, "TOKEN_A", "TOKEN_B")
	cliRefused(t, e.Run("serve"), 2, "TOKEN_A")
	set := e.WithEnv("TOKEN_A=hunter2", "TOKEN_B=hunter2")
	want := e.Expand(`
		profile=test
		listen=127.0.0.1:{{port}}
		upstreams=f,ex
		environment=TOKEN_A,TOKEN_B
		runtime_report={{home}}/.local/state/sluice/test/runtime-report.json
		logs={{home}}/.local/log/sluice/test
	`)
	cliEqual(t, set.OK("--check"), want)
	cliEqual(t, set.OK("serve", "--check"), want)
	cliStartedNothing(t, e)
}

func TestCLIStatusAndStop(t *testing.T) {
	e := cliMachine(t, cliProfile)
	profile, report := e.Path("~/.config/sluice/config.yaml"), e.Path("~/.local/state/sluice/test/runtime-report.json")
	cliEqual(t, e.OK("status"), "state=stopped\nprofile=test\nconfig_path="+profile+"\nruntime_report_path="+report+"\nruntime_report_exists=false\n")
	for _, line := range []string{"stop", "daemon stop", "reload", "restart f", "ps", "ps --workers", "logs f"} {
		cliRefused(t, e.Run(strings.Fields(line)...), 1, "daemon start")
	}
	cliStartedNothing(t, e)

	started := cliPairs(e.OK("daemon", "start"))
	text, object := cliPairs(e.OK("daemon", "status")), harness.Message{Raw: []byte(e.OK("status", "--json"))}
	for key, want := range map[string]string{
		"state": "running", "profile": "test", "pid": started["pid"], "host": "127.0.0.1", "port": strconv.Itoa(e.Port),
		"endpoint": e.URL("/mcp"), "config_path": profile, "runtime_report_path": report,
		"runtime_log_file": started["runtime_log_file"], "version": started["version"],
		"instance_id": started["instance_id"], "started_at": started["started_at"],
	} {
		if want == "" || text[key] != want || object.Get(key) != want {
			t.Errorf("%s is %q, and in JSON %q; want %q", key, text[key], object.Get(key), want)
		}
	}
	cliHolds(t, text["transports"], "unix", "http")

	e.OK("call", "f", "pid")
	cliEqual(t, len(cliLines(e.OK("stop"))), 1)
	cliEqual(t, len(e.Matching("faultserver")), 0)
	cliEqual(t, e.OK("status", "--json"), fmt.Sprintf(
		`{"state":"stopped","profile":"test","config_path":%q,"runtime_report_path":%q,"runtime_report_exists":true}`+"\n", profile, report))
}

func TestCLIDaemonStartAndRestart(t *testing.T) {
	e := cliMachine(t, cliProfile)
	e.OK("call", "f", "count")
	first := cliPairs(e.OK("status"))
	cliEqual(t, first["transports"], "unix")

	second := cliPairs(e.OK("daemon", "restart"))
	cliEqual(t, second["transports"], "unix")
	cliEqual(t, e.OK("call", "f", "count", "--text"), "1\n")

	adopted := cliPairs(e.WithEnv("SLUICE_BRIDGE_DIR=bridge").OK("daemon", "start"))
	cliEqual(t, adopted["instance_id"], second["instance_id"])
	cliEqual(t, e.OK("call", "f", "count", "--text"), "2\n")

	third := cliPairs(e.OK("daemon", "restart"))
	cliEqual(t, third["endpoint"], e.URL("/mcp"))
	cliEqual(t, third["bridges"], e.Path("bridge"))
	if first["pid"] == second["pid"] || second["pid"] == third["pid"] {
		t.Errorf("pids %s, %s, %s", first["pid"], second["pid"], third["pid"])
	}
}

func TestCLIReloadSaysWhetherTheProfileWasAccepted(t *testing.T) {
	e := cliMachine(t, cliProfile)
	e.OK("call", "f", "count")
	e.Profile(cliProfile + "    comand: x\n")
	cliRefused(t, e.Run("reload"), 2, "comand")
	cliHolds(t, cliPairs(e.OK("status"))["problem"], "comand")
	cliRefused(t, e.Run("daemon", "restart"), 2, "comand")
	cliEqual(t, e.OK("call", "f", "count", "--text"), "2\n")

	e.Profile(cliProfile + "  added: {command: {{fault}}}\n")
	cliEqual(t, len(cliLines(e.OK("reload"))), 1)
	cliLacks(t, e.OK("status"), "problem=")
	cliEqual(t, e.OK("call", "added", "count", "--text"), "1\n")
}

func TestCLIRestartOneUpstream(t *testing.T) {
	e := cliMachine(t, cliProfile)
	counts := func() string {
		return e.OK("call", "f", "count", "--text", "--session", "a") + e.OK("call", "f", "count", "--text", "--session", "b") +
			e.OK("call", "ex", "counter", "--text")
	}
	counts()
	cliEqual(t, len(cliLines(e.OK("restart", "f", "--session", "a"))), 1)
	cliEqual(t, counts(), "1\n2\n2\n")
	e.OK("restart", "f")
	cliEqual(t, counts(), "1\n1\n3\n")
	cliRefused(t, e.Run("restart", "exx"), 1, "ex")
}

func TestCLIFindsOneDaemonWhereverItsStateIs(t *testing.T) {
	e := cliMachine(t, cliProfile)
	count := func(e *harness.Env, want string, flags ...string) {
		t.Helper()
		cliEqual(t, e.OK(append(flags, "call", "f", "count", "--text")...), want+"\n")
	}
	count(e.WithEnv("XDG_STATE_HOME="+e.Path("xdg"), "XDG_RUNTIME_DIR="+e.Work), "1")
	count(e, "2")
	if err := os.Symlink(e.Path("~/.config/sluice/config.yaml"), e.Path("link.yaml")); err != nil {
		t.Fatal(err)
	}
	count(e, "3", "--config", "link.yaml")
	cliEqual(t, len(cliLines(e.OK("audit"))), 3)

	twin := e.WriteFile("same-name.yaml", e.Expand(cliProfile))
	count(e, "1", "--config", twin)
	cliEqual(t, len(cliLines(e.OK("audit", "--config", twin))), 1)

	long := e.WithEnv("SLUICE_STATE_DIR=" + e.Path(strings.Repeat("d", 150)))
	count(long, "1")
	count(long, "2")
}

func TestCLIStartsNoDaemonWhileTheBridgeVariableIsSet(t *testing.T) {
	e := cliMachine(t, cliProfile)
	sandbox := e.WithEnv("SLUICE_BRIDGE_DIR=" + e.Path("my bridge"))
	for _, line := range []string{"call f echo", "list", "search echo"} {
		cliRefused(t, sandbox.Run(strings.Fields(line)...), 1, "SLUICE_BRIDGE_DIR='"+e.Path("my bridge")+"' sluice daemon start")
	}
	cliEqual(t, cliPairs(sandbox.OK("status"))["state"], "stopped")
	cliStartedNothing(t, e)
}

func TestCLIStopReachesTheExampleOnceThereIsAProfile(t *testing.T) {
	e := harness.New(t)
	e.OK("call", "example", "echo", "text=hello")
	e.OK("add", "f", "--", harness.FaultServer(t))
	cliHolds(t, e.OK("stop"), "example")
	cliEqual(t, e.Run("stop").Code, 1)
}

func TestCLIStatusOnTheHostHasItsPathsBesideABridge(t *testing.T) {
	e := cliMachine(t, cliProfile).WithEnv("SLUICE_BRIDGE_DIR=bridge")
	e.OK("daemon", "start")
	cliEqual(t, cliPairs(e.OK("status"))["config_path"], e.Path("~/.config/sluice/config.yaml"))
}

func TestCLIConnectSaysWhenItsArgumentsAreIgnored(t *testing.T) {
	cliHolds(t, cliMachine(t, cliProfile).Run("connect", "f", "--", "x").Stderr, "pass_args")
}
