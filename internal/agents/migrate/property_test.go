package migrate

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/agents/config"
	"sluice/internal/profile"
	"sluice/internal/textedit"
)

func TestMain(m *testing.M) {
	// A default only: -rapid.seed on the command line is parsed later.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// draft generates an agent's file. It puts « and » around the text that
// migration may change, and knows each entry's command line.
type draft struct {
	*rapid.T
	client config.Client
	argv   map[string][]string // of the entries that should move
	remote bool                // every entry is then a remote server
}

func (d *draft) one(choices ...string) string { return rapid.SampledFrom(choices).Draw(d.T, "choice") }

// str spells a string in any way that the format has.
func (d *draft) str(s string) string {
	spellings := []string{strconv.Quote(s)}
	if d.client.Format() != textedit.JSON && !strings.ContainsAny(s, "'\n") {
		spellings = append(spellings, "'"+s+"'")
	}
	if d.client.Format() == textedit.YAML && s != "" && strings.Trim(s, "abcdehrsv") == "" {
		spellings = append(spellings, s)
	}
	return d.one(spellings...)
}

// gap is what may stand between the items of a list.
func (d *draft) gap() string {
	if d.client.Format() == textedit.JSON {
		return d.one("", " ", "\n\t", " /* \"}, */ ", " // hunter2 ]\n")
	}
	return d.one("", " ", "\n        ", " # hunter2 ],\n        ")
}

func (d *draft) join(open string, items []string, gap func() string, trailing, closing string) string {
	text := open
	for i, item := range items {
		if text += gap() + item; i < len(items)-1 {
			text += ", "
		} else {
			text += d.one("", trailing)
		}
	}
	return text + gap() + closing
}

func (d *draft) list(words []string, block bool) string {
	var items []string
	for _, w := range words {
		items = append(items, d.str(w))
	}
	if block && len(items) > 0 {
		dash := d.one("\n    - ", "\n      - ")
		return dash + strings.Join(items, dash)
	}
	return d.join("[", items, d.gap, ",", "]")
}

func (d *draft) pair(name, value string) string {
	if d.client.Format() == textedit.TOML {
		return name + d.one("=", " = ") + value
	}
	return d.str(name) + ": " + value
}

func (d *draft) object(pairs ...string) string {
	if d.client.Format() == textedit.TOML {
		return d.join("{", pairs, func() string { return d.one("", " ") }, "", "}")
	}
	return d.join("{", pairs, d.gap, ",", "}")
}

// fields returns an entry's fields. With block, they will have a line each.
func (d *draft) fields(name string, block bool) []string {
	if d.remote {
		return d.remoteFields()
	}
	kind := d.one("stdio", "stdio", "stdio", "remote", "off")
	if kind == "remote" {
		return []string{d.pair("url", d.str("https://example.com/?hunter2"))}
	}
	argv := []string{d.one("server", "/opt/é/server", "./a\"b")}
	for range rapid.IntRange(0, 3).Draw(d.T, "args") {
		argv = append(argv, d.one("serve", "-v", "", "8080", "a b", `C:\x`, "it's # no, {comment}]", "two\nlines", "☃", "--", "${HOME}", "--token=hunter2"))
	}
	var fields []string
	env := "env"
	switch {
	case d.client == config.OpenCode:
		env, fields = "environment", []string{d.pair("type", `"local"`), d.pair("command", "«"+d.list(argv, false)+"»")}
	case len(argv) == 1 && d.one("args", "none") == "none":
		// The new args come after the command or, on a line of their own, after its comment.
		fields = []string{d.pair("command", "«"+d.str(argv[0])+"»")}
		if block {
			fields[0] += " # hunter2«»"
		}
	default:
		block = block && d.client == config.Hermes && d.one("block", "flow") == "block"
		fields = []string{d.pair("command", "«"+d.str(argv[0])+"»"), d.pair("args", "«"+d.list(argv[1:], block)+"»")}
	}
	if d.one("env", "none") == "env" {
		fields = append(fields, d.pair(env, d.object(d.pair("TOKEN", d.str("hunter2")))))
	}
	if kind == "off" {
		fields = append(fields, d.pair("enabled", "false"))
	} else {
		d.argv[name] = argv
	}
	return rapid.Permutation(fields).Draw(d.T, "order")
}

func (d *draft) text(key string) string {
	pool := []string{"a", "b", "A", "my server", "x.y", "é", "9", "command"}
	names := rapid.SliceOfNDistinct(rapid.SampledFrom(pool), 1, 4, rapid.ID).Draw(d.T, "names")
	var text string
	switch d.client.Format() {
	case textedit.JSON:
		var entries []string
		for _, name := range names {
			entries = append(entries, d.pair(name, d.object(d.fields(name, false)...)))
		}
		top := []string{d.pair(key, d.object(entries...)), d.pair("n", "1.10"), d.pair("auth", d.object(d.pair("command", `"hunter2"`)))}
		text = d.gap() + d.object(rapid.Permutation(top).Draw(d.T, "order")...)
	case textedit.TOML:
		text = "auth = 'hunter2'"
		style := d.one("tables", "inline", "dotted")
		if style == "inline" {
			text += "\n[" + key + "]"
		}
		for _, name := range names {
			text += d.one("\n", "\n\n", "\n# hunter2\n")
			switch prefix := key + "." + d.str(name); style {
			case "tables":
				text += "[" + prefix + "]\n" + strings.Join(d.fields(name, true), d.one("\n", "\n  ", "\n\n"))
			case "inline":
				text += d.pair(d.str(name), d.object(d.fields(name, false)...))
			default:
				text += prefix + "." + strings.Join(d.fields(name, true), "\n"+prefix+".")
			}
		}
		text += d.one("", "\n[other]\ncommand = 1")
	case textedit.YAML:
		text = d.one("", "---\n", "auth: |\n  hunter2\n") + key + ":"
		for _, name := range names {
			if text += d.one("\n  ", "\n\n  ", "\n  # hunter2\n  ") + d.str(name) + ":"; d.one("block", "flow") == "flow" {
				text += " " + d.object(d.fields(name, false)...)
			} else {
				text += "\n    " + strings.Join(d.fields(name, true), "\n    ")
			}
		}
		text = strings.ReplaceAll(text, ": «", ":« ") + d.one("", "\nother: 1")
	}
	return d.one("", "\ufeff") + strings.ReplaceAll(text+d.one("", "\n"), "\n", d.one("\n", "\r\n"))
}

var changeable = regexp.MustCompile(`(?s)«.*?»`)

// allowed matches a marked text with anything in place of the marked parts.
func allowed(marked string) *regexp.Regexp {
	parts := changeable.Split(marked, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, ".*") + `$`)
}

func TestGeneratedFilesMigrateAndComeBack(t *testing.T) {
	apps := ".config"
	if runtime.GOOS == "darwin" {
		apps = "Library/Application Support"
	}
	for _, c := range []struct {
		client    config.Client
		file, key string
	}{
		{config.ClaudeCode, ".claude.json", "mcpServers"},
		{config.Codex, ".codex/config.toml", "mcp_servers"},
		{config.Gemini, ".gemini/settings.json", "mcpServers"},
		{config.OpenCode, ".config/opencode/opencode.jsonc", "mcp"},
		{config.Cursor, ".cursor/mcp.json", "mcpServers"},
		{config.Hermes, ".hermes/config.yaml", "mcp_servers"},
		{config.VSCode, ".vscode-server/data/User/mcp.json", "servers"},
		{config.ClaudeDesktop, apps + "/Claude/claude_desktop_config.json", "mcpServers"},
	} {
		t.Run(string(c.client), func(t *testing.T) {
			t.Parallel()
			h := home(t.TempDir())
			rapid.Check(t, func(t *rapid.T) {
				must(t, os.RemoveAll(string(h)))
				d := &draft{t, c.client, map[string][]string{}, false}
				d.check(h, c.file, d.text(c.key))
			})
		})
	}
}

func (d *draft) check(h home, file, marked string) {
	original := strings.NewReplacer("«", "", "»", "").Replace(marked)
	h.write(d, file, original)
	http := d.one("connect", "connect", "http") == "http"
	plan := h.move(d, http)
	must(d, plan.commit(quickStore))
	after := h.files(d, true)
	migrated := after[file]

	told := fmt.Sprint(plan.Warnings, after[profileFile], after["state/.migrate/journal.json"])
	for _, f := range slices.Concat(plan.Files, plan.Profiles) {
		for _, e := range f.Entries {
			told += fmt.Sprint(*e)
		}
	}
	if strings.Contains(told, "hunter2") {
		d.Fatalf("a secret got out: %s", told)
	}
	if !http {
		d.checkRuns(h, migrated)
		if !allowed(marked).MatchString(migrated) {
			d.Fatalf("other bytes changed:\n%s\n%s", marked, migrated)
		}
	}
	if again := h.move(d, http); len(again.writes) > 0 {
		d.Fatalf("a second run changes %s", migrated)
	}

	// A later edit rules out restoring the backup, so the entries are spliced back.
	later := d.one("", "\n# later\n")
	if d.client.Format() == textedit.JSON {
		later = strings.ReplaceAll(later, "#", "//")
	}
	h.write(d, file, migrated+later)
	must(d, h.undo(d).commit(quickStore))
	if !http || later == "" {
		h.expect(d, false, map[string]string{file: original + later})
		return
	}
	back := h.files(d, false)[file]
	if !d.parse(back).doc.Root.Equal(d.parse(original).doc.Root) || !strings.HasSuffix(back, later) {
		d.Fatalf("%s\ncame back as\n%s", original, back)
	}
}

func (d *draft) parse(text string) version {
	v, err := parse(config.Location{Client: d.client}, []byte(text))
	must(d, err)
	return v
}

// checkRuns checks that the broker would start each server with its old command line.
func (d *draft) checkRuns(h home, migrated string) {
	for _, s := range d.parse(migrated).servers {
		c, connects := connectionOf(s)
		if want := d.argv[s.Name]; connects != (want != nil) {
			d.Fatalf("%s should run %q in %s", s.Name, want, migrated)
		} else if connects {
			p, err := profile.Load(h.options().Profile)
			must(d, err)
			launch, err := p.Upstream(c.key).Launch(&profile.Context{Args: c.passed}, profile.Context{}, nil, "")
			must(d, err)
			if !slices.Equal(launch.Args, want) {
				d.Fatalf("%s runs %q, not %q", s.Name, launch.Args, want)
			}
		}
	}
}
