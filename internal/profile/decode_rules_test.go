package profile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"sluice/internal/policy"
)

const rulesYAML = `name: p
defaults:
  rules:
    - {agents: [codex], writes: true, action: deny}
upstreams:
  a:
    command: x
    rules:
      - tools: [query]
        arguments: {sql: {matches: '(?i)\b(drop|truncate)\b'}}
        action: deny
        reason: >
          no schema
          changes
      - {transports: [file_bridge], tools: ["send_*"], action: ask_host}
      - {arguments: {/edits/path: {under: [~, /src]}}, action: allow}
      - {writes: true, action: ask}
  b: {command: x, rules: []}
`

const rulesTOML = `[[defaults.rules]]
agents = ["codex"]
writes = true
action = "deny"

[targets.a]
command = "x"

[[targets.a.rules]]
tools = ["query"]
arguments.sql.matches = '(?i)\b(drop|truncate)\b'
action = "deny"
reason = "no schema changes"

[[targets.a.rules]]
transports = ["file_bridge"]
tools = ["send_*"]
action = "ask_host"

[[targets.a.rules]]
action = "allow"
[targets.a.rules.arguments."/edits/path"]
under = ["~", "/src"]

[[targets.a.rules]]
writes = true
action = "ask"

[targets.b]
command = "x"
rules = []
`

func parseRules(t *testing.T, src Source, text string) *Profile {
	t.Helper()
	p, err := Parse(src, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRulesAreDecodedWithTheDefaultsFirst(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	p := parseRules(t, yamlSource, rulesYAML)
	a := p.Upstream("a").Policy
	for want, call := range map[string]policy.Call{
		"deny 1 ":                  {Agent: "codex", Tool: "send_x", Transport: "file_bridge"},
		"deny 2 no schema changes": {Tool: "query", Arguments: []byte(`{"sql":"DROP x"}`)},
		"ask_host 3 ":              {Tool: "send_x", Transport: "file_bridge"},
		"allow 4 ":                 {Tool: "edit", Arguments: []byte(`{"edits":[{"path":"/src/x"}]}`)},
		"ask 5 ":                   {Tool: "edit"},
	} {
		d, _ := a.Decide(call)
		equal(t, "decision", fmt.Sprint(d.Action, " ", d.Rule, " ", d.Reason), want)
	}
	equal(t, "under", a.List[3].Arguments[0].Under, []string{"/home/ann", "/src"})
	equal(t, "an empty list keeps the defaults", p.Upstream("b").Policy.List, a.List[:1])
	equal(t, "TOML", parseRules(t, tomlSource, rulesTOML).Upstream("a").Policy, a)

	again := parseRules(t, yamlSource, BOM+"# moved\r\n"+strings.ReplaceAll(rulesYAML, "\n", "\r\n"))
	equal(t, "the same rules, after use", reflect.DeepEqual(again.Upstreams, p.Upstreams), true)
	changed := parseRules(t, yamlSource, strings.Replace(rulesYAML, "drop", "alter", 1)).Upstream("a")
	equal(t, "a changed rule is a change", reflect.DeepEqual(changed, p.Upstream("a")), false)
	equal(t, "a changed rule needs no restart", changed.ProcessDigest(), p.Upstream("a").ProcessDigest())
}

func TestARuleMayNameAToolWithItsUpstreamsPrefix(t *testing.T) {
	p := parseRules(t, yamlSource, top+"  db: {command: x}\n  other: {command: x}\n  files: {command: x, renamed_from: [fs]}\n"+
		"defaults: {rules: [{tools: [db__query, 'fs__write_*', 'd*x'], action: deny}]}\n")
	for call, want := range map[string]policy.Action{
		"db query": policy.Deny, "db db__query": policy.Deny, "files write_file": policy.Deny,
		"other query": policy.Allow, "db write_file": policy.Allow, "db fix": policy.Allow,
	} {
		key, tool, _ := strings.Cut(call, " ")
		d, _ := p.Upstream(key).Policy.Decide(policy.Call{Tool: tool})
		equal(t, call, d.Action, want)
	}
}

func TestFaultyRules(t *testing.T) {
	for rule, want := range map[string]string{
		`‸deny`:                           "each rule is a mapping",
		`‸{tools: [x]}`:                   "needs an `action`",
		`‸{action: ""}`:                   "needs an `action`",
		`{action: ‸denny}`:                `did you mean "deny"`,
		`{‸tool: [x], action: allow}`:     `did you mean "tools"`,
		`{tools: ‸[], action: allow}`:     "is empty",
		`{‸tools: , action: allow}`:       "`tools` has no value",
		`{‸writes: null, action: allow}`:  "`writes` has no value",
		`{tools: ‸x, action: allow}`:      "must be a list",
		`{tools: [‸"a["], action: allow}`: "not a valid glob",
		`{tools: [‸""], action: allow}`:   "an entry is empty",
		`{agents: [‸"*"], action: deny}`:  "leave out `agents`",
		`{writes: ‸maybe, action: deny}`:  "true or false",
		`{reason: ‸"\e", action: deny}`:   "plain text",

		`{transports: [‸file-bridge], action: deny}`:             `did you mean "file_bridge"`,
		`{arguments: ‸{}, action: allow}`:                        "is empty",
		`{arguments: ‸[a], action: allow}`:                       "must be a mapping",
		`{arguments: {‸a: x}, action: allow}`:                    "needs `matches` or `under`",
		`{arguments: {‸a: {}}, action: allow}`:                   "needs `matches` or `under`",
		`{arguments: {a: {‸match: x}}, action: allow}`:           `did you mean "matches"`,
		`{arguments: {a: {‸matches: }}, action: allow}`:          "`matches` has no value",
		`{arguments: {a: {matches: ‸''}}, action: allow}`:        "is empty",
		`{arguments: {a: {matches: ‸'(?=x)'}}, action: deny}`:    "RE2",
		`{arguments: {a: {matches: ‸"\bx"}}, action: deny}`:      "single quotes",
		`{arguments: {a: {matches: ‸"x\n"}}, action: deny}`:      "line break",
		`{arguments: {a: {under: ‸[]}}, action: deny}`:           "is empty",
		`{arguments: {a: {under: [‸~/*]}}, action: deny}`:        "wildcards",
		`{arguments: {a: {under: [‸$HOME]}}, action: deny}`:      "variables",
		`{arguments: {a: {under: [‸~ann/x]}}, action: deny}`:     "cannot expand",
		`{arguments: {‸/a~b: {matches: x}}, action: deny}`:       "~0",
		`{arguments: {‸/a/*/b: {matches: x}}, action: deny}`:     "leave out the index",
		`{arguments: {‸"a\u200b": {matches: x}}, action: deny}`:  "this name holds",
		`{arguments: {‸"": {matches: x}}, action: deny}`:         "needs a parameter's name",
		`{arguments: {a: {matches: ‸[x, y]}}, action: ask_host}`: "not a list",
	} {
		line := "  b: {command: new, rules: [" + rule + "]}\n"
		text := "name: p\nupstreams:\n  a: {command: new}\n" + strings.Replace(line, "‸", "", 1)
		_, err := Parse(yamlSource, []byte(text))
		at := fmt.Sprintf(":4:%d: upstreams.b.rules", strings.Index(line, "‸")+1)
		if message := fmt.Sprint(err); !strings.Contains(message, at) || !strings.Contains(message, want) || strings.Contains(message, "\n") {
			t.Errorf("%s: got %v, want %s and %s", rule, err, at, want)
		} else if _, got := salvaged(t, yamlSource, text, lastGoodYAML); got != "a=new" {
			t.Errorf("%s: %s serves", rule, got)
		}
	}
}

func TestNoUpstreamServesWithoutARuleThatMayBeMeantForIt(t *testing.T) {
	const (
		entries = "upstreams:\n  a: {command: new}\n  b: {command: new}\n"
		list    = "[{tools: [x], action: deny}]"
	)
	for text, want := range map[string]string{
		entries + "rules: " + list:                                      "nothing",
		entries + "  rules: " + list:                                    "nothing",
		entries + "  default: {rules: " + list + "}":                    "nothing",
		entries + "  defaults: {cache: false, rules: " + list + "}":     "nothing",
		entries + "default: {rules: " + list + "}":                      "nothing",
		entries + "defaults: {rulez: " + list + "}":                     "nothing",
		entries + "defaults: {rules: [{action: denny}]}":                "nothing",
		entries + "defaults: {rules: {tools: [x]}}":                     "nothing",
		entries + "defaults: {}\ndefaults: {rules: " + list + "}":       "nothing",
		entries + "defaults:\n  rules:\n    - tools: [*]\n":             "nothing",
		entries + "version: 2\ndefaults: {rules: " + list + "}":         "nothing",
		"upstream:\n  b: {command: new, rules: " + list + "}":           "nothing",
		"prot: 1\nupstreams:\n  b: {command: x, rules: " + list + "}":   "a=old",
		"prot: 1\nupstreams:\n  b: {command: x, rules: [{action: no}]}": "a=old",
		entries + "  c: {comand: new, rules: " + list + "}":             "a=new b=new",
		entries + "  rules: {comand: new}":                              "a=new",
		entries + "# rules: later\nx: [--rules=a, {action: list}, [\n":  "a=old b=old",
	} {
		if _, got := salvaged(t, yamlSource, "name: p\n"+text, lastGoodYAML); got != want {
			t.Errorf("%q: %s serves, want %s", text, got, want)
		}
	}
	if _, got := salvaged(t, yamlSource, "name: [", "name: p\nupstreams: {a: {command: old}, b: {command: old, rules: "+list+"}}"); got != "a=old" {
		t.Errorf("with rules in the last good profile, %s serves", got)
	}

	const targets = "[targets.a]\ncommand = 'new'\n[targets.b]\ncommand = 'new'\n"
	for tail, want := range map[string]string{
		"[[rules]]\naction = 'deny'\n":                                                                "nothing",
		"[[target.b.rules]]\naction = 'deny'\n":                                                       "nothing",
		"[[targets.bb.rules]]\naction = 'deny'\n":                                                     "nothing",
		"[[targets.rules]]\naction = 'deny'\n":                                                        "nothing",
		"[[targets.b.rules]]\naction = deny\n":                                                        "nothing",
		"[targets.b.rules]\naction = 'deny'\n":                                                        "a=new",
		"[[targets.b.rules]]\naction = 'deny'\ncache = false\n":                                       "a=new",
		"[[targets.b.rules]]\naction = 'ask'\n[[targets.b.rules]]\naction = 'deny'\n[default]\nx = 1": "a=old",
	} {
		if _, got := salvaged(t, tomlSource, targets+tail, strings.ReplaceAll(targets, "new", "old")); got != want {
			t.Errorf("%q: %s serves, want %s", tail, got, want)
		}
	}
}
