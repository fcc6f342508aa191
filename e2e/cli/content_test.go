package cli

import (
	"os"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestResourcesAndPromptsFromAShell(t *testing.T) {
	e := harness.WithEntries(t, harness.FaultEntry("f", ""), harness.FaultEntry("m", "-era modern -scheme other"))
	expect.Is(t, e.OK("resources"), "f\tfault://note\nf\tfault://items/{id}\nm\tother://note\nm\tother://items/{id}\n")
	expect.Is(t, e.OK("prompts", "m"), "m\tgreet(name?)\n")
	expect.Equal(t, "prompts as JSON", harness.Decode[[]struct {
		Upstream string `json:"upstream"`
		Name     string `json:"name"`
	}](t, e.OK("prompts", "f", "--json"))[0].Upstream, "f")

	expect.Is(t, e.OK("read", "f", "fault://items/PRIVATE", "--text"), "content of items/PRIVATE\n")
	expect.OutputContains(t, e.OK("read", "m", "other://note"), `"contents"`, "content of note")
	e.WriteFile("name.txt", "\ufeffPRIVATE")
	expect.OutputContains(t, e.OK("prompt", "m", "greet", "name@=name.txt", "--text"), " PRIVATE")
	expect.Exit(t, e.Run("read", "f", "fault://absent"), 1, "not found")
	expect.Exit(t, e.Run("read", "m", "other://ask"), 1, "elicitation")
	expect.Exit(t, e.Run("prompt", "f", "greet", "name:=5"), 2, "key=value")
	expect.Exit(t, e.Run("resources", "absent"), 1, "absent")

	var recorded []string
	for _, line := range e.Audit() {
		recorded = append(recorded, strings.TrimSpace(line.Operation+" "+line.Outcome+" "+line.Tool))
	}
	expect.Equal(t, "the audit log", recorded, []string{
		"resources success", "prompts success", "prompts success", "read success", "read success", "prompt success greet",
		"read upstream_error", "read upstream_error", "resources invalid_tool",
	})
	expect.OutputLacks(t, e.OK("audit"), "PRIVATE")
	expect.Is(t, strings.Count(e.OK("audit", "--operation", "read"), "\n"), 4)
}

func TestBridgeGivesNoResourcesOfAnUpstreamWithAPolicy(t *testing.T) {
	e := harness.WithEntries(t, harness.FaultEntry("open", ""), harness.FaultEntry("guarded", "", "read_only: true"))
	sandbox := e.WithEnv("SLUICE_BRIDGE_DIR=" + e.Path(".sluice-bridge"))
	sandbox.OK("daemon", "start")
	expect.Is(t, sandbox.OK("read", "open", "fault://note", "--text"), "content of note\n")
	expect.Is(t, sandbox.OK("prompts"), "open\tgreet(name?)\n")
	for _, args := range [][]string{{"resources", "guarded"}, {"prompts", "guarded"}, {"read", "guarded", "fault://note"}, {"prompt", "guarded", "greet"}} {
		expect.Exit(t, sandbox.Run(args...), 3, "has a policy")
	}
	expect.Is(t, len(e.Ledger("guarded")), 0)
	expect.Is(t, e.OK("read", "guarded", "fault://note", "--text"), "content of note\n")
}

func TestArgumentFromAFileIsReadByTheCommand(t *testing.T) {
	e := harness.WithEntries(t, harness.FaultEntry("f", ""))
	e.WriteFile("note.txt", "\ufeffline one\r\nkey=two\n")
	expect.Is(t, e.OK("call", "f", "echo", "text@=note.txt", "--text"), "line one\r\nkey=two\n")
	expect.Is(t, e.WithStdin("piped").OK("call", "f", "echo", "text@=-", "--text"), "piped\n")
	expect.Exit(t, e.Run("call", "f", "echo", "text@=absent.txt"), 2, "absent.txt")
	e.WriteFile("wide.txt", "\xff\xfea\x00")
	expect.Exit(t, e.Run("call", "f", "echo", "text@=wide.txt"), 2, "UTF-16")

	// A request that is written by hand must not make the daemon open the file.
	sandbox := e.WithEnv("SLUICE_BRIDGE_DIR=" + e.Path(".sluice-bridge"))
	sandbox.OK("daemon", "start")
	e.WriteFile(".sluice-bridge/requests/r.tmp", `{"version":1,"op":"call","tool":"f__raw","pairs":["text@=`+e.Path("note.txt")+`"]}`)
	e.Exec("mv", ".sluice-bridge/requests/r.tmp", ".sluice-bridge/requests/r.json")
	harness.Eventually(t, "the call arrives", func() bool { return len(e.Ledger("f").Calls("raw")) == 1 })
	expect.Field(t, e.Ledger("f").Calls("raw")[0], "params arguments text@", e.Path("note.txt"))
}

func TestRefusedPromptGetsAHint(t *testing.T) {
	t.Parallel()
	e := harness.WithEntries(t, harness.FaultEntry("f", ""))
	expect.Exit(t, e.Run("prompt", "f", "gret"), 1, "did you mean greet?")
	expect.Exit(t, e.Run("prompt", "f", "summarize"), 1, "`sluice prompts f` lists its prompts")

	// The command sends only text, so a request with a number is written by hand.
	e.WithEnv("SLUICE_BRIDGE_DIR="+e.Path(".sluice-bridge")).OK("daemon", "start")
	e.WriteFile(".sluice-bridge/requests/r.tmp", `{"version":1,"op":"prompt","upstream":"f","tool":"greet","arguments":{"name":5}}`)
	e.Exec("mv", ".sluice-bridge/requests/r.tmp", ".sluice-bridge/requests/r.json")
	answer := e.Path(".sluice-bridge/responses/r.json")
	harness.Eventually(t, "the answer arrives", func() bool { _, err := os.Stat(answer); return err == nil })
	expect.OutputContains(t, e.ReadFile(answer), `"hint":"usage: greet(name?)"`)
}
