package approval

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestHostAnswersOnEveryFront(t *testing.T) {
	for action, capabilities := range map[string]string{"ask_host": forms, "ask": `{"elicitation":{"url":{}}}`} {
		t.Run(action, func(t *testing.T) {
			e := harness.Serving(t, asking(action))
			for i, way := range harness.Ways {
				c := e.ViaWith(way, way.String(), harness.Options{Capabilities: capabilities})
				wait := c.Start("f__echo", `{"text":"first"}`)
				w := awaitWaiting(t, e, 1)[0]
				expect.Is(t, fmt.Sprintln(w.Upstream, w.Tool, w.Agent, w.Transport, w.Rule), fmt.Sprintln("f echo", c.Agent, way.Transport, 2))
				expect.OutputContains(t, w.Text, `"text": "first"`, "be careful")
				expect.Is(t, sent(e, "echo"), i)
				e.OK("approve", w.ID)
				expect.Is(t, wait().Text, "first")

				// The answer was for one call, so the same one waits again.
				wait = c.Start("f__echo", `{"text":"first"}`)
				again := awaitWaiting(t, e, 1)[0]
				expect.Exit(t, e.Run("approve", w.ID), 1, "no call with the id")
				e.OK("approve", "--deny", again.ID)
				got := wait()
				if expect.Refusal(t, way.String(), got, "denied", "rule 2", "be careful"); c.MCP == nil {
					expect.Is(t, got.Exit, 3)
				} else {
					expect.Is(t, len(c.MCP.Received("elicitation/create")), 0)
				}
				expect.Is(t, sent(e, "echo"), i+1)
				expectAudit(t, e, c.Agent, "success 2 host_allowed", "policy_denied 2 host_refused")
			}
		})
	}
}

func TestShellIsToldWhatItWaitsFor(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	e.EachWay(t, []harness.Way{harness.BySocket, harness.ByBridge}, func(t *testing.T, c *harness.Caller) {
		p := c.Launch("call", "f", "echo", "text=hi", "--text")
		id := awaitWaiting(t, e, 1)[0].ID
		p.AwaitStderr(id)
		e.OK("approve", id)
		r := expect.Exit(t, p.Wait(), 0, "waiting", "echo", "sluice approve")
		expect.Is(t, r.Stdout, "hi\n")
		expect.Is(t, strings.Count(r.Stderr, "\n"), 1)
		expectAudit(t, e, c.Agent, "success 2 host_allowed")
	})
	expect.Is(t, len(e.Find("*.notice")), 0)
}

func TestClientIsToldWhatItWaitsForAndProgressKeepsRising(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	e.EachWay(t, harness.MCPWays, func(t *testing.T, c *harness.Caller) {
		meta := `"_meta":{"progressToken":"p"}`
		if c.Way.Revision == harness.Modern {
			meta = `"_meta":{"progressToken":"p","io.modelcontextprotocol/logLevel":"info"}`
		}
		call := c.MCP.StartCall("f__progress", `{"steps":2,"text":"going"}`, meta)
		id := awaitWaiting(t, e, 1)[0].ID
		expect.OutputContains(t, c.MCP.Await("notifications/message").Get("params", "data"), "sluice approve", id)
		expect.OutputContains(t, c.MCP.Await("notifications/progress").Get("params", "message"), "sluice approve", id)
		e.OK("approve", id)
		expect.Is(t, call.Wait().Text(), "going")
		last, all := 0, c.MCP.Received("notifications/progress")
		for _, m := range all {
			now, _ := strconv.Atoi(m.Get("params", "progress"))
			if now <= last || m.Get("params", "progressToken") != "p" {
				t.Errorf("after progress %d came %v", last, m)
			}
			last = now
		}
		expect.Is(t, all[len(all)-1].Get("params", "message"), "going")
	})
}

func TestWaitingCallHoldsNothing(t *testing.T) {
	e := harness.Serving(t, asking("ask_host", "concurrency: serial"))
	c := e.Connect(harness.Options{}, "--agent", "a")
	call := c.StartCall("f__echo", `{"text":"late"}`)
	id := awaitWaiting(t, e, 1)[0].ID
	expect.Is(t, e.StartCount(), 0)

	// A later request of the session goes ahead, and the worker that served it can stop.
	c.Text("f__pid", "")
	e.OK("restart", "f")
	e.AwaitServers()
	e.OK("approve", id)
	expect.Is(t, call.Wait().Text(), "late")
	expectAudit(t, e, "a", "success 1", "success 2 host_allowed")
}

func TestLiveHintsAskAfterTheWorkerIsReleased(t *testing.T) {
	e := harness.Configured(t, `f: {args: [-tools-file, {{work}}/tools, {{ledger}}], concurrency: serial, idle_timeout_seconds: 0.2, rules: [{writes: true, action: ask_host}]}`)
	e.WriteFile("tools", `{"name":"tidy","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}}`+"\n")
	e.Serve()
	wait := e.Via(harness.BySocket, "a").Start("f__tidy", "")
	id := awaitWaiting(t, e, 1)[0].ID
	expect.Is(t, e.StartCount(), 1) // only the server could say that it writes
	e.AwaitServers()                // a leased worker is never idle
	expect.Is(t, sent(e, "tidy"), 0)
	e.OK("approve", id)
	expect.Is(t, wait().Text, "tidy")
	expectAudit(t, e, "a", "success 1 host_allowed")
}

func TestNobodyIsAskedAboutAToolThatIsKnownNotToExist(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	e.OK("list", "f")
	expect.Exit(t, e.Run("call", "f", "ecko", "--args", "{}"), 1, "did you mean echo")
}

func TestReloadToDenyBeatsAnApproval(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	wait := e.Via(harness.LegacyHTTP, "a").Start("f__echo", "")
	id := awaitWaiting(t, e, 1)[0].ID
	reload(e, `f: {args: [-era, both, {{ledger}}], rules: [{action: deny, reason: not today}]}`)
	e.OK("approve", id)
	expect.Refusal(t, "the call", wait(), "not today")
	expect.Is(t, sent(e, "echo"), 0)
	expectAudit(t, e, "a", "policy_denied 1 host_allowed")
}

func TestQueuedCallIsAskedAboutAfterAReload(t *testing.T) {
	e := harness.Serving(t, `f: {args: [{{ledger}}], concurrency: serial}`)
	c := e.Via(harness.LegacyHTTP, "a")
	gate, open := e.Gate("gate")
	first := c.Start("f__wait", gate)
	e.AwaitCalls("wait", 1)
	second := c.Start("f__echo", `{"text":"hi"}`)
	e.AwaitActiveCalls("f", 2)
	reload(e, `f: {args: [{{ledger}}], concurrency: serial, rules: [{tools: [echo], action: ask}]}`)
	open()
	expect.Is(t, first().Text, "gate")
	id := awaitWaiting(t, e, 1)[0].ID
	c.Text("f__pid", "") // it has given up its slot
	expect.Is(t, sent(e, "echo"), 0)
	e.OK("approve", id)
	expect.Is(t, second().Text, "hi")
	expectAudit(t, e, "a", "success 0", "success 0", "success 1 host_allowed")
}

func TestCancellingEndsTheWait(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	for _, way := range harness.Ways {
		c := e.ViaWith(way, way.String(), harness.Options{Capabilities: forms})
		var cancel func()
		if c.MCP != nil {
			cancel = c.MCP.StartCall("f__echo", "").Cancel
		} else {
			p := c.Launch("call", "f", "echo")
			cancel = func() { p.Signal(os.Kill) }
		}
		id := awaitWaiting(t, e, 1)[0].ID
		cancel()
		expectAudit(t, e, c.Agent, "cancelled 2 unanswered")
		expect.Exit(t, e.Run("approve", id), 1, "no call with the id")
	}
	expect.Is(t, e.StartCount(), 0)
}

// The wait outlasts the first pings of the watch for a frozen daemon.
func TestTimeoutEndsTheWaitAsARefusal(t *testing.T) {
	e := harness.Serving(t, asking("ask_host", "call_timeout_seconds: 0.1"))
	ways := []harness.Way{harness.BySocket, harness.ByBridge}
	var calls []*harness.Process
	for _, way := range ways {
		calls = append(calls, e.Via(way, way.String()).Launch("call", "f", "echo", "--timeout", "2"))
	}
	for i, way := range ways {
		expect.ExitWithNoOutput(t, calls[i].Wait(), 3, "nobody answered within 2s")
		expectAudit(t, e, way.String(), "policy_denied 2 unanswered")
	}
	expect.Is(t, len(listWaiting(t, e)), 0)
}

func TestStopEndsEveryWaitAndNothingIsSentAgain(t *testing.T) {
	e := harness.Serving(t, asking("ask_host"))
	var waits []func() harness.Outcome
	for _, way := range harness.Ways {
		waits = append(waits, e.ViaWith(way, way.String(), harness.Options{Capabilities: forms}).Start("f__echo", ""))
	}
	awaitWaiting(t, e, len(waits))
	e.OK("stop")
	for i, way := range harness.Ways {
		expect.Refusal(t, way.String(), waits[i](), "stopped while the call waited for approval")
		expectAudit(t, e, way.String(), "shutdown 2 unanswered")
	}
	expect.Is(t, e.StartCount(), 0)
}

func TestSessionlessClientWaitsForTheHost(t *testing.T) {
	e := harness.Serving(t, asking("ask_host", harness.SharedFields))
	c := e.HTTP("/mcp/f?agent=a", harness.Options{Revision: harness.Modern, Capabilities: forms})
	call := c.StartCall("elicit", "")
	e.OK("approve", awaitWaiting(t, e, 1)[0].ID)
	// The server's own question then takes a second request, which the approval covers.
	state := call.Wait().Get("result", "requestState")
	reply := c.Call("elicit", "", retry(state, "question", `{"action":"accept","content":{"name":"kiwi"}}`))
	expect.OutputContains(t, reply.Text(), "kiwi")
	expectAudit(t, e, "a", "success 2 host_allowed")
}

func TestWaitingCallsAreBoundedOnEachFront(t *testing.T) {
	const limit = 128
	e := harness.Serving(t, asking("ask_host"))
	c := e.Connect(harness.Options{}, "f")
	for range limit {
		c.StartCall("echo", "")
	}
	awaitWaiting(t, e, limit)
	expect.Failure(t, c.Call("echo", ""), "limit of 128", "sluice approve")
	c.Text("pid", "")
	wait := e.Via(harness.BySocket, "other").Start("f__echo", `{"text":"hi"}`)
	e.OK("approve", awaitWaiting(t, e, limit+1)[limit].ID)
	expect.Is(t, wait().Text, "hi")
	c.Close()
	awaitWaiting(t, e, 0)
}
