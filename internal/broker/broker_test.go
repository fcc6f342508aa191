package broker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/conntest"
)

const (
	one         = "upstreams: {a: {command: a, call_timeout_seconds: 0}}"
	two         = "upstreams: {a: {command: a}, b: {command: b}}"
	shared      = "qualifiers: {q: {tools: [pid]}}\nupstreams: {a: {command: a, shareable: true, qualifier: q}}"
	resource    = `{"uri":"mem://r"}`
	toolsChange = "notifications/tools/list_changed"
	modernMeta  = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	elicitation = `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?","requestedSchema":{"type":"object"}}}`
)

func wantError(f *fixture, reply *jsonrpc.Message, words string) {
	f.Helper()
	if !strings.Contains(string(reply.Error), words) {
		f.Errorf("got %s, want an error with %q", reply.Bytes(), words)
	}
}

func TestSessionsShareOnlyAQualifiedWorker(t *testing.T) {
	for yaml, same := range map[string]bool{one: false, shared: true} {
		withBroker(t, yaml, func(f *fixture) {
			first, second := f.connect("a"), f.connect("a")
			if a, b := first.pid("pid"), second.pid("pid"); (a == b) != same {
				f.Errorf("%s: the sessions got %s and %s", yaml, a, b)
			}
			first.session.Close()
			if synctest.Wait(); len(f.a.Running()) != 1 {
				f.Errorf("%s: %d servers run for the one session left", yaml, len(f.a.Running()))
			}
		})
	}
}

func TestRefusalByNameStartsNothing(t *testing.T) {
	withBroker(t, "upstreams: {a: {command: a, deny_tools: [pid]}}", func(f *fixture) {
		wantError(f, <-f.connect("").call("a__pid"), "deny_tools")
		if f.wantAudit("policy_denied policy"); len(f.a.Instances()) > 0 {
			f.Error("a server was started")
		}
	})
}

func TestPolicyHoldsAtTheMomentOfSending(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		c := f.connect("a")
		slow, tool, unknown := c.call("hang"), c.call("pid"), c.start("vendor/anything", "{}")
		synctest.Wait()
		f.reload("upstreams: {a: {command: a, call_timeout_seconds: 0, deny_tools: [pid]}}")
		server := f.a.Running()[0]
		server.Reply(server.Received(mcp.CallTool)[0], "{}")
		<-slow
		wantError(f, <-tool, "deny_tools")
		wantError(f, <-unknown, "not offered")
		if sent := server.Received(mcp.CallTool, "vendor/anything"); len(sent) != 1 {
			f.Errorf("the server was sent %d requests", len(sent))
		}
	})
}

func TestQueuedCallGoesToTheNextWorkerAndASentOneNever(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		c := f.connect("a")
		sent, queued := c.call("hang"), c.call("pid")
		synctest.Wait()
		f.a.Running()[0].Kill()
		wantError(f, <-sent, "outcome is unknown")
		if reply := <-queued; string(reply.Result) != `{"pid":2}` || len(f.a.Running()[0].Received(mcp.CallTool)) != 1 {
			f.Errorf("the queued call got %s", reply.Bytes())
		}
	})
}

func TestOrderIsKeptForEachUpstream(t *testing.T) {
	withBroker(t, two, func(f *fixture) {
		f.b.Handle = func(i *conntest.Instance, m *jsonrpc.Message) bool {
			if m.Method == mcp.Resources.Method() {
				i.Reply(m, `{"resources":[]}`)
			}
			return m.Method == mcp.Resources.Method()
		}
		c := f.connect("")
		var want []string
		for range 20 {
			c.start(mcp.Subscribe, resource)
			c.call("a__pid")
			c.start(mcp.Unsubscribe, resource)
			want = append(want, mcp.Subscribe, mcp.CallTool, mcp.Unsubscribe)
		}
		synctest.Wait()
		var got []string
		for _, m := range f.a.Running()[0].Received(mcp.Subscribe, mcp.CallTool, mcp.Unsubscribe) {
			got = append(got, m.Method)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			f.Errorf("the server got %v", got)
		}
	})
}

func TestSlowStartHoldsUpNoOtherUpstream(t *testing.T) {
	withBroker(t, two, func(f *fixture) {
		f.a.Handle = func(*conntest.Instance, *jsonrpc.Message) bool { return true }
		c, began := f.connect(""), time.Now()
		c.call("a__pid")
		if c.pid("b__pid"); time.Since(began) != 0 {
			f.Errorf("the call waited %v", time.Since(began))
		}
		if list := c.result("tools/list", "{}"); !strings.Contains(list, "b__pid") || time.Since(began) > 10*time.Second {
			f.Errorf("after %v the list is %s", time.Since(began), list)
		}
	})
}

func TestServerThatHangsOnASubscribeHoldsUpNoCall(t *testing.T) {
	for _, replayed := range []bool{true, false} {
		withBroker(t, one, func(f *fixture) {
			f.a.Handle = func(i *conntest.Instance, m *jsonrpc.Message) bool {
				return m.Method == mcp.Subscribe && (i.PID == 2) == replayed
			}
			c := f.connect("a")
			c.start(mcp.Subscribe, resource)
			if synctest.Wait(); replayed {
				f.a.Running()[0].Kill()
				synctest.Wait()
			}
			began := time.Now()
			if c.pid("pid"); time.Since(began) > conn.BriefWait || len(f.a.Running()[0].Received(mcp.Subscribe)) != 1 {
				f.Errorf("replayed %v: the call waited %v", replayed, time.Since(began))
			}
		})
	}
}

func TestSubscriptionKeepsAndRestartsItsWorker(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		c := f.connect("a")
		c.result(mcp.Subscribe, resource)
		time.Sleep(time.Hour)
		f.a.Running()[0].Kill()
		synctest.Wait()
		f.a.Running()[0].Emit(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":` + resource + `}`)
		if got := c.got(mcp.Updated); len(got) != 1 {
			f.Errorf("the client had %d updates", len(got))
		}
		c.result(mcp.Unsubscribe, resource)
		if time.Sleep(10 * time.Minute); len(f.a.Running()) > 0 {
			f.Error("the worker outlived the subscription")
		}
	})
}

func TestClientIsToldOnlyOfRealChanges(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		c := f.connect("a")
		c.result("tools/list", "{}")
		for i, fields := range []string{"description: new", "deny_tools: [absent]", "deny_tools: [pid]"} {
			f.reload("upstreams: {a: {command: a, call_timeout_seconds: 0, " + fields + "}}")
			if got := len(c.got(toolsChange)); got != i/2 {
				f.Errorf("after %s the client has had %d notifications", fields, got)
			}
		}
	})
}

func TestSharedWorkersChangeReachesAClientThatNeverListed(t *testing.T) {
	withBroker(t, shared, func(f *fixture) {
		tools := make(chan string, 1)
		f.a.Handle = func(i *conntest.Instance, m *jsonrpc.Message) bool {
			changed := m.Method == "tools/list" && len(tools) > 0
			if changed {
				i.Reply(m, <-tools)
			}
			return changed
		}
		c := f.connect("a")
		c.pid("pid")
		for want, list := range []string{conntest.Tools("pid", "hang"), conntest.Tools("pid")} {
			tools <- list
			f.a.Running()[0].Emit(`{"jsonrpc":"2.0","method":"` + toolsChange + `"}`)
			if time.Sleep(time.Second); len(c.got(toolsChange)) != want {
				f.Errorf("after the list %s the client has had %d notifications", list, len(c.got(toolsChange)))
			}
		}
	})
}

// parkCall has a modern client call a legacy server, which asks a question. It returns the retry's params.
func parkCall(f *fixture) (c *client, server *conntest.Instance, retry string) {
	c = f.open("a")
	reply := c.start(mcp.CallTool, `{"name":"hang",`+modernMeta+`}`)
	synctest.Wait()
	server = f.a.Running()[0]
	server.Emit(elicitation)
	result := jsonrpc.Split((<-reply).Result)
	key := mcp.Questions(result)[0].Key
	return c, server, fmt.Sprintf(`{"name":"hang","requestState":%s,"inputResponses":{%q:{"action":"accept"}},%s}`, result.Get("requestState"), key, modernMeta)
}

func TestParkedCallIsResumedOnceAndRecordedOnce(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		c, server, retry := parkCall(f)
		time.Sleep(conn.AnswerTimeout - time.Second)
		reply := c.start(mcp.CallTool, retry)
		if synctest.Wait(); len(server.Received("")) != 1 || server.Received("")[0].Error != nil {
			f.Fatalf("the server got the answers %v", server.Received(""))
		}
		if server.Reply(server.Received(mcp.CallTool)[0], "{}"); (<-reply).Error != nil {
			f.Error("the retry failed")
		}
		f.wantAudit("success")
		wantError(f, <-c.start(mcp.CallTool, retry), "requestState")
	})
}

func TestParkedCallExpiresAfterTenMinutes(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		c, server, retry := parkCall(f)
		time.Sleep(10 * time.Minute)
		if f.wantAudit("timeout timeout"); len(server.Received(mcp.Cancelled)) != 1 {
			f.Error("the server was not told")
		}
		wantError(f, <-c.start(mcp.CallTool, retry), "requestState")
	})
}

func TestModernServersQuestionBecomesARequestToALegacyClient(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		f.a.Modern = true
		f.a.Handle = func(i *conntest.Instance, m *jsonrpc.Message) bool {
			asks := m.Method == mcp.CallTool && !m.Body.Has("inputResponses")
			if asks {
				i.Reply(m, `{"resultType":"input_required","requestState":"s","inputRequests":{"k":{"method":"elicitation/create","params":{"message":"?"}}}}`)
			}
			return asks
		}
		c := f.connect("a")
		answered := c.call("pid")
		c.session.Take(c.parse(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept"}}`, c.got(mcp.Elicit)[0].ID))
		if reply := <-answered; !strings.Contains(string(reply.Result), "pid") {
			f.Errorf("the call got %s", reply.Bytes())
		}
		began := time.Now()
		if wantError(f, <-c.call("pid"), "timed out waiting"); time.Since(began) != 10*time.Minute || len(c.got(mcp.Cancelled)) != 1 {
			f.Errorf("an unanswered call ended after %v, with %d cancellations", time.Since(began), len(c.got(mcp.Cancelled)))
		}
		f.wantAudit("success", "timeout timeout")
	})
}

func TestLegacyServersResultEndsTheCallWhateverItsResultType(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		f.a.Handle = func(i *conntest.Instance, m *jsonrpc.Message) bool {
			if m.Method == mcp.CallTool {
				i.Reply(m, `{"resultType":"input_required","content":[]}`)
			}
			return m.Method == mcp.CallTool
		}
		result := f.open("a").result(mcp.CallTool, `{"name":"pid","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
			`"io.modelcontextprotocol/clientCapabilities":{}}}`)
		if !strings.Contains(result, `"resultType":"complete"`) {
			f.Errorf("the call got %s", result)
		}
		f.wantAudit("success")
	})
}

func TestPanicFailsOneRequestAndFreesItsWorker(t *testing.T) {
	withBroker(t, one, func(f *fixture) {
		f.a.Handle = func(i *conntest.Instance, m *jsonrpc.Message) bool {
			if m.Method == mcp.CallTool {
				i.Emit(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error"}}`)
			}
			return false
		}
		c := f.connect("a")
		before := c.pid("pid")
		c.panics = true
		broken := <-c.call("pid")
		c.panics = false
		if e := broken.Failure(); e == nil || e.Code != jsonrpc.CodeInternal || c.pid("pid") != before {
			f.Errorf("the request that panicked got %s", broken.Bytes())
		}
		if said := f.stderr.String() + string(broken.Bytes()); !strings.Contains(said, "panic") || strings.Contains(said, "SECRET") {
			f.Errorf("the log and the reply say %s", said)
		}
		f.wantAudit("success", "upstream_error internal", "success")
	})
}

func TestCloseLetsCallsFinishForFifteenSeconds(t *testing.T) {
	withBroker(t, "upstreams: {a: {command: a, concurrency: parallel, call_timeout_seconds: 0}}", func(f *fixture) {
		c := f.connect("a")
		quick, endless := c.call("hang"), c.call("hang")
		synctest.Wait()
		server, began := f.a.Running()[0], time.Now()
		time.AfterFunc(14*time.Second, func() { server.Reply(server.Received(mcp.CallTool)[0], "{}") })
		f.broker.Close(context.Background())
		if wantError(f, <-endless, "shutting down"); (<-quick).Error != nil || time.Since(began) != 15*time.Second || !server.Ended() {
			f.Errorf("after %v, the server has ended: %v", time.Since(began), server.Ended())
		}
	})
}

func TestReloadThatChangesNothingKeepsEveryEntry(t *testing.T) {
	withBroker(t, two, func(f *fixture) {
		before := f.broker.Upstreams.Config()
		f.reload("upstreams: {a: {command: a}, b: {command: b, description: new}}")
		if after := f.broker.Upstreams.Config(); after.Entry("a") != before.Entry("a") || after.Entry("b") == before.Entry("b") {
			f.Error("sessions compare entries by pointer to skip the lists that a reload leaves alone")
		}
	})
}
