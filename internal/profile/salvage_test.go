package profile

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const lastGoodYAML = `name: old
upstreams:
  a: {command: old}
  b: {command: old}
  reads: {command: old, read_only: true}
  none: {command: old, allow_tools: []}
  most: {command: old, deny_tools: [x]}
`

// salvaged returns each upstream that serves as KEY=COMMAND, or "nothing".
func salvaged(t *testing.T, src Source, text, lastGood string) (*Profile, string) {
	t.Helper()
	_, fault := Parse(src, []byte(text))
	if fault == nil {
		t.Fatalf("no fault in %q", text)
	}
	p, err := Salvage(src, []byte(text), []byte(lastGood), fault)
	if err != nil {
		equal(t, "the error is the file's", errors.Is(err, fault), true)
		return nil, "nothing"
	}
	var serving []string
	for _, u := range p.Upstreams {
		serving = append(serving, u.Key+"="+u.Command)
	}
	return p, strings.Join(serving, " ")
}

func TestAFaultyEntryCostsOnlyItself(t *testing.T) {
	const head = "name: p\nupstreams:\n  a: {command: new, read_only: true}\n"
	for entries, cause := range map[string]string{
		"  b: {command: new, read_olny: true}\n":                                 `unknown field "read_olny"`,
		"  b: {command: new, read_only: ture}\n":                                 "true or false",
		"  b: {command: new, deny_tools: [x], deny_tools: [y]}\n":                "duplicate key",
		"  b: {command: new}\n  b: {command: new, read_only: true}\n":            "duplicate key",
		"  b: {command: new, deny_tools: [x,\u00a0y]}\n":                         "no-break space",
		"  b:\n    command:\u00a0new\n":                                          "no-break space",
		"  b: {command: !tag new}\n":                                             "tags",
		"  b: {url: x}\n":                                                        "http or https URL",
		"  b:\n":                                                                 "`command` is required",
		"  b: {command: new, shareable: true, qualifier: q}\n":                   "no qualifier",
		"  c: &c {command: new, read_olny: true}\n  b: *c\n":                     "read_olny",
		"  c: &c {command: new, args: [], args: []}\n  b: {<<: *c}\n":            "duplicate key",
		"  b:\n    command: new\n  read_only: true\n":                            "upstreams.read_only",
		"  b:\n    command: new\n  env: {A: b}\n  deny_tool: [x]\n":              "upstreams.env",
		manyFaults() + "  b: {command: new, shareable: true, qualifier: nope}\n": "no qualifier",
	} {
		p, got := salvaged(t, yamlSource, head+entries, lastGoodYAML)
		if got != "a=new" || !p.Upstream("a").Policy.ReadOnly || p.Name != "p" {
			t.Errorf("%.100q: %s serves", entries, got)
		} else if err := p.Refusal("b"); err == nil || !strings.Contains(err.Error(), cause) || p.Refusal("a") != nil || p.Refusal("z") != nil {
			t.Errorf("%.100q: b is refused with %v, want %q", entries, err, cause)
		}
	}
}

func manyFaults() (entries string) {
	for i := range maxProblems + 1 {
		entries += fmt.Sprintf("  k%d: {}\n", i)
	}
	return entries
}

func TestAWiderFaultLeavesTheLastGoodUpstreamsWithoutPolicy(t *testing.T) {
	const entries = "upstreams:\n  a: {command: new}\n  b: {command: new}\n"
	for text, want := range map[string]string{
		"":                             "a=old b=old",
		"\xff\xfe":                     "a=old b=old",
		"name: [\n":                    "a=old b=old",
		"name: P\n" + entries:          "a=old b=old",
		"name: p\nversion: 2\n":        "a=old b=old",
		"name: p\nprot: 1\n" + entries: "a=old b=old",
		"name: p\n" + entries + "read_only: true\n":                              "a=old b=old",
		"name: p\n" + entries + "  defaults: {root: x}\n":                        "a=old b=old",
		"name: p\ndefaults: {read_olny: true}\n" + entries:                       "a=old b=old",
		"name: p\ndefaults: {shareable: true}\n" + entries:                       "a=old b=old",
		"name: p\nqualifiers: {q: {tool: [x]}}\n" + entries:                      "a=old b=old",
		"name: p\ndefault: {command: x}\nupstreams: {a: {}, b: {}}\n":            "a=old b=old",
		"name: p\nprot: 1\nupstreams: {b: {command: new, read_only: true}}\n":    "a=old",
		"name: p\nprot: 1\nupstreams: {b: {command: new, read_olny: true}}\n":    "a=old",
		"name: p\nprot: 1\nupstreams: {b: {command: new, args: [], args: []}}\n": "a=old",
		"name: p\nprot: 1\ndefaults: {read_only: true}\n" + entries:              "nothing",
		"name: p\nupstreams: {a: {comand: new}}\n":                               "nothing",
	} {
		p, got := salvaged(t, yamlSource, text, lastGoodYAML)
		if got != want {
			t.Errorf("%q: %s serves, want %s", text, got, want)
		} else if p != nil && (p.Name != "old" || !strings.Contains(fmt.Sprint(p.Refusal("reads")), "policy") || p.Refusal("z") == nil) {
			t.Errorf("%q: profile %s refuses with %v and %v", text, p.Name, p.Refusal("reads"), p.Refusal("z"))
		}
	}
	for lastGood, want := range map[string]string{
		"": "nothing",
		"name: p\ndefaults: {read_only: true}\nupstreams: {a: {command: old}, b: {command: old, read_only: false}}": "b=old",
		"name: p\nupstreams: {a: {command: old, read_olny: true}, b: {command: old}}":                               "b=old",
	} {
		if _, got := salvaged(t, yamlSource, "name: [\n", lastGood); got != want {
			t.Errorf("after %q: %s serves, want %s", lastGood, got, want)
		}
	}
}

func TestTOMLIsSalvagedAlike(t *testing.T) {
	const (
		lastGood = "[targets.a]\ncommand = 'old'\n[targets.b]\ncommand = 'old'\nread_only = true\n"
		head     = "[targets.a]\ncommand = 'new'\n[targets.b]\ncommand = 'new'\n"
	)
	for tail, want := range map[string]string{
		"read_olny = true\n":                     "a=new",
		"args = []\nargs = []\n":                 "a=new",
		"[targets.b]\nread_only = true\n":        "a=new",
		"[targets.C_]\ncommand = 'new'\n":        "a=new b=new",
		"read_only = ture\n":                     "a=old",
		"[defaults]\nread_olny = true\n":         "a=old",
		"[targets.defaults]\nread_only = true\n": "a=old",
	} {
		if _, got := salvaged(t, tomlSource, head+tail, lastGood); got != want {
			t.Errorf("%q: %s serves, want %s", tail, got, want)
		}
	}
}
