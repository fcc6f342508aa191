package policy

import (
	"fmt"
	"strings"
	"testing"
)

// hundredRules has twenty rules of each kind, and none matches the calls below, so that all are tried.
func hundredRules(dir string) Rules {
	var list []Rule
	for i := range 20 {
		list = append(list,
			Rule{Agents: []string{fmt.Sprint("agent", i), "codex"}, Writes: new(true), Action: Deny},
			Rule{Transports: []string{"file_bridge", "unix"}, Tools: globs(fmt.Sprintf("send%d_*", i), "*_mail"), Action: AskHost},
			Rule{Tools: globs("query"), Arguments: matching("sql", fmt.Sprintf(`(?i)\b(drop|truncate)\s+t%d\b|\balter\b`, i)), Action: Deny},
			Rule{Tools: globs(fmt.Sprintf("read%d_*", i)), Arguments: pathUnder(dir), Action: Allow},
			Rule{Writes: new(true), Action: Ask},
		)
	}
	return Rules{List: list}
}

func BenchmarkDecide(b *testing.B) {
	top := tree(b)
	hundred := hundredRules(top + "/src")
	for _, c := range []struct {
		name            string
		rules           Rules
		tool, arguments string
	}{
		{"no rules", Rules{}, "echo", `{"text":"hi"}`},
		{"no argument is read", hundred, "echo", `{"text":"hi"}`},
		{"20 expressions", hundred, "query", `{"sql":"select name from users where id = 7","limit":10}`},
		{"20 expressions on 1 MB", hundred, "query", `{"sql":"` + strings.Repeat("select name from users; ", 1<<20/24) + `"}`},
		{"1 MB beside the argument", hundred, "query", `{"sql":"select 1","data":"` + strings.Repeat("x", 1<<20) + `"}`},
		{"a path", hundred, "read7_file", pathArgument(top + "/out/file")},
	} {
		b.Run(c.name, func(b *testing.B) {
			call := Call{Agent: "cli", Transport: "unix", Tool: c.tool, Listed: true, Arguments: []byte(c.arguments)}
			b.ReportAllocs()
			for b.Loop() {
				if d, err := c.rules.Decide(call); d.Rule != 0 || err != nil {
					b.Fatal(d.Why())
				}
			}
		})
	}
}
