package manage

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestRulesAreSetAndShownWithTheirNumbers(t *testing.T) {
	for _, c := range []struct{ file, text string }{
		{"p.yaml", "name: p\ndefaults:\n  rules: [{agents: [codex], action: ask}]\nupstreams:\n  k: {command: server}\n"},
		{"p.toml", "version = 1\n[defaults]\nrules = [{agents = ['codex'], action = 'ask'}]\n[targets.k]\ncommand = 'server'\n"},
	} {
		t.Run(c.file, func(t *testing.T) {
			e := threeAgents(t)
			config := "--config=" + e.WriteFile(c.file, c.text)
			e.OK("set", config, "k", `rules=[{writes: true, action: allow}, {action: deny}]`)
			e.OK("set", config, "k", `rules=[{tools: ["q*"], writes: false, arguments: {sql: {matches: '(?i)drop'}, /to: {under: [/srv]}}, action: deny, reason: why}]`)
			const second = `"tools":["q*"],"writes":false,"arguments":{"/to":{"under":["/srv"]},"sql":{"matches":"(?i)drop"}},"action":"deny","reason":"why"}`
			contains(t, e.OK("show", config, "k", "--json"), `"rules":[{"number":1,"agents":["codex"],"action":"ask"},{"number":2,`+second+"]")
			contains(t, strings.Join(strings.Fields(e.OK("show", config, "k")), " "), `rule 1 {"agents":["codex"],"action":"ask"} rule 2 {`+second)
			expect.Exit(t, e.Run("set", config, "k", "rules=deny"), 2, "rules takes a list")
			e.OK("set", config, "k", "rules=")
			expect.Is(t, e.ReadFile(c.file), c.text)
		})
	}
}

func TestDoctorWarnsOfARuleThatMatchesNoTool(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.OfferTools("only_here")
	e.Profile(e.Expand(`name: p
defaults:
  rules: [{tools: ["only_*"], action: ask}]
upstreams:
  a: {command: "{{fault}}", args: [-tools-file, "{{work}}/tools"]}
  b: {command: "{{fault}}", rules: [{tools: [whoami, b__whoami, who_am_i], action: deny}]}
`))
	for _, args := range [][]string{{"doctor"}, {"doctor", "b"}} {
		said := expect.Exit(t, e.Run(args...), 0, `b: warning: "who_am_i" in rule 2 matches no tool`).Stderr
		expect.OutputLacks(t, said, "only_", `whoami"`)
	}
}

func TestSetReplacesRulesThatAreTablesOrBlocks(t *testing.T) {
	t.Parallel()
	for file, text := range map[string]string{
		"p.toml": "[targets.k]\ncommand = 'server'\n\n[[targets.k.rules]]\ntools = ['a']\naction = 'allow'\n\n[[targets.k.rules]]\naction = 'ask'\n",
		"p.yaml": "name: p\nupstreams:\n  k:\n    command: server\n    rules:\n      - tools: [a]\n        action: allow\n      - action: ask\n",
	} {
		e := harness.New(t)
		config := "--config=" + e.WriteFile(file, text)
		e.OK("set", config, "k", "rules=[{tools: [b], action: deny}, {action: ask}]")
		contains(t, e.OK("show", config, "k", "--json"), `"rules":[{"number":1,"tools":["b"],"action":"deny"},{"number":2,"action":"ask"}]`)
	}
}
