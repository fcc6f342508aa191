# A Windows program, served to agents inside WSL.
name: wsl
payload_log: false

upstreams:
  designer:
    command: /mnt/c/Tools/designer/mcp-server.exe
    execution: wsl-windows
    # `sluice doctor --apply` writes these from the server's own schemas.
    wsl_path_arguments:
      "*": [/filePath]
      export: [/options/outputDir]
