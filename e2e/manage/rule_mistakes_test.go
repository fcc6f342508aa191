package manage

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestDoctorWarnsOfARuleWhoseArgumentNoToolTakes(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.OfferTools("only_here")
	e.Profile(e.Expand(`name: p
defaults:
  rules: [{arguments: {text: {matches: x}}, action: ask}]
upstreams:
  a: {command: "{{fault}}", args: [-tools-file, "{{work}}/tools"]}
  b:
    command: "{{fault}}"
    rules:
      - {tools: [echo], arguments: {/text/0: {matches: x}}, action: deny}
      - {tools: [echo], arguments: {texxt: {matches: x}}, action: deny}
      - {tools: [whoami], arguments: {text: {matches: x}}, action: deny}
`))
	said := expect.Exit(t, e.Run("doctor"), 0, `rule 3 tests the argument "texxt"`, "write text if", `rule 4 tests the argument "text"`).Stderr
	expect.OutputLacks(t, said, "rule 1", "rule 2")
}

func TestMisplacedRulesAreToldWhereTheyBelong(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for file, text := range map[string]string{
		"p.yaml": "name: p\nrules: [{action: deny}]\nupstreams: {k: {command: server}}\n",
		"p.toml": "[[rules]]\naction = 'deny'\n[targets.k]\ncommand = 'server'\n",
	} {
		expect.Exit(t, e.Run("--check", "--config", e.WriteFile(file, text)), 2, `"rules" at the top level`, "under `defaults`")
	}
}

func TestAVariableInARulesDirectoryIsReportedOnce(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Profile(`{name: p, upstreams: {k: {command: server, rules: [{arguments: {path: {under: ["${HOME}/src"]}}, action: deny}]}}}`)
	expect.Is(t, strings.Count(expect.Exit(t, e.Run("--check"), 2).Stderr, "not expanded"), 1)
}
