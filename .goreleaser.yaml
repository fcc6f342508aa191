# Run by scripts/release, which sets SLUICE_VERSION.
version: 2
project_name: sluice

snapshot:
  version_template: "{{ .Env.SLUICE_VERSION }}"

before:
  hooks:
    - rm -rf .tools/manuals
    - go run -trimpath ./packaging/manuals .tools/manuals {{ .Version }}

builds:
  - main: ./cmd/sluice
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X sluice/internal/version.Release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    builds_info: &root {owner: root, group: root}
    files:
      - {src: LICENSE, info: *root}
      - {src: README.md, info: *root}
      - {src: docs/*.md, dst: docs, info: *root}
      - {src: docs/*.svg, dst: docs, info: *root}
      - {src: examples/profiles/*, dst: examples/profiles, info: *root}
      - {src: docs/performance/*, dst: docs/performance, info: *root}
      - {src: .tools/manuals/man1/*, dst: man/man1, info: *root}
      - {src: .tools/manuals/completions/*, dst: completions, info: *root}
      - {src: packaging/units/*.service, dst: examples, info: *root}
      - {src: packaging/units/*.plist, dst: examples, info: *root}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .PackageName }}_{{ .Version }}_{{ .Arch }}"
    maintainer: The Sluice contributors
    license: MIT
    section: devel
    description: |-
      local broker for coding agents' MCP servers
      Sluice holds the local and remote MCP servers of all of a user's coding
      agents. It starts them only when they are called, logs in once for every
      agent, and applies one set of rules to their calls.
    contents:
      - {src: LICENSE, dst: /usr/share/doc/sluice/copyright}
      - {src: docs/*.md, dst: /usr/share/doc/sluice/}
      - {src: docs/performance/*, dst: /usr/share/doc/sluice/performance/}
      - {src: packaging/units/sluice.service, dst: /usr/share/doc/sluice/examples/sluice.service}
      - {src: .tools/manuals/man1/*, dst: /usr/share/man/man1/}
      - {src: .tools/manuals/completions/sluice.bash, dst: /usr/share/bash-completion/completions/sluice}
      - {src: .tools/manuals/completions/_sluice, dst: /usr/share/zsh/vendor-completions/_sluice}
      - {src: .tools/manuals/completions/sluice.fish, dst: /usr/share/fish/vendor_completions.d/sluice.fish}

checksum:
  name_template: checksums.txt
