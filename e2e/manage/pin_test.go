package manage

import (
	"os"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestAPinFollowsARenameAndGoesWithItsUpstream(t *testing.T) {
	e := threeAgents(t)
	const lock = profileFile + ".lock"
	e.OfferTools("first")
	e.OK("add", "k", "--", harness.FaultServer(t), "-tools-file", e.Path("tools"))
	e.OK("pin", "k", "--yes")
	contains(t, edit(t, e, "rename", "k", "work").Stdout, "moved the pin of k")
	expect.OutputLacks(t, e.ReadFile(lock), `"k"`)
	e.OK("doctor")

	e.OfferTools("first", "second")
	contains(t, expect.Exit(t, e.Run("doctor"), 1).Stderr, `withheld: tool "second"`, "fix: `sluice diff work`")

	pinned := e.ReadFile(lock)
	e.WriteFile(lock, "<<<<<<< HEAD\n"+pinned)
	contains(t, expect.Exit(t, e.Run("doctor", "--json"), 1).Stdout, `"lock-faulty"`)
	contains(t, expect.Exit(t, e.Run("remove", "work", "--yes"), 2).Stderr, e.Path(lock))
	e.WriteFile(lock, pinned)

	contains(t, edit(t, e, "remove", "work", "--yes").Stdout, "removed the pin of work")
	if _, err := os.Stat(e.Path(lock)); err == nil {
		t.Errorf("the pin is still there: %s", e.ReadFile(lock))
	}
	e.WriteFile(lock, pinned)
	contains(t, expect.Exit(t, e.Run("doctor"), 0).Stderr, `pins "work", which is not in the profile`)
}

func TestMigrationSaysThatTheCopyOfAPinnedUpstreamHasNoPin(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for file, token := range map[string]string{"~/.claude.json": "first-token", "~/.cursor/mcp.json": "second-token"} {
		e.WriteFile(file, `{"mcpServers": {"k": {"command": "`+harness.FaultServer(t)+`", "env": {"TOKEN": "`+token+`"}}}}`)
	}
	e.OK("migrate", "--all")
	e.OK("pin", "k", "--yes")
	expect.Exit(t, e.Run("migrate", "--all", "--secrets"), 0, "leaves the pinned upstream k", "`sluice pin k-cursor`")
}
