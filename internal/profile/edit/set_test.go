package edit

import (
	"strings"
	"testing"

	"sluice/internal/profile"
)

func TestSetRenameAndRemoveKeepTheRest(t *testing.T) {
	const (
		yaml = "name: p\nupstreams:\n  # about a\n  a: # why\n    command: x # how\n    env:\n      A: one\n"
		toml = "# about a\n[targets.a] # why\ncommand = 'x' # how\n\n[targets.a.env]\nA = 'one'\n"
	)
	type change func(profile.Source, []byte) ([]byte, error)
	set := func(texts ...string) change {
		return func(src profile.Source, data []byte) ([]byte, error) {
			var settings []Setting
			for _, text := range texts {
				s, err := ParseSetting(src, text)
				if err != nil {
					return nil, err
				}
				settings = append(settings, s)
			}
			return Set(src, data, "a", settings...)
		}
	}
	rename := func(from, to string) change {
		return func(src profile.Source, data []byte) ([]byte, error) { return Rename(src, data, from, to) }
	}
	enable := func(on bool) change {
		return func(src profile.Source, data []byte) ([]byte, error) { return Enable(src, data, "a", on) }
	}
	remove := func(src profile.Source, data []byte) ([]byte, error) { return Remove(src, data, "a") }
	add := func(src profile.Source, data []byte) ([]byte, error) {
		return Add(src, data, Entry{Key: "a", Command: "y"})
	}
	with := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

	for i, c := range []struct {
		text    string
		changes []change
		want    string // the text, or a part of the error
	}{
		{yaml, []change{set("read_only=true", "call_timeout_seconds=05", "deny_tools=d,e", "description=true")},
			yaml + "    read_only: true\n    call_timeout_seconds: 5\n    deny_tools: [\"d\", \"e\"]\n    description: \"true\"\n"},
		{yaml, []change{set("command=y", "env.java.home=a: #b")}, with(yaml, "x #", "\"y\" #") + "      java.home: \"a: #b\"\n"},
		{yaml, []change{set("env.A=")}, with(yaml, "    env:\n      A: one\n", "")},
		{yaml, []change{set("allow_tools=[]")}, yaml + "    allow_tools: []\n"},
		{yaml, []change{set("env={B: 2}")}, with(yaml, "A: one", `B: "2"`)},
		{toml, []change{set("env.A=two", "args=[-p, 80]")}, with(toml, "'one'", `"two"`, "how\n", "how\nargs = [\"-p\", \"80\"]\n")},
		{toml, []change{set("env={B: 2}")}, with(toml, "\n[targets.a.env]\nA = 'one'", `env = {B = "2"}`)},
		{toml + "\n[[targets.a.rules]]\naction = 'ask'\n\n[[targets.a.rules]]\naction = 'allow'\n", []change{set("rules=[{action: deny}]")},
			with(toml, "how\n", "how\nrules = [{action = \"deny\"}]\n")},
		{yaml, []change{enable(false)}, yaml + "    enabled: false\n"},
		{yaml, []change{enable(false), enable(false), enable(true)}, yaml},
		{toml, []change{enable(false), enable(true)}, toml},
		{"defaults: {enabled: false}\n" + yaml, []change{enable(true)}, "defaults: {enabled: false}\n" + yaml + "    enabled: true\n"},
		{yaml, []change{rename("a", "b"), rename("b", "c")}, with(yaml, "a: #", "c: #") + "    renamed_from: [\"a\", \"b\"]\n"},
		{yaml, []change{rename("a", "b"), rename("b", "a")}, yaml + "    renamed_from: [\"b\"]\n"},
		{toml, []change{rename("a", "b")}, with(toml, "s.a", "s.b", "how\n", "how\nrenamed_from = [\"a\"]\n")},
		{yaml, []change{rename("a", "b"), add, remove}, with(yaml, "a: #", "b: #")},
		{yaml, []change{remove}, "name: p\nupstreams: {}\n  # about a\n"},
		{toml, []change{remove}, "# about a\n\n[targets]\n"},
		{toml, []change{remove, add}, "# about a\n\n[targets]\n\n[targets.a]\ncommand = \"y\"\nargs = []\n"},

		{yaml, []change{set("readonly=")}, "did you mean read_only?"},
		{yaml, []change{set("read_only=maybe")}, "must be true or false"},
		{yaml, []change{set("hunter2")}, "FIELD=VALUE"},
		{yaml, []change{set("env=hunter2")}, "env.NAME=VALUE"},
		{yaml, []change{set("args=[hunter2")}, "takes a list"},
		{yaml, []change{set("command=")}, "`command` is required"},
		{yaml, []change{rename("a", "a")}, "already has an upstream a"},
		{yaml, []change{rename("a", "b__c")}, "must not hold __"},
		{with(yaml, "a: #", "a: &x #") + "  b: *x\n", []change{set("read_only=true")}, "would reach other entries"},
	} {
		src, data, err := profile.Source{Path: "/p.yaml"}, []byte(c.text), error(nil)
		if strings.HasPrefix(c.text, toml) {
			src.Path = "/p.toml"
		}
		for _, change := range c.changes {
			if err == nil {
				data, err = change(src, data)
			}
		}
		if err == nil && string(data) != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("case %d: error %v, got\n%s\nwant\n%s", i, err, data, c.want)
		}
	}
}
