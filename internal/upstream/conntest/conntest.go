// Package conntest is an MCP server in memory, for tests that start no process.
package conntest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/catalog"
	"sluice/internal/upstream/conn"
)

// Server says how its instances behave. The zero value is a legacy server with
// the resource mem://r and two tools: "pid" gives the instance's number, and
// "hang" is left for the test to answer.
type Server struct {
	Modern bool
	// Handle, if set, sees each message first, and reports whether it has dealt with it.
	Handle func(*Instance, *jsonrpc.Message) bool

	mu        sync.Mutex
	instances []*Instance
}

// Instance is one run of a Server, and the transport to it.
type Instance struct {
	PID int
	Log io.Writer

	in    *jsonrpc.Mailbox[*jsonrpc.Message]
	out   *jsonrpc.Mailbox[string]
	ended chan struct{}
	end   func()

	mu       sync.Mutex
	received []*jsonrpc.Message
}

// Dial starts an instance. It is a conn.Dialer.
func (s *Server) Dial(log io.Writer) (conn.Transport, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := &Instance{PID: len(s.instances) + 1, Log: log, in: jsonrpc.NewMailbox[*jsonrpc.Message](), out: jsonrpc.NewMailbox[string](), ended: make(chan struct{})}
	i.end = sync.OnceFunc(func() { close(i.ended) })
	s.instances = append(s.instances, i)
	go func() {
		for m, ok := next(i.in, i.ended); ok; m, ok = next(i.in, i.ended) {
			if (s.Handle == nil || !s.Handle(i, m)) && m.IsRequest() {
				s.answer(i, m)
			}
		}
	}()
	return i, nil
}

func next[T any](box *jsonrpc.Mailbox[T], ended <-chan struct{}) (T, bool) {
	for {
		if item, ok := box.Take(); ok {
			return item, true
		}
		select {
		case <-box.Ready():
		case <-ended:
			return box.Take()
		}
	}
}

// Instances returns all that have been started, oldest first.
func (s *Server) Instances() []*Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.instances)
}

// Running returns the instances that have not ended.
func (s *Server) Running() []*Instance { return slices.DeleteFunc(s.Instances(), (*Instance).Ended) }

func (s *Server) answer(i *Instance, m *jsonrpc.Message) {
	const capabilities = `"capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true}}`
	switch method := m.Method; {
	case method == mcp.Initialize && !s.Modern:
		i.Reply(m, `{"protocolVersion":"2025-11-25",`+capabilities+`}`)
	case method == mcp.Discover && s.Modern:
		i.Reply(m, `{"supportedVersions":["2026-07-28"],`+capabilities+`}`)
	case method == mcp.Listen && s.Modern:
		i.Emit(string(mcp.Notice(mcp.Acknowledged, m.Body, m.ID).Bytes()))
	case method == mcp.Tools.Method():
		i.Reply(m, Tools("pid", "hang"))
	case method == mcp.Resources.Method():
		i.Reply(m, `{"resources":[{"uri":"mem://r","name":"r"}]}`)
	case method == mcp.CallTool && m.Body.Text("name") == "hang":
	case method == mcp.CallTool:
		i.Reply(m, fmt.Sprintf(`{"pid":%d}`, i.PID))
	case method == mcp.Ping, method == mcp.Subscribe, method == mcp.Unsubscribe:
		i.Reply(m, "{}")
	default:
		i.Emit(string(jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "no such method").Reply(m.ID).Bytes()))
	}
}

// Tools returns a result for tools/list.
func Tools(names ...string) string {
	var tools []string
	for _, name := range names {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]}`
}

// Emit sends a line to Sluice.
func (i *Instance) Emit(line string) { i.out.Put(strings.TrimSpace(line)) }

// Reply answers a request with a result.
func (i *Instance) Reply(request *jsonrpc.Message, result string) {
	i.Emit(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result))
}

// Received returns the messages with any of these methods that the instance has been sent. A reply's is "".
func (i *Instance) Received(methods ...string) []*jsonrpc.Message {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(i.received), func(m *jsonrpc.Message) bool { return !slices.Contains(methods, m.Method) })
}

// Ended reports whether the instance has ended.
func (i *Instance) Ended() bool {
	select {
	case <-i.ended:
		return true
	default:
		return false
	}
}

// Send implements conn.Transport.
func (i *Instance) Send(m *jsonrpc.Message, _ bool) error {
	if i.Ended() {
		return io.ErrClosedPipe
	}
	parsed, err := jsonrpc.Parse(m.Bytes())
	if err != nil {
		panic(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.received = append(i.received, parsed)
	i.in.Put(parsed)
	return nil
}

// Receive implements conn.Stream.
func (i *Instance) Receive() ([]byte, error) {
	if line, ok := next(i.out, i.ended); ok {
		return []byte(line), nil
	}
	return nil, io.EOF
}

// Ending implements conn.Transport.
func (*Instance) Ending(time.Duration) string { return "ended (exit status 1)" }

// Close implements conn.Transport.
func (i *Instance) Close() { i.end() }

// Kill implements conn.Transport. A test that calls it makes the server crash.
func (i *Instance) Kill() { i.end() }

// Process implements conn.Transport.
func (i *Instance) Process() (pid int, memory uint64) { return i.PID, 0 }

// Launcher is an upstream.Launcher that finds each server by the profile's `command`.
type Launcher map[string]*Server

// Fingerprint implements upstream.Launcher.
func (l Launcher) Fingerprint(launch *profile.Launch) (program string, files catalog.Files, err error) {
	if l[launch.Args[0]] == nil {
		return "", nil, errors.New("command not found")
	}
	return launch.Args[0], nil, nil
}

// Dial implements upstream.Launcher.
func (l Launcher) Dial(u *profile.Upstream, _ *profile.Launch, log io.Writer) (conn.Transport, error) {
	return l[u.Command].Dial(log)
}

// Close implements upstream.Launcher.
func (Launcher) Close() {}

// Profile parses the YAML that follows a profile's name.
func Profile(t testing.TB, yaml string) *profile.Profile {
	t.Helper()
	p, err := profile.Parse(profile.Source{Path: "/p.yaml", Real: "/p.yaml"}, []byte("name: p\n"+yaml))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Spec describes a private conversation with the server, for a legacy client that has every capability.
func (s *Server) Spec() *conn.Spec {
	capabilities := mcp.Capabilities{Object: jsonrpc.Split([]byte(`{"roots":{},"elicitation":{},"sampling":{}}`))}
	return &conn.Spec{
		Upstream: "k", Dial: s.Dial, Client: mcp.Client{Revision: mcp.NewestLegacy, Capabilities: capabilities},
		Era: mcp.Legacy, Detect: true, Timeout: time.Minute, Log: new(conn.Tail),
	}
}
