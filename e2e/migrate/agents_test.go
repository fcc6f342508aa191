//go:build agents

package migrate

import (
	"slices"
	"strings"
	"testing"

	"sluice/e2e/agents"
	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// migratingAgents holds each agent's file. The token comes from the agent's
// environment by the agent's own means, and one argument has to stay behind.
var migratingAgents = map[string]string{
	"claude": `{"mcpServers": {"my_tools": {"command": "{{fault}}", "args": ["plain", "--key", "${MY_TOKEN}"],
		"env": {"TOKEN": "${MY_TOKEN}"}}}}`,
	"codex": `[mcp_servers.my_tools]
		command = "{{fault}}"
		args = ["plain", "--key", "hunter2"]
		cwd = "{{work}}/src"
		env = { TOKEN = "hunter2" }
		env_vars = ["INHERITED"]`,
	"gemini": `{"mcpServers": {"my_tools": {"command": "{{fault}}", "args": ["plain", "--key", "$MY_TOKEN"],
		"cwd": "src", "env": {"TOKEN": "$MY_TOKEN"}}}} // mine
		`,
	"copilot": `{"mcpServers": {"my_tools": {"command": "{{fault}}", "args": ["plain", "--key", "$MY_TOKEN"],
		"cwd": "{{work}}/src", "env": {"TOKEN": "${MY_TOKEN}"}}}}`,
	"opencode": `{"mcp": {"my_tools": {"type": "local", "command": ["{{fault}}", "plain", "--key", "{env:MY_TOKEN}"],
		"environment": {"TOKEN": "{env:MY_TOKEN}"},},}}`,
}

func TestMigratedAgentsCallToolsAsBefore(t *testing.T) {
	agents.Each(t, func(t *testing.T, e *harness.Env, a agents.Agent) {
		e.WriteFile("src/main.go", "")
		e.WriteFile(a.UserFile, e.Expand(migratingAgents[a.Name]))
		whoami := func() harness.Identity {
			// The migration itself never sees these variables.
			agent := e.WithEnv("MY_TOKEN=hunter2", "INHERITED=yes")
			return harness.Decode[harness.Identity](t, a.Call(t, agent, agents.Call{Server: "my_tools", Tool: "whoami"}))
		}
		before := whoami()
		if before.Env["TOKEN"] != "hunter2" || before.Env["INHERITED"] != "yes" {
			t.Fatalf("before migration, the server sees %+v", before)
		}

		expect.OutputContains(t, runMigrate(t, e, 0, "--all").Stdout, "migrated "+e.Path(a.UserFile))
		after := whoami()
		if after.Cwd != before.Cwd || !slices.Equal(after.Argv, before.Argv) || after.Env["TOKEN"] != "hunter2" || after.Env["INHERITED"] != "yes" {
			t.Errorf("the server sees %+v\nand saw %+v", after, before)
		}
		if !slices.ContainsFunc(e.Audit(), func(l harness.AuditLine) bool {
			return l.Upstream == "my-tools" && l.Tool == "whoami" && l.Agent == a.Label && l.Outcome == "success"
		}) {
			t.Errorf("the call did not go through the broker: %+v", e.Audit())
		}

		// By now the agent may have rewritten its file.
		expect.OutputContains(t, runMigrate(t, e, 0, "--undo", "--all").Stderr, "my_tools: put back")
		expect.OutputContains(t, e.ReadFile(a.UserFile), harness.FaultServer(t))
	})
}

func TestOpenCodeCallsAServerMovedFromItsNestedList(t *testing.T) {
	agents.Isolated(t, func(e *harness.Env) {
		e.WriteFile("~/.opencode/opencode.json", e.Expand(`{"mcp": {"servers": {"nested": {"type": "local", "command": ["{{fault}}"]}}}}`))
		expect.OutputContains(t, runMigrate(t, e, 0, "--all").Stderr, "nested: moved")
		agents.OpenCode.Call(t, e, agents.Call{Server: "nested", Tool: "whoami"})
		if !slices.ContainsFunc(e.Audit(), func(l harness.AuditLine) bool { return l.Upstream == "nested" && l.Outcome == "success" }) {
			t.Errorf("the call did not go through the broker: %+v", e.Audit())
		}
	})
}

// remoteAgents holds each agent's file, with one credential written out and one header from a variable.
// The credential has no "Bearer" before it, since Copilot CLI would mask that in a result.
var remoteAgents = map[string]string{
	"claude":  `{"mcpServers": {"far": {"type": "http", "url": "URL", "headers": {"Authorization": "far-hunter2", "X-Team": "${TEAM_KEY}"}}}}`,
	"copilot": `{"mcpServers": {"far": {"type": "http", "url": "URL", "headers": {"Authorization": "far-hunter2", "X-Team": "${TEAM_KEY}"}, "tools": ["*"]}}}`,
	"gemini":  `{"mcpServers": {"far": {"httpUrl": "URL", "headers": {"Authorization": "far-hunter2", "X-Team": "$TEAM_KEY"}}}}`,
	"opencode": `{"mcp": {"far": {"type": "remote", "url": "URL", "oauth": false,
		"headers": {"Authorization": "far-hunter2", "X-Team": "{env:TEAM_KEY}"}}}}`,
	"codex": `[mcp_servers.far]
		url = "URL"
		http_headers = { Authorization = "far-hunter2" }
		env_http_headers = { X-Team = "TEAM_KEY" }`,
}

func TestMigratedAgentsCallARemoteServerAsBefore(t *testing.T) {
	agents.Each(t, func(t *testing.T, e *harness.Env, a agents.Agent) {
		e.WriteFile(a.UserFile, strings.Replace(remoteAgents[a.Name], "URL", harness.Mirror(t)+"/mcp", 1))
		expect.OutputContains(t, runMigrate(t, e, 0, "--all", "--remote").Stderr, "far: moved")
		expect.OutputLacks(t, e.ReadFile(a.UserFile), "hunter2")
		expect.OutputContains(t, a.Call(t, e.WithEnv("TEAM_KEY=red"), agents.Call{Server: "far", Tool: "request"}), "/mcp | far-hunter2 | red")
		if !slices.ContainsFunc(e.Audit(), func(l harness.AuditLine) bool {
			return l.Upstream == "far" && l.Agent == a.Label && l.Outcome == "success"
		}) {
			t.Errorf("the call did not go through the broker: %+v", e.Audit())
		}
	})
}
