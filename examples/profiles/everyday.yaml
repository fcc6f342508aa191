# A few common servers, each private to the session that uses it.
name: everyday
payload_log: false

defaults:
  idle_timeout_seconds: 600

upstreams:
  memory:
    description: Remember facts between conversations.
    command: npx
    args: ["-y", "@modelcontextprotocol/server-memory"]
    env:
      MEMORY_FILE_PATH: ${HOME}/.local/share/mcp-memory.jsonl

  github:
    description: Read issues, pull requests and code on GitHub.
    command: github-mcp-server
    args: [stdio]
    env:
      # The value comes from whoever calls, and is never stored.
      GITHUB_PERSONAL_ACCESS_TOKEN: ${GITHUB_TOKEN}
    read_only: true
    concurrency: parallel

  filesystem:
    description: Read and write files in one project.
    command: npx
    # Each session names its directory: sluice connect filesystem --workspace .
    args: ["-y", "@modelcontextprotocol/server-filesystem", "{workspace}"]
    inputs:
      workspace:
        type: directory
        required: true
        allowed_roots: ["~/src/*"]
