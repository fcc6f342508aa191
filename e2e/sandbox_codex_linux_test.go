//go:build agents

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/agents"
	"sluice/e2e/harness"
)

// sandboxCodex runs a command inside Codex's own sandbox.
func sandboxCodex(t *testing.T, shell *harness.Env, command ...string) harness.Result {
	t.Helper()
	return shell.Exec(harness.Tool(t, "codex"), append([]string{"sandbox", "-P", ":workspace", "--"}, command...)...)
}

func TestCodexSandboxWorksThroughTheBridge(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		host, plantedPath := sandboxHost(t, e)
		_, dir := bridgeAttach(host, "project")
		shell := e.WithDir("project")
		sluice := func(args ...string) harness.Result {
			return sandboxCodex(t, shell, append([]string{"env", "-i", "SLUICE_BRIDGE_DIR=" + dir, e.Bin}, args...)...)
		}

		// First, so that this is the call that starts the server.
		r := sandboxCodex(t, shell, "env", plantedPath, "TOKEN=the-callers", "SLUICE_BRIDGE_DIR="+dir, "sluice", "call", "f", "whoami", "--text")
		sandboxGaveNothing(t, e, cliExits(t, r, 0).Stdout)

		listed := cliExits(t, sluice("list", "f"), 0).Stdout
		cliHolds(t, listed, "echo(")
		cliLacks(t, listed, "remember(")
		cliHolds(t, cliExits(t, sluice("describe", "f", "echo"), 0).Stdout, "echo", "text")
		cliHolds(t, cliExits(t, sluice("search", "echo"), 0).Stdout, "echo")
		cliEqual(t, cliExits(t, sluice("call", "f", "echo", "text=hi", "--text"), 0).Stdout, "hi\n")
		cliRefused(t, sluice("call", "f", "remember", "text=hi"), 3, "remember")

		var audit []string
		for _, line := range e.Audit() {
			cliEqual(t, line.Transport, "file_bridge")
			audit = append(audit, line.Operation+":"+line.Outcome)
		}
		cliEqual(t, strings.Join(audit, " "), "call:success list:success describe:success search:success call:success call:policy_denied")
		cliEqual(t, strings.Join(bridgeFiles(dir), " "), "")

		// The set-up that docs/agents.md gives, for a Codex started without the variable.
		settings := e.WriteFile("codex/config.toml", "[shell_environment_policy]\nset = { SLUICE_BRIDGE_DIR = "+harness.Quote(dir)+" }\n")
		r = sandboxCodex(t, shell.WithEnv("CODEX_HOME="+filepath.Dir(settings)), e.Bin, "list")
		cliHolds(t, cliExits(t, r, 0).Stdout, "echo(")

		e.KillBroker()
		bridgeUnserved(t, sluice("call", "f", "echo", "text=hi"), dir)
		// Even with the profile in sight, no daemon is started in there.
		bridgeUnserved(t, sandboxCodex(t, shell.WithEnv("SLUICE_BRIDGE_DIR="+dir), e.Bin, "list"), dir)

		bridgeAttach(host, "project")
		cliExits(t, sluice("daemon", "stop"), 0)
		bridgeUnserved(t, sluice("call", "f", "echo", "text=hi"), dir)
		harness.Eventually(t, "the daemon to end", func() bool { return len(e.Processes()) == 0 })
	})
}

func TestCodexSandboxRefusedTheSocketExplainsAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		host, _ := sandboxHost(t, e)
		shell := e.WithDir("project")
		refused := func(args ...string) {
			cliRefused(t, sandboxCodex(t, shell, append([]string{e.Bin}, args...)...), 1, "sandbox", "SLUICE_BRIDGE_DIR", "sluice daemon start")
		}
		refused("call", "f", "echo", "text=hi")

		// The scratch HOME is in /tmp, where this sandbox could remove the socket.
		host.OK("daemon", "start")
		daemon := e.Broker()
		before, err := os.Stat(daemon.Socket)
		if err != nil {
			t.Fatal(err)
		}
		refused("call", "f", "echo", "text=hi")
		refused("daemon", "start")
		refused("stop")
		refused("serve")
		if after, err := os.Stat(daemon.Socket); err != nil || !os.SameFile(before, after) {
			t.Errorf("the socket was removed or replaced (%v)", err)
		}
		cliEqual(t, e.Broker().InstanceID, daemon.InstanceID)
	})
}
