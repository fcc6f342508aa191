package e2e

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestSubscriptionGetsAnotherWorkerByItself(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}]}`)
	c := e.HTTP("/mcp/f", harness.Options{})
	c.Listen("fault://note")
	e.OK("restart", "f")
	harness.Eventually(t, "a new worker is subscribed", func() bool { return len(e.Ledger("ledger").Received("resources/subscribe")) == 2 })
}

func TestSubscriptionIsNotDisturbedByAnothers(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}, -era, modern], `+sharedFields+`}`)
	e.HTTP("/mcp/f", harness.Options{}).Listen("fault://note")
	before := len(e.Ledger("ledger").Received("notifications/cancelled"))
	e.HTTP("/mcp/f", harness.Options{}).Listen("fault://items/1")
	expectSame(t, "listens cancelled", len(e.Ledger("ledger").Received("notifications/cancelled")), before)
}

func TestSharedChangeReachesAClientThatNeverListed(t *testing.T) {
	e := servingEnv(t, `f: {args: [-era, both], `+sharedFields+`}`)
	c := e.HTTP("/mcp/f?session=s", harness.Options{Revision: harness.Modern})
	c.Listen()
	e.OK("call", "f", "change", "text=new")
	for _, kind := range []string{"tools", "prompts", "resources"} {
		c.Await("notifications/" + kind + "/list_changed")
	}
}

func TestPrivateChangeReachesEveryURLOfItsSession(t *testing.T) {
	e := servingEnv(t, `f: {args: [-era, both]}`)
	modern := harness.Options{Revision: harness.Modern}
	e.HTTP("/mcp/f?session=other", modern).Tools()
	c := e.HTTP("/mcp/f?session=s", modern)
	c.Listen()
	e.HTTP("/mcp?session=s", modern).Text("f__change", `{"text":"new"}`)
	c.Await("notifications/tools/list_changed")
}

func TestProgressRisesAcrossRoundsOfInput(t *testing.T) {
	e := servingEnv(t, `f: {args: [-era, modern]}`)
	c := e.HTTP("/mcp/f", protoAnswering(harness.Legacy))
	c.Call("elicit", "", protoToken)
	var values []string
	for _, m := range c.Received("notifications/progress") {
		values = append(values, m.Get("params", "progress"))
	}
	expectSame(t, "progress", values, []string{"1", "2"})
}

func TestLogGoesToTheModernCallThatAskedForLogs(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}, -era, modern], concurrency: parallel}`)
	c := e.HTTP("/mcp/f?session=s", harness.Options{Revision: harness.Modern})
	c.StartCall("wait", "")
	e.AwaitCalls("wait", 1)
	c.Call("log", `{"level":"error","text":"mine"}`, `"_meta":{"io.modelcontextprotocol/logLevel":"debug"}`)
	expectSame(t, "logs", len(c.Received("notifications/message")), 1)
}

func TestRetryOfAParkedCallHasItsHeadersChecked(t *testing.T) {
	e := servingEnv(t, `f: {args: [-roots-on-start, -tools-file, {{work}}/tools]}`)
	e.WriteFile("tools", `{"name":"route","inputSchema":{"type":"object","properties":{"to":{"type":"string","x-mcp-header":"To"}}}}`)
	call := func(header string, more ...string) harness.Message {
		opts := protoAsker
		opts.Header = map[string][]string{"Mcp-Param-To": {header}}
		return e.HTTP("/mcp/f?session=s", opts).Call("route", `{"to":"a"}`, more...)
	}
	answer := protoAsked(t, call("a")).answer(`{"roots":[]}`)
	protoRefused(t, call("b", answer), 400, -32020)
	expectSame(t, "the true retry", call("a", answer).Text(), "route")
}

func TestReloadThatHangsGivesWayToTheNextEdit(t *testing.T) {
	e := servingEnv(t, `f: {startup_timeout_seconds: 600}`)
	c := e.Via(legacyHTTP, "a")
	c.Text("f__pid", "")
	e.Upstreams(`f: {args: [-mute], startup_timeout_seconds: 600}`)
	harness.Eventually(t, "the edit is being tried", func() bool { return len(e.FaultPIDs()) == 2 })
	e.Upstreams(`f: {deny_tools: [pid]}`)
	harness.Eventually(t, "the next edit holds", func() bool { return !c.Call("f__pid", "").OK })
}

func TestRestartEndsAQualificationThatHangs(t *testing.T) {
	e := servingEnv(t, `f: {args: [-mute], protocol: legacy, startup_timeout_seconds: 600, `+sharedFields+`}`)
	call := e.Via(legacyHTTP, "a").Start("f__pid", "")
	harness.Eventually(t, "it is under way", func() bool { return len(e.FaultPIDs()) == 1 })
	e.OK("restart", "f")
	expectRefusal(t, "the call", call(), "stopped")
	e.AwaitServers()
}

func TestColdListWaitsItsTurnForWorkers(t *testing.T) {
	var entries string
	for i := range 5 {
		entries += fmt.Sprintf("u%d: {args: [-start-delay, 200ms, -bare, -tools, x]}\n", i)
	}
	expectSame(t, "tools", len(servingEnv(t, entries, "max_workers: 2").Via(legacyHTTP, "a").Tools()), 5)
}

func TestPrivateWorkerThatAnswersNothingIsReplaced(t *testing.T) {
	e := dormantEnv(t, `f: {command: /bin/sh, args: [{{work}}/server], protocol: legacy, call_timeout_seconds: 2, failure_threshold: 1}`)
	filteredServer(e, "", `*'"recall"'*) cat >/dev/null;;`)
	pid := e.OK("call", "f", "pid")
	expectRefusal(t, "the call", e.Run("call", "f", "recall").Outcome(), "timed out")
	e.AwaitServers()
	if e.OK("call", "f", "pid") == pid {
		t.Error("the same worker answered")
	}
}

func TestLimitOnBytesInFlight(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}], call_timeout_seconds: 0}`, "payload_log: false")
	c := e.Connect(harness.Options{}, "f")
	c.StartCall("wait", "")
	var requests []*harness.Pending
	for range 10 {
		requests = append(requests, c.StartCall("pid", `{"text":"`+strings.Repeat("x", unsentLimit/9+1)+`"}`))
	}
	expectRefusal(t, "the last", requests[9].Wait().Outcome(), "128 MiB")
}

func TestLimitOnRepliesThatHTTPLeavesUnread(t *testing.T) {
	e := servingEnv(t, `f: {}`, "payload_log: false")
	c := e.HTTP("/mcp/f", harness.Options{})
	var heads []string
	for range 4 {
		conn, body := dialBroker(t, e), c.Encode("1", "tools/call", harness.CallParams("big", fmt.Sprintf(`{"bytes":%d}`, unsentLimit/3+1)))
		fmt.Fprint(conn, postHead(e, "/mcp/f", len(body), "Mcp-Session-Id: "+c.SessionID()), body)
		head := make([]byte, 200)
		if _, err := io.ReadFull(conn, head); err != nil {
			t.Fatal(err)
		}
		heads = append(heads, string(head))
	}
	expectSame(t, "the first that was dropped", slices.IndexFunc(heads, func(head string) bool { return strings.Contains(head, "dropped") }), 3)
	c.Text("pid", "")
}
