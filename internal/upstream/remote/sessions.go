package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

var errNoNewSession = errors.New("the server has forgotten its session, and refuses a new one")

// sessions makes a legacy conversation outlast the server's sessions. When one
// is forgotten it opens the next, and repeats there what the client has set.
type sessions struct {
	t       *transport
	timeout time.Duration // of a renewal

	mu         sync.Mutex // guards the rest
	current    *session   // nil before initialize
	initialize *jsonrpc.Message
	level      *jsonrpc.Message
	subscribed map[string]*jsonrpc.Message // by URI
	requests   int                         // that it has made
}

// isSetting reports whether a request changes what the server keeps for the session.
func isSetting(method string) bool {
	return method == mcp.SetLevel || method == mcp.Subscribe || method == mcp.Unsubscribe
}

// begin returns the session that the conversation's own initialize is to open.
func (all *sessions) begin(initialize *jsonrpc.Message) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.current, all.initialize, all.subscribed = newSession(all.t), initialize, map[string]*jsonrpc.Message{}
	return all.current
}

func (all *sessions) latest() *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.current
}

// open returns the latest session if its handshake is over, and otherwise nil.
func (all *sessions) open() *session {
	if s := all.latest(); s != nil && isClosed(s.settled) {
		return s
	}
	return nil
}

// remember keeps a setting that the server has accepted.
func (all *sessions) remember(m *jsonrpc.Message) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch uri := jsonrpc.Split(m.Params).Text("uri"); {
	case all.current == nil:
	case m.Method == mcp.SetLevel:
		all.level = m
	case m.Method == mcp.Subscribe:
		all.subscribed[uri] = m
	default:
		delete(all.subscribed, uri)
	}
}

// ready returns a session whose handshake is over. One renewal serves all who wait.
func (all *sessions) ready(ctx context.Context) (*session, *conn.ExchangeError) {
	all.mu.Lock()
	s := all.current
	if s != nil && s.ctx.Err() != nil && ctx.Err() == nil {
		s = newSession(all.t)
		all.current = s
		go all.renew(s)
	}
	all.mu.Unlock()
	if s == nil {
		return nil, &conn.ExchangeError{Cause: errors.New("no session has been opened")}
	}
	select {
	case <-s.settled:
		return s, s.failure
	case <-ctx.Done():
		return nil, &conn.ExchangeError{Cause: ctx.Err()}
	}
}

func (all *sessions) renew(s *session) {
	ctx, cancel := context.WithTimeout(all.t.life, all.timeout)
	defer cancel()
	all.mu.Lock()
	initialize, settings := all.initialize, slices.Collect(maps.Values(all.subscribed))
	if all.level != nil {
		settings = append(settings, all.level)
	}
	all.mu.Unlock()

	hello := all.repeat(ctx, s, initialize)
	failure := hello.Err
	switch {
	case failure == nil && hello.Message.Error != nil:
		failure = &conn.ExchangeError{Cause: errNoNewSession}
	case failure == nil:
		failure = s.confirm(ctx)
	case failure.Declined:
		failure = &conn.ExchangeError{Cause: fmt.Errorf("%w: %v", errNoNewSession, failure.Cause.Error())}
	}
	if failure != nil {
		s.settle(failure)
		return
	}
	fmt.Fprintln(all.t.log, "sluice: the server's session had ended, so a new one was opened")
	for _, setting := range settings {
		all.repeat(ctx, s, setting) // a refusal is no reason to fail the calls that wait
	}
	// A server most often forgets its sessions when a new version of it starts. It may have tools that it does not declare.
	for kind := range mcp.Templates {
		if kind == mcp.Tools || hello.Message.Body.Object("capabilities").Has(kind.Capability()) {
			all.t.deliver(all.t.life, conn.Delivery{Message: &jsonrpc.Message{Method: kind.Changed()}})
		}
	}
	s.settle(nil)
}

// repeat makes an earlier request again in a session that is being opened, and returns the outcome.
func (all *sessions) repeat(ctx context.Context, s *session, earlier *jsonrpc.Message) conn.Delivery {
	t := all.t
	all.mu.Lock()
	all.requests++
	id := jsonrpc.Quote(fmt.Sprint("renewal-", all.requests))
	all.mu.Unlock()
	x := t.newExchange(ctx, &jsonrpc.Message{ID: id, Method: earlier.Method, Params: earlier.Params})
	if x.own = make(chan conn.Delivery, 1); earlier.Method == mcp.Initialize {
		x.session = s
	}
	t.mu.Lock()
	t.exchanges[x.key], t.backlog = x, t.backlog+x.request.Size()
	t.mu.Unlock()
	defer x.close()

	var failure *conn.ExchangeError
	if x.session != nil {
		failure = x.initialize()
	} else {
		failure = x.refused(x.post(s))
	}
	if ctx.Err() != nil {
		failure = &conn.ExchangeError{Cause: fmt.Errorf("%s did not open a new session within %v; startup_timeout_seconds sets that limit", t.endpoint.url.Host, all.timeout)}
	}
	if failure != nil {
		x.fail(failure)
	}
	return <-x.own
}

// renewForSubscriptions replaces a session whose stream shows that it has ended. Without
// subscriptions nobody is waiting to hear from the server, so that is left to the next request.
func (all *sessions) renewForSubscriptions(ended *session) {
	ended.forget()
	pause := max(shortestPause, conn.BriefWait-time.Since(ended.began)) // a server that ends each session at once is not hurried
	for ; sleep(all.t.life, pause); pause = min(2*pause, longestPause) {
		all.mu.Lock()
		wanted := len(all.subscribed) > 0
		all.mu.Unlock()
		if !wanted {
			return
		}
		if _, failure := all.ready(all.t.life); failure == nil {
			return
		}
	}
}
