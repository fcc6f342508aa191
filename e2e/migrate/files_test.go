package migrate

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// agentFile is a file as its owner might keep it. In text, «a|b» is a before
// migration and b after it; there, SLUICE and VIA(key) stand for the new
// command and its arguments. Every secret has "hunter2" in it.
type agentFile struct {
	agent, path, text string
	windows           bool // saved with a BOM and CRLF
	linked            bool // kept in a dotfiles directory
}

func appFolder() string {
	if runtime.GOOS == "darwin" {
		return "~/Library/Application Support"
	}
	return "~/.config"
}

var agentFiles = []agentFile{
	{agent: "claude-code", path: "~/.claude.json", text: `{
  "numStartups": 412,
  "userID": "hunter2-6f1e",
  "lastCost": 0.10,
  "firstTokenAt": 9007199254740993,
  "mcpServers": {
    "github": {
      "type": "stdio",
      "command": «"npx"|SLUICE»,
      "args": «[
        "-y",
        "@modelcontextprotocol/server-github"
      ]|[VIA(github)]»,
      "env": {
        "GITHUB_TOKEN": "ghp_hunter2"
      }
    },
    "linear": {
      "type": "http",
      "url": "https://mcp.example.com/mcp?key=hunter2"
    }
  },
  "projects": {
    "WORK": {
      "history": [{"display": "caf\u00e9 <b>"}],
      "enabledMcpjsonServers": ["db"],
      "disabledMcpServers": ["old"],
      "mcpServers": {
        "notes": {"command": «"${HOME}/bin/notes"|SLUICE, "args": [VIA(notes)]»},
        "old": {"command": "old-server"}
      }
    }
  }
}`},
	{agent: "claude-code", path: ".mcp.json", text: `{
  "mcpServers": {
    "db": {"command": «"uvx"|SLUICE», "args": «["pg-mcp", "postgresql://app:hunter2@localhost/app"]|[VIA(db), "--", "postgresql://app:hunter2@localhost/app"]»},
    "unapproved": {"command": "./run-me"}
  }
}
`},
	{agent: "codex", path: "~/.codex/config.toml", linked: true, text: `# My settings. Old token: hunter2
model = "gpt-5"

[mcp_servers]
time = { command = «"uvx"|SLUICE», args = «['mcp-server-time']|[VIA(time)]», env = { TZ = "UTC" } }

[mcp_servers.github]   # the same as Claude's
command = «'npx'|SLUICE»
args = «[
  "-y", # no prompt
  "@modelcontextprotocol/server-github",
]|[VIA(github)]»
env_vars = ["GH_HOST"]
disabled_tools = ["delete_file"]
tool_timeout_sec = 1_200

[projects."WORK"]
trust_level = "trusted"

[mcp_servers.github.env]
GITHUB_TOKEN = "ghp_hunter2"

[mcp_servers.figma]
url = "https://mcp.example.com/mcp"

[mcp_servers.paused]
command = "paused-server"
enabled = false
`},
	{agent: "codex", path: ".codex/config.toml", windows: true, text: `[mcp_servers."Build Tools"]
command = «"./tools/mcp"|SLUICE» # ours«|
args = [VIA(build-tools)]»
cwd = "tools"`},
	{agent: "gemini", path: "~/.gemini/settings.json", windows: true, text: `{
	// Trust everything on this laptop.
	"security": {"folderTrust": {"enabled": false}},
	"mcp": {"excluded": ["Noisy"]},
	"mcpServers": {
		/* search */
		"brave": {
			"command": «"npx"|SLUICE»,
			"args": «["-y", "brave-mcp", "--api-key", "$BRAVE_KEY", "--quiet"]|[VIA(brave), "--", "--api-key", "$BRAVE_KEY", "--quiet"]»,
			"includeTools": ["search"], "trust": true, "timeout": 30000
		},
		"noisy": {"command": "noisy-server"},
		"docs": {"httpUrl": "https://mcp.example.com/mcp", "headers": {"Authorization": "Bearer hunter2"}}
	}
}
`},
	{agent: "gemini", path: ".gemini/settings.json", text: `{"mcpServers":{"db":{"command":«"sqlite-mcp"|SLUICE, "args": [VIA(db-work)]»,"env":{"KEY":"hunter2"}},"away":{"command":"x","cwd":"/"}}}`},
	{agent: "opencode", path: "~/.config/opencode/opencode.jsonc", text: `{
  "$schema": "https://opencode.ai/config.json",
  "mcp": {
    "gh": {
      "type": "local",
      "command": «["npx", "-y", "@modelcontextprotocol/server-github"]|[SLUICE, VIA(github)]», // another name for it
      "environment": {"GITHUB_TOKEN": "{env:WORK_TOKEN}",},
      "enabled": true,
    },
    "off": {"type": "local", "command": ["off-server"], "enabled": false},
    "web": {"type": "remote", "url": "https://mcp.example.com/mcp"},
  },
}
`},
	{agent: "opencode", path: "opencode.json", text: `{"mcp": {"lint": {"type": "local", "command": «["lint-mcp", "{file:./key}"]|[SLUICE, VIA(lint), "--", "{file:./key}"]»}}}
`},
	{agent: "cursor", path: "~/.cursor/mcp.json", linked: true, windows: true, text: `{
  "mcpServers": {
    "files": {
      "command": «"${userHome}/.local/bin/files"|SLUICE»,
      "args": «["--ro", "/srv", "${workspaceFolder}"]|[VIA(files), "--", "${workspaceFolder}"]»,
      "envFile": "${workspaceFolder}/.env"
    },
    "venv": {"command": "${workspaceFolder}/.venv/bin/python"},
    "pasted": {"command": "npx -y some-server --token hunter2"}
  }
}
`},
	{agent: "cursor", path: ".cursor/mcp.json", text: `{"mcpServers": {"venv": {"command": «"${workspaceFolder}/.venv/bin/python"|SLUICE», "args": «["-m", "app"]|[VIA(venv)]»}}}
`},
	{agent: "hermes", path: "~/.hermes/config.yaml", text: `# Hermes
model: {default: hermes-4, api_key: hunter2}
shared: &env
  LOG: debug
mcp_servers:
  # on my own port
  home_assistant:
    command: «uvx|SLUICE»   # not pipx
    args:«
      - ha-mcp
      - --port
      - 8123| [VIA(home-assistant)]»
    env: *env
    tools:
      exclude: [restart]
  stripe: {url: "https://mcp.example.com", headers: {Authorization: Bearer hunter2}}
  script: {command: bash, args: [-c, serve]}
  retired:
    command: retired-server
    enabled: no
prompt: |
  command: not this
`},
	{agent: "vscode", path: appFolder() + "/Code/User/mcp.json", text: `// User servers
{
	"inputs": [{"type": "promptString", "id": "key", "password": true}],
	"servers": {
		"io.github/perplexity": {
			"type": "stdio",
			"command": «"docker"|SLUICE»,
			"args": «["run", "-i", "-e", "API_KEY", "mcp/ask"]|[VIA(io-github-perplexity)]»,
			"env": {"API_KEY": "${input:key}", "DEBUG": null},
		},
		"caged": {"command": "caged-server", "sandboxEnabled": true},
	},
}`},
	{agent: "vscode", path: ".vscode/mcp.json", windows: true, text: `{"servers": {"tests": {
  "command": «"pytest-mcp"|SLUICE,
  "args": [VIA(tests)]»,
  "cwd": "${workspaceFolder}/src"
}}}`},
	{agent: "claude-desktop", path: appFolder() + "/Claude/claude_desktop_config.json", text: `{
  "globalShortcut": "",
  "mcpServers": {
    "time": {"command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]»},
    "maps": {"command": «"maps-mcp"|SLUICE», "args": «["--key=hunter2"]|[VIA(maps), "--", "--key=hunter2"]»}
  }
}
`},
	{agent: "copilot", path: "~/.copilot/mcp-config.json", text: `{"mcpServers": {
  "time": {"tools": ["*"], "type": "local", "command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]»},
  "wiki": {"command": «"wiki-mcp"|SLUICE», "args": «["$SPACE"]|[VIA(wiki), "--", "$SPACE"]», "enabled": false},
  "paused": {"command": "paused-server", "disabled": true},
  "listed": {"command": "listed-server"}
}}`},
	{agent: "copilot", path: "~/.copilot/settings.json", text: `{"disabledMcpServers": ["listed"]}`},
	{agent: "windsurf", path: "~/.codeium/windsurf/mcp_config.json", text: `{"mcpServers": {
  "time": {"command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]», "disabledTools": ["convert_time"]},
  "web": {"serverUrl": "https://mcp.example.com/mcp?key=hunter2"}
}}`},
	{agent: "kiro", path: "~/.kiro/settings/mcp.json", text: `{"mcpServers": {
  "time": {"command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]», "disabled": false, "autoApprove": ["*"]}
}}`},
	{agent: "antigravity", path: "~/.gemini/antigravity/mcp_config.json", windows: true, text: `{"mcpServers": {
  "time": {"command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]»}
}}`},
	{agent: "antigravity", path: "~/.gemini/config/mcp_config.json"}, // it starts as an empty file
	{agent: "cline", path: appFolder() + "/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json", text: `{"mcpServers": {
  "time": {"timeout": 60, "type": "stdio", "command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]»}
}}`},
	{agent: "cline", path: "~/.cline/data/settings/cline_mcp_settings.json", text: `{"mcpServers": {
  "time": {"transport": {"type": "stdio", "command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]», "env": {"K": "hunter2"}}},
  "paused": {"transport": {"type": "stdio", "command": "paused-server"}, "disabled": true},
  "web": {"transport": {"type": "streamableHttp", "url": "https://mcp.example.com/mcp"}}
}}`},
	{agent: "zed", path: "~/.config/zed/settings.json", text: `// Zed settings
{
  "theme": "One Dark",
  "context_servers": {
    "time": {"command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]», "env": {},},
    "extension": {"settings": {"token": "hunter2"}},
    "far": {"command": "far-server", "args": [], "remote": true},
    "paused": {"command": "paused-server", "args": [], "enabled": false},
  },
}
`},
	{agent: "amp", path: "~/.config/amp/settings.json", text: `{"amp.tools.disable": [], "amp.mcpServers": {
  "time": {"command": «"uvx"|SLUICE», "args": «["mcp-server-time"]|[VIA(time)]», "includeTools": ["get_*"]}
}}`},
	{agent: "goose", path: "~/.config/goose/config.yaml", text: `GOOSE_PROVIDER: openai
extensions:
  developer: {enabled: true, type: builtin, name: developer}
  tickets:
    enabled: true
    type: stdio
    name: Tickets
    cmd: «tickets-mcp|SLUICE»
    args:«
    - serve| [VIA(tickets)]»
    envs: {KEY: hunter2}
    env_keys: [TICKETS_TOKEN]
    timeout: 300
  paused: {enabled: false, type: stdio, name: paused, cmd: paused-server, args: []}
  web: {enabled: true, type: streamable_http, name: web, uri: "https://mcp.example.com/mcp"}
`},
}

var (
	migratedPart = regexp.MustCompile(`«([^|]*)\|([^»]*)»`)
	connectWords = regexp.MustCompile(`VIA\(([\w-]+)\)`)
)

const migratedProfile = "~/.config/sluice/config.yaml"

func (f agentFile) before(e *harness.Env) string { return f.fill(e, "$1") }
func (f agentFile) after(e *harness.Env) string  { return f.fill(e, "$2") }

func (f agentFile) fill(e *harness.Env, side string) string {
	text := migratedPart.ReplaceAllString(f.text, side)
	text = strings.NewReplacer("SLUICE", harness.Quote(e.Bin), `"WORK"`, harness.Quote(e.Work)).Replace(text)
	text = connectWords.ReplaceAllString(text, `"connect", "$1", "--config", "`+e.Path(migratedProfile)+`", "--agent", "`+f.agent+`"`)
	if f.windows {
		text = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// writeAgentFiles gives the machine every one of agentFiles.
func writeAgentFiles(t *testing.T, e *harness.Env) {
	t.Helper()
	writeFiles(t, e, agentFiles)
}

func writeFiles(t *testing.T, e *harness.Env, all []agentFile) {
	t.Helper()
	for _, f := range all {
		path := e.WriteFile(f.path, f.before(e))
		must(t, os.Chmod(path, 0o640))
		if f.linked {
			target := e.WriteFile("~/dotfiles/"+f.agent, "")
			must(t, os.Rename(path, target))
			must(t, os.Symlink(target, path))
		}
	}
}

// checkAgentFiles compares every file with one side of its text.
func checkAgentFiles(t *testing.T, e *harness.Env, want func(agentFile, *harness.Env) string) {
	t.Helper()
	checkFiles(t, e, agentFiles, want)
}

func checkFiles(t *testing.T, e *harness.Env, all []agentFile, want func(agentFile, *harness.Env) string) {
	t.Helper()
	for _, f := range all {
		if got := e.ReadFile(f.path); got != want(f, e) {
			t.Errorf("%s is\n%s\nwant\n%s", f.path, got, want(f, e))
		}
		if info, err := os.Stat(e.Path(f.path)); err != nil || info.Mode() != 0o640 {
			t.Errorf("%s lost its mode: %v", f.path, err)
		}
		if _, err := os.Readlink(e.Path(f.path)); f.linked && err != nil {
			t.Errorf("%s is no longer a link", f.path)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
