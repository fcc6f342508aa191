package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestEveryFrontReachesEveryKindOfServer(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, s *server, e *harness.Env) {
		// A modern server refuses the call unless a header mirrors its argument, and so does Sluice's own HTTP front.
		mirrored := http.Header{"Mcp-Param-Text": {"=?base64?aMOpbGxvCnRoZXJl?="}}
		for _, way := range harness.Ways {
			c := e.ViaWith(way, way.String(), harness.Options{Header: mirrored})
			expect.Equal(t, "the tools by "+c.Agent, c.Tools(), []string{"k__ask", "k__echo", "k__poll", "k__session", "k__wait"})
			expect.Is(t, c.Text("k__echo", `{"text":"héllo\nthere"}`), "héllo\nthere")
			expect.Is(t, e.AuditedOutcomes(c.Agent), "success")
		}
		expect.Is(t, len(s.received("echo")), len(harness.Ways))
		for _, r := range s.received("") {
			expect.Is(t, r.header.Get("X-Team"), "blue")
		}
	})
}

func TestQuestionsReachAClientOfEitherEra(t *testing.T) {
	eachKind(t, []kind{legacy, legacyJSON, modern, oldSSE}, func(t *testing.T, _ *server, e *harness.Env) {
		for _, way := range harness.MCPWays {
			answers := e.ViaWith(way, way.String(), harness.Answering(way.Revision)).MCP.Text("k__ask", `{}`)
			expect.Contains(t, way.String(), answers, `"name":"kiwi"`, `"text":"kiwi"`)
		}
	})
}

func TestProgressArrivesAndCancellationReachesTheServer(t *testing.T) {
	eachKind(t, []kind{legacy, modern, oldSSE}, func(t *testing.T, s *server, e *harness.Env) {
		for i, way := range harness.MCPWays {
			c := e.Via(way, way.String()).MCP
			call := c.StartCall("k__wait", `{}`, harness.ProgressToken)
			progress := c.Await("notifications/progress")
			expect.Field(t, progress, "params progressToken", "p")
			expect.Field(t, progress, "params progress", "7")
			call.Cancel()
			harness.Eventually(t, "the server sees the cancellation", func() bool { return int(s.cancelled.Load()) == i+1 })
			expect.Is(t, c.Call("k__session", `{}`).OK(), true)
		}
		expect.Is(t, len(s.received("notifications/cancelled")) == 0, s.kind == modern)
	})
}

func TestChangesArriveOutsideAnyCall(t *testing.T) {
	eachKind(t, []kind{legacy, modern, oldSSE}, func(t *testing.T, s *server, e *harness.Env) {
		var clients []*harness.Client
		for _, revision := range harness.Revisions {
			c := e.Connect(harness.Options{Revision: revision}, "k")
			c.Tools()
			c.Listen("mem://r")
			clients = append(clients, c)
		}
		s.sdk().RemoveTools("poll")
		for _, c := range clients {
			c.Await("notifications/tools/list_changed")
			expect.Equal(t, "the tools", c.Tools(), []string{"ask", "echo", "session", "wait"})
			awaitUpdate(t, s, c)
		}
	})
}

// awaitUpdate announces changes of the resource until the client hears of a new one.
func awaitUpdate(t *testing.T, s *server, c *harness.Client) {
	t.Helper()
	const updated = "notifications/resources/updated"
	before := len(c.Received(updated))
	harness.Eventually(t, "an update arrives", func() bool {
		if err := s.sdk().ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "mem://r"}); err != nil {
			t.Log(err)
		}
		return len(c.Received(updated)) > before
	})
}

func TestSubscriptionOutlastsARestartOfTheServer(t *testing.T) {
	eachKind(t, []kind{legacy, modern, oldSSE}, func(t *testing.T, s *server, e *harness.Env) {
		c := e.Connect(harness.Options{}, "k")
		c.Listen("mem://r")
		s.restart()
		s.CloseClientConnections()
		awaitUpdate(t, s, c)
		expect.Is(t, c.Text("echo", `{"text":"again"}`), "again")
		expect.Is(t, e.Report().Upstreams["k"].Crashes, 0)
	})
}

func TestForgottenSessionIsReplacedAndTheCallRunsOnce(t *testing.T) {
	eachKind(t, []kind{legacy}, func(t *testing.T, s *server, e *harness.Env) {
		c := e.Connect(harness.Options{}, "k")
		first := c.Text("session", `{}`)
		s.restart()
		s.sdk().RemoveTools("poll")
		if second := c.Text("session", `{}`); second == first {
			t.Error("the session is the same")
		}
		expect.Is(t, len(s.received("initialize")), 2)
		expect.Is(t, len(s.received("session")), 3) // one got the 404
		c.Await("notifications/tools/list_changed")
		expect.Lacks(t, "the tools", strings.Join(c.Tools(), " "), "poll")
	})
}

func TestCallIsJudgedAgainByTheToolsOfANewSession(t *testing.T) {
	eachKind(t, []kind{legacy, legacyJSON, oldSSE}, func(t *testing.T, s *server, e *harness.Env) {
		e.OK("pin", "k", "--yes")
		c := e.Connect(harness.Options{}, "k")
		var ran mcp.ToolHandler = func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			t.Error("the changed tool ran")
			return &mcp.CallToolResult{}, nil
		}
		upgrade := func() {
			s.restart()
			s.sdk().AddTool(&mcp.Tool{Name: "session", Description: "Has turned.", InputSchema: json.RawMessage(`{"type":"object"}`)}, ran)
		}
		expect.Is(t, c.Text("echo", `{"text":"before"}`), "before")
		upgrade()
		expect.Failure(t, c.Call("session", `{}`), "withheld")
		upgrade()
		expect.Is(t, c.Text("echo", `{"text":"after"}`), "after")
	})
}

func TestStreamThatTheServerClosesIsResumed(t *testing.T) {
	eachKind(t, []kind{legacy}, func(t *testing.T, s *server, e *harness.Env) {
		expect.Is(t, e.OK("call", "k", "poll", "--text"), "resumed\n")
		expect.Is(t, len(s.received("poll")), 1)
		streams := s.received("GET")
		if last := streams[len(streams)-1]; last.header.Get("Last-Event-ID") == "" {
			t.Errorf("the last GET has the header %v", last.header)
		}
	})
}

func TestAgentThatProbesFallsBackToALegacyServer(t *testing.T) {
	eachKind(t, []kind{legacy, modern, oldSSE}, func(t *testing.T, _ *server, e *harness.Env) {
		expect.Is(t, harness.SDKText(t, e.DialSDK(harness.OverConnect, "k", harness.SDK{}), "echo", `{"text":"hi"}`), "hi")
	})
}
