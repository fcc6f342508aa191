package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

const (
	// maxResumes is how many tries in a row to resume a request's stream may bring nothing.
	maxResumes = 5
	// drainTimeout is how long a server has to end a response that is no longer needed, so that its connection can be used again.
	drainTimeout = time.Second
)

// exchange is one request, from its POST to its reply.
type exchange struct {
	t       *transport
	request *jsonrpc.Message
	id      []byte
	key     string      // idKey(id)
	modern  http.Header // nil for a legacy request
	// session is the one that an initialize opens.
	session *session
	// judged is set if the request may go only to judgedIn, which is nil if no session was open.
	judged   bool
	judgedIn *session
	// own, if set, takes the outcome of a request that the transport itself has made.
	own      chan conn.Delivery
	ctx      context.Context
	stop     context.CancelFunc
	answered atomic.Bool   // it has its outcome
	settled  chan struct{} // closed when answered is set
	done     chan struct{} // closed when it has nothing more on the wire
}

func (t *transport) newExchange(ctx context.Context, m *jsonrpc.Message) *exchange {
	x := &exchange{t: t, request: m, id: m.ID, key: idKey(m.ID), settled: make(chan struct{}), done: make(chan struct{})}
	x.ctx, x.stop = context.WithCancel(ctx)
	return x
}

// run makes the request of a Conn, once the server has taken what it must not overtake.
func (x *exchange) run(after <-chan struct{}) {
	t := x.t
	await(x.ctx, after)
	var failure *conn.ExchangeError
	switch {
	case x.modern != nil:
		failure = x.refused(x.post(nil))
	case x.request.Method == mcp.Initialize:
		x.session = t.sessions.begin(x.request)
		failure = x.initialize()
	default:
		failure = x.postInSession()
	}
	if failure != nil && x.ctx.Err() == nil {
		if x.fail(failure); errors.Is(failure, errNoNewSession) { // the next worker finds out what the server has become
			t.end()
		}
	}
	x.close()
}

// close takes the exchange out of the transport's books.
func (x *exchange) close() {
	t := x.t
	x.stop()
	close(x.done)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.exchanges, x.key)
	t.backlog -= x.request.Size()
}

// postInSession makes a legacy request. If the server has forgotten the session, it has not run the request, which goes to a new one.
func (x *exchange) postInSession() *conn.ExchangeError {
	for renewed := false; ; renewed = true {
		s, failure := x.t.sessions.ready(x.ctx)
		if failure != nil {
			return failure
		}
		if x.judged && s != x.judgedIn {
			return &conn.ExchangeError{Cause: conn.ErrNewSession}
		}
		r, failure := x.post(s)
		if r == nil || !s.hasID() || !r.forgotSession() {
			return x.refused(r, failure)
		}
		if s.forget(); renewed {
			return &conn.ExchangeError{Cause: fmt.Errorf("%s forgets each session as soon as it has opened it", x.t.endpoint.url.Host)}
		}
	}
}

// initialize opens x.session, over HTTP+SSE if the server has only that.
func (x *exchange) initialize() *conn.ExchangeError {
	r, failure := x.post(x.session)
	if r != nil && r.mayBeOldServer() {
		opened, failure := x.session.openOldStream(x.ctx)
		if failure != nil {
			return failure
		}
		if opened {
			return x.refused(x.post(x.session))
		}
	}
	return x.refused(r, failure)
}

// refused passes on the reply in a refusal, or else returns the failure that is left.
func (x *exchange) refused(r *refusal, failure *conn.ExchangeError) *conn.ExchangeError {
	switch {
	case r == nil:
		return failure
	case r.relayable():
		x.answer(r.reply)
		return nil
	}
	return r.failure(x.t.endpoint)
}

// post sends the request once, and reads what comes of it. The session is nil in the modern era.
func (x *exchange) post(s *session) (*refusal, *conn.ExchangeError) {
	e := x.t.endpoint
	to := address{url: e.url, header: x.modern}
	if s != nil {
		to = *s.address.Load()
	}
	response, failure := e.do(x.ctx, http.MethodPost, to.url, to.header, x.request.Bytes())
	switch {
	case failure != nil:
		return nil, failure
	case response.StatusCode/100 != 2:
		return readRefusal(response, x.id), nil
	case to.old:
		discard(response)
		select {
		case <-x.settled: // on the session's stream
			return nil, nil
		case <-x.ctx.Done():
		case <-s.ctx.Done():
		}
		return nil, x.lost(io.EOF)
	case x.session != nil:
		s.addHeader(headerSession, response.Header.Get(headerSession))
	}
	if isEventStream(response) {
		return nil, x.follow(response, s)
	}
	defer response.Body.Close()
	switch err := (&reading{t: x.t, ctx: x.ctx, x: x}).body(response); {
	case x.answered.Load():
		return nil, nil
	case err != nil:
		return nil, x.lost(err)
	}
	return nil, unreadable("%s with no JSON-RPC reply to the request; check that `url` names an MCP endpoint", e.answered(response.StatusCode))
}

// follow reads the request's stream up to the reply. In a session, it resumes a stream whose events have ids.
func (x *exchange) follow(response *http.Response, s *session) *conn.ExchangeError {
	var at position
	r := &reading{t: x.t, ctx: x.ctx, x: x}
	for fruitless, resumed := 0, false; ; resumed = true {
		before, in := at.lastID, newEventReader(response.Body, &at, r.grow)
		err := r.events(in)
		if in.release(); err == nil && !resumed {
			discard(response)
			return nil
		}
		response.Body.Close()
		switch {
		case err == nil:
			return nil
		case r.garbled && errors.Is(err, io.EOF) && at.lastID == "":
			return unreadable("it is not valid JSON-RPC")
		case s == nil, at.lastID == "", errors.As(err, new(*jsonrpc.TooLongError)):
			return x.lost(err)
		case at.lastID != before, at.hasRetry: // a server that has the client poll may have nothing new for long
			fruitless = 0
		}
		for response = nil; response == nil; fruitless++ {
			if fruitless == maxResumes || !sleep(x.ctx, at.pause(fruitless)) {
				return x.lost(err)
			}
			var status int
			if response, status = s.openStream(x.ctx, at.lastID); response == nil && !mayPass(status) { //nolint:bodyclose // the outer loop closes it
				return x.lost(err)
			}
		}
	}
}

// lost is the failure of a request whose response could not be read to its reply.
func (x *exchange) lost(err error) *conn.ExchangeError {
	if errors.As(err, new(*jsonrpc.TooLongError)) {
		failure := unreadable("%v", err)
		failure.Declined = false
		return failure
	}
	return &conn.ExchangeError{Cause: &droppedError{x.t.endpoint.url, err}, Sent: true}
}

// discard closes a response, after giving the server a moment to end it.
func discard(response *http.Response) {
	defer response.Body.Close()
	if response.ContentLength != 0 {
		const most = 64 << 10
		defer time.AfterFunc(drainTimeout, func() { response.Body.Close() }).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, most) // after an error the connection is not used again
	}
}

func (x *exchange) answer(reply *jsonrpc.Message) {
	switch reply.ID = x.id; {
	case reply.Error != nil:
		reply.Error = x.t.endpoint.redact(reply.Error)
	case x.session != nil:
		x.session.addHeader(mcp.HeaderRevision, string(mcp.Negotiate(mcp.Revision(reply.Body.Text("protocolVersion")))))
	case x.own == nil && isSetting(x.request.Method):
		x.t.sessions.remember(x.request)
	}
	x.settle(conn.Delivery{Request: x.id, Message: reply})
}

func (x *exchange) fail(failure *conn.ExchangeError) {
	x.settle(conn.Delivery{Request: x.id, Err: failure})
}

// settle passes on the outcome, unless there has been one.
func (x *exchange) settle(d conn.Delivery) {
	if x.answered.Swap(true) {
		return
	}
	if close(x.settled); x.own != nil {
		x.own <- d
	} else {
		x.t.deliver(x.t.life, d)
	}
}
