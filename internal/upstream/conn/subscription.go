package conn

import (
	"context"
	"errors"
	"sync"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// The bounds of the pause before a listen whose connection has failed is opened again.
const shortestPause, longestPause = 250 * time.Millisecond, 30 * time.Second

// Subscriptions counts the subscribers to each resource. The server hears only
// of the first to come and the last to leave, and no method waits for it.
type Subscriptions struct {
	conn *Conn

	mu    sync.Mutex // guards byURI and the counts, and keeps the messages in order
	byURI map[string]*Subscription
}

// Subscription is the server's subscription to one resource.
type Subscription struct {
	uri         string
	subscribers int
	cancel      context.CancelFunc
	ended       chan struct{} // closed when the server has been told of the end
	answered    chan struct{}
	err         error // set before answered is closed
}

// Add subscribes to a resource. Each Add is undone by one Remove.
func (s *Subscriptions) Add(uri string) *Subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.byURI[uri]
	if sub == nil {
		sub = &Subscription{uri: uri, answered: make(chan struct{}), ended: make(chan struct{})}
		s.byURI[uri] = sub
		var ctx context.Context
		ctx, sub.cancel = context.WithCancel(context.Background())
		await := s.subscribe(ctx, sub)
		go func() {
			defer close(sub.answered)
			if sub.err = await(); sub.err != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.forget(sub)
			}
		}()
	}
	sub.subscribers++
	return sub
}

// subscribe sends the request, and returns the function that waits for its answer.
func (s *Subscriptions) subscribe(ctx context.Context, sub *Subscription) (await func() error) {
	c := s.conn
	if c.Hello.Era == mcp.Legacy {
		return s.send(mcp.Subscribe, sub.uri, c.spec.Timeout)
	}
	if !c.Hello.Capabilities.Flag("resources", "subscribe") {
		close(sub.ended)
		return func() error { return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the server offers no subscriptions") }
	}
	// With a listen for each resource, a change to one disturbs no other.
	return listen(ctx, c, mcp.Filter{URIs: []string{sub.uri}}, sub.ended)
}

func (s *Subscriptions) send(method, uri string, timeout time.Duration) (await func() error) {
	call, err := s.conn.sendOwn(method, jsonrpc.Object{}, jsonrpc.Set("uri", jsonrpc.Quote(uri)))
	return func() error {
		if err == nil {
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			_, err = call.result(ctx)
		}
		return err
	}
}

func (s *Subscriptions) forget(sub *Subscription) (wasOpen bool) {
	if wasOpen = s.byURI[sub.uri] == sub; wasOpen {
		delete(s.byURI, sub.uri)
		sub.cancel()
	}
	return wasOpen
}

// Remove undoes an Add. The function that it returns waits, for BriefWait at
// most, until the server has taken note.
func (s *Subscriptions) Remove(sub *Subscription) (await func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sub.subscribers--; sub.subscribers > 0 || !s.forget(sub) {
		return func() {}
	}
	if s.conn.Hello.Era == mcp.Legacy {
		answer := s.send(mcp.Unsubscribe, sub.uri, BriefWait)
		go func() {
			_ = answer() // if the server refuses, the broker drops what still comes
			close(sub.ended)
		}()
	}
	return func() { <-sub.ended }
}

// Wait returns the server's answer to the subscription. A refusal is a *jsonrpc.Error.
func (sub *Subscription) Wait(ctx context.Context) error {
	select {
	case <-sub.answered:
		return sub.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// listen keeps a subscriptions/listen open on a modern server until ctx ends,
// and then closes ended. The function that it returns waits briefly for the
// server's acknowledgement.
func listen(ctx context.Context, c *Conn, filter mcp.Filter, ended chan<- struct{}) (await func() error) {
	return listenAfter(ctx, c, filter, ended, 0)
}

// listenAfter is listen when the connection has failed before, and was left alone for that pause.
func listenAfter(ctx context.Context, c *Conn, filter mcp.Filter, ended chan<- struct{}, pause time.Duration) (await func() error) {
	call, err := c.sendOwn(mcp.Listen, filter.Params())
	if err != nil {
		close(ended)
		return func() error { return err }
	}
	answer := make(chan error, 1)
	go func() {
		opened, first := time.Now(), call.Next(ctx)
		if first.Reply != nil && first.Reply.Error != nil {
			answer <- first.Reply.Failure()
		} else if broken, ok := errors.AsType[*ExchangeError](first.Err); ok && broken.Declined {
			answer <- broken
		}
		close(answer)
		err := first.Err
		if first.Notice != nil {
			_, err = call.result(ctx)
		}
		switch broken, ok := errors.AsType[*ExchangeError](err); {
		case ctx.Err() == nil && time.Since(opened) >= BriefWait:
			listen(ctx, c, filter, ended)
		case ok && !broken.Declined: // the network may come back
			pause = min(max(2*pause, shortestPause), longestPause)
			select {
			case <-time.After(pause):
			case <-c.life.Done():
			case <-ctx.Done():
				close(ended)
				return
			}
			listenAfter(ctx, c, filter, ended, pause)
		default: // a server that ends a listen at once never meant to keep it
			close(ended)
		}
	}()
	return func() error {
		select {
		case err := <-answer:
			return err
		case <-time.After(BriefWait):
			return nil
		}
	}
}
