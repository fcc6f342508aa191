package broker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker/interact"
	"sluice/internal/broker/order"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream"
	"sluice/internal/upstream/conn"
)

const (
	maxInFlight = 1024
	// maxAttempts is how many workers or remote sessions a request is offered to, if each ends before it has the request.
	maxAttempts = 3
)

// Stream carries what answers one request. Its methods are called from Run's goroutine.
type Stream interface {
	// Send passes on a notification or a question that comes before the reply. It must not block.
	Send(*jsonrpc.Message) error
	// Reply is called once, last. A request that its client cancelled has no reply, and gives nil.
	// Past jsonrpc.LargeMessage it returns only when the client has the reply, or has gone.
	Reply(*jsonrpc.Message)
}

// Request is one request from a client, between Accept and the end of Run.
type Request struct {
	Outcome
	// Timeout, if set before Run, replaces the upstream's call timeout.
	Timeout time.Duration
	// FindOnly, if set before Run, has a tool call stop once Tool is found, whatever
	// its arguments. It is recorded only if it fails.
	FindOnly bool

	session  *Session
	message  *jsonrpc.Message
	meta     jsonrpc.Object
	headers  mcp.Headers // nil unless it is modern, and came over HTTP
	modern   bool
	client   mcp.Client
	ctx      context.Context
	cancel   context.CancelCauseFunc
	refusal  error // found by Accept
	admitted bool  // the broker counts it as active
	turn     *order.Turn
	after    <-chan struct{} // closed when an initialize that came before it has been answered

	lastEntry     *upstream.Entry // see entry
	verifiedFor   *upstream.Entry // whose policy the tool was last checked against
	unknownMethod bool
	progress      interact.Progress
	source        atomic.Pointer[conn.Conn] // the private worker that answered, if one did
}

// IsModern reports whether a request is of the stateless era. Over HTTP, h is not nil.
func IsModern(m *jsonrpc.Message, h mcp.Headers) bool { return isModern(m.Body.Object("_meta"), h) }

func isModern(meta jsonrpc.Object, h mcp.Headers) bool {
	named := h[mcp.HeaderRevision]
	return mcp.IsModern(meta) || len(named) > 0 && mcp.Revision(named[0]) == mcp.Stateless
}

// Accept takes a request in its turn, and never blocks. The caller must then
// call Run, on any goroutine. The end of ctx cancels the request.
func (s *Session) Accept(ctx context.Context, m *jsonrpc.Message, h mcp.Headers) *Request {
	r := &Request{session: s, message: m, meta: m.Body.Object("_meta"), admitted: !s.command && s.broker.admit()}
	r.Began = time.Now()
	r.Upstream, r.Name = s.View.Split(m.Body.Text("name"))
	r.lastEntry = s.owner.Config().Entry(r.Upstream)
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	if r.modern = isModern(r.meta, h); r.modern {
		r.headers = h
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.client = s.client; {
	case !r.admitted && !s.command: // a command is admitted as a whole
		r.refusal = failure.ErrNotSent
	case s.aborted:
		r.refusal = failure.ErrEnded
	case len(s.inFlight) >= maxInFlight:
		r.refusal = failure.OverLimit.Errorf("this session has %d requests in flight, which is the limit; try again when some have finished", maxInFlight)
	case s.inFlightBytes > jsonrpc.MaxBacklog:
		r.refusal = failure.OverLimit.Errorf("this session's requests in flight pass %d MiB, which is the limit; try again when some have finished", jsonrpc.MaxBacklog>>20)
	default:
		s.inFlight[r] = struct{}{}
		s.inFlightBytes += len(m.Params)
		if err := r.identify(); err != nil {
			r.refusal = failure.Invalid.From(err)
		} else if s.Transport == audit.TransportStdio {
			r.takeTurn()
		}
	}
	return r
}

// identify learns who asks, and makes the changes that later requests must see. The caller holds the session's mu.
func (r *Request) identify() (err *jsonrpc.Error) {
	s, m := r.session, r.message
	switch err = mcp.CheckParams(m.Body, r.meta); {
	case err != nil:
	case r.modern:
		if r.client, err = mcp.ModernClient(r.meta, r.headers); err == nil && r.headers != nil {
			err = r.headers.Check(m.Method, m.Body)
		}
	case m.Method == mcp.Initialize:
		if r.client, err = mcp.LegacyClient(m.Body); err == nil {
			s.client = r.client
			s.notifier.SetInitialized()
		}
	case m.Method == mcp.Discover:
		_, err = mcp.ModernClient(r.meta, nil)
	case s.client.Revision == "" && m.Method != mcp.Ping:
		err = jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "send initialize first, or the _meta of revision %s with each request", mcp.Stateless)
	case m.Method == mcp.SetLevel:
		level := mcp.ParseLevel(m.Body.Text("level"))
		if level == mcp.NoLevel {
			return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "level is not a log level")
		}
		s.client.Level, r.client.Level = level, level
	}
	return err
}

// takeTurn puts the request behind initialize, and behind earlier ones for the same upstream.
func (r *Request) takeTurn() {
	s, method := r.session, r.message.Method
	if r.after = s.initializing; method == mcp.Initialize {
		s.initializing = r.ctx.Done()
	} else if order.Applies(method) {
		r.turn = s.order.Take(r.Upstream)
	}
}

// Run serves the request, and answers it on the stream.
func (r *Request) Run(stream Stream) {
	s := r.session
	defer r.end()
	to := &interact.Stream{Send: stream.Send, Client: r.currentClient, ProgressToken: r.meta.Get("progressToken"), Requests: &s.asked}
	var reply *jsonrpc.Message
	if r.mayPark() {
		reply = r.serveParked(to)
	} else {
		reply = r.serve(r.ctx, to)
	}
	if errors.Is(context.Cause(r.ctx), failure.ErrCancelled) {
		reply = nil
	}
	s.mu.Lock()
	if _, counted := s.inFlight[r]; counted {
		delete(s.inFlight, r)
		s.inFlightBytes -= len(r.message.Params)
	}
	s.mu.Unlock()
	if reply != nil && reply.Size() > jsonrpc.LargeMessage {
		s.undelivered.Add(int64(reply.Size()))
		defer s.undelivered.Add(-int64(reply.Size()))
		if source := r.source.Load(); source != nil {
			defer source.Flow.Hold(reply.Size())()
		}
		r.turn.Pass()
	}
	stream.Reply(reply)
}

func (r *Request) end() {
	r.turn.Pass()
	r.cancel(nil)
	if r.admitted {
		r.session.broker.active.Done()
	}
}

func (r *Request) currentClient() mcp.Client {
	if r.modern {
		return r.client
	}
	return r.session.Client()
}

// serve is the one way out of a request, so this is where a tool call is recorded.
func (r *Request) serve(ctx context.Context, to interact.Client) *jsonrpc.Message {
	reply := &jsonrpc.Message{ID: r.message.ID}
	if r.message.Method == mcp.CallTool && r.refusal == nil {
		if earlier, ok := r.session.unfinished.Resume(r.message); ok {
			r.Began, r.approval = earlier.Began, earlier.Approval
		}
	}
	err := r.session.broker.Recover(func() (err error) {
		for range maxAttempts {
			reply.Result, err = r.dispatch(ctx, to)
			if !r.sent.IsZero() || !errors.Is(err, conn.ErrNotSent) && !errors.Is(err, conn.ErrNewSession) {
				break
			}
		}
		return err
	})
	// A private worker waits for a slow client. Any other reply has to be kept, or refused.
	if err == nil && len(reply.Result) > jsonrpc.LargeMessage && r.source.Load() == nil && r.session.undelivered.Load() > jsonrpc.MaxBacklog {
		err = failure.OverLimit.Errorf("the request was served, but its result was dropped: %v", jsonrpc.ErrBacklog)
	}
	if err != nil {
		// The server refused a request of Sluice's own, such as a list. Its code says nothing about this client's era.
		if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && r.modern {
			err = failure.Relayed(refused.Reply(nil), mcp.Legacy, mcp.Modern)
		}
		if r.sent.IsZero() {
			err = failure.Unsent(err)
		}
		r.Failure = r.session.Explain(err, r.Upstream)
		reply = r.Failure.Reply(r.message.ID)
	}
	if r.message.Method == mcp.CallTool && (!r.FindOnly || err != nil) {
		recordCall(r.session, r.Outcome, r.message, reply)
	}
	return reply
}

// mayPark reports whether the request may have to answer input_required for a server that cannot.
func (r *Request) mayPark() bool {
	if !r.modern || r.refusal != nil || mcp.Subject(r.message.Method) == "" {
		return false
	}
	c := r.client.Capabilities
	if r.session.Anonymous { // it is asked only for approval, whose answer finds its call by the requestState alone
		return r.message.Method == mcp.CallTool &&
			(c.Has("elicitation") && r.lastEntry != nil && r.lastEntry.Policy.AsksClient() || r.session.parked.IsRetry(r.message))
	}
	return c.Has("roots") || c.Has("elicitation") || c.Has("sampling") || r.session.parked.IsRetry(r.message)
}

// serveParked begins or resumes a parked call, and follows it to its reply or its next question.
func (r *Request) serveParked(to interact.Client) *jsonrpc.Message {
	s := r.session
	if !s.parked.IsRetry(r.message) {
		return s.parked.Follow(r.ctx, interact.StartCall(&s.broker.active, r.message, r.serve), r.message.ID, to)
	}
	r.turn.Pass()
	call, err := s.parked.Resume(r.message, r.headers)
	if r.refusal = err; err != nil {
		return r.serve(r.ctx, to)
	}
	return s.parked.Follow(r.ctx, call, r.message.ID, to)
}
