package remote

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

const (
	didNotRun = "the call did not run"
	unknown   = "the outcome is unknown"
	plain     = `{"tools":[]}` // a fake's result for anything
)

func TestPayloadsPassUnchangedOnOneLine(t *testing.T) {
	t.Parallel()
	const odd = `{"n":12345678901234567890.10, "s":"\u00e9é\n","n":1e400}`
	large := `{"text":"` + strings.Repeat("x", 2*largeSize) + `"}`
	f := newFake(t, script{
		"mirror": func(v *visit) { v.send(200, v.result(string(v.m.Body.Get("arguments")))) },
		"events": func(v *visit) { v.stream("data: " + v.result(string(v.m.Body.Get("arguments"))) + "\n\n") },
		"pretty": func(v *visit) { v.send(200, byteOrderMark+v.result("{\r\n \"a\": 1\n}")+"\n") },
		"lines":  func(v *visit) { v.stream("data: " + v.result("{\r\ndata:   \"a\": 1\r\ndata: }") + "\r\n\r\n") },
		"batch":  func(v *visit) { v.send(200, "["+v.result("{}")+"]") },
		"quoted": func(v *visit) { v.stream(fmt.Sprintf(`data: {"jsonrpc":"2.0","id":"%s","result":{}}`+"\n\n", v.m.ID)) },
		"noise":  func(v *visit) { v.stream("event: ping\ndata: hi\n\ndata: [DONE]\n\ndata: " + v.result("{}") + "\n\n") },
	})
	w := f.client().start(t)
	for _, tool := range []string{"mirror", "events"} {
		expectResult(t, next(t, begin(t, w, tool, odd)), odd)
		for range maxLarge + 1 {
			expectResult(t, next(t, begin(t, w, tool, large)), large)
		}
	}
	for tool, want := range map[string]string{"pretty": `{   "a": 1 }`, "lines": `{   "a": 1 }`, "batch": "{}", "quoted": "{}", "noise": "{}"} {
		expectResult(t, call(t, w, tool), want)
	}
}

func TestFaultCostsOneCallAndIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	elsewhere := newFake(t, nil)
	status := func(code int, body string) func(*visit) {
		return func(v *visit) {
			v.Header().Set("Retry-After", "30")
			v.send(code, strings.ReplaceAll(body, "ID", string(v.m.ID)))
		}
	}
	redirect := func(code int, to string) func(*visit) {
		return func(v *visit) { http.Redirect(v, v.r, to, code) }
	}
	const rpcError = `{"jsonrpc":"2.0","id":ID,"error":{"code":-1,"message":"` + secret + `"}}`
	for name, c := range map[string]struct {
		fault func(*visit)
		is    error
		words []string
	}{
		"dropped":          {(*visit).drop, conn.ErrLost, []string{"closed before the reply", unknown}},
		"dropped stream":   {func(v *visit) { v.stream(": hi\n\n"); v.drop() }, conn.ErrLost, []string{unknown}},
		"ended stream":     {func(v *visit) { v.stream(": hi\n\n") }, conn.ErrLost, []string{unknown}},
		"no resumption":    {func(v *visit) { v.stream("id: 1\n\n") }, conn.ErrLost, []string{unknown}},
		"short body":       {func(v *visit) { v.Header().Set("Content-Length", "99"); v.send(200, "{") }, conn.ErrLost, []string{unknown}},
		"gateway":          {status(502, secret), conn.ErrLost, []string{"502 Bad Gateway", unknown}},
		"limited":          {status(429, secret), nil, []string{"429", "pause of 30 s", didNotRun}},
		"unauthorized":     {status(401, rpcError), nil, []string{"401", "`headers`", didNotRun}},
		"error with no id": {status(400, strings.Replace(rpcError, "ID", "null", 1)), nil, []string{"400", "error -1", didNotRun}},
		"page":             {status(200, "<html>"+secret), conn.ErrUnreadable, []string{"no JSON-RPC reply"}},
		"accepted":         {status(202, ""), conn.ErrUnreadable, []string{"202"}},
		"other id":         {status(200, `{"jsonrpc":"2.0","id":999,"result":{}}`), conn.ErrUnreadable, []string{"no JSON-RPC reply"}},
		"garbled":          {status(200, `{"jsonrpc":"2.0","id":ID,"result":{`+secret+`}}`), conn.ErrUnreadable, []string{"not valid JSON-RPC"}},
		"garbled event":    {func(v *visit) { v.stream("data: " + secret + "\n\n") }, conn.ErrUnreadable, []string{"not valid JSON-RPC"}},
		"oversized":        {func(v *visit) { v.Header().Set("Content-Length", "99999999"); v.send(200, "{") }, conn.ErrUnreadable, []string{"64 MiB"}},
		"moved":            {redirect(307, elsewhere.URL+"/?"+secret), nil, []string{elsewhere.URL, "another origin", didNotRun}},
		"see other":        {redirect(303, "/?"+secret), conn.ErrLost, []string{"303", unknown}},
		"not HTTP": {func(v *visit) {
			raw, _, _ := http.NewResponseController(v.ResponseWriter).Hijack()
			fmt.Fprint(raw, secret+"\r\n\r\n")
			raw.Close()
		}, conn.ErrLost, []string{"valid HTTP", unknown}},
	} {
		t.Run(name, func(t *testing.T) {
			release := make(chan struct{})
			f := newFake(t, script{"fault": c.fault, "slow": func(v *visit) { <-release; v.send(200, v.result("{}")) }})
			w := f.client().start(t)
			slow := begin(t, w, "slow", "{}")
			expectResult(t, call(t, w, "warm"), plain) // net/http repeats requests only on a connection that has been used
			err := call(t, w, "fault").Err
			close(release)
			expectError(t, err, c.words...)
			for _, kind := range []error{conn.ErrLost, conn.ErrUnreadable, conn.ErrNotSent} {
				expectEqual(t, "it is: "+kind.Error(), errors.Is(err, kind), errors.Is(c.is, kind))
			}
			expectResult(t, next(t, slow), "{}")
			expectResult(t, call(t, w, "after"), plain)
			expectEqual(t, "times sent", len(f.seen("fault")), 1)
			expectEqual(t, "requests elsewhere", len(elsewhere.seen()), 0)
		})
	}
}

func TestEndlessAnswerIsCutOff(t *testing.T) {
	t.Parallel()
	flood := func(v *visit) {
		for block := []byte(strings.Repeat("x", 1<<20)); ; {
			if _, err := v.Write(block); err != nil {
				return
			}
		}
	}
	w := newFake(t, script{
		"body":  func(v *visit) { v.send(200, `"`); flood(v) },
		"event": func(v *visit) { v.stream("id: 1\n\ndata: "); flood(v) },
	}).client().start(t)
	expectError(t, call(t, w, "body").Err, "64 MiB")
	expectError(t, call(t, w, "event").Err, "64 MiB")
	expectResult(t, call(t, w, "after"), plain)
}

func TestErrorReplyIsRelayedWhateverItsStatus(t *testing.T) {
	t.Parallel()
	for _, status := range []int{200, 400, 404, 500} {
		f := newFake(t, script{"fail": func(v *visit) {
			v.send(status, string(jsonrpc.Errorf(-32603, "the browser session was not found").Reply(v.m.ID).Bytes()))
		}})
		if e := call(t, f.client().start(t), "fail"); e.Reply == nil || e.Reply.Failure().Code != -32603 || len(f.seen("fail")) != 1 {
			t.Errorf("with the status %d: got %+v after %s", status, e, f.history())
		}
	}
}

func TestRedirectWithinTheOriginIsFollowed(t *testing.T) {
	t.Parallel()
	f := newFake(t, script{
		"loop": func(v *visit) { http.Redirect(v, v.r, "/mcp", http.StatusPermanentRedirect) },
		"tool": func(v *visit) {
			if v.r.URL.Path == "/mcp" {
				http.Redirect(v, v.r, "/mcp/", http.StatusTemporaryRedirect)
			} else {
				v.send(200, v.result(`"`+v.r.Header.Get("X-Key")+`"`))
			}
		},
	})
	w := f.client().start(t)
	expectResult(t, call(t, w, "tool"), `"`+secret+`"`)
	expectError(t, call(t, w, "loop").Err, "redirected 5 times", didNotRun)
}

func TestStreamIsResumedAfterThePauseThatTheServerAsks(t *testing.T) {
	t.Parallel()
	const retry = 300 * time.Millisecond
	var (
		reply  atomic.Value
		closed atomic.Int64
		busy   atomic.Bool
	)
	f := newFake(t, script{
		"tool": func(v *visit) {
			reply.Store(v.result("{}"))
			closed.Store(time.Now().UnixNano())
			v.stream(fmt.Sprintf("id: a\nretry: %d\n\nid: cut\ndata: {", retry.Milliseconds()))
			v.drop()
		},
		"GET": func(v *visit) {
			switch id := v.r.Header.Get("Last-Event-ID"); {
			case id == "a" && time.Since(time.Unix(0, closed.Load())) >= retry:
				v.stream("id: b\nretry: 1\ndata: " + `{"jsonrpc":"2.0","method":"notifications/message","params":{}}` + "\n\n")
			case id == "b" && !busy.Swap(true):
				v.send(503, "")
			case id == "b":
				v.stream(fmt.Sprintf("data: %s\n\n", reply.Load()))
				v.hang()
			default:
				v.send(405, "")
			}
		},
	})
	c := begin(t, f.client().start(t), "tool", "{}")
	if e := next(t, c); e.Notice == nil {
		t.Fatalf("got %+v after %s", e, f.history())
	}
	expectResult(t, next(t, c), "{}")
	expectEqual(t, "times sent", len(f.seen("tool")), 1)
}

func TestWhatComesInAStreamGoesToItsOwnCall(t *testing.T) {
	t.Parallel()
	f := newFake(t, script{"older": (*visit).hang, "newer": func(v *visit) {
		v.stream(`data: {"jsonrpc":"2.0","method":"notifications/message","params":{}}` + "\n\n" + `data: {"jsonrpc":"2.0","id":1,"method":"elicitation/create"}` + "\n\n")
		v.hang()
	}})
	w := f.client().start(t)
	begin(t, w, "older", "{}")
	newer := begin(t, w, "newer", "{}")
	if log, question := next(t, newer), next(t, newer); log.Notice == nil || question.Question == nil {
		t.Errorf("got %+v and %+v", log, question)
	}
}

func TestConnectionIsUsedAgainAfterAStream(t *testing.T) {
	t.Parallel()
	f := newFake(t, script{"tool": func(v *visit) { v.stream("data: " + v.result("{}") + "\n\n") }})
	w := f.client().start(t)
	const calls = 200
	for range calls {
		expectResult(t, call(t, w, "tool"), "{}")
	}
	// A call may begin before the last one's stream has ended, so there can be a few.
	if n := f.connections.Load(); n > calls/4 {
		t.Errorf("%d calls took %d connections", calls, n)
	}
}

func TestServerThatHasGoneDidNotRunTheCall(t *testing.T) {
	t.Parallel()
	f := unstartedFake(t, nil)
	f.Config.SetKeepAlivesEnabled(false)
	f.Start()
	w := f.client().start(t)
	f.Close()
	expectError(t, call(t, w, "tool").Err, "cannot reach 127.0.0.1:", "refused", didNotRun)
	_, err := f.client().tryStart(t)
	expectError(t, err, "cannot reach 127.0.0.1:")
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type loginError struct{ error }

func (e *loginError) Unwrap() error { return e.error }

func TestErrorOfTheAuthorizerComesOutAsItIs(t *testing.T) {
	t.Parallel()
	f, tokens := newFake(t, nil), newFake(t, script{"POST": (*visit).drop})
	var loggedIn atomic.Bool
	var refusals atomic.Int32
	c := f.client()
	c.authorize = func(_ *profile.Upstream, _ *profile.Endpoint, base http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if loggedIn.Load() {
				return base.RoundTrip(r)
			}
			refusals.Add(1)
			refresh, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, tokens.URL, nil)
			_, err := base.RoundTrip(refresh)
			return nil, &loginError{err}
		})
	}
	_, err := c.tryStart(t)
	expectEqual(t, "a start has the error", errors.As(err, new(*loginError)) && errors.As(err, new(*conn.StartError)), true)
	expectEqual(t, "tries", refusals.Load(), 1)

	loggedIn.Store(true)
	w := c.start(t)
	loggedIn.Store(false)
	err = call(t, w, "tool").Err
	expectError(t, err, didNotRun)
	expectEqual(t, "a call has the error", errors.As(err, new(*loginError)) && !errors.Is(err, conn.ErrLost), true)
	loggedIn.Store(true)
	expectResult(t, call(t, w, "tool"), plain)
}

func TestModernHeadersFollowTheToolsDefinition(t *testing.T) {
	t.Parallel()
	var header atomic.Value
	header.Store("Old")
	f := newFake(t, script{
		mcp.Discover: func(v *visit) { v.send(200, v.result(modernHello)) },
		"tools/list": func(v *visit) {
			const tool = `{"name":%q,"inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":%q}}}}`
			v.send(200, v.result(fmt.Sprintf(`{"ttlMs":99999999,"tools":[`+tool+`,`+tool+`]}`, "tool", header.Load(), "bad", "a b")))
		},
		"tool": func(v *visit) {
			if h := v.r.Header; h.Get(fmt.Sprint("Mcp-Param-", header.Load())) != "x" {
				v.send(400, string(jsonrpc.Errorf(mcp.CodeHeaderMismatch, "no").Reply(nil).Bytes()))
			} else {
				v.send(200, v.result(fmt.Sprintf(`"%s %s %s"`, h.Get(mcp.HeaderRevision), h.Get("Mcp-Method"), h.Get("Mcp-Name"))))
			}
		},
	})
	c := f.client()
	c.era, c.log = mcp.Modern, new(conn.Tail)
	w := c.start(t)
	const want = `"2026-07-28 tools/call tool"`
	expectResult(t, next(t, begin(t, w, "tool", `{"a":"x"}`)), want)

	header.Store("New")
	if e := next(t, begin(t, w, "tool", `{"a":"x"}`)); e.Reply == nil || e.Reply.Failure().Code != mcp.CodeHeaderMismatch {
		t.Errorf("got %+v", e)
	}
	tools, err := w.Lists.Get(t.Context(), mcp.Tools)
	if err != nil || len(tools.Raw) != 1 || !strings.Contains(c.log.Last(999), `tool "bad" is left out`) {
		t.Errorf("got the tools %s and the error %v, and logged %q", tools.Raw, err, c.log.Last(999))
	}
	expectResult(t, next(t, begin(t, w, "tool", `{"a":"x"}`)), want)
	w.Stop()
	expectEqual(t, "history", f.history(), "server/discover tools/list tool tool tools/list tool")
}

func TestTokenThatAnErrorQuotesIsHidden(t *testing.T) {
	t.Parallel()
	c := newFake(t, script{"tool": func(v *visit) {
		v.send(200, string(jsonrpc.Errorf(-1, "%s has expired", v.r.Header.Get("Authorization")).Reply(v.m.ID).Bytes()))
	}}).client()
	c.headers = []profile.Var{{Name: "authorization", Value: "Bearer token-" + secret}}
	if e := call(t, c.start(t), "tool"); e.Reply == nil || e.Reply.Failure().Message != "Bearer *** has expired" {
		t.Errorf("got %+v", e)
	}
}

func TestFailedReadingOfAListKeepsItsCause(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	status.Store(http.StatusOK)
	w := newFake(t, script{"tools/list": func(v *visit) { v.send(int(status.Load()), v.result(plain)) }}).client().start(t)
	for _, code := range []int32{http.StatusServiceUnavailable, http.StatusOK} {
		status.Store(code)
		if list, err := w.Lists.Reread(t.Context(), mcp.Tools); list == nil || err != nil {
			t.Errorf("the last list is not kept: %v", err)
		}
		expectEqual(t, fmt.Sprint("unreached after a ", code), w.Lists.Unreached(mcp.Tools) != nil, code != http.StatusOK)
	}
}
