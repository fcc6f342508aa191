package manage

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

// quietly runs a command that must succeed and show no credential, and returns all that it printed.
func quietly(t *testing.T, e *harness.Env, args ...string) string {
	t.Helper()
	r := expect.Exit(t, e.Run(args...), 0)
	expect.OutputLacks(t, r.Stdout+r.Stderr, "hunter2")
	return r.Stdout + r.Stderr
}

func TestARemoteServerIsManagedWithItsCredentialsInTheStore(t *testing.T) {
	e, origin := threeAgents(t), harness.Mirror(t)
	request := func() string { return strings.TrimSpace(e.WithEnv("TEAM=red").OK("call", "far", "request", "--text")) }

	r := edit(t, e, "add", "far", origin+"/mcp?key=url-hunter2&v=1", "--header", "Authorization: Bearer one-hunter2", "-H", "X-Team:${TEAM}", "--to", "all")
	contains(t, r.Stdout, "header Authorization in secret FAR_TOKEN", "the URL in secret FAR_KEY", "installed far in codex")
	expect.OutputLacks(t, r.Stdout+r.Stderr, "hunter2", "sluice login")
	contains(t, e.ReadFile(codexFile), `env_vars = ["TEAM"]`)
	expect.Is(t, request(), "/mcp?key=url-hunter2&v=1 | Bearer one-hunter2 | red")

	contains(t, quietly(t, e, "set", "far", "headers.authorization=Bearer two-hunter2", "headers.X-Team=blue", "oauth.client_id=app",
		"oauth.client_secret=hunter2", "oauth.scopes=read,write", "oauth.callback_port=3118"), "secret FAR_TOKEN_2", "secret FAR_CLIENT_SECRET")
	expect.Is(t, request(), "/mcp?key=url-hunter2&v=1 | Bearer two-hunter2 | blue")
	shown := quietly(t, e, "show", "far", "--json")
	contains(t, shown, `/mcp?key=${secret:FAR_KEY}&v=***"`, `"Authorization":"Bearer ${secret:FAR_TOKEN_2}"`, `"scopes":["read","write"],"callback_port":3118`, `"agents":["claude-code","codex","gemini"]`)
	expect.OutputLacks(t, shown, "blue", "command", "pass_cwd")
	expect.OutputLacks(t, fmt.Sprint(files(t, e)), "hunter2")

	contains(t, strings.Join(strings.Fields(quietly(t, e, "ps", "--workers")), " "), "DIRECTORY far - ")
	contains(t, quietly(t, e, "doctor"), "No problems found")
	contains(t, quietly(t, e, "agents"), "far")
	contains(t, quietly(t, e, "share", "--known"), "No known server")
	contains(t, quietly(t, e, "share", "far", "--yes"), "one remote session for all callers", "far=qualified")
	quietly(t, e, "disable", "far")
	expect.Exit(t, e.Run("call", "far", "request"), 1)
	quietly(t, e, "enable", "far")

	// No header follows to another server.
	contains(t, quietly(t, e, "set", "far", "url="+harness.Mirror(t)+"/other"), "dropped the headers", "dropped the oauth")
	expect.Is(t, request(), "/other |  |")
	quietly(t, e, "set", "far", "url="+strings.Replace(origin, "//", "//me:hunter2@", 1)+"/mcp")
	expect.Is(t, request(), "/mcp | Basic bWU6aHVudGVyMg== |")
}

func TestAddTakesAURLInPlaceOfACommand(t *testing.T) {
	e := threeAgents(t)
	contains(t, edit(t, e, "add", "a", "--", "https://a.example.com/mcp").Stderr, "run `sluice login a`")
	contains(t, e.OK("show", "a", "--json"), `"url":"https://a.example.com/mcp"`)
	contains(t, edit(t, e, "add", "b", "https://mcp.figma.com/mcp").Stderr, "admits only the clients that it lists")
	contains(t, edit(t, e, "add", "c", "https://c.example.com", "-H", "X-Key: ${secret:C}").Stderr, "secret C is not set; run `sluice secret set C`")

	edit(t, e, "set", "c", "read_only=true")
	edit(t, e, "add", "c", "--replace", "--env", "A=1", "--", "server")
	contains(t, e.OK("show", "c", "--json"), `{"key":"c","enabled":true,"command":"server","args":[],"env":{"A":"***"},`, `"read_only":true`)
	edit(t, e, "add", "c", "--replace", "https://d.example.com")
	contains(t, e.OK("show", "c", "--json"), `{"key":"c","enabled":true,"url":"https://d.example.com","headers":{},"pass_env":[],`, `"read_only":true`)

	before := files(t, e)
	for want, args := range map[string][]string{
		"'Name: value'":             {"https://x.example.com", "-H", "Bearer hunter2"},
		"has no value":              {"https://x.example.com", "-H", "Authorization: Bearer "},
		"line break":                {"https://x.example.com", "-H", "X-Key: hunter2\r\nHost: y"},
		"given twice":               {"https://x.example.com", "-H", "X-Key: hunter2", "-H", "x-key: b"},
		"sets this header itself":   {"https://x.example.com", "-H", "Host: y", "-H", "X-Key: hunter2"},
		"use https":                 {"http://x.example.com", "-H", "X-Key: hunter2"},
		"http or https URL":         {"wss://x.example.com?key=hunter2"},
		"takes no arguments":        {"--", "https://x.example.com", "--header", "X-Key: hunter2"},
		"--env is for a command":    {"https://x.example.com", "--env", "KEY=hunter2"},
		"--header is for a remote ": {"-H", "X-Key: hunter2", "--", "server"},
	} {
		r := expect.Exit(t, e.Run(append([]string{"add", "x"}, args...)...), 2)
		contains(t, r.Stderr, want)
		expect.OutputLacks(t, r.Stderr, "hunter2")
	}
	expectFiles(t, e, before)
	expect.OutputLacks(t, e.OK("secret", "list"), "X_")
}

func TestInstallRespectsARuleAboutTheServersURL(t *testing.T) {
	e := threeAgents(t)
	e.OK("add", "a", "https://a.example.com/mcp")
	e.OK("add", "b", "https://b.example.com/mcp")
	for _, rule := range []string{`{"deniedMcpServers": [{"serverUrl": "https://a.example.com/*"}]}`,
		`{"allowedMcpServers": [{"serverUrl": "https://b.example.com/*"}, {"serverName": "a"}, {"serverName": "b"}]}`} {
		e.WriteFile("~/.claude/settings.json", rule)
		contains(t, expect.Exit(t, e.Run("install", "a", "--to", "claude"), 2).Stderr, "URL")
		contains(t, e.OK("install", "b", "--to", "claude", "--dry-run"), "installed b")
	}
}

func TestALoginFollowsARenameAndGoesWithItsUpstream(t *testing.T) {
	e := threeAgents(t).WithEnv("BROWSER=true")
	server := oauthserver.Start(t, oauthserver.Options{})
	e.OK("add", "k", server.URL)
	e.OK("add", "down", fmt.Sprintf("http://127.0.0.1:%d/mcp?key=hunter2", harness.FreePort(t)))
	type report struct {
		Upstreams []struct {
			Findings []struct {
				Kind string `json:"kind"`
				Fix  string `json:"fix"`
			} `json:"findings"`
		} `json:"upstreams"`
	}
	r := expect.Exit(t, e.Run("doctor", "--json"), 1)
	expect.OutputLacks(t, r.Stdout+r.Stderr, "hunter2")
	contains(t, fmt.Sprint(harness.Decode[report](t, r.Stdout)), "{[{login-needed run `sluice login k`}]} {[{unreachable ")

	oauthserver.Login(t, e, "k")
	e.OK("doctor", "k")
	e.OK("call", "k", "echo", "text=kiwi")
	edit(t, e, "rename", "k", "work")
	contains(t, e.OK("call", "work", "echo", "text=kiwi"), "kiwi")
	edit(t, e, "remove", "work", "--yes")
	e.OK("add", "work", server.URL)
	contains(t, expect.Exit(t, e.Run("call", "work", "echo", "text=kiwi"), 1).Stderr, "sluice login work")
}

func TestInstallWarnsOfATokenThatStayedInAnotherAgent(t *testing.T) {
	e := threeAgents(t)
	e.WriteFile("~/.cursor/mcp.json", `{"mcpServers": {"gh": {"command": "gh-server", "env": {"GH_TOKEN": "hunter2", "HOST": "${env:HOST}"}}}}`)
	e.OK("migrate", e.Path("~/.cursor/mcp.json"))
	contains(t, quietly(t, e, "install", "gh", "--to", "claude"), `gh gets GH_TOKEN from cursor's entry "gh"`, "migrate --secrets")
	e.OK("migrate", "--secrets", e.Path("~/.cursor/mcp.json"))
	expect.OutputLacks(t, quietly(t, e, "install", "gh", "--to", "codex"), "GH_TOKEN")
}
