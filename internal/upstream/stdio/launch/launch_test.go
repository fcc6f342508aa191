package launch

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestParseCommand(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y a -p b -- c":            "npx -y a | -p b -- c",
		"/bin/npx -p a --package=b c d": "/bin/npx -p a --package=b c | d",
		"npx --registry u -- a -y":      "npx --registry u -- a | -y",
		"npm exec -- a -y":              "npm exec -- a | -y",
		"npm x a b -- -c --":            "npm x a | b -c --",
		"npm exec a --port 1":           "", // npm takes the option
		"npm exec -p a b":               "", // there -p is --parseable
		"npm run a":                     "",
		"npx -c a":                      "",
		"npx -y":                        "",
		"npx -y true":                   "",
		"npx -p":                        "",
		"npx -p a X=1":                  "",
		"npx --node-options=x a":        "",
		"pnpx a":                        "",
	} {
		got := ""
		if c := parseCommand(strings.Fields(line)); c != nil {
			got = strings.Join(c.own, " ") + " | " + strings.Join(c.args, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestParseSpec(t *testing.T) {
	type spec struct {
		name  string
		exact bool
	}
	for text, want := range map[string]spec{
		"a": {"a", false}, "@s/a": {"@s/a", false}, "@s/a@1.2.3": {"@s/a", true}, "a@1.2.3-rc.1": {"a", true},
		"a@latest": {"a", false}, "a@1.2": {"a", false}, "a@^1.2.3": {"a", false}, "a@1.2.x": {"a", false}, "a@1.2.3-a || 2": {"a", false},
		".": {}, "../a": {}, "user/repo": {}, "a.tgz": {}, "a@npm:b@1.0.0": {}, "a@file:b": {}, "a@..": {}, "git@host:a": {}, "@s/../a": {}, "a@u/r": {},
	} {
		c := parseCommand([]string{"npx", text})
		if got := (spec{c.packages[0].Name, !c.floating()}); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	first := write(t, dir+"/first", "\ufeffscript-shell = /bin/${S} # mine\r\n\r\n; a=1\r\nb='x;y'\r\nc=\"q\\\"\"\r\nflag\r\nl[]=1\r\nl[]=2\r\nu=${U}${U?}\r\n[s]\r\nz=1")
	got := readSettings([]string{first, dir + "/none", write(t, dir+"/last", "b=lost\nd=kept")}, environment{"S": "zsh"})
	want := settings{"script_shell": "/bin/zsh", "b": "x;y", "c": `q"`, "flag": "true", "l": "1\n\n2", "u": "${U}", "d": "kept"}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheUsersSettingsAskForVariables(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	write(t, home+"/.npmrc", "//host/:_authToken=${USERS}\n;x=${UNUSED}\nprefix=~/p")
	write(t, home+"/p/etc/npmrc", "x=${GLOBAL}")
	write(t, dir+"/.npmrc", "x=${PROJECTS}")
	caller := environment{"USERS": "1", "GLOBAL": "2", "PROJECTS": "3", "UNUSED": "4", "NPM_CONFIG_CACHE": "5", "npm_config_registry": "6", "npm_config_package": "7"}
	got := callerConfiguration(caller, environment{"HOME": home, "NPM_CONFIG_REGISTRY": "the profile's"}, dir)
	if want := (environment{"USERS": "1", "GLOBAL": "2", "NPM_CONFIG_CACHE": "5"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProjectsThatOnlyNPMCanRead(t *testing.T) {
	for text, understood := range map[string]bool{
		`{}`: true, `{"name":"a","bin":{"b":"c"},"workspaces":[]}`: true,
		`{`: false, `{"bin":["a"]}`: false, `{"config":{"n":1e30}}`: false, `{"directories":{"bin":"b"}}`: false,
	} {
		dir := t.TempDir()
		write(t, dir+"/package.json", text)
		if got := readProject(dir) != nil; got != understood {
			t.Errorf("%s: understood is %v", text, got)
		}
	}
}

func TestWrapperIsNotTakenForNPM(t *testing.T) {
	for version, want := range map[string]bool{"10.9.8": true, "6.14.18": false} {
		dir := t.TempDir()
		write(t, dir+"/npm/package.json", `{"name":"npm","version":"`+version+`"}`)
		if err := os.Symlink(write(t, dir+"/npm/bin/npx-cli.js", ""), dir+"/npx"); err != nil {
			t.Fatal(err)
		}
		if isRealNPM(dir+"/npx") != want || isRealNPM(write(t, dir+"/npm/bin/npx", "")) {
			t.Errorf("npm %s: want %v for its link, and false for a wrapper", version, want)
		}
	}
}

func TestStoreIsBounded(t *testing.T) {
	dir := t.TempDir()
	for i := range mostFiles {
		if err := os.Chtimes(write(t, fmt.Sprint(dir, "/", i), ""), time.Time{}, time.Unix(int64(i+1), 0)); err != nil {
			t.Fatal(err)
		}
	}
	rec := record{Format: formatVersion, Stamps: map[string]string{"a": ""}}
	rec.save(dir + "/new")
	rec.PathAfter = strings.Repeat("x", largestRecord)
	rec.save(dir + "/large")
	got := []bool{exists(dir, "0"), exists(dir, "1"), load(dir+"/new") != nil, exists(dir, "large"), load(write(t, dir+"/null", "null")) != nil}
	if want := []bool{false, true, true, false, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
