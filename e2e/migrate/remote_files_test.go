package migrate

// remoteFiles has a remote server in each agent's own form. No test connects to any of them.
var remoteFiles = []agentFile{
	{agent: "claude-code", path: "~/.claude.json", text: `{
  "mcpServers": {
    "tracker": {
      "type": «"http"|"stdio"»,
      «"url": "https://tracker.example.com/mcp",
      "headers": {
        "Authorization": "Bearer tracker-hunter2",
        "X-Team": "core"
      }|"command": SLUICE,
      "args": [VIA(tracker)]»
    },
    "wiki": {"type": «"sse", "url": "https://wiki.example.com/sse"|"stdio", "command": SLUICE, "args": [VIA(wiki)]»},
    "chat": {"type": «"http", "url": "https://chat.example.com/mcp", "oauth": {"clientId": "app", "callbackPort": 3118}|"stdio", "command": SLUICE, "args": [VIA(chat)]»},
    "region": {"type": «"http", "url": "https://region.example.com/mcp", "headers": {"X-Region": "${REGION:-eu}"}|"stdio", "command": SLUICE, "args": [VIA(region)], "env": { "REGION": "${REGION:-eu}" }»},
    "minted": {"type": "http", "url": "https://minted.example.com/mcp", "headersHelper": "mint"},
    "socket": {"type": "ws", "url": "wss://socket.example.com"},
    "figma": {"type": "http", "url": "https://mcp.figma.com/mcp"},
    "github": {"type": "http", "url": "https://api.githubcopilot.com/mcp/"},
    "broker": {"type": "http", "url": "http://localhost:8765/mcp/notes"},
    "lan": {"type": "http", "url": "http://nas.example.com/mcp", "headers": {"X-Api-Key": "lan-hunter2"}},
    "anywhere": {"type": "http", "url": "https://${API_HOST}/mcp"}
  },
  "projects": {"WORK": {"enabledMcpjsonServers": ["db"]}}
}`},
	{agent: "claude-code", path: ".mcp.json", text: `{"mcpServers": {
  "db": {"type": «"http", "url": "https://db.example.com/mcp?project=shop&api_key=db%2Fhunter2"|"stdio", "command": SLUICE, "args": [VIA(db)]»},
  "unapproved": {"type": "http", "url": "https://unapproved.example.com/mcp"}
}}
`},
	{agent: "codex", path: "~/.codex/config.toml", linked: true, text: `model = "gpt-5"

[mcp_servers.issues] # Claude calls it tracker
«url = "https://tracker.example.com/mcp"|command = SLUICE
args = [VIA(tracker)]»
disabled_tools = ["delete"]
tool_timeout_sec = 120«

[mcp_servers.issues.http_headers]
authorization = 'Bearer tracker-hunter2'
x-team = "core"|»

[mcp_servers.errors]
«url = "https://errors.example.com/mcp"
bearer_token_env_var = "ERRORS_TOKEN"
env_http_headers = { X-Org = "ERRORS_ORG" }|command = SLUICE
args = [VIA(errors)]
env_vars = ["ERRORS_TOKEN", "ERRORS_ORG"]»

[mcp_servers.basic]
«url = "https://me:basic-hunter2@basic.example.com/mcp"|command = SLUICE
args = [VIA(basic)]»

[mcp_servers.wrapped]
command = «"npx"|SLUICE»
args = «["-y", "mcp-remote", "https://w.example.com/sse", "--header", "Authorization: Bearer ${W}"]|[VIA(wrapped)]»
[mcp_servers.wrapped.env]«
W = "wrapped-hunter2"|»
NODE_EXTRA_CA_CERTS = "/etc/ca.pem"

[mcp_servers.split]
url = "https://split.example.com/mcp"

[mcp_servers.paused]
url = "https://paused.example.com/mcp"
enabled = false

[projects."WORK"]
trust_level = "trusted"
`},
	{agent: "codex", path: ".codex/config.toml", text: `[mcp_servers.split]
bearer_token_env_var = "SHOP_TOKEN"

[mcp_servers.errors]
enabled_tools = ["list"]
`},
	{agent: "gemini", path: "~/.gemini/settings.json", windows: true, text: `{
	"mcpServers": {
		// Mine.
		"errors": {
			«"httpUrl": "https://errors.example.com/mcp",
			"headers": {"Authorization": "Bearer $ERRORS_TOKEN", "X-Org": "${ERRORS_ORG}"}|"command": SLUICE,
			"args": [VIA(errors)],
			"env": { "ERRORS_TOKEN": "${ERRORS_TOKEN}" }»,
			"trust": true, "timeout": 30000, "includeTools": ["list"]
		},
		"cloud": {"httpUrl": "https://cloud.example.com/mcp", "authProviderType": "google_credentials"}
	}
}
`},
	{agent: "opencode", path: "~/.config/opencode/opencode.jsonc", text: `{"mcp": {
  "open": {"type": «"remote", "url": "https://open.example.com/mcp", "oauth": false|"local", "command": [SLUICE, VIA(open)]», "timeout": 9000},
  "filed": {"type": «"remote", "url": "https://filed.example.com/mcp", "headers": {"X-Api-Key": "{file:~/key}"}|"local", "command": [SLUICE, VIA(filed)], "environment": { "FILED_X_API_KEY": "{file:~/key}" }»,},
}}`},
	{agent: "cursor", path: "~/.cursor/mcp.json", text: `{"mcpServers": {
  "crm": {«"url": "https://crm.example.com/mcp", "auth": {"CLIENT_ID": "app", "CLIENT_SECRET": "crm-hunter2", "scopes": ["read"]}|"command": SLUICE, "args": [VIA(crm)]»},
  "quoted": {«"url": "https://quoted.example.com/mcp",   "headers": {"X-Config": "{\"apiKey\": \"hunter2\"}"}|"command": SLUICE, "args": [VIA(quoted)]»},
  "zap": {«"url": "https:\/\/zap.example.com\/s\/hunter2NjA2ZDM0YTctZjQ1Ni00\/mcp"|"command": SLUICE, "args": [VIA(zap)]»}
}}`},
	{agent: "hermes", path: "~/.hermes/config.yaml", text: `mcp_servers:
  wiki:
    «url: https://wiki.example.com/sse
    transport: sse
    auth: oauth|command: SLUICE
    args: [VIA(wiki)]»
    timeout: 120 # slow
  bank:
    url: https://bank.example.com/mcp
    client_cert: ~/client.pem
`},
	{agent: "vscode", path: appFolder() + "/Code/User/mcp.json", text: `{"servers": {
  "gh": {"type": «"http", "url": "https://api.githubcopilot.com/mcp/", "headers": {"Authorization": "Bearer ${input:pat}"}|"stdio", "command": SLUICE, "args": [VIA(gh)], "env": { "GH_AUTHORIZATION": "${input:pat}" }»}
}, "inputs": [{"id": "pat", "type": "promptString", "password": true}]}`},
	{agent: "claude-desktop", path: appFolder() + "/Claude/claude_desktop_config.json", text: `{"mcpServers": {
  "tracker": {
    "command": «"npx"|SLUICE»,
    "args": «["-y", "mcp-remote@latest", "https://tracker.example.com/mcp", "--header", "Authorization:${AUTH}", "--header", "X-Team: core", "--transport", "http-only"],
    "env": {"AUTH": "Bearer tracker-hunter2"}|[VIA(tracker)]»
  },
  "mail": {"command": «"npx"|SLUICE», "args": «["mcp-remote", "https://mail.example.com/mcp", "9696", "--ignore-tool", "send", "--static-oauth-client-info", "{\"client_id\": \"app\", \"client_secret\": \"mail-hunter2\"}"]|[VIA(mail)]»},
  "tenant": {"command": «"npx"|SLUICE», "args": «["mcp-remote", "https://t.example.com/mcp", "--ignore-tool", "delete*"]|[VIA(tenant)]»},
  "loop": {"command": "npx", "args": ["mcp-remote", "http://127.0.0.1:8765/mcp"]}
}}`},
	{agent: "copilot", path: "~/.copilot/mcp-config.json", text: `{"mcpServers": {
  "wiki": {"type": «"sse", "url": "https://wiki.example.com/sse"|"local", "command": SLUICE, "args": [VIA(wiki)]», "tools": ["*"]},
  "own": {"type": "http", "url": "https://own.example.com/mcp", "headers": {"Authorization": "Bearer ${GITHUB_TOKEN}"}}
}}`},
	{agent: "windsurf", path: "~/.codeium/windsurf/mcp_config.json", text: `{"mcpServers": {"wiki": {«"serverUrl": "https://wiki.example.com/sse"|"command": SLUICE, "args": [VIA(wiki)]», "disabledTools": []}}}`},
	{agent: "kiro", path: "~/.kiro/settings/mcp.json", text: `{"mcpServers": {"wiki": {«"url": "https://wiki.example.com/sse", "headers": {}|"command": SLUICE, "args": [VIA(wiki)]», "autoApprove": ["read"]}}}`},
	{agent: "antigravity", path: "~/.gemini/config/mcp_config.json", text: `{"mcpServers": {"wiki": {«"serverUrl": "https://wiki.example.com/sse", "headers": {"Content-Type": "application/json"}|"command": SLUICE, "args": [VIA(wiki)]»}}}`},
	{agent: "cline", path: "~/.cline/data/settings/cline_mcp_settings.json", text: `{"mcpServers": {"wiki": {"transport": {"type": «"sse", "url": "https://wiki.example.com/sse"|"stdio", "command": SLUICE, "args": [VIA(wiki)]»}, "disabled": false}}}`},
	{agent: "zed", path: "~/.config/zed/settings.json", text: `{"context_servers": {"dollar": {"enabled": true, «"url": "https://dollar.example.com/mcp", "headers": {"X-Api-Key": "a$hunter2b"}|"command": SLUICE, "args": [VIA(dollar)]»}}}`},
	{agent: "amp", path: "~/.config/amp/settings.json", text: `{"amp.mcpServers": {"wiki": {«"url": "https://wiki.example.com/sse"|"command": SLUICE, "args": [VIA(wiki)]», "includeTools": ["read"]}}}`},
	{agent: "goose", path: "~/.config/goose/config.yaml", text: `extensions:
  errors:
    enabled: true
    type: «streamable_http|"stdio"»
    name: errors
    «uri: https://errors.example.com/mcp
    headers:
      Authorization: Bearer $ERRORS_TOKEN
      X-Org: ${ERRORS_ORG}|cmd: SLUICE
    args: [VIA(errors)]»
    env_keys: [ERRORS_TOKEN, ERRORS_ORG]
    timeout: 300
`},
}
