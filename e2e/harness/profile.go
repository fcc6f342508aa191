package harness

import (
	"strings"
	"text/template"
)

const (
	profileName = "~/.config/sluice/config.yaml"
	bridgeName  = "bridge"
)

// Profile writes [Env.Expand](text) where sluice looks first, and returns the path.
func (e *Env) Profile(text string) string {
	e.t.Helper()
	return e.WriteFile(profileName, e.Expand(text))
}

// Expand drops the tabs that indent text in Go source, and fills in {{port}},
// {{home}}, {{work}}, {{sluice}}, {{fault}} (see [FaultServer]) and
// {{tool "NAME"}} (see [Tool]). Errors are fatal.
func (e *Env) Expand(text string) string {
	e.t.Helper()
	var flat, out strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(text, "\n")) {
		flat.WriteString(strings.TrimLeft(line, "\t"))
	}
	tmpl, err := template.New("text").Funcs(template.FuncMap{
		"port":   func() int { return e.Port },
		"home":   func() string { return e.Home },
		"work":   func() string { return e.Work },
		"sluice": func() string { return e.Bin },
		"fault":  buildFaultServer,
		"tool":   findTool,
	}).Parse(flat.String())
	must(e.t, err)
	must(e.t, tmpl.Execute(&out, nil))
	return out.String()
}

// Upstreams writes a profile that [Env.Via] can reach every way, and returns
// its path. See [Env.UpstreamsText].
func (e *Env) Upstreams(entries string, topLevel ...string) string {
	e.t.Helper()
	return e.WriteFile(profileName, e.UpstreamsText(entries, topLevel...))
}

// UpstreamsText returns a profile with these entries under `upstreams`, and
// more top-level lines. An entry with no command runs the fault server. The
// qualifier `basic` asks only for the tool echo, and {{ledger}} stands for the
// arguments that have a server write to Ledger("ledger").
func (e *Env) UpstreamsText(entries string, topLevel ...string) string {
	e.t.Helper()
	text := "name: test\nport: {{port}}\nbridges: [{{work}}/" + bridgeName + "]\ndefaults: {command: {{fault}}}\n"
	for _, line := range topLevel {
		text += line + "\n"
	}
	if !strings.Contains(text, "qualifiers:") {
		text += "qualifiers: {basic: {tools: [echo]}}\n"
	}
	text += "upstreams:\n"
	for line := range strings.Lines(strings.TrimSpace(entries) + "\n") {
		text += "  " + strings.TrimLeft(line, "\t")
	}
	return e.Expand(strings.ReplaceAll(text, "{{ledger}}", "-ledger, {{work}}/ledger"))
}
