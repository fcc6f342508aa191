package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sluice/e2e/harness"
)

// kind is one way in which the Go SDK serves HTTP.
type kind string

const (
	legacy     kind = "legacy" // with sessions, and streams that can be resumed
	legacyJSON kind = "legacyjson"
	modern     kind = "modern" // refuses initialize
	modernJSON kind = "modernjson"
	oldSSE     kind = "sse"
)

var kinds = []kind{legacy, legacyJSON, modern, modernJSON, oldSSE}

// request is an HTTP request that a server has received.
type request struct {
	verb, method, tool string
	header             http.Header
}

// server is an MCP server on the Go SDK, which records its requests.
type server struct {
	*httptest.Server
	kind      kind
	closing   <-chan struct{}
	waiting   atomic.Int32 // calls of the tool wait that have begun
	cancelled atomic.Int32 // and that were cancelled

	mu       sync.Mutex
	mcp      *mcp.Server
	handler  http.Handler
	requests []request
}

// newServer starts a server. Call it before making the Env, so that it outlives the daemon.
func newServer(t *testing.T, k kind) *server {
	s := newUnstarted(t, k)
	s.Start()
	return s
}

func newUnstarted(t *testing.T, k kind) *server {
	s := &server{kind: k, closing: t.Context().Done()}
	s.restart()
	s.Server = httptest.NewUnstartedServer(s)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// restart forgets all sessions.
func (s *server) restart() {
	options := &mcp.ServerOptions{
		SubscribeHandler:          func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		SupportedProtocolVersions: []string{harness.Legacy},
	}
	if s.kind == modern || s.kind == modernJSON {
		options.SupportedProtocolVersions = []string{harness.Modern}
	}
	m := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, options)
	s.addTools(m)
	m.AddResource(&mcp.Resource{URI: "mem://r", Name: "r"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "mem://r", Text: "content"}}}, nil
	})
	get := func(*http.Request) *mcp.Server { return m }
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.mcp = m; s.kind {
	case oldSSE:
		s.handler = mcp.NewSSEHandler(get, nil)
	case legacy, legacyJSON:
		s.handler = mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{
			JSONResponse: s.kind == legacyJSON, EventStore: mcp.NewMemoryEventStore(nil), DisableLocalhostProtection: true,
		})
	default:
		s.handler = mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{
			JSONResponse: s.kind == modernJSON, Stateless: true, PropagateRequestCancellation: true, DisableLocalhostProtection: true,
		})
	}
}

func (s *server) addTools(m *mcp.Server) {
	type call = *mcp.CallToolRequest
	say := func(text string) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	}
	add := func(name, description, properties string, handler mcp.ToolHandler) {
		m.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`)}, handler)
	}
	add("echo", "Repeats a sentence", `"text":{"type":"string","x-mcp-header":"Text"}`, func(_ context.Context, c call) (*mcp.CallToolResult, error) {
		var arguments struct{ Text string }
		if err := json.Unmarshal(c.Params.Arguments, &arguments); err != nil {
			return nil, err
		}
		return say(arguments.Text)
	})
	add("session", "Names the session", "", func(_ context.Context, c call) (*mcp.CallToolResult, error) {
		return say(fmt.Sprintf("%p", c.Session))
	})
	add("wait", "Reports progress, and waits to be cancelled", "", func(ctx context.Context, c call) (*mcp.CallToolResult, error) {
		s.waiting.Add(1)
		if token := c.Params.GetProgressToken(); token != nil {
			if err := c.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 7}); err != nil {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			s.cancelled.Add(1)
		case <-s.closing:
		}
		return say("late")
	})
	add("poll", "Closes its stream before it replies", "", func(_ context.Context, c call) (*mcp.CallToolResult, error) {
		c.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: 20 * time.Millisecond})
		return say("resumed")
	})
	add("ask", "Asks the user and the model", "", func(_ context.Context, c call) (*mcp.CallToolResult, error) {
		if len(c.Params.InputResponses) > 0 {
			answers, err := json.Marshal(c.Params.InputResponses)
			if err != nil {
				return nil, err
			}
			return say(string(answers))
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{
			"user":  &mcp.ElicitParams{Message: "Name?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)},
			"model": &mcp.CreateMessageParams{Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "Fruit?"}}}, MaxTokens: 9}, //nolint:staticcheck // servers still sample
		}}, nil
	})
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	m := harness.Message{Raw: body}
	s.mu.Lock()
	s.requests = append(s.requests, request{r.Method, m.Get("method"), m.Get("params", "name"), r.Header.Clone()})
	handler := s.handler
	s.mu.Unlock()
	handler.ServeHTTP(w, r)
}

func (s *server) sdk() *mcp.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mcp
}

// received returns the requests with that HTTP method, JSON-RPC method or tool. With "" it returns all.
func (s *server) received(what string) []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r request) bool { return what != "" && r.verb != what && r.method != what && r.tool != what })
}

// entry returns the profile's line for the server, with more fields.
func (s *server) entry(key string, fields ...string) string {
	return entry(key, s.URL+"/mcp", fields...)
}

func entry(key, url string, fields ...string) string {
	text := fmt.Sprintf("%s: {url: %q", key, url)
	for _, field := range fields {
		text += ", " + field
	}
	return text + "}\n"
}

// configured returns an Env with these lines from entry, which every way can reach once it serves.
func configured(t *testing.T, entries ...string) *harness.Env {
	e := harness.New(t)
	e.Upstreams(strings.Join(entries, ""))
	return e
}

func serving(t *testing.T, entries ...string) *harness.Env {
	e := configured(t, entries...)
	e.Serve()
	return e
}

// eachKind runs a parallel subtest for each kind, with a broker that has such a server as upstream k.
func eachKind(t *testing.T, kinds []kind, test func(t *testing.T, s *server, e *harness.Env)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			s := newServer(t, k)
			test(t, s, serving(t, s.entry("k", `headers: {X-Team: blue}`)))
		})
	}
}
