package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sluice/e2e/harness"
)

// Members of a request, and of an upstream's entry.
const (
	protoToken  = `"_meta":{"progressToken":"p"}`
	protoShared = "shareable: true, qualifier: plain"
)

var protoRevisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", harness.Legacy, harness.Modern}

// protoFault returns the profile's line for a fault server, whose ledger is named after its key.
func protoFault(key, flags string, fields ...string) string {
	args := append([]string{"-ledger", "{{work}}/" + key}, strings.Fields(flags)...)
	return fmt.Sprintf("  %s: {command: {{fault}}, args: [%s], %s}\n", key, strings.Join(args, ", "), strings.Join(fields, ", "))
}

// protoProfile makes a machine with these upstreams, and starts nothing.
func protoProfile(t *testing.T, upstreams ...string) *harness.Env {
	t.Helper()
	e := harness.New(t)
	e.Profile("name: test\nport: {{port}}\nqualifiers: {plain: {tools: [echo]}}\nupstreams:\n" + strings.Join(upstreams, ""))
	return e
}

// protoServe is protoProfile with a broker running.
func protoServe(t *testing.T, upstreams ...string) *harness.Env {
	t.Helper()
	e := protoProfile(t, upstreams...)
	e.Serve()
	return e
}

// protoEach runs a parallel subtest for each value.
func protoEach[T ~string](t *testing.T, values []T, body func(*testing.T, T)) {
	t.Parallel()
	for _, value := range values {
		t.Run(string(value), func(t *testing.T) {
			t.Parallel()
			body(t, value)
		})
	}
}

// protoPair is a client of one revision, on one front, with a server that speaks only one era.
type protoPair struct {
	*harness.Env
	front            harness.Front
	revision, server string
}

func (p protoPair) modern() bool { return p.revision == harness.Modern }

// dial opens a session on the upstream f.
func (p protoPair) dial(opts harness.Options) *harness.Client {
	opts.Revision = p.revision
	return p.Dial(p.front, "f", opts)
}

// protoPairs runs body for the four pairings of eras on both fronts, each with a broker of its own.
func protoPairs(t *testing.T, body func(*testing.T, protoPair)) {
	t.Parallel()
	for _, front := range harness.Fronts {
		for _, revision := range harness.Revisions {
			for _, server := range []string{"legacy", "modern"} {
				t.Run(fmt.Sprintf("%s,%s,%s", front, revision, server), func(t *testing.T) {
					t.Parallel()
					body(t, protoPair{protoServe(t, protoFault("f", "-era "+server)), front, revision, server})
				})
			}
		}
	}
}

// protoAnswering describes a client that answers every kind of question with "kiwi".
func protoAnswering(revision string) harness.Options {
	return harness.Options{Revision: revision, Capabilities: harness.AllCapabilities, Answer: harness.AnswerWith("kiwi")}
}

// protoWant checks the value at a path, whose steps are divided by spaces.
func protoWant(t *testing.T, m harness.Message, path, want string) {
	t.Helper()
	if got := m.Get(strings.Fields(path)...); got != want || m.Lost != nil {
		t.Errorf("%s is %q, want %q, in %v", path, got, want, m)
	}
}

// protoRefused checks a JSON-RPC error and, unless status is 0, its HTTP status.
func protoRefused(t *testing.T, m harness.Message, status, code int) {
	t.Helper()
	if m.Code() != code || status != 0 && m.Status != status {
		t.Errorf("got %v, want error %d (HTTP %d)", m, code, status)
	}
}

// protoFailure checks for an error of either kind, whose text holds all these words.
func protoFailure(t *testing.T, m harness.Message, words ...string) {
	t.Helper()
	lacks := func(word string) bool { return !strings.Contains(m.Get("error", "message")+m.Text(), word) }
	if m.OK() || m.Lost != nil || slices.ContainsFunc(words, lacks) {
		t.Errorf("got %v, want an error that says %q", m, words)
	}
}

// protoHold starts a call of f's wait tool, and returns once the server has it.
// Writing the file "release" ends it.
func protoHold(e *harness.Env, c *harness.Client) *harness.Pending {
	held := c.StartCall("wait", `{"text":"released","file":`+harness.Quote(e.Path("release"))+`}`, protoToken)
	c.Await("notifications/progress")
	return held
}

// protoAwaitCancel waits until f is told to cancel its last call of a tool, by the id that it knows.
func protoAwaitCancel(t *testing.T, e *harness.Env, tool string) {
	t.Helper()
	harness.Eventually(t, "the server is told to cancel "+tool, func() bool {
		ledger := e.Ledger("f")
		calls := ledger.Calls(tool)
		return len(calls) > 0 && slices.ContainsFunc(ledger.Received("notifications/cancelled"), func(m harness.Message) bool {
			return m.Get("params", "requestId") == calls[len(calls)-1].Get("id")
		})
	})
}

func TestEveryPairingElicitsWithProgress(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c := p.dial(protoAnswering(""))
		if m := c.Call("elicit", "", protoToken); m.Text() != `{"action":"accept","content":{"name":"kiwi"}}` {
			t.Errorf("elicit gave %v", m)
		}
		progress := c.Await("notifications/progress")
		protoWant(t, progress, "params progressToken", "p")
		protoWant(t, progress, "params message", "asking")

		for _, tool := range []string{"sample", "roots"} {
			if got := c.Text(tool, ""); !strings.Contains(got, "kiwi") {
				t.Errorf("%s gave %s", tool, got)
			}
		}
		for method, params := range map[string]string{"prompts/get": `{"name":"ask"}`, "resources/read": `{"uri":"fault://ask"}`} {
			if m := c.Request(method, params); !strings.Contains(string(m.Result), "kiwi") {
				t.Errorf("%s gave %v", method, m)
			}
		}
		if asked := c.Received("elicitation/create"); p.modern() != (len(asked) == 0) {
			t.Errorf("requests from the server: %v", asked)
		}
		if era := c.WhoAmI().Era; era != p.server {
			t.Errorf("the server spoke %s", era)
		}
		if strays := c.Received(""); len(strays) > 0 {
			t.Errorf("strays: %v", strays)
		}
	})
}

func TestEveryPairingCancels(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c := p.dial(harness.Options{Capabilities: harness.AllCapabilities})
		pid := c.Text("pid", "")
		protoHold(p.Env, c).Cancel()
		protoAwaitCancel(t, p.Env, "wait")

		if !p.modern() {
			asking := c.StartCall("elicit", "")
			c.Await("elicitation/create")
			asking.Cancel()
			if p.server == "legacy" {
				protoAwaitCancel(t, p.Env, "elicit")
			}
		}
		// The worker is serial, so this needs the cancelled calls to have left.
		if got := c.Text("pid", ""); got != pid {
			t.Errorf("the worker changed from %s to %s", pid, got)
		}
		harness.Eventually(t, "the audit log says cancelled", func() bool {
			return slices.ContainsFunc(p.Audit(), func(l harness.AuditLine) bool { return l.Tool == "wait" && l.Outcome == "cancelled" })
		})
	})
}

func TestEveryPairingSatisfiesTheSDK(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		session := p.DialSDK(p.front, "f", harness.SDK{Revision: p.revision, Options: &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "kiwi"}}, nil
			},
		}})
		if got := session.InitializeResult().ProtocolVersion; got != p.revision {
			t.Errorf("agreed on %s", got)
		}
		if got := protoSDKText(t, session, "elicit", "{}"); !strings.Contains(got, "kiwi") {
			t.Errorf("elicit gave %s", got)
		}
	})
}

// protoSDKText returns the text of a call by the SDK's client. Any error is fatal.
func protoSDKText(t *testing.T, session *mcp.ClientSession, tool, arguments string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: harness.Decode[any](t, arguments)})
	if err != nil || result.IsError || len(result.Content) == 0 {
		t.Fatalf("calling %s: %+v, %v", tool, result, err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestEveryPairingKeepsPayloadBytes(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c := p.dial(harness.Options{})
		const arguments = `{"z":9007199254740993, "a":1.10,"s":"\u00e9<\/"}`
		seen := c.Call("raw", arguments, `"x-unknown":[ 1E+2 ]`, `"_meta":{"example.com/n":9007199254740993}`).Text()
		for _, part := range []string{arguments, `"x-unknown":[ 1E+2 ]`, `"example.com/n":9007199254740993`} {
			if !strings.Contains(seen, part) {
				t.Errorf("the server saw %s, without %s", seen, part)
			}
		}
		if strings.Contains(seen, "io.modelcontextprotocol/protocolVersion") != (p.server == "modern") {
			t.Errorf("a %s server saw %s", p.server, seen)
		}

		odd := c.Call("odd", "")
		protoWant(t, odd, "result content", `[{"type":"text","text":"\u00e9<&>\/"},{"type":"hologram","depth":1.10}]`)
		protoWant(t, odd, "result structuredContent", `{"z":9007199254740993,"a":1.10,"e":1E+2}`)
		protoWant(t, odd, "result x-unknown", `[ 1, 2 ]`)

		for _, id := range []string{`9007199254740993`, `"1"`, `""`, `0`} {
			m := c.StartRaw(c.Encode(id, "tools/call", harness.CallParams("progress", `{"steps":1}`, `"_meta":{"progressToken":`+id+`}`))).Wait()
			if !m.OK() || string(m.ID) != id {
				t.Errorf("the id %s got %v", id, m)
			}
			if progress := c.Await("notifications/progress"); !strings.Contains(string(progress.Params), `"progressToken":`+id) {
				t.Errorf("the token %s came back as %v", id, progress)
			}
		}

		failure := c.Call("error", `{"code":-32010,"text":"why","json":"{\"n\":1.10}"}`)
		protoRefused(t, failure, 0, -32010)
		protoWant(t, failure, "error message", "why")
		protoWant(t, failure, "error data", `{"n":1.10}`)
	})
}

func TestEveryRevisionMeetsEveryOther(t *testing.T) {
	protoEach(t, protoRevisions, func(t *testing.T, server string) {
		flags := "-revision " + server
		if server == harness.Modern {
			flags = "-era modern"
		}
		e := protoServe(t, protoFault("f", flags))
		for _, front := range harness.Fronts {
			for _, revision := range protoRevisions {
				t.Run(fmt.Sprint(front, ",", revision), func(t *testing.T) {
					c := e.For(t).Dial(front, "f", harness.Options{Revision: revision})
					if revision != harness.Modern {
						protoWant(t, c.Handshake, "result protocolVersion", revision)
					}
					protoWant(t, c.Handshake, "result instructions", "A server that misbehaves on request.")
					protoWant(t, c.Handshake, "result capabilities resources subscribe", "true")
					for _, step := range [][4]string{
						{"tools/list", "", "tools 0 name", "echo"},
						{"tools/call", harness.CallParams("echo", `{"text":"hi"}`), "content 0 text", "hi"},
						{"prompts/list", "", "prompts 0 name", "greet"},
						{"prompts/get", `{"name":"greet","arguments":{"name":"io"}}`, "messages 0 content text", "hello io"},
						{"resources/list", "", "resources 0 uri", "fault://note"},
						{"resources/templates/list", "", "resourceTemplates 0 uriTemplate", "fault://items/{id}"},
						{"resources/read", `{"uri":"fault://items/7"}`, "contents 0 text", "content of items/7"},
						{"completion/complete", `{"ref":{"type":"ref/prompt","name":"greet"},"argument":{"name":"name","value":"e"}}`,
							"completion values", `["earth","europa"]`},
					} {
						protoWant(t, c.Request(step[0], step[1]), "result "+step[2], step[3])
					}
				})
			}
		}
	})
}

func TestUnsupportedRevisionReachesNoServer(t *testing.T) {
	protoEach(t, harness.Fronts, func(t *testing.T, front harness.Front) {
		e := protoServe(t, protoFault("f", "-era both"))
		c := e.Dial(front, "f", harness.Options{Revision: "2099-01-01", NoHandshake: true})
		m := c.Call("echo", "")
		protoRefused(t, m, map[harness.Front]int{harness.OverHTTP: 400}[front], -32022)
		protoWant(t, m, "error data requested", "2099-01-01")
		if !strings.Contains(m.Get("error", "data", "supported"), harness.Modern) {
			t.Errorf("no revision to retry with: %v", m)
		}
		if starts := e.Ledger("f").Starts(); len(starts) > 0 {
			t.Errorf("servers started: %v", starts)
		}

		// A legacy client is offered a revision instead.
		c = e.Dial(front, "f", harness.Options{NoHandshake: true})
		m = c.Request("initialize", `{"protocolVersion":"2023-01-01","capabilities":{},"clientInfo":{"name":"old","version":"1"}}`)
		protoWant(t, m, "result protocolVersion", harness.Legacy)
	})
}

func TestBadRequestLeavesTheSessionWorking(t *testing.T) {
	protoPairs(t, func(t *testing.T, p protoPair) {
		c := p.dial(harness.Options{})
		protoRefused(t, c.StartRaw(`{"jsonrpc":`).Wait(), 0, -32700)
		protoRefused(t, c.Request("no/such", ""), 0, -32601)
		// Policy and server must not be able to read different names.
		for _, params := range []string{
			`{"name":"echo","name":"count"}`, `{"name":"echo","Name":"count"}`, `{"name":"echo","n\u0061me":"count"}`, `{"name":7}`, `{}`,
		} {
			if m := c.Request("tools/call", params); m.Error == nil {
				t.Errorf("%s got %v", params, m)
			}
		}
		if calls := p.Ledger("f").Received("tools/call"); len(calls) > 0 {
			t.Errorf("the server got %v", calls)
		}
		if got := c.Text("count", ""); got != "1" {
			t.Errorf("count gave %s", got)
		}
	})
}
