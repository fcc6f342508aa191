//go:build agents

package approval

import (
	"bufio"
	"fmt"
	"io"
	"testing"

	"sluice/e2e/agents"
	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// appServer drives `codex app-server`, the program behind Codex's own interfaces.
type appServer struct {
	t      *testing.T
	in     io.Writer
	out    *bufio.Reader
	lastID int
	// answer returns what the user does with a form.
	answer func(form harness.Message) string
}

func (s *appServer) request(method, params string) harness.Message {
	s.t.Helper()
	s.lastID++
	fmt.Fprintf(s.in, `{"id":%d,"method":%q,"params":%s}`+"\n", s.lastID, method, params)
	for {
		line, err := s.out.ReadBytes('\n')
		if err != nil {
			s.t.Fatalf("%s got no reply: %v", method, err)
		}
		m := harness.Decode[harness.Message](s.t, line)
		switch m.Raw = line; {
		case m.Method == "mcpServer/elicitation/request":
			fmt.Fprintf(s.in, `{"id":%s,"result":%s}`+"\n", m.ID, s.answer(m))
		case m.Method == "" && string(m.ID) == fmt.Sprint(s.lastID):
			return m
		}
	}
}

func TestCodexShowsTheFormToItsUser(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		e.Upstreams(asking("ask"))
		e.Serve()
		agents.Codex.ConfigureAll(e, map[string]agents.Entry{
			"stdio": {Command: e.Bin, Args: []string{"connect", "f", "--agent", "stdio"}},
			"http":  {URL: e.URL("/mcp/f?agent=http")},
		})
		codex, in, out := e.Pipe(harness.Tool(t, "codex"), "app-server")
		defer out.Close()
		defer codex.Wait()
		defer in.Close()
		s := &appServer{t: t, in: in, out: bufio.NewReader(out)}
		s.request("initialize", `{"clientInfo":{"name":"test","version":"1"}}`)
		fmt.Fprintln(in, `{"method":"initialized"}`)
		thread := s.request("thread/start", `{"cwd":`+harness.Quote(e.Work)+`,"approvalPolicy":"on-request"}`).Get("result", "thread", "id")

		for i, server := range []string{"stdio", "http"} {
			call := func(answer string) harness.Message {
				var shown string
				s.answer = func(form harness.Message) string {
					shown = form.Get("params", "message")
					return answer
				}
				reply := s.request("mcpServer/tool/call", fmt.Sprintf(`{"threadId":%q,"server":%q,"tool":"echo","arguments":{"text":"hi"}}`, thread, server))
				expect.Contains(t, "the form behind "+reply.String(), shown, `"echo" of f`, `"text": "hi"`)
				return reply
			}
			expect.Is(t, call(yes).Text(), "hi")
			expect.OutputContains(t, call(decline).String(), "ask_host")
			expect.Is(t, sent(e, "echo"), i+1)
			expectAudit(t, e, server, "success 2 client_allowed", "policy_denied 2 client_refused")
		}
	})
}

// With no user at hand, an agent's program must not say yes by itself, and must wait for the host.
func TestUnattendedAgentsAreRefusedByFormAndApprovedOnTheHost(t *testing.T) {
	for _, a := range []agents.Agent{agents.Claude, agents.Codex} {
		t.Run(a.Name, func(t *testing.T) {
			t.Parallel()
			agents.Isolated(t, func(e *harness.Env) {
				e.Upstreams(`f: {args: [-era, both, {{ledger}}], rules: [{tools: [remember], action: ask}, {action: ask_host}]}`)
				e.Serve()
				a.Configure(e, "f", agents.Entry{Command: e.Bin, Args: []string{"connect", "f", "--agent", a.Label}})
				user := e.Launch(e.Command("sh", "-c", `until echo y | "$0" approve 2>/dev/null | grep approved; do sleep 0.2; done`, e.Bin))
				results := a.Run(t, e, agents.Script{Calls: []agents.Call{
					{Server: "f", Tool: "remember", Arguments: `{"text":"no"}`},
					{Server: "f", Tool: "echo", Arguments: `{"text":"hi"}`},
				}}).Results
				expect.OutputContains(t, results[0].Text, "declined", "ask_host")
				expect.OutputContains(t, results[1].Text, "hi")
				expect.Exit(t, user.Wait(), 0)
				expect.Is(t, sent(e, "remember"), 0)
				expectAudit(t, e, a.Label, "policy_denied 1 client_refused", "success 2 host_allowed")
			})
		})
	}
}

func TestCodexSandboxWaitsThroughTheBridgeAndCannotApprove(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		e.Upstreams(asking("ask"))
		e.Serve()
		inside := func(command ...string) *harness.Process {
			return e.Launch(e.Command(harness.Tool(t, "codex"), append([]string{"sandbox", "-P", ":workspace", "--", "env"}, command...)...))
		}
		bridge := "SLUICE_BRIDGE_DIR=" + e.Path("bridge")
		call := inside(bridge, e.Bin, "call", "f", "echo", "text=hi", "--text")
		id := awaitWaiting(t, e, 1)[0].ID
		call.AwaitStderr(id)
		expect.ExitWithNoOutput(t, inside(bridge, e.Bin, "approve", id).Wait(), 1, "on the host")
		expect.ExitWithNoOutput(t, inside(e.Bin, "approve", id).Wait(), 1, "on the host")
		expect.Is(t, sent(e, "echo"), 0)
		e.OK("approve", id)
		expect.Is(t, expect.Exit(t, call.Wait(), 0).Stdout, "hi\n")
		expectAudit(t, e, "cli", "success 2 host_allowed")
	})
}
