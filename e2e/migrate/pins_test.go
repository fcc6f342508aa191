package migrate

import (
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestUndoRemovesThePinsOfUpstreamsThatLeave(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.WriteFile("~/.cursor/mcp.json", e.Expand(`{"mcpServers": {
		"going": {"command": "{{fault}}"},
		"edited": {"command": "{{fault}}", "args": ["-era", "both"]}}}`))
	runMigrate(t, e, 0, "--all")
	e.OK("pin", "--all", "--yes")
	e.OK("set", "edited", "read_only=true")
	changesNothing(t, e, 0, "--undo", "--all", "--dry-run")
	runMigrate(t, e, 0, "--undo", "--all")
	lock := e.ReadFile(migratedProfile + ".lock")
	expect.OutputContains(t, lock, `"edited": {`)
	expect.OutputLacks(t, lock, `"going": {`)
}

func TestUndoRemovesTheLockFileWithItsProfile(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.WriteFile("~/.cursor/mcp.json", e.Expand(`{"mcpServers": {"going": {"command": "{{fault}}"}}}`))
	runMigrate(t, e, 0, "--all")
	e.OK("pin", "going", "--yes")
	expect.Is(t, len(e.Find("config.yaml.lock")), 1)
	runMigrate(t, e, 0, "--undo", "--all")
	expect.Is(t, len(e.Find("config.yaml.lock")), 0)
}
