//go:build servers

package rules

import (
	"os"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestTheFilesystemServerWritesOnlyUnderTheRulesDirectory(t *testing.T) {
	e := harness.WithProfile(t, `
		name: test
		http: false
		defaults: {command: {{tool "node"}}, args: [{{tool "mcp-server-filesystem"}}, {{work}}], cwd: {{work}}}
		upstreams:
		  open: {}
		  guarded:
		    rules:
		      - {tools: [write_file], arguments: {path: {under: [{{work}}/src]}}, action: allow}
		      - {writes: true, action: deny, reason: only in src}`)
	e.MakeDirs("src/a/b", "src-evil", "out")
	harness.Symlink(t, "../out", e.Path("src/exit"))
	harness.Symlink(t, "../out", e.Path("src/caf\u00e9"))
	harness.Symlink(t, "a/b", e.Path("src/down"))
	write := func(upstream, path string) harness.Result {
		return e.Run("call", upstream, "write_file", "path="+path, "content=kiwi")
	}

	for _, name := range []string{"new", "$id.tsx", "日本語", "down/new"} {
		expect.Exit(t, write("guarded", e.Work+"/src/"+name), 0)
		expect.Is(t, e.ReadFile("src/"+name), "kiwi")
	}
	// Without the rule, the server really takes each of these paths out of src.
	for path, written := range map[string]string{
		e.Work + "/src-evil/1":           "src-evil/1",
		e.Work + "/src/../out/2":         "out/2",
		e.Work + "/src/exit/3":           "out/3",
		e.Work + "/src/down/../../out/4": "out/4",
		e.Work + "/src/cafe\u0301/5":     "out/5",
		"out/6":                          "out/6",
	} {
		expect.Exit(t, write("guarded", path), 3, "rule ")
		if _, err := os.Stat(e.Path(written)); err == nil {
			t.Errorf("%s was written", written)
		}
		expect.Exit(t, write("open", path), 0)
		expect.Is(t, e.ReadFile(written), "kiwi")
	}

	listed := e.OK("list", "guarded")
	expect.OutputContains(t, listed, "write_file(", "read_text_file(")
	expect.OutputLacks(t, listed, "move_file(", "edit_file(")
}
