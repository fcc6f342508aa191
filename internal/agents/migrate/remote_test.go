package migrate

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/agents/config"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/textedit"
)

// remoteFields returns the fields of an entry that has a URL or runs mcp-remote.
func (d *draft) remoteFields() []string {
	address := d.one("https://example.com/mcp", "https://example.com/mcp?key=a%2Fcredential", "https://me:credential@example.com/")
	fields := []string{d.pair("timeout", "5")}
	if d.one("url", "url", "wrapper") == "wrapper" {
		args := []string{"mcp-remote", address, "--header", "X-Key:${K}"}
		return append(fields, d.pair("command", d.str("npx")), d.pair("args", d.list(args, false)), d.pair("env", d.object(d.pair("K", d.str("the-credential")))))
	}
	fields = append(fields, d.pair("url", d.str(address)))
	if d.one("headers", "none") == "headers" {
		headers := map[bool]string{true: "http_headers", false: "headers"}[d.client == config.Codex]
		fields = append(fields, d.pair(headers, d.object(d.pair("X-Key", d.str(d.one("the-credential", "Bearer a credential"))), d.pair("X-Team", d.str("red")))))
	}
	return rapid.Permutation(fields).Draw(d.T, "order")
}

func TestGeneratedRemoteEntriesMigrateAndComeBack(t *testing.T) {
	t.Setenv(secret.Setting, string(secret.PrivateFile))
	store := secret.Open(t.TempDir())
	type agent struct {
		client    config.Client
		file, key string
	}
	agents := []agent{
		{config.Codex, ".codex/config.toml", "mcp_servers"},
		{config.Cursor, ".cursor/mcp.json", "mcpServers"},
		{config.Hermes, ".hermes/config.yaml", "mcp_servers"},
	}
	h := home(t.TempDir())
	o := h.options()
	o.Remote, o.Store = true, store
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(string(h)))
		c := rapid.SampledFrom(agents).Draw(t, "agent")
		d := &draft{t, c.client, nil, true}
		original := d.text(c.key)
		h.write(d, c.file, original)
		plan, err := Move(o, o.Machine.Discover())
		must(d, err)
		if c.client == config.Hermes && strings.Contains(original, "# hunter2 ],") && strings.Contains(outcomes(plan), textedit.ErrLayout.Error()) {
			t.Skip("a comment inside YAML's braces may keep an entry where it is, and the report says so")
		}
		_, err = plan.credentials.Commit(func() error { return plan.commit(quickStore) })
		must(d, err)
		migrated := h.files(d, true)
		for _, s := range d.parse(migrated[c.file]).servers {
			if _, connects := connectionOf(s); !connects || s.Entry.Get("timeout").Scalar() != "5" {
				d.Fatalf("%s did not move whole (%s):\n%s", s.Name, outcomes(plan), migrated[c.file])
			}
		}
		if all := fmt.Sprint(migrated); strings.Contains(all, "credential") {
			d.Fatalf("a credential is still in a file: %s", all)
		}

		later := d.one("", map[bool]string{true: "\n// later\n", false: "\n# later\n"}[c.client.Format() == textedit.JSON])
		h.write(d, c.file, migrated[c.file]+later)
		undo, err := Undo(o.Machine, o.StateRoot, store, o.Machine.Discover())
		must(d, err)
		must(d, undo.commit(quickStore))
		back := h.files(d, false)[c.file]
		if later == "" && back != original || !d.parse(back).doc.Root.Equal(d.parse(original).doc.Root) {
			d.Fatalf("%s\ncame back as\n%s", original, back)
		}
	})
}

func TestOnlyCredentialsAreExtracted(t *testing.T) {
	for text, want := range map[string]string{
		"https://h/v1/tokens/mcp?read_only=true&features=db,docs X-MCP-Toolsets:repos,issues": "",
		"https://h/mcp Authorization:Bearer ${TOKEN}":                                         "",
		"https://h/mcp?key=${KEY} X-Api-Key:${secret:MINE}":                                   "",
		"https://h/mcp Authorization:Token abc":                                               "https://h/mcp Authorization:Token ${secret:K_TOKEN}",
		"https://h/mcp X-Thing:ghp_abcdefghij":                                                "https://h/mcp X-Thing:${secret:K_THING}",
		"https://h/mcp Cookie:session=abcdefgh; user=${USER}":                                 "https://h/mcp Cookie:${secret:K_COOKIE}${USER}",
		"https://h/0f8fad5b-d9cb-469f-a165-70867728950e/sse?exaApiKey=x&v=2 A:b":              "https://h/${secret:K_KEY}/sse?exaApiKey=${secret:K_KEY_2}&v=2 A:b",
	} {
		address, header, _ := strings.Cut(text, " ")
		name, value, _ := strings.Cut(header, ":")
		r := profile.Remote{URL: address, Headers: []profile.Var{{Name: name, Value: value}}}
		c, err := OpenCredentials(secret.Open(t.TempDir()), nil)
		must(t, err)
		c.Extract("k", &r)
		if want == "" {
			want = text
		}
		if got := r.URL + " " + name + ":" + r.Headers[0].Value; got != want {
			t.Errorf("%s became %s, not %s", text, got, want)
		}
	}
}
