package socket

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/broker"
	"sluice/internal/control"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/ipc"
)

const (
	statusRequest  = `{"version":1,"op":"status"}`
	connectRequest = `{"version":1,"op":"connect","upstream":"k"}`
)

// fixture is a Server on in-memory connections. It is also the session that the server opens.
type fixture struct {
	Session
	t        *testing.T
	server   *Server
	peer     ipc.Identity
	incoming chan net.Conn
	release  chan struct{} // lets the method "slow" finish
	events   chan string   // what the session was given, in order
}

type listener struct {
	net.Listener
	conns chan net.Conn
	once  sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

func (f *fixture) Begin(m *jsonrpc.Message) func(broker.Stream) {
	f.events <- m.Method
	return func(out broker.Stream) {
		if m.Method == "slow" {
			<-f.release
		}
		out.Reply(&jsonrpc.Message{ID: m.ID, Result: jsonrpc.Quote(m.Method)})
	}
}
func (f *fixture) Take(m *jsonrpc.Message)              { f.events <- m.Method }
func (f *fixture) Attach(func(*jsonrpc.Message)) func() { return func() {} }
func (f *fixture) Client() mcp.Client                   { return mcp.Client{} }
func (f *fixture) Close()                               { f.events <- "closed" }

func answerOK(context.Context, broker.Origin, *control.Request, func(string)) *control.Response {
	return &control.Response{Note: "ok"}
}

func withServer(t *testing.T, h Handler, test func(t *testing.T, f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, peer: ipc.Identity{UID: os.Geteuid()}, incoming: make(chan net.Conn), release: make(chan struct{}), events: make(chan string, 100)}
		f.server = New(func(broker.Options) (Session, error) { return f, nil }, h)
		f.server.identify = func(net.Conn) (ipc.Identity, error) { return f.peer, nil }
		f.server.Serve(&listener{conns: f.incoming})
		defer f.server.Close()
		defer f.server.StopAccepting()
		test(t, f)
	})
}

type peer struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

// dial connects and sends the lines.
func (f *fixture) dial(lines ...string) peer {
	ours, theirs := net.Pipe()
	f.t.Cleanup(func() { ours.Close() })
	f.incoming <- theirs
	p := peer{ours, f.t, bufio.NewReader(ours)}
	p.send(lines...)
	return p
}

func (p peer) send(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(p, line)
	}
}

func (p peer) expect(parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if line, err := p.in.ReadString('\n'); !strings.Contains(line, part) {
			p.t.Fatalf("got %q, %v; want %s", line, err, part)
		}
	}
}

func (p peer) expectEnd() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.in); len(rest) > 0 || err != nil {
		p.t.Fatalf("got %q, %v; want the end", rest, err)
	}
}

func request(id int, method string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q}`, id, method)
}

func TestCommandGetsProgressThenItsAnswer(t *testing.T) {
	withServer(t, func(_ context.Context, _ broker.Origin, _ *control.Request, progress func(string)) *control.Response {
		progress("half")
		time.Sleep(10 * helloTimeout) // the timeout must no longer apply
		return &control.Response{Note: "done"}
	}, func(_ *testing.T, f *fixture) {
		p := f.dial(statusRequest)
		p.expect("half", "done")
		p.expectEnd()
	})
}

func TestSilentConnectionTimesOut(t *testing.T) {
	withServer(t, answerOK, func(t *testing.T, f *fixture) {
		begun, p := time.Now(), f.dial()
		p.expect("no request came")
		p.expectEnd()
		if waited := time.Since(begun); waited != helloTimeout {
			t.Errorf("after %v", waited)
		}
	})
}

func TestRefusedRequestsNeverReachTheHandler(t *testing.T) {
	withServer(t, nil, func(_ *testing.T, f *fixture) {
		f.dial("hello").expect("not a Sluice message")
		f.dial(`{"version":2,"op":"status"}`).expect("sluice daemon restart")
		f.peer.UID++
		f.dial().expect("only the user who runs it")
	})
}

func TestSandboxedPeerCannotSupplyAnEnvironment(t *testing.T) {
	withServer(t, func(_ context.Context, origin broker.Origin, req *control.Request, _ func(string)) *control.Response {
		return &control.Response{Note: fmt.Sprint(origin.Sandbox != "", origin.Caller != nil, req.Caller != nil)}
	}, func(_ *testing.T, f *fixture) {
		const line = `{"version":1,"op":"call","caller":{"env":["A=b"]}}`
		f.dial(line).expect("false true true")
		f.peer.Sandboxed = true
		f.dial(line).expect("true false false")
	})
}

func TestHangingUpCancelsACommand(t *testing.T) {
	withServer(t, func(ctx context.Context, _ broker.Origin, _ *control.Request, _ func(string)) *control.Response {
		<-ctx.Done()
		return new(control.Response)
	}, func(t *testing.T, f *fixture) {
		p := f.dial(statusRequest)
		synctest.Wait()
		before := f.server.Clients()
		p.Close()
		synctest.Wait()
		if after := f.server.Clients(); before != 1 || after != 0 {
			t.Errorf("%d clients before, and %d after", before, after)
		}
	})
}

func TestSessionTakesMessagesInOrderAndAnswersInAnyOrder(t *testing.T) {
	withServer(t, answerOK, func(t *testing.T, f *fixture) {
		p := f.dial(connectRequest, request(1, "slow"), `{"jsonrpc":"2.0","method":"note"}`, request(2, "quick"))
		p.expect("ok", `"id":2`)
		close(f.release)
		p.expect(`"id":1`)
		p.Close()
		for _, want := range []string{"slow", "note", "quick", "closed"} {
			if got := <-f.events; got != want {
				t.Errorf("the session got %s, want %s", got, want)
			}
		}
	})
}

func TestSessionSurvivesBadLines(t *testing.T) {
	withServer(t, answerOK, func(_ *testing.T, f *fixture) {
		f.dial(connectRequest, "{oops", "["+request(1, "batched")+"]", request(2, "next")).expect("ok", "-32700", "-32600", `"next"`)
	})
}

func TestFullBrokerRefusesASession(t *testing.T) {
	withServer(t, answerOK, func(_ *testing.T, f *fixture) {
		f.server.open = func(broker.Options) (Session, error) { return nil, broker.ErrTooManySessions }
		p := f.dial(connectRequest)
		p.expect(broker.ErrTooManySessions.Error())
		p.expectEnd()
	})
}

func TestCloseDropsAClientThatDoesNotReadAndReturnsStop(t *testing.T) {
	withServer(t, answerOK, func(t *testing.T, f *fixture) {
		stuck, stop := f.dial(connectRequest, request(1, "unread")), f.dial(`{"version":1,"op":"stop"}`)
		stop.expect("ok") // another client is served meanwhile
		begun := time.Now()
		f.server.StopAccepting()
		if kept := f.server.Close(); len(kept) != 1 || time.Since(begun) != time.Second {
			t.Fatalf("kept %d connections after %v", len(kept), time.Since(begun))
		}
		stuck.expectEnd()
		_ = stop.SetReadDeadline(time.Now().Add(time.Hour))
		if _, err := stop.in.ReadByte(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the connection of stop ended early: %v", err)
		}
	})
}

func (f *fixture) LogEnd(error) {}

func (f *fixture) DropWaitingCalls(error) {}
