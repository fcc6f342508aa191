package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// The limits, as the docs state them.
const (
	messageLimit  = 64 << 20
	nestingLimit  = 1000
	queryLimit    = 16 << 10
	sessionLimit  = 4096
	inFlightLimit = 1024
	queueLimit    = 1024
	parkedLimit   = 64
	unsentLimit   = 128 << 20
)

func TestLimitOnNesting(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}, -era, both]}`)
	nested := func(depth int) string { return `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}` }
	e.EachWay(t, harness.Ways, func(t *testing.T, c *harness.Caller) {
		deep := nested(nestingLimit - 10)
		expectHolds(t, "what the server got", c.Text("f__raw", deep), deep)
		expectRefusal(t, "past the limit", c.Call("f__raw", nested(nestingLimit+1)), "1000")
		c.Text("f__pid", "")
	})
	c := e.Via(legacyHTTP, "a")
	expectRefusal(t, "far past the limit", c.Call("f__raw", nested(1_000_000)))
	expectSame(t, "calls that reached the server", len(e.Ledger("ledger").Calls("raw")), len(harness.Ways))
}

func TestLimitOnNamesAndQueries(t *testing.T) {
	e := servingEnv(t, `f: {}`)
	for flag, limit := range map[string]int{"agent": 64, "session": 128} {
		longest := strings.Repeat("n", limit)
		e.OK("call", "f", "pid", "--"+flag, longest)
		expectSame(t, "exit code past the limit of "+flag, e.Run("call", "f", "pid", "--"+flag, longest+"n").Code, 2)
		query := "/mcp/f?" + flag + "=" + longest
		modern := harness.Options{Revision: harness.Modern, NoHandshake: true}
		if flag == "agent" {
			modern.Header = http.Header{"Sluice-Session": {"s"}}
		}
		e.HTTP(query, modern).Text("pid", "")
		expectSame(t, "status past the limit of "+flag, e.HTTP(query+"n", modern).Call("pid", "").Status, http.StatusBadRequest)
	}

	tools := func(size int) string {
		query := "tools=f__pid"
		for i := 0; len(query) < size; i++ {
			query += fmt.Sprint(",f__tool-", i)
		}
		return "/mcp?" + query
	}
	e.HTTP(tools(queryLimit-100), harness.Options{}).Text("f__pid", "")
	if reply := e.Do("POST", tools(queryLimit+1), initializeRequest); reply.Status/100 != 4 || len(reply.Raw) > 1000 {
		t.Errorf("a query past the limit: %v", reply)
	}
}

// firstAnswered waits for the first of the requests to be answered.
func firstAnswered(t *testing.T, requests []*harness.Pending) (reply harness.Message) {
	t.Helper()
	harness.Eventually(t, "one request is answered", func() bool {
		for _, p := range requests {
			select {
			case <-p.Done():
				reply = p.Wait()
				return true
			default:
			}
		}
		return false
	})
	return reply
}

func TestLimitOnCallsInFlightAndQueued(t *testing.T) {
	for name, test := range map[string]struct{ sessions, room int }{
		"in one session": {1, inFlightLimit},
		"on one worker":  {3, 1 + queueLimit},
	} {
		t.Run(name, func(t *testing.T) {
			e := servingEnv(t, `
				f: {args: [{{ledger}}], call_timeout_seconds: 0, `+sharedFields+`}
				other: {}`, "payload_log: false")
			var clients []*harness.Client
			for range test.sessions {
				clients = append(clients, e.Connect(harness.Options{}, "f"))
			}
			gate, open := e.Gate("served")
			requests := []*harness.Pending{clients[0].StartCall("wait", gate)}
			e.AwaitCalls("wait", 1)
			for i := range test.room {
				requests = append(requests, clients[i%len(clients)].StartCall("echo", `{"text":"served"}`))
			}
			expectRefusal(t, "the call past the limit", firstAnswered(t, requests).Outcome(), "1024")
			e.OK("call", "other", "pid")

			open()
			served := 0
			for _, p := range requests {
				if p.Wait().Text() == "served" {
					served++
				}
			}
			expectSame(t, "calls served", served, test.room)
			expectSame(t, "audit lines", len(e.Audit()), len(requests)+1)
			clients[0].Text("pid", "")
		})
	}
}

func TestLimitOnParkedCalls(t *testing.T) {
	e := servingEnv(t, `f: {concurrency: parallel}`)
	opts := harness.Options{Revision: harness.Modern, Capabilities: harness.AllCapabilities}
	c := e.Dial(harness.OverHTTP, "f", opts)
	var state, question string
	for i := range parkedLimit {
		reply := c.Call("elicit", "")
		if reply.Get("result", "resultType") != "input_required" {
			t.Fatalf("call %d: %v", i+1, reply)
		}
		state = reply.Get("result", "requestState")
		for question = range harness.Decode[map[string]struct{}](t, reply.Get("result", "inputRequests")) {
		}
	}
	expectRefusal(t, "the call past the limit", c.Call("elicit", "").Outcome(), "64")
	expectSame(t, "another session", e.Dial(harness.OverHTTP, "f", opts).Call("elicit", "").Get("result", "resultType"), "input_required")

	answer := fmt.Sprintf(`"requestState":%q,"inputResponses":{%q:{"action":"decline"}}`, state, question)
	expectHolds(t, "a parked call's result", c.Call("elicit", "", answer).Text(), "decline")
}

func TestLimitOnResults(t *testing.T) {
	e := servingEnv(t, `f: {args: [{{ledger}}, -era, both], concurrency: parallel, call_timeout_seconds: 0}`)
	c := e.Via(legacyHTTP, "a")
	gate, open := e.Gate("neighbour")
	neighbour := c.Start("f__wait", gate)
	e.AwaitCalls("wait", 1)
	tooBig := fmt.Sprintf(`{"bytes":%d}`, messageLimit)
	expectRefusal(t, "a result past the limit", c.Call("f__big", tooBig), "64 MiB")
	open()
	expectSame(t, "another call on that worker", neighbour().Text, "neighbour")

	for _, way := range []harness.Way{harness.BySocket, harness.ByBridge, harness.MCPWays[3]} {
		expectRefusal(t, "a result past the limit by "+way.String(), e.Via(way, "a").Call("f__big", tooBig))
	}
}
