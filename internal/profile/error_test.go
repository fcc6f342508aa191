package profile

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// refusal is a profile with one fault. A ‸ marks where it must be reported.
type refusal struct{ text, says string }

func (r refusal) check(t *testing.T, src Source) {
	t.Helper()
	before, after, marked := strings.Cut(r.text, "‸")
	for _, eol := range []string{"\n", "\r\n"} {
		_, err := Parse(src, []byte(strings.ReplaceAll(before+after, "\n", eol)))
		invalid, ok := errors.AsType[*Error](err)
		if !ok || len(invalid.Problems) != 1 || !strings.Contains(err.Error(), r.says) {
			t.Errorf("%q: want one problem that says %q, got: %v", r.text, r.says, err)
			return
		}
		line := before[strings.LastIndex(before, "\n")+1:]
		place := fmt.Sprintf("%s:%d:%d: ", src.Path, 1+strings.Count(before, "\n"), 1+len([]rune(line)))
		if marked && !strings.HasPrefix(err.Error(), place) {
			t.Errorf("%q: want it at %s got: %v", r.text, place, err)
			return
		}
	}
}

func TestProfileRefusals(t *testing.T) {
	const one = "upstreams: {a: {command: srv}}\n"
	for _, r := range []refusal{
		{"‸" + one, "`name` is required, for example"},
		{"‸name: p\n", "`upstreams` is required"},
		{"name: p\nupstreams:\n", "`upstreams` is required"},
		{"name: p\nupstreams: ‸[a]\n", "must be a mapping"},
		{"‸- a\n", "a profile is a mapping"},
		{"name: ‸My_Name\n" + one, "lowercase letters, digits and hyphens"},
		{"name: ‸../x\n" + one, "lowercase letters"},
		{"name: ‸" + strings.Repeat("x", MaxNameLength+1) + "\n" + one, "1 to 128"},
		{server + "‸prot: 1\n", `did you mean "port"?`},
		{server + "‸name: q\n", `duplicate key "name"; the first is on line 1`},
		{server + "host: ‸0.0.0.0\n", "loopback"},
		{server + "host: ‸localhost.example\n", "loopback"},
		{server + "host: ‸'::'\n", "loopback"},
		{server + "port: ‸0\n", "from 1 to 65535"},
		{server + "port: ‸65536\n", "from 1 to 65535"},
		{server + "port: ‸80.5\n", "whole number"},
		{server + "port: ‸nan\n", "whole number"},
		{server + "http: ‸maybe\n", "true or false"},
		{server + "max_workers: ‸0\n", "from 1 to"},
		{server + "bridges: ‸/b\n", "must be a list"},
		{server + "bridges: [‸'']\n", "empty"},
		{server + "runtime_log_path: ‸${HOME}/x\n", "not expanded"},
		{server + "version: ‸2\nnovelty: 1\n", "upgrade sluice"},
		{server + "  b: {command: b}\ndefaults: {‸read_onli: true}\n", `did you mean "read_only"?`},
		{server + "    concurrency: serial\ndefaults: {concurrency: ‸fast}\n", "expected one of serial, parallel"},
		{server + "‸---\nname: q\n", "second YAML document"},
		{server + "‸\targs: []\n", "tab"},
		{server + "    description: é ‸\xff\n", "not UTF-8"},
		{"\xff\xfen\x00", "UTF-16"},
		{"[targets.a]\ncommand = 'a'\n", "must end in .toml"},
		{server + "    cwd: \"C:\\Users\"\n", "single quotes"},
		{server + "    pass_env: [*]\n", "quote a value that starts with *"},
		{top + "  ‸Docs: {command: a}\n", "start with a lowercase letter"},
		{top + "  ‸1a: {command: a}\n", "start with a lowercase letter"},
		{top + "  ‸a.b: {command: a}\n", "hold only"},
		{top + "  ‸a__b: {command: a}\n", "must not hold __"},
		{top + "  ‸a_: {command: a}\n", "end in _"},
		{top + "  ‸a: {args: []}\n", "`command` is required"},
		{top + "  a: ‸srv\n", "must be a mapping"},
		{top + "  a: {command: ‸''}\n", "must name an executable"},
		{top + "  a: {command: ‸npx -y srv}\n", "its arguments in `args`"},
		{top + "  a: {command: ‸[npx, srv]}\n", "not a list"},
		{top + "  a: {command: ‸'${HOME}/srv'}\n", "not expanded"},
		{top + "  a: {url: ‸'127.0.0.1/mcp'}\n", "must be an http or https URL"},
		{server + "qualifiers: {q: ‸{}}\n", "needs `tools`"},
		{server + "qualifiers: {q: {surface: ‸abc}}\n", "64 lowercase hex"},
		{server + "qualifiers: {q: {tools: [t], probes: [‸{arguments: {}}]}}\n", "needs `call`"},
		{server + "qualifiers: {q: {tools: [t], probes: [{call: t, arguments: ‸[1]}]}}\n", "must be a mapping"},
		{server + "qualifiers: {q: {tools: [t], probes: [{call: t, arguments: {n: ‸.inf}}]}}\n", "no such number"},
		{server + "qualifiers: {‸context7-readonly-v3: {tools: [t]}}\n", "built in"},
	} {
		r.check(t, yamlSource)
	}
}

func TestUpstreamRefusals(t *testing.T) {
	const input = "inputs: {workspace: {allowed_roots: [/w]}}"
	roots := func(root string) string {
		return "args: ['{workspace}'], inputs: {workspace: {allowed_roots: [‸'" + root + "']}}"
	}
	for fields, says := range map[string]string{
		"description: é, ‸agrs: []":      `upstreams.a: unknown field "agrs"; did you mean "args"?`,
		"‸command: again":                "duplicate key",
		"transport: ‸sse":                "expected one of stdio",
		"args: ‸-y":                      "must be a list",
		"args: [‸'--key=${KEY}']":        "not expanded in arguments",
		"args: [‸{workspace}]":           "quote text that starts with {",
		`args: [‸"a\0"]`:                 "NUL",
		"cwd: ‸~other/x":                 "cannot expand",
		"env: ‸[A]":                      "must be a mapping",
		"env: {A: ‸'${B:-c}'}":           "${NAME}",
		"env: {‸'A B': c}":               "a variable's name",
		"pass_env: [‸'AWS_*']":           `"*" alone`,
		"protocol: ‸moden":               `did you mean "modern"?`,
		"execution: ‸wsl":                `did you mean "wsl-windows"?`,
		"call_timeout_seconds: ‸3601":    "from 0 to 3600",
		"call_timeout_seconds: ‸30s":     "without a unit",
		"idle_timeout_seconds: ‸-1":      "from 0 to 86400",
		"idle_timeout_seconds: ‸86401":   "from 0 to 86400",
		"startup_timeout_seconds: ‸0":    "more than 0",
		"failure_threshold: ‸0":          "from 1 to 100",
		"crash_threshold: ‸101":          "from 1 to 100",
		"read_only: ‸1":                  "true or false",
		"allow_tools: ‸search":           "must be a list",
		"deny_tools: [‸'']":              "empty",
		"wsl_path_arguments: ‸{t: [/p]}": "needs `execution: wsl-windows`",

		"execution: wsl-windows, wsl_path_arguments: {t: [‸p]}":     "JSON Pointer",
		"execution: wsl-windows, wsl_path_arguments: {t: [‸/a~2b]}": "JSON Pointer",

		"shareable: ‸true":                                      "needs a `qualifier`",
		"qualifier: ‸docs-v1":                                   "needs `shareable: true`",
		"shareable: true, qualifier: ‸docs-v2":                  `did you mean "docs-v1"?`,
		"shareable: true, qualifier: ‸context7-readonly-v3":     "for the key context7 only",
		"shareable: ‸true, qualifier: docs-v1, pass_env: ['*']": "cannot be shared",

		"shareable: ‸true, qualifier: docs-v1, args: ['{workspace}'], " + input: "cannot be shared",

		input:                    `needs the argument "{workspace}"`,
		"args: [‸'{workspace}']": "needs `inputs.workspace`",
		"args: ['{workspace}', ‸'{workspace}'], " + input: "only one argument",
		"args: [‸'--dir={workspace}'], " + input:          "a whole argument",
		"args: [‸'{workspace|workspace}'], " + input:      "twice",
		"inputs: {‸project: {}}":                          "expected one of workspace",

		"args: ['{workspace}'], inputs: {workspace: ‸{allowed_roots: []}}":                    "at least one directory",
		"args: ['{workspace}'], inputs: {workspace: {type: ‸file, allowed_roots: [/w]}}":      "directory",
		"args: ['{workspace}'], inputs: {workspace: {required: ‸false, allowed_roots: [/w]}}": "must be true",

		roots("src"):     "starts with /",
		roots("$HOME"):   "${NAME}",
		roots("/a/../b"): "cannot hold ..",
		roots("/a/b*"):   "whole segment",
	} {
		refusal{"qualifiers: {docs-v1: {tools: [t]}}\n" + top + "  a: {command: srv, " + fields + "}\n", says}.check(t, yamlSource)
	}
}

func TestTOMLRefusals(t *testing.T) {
	const one = "[targets.a]\ncommand = 'a'\n"
	for _, r := range []refusal{
		{"", "`targets` is required"},
		{"‸port = 1\n" + one, `unknown field "port"`},
		{one + "‸readonly = true\n", `did you mean "read_only"?`},
		{one + "read_only = ‸'sure'\n", "true or false"},
		{one + "‸command = 'b'\n", "duplicate key"},
		{one + "[targets.‸a]\n", "duplicate key"},
		{one + "env = {}\n[targets.a.‸env]\n", "duplicate key"},
		{one + "idle_timeout_seconds = 1\nidle_timeout_minutes = ‸1\n", "keep one"},
		{one + "idle_timeout_minutes = ‸-1\n", "from 0 to"},
		{one + "args = [\n  'é', ‸'${A}',\n]\n", "not expanded"},
		{"[targets.‸'a b']\ncommand = 'a'\n", "hold only"},
		{one + "cwd = \"C:\\Users\"\n", "single quotes"},
		{one + "cwd = ‸“here”\n", "straight quotes"},
		{one + "cwd = ‸here\n", "straight quotes"},
		{one + "args = ['a'", "not valid TOML"},
	} {
		r.check(t, tomlSource)
	}
}

func TestPastedTextIsNamedAsTheCause(t *testing.T) {
	for text, says := range map[string]string{
		"```yaml\n" + server + "```\n": "remove the ``` lines",
		"name:\u00a0p\nupstreams:\n":   ":1:6: this is a no-break space",
	} {
		for _, src := range []Source{yamlSource, tomlSource} {
			if _, err := Parse(src, []byte(text)); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func TestAllProblemsInOneRunInFileOrder(t *testing.T) {
	_, err := Parse(yamlSource, []byte("upstreams:\n  a: {comand: x}\n  B: {command: x, concurrency: y}\nport: 0\n"))
	var places []string
	for line := range strings.Lines(err.Error()) {
		places = append(places, strings.TrimPrefix(strings.Fields(line)[0], yamlSource.Path))
	}
	equal(t, err.Error(), places, []string{":1:1:", ":2:3:", ":2:7:", ":3:3:", ":3:32:", ":4:7:"})
}

func TestADuplicateKeyAboveASyntaxErrorIsReported(t *testing.T) {
	_, err := Parse(tomlSource, []byte("[targets.a]\n[targets.a]\ncommand = here\n"))
	if err == nil || !strings.Contains(err.Error(), `:2:10: duplicate key "a"`) || !strings.Contains(err.Error(), ":3:11: not valid TOML") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsNeverHoldAnEnvValue(t *testing.T) {
	for src, texts := range map[Source][]string{
		yamlSource: {
			"env: {A: '${hunter2'}", "env: {A: [hunter2]}", "env: {A: {hunter2: 1}}", "env: [A=hunter2]", "env: A=hunter2",
			"env: {A=hunter2}", "env: {A:hunter2}", "env: {A hunter2}", "env: {A: *hunter2}", "env: {A: !hunter2 x}",
			"env: {A: !h!hunter2 x}", `env: {A: "hunter2\q"}`, `env: {A: "hunter2}`, "env: {A: hunter2, A: hunter2}",
			"env:\n    A=hunter2: x", "env:\n      A: @hunter2", "env:\n      A: hunter2: x", "pass_env: [A=hunter2]",
			"env:\n      A: {hunter2, hunter2}",
		},
		tomlSource: {
			"env.A = hunter2", `env.A = "hunter2`, `env.A = "hunter2\q"`, "env.A = 12hunter2", "env.A = ['hunter2']",
			"env = 'A=hunter2'", "env = {A = 'hunter2', A = 'hunter2'}", "env.A = '${hunter2'", "env.A = 'x' hunter2",
		},
	} {
		prefix := server + "    "
		if src.TOML() {
			prefix = "[targets.a]\ncommand = 'a'\n"
		}
		for _, text := range texts {
			if _, err := Parse(src, []byte(prefix+text+"\n")); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

// Memory stands in for time, which a busy machine would distort.
func TestOversizedProfilesAreRefusedCheaply(t *testing.T) {
	bomb := "l0: &l0 [x, x]\n"
	merges := "m0: &m0 {a: 1}\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i, i-1)
		merges += fmt.Sprintf("m%d: &m%[1]d {<<: [*m%d, *m%[2]d]}\n", i, i-1)
	}
	var many strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&many, "  u%d:\n", i)
	}
	for _, c := range []struct {
		src        Source
		text, says string
	}{
		{yamlSource, bomb, "aliases expand"},
		{yamlSource, merges, "aliases expand"},
		{yamlSource, "a: &a [*a]", "contains it"},
		{yamlSource, "a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than"},
		{yamlSource, "a: " + strings.Repeat("[", 500_000), "depth"},
		{yamlSource, strings.Repeat("- ", 400_000), "depth"},
		{yamlSource, "defaults: {command: a, args: [" + strings.Repeat("x,", 5000) + "]}\n" + top + many.String(), "past the limit"},
		{yamlSource, top + many.String(), "and 4800 more problems"},
		{yamlSource, server + strings.Repeat("#", MaxProfileBytes), "larger than the limit"},
		{tomlSource, "a = " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than"},
		{tomlSource, "a = " + strings.Repeat("[", 500_000), "nest"},
		{tomlSource, strings.Repeat("a.", 400_000) + "a = 1", "nested more than"},
		{tomlSource, "[" + strings.Repeat("a.", 400_000) + "a]", "nested more than"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse(c.src, []byte(c.text))
		runtime.ReadMemStats(&after)
		if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), c.says) || spent > 200 {
			t.Errorf("%.30q: after %d MiB: %.200v", c.text, spent, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyYAML, false)
	f.Add(everyTOML, true)
	f.Fuzz(func(t *testing.T, text string, toml bool) {
		src := yamlSource
		if toml {
			src = tomlSource
		}
		p, err := Parse(src, []byte(text))
		if _, ours := errors.AsType[*Error](err); ours {
			return
		}
		if err != nil || len(p.Upstreams) == 0 {
			t.Fatalf("got %v, %v", p, err)
		}
		for _, u := range p.Upstreams {
			if _, err := u.Launch(nil, Context{}, nil, "/w"); err != nil && len(u.References()) == 0 {
				t.Fatalf("a valid upstream cannot be launched: %v", err)
			}
		}
	})
}
