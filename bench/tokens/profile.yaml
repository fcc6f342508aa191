# The servers are only asked for their tools, so the credentials are placeholders.
# No upstream has a description: search gets no help beyond what the servers say.
name: tokens
http: false
payload_log: false
upstreams:
  brave:
    command: brave-search-mcp-server
    env: {BRAVE_API_KEY: placeholder}
  context7:
    command: context7-mcp
  filesystem:
    command: mcp-server-filesystem
    args: [.]
  github:
    command: mcp-server-github
  hubspot:
    command: mcp-hubspot
    env: {PRIVATE_APP_ACCESS_TOKEN: placeholder}
  maps:
    command: mcp-server-google-maps
    env: {GOOGLE_MAPS_API_KEY: placeholder}
  memory:
    command: mcp-server-memory
  notion:
    command: notion-mcp-server
  playwright:
    command: playwright-mcp
  slack:
    command: mcp-server-slack
    env: {SLACK_BOT_TOKEN: placeholder, SLACK_TEAM_ID: placeholder}
  supabase:
    command: mcp-server-supabase
    # Every feature but "docs", whose one tool downloads its description.
    args: ["--features=account,branching,database,debugging,development,functions,storage"]
    env: {SUPABASE_ACCESS_TOKEN: placeholder}
  xero:
    command: xero-mcp-server
    env: {XERO_CLIENT_BEARER_TOKEN: placeholder}
