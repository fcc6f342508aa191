package migrate

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// runMigrate runs the command, and checks its exit code and that it shows no secret.
func runMigrate(t *testing.T, e *harness.Env, code int, args ...string) harness.Result {
	t.Helper()
	r := e.Run(append([]string{"migrate"}, args...)...)
	if r.Code != code || strings.Contains(r.Stdout+r.Stderr, "hunter2") {
		t.Fatalf("want exit %d and no secret: %s", code, r)
	}
	return r
}

// filesOf returns the contents of the machine's files, but for the empty lock.
func filesOf(t *testing.T, e *harness.Env) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, top := range []string{e.Home, e.Work} {
		must(t, filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() && d.Name() != "lock" {
				files[path] = e.ReadFile(path)
			}
			return err
		}))
	}
	return files
}

// changesNothing runs migrate, and checks that it leaves no trace.
func changesNothing(t *testing.T, e *harness.Env, code int, args ...string) harness.Result {
	t.Helper()
	before := filesOf(t, e)
	r := runMigrate(t, e, code, args...)
	if after := filesOf(t, e); !maps.Equal(before, after) {
		t.Fatalf("files changed from %q\nto %q\nby %s", before, after, r)
	}
	return r
}

func TestMigrateEveryAgentAndUndo(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	writeAgentFiles(t, e)

	dry := changesNothing(t, e, 0, "--all", "--dry-run")
	expect.OutputContains(t, dry.Stdout, "--- "+e.Path("~/.claude.json"), "-uvx pg-mcp ***\n", "--agent gemini -- --api-key *** ***\n", "+++ "+e.Path(migratedProfile))

	r := runMigrate(t, e, 0, "--all")
	expect.OutputContains(t, r.Stdout, "migrated "+e.Path("~/.claude.json")+"\n", "\nprofile="+e.Path(migratedProfile)+"\nupstreams=13\n")
	expect.OutputContains(t, r.Stderr,
		"gh: moved to upstream github",
		e.Path(".mcp.json")+" is a project's file",
		"linear: left alone: it is a remote server",
		"home_assistant: left alone: Hermes checks what uvx runs",
		"paused: left alone: it is switched off",
		"unapproved: left alone: you have not approved it",
		"away: left alone: its cwd may lie outside its project",
		"venv: left alone: its command holds a variable",
		"pasted: left alone: the profile cannot hold it: command: holds a space",
		"tests: left alone: there is no telling whether you have approved it",
		"To undo: sluice migrate --undo --all\n")
	r = runMigrate(t, e, 0, e.Path("~/.hermes/config.yaml"), ".cursor/mcp.json", ".vscode/mcp.json")
	expect.OutputContains(t, r.Stderr, "To undo: sluice migrate --undo "+e.Path("~/.hermes/config.yaml")+" "+e.Path(".cursor/mcp.json")+" "+e.Path(".vscode/mcp.json")+"\n")
	checkAgentFiles(t, e, agentFile.after)

	expect.OutputContains(t, e.OK("--check"), "upstreams=github,notes,time,brave,files,io-github-perplexity,maps,wiki,tickets,db,build-tools,db-work,lint,home-assistant,venv,tests\n")
	expect.OutputContains(t, e.ReadFile(migratedProfile), "payload_log: false", e.Path("~/bin/notes"), e.Path(".venv/bin/python"), "GH_HOST", "GITHUB_TOKEN")
	backups := e.Path("~/.local/state/sluice/.migrate/backups")
	for path, text := range filesOf(t, e) {
		own := strings.Contains(path, "/sluice/") && (strings.HasPrefix(path, e.Path("~/.local")) || path == e.Path(migratedProfile))
		if info, _ := os.Stat(path); own && info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if own && filepath.Dir(path) != backups && strings.Contains(text, "hunter2") {
			t.Errorf("%s holds a secret", path)
		}
	}

	expect.OutputContains(t, changesNothing(t, e, 0, "--all").Stderr, "github: left alone: it already uses Sluice", "Nothing to move")
	expect.OutputContains(t, changesNothing(t, e, 0, "--undo", "--all", "--dry-run").Stdout, "+uvx pg-mcp ***\n")

	runMigrate(t, e.WithDir("../elsewhere"), 0, "--undo", "--all")
	checkAgentFiles(t, e, agentFile.before)
	if _, err := os.Stat(e.Path(migratedProfile)); err == nil {
		t.Error("the profile that migration created is still there")
	}
	expect.OutputContains(t, changesNothing(t, e, 0, "--undo", "--all").Stderr, "Nothing to undo")
}

func TestMigrateUndoKeepsLaterEdits(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const cursor, desktop = "~/.cursor/mcp.json", "~/.config/Claude/claude_desktop_config.json"
	const profile = "# mine\nname: mine\nupstreams:\n  one: {command: other}  # stays\n"
	e.WriteFile(migratedProfile, profile)
	e.WriteFile(desktop, `{"mcpServers": {"one": {"command": "one-server"}}}`)
	e.WriteFile(cursor, `{"mcpServers": {
		"one": {"command": "one-server", "args": [ /* none */ ]},
		"two": {"command": "two-server", "args": ["--token", "hunter2"]},
		"three": {"command": "three-server", "args": []}
	}}`)
	runMigrate(t, e, 0, e.Path(cursor), e.Path(desktop))
	expect.OutputContains(t, e.ReadFile(migratedProfile), profile, "one-cursor:")

	edit := func(name string, pairs ...string) {
		e.WriteFile(name, strings.NewReplacer(pairs...).Replace(e.ReadFile(name)))
	}
	edit(cursor, "hunter2", "hunter2-rotated", `"three": {`, `"3": {"timeout": 5, `, "\n\t}}", `, "four": {"command": "four-server"}}} // later`)
	expect.OutputContains(t, runMigrate(t, e, 0, e.Path(cursor)).Stdout, "upstreams=1\n")
	edit(migratedProfile, "four-server", "four-server-v2")

	r := runMigrate(t, e, 0, "--undo", e.Path(cursor))
	if got, want := e.ReadFile(cursor), `{"mcpServers": {
		"one": {"command": "one-server", "args": [ /* none */ ]},
		"two": {"command": "two-server", "args": ["--token", "hunter2-rotated"]},
		"3": {"timeout": 5, "command": "three-server", "args": []}, "four": {"command": "four-server"}}} // later`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	expect.OutputContains(t, r.Stderr, "Upstream four stays in "+e.Path(migratedProfile)+": you have edited it")
	expect.OutputContains(t, e.OK("--check"), "upstreams=one,one-cursor,four\n")
	runMigrate(t, e, 0, "--undo", e.Path(desktop))
	expect.OutputContains(t, e.OK("--check"), "upstreams=one,four\n")
}

func TestMigrateOverHTTP(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	profile := e.ReadFile(e.Profile("name: web\nport: {{port}}\nupstreams:\n  other: {command: other}\n"))
	url := func(keys, agent string) string { return e.URL("/mcp?upstreams=" + keys + "&agent=" + agent) }
	const cursor, codex, gemini = "~/.cursor/mcp.json", "~/.codex/config.toml", "~/.gemini/settings.json"
	before := map[string]string{
		cursor: e.Expand(`{"mcpServers": {"F": {"command": "{{fault}}", "cwd": "~", "env": {"TOKEN": "hunter2", "ALIAS": "${env:TOKEN}"}}, "r": {"url": "https://example.com"}}}`),
		codex:  "model = 'm'\n\n[mcp_servers.a]\ncommand = 'a'\n\n[mcp_servers.strict]\ncommand = 's'\nenabled_tools = ['read']\n",
		gemini: `{"mcpServers": {"a": {"command": "a"}, "keyed": {"command": "k", "args": ["--token=hunter2"]}}}`,
	}
	for name, text := range before {
		e.WriteFile(name, text)
	}
	expect.OutputContains(t, changesNothing(t, e, 2, "--all", "--http").Stderr, "export TOKEN")

	e = e.WithEnv("TOKEN=hunter2-exported")
	changesNothing(t, e, 0, "--all", "--http", "--dry-run")
	r := runMigrate(t, e, 0, "--all", "--http")
	expect.OutputContains(t, r.Stderr, "tool names change", "broker must be running", "F will get the exported TOKEN", `cannot keep its "enabled_tools"`, "keyed: left alone")
	for name, want := range map[string]string{
		cursor: `{"mcpServers": {"sluice": { "url": "` + url("f", "cursor") + `" }, "r": {"url": "https://example.com"}}}`,
		codex:  "model = 'm'\n\n[mcp_servers.sluice]\nurl = \"" + url("a", "codex") + "\"\n\n[mcp_servers.strict]\ncommand = 's'\nenabled_tools = ['read']\n",
		gemini: `{"mcpServers": {"sluice": { "httpUrl": "` + url("a", "gemini") + `" }, "keyed": {"command": "k", "args": ["--token=hunter2"]}}}`,
	} {
		if got := e.ReadFile(name); got != want {
			t.Errorf("%s is %s\nwant %s", name, got, want)
		}
	}
	changesNothing(t, e, 0, "--all", "--http")

	t.Run("served", func(t *testing.T) {
		e := e.For(t)
		broker := e.Serve()
		who := harness.Decode[harness.Identity](t, e.HTTP(url("f", "cursor"), harness.Options{}).Text("f__whoami", `{}`))
		if who.Cwd != e.Home || who.Env["TOKEN"] != "hunter2-exported" || who.Env["ALIAS"] != "hunter2-exported" {
			t.Errorf("the server sees %+v", who)
		}
		broker.Signal(os.Interrupt)
		broker.Wait()
	})

	const later = "\n[mcp_servers.b]\ncommand = 'b'\n"
	e.WriteFile(codex, e.ReadFile(codex)+later)
	runMigrate(t, e, 0, "--all", "--http")
	expect.OutputContains(t, e.ReadFile(codex), url("a,b", "codex"))

	runMigrate(t, e, 0, "--undo", "--all")
	before[codex] += later
	before[migratedProfile] = profile
	for name, want := range before {
		if got := e.ReadFile(name); got != want {
			t.Errorf("%s came back as %s\nwant %s", name, got, want)
		}
	}
}

func TestMigrateRefusesBadInput(t *testing.T) {
	t.Parallel()
	const bad, good = "~/.cursor/mcp.json", `{"mcpServers": {"a": {"command": "a"}}}`
	file := func(name, text string) func(*harness.Env) error {
		return func(e *harness.Env) error { e.WriteFile(name, text); return nil }
	}
	for name, c := range map[string]struct {
		spoil func(*harness.Env) error
		args  []string // --all by default
		want  string
	}{
		"syntax":       {spoil: file(bad, "{\n\"mcpServers\": hunter2}"), want: ".cursor/mcp.json: it is not valid JSON: line 2"},
		"UTF-16":       {spoil: file(bad, "\xff\xfe{\x00}\x00"), want: "mcp.json: it is not UTF-8"},
		"shape":        {spoil: file(bad, `{"mcpServers": ["a"]}`), want: "not an object of named servers"},
		"twice":        {spoil: file(bad, `{"mcpServers": {"a": {}, "a": {}}}`), want: `"a" appears twice`},
		"read-only":    {spoil: func(e *harness.Env) error { return os.Chmod(e.Path(bad), 0o444) }, want: "mcp.json: it is read-only"},
		"hard link":    {spoil: func(e *harness.Env) error { return os.Link(e.Path(bad), e.Path("twin")) }, want: "hard links"},
		"directory":    {spoil: func(e *harness.Env) error { return os.Mkdir(e.Path(".mcp.json"), 0o755) }, want: "not a regular file"},
		"profile":      {spoil: file(migratedProfile, "name: x\nupstreams: {a: {comand: hunter2}}\n"), want: "config.yaml:2:"},
		"journal":      {spoil: file("~/.local/state/sluice/.migrate/journal.json", `{"version": 4, "files": 1}`), want: "later version"},
		"no HTTP":      {spoil: file(migratedProfile, "name: x\nhttp: false\nupstreams: {b: {command: b}}\n"), args: []string{"--all", "--http"}, want: "opens no HTTP port"},
		"name in use":  {spoil: file(bad, `{"mcpServers": {"a": {"command": "a"}, "sluice": {"url": "https://example.com/hunter2"}}}`), args: []string{"--all", "--http"}, want: `entry "sluice"`},
		"no agent's":   {spoil: file("package.json", `{"name": "x"}`), args: []string{"package.json"}, want: "no agent's list of servers"},
		"missing":      {args: []string{"absent.toml"}, want: "absent.toml: no such file"},
		"no selection": {args: []string{"--dry-run"}, want: "name a file, or give --all"},
		"two ways":     {args: []string{"--all", "x.json"}, want: "not both"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.WriteFile("~/.claude.json", good)
			e.WriteFile(bad, good)
			if c.spoil != nil {
				must(t, c.spoil(e))
			}
			if c.args == nil {
				c.args = []string{"--all"}
			}
			expect.OutputContains(t, changesNothing(t, e, 2, c.args...).Stderr, c.want)
		})
	}
}

// The last file lies so deep that its own path is allowed, and that of its draft is too long.
func TestMigrateRollsBackWhenTheLastWriteFails(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const text = `{"mcpServers": {"a": {"command": "a"}}}`
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range []string{strings.Repeat("d", 200), "d"} {
		for os.MkdirAll(filepath.Join(dir, name, "x"), 0o700) == nil {
			dir = filepath.Join(dir, name)
		}
	}
	deep := filepath.Join(dir, "m")
	must(t, os.WriteFile(deep, []byte(text), 0o600))
	e.WriteFile("~/.claude.json", text)
	e.MakeDirs("~/.cursor")
	harness.Symlink(t, deep, e.Path("~/.cursor/mcp.json"))
	before := filesOf(t, e)
	r := e.Run("migrate", "--all")
	if r.Code != 2 || !maps.Equal(before, filesOf(t, e)) {
		t.Fatalf("%s\nleft %q", r, slices.Collect(maps.Keys(filesOf(t, e))))
	}
	expect.OutputContains(t, r.Stderr, deep, "name too long", "Every file is as it was")
}

func TestMigrateChangesNothingWhenItCannotRecordItsPlan(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.WriteFile("~/.claude.json", `{"mcpServers": {"a": {"command": "a"}}}`+strings.Repeat(" ", 6000))
	before := filesOf(t, e)
	r := e.Exec("sh", "-c", `ulimit -f 16 && exec sluice migrate --all`)
	expect.Exit(t, r, 2, "file too large", "Every file is as it was")
	expect.Equal(t, "the files", filesOf(t, e), before)
}

// The entry is started as an agent would start it, from what the file says.
func TestMigratedServerRunsAsBefore(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	file := e.WriteFile(".cursor/mcp.json", e.Expand(`{"mcpServers": {"My Server": {
		"command": "{{fault}}", "args": ["plain", "--token", "hunter2", "last"], "env": {"TOKEN": "hunter2"}}}}`))
	start := func(e *harness.Env) *harness.Client {
		type entry struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		}
		s := harness.Decode[map[string]map[string]entry](t, e.ReadFile(file))["mcpServers"]["My Server"]
		return e.WithEnv("TOKEN=hunter2", "INHERITED=yes").Stdio(harness.Options{}, s.Command, s.Args...)
	}
	direct := start(e.WithDir("src"))
	want, tools := direct.WhoAmI(), direct.Tools()
	direct.Close()

	runMigrate(t, e, 0, ".cursor/mcp.json")
	brokered := start(e.WithDir("src"))
	got := brokered.WhoAmI()
	if !slices.Equal(brokered.Tools(), tools) || !slices.Equal(got.Argv, want.Argv) || got.Cwd != want.Cwd ||
		got.Env["TOKEN"] != "hunter2" || got.Env["INHERITED"] != "yes" {
		t.Errorf("the server sees %+v\nand saw %+v", got, want)
	}
	brokered.Close()

	runMigrate(t, e, 0, "--undo", "--all")
	harness.Eventually(t, "the daemon of the removed profile has stopped", func() bool { return len(e.Processes()) == 0 })
}

func TestMigrateKeepsEntriesOfOneNameTogether(t *testing.T) {
	e := harness.New(t)
	e.WriteFile("~/.codex/config.toml", "[mcp_servers.same]\ncommand = \"/bin/true\"\n")
	e.WriteFile("~/.cursor/mcp.json", `{"mcpServers":{"twin":{"command":"/bin/true"},"same":{"command":"/bin/true"}}}`)
	e.OK("migrate", "--all")
	expect.Equal(t, "upstreams", strings.Fields(e.OK("upstreams")), []string{"same", "twin"})
}

func TestAddAndMigrateAtOnceAllArrive(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const count = 6
	var commands sync.WaitGroup
	for i := range count {
		file := fmt.Sprintf("~/agent%d.json", i)
		e.WriteFile(file, fmt.Sprintf(`{"mcpServers": {"moved%d": {"command": "server%[1]d"}}}`, i))
		for _, args := range [][]string{{"migrate", e.Path(file)}, {"add", fmt.Sprint("added", i), "--", "sh"}} {
			commands.Go(func() {
				if r := e.Run(args...); r.Code != 0 {
					t.Error(r)
				}
			})
		}
	}
	commands.Wait()
	if out := e.OK("upstreams"); strings.Count(out, "moved") != count || strings.Count(out, "\n") != 2*count {
		t.Errorf("the profile has:\n%s", out)
	}
}
