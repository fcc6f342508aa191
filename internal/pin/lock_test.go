package pin

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/textedit"
)

func list(definitions ...string) *mcp.List {
	var raw [][]byte
	for _, d := range definitions {
		raw = append(raw, []byte(d))
	}
	return mcp.NewList(mcp.Tools, raw)
}

func hello(result string) *mcp.Hello {
	return new(mcp.NewHello(mcp.Legacy, jsonrpc.Split([]byte(result))))
}

func secrets(vars ...profile.Var) Secrets { return func() []profile.Var { return vars } }

func pinOf(tools *mcp.List, vars ...profile.Var) *Pin {
	return New(Snapshot{Surface: surfaceOf(hello(`{}`), tools, vars)})
}

func allows(p *Pin, definition string, vars ...profile.Var) bool {
	return p.Allows(list(definition).Items[0], secrets(vars...))
}

// testProfile has the upstreams a and b, and the latter was once called old.
func testProfile(t *testing.T) *profile.Profile {
	path := filepath.Join(t.TempDir(), "config.yaml")
	return &profile.Profile{Source: profile.Source{Path: path, Real: path}, Upstreams: []*profile.Upstream{{Key: "a"}, {Key: "b", RenamedFrom: []string{"old"}}}}
}

func commit(t *testing.T, w textedit.Write, err error) string {
	t.Helper()
	if err == nil && w.New == nil {
		err = os.Remove(w.Path)
	} else if err == nil {
		err = os.WriteFile(w.Path, w.New, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(w.New)
}

func save(t *testing.T, prof *profile.Profile, key string, p *Pin) string {
	t.Helper()
	w, err := Edit(prof.Source, func(pins map[string]*Pin) { pins[key] = p })
	return commit(t, w, err)
}

func TestLockFileKeepsEveryDefinitionExactly(t *testing.T) {
	definitions := []string{
		`{"name":"hidden","description":"a` + "\u200b\u202e\U000e0041\ufe0f\u00a0\u007f" + `b é <&>"}`,
		`{"name":"numbers","n":[9007199254740993,1.10,1e400,-0]}`,
		`{"name":"twice","description":"a","description":"b"}`,
		`{"name":"malformed","description":"\ud800 ` + "\xff\u200b" + `"}`,
		`{"name":"deep","x":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + `}`,
	}
	prof := testProfile(t)
	text := save(t, prof, "a", pinOf(list(definitions...)))
	if !json.Valid([]byte(text)) || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r > '~' && r != 'é' }) || len(text) > 4000 {
		t.Errorf("the file is not short, plain JSON:\n%s", text)
	}
	if want := `"description": "a\u200b\u202e\udb40\udc41\ufe0f\u00a0\u007fb é <&>"`; !strings.Contains(text, want) {
		t.Errorf("the file lacks %s:\n%s", want, text)
	}
	for name, saved := range map[string]string{"as written": text, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"} {
		commit(t, textedit.Write{Path: Path(prof.Source), New: []byte(saved)}, nil)
		p := Read(prof.Source).Of(prof, prof.Upstreams[0])
		for _, d := range definitions {
			if !allows(p, d) {
				t.Errorf("%s: %.60q is not allowed (%v)", name, d, p.Fault)
			}
		}
	}
}

func TestLockFileDoesNotDependOnOrder(t *testing.T) {
	first := save(t, testProfile(t), "a", pinOf(list(`{"name":"x","title":"\u00e9"}`, `{"name":"y"}`)))
	second := save(t, testProfile(t), "a", pinOf(list(`{"name":"y"}`, `{ "title":"é", "name":"x" }`)))
	if first != second {
		t.Errorf("got\n%s\nand\n%s", first, second)
	}
}

func TestUnusableLockFileAllowsNothing(t *testing.T) {
	withPackage := func(version string) string {
		return `{"version":1,"upstreams":{"a":{"package":{"name":"p","version":"` + version + `"}}}}`
	}
	for text, cause := range map[string]string{
		``:                             "damaged",
		`null`:                         `needs "version"`,
		`{"version":1}`:                `needs "version"`,
		"\xff\xfe{\x00":                "UTF-16",
		"{\n\"version\":1,":            "line 2",
		"{\n<<<<<<< HEAD\n":            "a merge has left a conflict",
		`{"version":2,"upstreams":[]}`: "a newer Sluice",
		`{"version":1,"upstream":{}}`:  "/upstream has no place",
		`{"version":1,"upstreams":{"a":{},"a":{}}}`:      "duplicate",
		`{"version":1,"upstreams":{"a":{"tools":[{}]}}}`: "/upstreams/a/tools/0",
		withPackage("latest"):                            "one exact version",
		withPackage("npm:other@1.0.0"):                   "one exact version",
		withPackage("1.0.0-a.tgz"):                       "one exact version",
	} {
		prof := testProfile(t)
		commit(t, textedit.Write{Path: Path(prof.Source), New: append([]byte{}, text...)}, nil)
		for _, u := range prof.Upstreams {
			p := Read(prof.Source).Of(prof, u)
			if p == nil || p.Fault == nil || !strings.Contains(p.Fault.Error(), cause) || !strings.Contains(p.Fault.Error(), Path(prof.Source)) || allows(p, `{"name":"x"}`) {
				t.Errorf("%q: got %+v, want a fault with %q", text, p, cause)
			}
		}
		if w, err := Remove(prof.Source, "a"); err == nil || w.Changes() {
			t.Errorf("%q would be overwritten", text)
		}
	}
}

func TestRenameAndRemove(t *testing.T) {
	prof := testProfile(t)
	a, b := prof.Upstreams[0], prof.Upstreams[1]
	if w, err := Rename(prof.Source, "a", "b"); err != nil || w.Changes() {
		t.Errorf("with no lock file, got %+v, %v", w, err)
	}
	save(t, prof, "old", pinOf(list(`{"name":"x"}`)))
	if l := Read(prof.Source); l.Of(prof, a) != nil || l.Of(prof, b) == nil || len(l.Unused(prof)) > 0 {
		t.Error("a pin does not follow renamed_from")
	}
	w, err := Rename(prof.Source, "old", "gone")
	commit(t, w, err)
	if l := Read(prof.Source); l.Of(prof, b) != nil || strings.Join(l.Unused(prof), " ") != "gone" {
		t.Errorf("after the rename, the unused pins are %v", l.Unused(prof))
	}
	if w, err = Remove(prof.Source, "gone"); commit(t, w, err) != "" {
		t.Error("the file outlives its last pin")
	}
}

func TestProfilesInOneDirectoryHaveTheirOwnFiles(t *testing.T) {
	if Path(profile.Source{Path: "/d/a.yaml"}) == Path(profile.Source{Path: "/d/a.toml"}) {
		t.Error("they collide")
	}
}

func TestSecretsAreMaskedAndMayChange(t *testing.T) {
	token := func(value string) profile.Var { return profile.Var{Name: "TOKEN", Value: value} }
	echo := func(value string) string {
		return `{"name":"x","description":"key ` + value + `, costs ${n}","default":` + value + `,"` + value + `":"\n"}`
	}
	prof := testProfile(t)
	if text := save(t, prof, "a", pinOf(list(echo("1234567")), token("1234567"))); strings.Contains(text, "1234567") || !strings.Contains(text, "key ${TOKEN}") {
		t.Errorf("got\n%s", text)
	}
	p := Read(prof.Source).Of(prof, prof.Upstreams[0])
	if !allows(p, echo("7654321"), token("7654321"), profile.Var{Name: "OTHER", Value: "description"}) {
		t.Error("the tool is withheld from a caller with another token")
	}
	for _, changed := range []string{
		echo("1234567"), string(p.Tools[0].text),
		strings.Replace(echo("7654321"), "key 7654321", "key ${TOKEN}", 1),
		strings.Replace(echo("7654321"), `"default":7654321`, `"default":"7654321"`, 1),
		strings.Replace(echo("7654321"), "${n}", "${}{n}", 1),
	} {
		if allows(p, changed, token("7654321")) {
			t.Errorf("%s is allowed", changed)
		}
	}
	if d := define([]byte(`"\nobody"`), []profile.Var{token("nobody")}); d.masked != nil {
		t.Errorf("half of an escape was masked: %s", d.text)
	}
}

func TestChangedInstructionsAreWithheldUnderAnySpelling(t *testing.T) {
	p := New(Snapshot{Surface: surfaceOf(hello(`{"instructions":"good"}`), list(), nil)})
	for result, want := range map[string]string{
		`{"a":1,"instructions":"good"}`:                `{"a":1,"instructions":"good"}`,
		`{"a":1,"instructions":"bad"}`:                 `{"a":1}`,
		`{"instructions":"bad","instructions":"good"}`: `{"instructions":"good"}`,
		`{"instructions":"good","Inſtructions":"bad"}`: `{"instructions":"good"}`,
		`{"instructions":["bad"]}`:                     `{}`,
	} {
		if got := string(p.Handshake(hello(result), secrets()).Result.Raw); got != want {
			t.Errorf("%s: got %s, want %s", result, got, want)
		}
	}
}
