package remote

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// secret stands in every place that an error must not quote.
const secret = "hunter2"

// visit is one HTTP request to a fake.
type visit struct {
	http.ResponseWriter
	r *http.Request
	m *jsonrpc.Message
	// what is the tool, else the JSON-RPC method, else the HTTP method.
	what string
}

func (v *visit) result(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, v.m.ID, result)
}

func (v *visit) send(status int, body string) {
	v.Header().Set("Content-Type", typeJSON)
	v.WriteHeader(status)
	fmt.Fprint(v, body)
}

func (v *visit) stream(text string) {
	v.Header().Set("Content-Type", typeEvents+"; charset=utf-8")
	fmt.Fprint(v, text)
	v.ResponseWriter.(http.Flusher).Flush()
}

func (v *visit) drop() { panic(http.ErrAbortHandler) }

func (v *visit) hang() { <-v.r.Context().Done() }

// script says what a fake does with each request that it names, by visit.what.
type script map[string]func(*visit)

// fake is a server that misbehaves as its script says. Otherwise it is a legacy one with sessions and no GET stream.
type fake struct {
	*httptest.Server
	sessions    atomic.Int32
	connections atomic.Int32

	mu     sync.Mutex
	visits []*visit
}

func newFake(t testing.TB, s script) *fake {
	f := unstartedFake(t, s)
	f.Start()
	return f
}

func unstartedFake(t testing.TB, s script) *fake {
	f := new(fake)
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{ResponseWriter: w, r: r, what: r.Method}
		body, _ := io.ReadAll(r.Body)
		if v.m, _ = jsonrpc.ParseLenient(body); v.m != nil && v.m.Method == mcp.CallTool {
			v.what = v.m.Body.Text("name")
		} else if v.m != nil {
			v.what = v.m.Method
		}
		f.mu.Lock()
		f.visits = append(f.visits, v)
		f.mu.Unlock()
		if handle := s[v.what]; handle != nil {
			handle(v)
		} else {
			f.serve(v)
		}
	}))
	f.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	t.Cleanup(f.Close)
	return f
}

const (
	legacyHello = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"logging":{}}}`
	modernHello = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
)

func (f *fake) serve(v *visit) {
	switch {
	case v.m == nil:
		v.send(http.StatusMethodNotAllowed, "")
	case !v.m.IsRequest():
		v.send(http.StatusAccepted, "")
	case v.what == mcp.Discover:
		v.send(http.StatusBadRequest, "no session")
	case v.what == mcp.Initialize:
		v.Header().Set(headerSession, fmt.Sprint("s", f.sessions.Add(1)))
		v.send(http.StatusOK, v.result(legacyHello))
	default:
		v.send(http.StatusOK, v.result(`{"tools":[]}`))
	}
}

// seen returns the visits so far of these kinds, or all.
func (f *fake) seen(what ...string) []*visit {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.visits), func(v *visit) bool { return what != nil && !slices.Contains(what, v.what) })
}

// history returns each visit as WHAT or WHAT@SESSION.
func (f *fake) history() string {
	var words []string
	for _, v := range f.seen() {
		words = append(words, strings.TrimSuffix(v.what+"@"+v.r.Header.Get(headerSession), "@"))
	}
	return strings.Join(words, " ")
}

// client says how a test reaches a server.
type client struct {
	url       string
	era       mcp.Era
	env       []string
	headers   []profile.Var
	authorize Authorizer
	log       *conn.Tail
}

func (f *fake) client() client {
	return client{url: f.URL + "/mcp?key=" + secret, era: mcp.Legacy, headers: []profile.Var{{Name: "X-Key", Value: secret}, {Name: "Idempotency-Key", Value: "k"}}}
}

func (c client) tryStart(t testing.TB) (*conn.Conn, error) {
	if c.authorize == nil {
		c.authorize = func(_ *profile.Upstream, _ *profile.Endpoint, base http.RoundTripper) http.RoundTripper { return base }
	}
	if c.log == nil {
		c.log = new(conn.Tail)
	}
	l := NewLauncher(c.authorize)
	t.Cleanup(l.Close)
	how := &profile.Launch{Env: c.env, CallerEnv: c.env, Remote: &profile.Endpoint{URL: c.url, Headers: c.headers}}
	w, err := conn.Start(t.Context(), &conn.Spec{
		Upstream: "k", Client: mcp.Client{Revision: mcp.NewestLegacy}, Era: c.era, Detect: true, Parallel: true, Timeout: time.Minute, Log: c.log,
		Dial: func(log io.Writer) (conn.Transport, error) {
			return l.Dial(&profile.Upstream{StartupTimeout: time.Minute}, how, log)
		},
	})
	if err == nil {
		t.Cleanup(w.Stop)
	}
	return w, err
}

func (c client) start(t testing.TB) *conn.Conn {
	t.Helper()
	w, err := c.tryStart(t)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func begin(t testing.TB, w *conn.Conn, tool, arguments string) *conn.Call {
	t.Helper()
	call, err := w.Queue(false)
	if err == nil {
		params := jsonrpc.Split(fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, tool, arguments))
		err = call.Send(conn.Request{Method: mcp.CallTool, Params: params, Client: mcp.Client{Revision: mcp.NewestLegacy}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return call
}

func next(t testing.TB, call *conn.Call) conn.Event {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return call.Next(ctx)
}

func call(t testing.TB, w *conn.Conn, tool string) conn.Event {
	t.Helper()
	return next(t, begin(t, w, tool, "{}"))
}

func expectResult(t *testing.T, e conn.Event, want string) {
	t.Helper()
	if e.Reply == nil {
		t.Errorf("got %+v, want %.200s", e, want)
	} else if string(e.Reply.Result) != want {
		t.Errorf("got %.200s, want %.200s", e.Reply.Bytes(), want)
	}
}

func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), secret) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got the error %v, want one with %q and no secret", err, words)
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
