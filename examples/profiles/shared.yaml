# Servers that keep no state, so that one process serves every session.
name: shared
http: true
port: 8765
payload_log: false

upstreams:
  context7:
    description: Look up current library documentation.
    command: npx
    args: ["-y", "@upstash/context7-mcp"]
    pass_env: [CONTEXT7_API_KEY]
    shareable: true
    qualifier: context7-readonly-v3 # built in
    concurrency: parallel

  time:
    description: Convert between time zones.
    command: uvx
    args: [mcp-server-time]
    shareable: true
    qualifier: time-v1

qualifiers:
  time-v1:
    tools: [get_current_time, convert_time]
    probes:
      - call: convert_time
        arguments: {source_timezone: UTC, time: "12:00", target_timezone: Asia/Tokyo}
