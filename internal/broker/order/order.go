// Package order has the requests on one pipe reach each upstream in the order
// in which they came. A request holds up later ones only until it has been sent or queued.
package order

import (
	"context"
	"slices"
	"sync"

	"sluice/internal/protocol/mcp"
)

// Applies is false for what the broker answers itself, and for tasks/*, which skips the queue.
func Applies(method string) bool {
	_, lists := mcp.ListedBy(method)
	return !lists && !mcp.IsTaskMethod(method) && method != mcp.Discover && method != mcp.Ping && method != mcp.SetLevel && method != mcp.Listen
}

// Queue holds the turns that have not been passed. The zero value is ready for use.
type Queue struct {
	mu      sync.Mutex
	waiting []*Turn // oldest first
}

// Turn is one request's place in a Queue. A nil Turn has no place, and never waits.
type Turn struct {
	queue *Queue
	// The queue's mu guards the rest.
	upstream string        // empty while it is unknown, which holds up every upstream
	ready    chan struct{} // set while the request waits
}

// Take gives a request the next turn. Its upstream is empty if that is not yet known.
func (q *Queue) Take(upstream string) *Turn {
	t := &Turn{queue: q, upstream: upstream}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, t)
	return t
}

// Wait names the request's upstream, and returns when no earlier request may be for the same one.
func (t *Turn) Wait(ctx context.Context, upstream string) error {
	if t == nil {
		return nil
	}
	q, ready := t.queue, make(chan struct{})
	q.mu.Lock()
	if !slices.Contains(q.waiting, t) { // it has been passed, and the request is being tried again
		q.mu.Unlock()
		return nil
	}
	t.upstream, t.ready = upstream, ready
	q.wake()
	q.mu.Unlock()
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Pass lets later requests go. It may be called again.
func (t *Turn) Pass() {
	if t == nil {
		return
	}
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, t); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
		q.wake()
	}
}

func (q *Queue) wake() {
	taken := map[string]bool{}
	for _, t := range q.waiting {
		if t.ready != nil && !taken[t.upstream] {
			close(t.ready)
			t.ready = nil
		}
		if taken[t.upstream] = true; t.upstream == "" {
			return
		}
	}
}
