//go:build agents

package agents

import (
	"fmt"
	"strings"

	"sluice/e2e/harness"
)

// Entry is a server in an agent's file: a URL, or else a command.
type Entry struct {
	URL     string
	Command string
	Args    []string
}

// Configure replaces the agent's user file with one that holds this server alone.
func (a Agent) Configure(e *harness.Env, server string, entry Entry) {
	e.WriteFile(a.UserFile, a.Render(server, entry))
}

// Render returns the text that Configure writes.
func (a Agent) Render(server string, entry Entry) string { return a.render(server, entry) + "\n" }

// list is an array in both JSON and TOML.
func list(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = harness.Quote(word)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (entry Entry) stdioJSON() string {
	return fmt.Sprintf(`"command": %s, "args": %s`, harness.Quote(entry.Command), list(entry.Args...))
}

func jsonFile(key, server, members string) string {
	return fmt.Sprintf(`{%q: {%q: {%s}}}`, key, server, members)
}

func renderClaude(server string, entry Entry) string {
	if entry.URL != "" {
		return jsonFile("mcpServers", server, `"type": "http", "url": `+harness.Quote(entry.URL))
	}
	return jsonFile("mcpServers", server, entry.stdioJSON())
}

func renderGemini(server string, entry Entry) string {
	if entry.URL != "" {
		return jsonFile("mcpServers", server, `"httpUrl": `+harness.Quote(entry.URL))
	}
	return jsonFile("mcpServers", server, entry.stdioJSON())
}

func renderOpenCode(server string, entry Entry) string {
	if entry.URL != "" {
		return jsonFile("mcp", server, `"type": "remote", "url": `+harness.Quote(entry.URL))
	}
	return jsonFile("mcp", server, `"type": "local", "command": `+list(append([]string{entry.Command}, entry.Args...)...))
}

func renderCodex(server string, entry Entry) string {
	if entry.URL != "" {
		return fmt.Sprintf("[mcp_servers.%s]\nurl = %s", server, harness.Quote(entry.URL))
	}
	return fmt.Sprintf("[mcp_servers.%s]\ncommand = %s\nargs = %s", server, harness.Quote(entry.Command), list(entry.Args...))
}
