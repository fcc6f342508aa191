package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"sluice/internal/jsonrpc"
	"sluice/internal/mcp"
)

// Watch subscribes a listener to a resource. The server is told of the first
// subscriber only. Its refusal is a *jsonrpc.Error.
func (w *Worker) Watch(ctx context.Context, l Listener, uri string) error {
	w.watching.Lock()
	defer w.watching.Unlock()
	w.mu.Lock()
	first := w.watchers[uri] == nil
	if first {
		w.watchers[uri] = map[Listener]struct{}{}
	}
	w.watchers[uri][l] = struct{}{}
	w.mu.Unlock()
	if !first {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, w.spec.Timeout)
	defer cancel()
	err := w.announce(ctx, mcp.Subscribe, uri)
	if err != nil {
		w.mu.Lock()
		delete(w.watchers, uri)
		w.mu.Unlock()
		if w.Hello.Era == mcp.Modern { // the others' listen made way for the one that was refused
			_ = w.relisten(w.life)
		}
	}
	return err
}

// listenEnded opens another listen in a while, after the server has ended one in good order.
func (w *Worker) listenEnded() {
	w.listen = nil
	time.AfterFunc(briefWait, func() {
		w.watching.Lock()
		defer w.watching.Unlock()
		w.mu.Lock()
		wanted := w.listen == nil && !w.stopping
		w.mu.Unlock()
		if wanted {
			_ = w.relisten(w.life) // a refusal is the end of it
		}
	})
}

// Unwatch ends subscriptions. The server is told when the last subscriber has left.
func (w *Worker) Unwatch(l Listener, uris ...string) {
	w.watching.Lock()
	defer w.watching.Unlock()
	ctx, cancel := context.WithTimeout(w.life, briefWait)
	defer cancel()
	for _, uri := range uris {
		w.mu.Lock()
		_, was := w.watchers[uri][l]
		delete(w.watchers[uri], l)
		last := was && len(w.watchers[uri]) == 0
		if last {
			delete(w.watchers, uri)
		}
		w.mu.Unlock()
		if last {
			_ = w.announce(ctx, mcp.Unsubscribe, uri) // what still comes is not passed on
		}
	}
}

func (w *Worker) announce(ctx context.Context, method, uri string) error {
	if w.Hello.Era == mcp.Legacy {
		_, err := w.own(ctx, method, jsonrpc.Split(jsonrpc.Build(jsonrpc.Set("uri", jsonrpc.Quote(uri)))))
		return err
	}
	if !w.Hello.Capabilities.Flag("resources", "subscribe") {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the server offers no subscriptions")
	}
	return w.relisten(ctx)
}

// relisten replaces the listen on a modern server with one for all that is now wanted.
func (w *Worker) relisten(ctx context.Context) error {
	var filter mcp.Filter
	for kind := range mcp.Templates {
		filter.Changes[kind] = w.Hello.Capabilities.Flag(kind.Capability(), "listChanged")
	}
	w.mu.Lock()
	filter.URIs = slices.Sorted(maps.Keys(w.watchers))
	old := w.listen
	w.listen = nil
	w.mu.Unlock()
	// Some servers keep one subscription for each connection and URI, which the
	// end of the old listen would take from the new one.
	if old != nil {
		old.Cancel()
		w.awaitEnd(ctx)
	}
	if filter.Empty() {
		return nil
	}
	c, err := w.send(Request{Method: mcp.Listen, Params: filter.Params(), Client: w.client, Urgent: true}, true)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.listen = c
	w.mu.Unlock()
	select {
	case <-c.events.Ready():
	case <-ctx.Done():
	case <-time.After(briefWait):
	}
	if event, _ := c.events.Take(); event.Reply != nil && event.Reply.Error != nil {
		return event.Reply.Failure()
	}
	return nil
}

// awaitEnd gives a modern server one round trip to act on a cancellation.
func (w *Worker) awaitEnd(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	_, _ = w.own(ctx, mcp.Discover, jsonrpc.Object{}) // any answer will do
}

// SetLevel tells a legacy server which logs to send. A shared one is only ever
// asked for more, and each client's share is filtered.
func (w *Worker) SetLevel(ctx context.Context, level mcp.Level) {
	if level == mcp.NoLevel || w.Hello.Era == mcp.Modern || !w.Hello.Capabilities.Has("logging") {
		return
	}
	w.mu.Lock()
	enough := level == w.level || w.spec.Shared && w.level != mcp.NoLevel && w.level < level
	if !enough {
		w.level = level
	}
	w.mu.Unlock()
	if !enough {
		ctx, cancel := context.WithTimeout(ctx, briefWait)
		defer cancel()
		_, _ = w.own(ctx, mcp.SetLevel, jsonrpc.Split(jsonrpc.Build(jsonrpc.Set("level", level.JSON())))) // the broker filters anyway
	}
}
