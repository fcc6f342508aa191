package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestRunningDaemonRotatesItsLog(t *testing.T) {
	e := harness.Configured(t, oneServer)
	e.OK("daemon", "start")
	path := filepath.Join(e.Broker().StateDir, "daemon.log")
	harness.Eventually(t, "the start is logged", func() bool { return strings.Count(e.ReadFile(path), "listening") == 2 })
	if err := os.Truncate(path, 1<<20); err != nil {
		t.Fatal(err)
	}
	e.Upstreams(oneServer, "max_workers: 7")
	e.OK("reload")
	harness.Eventually(t, "the reload begins a new log", func() bool { return strings.HasPrefix(e.ReadFile(path), "sluice: reloaded") })
	expect.Is(t, strings.Contains(e.ReadFile(path+".1"), "listening"), true)
}

func TestDaemonLogNamesThePortWheneverItOpens(t *testing.T) {
	e := harness.Configured(t, oneServer)
	e.OK("list")
	for i, command := range []string{"start", "restart"} {
		e.OK("daemon", command)
		status := e.Broker()
		harness.Eventually(t, "the port is logged after daemon "+command, func() bool {
			return strings.Count(e.ReadFile(filepath.Join(status.StateDir, "daemon.log")), "listening on "+status.Endpoint+"\n") == i+1
		})
	}
}

func TestWarmSearchFollowsTheProfile(t *testing.T) {
	e := harness.Configured(t, oneServer)
	expect.OutputContains(t, e.OK("search", "echo"), "k__echo")
	expect.Is(t, e.OK("search", "heirlooms"), "")
	e.Upstreams("k: {args: [-era, both], description: Heirlooms, deny_tools: [echo]}")
	e.OK("reload")
	expect.OutputLacks(t, e.OK("search", "echo"), "k__echo")
	expect.OutputContains(t, e.OK("search", "heirlooms"), "k__")
}
