package remote

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

// streamWait is how long the first requests wait for the GET stream, which may
// carry what they cause. Some servers send its header only with its first event.
const streamWait = 250 * time.Millisecond

// address is where a session's messages go, and with which header. It is never changed.
type address struct {
	url    *url.URL
	header http.Header
	old    bool // the server has only HTTP+SSE, so all that it sends comes on one stream
}

// session is a legacy session, as the server knows it.
type session struct {
	t       *transport
	began   time.Time
	address atomic.Pointer[address]
	// ctx ends when the server has forgotten the session, or it could not be opened.
	ctx    context.Context
	forget context.CancelFunc

	settling sync.Once
	settled  chan struct{}       // closed when the handshake is over
	failure  *conn.ExchangeError // of the handshake; set before settled is closed
}

func newSession(t *transport) *session {
	s := &session{t: t, began: time.Now(), settled: make(chan struct{})}
	s.ctx, s.forget = context.WithCancel(t.life)
	s.address.Store(&address{url: t.endpoint.url, header: t.endpoint.header})
	return s
}

// addHeader is called only during the handshake, by one goroutine at a time.
func (s *session) addHeader(name, value string) {
	to := *s.address.Load()
	to.header = with(to.header, name, value)
	s.address.Store(&to)
}

// hasID reports whether the server keeps the session, and so can forget it.
func (s *session) hasID() bool {
	to := s.address.Load()
	return to.old || to.header[headerSession] != nil
}

// confirm sends notifications/initialized, and opens the GET stream.
func (s *session) confirm(ctx context.Context) *conn.ExchangeError {
	if failure := s.notify(ctx, &jsonrpc.Message{Method: mcp.Initialized}); failure != nil || s.address.Load().old {
		return failure
	}
	opened := make(chan struct{})
	go s.listen(sync.OnceFunc(func() { close(opened) }))
	select {
	case <-opened:
	case <-time.After(streamWait):
	}
	return nil
}

// settle lets requests through, or fails those that wait.
func (s *session) settle(failure *conn.ExchangeError) {
	s.settling.Do(func() {
		if failure != nil {
			s.failure = &conn.ExchangeError{Cause: failure.Cause} // those requests have not been sent
			s.forget()
		}
		close(s.settled)
	})
}

// notify posts a notification or a reply. A refusal is only logged: if it matters, the next request is refused too.
func (s *session) notify(ctx context.Context, m *jsonrpc.Message) *conn.ExchangeError {
	e, to := s.t.endpoint, s.address.Load()
	response, failure := e.do(ctx, http.MethodPost, to.url, to.header, m.Bytes())
	switch {
	case failure != nil && s.t.life.Err() == nil:
		fmt.Fprintf(s.t.log, "sluice: a notification or an answer may not have reached the server: %v\n", failure.Cause)
	case failure != nil:
	case response.StatusCode/100 != 2:
		fmt.Fprintf(s.t.log, "sluice: a notification or an answer was refused: %s\n", e.answered(response.StatusCode))
		fallthrough
	default:
		discard(response)
	}
	return failure
}

// delete tells the server that the session is over. If that fails, the server lets it expire.
func (s *session) delete() {
	if to := s.address.Load(); to.header[headerSession] != nil {
		ctx, cancel := context.WithTimeout(context.Background(), conn.BriefWait)
		defer cancel()
		header := to.header.Clone()
		header.Del("Content-Type")
		if response, failure := s.t.endpoint.do(ctx, http.MethodDelete, to.url, header, nil); failure == nil {
			discard(response)
		}
	}
}
