# A remote server and a local one, with rules that hold in every agent.
name: guarded
payload_log: false

defaults:
  # The first rule that matches decides. These come before each upstream's own.
  rules:
    - {transports: [file_bridge], writes: true, action: ask_host, reason: a sandbox wants to write}

upstreams:
  tracker:
    description: Read and file issues.
    # Log in once, for every agent: sluice login tracker
    url: https://mcp.example.com/mcp
    rules:
      - {tools: ["delete_*"], action: deny, reason: issues are closed and never deleted}
      - {writes: true, action: ask}

  files:
    description: Read files in ~/src, and write them in ~/src/scratch.
    command: npx
    args: ["-y", "@modelcontextprotocol/server-filesystem", "."]
    cwd: ~/src
    rules:
      - {tools: [write_file, edit_file, create_directory], arguments: {path: {under: [~/src/scratch]}}, action: allow}
      - {writes: true, action: deny, reason: only ~/src/scratch may be changed}
