package remote

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

const (
	// maxNotices bounds the notifications and replies that are on their way to one server.
	maxNotices    = 2048
	noticeTimeout = 30 * time.Second
)

// transport is one conversation with a server. Each message is a POST, on a goroutine of its own.
type transport struct {
	endpoint   *endpoint
	sessions   sessions
	log        io.Writer
	life       context.Context
	end        context.CancelFunc
	deliveries chan conn.Delivery // has no buffer, so that a slow client slows the server
	large      chan struct{}      // see maxLarge
	closing    *sync.WaitGroup
	closeOnce  sync.Once
	closed     chan struct{}

	mu        sync.Mutex // guards the rest
	exchanges map[string]*exchange
	backlog   int // bytes in the messages that are under way
	notices   int
	// barrier is closed once the server has taken the last message that later ones must not overtake. It may be nil.
	barrier chan struct{}
}

func newTransport(e *endpoint, startTimeout time.Duration, log io.Writer, closing *sync.WaitGroup) conn.Exchanger {
	t := &transport{
		endpoint: e, log: log, closing: closing, exchanges: map[string]*exchange{},
		deliveries: make(chan conn.Delivery), large: make(chan struct{}, maxLarge), closed: make(chan struct{}),
	}
	t.life, t.end = context.WithCancel(context.Background())
	t.sessions.t, t.sessions.timeout = t, startTimeout
	return t
}

// idKey is the same for an id and for that id made a string, as some servers return it.
func idKey(id []byte) string { return string(bytes.Trim(id, `"`)) }

func (t *transport) Exchange(m *jsonrpc.Message, headers mcp.Headers, judged bool) error {
	x := t.newExchange(t.life, m)
	if x.judged = judged; judged {
		x.judgedIn = t.sessions.open()
	}
	if headers != nil {
		x.modern = maps.Clone(t.endpoint.header)
		maps.Copy(x.modern, headers)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refuses(); err != nil {
		x.stop()
		return err
	}
	t.exchanges[x.key], t.backlog = x, t.backlog+m.Size()
	after := t.barrier
	if isSetting(m.Method) {
		t.barrier = x.done
	}
	go x.run(after)
	return nil
}

// refuses says why the transport takes no message now, or is nil. The caller holds mu.
func (t *transport) refuses() error {
	if t.backlog > jsonrpc.MaxBacklog || t.notices >= maxNotices {
		return jsonrpc.ErrBacklog
	}
	return t.life.Err()
}

func (t *transport) find(id []byte) *exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.exchanges[idKey(id)]
}

// Send takes a notification or a reply.
func (t *transport) Send(m *jsonrpc.Message, _ bool) error {
	var cancelled *exchange
	if m.Method == mcp.Cancelled {
		// Closing the request's stream is all that cancels it in the modern era.
		if cancelled = t.find(jsonrpc.Split(m.Params).Get("requestId")); cancelled != nil {
			cancelled.stop()
		}
		if cancelled == nil || cancelled.modern != nil {
			return nil
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refuses(); err != nil {
		return err
	}
	after, done := t.barrier, make(chan struct{})
	t.barrier, t.backlog = done, t.backlog+m.Size()
	t.notices++
	go func() {
		if await(t.life, after); cancelled != nil {
			<-cancelled.done // so the server has the request by now, or never will
		}
		t.notify(m)
		close(done)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.backlog -= m.Size()
		t.notices--
	}()
	return nil
}

// notify posts a message that has no reply, and so has nobody to tell of a failure but the log.
func (t *transport) notify(m *jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(t.life, noticeTimeout)
	defer cancel()
	switch s := t.sessions.latest(); {
	case s != nil && m.Method == mcp.Initialized:
		s.settle(s.confirm(ctx))
	case s != nil:
		_ = s.notify(ctx, m) // it has logged the failure
	case m.IsNotification():
		header := maps.Clone(t.endpoint.header)
		maps.Copy(header, mcp.HeadersFor(m, nil))
		if response, failure := t.endpoint.do(ctx, http.MethodPost, t.endpoint.url, header, m.Bytes()); failure == nil {
			discard(response)
		}
	}
}

// await waits for a barrier, but not for long: a server that is slow to take one message must not hold up all the others.
func await(ctx context.Context, barrier <-chan struct{}) {
	if barrier == nil || isClosed(barrier) {
		return
	}
	select {
	case <-barrier:
	case <-ctx.Done():
	case <-time.After(conn.BriefWait):
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sleep reports whether ctx has outlived the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (t *transport) deliver(ctx context.Context, d conn.Delivery) {
	select {
	case t.deliveries <- d:
	case <-ctx.Done():
	}
}

func (t *transport) Next() (conn.Delivery, bool) {
	select {
	case d := <-t.deliveries:
		return d, true
	case <-t.life.Done():
		return conn.Delivery{}, false
	}
}

// Ending has one answer, since the transport ends of itself only when a session cannot be renewed.
func (*transport) Ending(time.Duration) string { return "refused a new session" }

func (t *transport) Close() {
	t.shutDown(true)
	<-t.closed
}

// Kill still ends the session, but does not wait for that.
func (t *transport) Kill() {
	t.end()
	t.shutDown(false)
}

func (t *transport) shutDown(flush bool) {
	t.closeOnce.Do(func() {
		t.closing.Go(func() {
			defer close(t.closed)
			t.mu.Lock()
			last := t.barrier
			t.mu.Unlock()
			if flush { // the last messages may be cancellations
				await(t.life, last)
			}
			t.end()
			if s := t.sessions.latest(); s != nil {
				s.delete()
			}
		})
	})
}

func (*transport) Process() (pid int, memory uint64) { return 0, 0 }
