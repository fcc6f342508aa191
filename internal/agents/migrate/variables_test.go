package migrate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sluice/internal/profile"
	"sluice/internal/secret"
)

const (
	cursorFile = ".cursor/mcp.json"
	codexFile  = ".codex/config.toml"
	hermesFile = ".hermes/config.yaml"
)

// secretHome is a home with a store that uses no keychain.
type secretHome struct {
	home
	t     *testing.T
	store *secret.Store
}

func withFiles(t *testing.T, files map[string]string) secretHome {
	t.Setenv(secret.Setting, string(secret.PrivateFile))
	h := secretHome{home(t.TempDir()), t, secret.Open(t.TempDir())}
	for name, text := range files {
		h.write(t, name, text)
	}
	return h
}

// planSecrets takes the named files, or all.
func (h secretHome) planSecrets(names ...string) *Plan {
	h.t.Helper()
	o := h.options()
	o.Secrets, o.Store = true, h.store
	files := o.Machine.Discover()
	for i, l := range slices.Backward(files) {
		if names != nil && !slices.Contains(names, strings.TrimPrefix(l.Path, h.path("")+"/")) {
			files = slices.Delete(files, i, i+1)
		}
	}
	plan, err := Move(o, files)
	must(h.t, err)
	return plan
}

func (h secretHome) moveSecrets(names ...string) *Plan {
	h.t.Helper()
	plan := h.planSecrets(names...)
	must(h.t, plan.commit(quickStore))
	return plan
}

func (h secretHome) undoAll() *Plan {
	h.t.Helper()
	o := h.options()
	files, err := Migrated(o.StateRoot, "")
	must(h.t, err)
	plan, err := Undo(o.Machine, o.StateRoot, h.store, files)
	must(h.t, err)
	must(h.t, plan.commit(quickStore))
	return plan
}

// served returns, by file and entry, the variables that the server gets, and those of them that the entry still holds.
func (h secretHome) served() (all, kept map[string]string) {
	h.t.Helper()
	o := h.options()
	p, _ := profile.Load(o.Profile) // there may be none
	stored, err := h.store.Read()
	must(h.t, err)
	secrets, err := stored.Values(stored.Names()...)
	must(h.t, err)
	all, kept = map[string]string{}, map[string]string{}
	for _, l := range o.Machine.Discover() {
		v, err := parse(l, []byte(h.files(h.t, false)[strings.TrimPrefix(l.Path, h.path("")+"/")]))
		must(h.t, err)
		for _, s := range v.servers {
			at := fmt.Sprint(l.Client, " ", s.Name, " ")
			for _, set := range s.Env {
				all[at+set.Name], kept[at+set.Name] = set.Value, set.Value
			}
			if c, ok := connectionOf(s); ok {
				for _, set := range p.Upstream(c.key).Env {
					all[at+set.Name], err = profile.Secrets(secrets).Expand(set.Value)
					must(h.t, err)
				}
			}
		}
	}
	return all, kept
}

func (h secretHome) expectServed(want map[string]string, wantKept ...string) {
	h.t.Helper()
	got, kept := h.served()
	if names := slices.Sorted(maps.Keys(kept)); !maps.Equal(got, want) || !slices.Equal(names, wantKept) {
		h.t.Fatalf("servers get %q\nwant        %q\nentries keep %q, want %q\n%q", got, want, names, wantKept, h.files(h.t, false))
	}
}

func (h secretHome) holders(value string) (names []string) {
	for name, text := range h.files(h.t, true) {
		if strings.Contains(text, value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func notes(plan *Plan) string {
	lines := slices.Clone(plan.Warnings)
	for _, f := range slices.Concat(plan.Files, plan.Profiles) {
		for _, e := range f.Entries {
			lines = slices.Concat(lines, e.Notes, e.Old, e.New)
		}
	}
	return strings.Join(lines, "\n")
}

// oneServerInThreeAgents has one token in two of them, and another in the third.
func oneServerInThreeAgents(t *testing.T) secretHome {
	return withFiles(t, map[string]string{
		cursorFile: "\ufeff{\r\n \"mcpServers\": {\r\n  \"gh\": {\r\n   \"env\": {\r\n    // mine\r\n    \"TOKEN\": \"first-token\",\r\n    \"LEVEL\": \"info\"\r\n   },\r\n   \"command\": \"gh\"\r\n  }\r\n }\r\n}\r\n",
		codexFile:  "[mcp_servers.gh]\ncommand = 'gh'\n\n[mcp_servers.gh.env]\nTOKEN = 'first-token' # mine\nLEVEL = \"info\"\n\n[other]\na = 1\n",
		hermesFile: "mcp_servers:\n  gh:\n    command: gh\n    env:\n      TOKEN: second-token\n      LEVEL: info\n      MINE: ${USER}\n",
	})
}

func TestSecretsMoveAndComeBackByteForByte(t *testing.T) {
	for name, before := range map[string]func(secretHome){
		"at once":       func(secretHome) {},
		"after migrate": func(h secretHome) { must(t, h.move(t, false).commit(quickStore)) },
		"file by file":  func(h secretHome) { h.moveSecrets(cursorFile); h.moveSecrets(hermesFile) },
		"after migrate, file by file": func(h secretHome) {
			must(t, h.move(t, false).commit(quickStore))
			want, _ := h.served()
			h.moveSecrets(cursorFile)
			h.expectServed(want, "codex gh LEVEL", "codex gh TOKEN", "hermes gh LEVEL", "hermes gh MINE", "hermes gh TOKEN")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := oneServerInThreeAgents(t)
			original := h.files(t, false)
			want, _ := h.served()
			before(h)
			older := slices.DeleteFunc(h.holders("first-token"), func(name string) bool { return !strings.HasPrefix(name, "state/") })
			plan := h.moveSecrets()
			h.expectServed(want, "hermes gh MINE")
			stored, _ := h.store.Read()
			p, err := profile.Load(h.options().Profile)
			must(t, err)
			if !slices.Equal(stored.Names(), []string{"TOKEN", "TOKEN_2"}) || len(p.Upstreams) != 2 {
				t.Errorf("got secrets %q and upstreams %q", stored.Names(), p.Keys())
			}
			if got := h.holders("first-token"); !slices.Equal(got, older) || strings.Contains(notes(plan), "-token") {
				t.Errorf("the token is in %q, want %q; the report is\n%s", got, older, notes(plan))
			}
			for _, backup := range older {
				if !strings.Contains(notes(plan), backup+" still holds the value of TOKEN") {
					t.Errorf("%s is not named in\n%s", backup, notes(plan))
				}
			}
			if again := h.planSecrets(); again.writes != nil {
				t.Errorf("a second run would change something:\n%s", notes(again))
			}
			h.undoAll()
			h.expect(t, false, original)
		})
	}
}

func TestUndoPutsTheCurrentValuesBack(t *testing.T) {
	for _, migratedFirst := range []bool{false, true} {
		h := oneServerInThreeAgents(t)
		want, _ := h.served()
		if migratedFirst {
			must(t, h.move(t, false).commit(quickStore))
		}
		h.moveSecrets()
		const rotated = "a \"new\" one\\\n# it's: long"
		_, err := h.store.Set(map[string]string{"TOKEN": rotated})
		must(t, errors.Join(err, h.store.Remove("TOKEN_2")))
		h.write(t, profileFile, strings.ReplaceAll(h.files(t, false)[profileFile], "info", "debug"))
		h.write(t, cursorFile, strings.Replace(h.files(t, false)[cursorFile], `"gh": {`, `"renamed": {`, 1))
		plan := h.undoAll()
		want = map[string]string{
			"codex gh TOKEN": rotated, "cursor renamed TOKEN": rotated, "hermes gh MINE": want["hermes gh MINE"],
			"codex gh LEVEL": "debug", "cursor renamed LEVEL": "debug", "hermes gh LEVEL": "debug",
		}
		h.expectServed(want, slices.Sorted(maps.Keys(want))...)
		if !strings.Contains(notes(plan), "TOKEN of \"gh\"") || plan.Dependents != nil || h.holders(standInPrefix)[0][:6] != "state/" {
			t.Errorf("got %s\n%q", notes(plan), h.files(t, false))
		}
	}
}

func TestWhatStaysWithTheAgent(t *testing.T) {
	h := withFiles(t, map[string]string{
		codexFile: `[mcp_servers.postgres]
command = "server-postgres"
args = ["--token", "in-an-argument"]
env = {A = "${secret:PASSWORD}", PASSWORD = "postgres", PIN_KEY = "1", API_KEY = "in-an-argument", "secret:X" = "x", SLUICE_SESSION = "s", ODD_TOKEN = "q\u0022uote-it"}
[mcp_servers.off]
command = "off"
enabled = false
env = {API_KEY = "in-an-argument"}
`,
		cursorFile: `{"mcpServers": {"c": {"command": "c", "env": {"A": "${env:A}", "B": "${secret:PASSWORD}", "N": 1}}}}`,
	})
	want, _ := h.served()
	plan := h.moveSecrets()
	h.expectServed(want, "codex off API_KEY", "codex postgres A", "codex postgres SLUICE_SESSION", "codex postgres secret:X", "cursor c A", "cursor c B", "cursor c N")
	for _, note := range []string{
		"A stays: it holds ${", "A stays: it holds one of the agent's own variables", "a credential in its arguments stays",
		"PASSWORD goes to secret PASSWORD", codexFile + " still holds the value of API_KEY",
	} {
		if !strings.Contains(notes(plan), note) {
			t.Errorf("%q is not in\n%s", note, notes(plan))
		}
	}
	if got := slices.Concat(h.holders("in-an-argument"), h.holders("uote-it"), h.holders(`PASSWORD = "postgres"`), h.holders(`PIN_KEY = "1"`)); !slices.Equal(got, []string{codexFile}) {
		t.Errorf("secrets are in %q", got)
	}
	h.undoAll()
	h.expectServed(want, slices.Sorted(maps.Keys(want))...)
	if got := h.files(t, false)[codexFile]; !strings.Contains(got, `["--token", "in-an-argument"]`) {
		t.Errorf("got %s", got)
	}
}

func TestACopyOfAnUpstreamKeepsItsPolicyAndNoEntryGainsAToken(t *testing.T) {
	h := withFiles(t, nil)
	entry := func(env string) string {
		return fmt.Sprintf(`{"mcpServers": {"gh": {"command": "sluice", "args": ["connect", "gh", "--config", %q]%s}}}`, h.path(profileFile), env)
	}
	h.write(t, profileFile, "name: p\nupstreams:\n  gh:\n    command: gh\n    read_only: true\n    pass_env: [TOKEN, NODE_OPTIONS]\n    env: {A: b}\n")
	h.write(t, cursorFile, entry(`, "env": {"TOKEN": "first-token", "UNUSED": "x"}`))
	h.write(t, ".claude.json", entry(""))
	h.write(t, "work/.cursor/mcp.json", strings.ReplaceAll(entry(`, "env": {"NODE_OPTIONS": "--require=./mine.js"}`), `{"gh"`, `{"project"`))
	want, _ := h.served()
	h.moveSecrets()
	h.expectServed(want, "cursor gh UNUSED", "cursor project NODE_OPTIONS")
	if p, _ := profile.Load(h.options().Profile); !p.Upstream("gh-cursor").Policy.ReadOnly {
		t.Errorf("got %s", h.files(t, false)[profileFile])
	}
}

func TestAFaultWhileSecretsMoveChangesNothing(t *testing.T) {
	h := oneServerInThreeAgents(t)
	before, plan := h.files(t, true), h.planSecrets()
	for n := range plan.writes {
		if err := plan.commit(failing(n, n)); !errors.Is(err, errInjected) {
			t.Fatalf("write %d: got %v", n, err)
		}
		h.expect(t, true, before)
		if stored, _ := h.store.Read(); stored.Names() != nil {
			t.Fatalf("write %d left %q", n, stored.Names())
		}
	}
}
