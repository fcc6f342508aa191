package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// probeTimeout is how long a server may ignore server/discover before it is sent initialize as well.
const probeTimeout = 8 * time.Second

// ErrLegacy tells a probing client that the server is legacy. It is no fault of the server's.
var ErrLegacy = errors.New("the server speaks only the legacy era")

// Spec describes a conversation to start.
type Spec struct {
	Upstream string
	Dial     Dialer
	// Secrets are masked in what the server prints.
	Secrets []profile.Var
	Client  mcp.Client
	// Era is tried first. With Detect, the other is tried if it fails.
	Era              mcp.Era
	Detect           bool
	Shared, Parallel bool
	// Roots, if set, is the answer to every roots/list.
	Roots   []byte
	Timeout time.Duration // of the start
	// Log collects what all the servers of the upstream print.
	Log *Tail
	// Output, if set, has what the server that is starting prints.
	Output *Tail
}

// StartError says why a server did not start.
type StartError struct {
	Reason string
	// Stderr is the end of what it printed, masked.
	Stderr string

	silent, refused bool
	cause           *ExchangeError // if the transport failed a request
}

// Unwrap returns why the transport failed a request of the start, or nil if it failed none.
func (e *StartError) Unwrap() error {
	if e.cause == nil {
		return nil
	}
	return e.cause.Cause
}

// inAnyEra reports whether the other era would fail in the same way.
func (e *StartError) inAnyEra() bool { return e.cause != nil && !e.cause.Declined }

func (e *StartError) Error() string {
	if e.Stderr == "" {
		return e.Reason
	}
	return e.Reason + "; it printed:\n" + e.Stderr
}

// Start starts a server, completes its handshake and reads its lists. A process
// speaks one era for life, so after a failure the other era gets a fresh one.
func Start(ctx context.Context, spec *Spec) (*Conn, error) {
	c, err := attempt(ctx, spec, spec.Era, spec.Timeout)
	first, failed := errors.AsType[*StartError](err)
	if !spec.Detect || !failed || first.inAnyEra() || first.silent && spec.Era == mcp.Modern { // it has then been sent both handshakes
		return c, err
	}
	if spec.Client.Probing && spec.Era == mcp.Modern && first.refused {
		return nil, ErrLegacy // the client's own initialize starts the next process
	}
	timeout := spec.Timeout
	if first.silent {
		timeout = min(timeout, probeTimeout)
	}
	c, err = attempt(ctx, spec, spec.Era.Other(), timeout)
	if second, failed := errors.AsType[*StartError](err); failed && spec.Era == mcp.Legacy && !second.inAnyEra() {
		return nil, first
	}
	return c, err
}

func open(spec *Spec) (c *Conn, err error) {
	c = &Conn{spec: spec, output: cmp.Or(spec.Output, new(Tail)), halted: make(chan struct{}), gone: make(chan struct{}), sent: map[string]*Call{}, listeners: map[Listener]struct{}{}}
	c.Lists.conn = c
	c.Questions = Questions{conn: c, open: map[string]*Question{}}
	c.Subscriptions = Subscriptions{conn: c, byURI: map[string]*Subscription{}}
	c.Tasks = Tasks{conn: c, byID: map[string]*task{}}
	c.output.reset()
	c.output.Mask(spec.Secrets)
	spec.Log.Mask(spec.Secrets)
	c.log = io.MultiWriter(c.output, spec.Log)
	if c.transport, err = spec.Dial(c.log); err != nil {
		return nil, err
	}
	c.exchanger, _ = c.transport.(Exchanger)
	c.life, c.end = context.WithCancel(context.Background())
	go c.run()
	return c, nil
}

func attempt(ctx context.Context, spec *Spec, era mcp.Era, timeout time.Duration) (*Conn, error) {
	c, err := open(spec)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = c.handshake(limited, era); err == nil {
		limited, cancel := context.WithTimeout(ctx, spec.Timeout)
		defer cancel()
		if err = c.Lists.readAll(limited); err == nil {
			return c, nil
		}
	}
	failure := c.abort(err, timeout)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, failure
}

// greeting is a server's answer to the handshake of one era.
type greeting struct {
	era    mcp.Era
	result jsonrpc.Object
	err    error
}

// handshake opens the conversation in that era. A server that is silent, or has
// printed a link, may be waiting for a person to sign in, and a fresh process
// would void the sign-in. So it gets initialize after server/discover, as it would from an agent.
func (c *Conn) handshake(ctx context.Context, era mcp.Era) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, mayFallBack := make(chan greeting, 2), era == mcp.Modern && c.spec.Detect && c.spec.Era == era
	silence := time.After(min(probeTimeout, c.spec.Timeout/2))
	c.greet(ctx, era, answers)
	for pending, mayRepeat := 1, true; ; {
		select {
		case <-silence:
		case g := <-answers:
			if pending--; g.err == nil {
				return c.accept(g)
			}
			if g.era == mcp.Modern && pending == 0 && mayRepeat && offersModern(g.err) {
				mayRepeat, pending = false, 1
				c.greet(ctx, mcp.Modern, answers)
				continue
			}
			signingIn := mayFallBack && errors.As(g.err, new(*jsonrpc.Error)) && strings.Contains(c.output.Last(tailSize), "://")
			if pending == 0 && !signingIn {
				return g.err
			}
		}
		if mayFallBack {
			mayFallBack, pending = false, pending+1
			c.greet(ctx, mcp.Legacy, answers)
		}
	}
}

// offersModern reports whether a server has refused a revision and named the modern one
// among those that it has. The specification has a client try again with that.
func offersModern(err error) bool {
	refused, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && refused.Code == mcp.CodeUnsupported && slices.ContainsFunc(jsonrpc.Elements(jsonrpc.Split(refused.Data).Get("supported")),
		func(revision []byte) bool { return mcp.Revision(jsonrpc.Text(revision)) == mcp.Stateless })
}

// present sets how the client is presented in that era. Extensions do not cross between eras.
func (c *Conn) present(era mcp.Era) {
	client := c.spec.Client.In(era)
	if client.Level = mcp.NoLevel; era != c.spec.Client.Era() {
		client.Capabilities = client.Capabilities.Core()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.client = client
}

func (c *Conn) greet(ctx context.Context, era mcp.Era, answers chan<- greeting) {
	c.present(era)
	method, params := mcp.Discover, jsonrpc.Object{}
	if era == mcp.Legacy {
		method, params = mcp.Initialize, jsonrpc.Split(c.client.InitializeParams())
	}
	call := &Call{conn: c, events: jsonrpc.NewMailbox[Event](), own: true}
	g := greeting{era: era, err: call.Send(Request{Method: method, Params: params, Meta: params.Object("_meta"), Client: c.client})}
	go func() {
		if g.err == nil {
			g.result, g.err = call.result(ctx)
		}
		if g.err == nil && (g.result.Raw == nil || era == mcp.Modern && !mcp.SpeaksModern(g.result)) {
			g.err = jsonrpc.Errorf(mcp.CodeUnsupported, "it offers no revision that Sluice speaks")
		}
		answers <- g
	}()
}

func (c *Conn) accept(g greeting) error {
	c.present(g.era)
	if c.Hello = mcp.NewHello(g.era, g.result); g.era == mcp.Legacy {
		return c.transport.Send(&jsonrpc.Message{Method: mcp.Initialized}, false)
	}
	var filter mcp.Filter
	for kind := range mcp.Templates {
		filter.Changes[kind] = c.Hello.Capabilities.Flag(kind.Capability(), "listChanged")
	}
	if !filter.Empty() {
		_ = listen(context.Background(), c, filter, make(chan struct{}))() // if it is refused, lists are read again when their ttlMs is up
	}
	return nil
}

// abort ends a server that failed to start, and says why it failed.
func (c *Conn) abort(cause error, timeout time.Duration) *StartError {
	e := &StartError{silent: errors.Is(cause, context.DeadlineExceeded)}
	switch refusal, refused := errors.AsType[*jsonrpc.Error](cause); {
	case errors.As(cause, &e.cause):
		e.Reason, e.silent, e.refused = e.cause.Cause.Error(), false, e.cause.Declined
	case e.silent:
		e.Reason = fmt.Sprintf("the server did not answer within %v of its start; startup_timeout_seconds sets that limit", timeout)
	case refused:
		e.Reason, e.refused = "the server refused the handshake: "+c.output.masked(refusal.Message), true
	case errors.Is(cause, ErrUnreadable), errors.Is(cause, context.Canceled):
		e.Reason = cause.Error()
	default:
		e.Reason = "the server " + c.transport.Ending(time.Second) + " as it started"
	}
	c.Kill()
	e.Stderr = strings.TrimSpace(c.output.Last(2 << 10))
	return e
}
