package migrate

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestOpenCodesOtherListsAndFilesMove(t *testing.T) {
	t.Parallel()
	e := harness.New(t).WithEnv("OPENCODE_CONFIG=custom.json")
	entry := func(name string) string { return fmt.Sprintf(`%q: {"type": "local", "command": [%[1]q]}`, name) }
	before := files{
		"~/.config/opencode/opencode.json": `{"mcp": {"timeout": {"startup": 5}, ` + entry("a") + `, "servers": {` + entry("a") + `, ` + entry("b") + `}}}`,
		"~/.opencode/opencode.json":        `{"mcp": {` + entry("servers") + `}}`,
		"custom.json":                      `{"mcp": {` + entry("c") + `}}`,
	}
	before.write(e)
	expect.OutputContains(t, changesNothing(t, e, 0, "--all", "--http", "--dry-run").Stderr, "b: left alone: another of OpenCode's lists")

	r := runMigrate(t, e, 0, "--all")
	expect.OutputContains(t, r.Stderr, "a: left alone: OpenCode ignores it")
	expect.OutputLacks(t, r.Stderr, "timeout:")
	expect.OutputContains(t, e.OK("--check"), "upstreams=a,b,servers,c\n")

	// An edit makes the undo find each entry, rather than copy the backup.
	for name := range before {
		e.WriteFile(name, e.ReadFile(name)+"\n")
	}
	runMigrate(t, e, 0, "--undo", "--all")
	for name, text := range before {
		expect.Is(t, e.ReadFile(name), text+"\n")
	}
}

func TestServersOutsideTheAgentsListAreExplained(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][2]string{
		"plugin/.mcp.json":     {oneServer, `it is not under "mcpServers". Move it there or, if this is a plugin's file`},
		"~/.cursor/mcp.json":   {`{"servers": ` + oneServer + `}`, `it is under "servers", but this agent's servers belong under "mcpServers"`},
		".vscode/mcp.json":     {commonFile, `it is under "mcpServers", but this agent's servers belong under "servers"`},
		"~/.codex/config.toml": {"[mcp-servers.a]\ncommand = 'a'\n", `it is under "mcp-servers", but this agent's servers belong under "mcp_servers"`},
	} {
		e := harness.New(t)
		expect.OutputContains(t, changesNothing(t, e, 0, e.WriteFile(name, c[0])).Stderr, "a: left alone: "+c[1])
	}
}

func TestUndoListsWhatStillNeedsSluice(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const claude, cursor = "~/.claude.json", "~/.cursor/mcp.json"
	e.WriteFile(claude, `{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}`)
	runMigrate(t, e, 0, "--all")
	e.WriteFile(claude, strings.Replace(e.ReadFile(claude), `"connect", "a"`, `"connect", "b"`, 1))
	e.WriteFile(cursor, `{"mcpServers": {"web": {"url": "http://127.0.0.1:8765/mcp?upstreams=b"}, "far": {"url": "https://example.com/mcp"}}}`)
	for range 2 {
		r := runMigrate(t, e, 0, "--undo", "--all")
		expect.OutputContains(t, r.Stderr, "a in "+e.Path(claude)+" still needs Sluice", "web in "+e.Path(cursor)+" still needs Sluice")
		expect.Is(t, strings.Count(r.Stderr, "still needs Sluice"), 2)
	}
	expect.OutputContains(t, e.OK("--check"), "upstreams=b\n")
}

func TestThousandsOfServersMoveAndComeBack(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	count := 5000
	if harness.Race() { // which makes parsing ten times slower
		count = 600
	}
	var projects []string
	for i := range count {
		projects = append(projects, fmt.Sprintf(`"%s/%d/app": {"mcpServers": {"db": {"command": "%s"}}}`, e.Work, i, harness.FaultServer(t)))
	}
	text := `{"projects": {` + strings.Join(projects, ",\n") + `}}`
	e.WriteFile("~/.claude.json", text)
	expect.OutputContains(t, runMigrate(t, e, 0, "--all").Stdout, fmt.Sprintf("upstreams=%d\n", count))
	expect.Is(t, e.WithDir(fmt.Sprint(count-1, "/app")).OK("call", fmt.Sprint("db-app-", count-1), "echo", "text=hi", "--text"), "hi\n")
	runMigrate(t, e, 0, "--undo", "--all")
	if _, err := os.Stat(e.Path(migratedProfile)); err == nil || e.ReadFile("~/.claude.json") != text {
		t.Error("the files did not come back")
	}
}

func TestUndoTakesOutUpstreamsThatWereSharedSince(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const before = "# mine\nname: mine\nupstreams:\n  own: {command: other}\n"
	e.WriteFile("~/.cursor/mcp.json", e.Expand(`{"mcpServers": {"a": {"command": "{{fault}}", "env": {"A": "1"}}, "b": {"command": "{{fault}}"}}}`))
	for _, profile := range []string{"", before} {
		if profile != "" {
			e.WriteFile(migratedProfile, profile)
		}
		runMigrate(t, e, 0, "--all")
		e.OK("share", "a", "--yes", "--any-directory")
		e.OK("share", "b", "--yes")
		expect.OutputLacks(t, runMigrate(t, e, 0, "--undo", "--all").Stderr, "edited")
		expect.Is(t, filesOf(t, e)[e.Path(migratedProfile)], profile)
	}
}
