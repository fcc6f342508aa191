package migrate

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
	"sluice/internal/agents/config"
)

func TestRemoteEntriesOfEveryAgentMoveAndComeBack(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	writeFiles(t, e, remoteFiles)

	dry := changesNothing(t, e, 0, "--all", "--remote", "--dry-run")
	expect.OutputContains(t, dry.Stdout,
		"-https://db.example.com/mcp?project=***&api_key=***\n", "-https://***@basic.example.com/mcp\n", "-https://zap.example.com/s/***/mcp\n",
		"-header: Authorization: Bearer ***\n", "+header: Authorization: Bearer ${secret:TRACKER_TOKEN}\n")

	r := runMigrate(t, e, 0, "--all", "--remote")
	checkFiles(t, e, remoteFiles, agentFile.after)
	expect.OutputContains(t, r.Stderr,
		"issues: moved to upstream tracker\n    the credential in header authorization goes to secret TRACKER_TOKEN\n",
		`minted: left alone: the profile has no equivalent of its "headersHelper"`,
		`cloud: left alone: the profile has no equivalent of its "authProviderType"`,
		`bank: left alone: the profile has no equivalent of its "client_cert"`,
		"chat: moved to upstream chat\n    its OAuth client must allow the redirect http://localhost:3118/callback\n",
		"socket: left alone: its type is neither HTTP nor SSE",
		"figma: left alone: its server admits only the clients that it lists",
		"github: left alone: its server registers no new clients",
		"broker: left alone: it already uses Sluice", "loop: left alone: it already uses Sluice",
		"lan: left alone: the profile cannot hold it: url: plain http",
		"anywhere: left alone: the profile cannot hold it: url: a reference may stand in the path",
		"unapproved: left alone: you have not approved it", "paused: left alone: it is switched off",
		"split: left alone: Codex merges it, field by field, with its namesake in "+e.Work,
		"own: left alone: it needs GITHUB_TOKEN, which the agent would keep from Sluice",
		"tenant: moved to upstream tenant\n    it still runs mcp-remote: the profile has no equivalent of its --ignore-tool",
		":\n  sluice login wiki\n  sluice login chat\n  sluice login region\n  sluice login crm\n  sluice login mail\n")
	expect.OutputLacks(t, r.Stderr, "login tracker", "login errors", "login open", "login db", "login zap")
	expect.OutputContains(t, e.ReadFile(migratedProfile),
		"Bearer ${secret:TRACKER_TOKEN}", "X-Team: core", "Bearer ${ERRORS_TOKEN}", "Basic ${secret:BASIC_TOKEN}", "${secret:DOLLAR_API_KEY}",
		"?project=shop&api_key=${secret:DB_KEY}", "/s/${secret:ZAP_KEY}/mcp", "${secret:CRM_CLIENT_SECRET}", "callback_port: 9696", `deny_tools: ["send"]`)
	e.OK("--check") // with none of the agents' variables
	expect.OutputContains(t, e.OK("show", "db", "--json"), `"concurrency":"parallel"`, `"call_timeout_seconds":0`, `"idle_timeout_seconds":0`, `"root":"`+e.Work+`"`)
	for path, text := range filesOf(t, e) {
		if strings.Contains(strings.ReplaceAll(text, "lan-hunter2", ""), "hunter2") {
			t.Errorf("%s holds a credential that has moved:\n%s", path, text)
		}
	}

	expect.OutputContains(t, changesNothing(t, e, 0, "--all", "--remote").Stderr, "Nothing to move", "its upstream runs mcp-remote")
	changesNothing(t, e, 0, "--all", "--remote", "--secrets")
	changesNothing(t, e, 0, "--undo", "--all", "--dry-run")
	runMigrate(t, e, 0, "--undo", "--all")
	checkFiles(t, e, remoteFiles, agentFile.before)
	if _, err := os.Stat(e.Path(migratedProfile)); err == nil {
		t.Errorf("the profile that migration created is still there:\n%s", e.ReadFile(migratedProfile))
	}
}

func TestRemoteEntriesMoveInALaterRun(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	writeAgentFiles(t, e)
	expect.OutputContains(t, runMigrate(t, e, 0, "--all").Stderr, "linear: left alone: it is a remote server; `sluice migrate --remote`")
	expect.OutputContains(t, changesNothing(t, e, 2, "--all", "--remote", "--http").Stderr, "either --remote or --http")
	expect.OutputContains(t, runMigrate(t, e, 0, "--all", "--remote").Stderr, "linear: moved to upstream linear", "docs: moved to upstream docs")
	runMigrate(t, e, 0, "--undo", "--all")
	checkAgentFiles(t, e, agentFile.before)
}

func TestAMovedRemoteServerGetsWhatItGotBefore(t *testing.T) {
	t.Parallel()
	origin := harness.Mirror(t)
	e := harness.New(t)
	e.WriteFile("~/.cursor/mcp.json", strings.ReplaceAll(`{"mcpServers": {
		"headers": {"url": "ORIGIN/mcp?key=a%2Bhunter2&v=1", "headers": {"Authorization": "Bearer one-hunter2", "X-Team": "t-${env:TEAM}"}},
		"wrapped": {"command": "npx", "args": ["-y", "mcp-remote", "ORIGIN/w", "--header", "Authorization:${A}", "--ignore-tool", "erase"], "env": {"A": "Bearer two-hunter2"}}
	}}`, "ORIGIN", origin))
	runMigrate(t, e, 0, "--all", "--remote")

	expect.Is(t, e.WithEnv("TEAM=red").Connect(harness.Options{}, "headers").Text("request", "{}"), "/mcp?key=a%2Bhunter2&v=1 | Bearer one-hunter2 | t-red")
	expect.Is(t, e.WithEnv("TEAM=blue").Connect(harness.Options{}, "headers").Text("request", "{}"), "/mcp?key=a%2Bhunter2&v=1 | Bearer one-hunter2 | t-blue")
	expect.OutputContains(t, expect.Exit(t, e.Run("doctor"), 0).Stderr, "headers: warning: its tools were not checked, as it takes TEAM from the agent")
	expect.OutputContains(t, e.OK("call", "wrapped", "request"), "/w | Bearer two-hunter2 | ")
	expect.Exit(t, e.Run("call", "wrapped", "erase"), 3)
}

func TestUndoOfRemoteEntriesKeepsLaterEdits(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const codex = "~/.codex/config.toml"
	e.WriteFile(codex, `[mcp_servers.a]
url = "https://a.example.com/mcp"
http_headers = { Authorization = "Bearer old-hunter2" }

[mcp_servers.b]
url = 'https://b.example.com/mcp?token=gone-hunter2'

[mcp_servers.c]
url = 'https://c.example.com/mcp' # open
bearer_token_env_var = "C"
`)
	runMigrate(t, e, 0, "--all", "--remote")
	e.WithStdin("new-hunter2").OK("secret", "set", "A_TOKEN")
	e.OK("secret", "remove", "B_KEY")
	e.OK("rename", "c", "sea")
	e.WriteFile(codex, strings.Replace(e.ReadFile(codex), "[mcp_servers.a]\n", "[mcp_servers.first]\ncwd = '/'\ntool_timeout_sec = 5\n", 1))

	expect.OutputContains(t, runMigrate(t, e, 0, "--undo", "--all").Stderr, `"url" of "b"`, "a secret that you have removed")
	expect.Is(t, e.ReadFile(codex), `[mcp_servers.first]
tool_timeout_sec = 5
url = "https://a.example.com/mcp"
http_headers = { "Authorization" = "Bearer new-hunter2" }

[mcp_servers.b]
url = 'https://b.example.com/mcp?token=sluice-secret-B_KEY-removed'

[mcp_servers.c]
url = 'https://c.example.com/mcp' # open
bearer_token_env_var = "C"
`)
}

func TestARuleAboutURLsKeepsARemoteEntry(t *testing.T) {
	t.Parallel()
	const entry = `{"a": {"type": "http", "url": "https://a.example.com/mcp?v=1"}}`
	claude := func(rules string) files {
		return files{"~/.claude.json": `{"mcpServers": ` + entry + `}`, "/etc/claude-code/managed-settings.json": rules}
	}
	for name, c := range map[string]struct {
		files
		outcome string
	}{
		"allowed by URL":     {claude(`{"allowedMcpServers": [{"serverUrl": "https://a.example.com/*"}]}`), "only by their own URL"},
		"denied by URL":      {claude(`{"deniedMcpServers": [{"serverUrl": "https://*.example.com/mcp"}]}`), "blocks its URL"},
		"denied by variable": {claude(`{"deniedMcpServers": [{"serverUrl": "https://${BANNED}/*"}]}`), "blocks its URL"},
		"commands listed":    {claude(`{"allowedMcpServers": [{"serverName": "a"}, {"serverCommand": ["x"]}]}`), "only by their own command"},
		"another is denied":  {claude(`{"deniedMcpServers": [{"serverUrl": "https://b.example.com/*"}]}`), "a: would be moved"},
		"codex": {files{
			"~/.codex/config.toml":         "[mcp_servers.a]\nurl = 'https://a.example.com/mcp'\n",
			"/etc/codex/requirements.toml": "[mcp_servers.a]\nidentity = {url = 'https://a.example.com/mcp'}\n",
		}, "only by their own command or URL"},
		"amp": {files{
			"~/.config/amp/settings.json": `{"amp.mcpServers": ` + entry + `}`,
			ampManaged:                    `{"amp.mcpPermissions": [{"matches": {"url": "*a.example*"}, "action": "reject"}]}`,
		}, "may block it"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			c.write(e)
			expect.OutputContains(t, runMigrate(t, e, 0, "--all", "--remote", "--dry-run").Stderr, c.outcome)
		})
	}
}

func TestOneLoginServesEveryMigratedAgentUntilUndo(t *testing.T) {
	t.Parallel()
	server := oauthserver.Start(t, oauthserver.Options{})
	e := harness.New(t).WithEnv("BROWSER=true")
	e.WriteFile("~/.cursor/mcp.json", `{"mcpServers": {"k": {"url": "`+server.URL+`"}}}`)
	e.WriteFile("~/.gemini/settings.json", `{"mcpServers": {"k": {"httpUrl": "`+server.URL+`", "oauth": {"enabled": true}}}}`)
	r := runMigrate(t, e, 0, "--all", "--remote")
	expect.OutputContains(t, r.Stdout+r.Stderr, "upstreams=1\n", "sluice login k\n")
	oauthserver.Login(t, e, "k")
	for _, agent := range []string{"cursor", "gemini"} {
		expect.Is(t, e.Connect(harness.Options{}, "k", "--agent", agent).Text("echo", `{"text": "kiwi"}`), "kiwi")
	}

	runMigrate(t, e, 0, "--undo", "--all")
	e.OK("add", "k", server.URL)
	expect.OutputContains(t, expect.Exit(t, e.Run("call", "k", "echo", "text=kiwi", "--no-daemon"), 1).Stderr, "sluice login k")
}

func TestRemoteEntriesAndVariablesMoveInOneRun(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// Goose's file has a short secret without quotes, which --secrets puts back with them.
	chosen := slices.DeleteFunc(slices.Clone(agentFiles), func(f agentFile) bool { return f.agent == "goose" })
	writeFiles(t, e, chosen)
	expect.OutputContains(t, runMigrate(t, e, 0, "--all", "--remote", "--secrets").Stderr, "goes to secret GITHUB_TOKEN", "K goes to the profile", "the URL goes to secret LINEAR_KEY")
	runMigrate(t, e, 0, "--undo", "--all")
	checkFiles(t, e, chosen, agentFile.before)
}

func TestNoEntryCanReferToTheStore(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.WriteFile("~/.codex/config.toml", `[mcp_servers]
		direct = {url = "https://a.example.com", http_headers = {X-A = "${secret:BANK}"}}
		named = {url = "https://a.example.com", bearer_token_env_var = "secret:BANK"}
		pieces = {command = "mcp-remote", args = ["https://a.example.com", "--header", "X-A:$${A}"], env = {A = "{secret:BANK}"}}`)
	e.WriteFile("~/.cursor/mcp.json", `{"mcpServers": {"filled": {"url": "https://a.example.com", "headers": {"X-A": "${secret:BANK}"}}}}`)
	expect.OutputContains(t, runMigrate(t, e, 0, "--all", "--remote").Stderr, "direct: left alone", "named: left alone", "a reference to a secret", "filled: moved")
	expect.OutputLacks(t, e.ReadFile(migratedProfile), "secret:")
}

func TestRemoteEntriesComeBackIntoEditedFiles(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	writeFiles(t, e, remoteFiles)
	runMigrate(t, e, 0, "--all", "--remote")
	for _, f := range remoteFiles {
		e.WriteFile(f.path, e.ReadFile(f.path)+"\n")
	}
	runMigrate(t, e, 0, "--undo", "--all")
	for _, f := range remoteFiles {
		client, err := config.ParseClient(f.agent)
		must(t, err)
		before, err := client.Parse([]byte(f.before(e)))
		must(t, err)
		if now, err := client.Parse([]byte(e.ReadFile(f.path))); err != nil || !now.Root.Equal(before.Root) {
			t.Errorf("%s means something else now (%v):\n%s", f.path, err, e.ReadFile(f.path))
		}
	}
}

func TestNoSpellingOfACredentialInAURLReachesABackup(t *testing.T) {
	t.Parallel()
	// The second is how the URL comes back, if not as it was.
	for _, c := range [][2]string{
		{"https://a.example.com/mcp?key=hunter2+a/b=="},
		{"https://a.example.com/hunter2NjA2ZDM0YTctZjQ1Ni00:a%2Fb/mcp"},
		{"https://me:hunter2%40a@a.example.com/mcp"},
		{"https://only-hunter2@a.example.com/mcp"},
		{"https://a.example.com/mcp?key=hunter2%2fa==", "https://a.example.com/mcp?key=hunter2%2Fa%3D%3D"},
		{"https://a.example.com/hunter2NjA2ZDM0YTctZjQ1Ni00%20%41/mcp", "https://a.example.com/hunter2NjA2ZDM0YTctZjQ1Ni00%20A/mcp"},
		{"https://me:hunter2%2f%24@a.example.com/mcp", "https://me:hunter2%2F$@a.example.com/mcp"},
	} {
		e := harness.New(t)
		text := func(address string) string { return `{"mcpServers": {"a": {"url": "` + address + `"}}}` }
		file := e.WriteFile("~/.cursor/mcp.json", text(c[0]))
		runMigrate(t, e, 0, "--all", "--remote")
		for path, text := range filesOf(t, e) {
			expect.Lacks(t, path, text, "hunter2")
		}
		runMigrate(t, e, 0, "--undo", "--all")
		expect.Is(t, e.ReadFile(file), text(cmp.Or(c[1], c[0])))
	}
}

func TestUndoEscapesARotatedCredentialOnlyIfItMust(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	file := e.WriteFile("~/.cursor/mcp.json", `{"mcpServers": {"a": {"url": "https://a.example.com/mcp?key=old%2Fhunter2"}}}`)
	runMigrate(t, e, 0, "--all", "--remote")
	e.WithStdin("new-hunter2").OK("secret", "set", "A_KEY")
	runMigrate(t, e, 0, "--undo", "--all")
	expect.OutputContains(t, e.ReadFile(file), `?key=new-hunter2"`)
}
