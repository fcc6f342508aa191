package approval

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestApproveStartsNoDaemon(t *testing.T) {
	e := harness.Configured(t, asking("ask"))
	expect.Is(t, e.OK("approve", "--json"), "[]\n")
	expect.ExitWithNoOutput(t, e.Run("approve"), 0, "No call is waiting")
	expect.ExitWithNoOutput(t, e.Run("approve", "abcdef"), 1, "no call is waiting")
	expect.ExitWithNoOutput(t, e.Run("approve", "--deny"), 2, "ID")
	expect.ExitWithNoOutput(t, e.Run("approve", "--json", "abcdef"), 2, "--show")
	expect.Is(t, len(e.Processes()), 0)
}

func TestApproveShowsEachCallAsSafeTextAndAsks(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	c := e.Via(harness.LegacyHTTP, "a")
	long := strings.Repeat("x", 20_000) + "the-end"
	var waits []func() harness.Outcome
	for i, arguments := range []string{`{"text":"one"}`, `{"text":"hush-hush\u001b[2J\u200b"}`, `{"pad":"` + long + `","text":"three"}`} {
		waits = append(waits, c.Start("f__echo", arguments))
		awaitWaiting(t, e, i+1)
	}

	// With no input it only lists.
	r := expect.Exit(t, e.Run("approve"), 0, "It still waits", "--show")
	expect.OutputContains(t, r.Stdout, `"text": "one"`, `"text": "hush-hush\u001b[2J\u200b"`, `"text": "three"`, "more bytes of this argument are not shown")
	expect.OutputLacks(t, r.Stdout+r.Stderr, "\x1b", "\u200b", "the-end")
	third := awaitWaiting(t, e, 3)[2].ID
	expect.OutputContains(t, e.OK("approve", "--show", third), long)

	e.WithStdin("y\nn\n\n").OK("approve")
	expect.Is(t, waits[0]().Text, "one")
	expect.Refusal(t, "the second call", waits[1](), "denied")
	expect.Is(t, awaitWaiting(t, e, 1)[0].ID, third)

	e.OK("stop")
	stored := 0
	for _, file := range e.Find("*") {
		if data, err := os.ReadFile(file); err == nil && strings.HasPrefix(file, e.Home) {
			stored++
			expect.Lacks(t, file, string(data), "hush-hush", "the-end")
		}
	}
	if stored == 0 {
		t.Error("no file was searched")
	}
}

func TestApproveIsNotOfferedThroughABridgeOrOverHTTP(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	wait := e.Via(harness.ByBridge, "a").Start("f__echo", "")
	id := awaitWaiting(t, e, 1)[0].ID

	sandbox := e.WithEnv("SLUICE_BRIDGE_DIR=" + e.Path("bridge"))
	expect.ExitWithNoOutput(t, sandbox.Run("approve", id), 1, "on the host")
	expect.ExitWithNoOutput(t, sandbox.Run("approve", "--json"), 1, "on the host")
	for _, op := range []string{"waiting", "approve"} {
		request := e.WriteFile(op+".json", `{"version":1,"op":"`+op+`","arguments":{"id":"`+id+`","allow":true}}`)
		if err := os.Rename(request, e.Path(filepath.Join("bridge", "requests", op+".json"))); err != nil {
			t.Fatal(err)
		}
		var answer []byte
		harness.Eventually(t, "the bridge's answer", func() bool {
			answer, _ = os.ReadFile(e.Path(filepath.Join("bridge", "responses", op+".json")))
			return answer != nil
		})
		expect.OutputContains(t, string(answer), "a bridge offers only")
	}
	expect.Is(t, e.HTTP("/mcp", harness.Options{}).Request("approve", `{"id":"`+id+`","allow":true}`).Code(), -32601)

	e.OK("approve", "--deny", id)
	expect.Is(t, wait().Exit, 3)
}

func TestWithNoDaemonNobodyCanBeAsked(t *testing.T) {
	e := harness.Configured(t, asking("ask"))
	expect.ExitWithNoOutput(t, e.Run("call", "f", "echo", "--no-daemon"), 3, "--no-daemon", "sluice approve")
	expect.Is(t, e.StartCount(), 0)
	expectAudit(t, e, "cli", "policy_denied 2 unanswered")
}

const everyAction = `f: {args: [{{ledger}}], deny_tools: [crash], rules: [
	{agents: [guest], action: deny, reason: no guests},
	{tools: [echo], arguments: {text: {matches: '^safe'}}, action: allow},
	{tools: [echo], action: deny, reason: only safe words},
	{tools: [remember], action: ask},
	{tools: [recall], action: ask_host, reason: it is private}]}`

func TestDryRunSaysWhatWouldBeDecidedAndSendsNothing(t *testing.T) {
	e := harness.Serving(t, strings.ReplaceAll(everyAction, "\n\t", " "))
	for name, run := range map[string]func(args ...string) harness.Result{
		"socket":    e.Run,
		"bridge":    e.WithEnv("SLUICE_BRIDGE_DIR=" + e.Path("bridge")).Run,
		"no daemon": func(args ...string) harness.Result { return e.Run(append(args, "--no-daemon")...) },
	} {
		for _, c := range []struct {
			args, stdout, stderr string
			code                 int
		}{
			{"pid", "allow: no rule matches\n", "", 0},
			{"echo text=safe", `allow: rule 2 is the first that matches, by tools, argument "text"` + "\n", "", 0},
			{`echo --args {"text":"risky"}`, "deny: rule 3 is the first that matches, by tools (only safe words)\n", "only safe words", 3},
			{"remember text=x", "ask: rule 4 is the first that matches, by tools\n", "", 0},
			{"recall", "ask_host: rule 5 is the first that matches, by tools (it is private)\n", "", 0},
			{"pid --agent guest", `deny: tool "pid" is refused by policy: rule 1 denies the call: no guests` + "\n", "no guests", 3},
			{"crash", `deny: tool "crash" is refused by policy: it is in deny_tools; to allow it, remove it from deny_tools in the profile` + "\n", "deny_tools", 3},
			{"ecko", "", "did you mean echo", 1},
		} {
			r := run(append([]string{"call", "--dry-run", "f"}, strings.Fields(c.args)...)...)
			if r.Code != c.code || r.Stdout != c.stdout || !strings.Contains(r.Stderr, c.stderr) {
				t.Errorf("%s, %s: exit %d with %q and %q", name, c.args, r.Code, r.Stdout, r.Stderr)
			}
		}
	}
	expect.Is(t, len(e.Ledger("ledger").Received("tools/call")), 0)
	expect.Is(t, len(e.Audit()), 0)
}

// The schema that types a pair is looked up first, which must not be judged as a call with no arguments.
func TestPairsAreJudgedOnceTheyAreArguments(t *testing.T) {
	e := harness.Serving(t, strings.ReplaceAll(everyAction, "\n\t", " "))
	expect.Is(t, e.OK("call", "f", "echo", "text=safe", "--text"), "safe\n")
	expect.Exit(t, e.Run("call", "f", "echo", "text=risky"), 3, "only safe words")
	expect.Exit(t, e.Run("call", "f", "echo", "text=safe", "--agent", "guest"), 3, "no guests")
	expectAudit(t, e, "cli", "success 2", "policy_denied 3")
	expectAudit(t, e, "guest", "policy_denied 1")
	expect.OutputLacks(t, e.OK("audit"), "safe", "risky")
}

func TestPairsThatAreRefusedOrAskedAboutStartNoServerWhoseToolsAreCached(t *testing.T) {
	e := harness.Serving(t, strings.ReplaceAll(everyAction, "\n\t", " "))
	e.OK("list", "f")
	e.OK("restart", "f")
	e.AwaitServers()
	expect.Exit(t, e.Run("call", "f", "echo", "text=risky"), 3, "only safe words")
	expect.Exit(t, e.Run("call", "f", "echo", "text=safe", "--dry-run"), 0)
	call := e.Start("call", "f", "remember", "text=5")
	w := awaitWaiting(t, e, 1)[0]
	expect.OutputContains(t, w.Text, `"text": "5"`)
	expect.Is(t, e.StartCount(), 1)
	e.OK("approve", w.ID)
	expect.Exit(t, call.Wait(), 0)
	expect.Is(t, e.AwaitCalls("remember", 1).Get("params", "arguments"), `{"text":"5"}`)
	expectAudit(t, e, "cli", "policy_denied 3", "success 4 host_allowed")
}
