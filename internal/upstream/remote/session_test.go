package remote

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

func TestSessionFromItsStartToItsEnd(t *testing.T) {
	t.Parallel()
	var confirmed atomic.Bool
	f := newFake(t, script{
		mcp.Initialized: func(v *visit) {
			time.Sleep(100 * time.Millisecond) // for a later request to overtake it, if it can
			confirmed.Store(true)
			v.send(202, "")
		},
		"tools/list": func(v *visit) {
			expectEqual(t, "initialized came first", confirmed.Load(), true)
			v.send(200, v.result(plain))
		},
	})
	f.client().start(t).Stop()
	expectEqual(t, "requests", len(f.seen()), 5)
	expectEqual(t, "it is deleted last", strings.HasSuffix(f.history(), " DELETE@s1"), true)
	for _, v := range f.seen()[1:] {
		expectEqual(t, "the header of "+v.what, v.r.Header.Get(mcp.HeaderRevision)+" "+v.r.Header.Get(headerSession), "2025-06-18 s1")
	}
}

func TestEraIsFoundFromTheStatus(t *testing.T) {
	t.Parallel()
	for status, tries := range map[int]bool{200: true, 400: true, 404: true, 405: true, 422: true, 500: true, 401: false, 403: false, 429: false, 503: false} {
		f := newFake(t, script{mcp.Discover: func(v *visit) { v.send(status, secret) }})
		c := f.client()
		c.era = mcp.Modern
		if w, err := c.tryStart(t); !tries {
			expectError(t, err, fmt.Sprint("HTTP ", status))
			expectEqual(t, "history", f.history(), mcp.Discover)
		} else if err != nil || w.Hello.Era != mcp.Legacy {
			t.Errorf("after a %d: %v", status, err)
		}
	}
	f := newFake(t, script{
		mcp.Initialize: func(v *visit) { v.send(400, string(mcp.Unsupported("").Reply(nil).Bytes())) },
		mcp.Discover:   func(v *visit) { v.send(200, v.result(modernHello)) },
	})
	expectEqual(t, "era", f.client().start(t).Hello.Era, mcp.Modern)
	expectEqual(t, "history", f.history(), "initialize server/discover tools/list")
}

func TestForgottenSessionIsRenewedOnceWithItsSettings(t *testing.T) {
	t.Parallel()
	for status, body := range map[int]string{404: "", 400: `{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`} {
		var ran atomic.Int32
		f := newFake(t, script{"tool": func(v *visit) {
			if v.r.Header.Get(headerSession) == "s1" {
				v.send(status, body)
			} else {
				ran.Add(1)
				v.send(200, v.result("{}"))
			}
		}})
		w := f.client().start(t)
		w.SetLevel(t.Context(), mcp.ParseLevel("error"))
		kept, dropped := w.Subscriptions.Add("mem://kept"), w.Subscriptions.Add("mem://dropped")
		if kept.Wait(t.Context()) != nil || dropped.Wait(t.Context()) != nil {
			t.Fatal("a subscription was refused")
		}
		w.Subscriptions.Remove(dropped)()

		var calls []*conn.Call
		for range 10 {
			calls = append(calls, begin(t, w, "tool", "{}"))
		}
		for _, c := range calls {
			expectResult(t, next(t, c), "{}")
		}
		expectEqual(t, "calls run", ran.Load(), 10)
		expectEqual(t, "sessions", f.sessions.Load(), 2)
		var repeated []string
		for _, v := range f.seen(mcp.Initialized, mcp.Subscribe, mcp.SetLevel) {
			if v.r.Header.Get(headerSession) == "s2" {
				repeated = append(repeated, string(v.m.Params))
			}
		}
		expectEqual(t, "repeated", strings.Join(repeated, " "), ` {"uri":"mem://kept"} {"level":"error"}`)
		if _, stale := w.Lists.Known(mcp.Tools); !stale {
			t.Error("the tools are taken to be the same")
		}
	}
}

func TestRenewalThatFailsSendsNoCall(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	var f *fake
	f = unstartedFake(t, script{
		"tool": func(v *visit) { v.send(404, "") },
		mcp.Initialize: func(v *visit) {
			if code := int(status.Load()); code != 0 {
				v.send(code, secret)
			} else {
				f.serve(v)
			}
		},
	})
	f.Start()
	w := f.client().start(t)
	expectError(t, call(t, w, "tool").Err, "forgets each session", didNotRun)
	expectEqual(t, "times sent", len(f.seen("tool")), 2)

	status.Store(503)
	expectError(t, call(t, w, "other").Err, "503", didNotRun)
	status.Store(0)
	expectResult(t, call(t, w, "other"), plain)
	expectEqual(t, "times sent", len(f.seen("other")), 1)

	status.Store(400)
	expectError(t, call(t, w, "tool").Err, "refuses a new one", didNotRun)
	<-w.Life().Done()
}

func TestCancellationFollowsItsRequestAndPrecedesTheNext(t *testing.T) {
	t.Parallel()
	arrived, left := make(chan struct{}), make(chan struct{})
	f := newFake(t, script{"slow": func(v *visit) { close(arrived); v.hang(); close(left) }})
	w := f.client().start(t)
	slow := begin(t, w, "slow", "{}")
	<-arrived
	slow.Cancel()
	expectResult(t, call(t, w, "next"), plain)
	<-left
	expectEqual(t, "history ends in order", strings.HasSuffix(f.history(), "slow@s1 notifications/cancelled@s1 next@s1"), true)
	expectEqual(t, "the id", string(f.seen(mcp.Cancelled)[0].m.Body.Get("requestId")), string(f.seen("slow")[0].m.ID))
}

func TestGetStreamIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	answered := make(chan string, 2)
	var streams atomic.Int32
	f := newFake(t, script{
		"GET": func(v *visit) {
			switch n, id := streams.Add(1), v.r.Header.Get("Last-Event-ID"); {
			case n == 1:
				v.stream("id: a\n\n")
			case n == 2 && id == "a": // it no longer has that event
				v.send(400, "")
			case n == 3 && id == "":
				v.stream(`data: {"jsonrpc":"2.0","id":"p","method":"ping"}` + "\n\n")
				v.hang()
			default:
				answered <- fmt.Sprintf("stream %d after %q", n, id)
			}
		},
		"": func(v *visit) { answered <- string(v.m.Bytes()) },
	})
	f.client().start(t)
	expectEqual(t, "the answer", <-answered, `{"jsonrpc":"2.0","id":"p","result":{}}`)
}

// oldServer has only HTTP+SSE. It names that endpoint, and ends its stream at the tool "drop".
func oldServer(t *testing.T, endpoint string) *fake {
	var stream atomic.Value
	post := func(result string) func(*visit) {
		return func(v *visit) {
			if v.r.URL.Path != "/messages" {
				v.send(404, "")
				return
			}
			if v.send(http.StatusAccepted, "Accepted"); result == "" {
				close(stream.Load().(chan string))
			} else {
				stream.Load().(chan string) <- v.result(result)
			}
		}
	}
	return newFake(t, script{
		"GET": func(v *visit) {
			events := make(chan string, 9)
			stream.Store(events)
			for v.stream("event: endpoint\ndata: " + endpoint + "\n\n"); ; {
				select {
				case <-v.r.Context().Done():
					return
				case data := <-events:
					if data == "" {
						return
					}
					v.stream("event: message\ndata: " + data + "\n\n")
				}
			}
		},
		mcp.Initialize: post(legacyHello), "tools/list": post(plain), "tool": post("{}"), "garbled": post("{" + secret), "drop": post(""),
	})
}

func TestOldTransportFailsOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	f := oldServer(t, "/messages?session=1")
	w := f.client().start(t)
	expectError(t, call(t, w, "garbled").Err, "not valid JSON-RPC")
	expectResult(t, call(t, w, "tool"), "{}")
	expectError(t, call(t, w, "drop").Err, unknown)
	expectResult(t, call(t, w, "tool"), "{}")
	expectEqual(t, "times sent", len(f.seen("drop")), 1)
	expectEqual(t, "streams", len(f.seen("GET")), 2)
}

func TestOldTransportPostsToNoOtherOrigin(t *testing.T) {
	t.Parallel()
	elsewhere := newFake(t, nil)
	_, err := oldServer(t, elsewhere.URL+"/messages?"+secret).client().tryStart(t)
	expectError(t, err, "another origin")
	expectEqual(t, "requests elsewhere", len(elsewhere.seen()), 0)
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	w := newFake(t, script{"notifications/x": (*visit).hang}).client().start(t)
	filler := &jsonrpc.Message{Method: "notifications/x", Params: jsonrpc.Build(jsonrpc.Set("a", jsonrpc.Quote(strings.Repeat("x", 1<<20))))}
	for range jsonrpc.MaxBacklog>>20 + 8 {
		w.Notify(filler)
	}
	_, err := w.Request(t.Context(), mcp.Ping)
	expectError(t, err, jsonrpc.ErrBacklog.Error())
	w.Kill()
}

func TestProbeIsRepeatedOnceIfTheServerOffersItsRevision(t *testing.T) {
	t.Parallel()
	for refusals, want := range map[int32]mcp.Era{1: mcp.Modern, 2: mcp.Legacy} {
		var probes atomic.Int32
		c := newFake(t, script{mcp.Discover: func(v *visit) {
			if probes.Add(1) <= refusals {
				v.send(400, string(mcp.Unsupported(mcp.Stateless).Reply(v.m.ID).Bytes()))
			} else {
				v.send(200, v.result(modernHello))
			}
		}}).client()
		c.era = mcp.Modern
		expectEqual(t, "era", c.start(t).Hello.Era, want)
		expectEqual(t, "probes", probes.Load(), 2)
	}
}
