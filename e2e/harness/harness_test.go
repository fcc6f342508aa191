package harness

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMain(m *testing.M) { Main(m) }

// These tests check the test tools themselves, with no broker: the raw client and
// the fault server against each other, and each against the official SDK.

func TestRawClientAndFaultServerAgree(t *testing.T) {
	for _, revision := range Revisions {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			e := New(t)
			c := e.Stdio(Options{Revision: revision, Capabilities: AllCapabilities, Answer: AnswerWith("kiwi")},
				FaultServer(t), "-era", "both", "-ledger", "ledger", "-crlf")

			const arguments = `{"n": 9007199254740993,"f":1.10}`
			if got := c.Text("raw", arguments); !strings.Contains(got, arguments) {
				t.Errorf("the server saw %s", got)
			}
			for _, tool := range []string{"elicit", "sample", "roots"} {
				if got := c.Text(tool, ""); !strings.Contains(got, "kiwi") {
					t.Errorf("%s returned %s", tool, got)
				}
			}

			c.Listen("fault://note")
			c.Text("touch", "")
			c.Await("notifications/resources/updated")
			c.Text("change", `{"text":"fresh"}`)
			c.Await("notifications/tools/list_changed")
			if tools := c.Tools(); !slices.Contains(tools, "fresh") {
				t.Errorf("tools after a change: %q", tools)
			}

			held := c.StartCall("wait", `{"file":"go","text":"held"}`, `"_meta":{"progressToken":"p"}`)
			if m := c.Await("notifications/progress"); m.Get("params", "progressToken") != "p" {
				t.Errorf("progress: %v", m)
			}
			pid := c.WhoAmI().PID // while the other call waits
			e.WriteFile("go", "")
			if m := held.Wait(); m.Text() != "held" {
				t.Errorf("wait returned %v", m)
			}
			if ledger := e.Ledger("ledger"); !slices.Equal(ledger.Starts(), []int{pid}) || len(ledger.Calls("wait")) != 1 {
				t.Errorf("ledger: %v", ledger)
			}
			if m := c.StartRaw("{").Wait(); m.Code() != -32700 {
				t.Errorf("malformed JSON got %v", m)
			}
			if m := c.Call("crash", ""); m.Lost == nil {
				t.Errorf("crash replied %v", m)
			}
			if strays := c.Received(""); len(strays) > 0 {
				t.Errorf("strays: %v", strays)
			}
		})
	}
}

func TestSDKAcceptsFaultServer(t *testing.T) {
	for _, era := range []string{"legacy", "modern"} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			session := New(t).SDKStdio(SDK{Options: &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "decline"}, nil
				},
			}}, FaultServer(t), "-era", era)
			if got := session.InitializeResult().ProtocolVersion; (got == Modern) != (era == "modern") {
				t.Errorf("agreed on %s", got)
			}
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "elicit"})
			must(t, err)
			if got := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(got, "decline") {
				t.Errorf("elicit returned %s", got)
			}
		})
	}
}

func TestRawClientSpeaksHTTPToSDK(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "hi"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "hello"}}}, nil, nil
	})
	for _, revision := range Revisions {
		for _, plain := range []bool{false, true} {
			t.Run(fmt.Sprint(revision, " json=", plain), func(t *testing.T) {
				site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
					&mcp.StreamableHTTPOptions{Stateless: revision == Modern, JSONResponse: plain}))
				t.Cleanup(site.Close)
				c := New(t).HTTP(site.URL, Options{Revision: revision})
				if got := c.Text("hi", ""); got != "hello" {
					t.Errorf("hi returned %q", got)
				}
				if !plain {
					c.Listen()
					server.AddTool(&mcp.Tool{Name: "t" + revision, InputSchema: map[string]string{"type": "object"}}, nil)
					c.Await("notifications/tools/list_changed")
				}
			})
		}
	}
}

func TestCensusSeesAChildInAnotherSession(t *testing.T) {
	t.Parallel()
	e := New(t)
	c := e.Stdio(Options{}, FaultServer(t), "-child", "setsid")
	child := c.WhoAmI().Child
	c.Close()
	must(t, syscall.Kill(child, syscall.SIGTERM))
	if left := e.Processes(); len(left) != 1 || left[0].PID != child {
		t.Errorf("the census found %v, want only %d", left, child)
	}
	must(t, syscall.Kill(child, syscall.SIGKILL))
	Eventually(t, "the child is gone", func() bool { return !e.Alive(child) })
}

// recorder keeps the failures of a test that is meant to fail.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestRaceReportInDaemonLogFailsTheTest(t *testing.T) {
	t.Parallel()
	r := &recorder{}
	t.Run("racy", func(t *testing.T) {
		r.TB = t
		New(r).WriteFile("~/.local/state/sluice/x/daemon.log", "====\nWARNING: DATA RACE\nWrite at 0x1\n")
	})
	if len(r.failures) != 1 || !strings.Contains(r.failures[0], "Write at 0x1") {
		t.Errorf("failures: %q", r.failures)
	}
}

func TestWithMetaKeepsOtherBytes(t *testing.T) {
	for params, want := range map[string]string{
		``:                              `{"_meta":{"v":1}}`,
		`{"_meta":{}}`:                  `{"_meta":{"v":1}}`,
		`{"a":{"_meta":{}} }`:           `{"_meta":{"v":1},"a":{"_meta":{}} }`,
		`{"a":1.10, "_meta": { "p":2}}`: `{"a":1.10, "_meta": {"v":1, "p":2}}`,
	} {
		if got := withMeta(params, `"v":1`); got != want {
			t.Errorf("withMeta(%s) = %s, want %s", params, got, want)
		}
	}
}

func TestLedgerSkipsTheHalfEntryOfAKilledServer(t *testing.T) {
	e := New(t)
	e.WriteFile("ledger", `{"pid":1,"event":"message","line":"{\"{"pid":2,"event":"message","line":"{\"pid\":3}"}`+"\n")
	if got := e.Ledger("ledger"); len(got) != 1 || got[0].PID != 2 || got[0].Line != `{"pid":3}` {
		t.Errorf("the ledger is %+v", got)
	}
}
