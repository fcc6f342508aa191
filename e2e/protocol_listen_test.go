package e2e

import (
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const (
	protoSubscription = "_meta io.modelcontextprotocol/subscriptionId"
	protoAcknowledged = "notifications/subscriptions/acknowledged"
	protoUpdated      = "notifications/resources/updated"
	protoToolsChanged = "notifications/tools/list_changed"
	protoLogMessage   = "notifications/message"
)

func TestChangedListsStayInTheirSession(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c, other := p.dial(harness.Options{}), p.dial(harness.Options{})
		c.Listen()
		other.Listen()
		c.Tools()
		c.Text("change", `{"text":"fresh"}`)
		for _, kind := range []string{"tools", "prompts", "resources"} {
			changed := c.Await("notifications/" + kind + "/list_changed")
			if id := changed.Get(strings.Fields("params " + protoSubscription)...); (id != "") != p.modern() {
				t.Errorf("the wrong era's form: %v", changed)
			}
			for client, want := range map[*harness.Client]bool{c: true, other: false} {
				if m := client.Request(kind+"/list", ""); !m.OK() || slices.Contains(m.Each("name", "result", kind), "fresh") != want {
					t.Errorf("want fresh listed: %v; got %v", want, m)
				}
			}
		}
		protoWant(t, c.Call("fresh", ""), "result content 0 text", "fresh")
		if mine, theirs := c.Received(protoToolsChanged), other.Received(protoToolsChanged); len(mine) != 1 || len(theirs) != 0 {
			t.Errorf("the session heard %v, and the other %v", mine, theirs)
		}
	})
}

func TestSubscriptionsAreReplayedToANewWorker(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c := p.dial(harness.Options{})
		c.Listen("fault://note")
		var pids []string
		for range 2 {
			pids = append(pids, c.Text("pid", ""))
			c.Text("touch", `{"uri":"fault://items/1"}`)
			c.Text("touch", `{"uri":"fault://note"}`)
			protoWant(t, c.Await(protoUpdated), "params uri", "fault://note")
			p.OK("restart", "f")
		}
		if pids[0] == pids[1] {
			t.Errorf("process %s outlived the restart", pids[0])
		}
		if p.modern() {
			return
		}
		// The later subscription's update would come after any for the dropped one.
		for _, step := range [][2]string{{"resources/unsubscribe", "fault://note"}, {"resources/subscribe", "fault://items/1"}} {
			protoWant(t, c.Request(step[0], `{"uri":"`+step[1]+`"}`), "result", "{}")
		}
		c.Text("touch", `{"uri":"fault://note"}`)
		c.Text("touch", `{"uri":"fault://items/1"}`)
		protoWant(t, c.Await(protoUpdated), "params uri", "fault://items/1")
	})
}

func TestLogsFollowTheClientsEra(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c := p.dial(harness.Options{})
		c.Listen()
		level := `"_meta":{}`
		if p.modern() {
			level = `"_meta":{"io.modelcontextprotocol/logLevel":"warning"}`
			c.Text("log", `{"level":"emergency","text":"unasked"}`)
		} else {
			protoWant(t, c.Request("logging/setLevel", `{"level":"warning"}`), "result", "{}")
			protoRefused(t, c.Request("logging/setLevel", `{"level":"loud"}`), 0, -32602)
		}
		// The second round has a new worker, which must be told the level.
		for range 2 {
			c.Call("log", `{"level":"info","text":"quiet"}`, level)
			c.Call("log", `{"level":"error","text":"loud"}`, level)
			protoWant(t, c.Await(protoLogMessage), "params data", "loud")
			if got := c.WhoAmI().Level; !p.modern() && p.server == "legacy" && got != "warning" {
				t.Errorf("the worker's level is %q", got)
			}
			p.OK("restart", "f")
		}
		if logs := c.Received(protoLogMessage); len(logs) != 2 {
			t.Errorf("logs: %v", logs)
		}
	})
}

func TestSharedWorkersStrayLogGoesToItsFile(t *testing.T) {
	t.Parallel()
	e := protoServe(t, protoFault("f", "", protoShared))
	c := e.Connect(harness.Options{}, "f")
	protoSayLater(e, c, `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"for nobody"}}`)
	e.WriteFile("say", "")
	harness.Eventually(t, "`logs f` shows it", func() bool { return strings.Contains(e.Run("logs", "f").Stdout, "for nobody") })
	c.Text("echo", "")
	if logs := c.Received(protoLogMessage); len(logs) > 0 {
		t.Errorf("the client got %v", logs)
	}
}

func TestOnlyCallsAndResourceSubscriptionsStartAWorker(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		p.dial(harness.Options{}).Close() // fills the catalog
		before := len(p.Ledger("f").Starts())
		c := p.dial(harness.Options{})
		c.Listen()
		if !p.modern() {
			protoWant(t, c.Request("ping", ""), "result", "{}")
			protoWant(t, c.Request("logging/setLevel", `{"level":"debug"}`), "result", "{}")
		}
		c.Tools()
		if now := len(p.Ledger("f").Starts()); now != before {
			t.Errorf("%d workers started", now-before)
		}
		p.dial(harness.Options{}).Listen("fault://note")
		harness.Eventually(t, "the subscription starts a worker", func() bool { return len(p.Ledger("f").Starts()) == before+1 })
	})
}

func TestOnlyAResourceSubscriptionHoldsAWorker(t *testing.T) {
	protoEach(t, harness.Revisions, func(t *testing.T, revision string) {
		e := protoServe(t, protoFault("f", "-era both", "idle_timeout_seconds: 1", "call_timeout_seconds: 5"))
		worker := func(uris ...string) int {
			c := e.Dial(harness.OverHTTP, "f", harness.Options{Revision: revision})
			c.Listen(uris...)
			return c.WhoAmI().PID
		}
		held, idle := worker("fault://note"), worker()
		harness.Eventually(t, "the worker that only lists are heard from stops", func() bool { return !e.Alive(idle) })
		if !e.Alive(held) {
			t.Error("the subscriber's worker stopped")
		}
	})
}

func TestListensHonourTheirFilters(t *testing.T) {
	protoEach(t, harness.Fronts, func(t *testing.T, front harness.Front) {
		e := protoServe(t, protoFault("f", "-era modern"))
		c := e.Dial(front, "f", harness.Options{Revision: harness.Modern})
		listen := func(filter string) *harness.Pending {
			p := c.Start("subscriptions/listen", `{"notifications":`+filter+`}`)
			ack := c.Await(protoAcknowledged)
			protoWant(t, ack, "params "+protoSubscription, p.ID)
			protoWant(t, ack, "params notifications", filter)
			return p
		}
		tools, note := listen(`{"toolsListChanged":true}`), listen(`{"resourceSubscriptions":["fault://note"]}`)
		protoRefused(t, c.Request("subscriptions/listen", `{"notifications":7}`), 0, -32602)

		// The worker is serial, and these pass both listens.
		c.Text("change", "")
		c.Text("touch", "")
		protoWant(t, c.Await(protoToolsChanged), "params "+protoSubscription, tools.ID)
		protoWant(t, c.Await(protoUpdated), "params "+protoSubscription, note.ID)

		e.OK("stop")
		for _, p := range []*harness.Pending{tools, note} {
			end := p.Wait()
			protoWant(t, end, "result resultType", "complete")
			protoWant(t, end, "result "+protoSubscription, p.ID)
		}
		for method, want := range map[string]int{
			protoToolsChanged: 1, protoUpdated: 1, "notifications/prompts/list_changed": 0, "notifications/resources/list_changed": 0,
		} {
			if got := c.Received(method); len(got) != want {
				t.Errorf("want %d of %s, got %v", want, method, got)
			}
		}
	})
}

func TestCancelledListenHearsNoMore(t *testing.T) {
	t.Parallel()
	e := protoServe(t, protoFault("f", ""))
	c := e.Connect(harness.Options{Revision: harness.Modern}, "f")
	const filter = `{"notifications":{"toolsListChanged":true}}`
	first := c.Start("subscriptions/listen", filter)
	c.Await(protoAcknowledged)
	first.Cancel()
	second := c.Start("subscriptions/listen", filter)
	c.Await(protoAcknowledged)
	c.Text("change", "")
	protoWant(t, c.Await(protoToolsChanged), "params "+protoSubscription, second.ID)
	c.Text("echo", "")
	if heard := c.Received(protoToolsChanged); len(heard) != 1 {
		t.Errorf("heard %v", heard)
	}
}

func TestLegacyNotificationTakesOneStream(t *testing.T) {
	t.Parallel()
	e := protoServe(t, protoFault("f", ""))
	c := e.HTTP("/mcp/f", harness.Options{})
	c.Listen()
	c.Listen("fault://note")
	c.Text("change", "")
	c.Text("touch", "")
	c.Await(protoToolsChanged)
	c.Await(protoUpdated)
	e.OK("stop")
	if changes, updates := c.Received(protoToolsChanged), c.Received(protoUpdated); len(changes) != 1 || len(updates) != 1 {
		t.Errorf("heard %v and %v", changes, updates)
	}
}

func TestBrokerAnnouncesOnlyRealChanges(t *testing.T) {
	t.Parallel()
	e := protoProfile(t, protoFault("f", "-tools-file {{work}}/tools"))
	e.WriteFile("tools", "")
	e.Serve()
	c := e.Connect(harness.Options{}, "f")
	c.Tools()
	e.OK("restart", "f")
	c.Text("echo", "")
	c.Tools()
	if heard := c.Received(protoToolsChanged); len(heard) > 0 {
		t.Errorf("a new worker with the same tools caused %v", heard)
	}
	e.WriteFile("tools", `{"name":"upgraded","inputSchema":{"type":"object"}}`)
	e.OK("restart", "f")
	c.Text("echo", "")
	c.Await(protoToolsChanged)
	if tools := c.Tools(); !slices.Contains(tools, "upgraded") {
		t.Errorf("tools: %q", tools)
	}
}
