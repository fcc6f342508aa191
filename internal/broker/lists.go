package broker

import (
	"context"
	"errors"
	"strings"
	"time"

	"sluice/internal/catalog"
	"sluice/internal/jsonrpc"
	"sluice/internal/mcp"
	"sluice/internal/worker"
)

const (
	// stragglerWait is how long a merged list waits after the last upstream that
	// answered, and laggardWait how long for one that has lately been too slow.
	stragglerWait = 6 * time.Second
	laggardWait   = time.Second
	laggardFor    = 2 * time.Minute
	// helloOnly stands in for a kind of list where only the handshake is wanted.
	helloOnly = mcp.Kinds
)

var errStillStarting = &failure{class: timedOut, message: "it is still starting; try again in a moment"}

// sight is an upstream's handshake and one of its lists.
type sight struct {
	*target
	hello  *mcp.Hello
	list   *mcp.List
	shared bool
	worker *worker.Worker // nil if they come from the catalog
}

// known is look without starting or asking a server. It returns nil where that would be needed.
func (b *binding) known(c mcp.Client, kind mcp.Kind) *sight {
	t, err := b.resolve()
	if err != nil {
		return nil
	}
	s := b.session
	shared, err := s.sharing(t)
	if err != nil {
		return nil
	}
	if w := s.broker.Pool.Peek(s.key(t, shared)); w != nil {
		if list, _ := w.Known(kind); list != nil {
			return &sight{t, &w.Hello, list, shared, w}
		}
		return nil
	}
	key, _, err := s.plan(t, shared, c).catalogKey()
	if err != nil {
		return nil
	}
	return cached(t, shared, s.broker.catalog.Get(key), kind)
}

func cached(t *target, shared bool, e *catalog.Entry, kind mcp.Kind) *sight {
	switch {
	case e != nil && kind == helloOnly:
		return &sight{t, &e.Hello, nil, shared, nil}
	case e != nil && e.Lists[kind] != nil:
		return &sight{t, &e.Hello, e.Lists[kind], shared, nil}
	}
	return nil
}

// look gets a list from the session's worker if one runs, else from the catalog,
// and else from a worker that it starts.
func (b *binding) look(ctx context.Context, c mcp.Client, kind mcp.Kind) (*sight, error) {
	s, br := b.session, b.session.broker
	for filled := false; ; filled = true {
		t, shared, err := b.place(ctx)
		if err != nil {
			return nil, err
		}
		if w := br.Pool.Peek(s.key(t, shared)); w != nil {
			if seen, err := live(ctx, t, w, kind, filled); err == nil || w.Life().Err() == nil {
				return seen, err
			}
		}
		key, _, err := s.plan(t, shared, c).catalogKey()
		if err != nil {
			return nil, classify(err, b.key, startFailed)
		}
		e := br.catalog.Get(key)
		if seen := cached(t, shared, e, kind); seen != nil {
			if time.Since(e.Stored) > catalog.MaxAge {
				br.refresh(br.catalog.Name(key), s.plan(t, shared, c))
			}
			return seen, nil
		}
		if filled {
			break
		}
		// Of many sessions that miss at once, one starts a worker and the rest read what it stored.
		err = br.once(ctx, br.catalog.Name(key), func(ctx context.Context) error {
			st, err := b.acquire(ctx, c)
			if err == nil {
				st.Release()
			} else if isClosed(s.Done()) {
				return nil // which is no reason for the others to fail
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	st, err := b.acquire(ctx, c)
	if err != nil {
		return nil, err
	}
	defer st.Release()
	return live(ctx, st.target, st.Worker, kind, true)
}

// live reads a worker's list. One that has just started has just been asked.
func live(ctx context.Context, t *target, w *worker.Worker, kind mcp.Kind, justStarted bool) (seen *sight, err error) {
	seen = &sight{t, &w.Hello, nil, w.Shared(), w}
	if kind == helloOnly {
		return seen, nil
	}
	var stale bool
	if seen.list, stale = w.Known(kind); seen.list == nil || stale || !justStarted {
		seen.list, err = w.List(ctx, kind)
	}
	return seen, err
}

// refresh renews an old entry of the catalog in the background, once.
func (b *Broker) refresh(name string, p plan) {
	if b.recently(b.refreshed, name, catalog.MaxAge) || !b.enter(&b.background) {
		return
	}
	b.mark(b.refreshed, name)
	go func() {
		defer b.background.Done()
		_ = b.once(b.life, "refresh "+name, func(ctx context.Context) error { // the old entry stands
			w, err := b.start(ctx, p)
			if err == nil {
				w.Stop()
			}
			return err
		})
	}()
}

// finding is what one upstream added to a merged list.
type finding struct {
	binding *binding
	sight   *sight
	err     error
}

// gather looks at several upstreams at once. One that is slow or broken costs
// only itself: once it has started, the client is told that the list has changed.
func (s *Session) gather(ctx context.Context, bindings []*binding, c mcp.Client, kind mcp.Kind, progress func(done, total int)) ([]finding, error) {
	type arrival struct {
		index int
		finding
	}
	br := s.broker
	findings, arrivals := make([]finding, len(bindings)), make(chan arrival, len(bindings))
	for i, b := range bindings {
		findings[i] = finding{binding: b, err: errStillStarting}
		go func() {
			f := finding{binding: b}
			f.err = br.protect(func() (err error) {
				f.sight, err = b.look(s.life, c, kind)
				return err
			})
			arrivals <- arrival{i, f}
		}()
	}
	var patience <-chan time.Time
	for done := 0; done < len(bindings); done++ {
		select {
		case a := <-arrivals:
			findings[a.index] = a.finding
			if progress != nil {
				progress(done+1, len(bindings))
			}
			if a.err == nil || patience != nil {
				patience = time.After(br.patience(findings))
			}
		case <-patience:
			for _, f := range findings {
				if errors.Is(f.err, errStillStarting) {
					br.mark(br.slow, f.binding.key)
				}
			}
			return findings, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return findings, nil
}

func (b *Broker) patience(findings []finding) time.Duration {
	for _, f := range findings {
		if errors.Is(f.err, errStillStarting) && !b.recently(b.slow, f.binding.key, laggardFor) {
			return stragglerWait
		}
	}
	return laggardWait
}

func (s *Session) view(seen *sight, c mcp.Client) mcp.View {
	v := mcp.View{Adapt: c.Era() == mcp.Legacy && (seen.hello.Era == mcp.Modern || s.merged()), Tasks: s.extended(seen, c)}
	if s.merged() && !s.command {
		v.Prefix = seen.entry.Key + separator
	}
	return v
}

// visible returns the items that selection and policy let the session use.
func (s *Session) visible(seen *sight, kind mcp.Kind, c mcp.Client) []*mcp.Item {
	if kind != mcp.Tools {
		return seen.list.Items
	}
	view, items := s.view(seen, c), make([]*mcp.Item, 0, len(seen.list.Items))
	for _, tool := range seen.list.Items {
		if view.Shows(tool) && s.selection.includesTool(seen.entry.Key, tool.Name) && seen.entry.Policy.Check(tool.Name, tool.Hints) == nil {
			items = append(items, tool)
		}
	}
	return items
}

func (r *Request) greet(ctx context.Context) ([]byte, error) {
	s := r.session
	if s.merged() {
		var lines []string
		for _, u := range s.broker.world.Load().Profile.Upstreams {
			if u.Description != "" && s.bind(u.Key) != nil {
				lines = append(lines, u.Key+separator+"*: "+u.Description)
			}
		}
		return mcp.OwnHello(s.selection.tools != nil, strings.Join(lines, "\n")).For(r.client.Revision, false), nil
	}
	seen, err := r.lookAtSole(ctx, helloOnly)
	if err != nil {
		return nil, err
	}
	return seen.hello.For(r.client.Revision, s.extended(seen, r.client)), nil
}

func (r *Request) lookAtSole(ctx context.Context, kind mcp.Kind) (*sight, error) {
	b, err := r.session.sole()
	if err != nil {
		return nil, err
	}
	return b.look(ctx, r.client, kind)
}

func (r *Request) list(ctx context.Context, kind mcp.Kind) ([]byte, error) {
	s := r.session
	if r.message.Body.Has("cursor") {
		return nil, invalid.errorf("the cursor is not one of Sluice's: every list is one page")
	}
	defer s.beginList()()
	findings, serverInfo, err := r.find(ctx, kind)
	if err != nil {
		return nil, err
	}
	s.noteShown(kind, r.client, findings)

	var items [][]byte
	fresh := time.Duration(-1)
	for _, f := range findings {
		left := time.Duration(0)
		if f.err == nil {
			view := s.view(f.sight, r.client)
			for _, item := range s.visible(f.sight, kind, r.client) {
				items = append(items, view.Render(kind, item))
			}
			if !f.sight.list.Expires.IsZero() {
				left = max(0, time.Until(f.sight.list.Expires))
			}
		}
		if fresh < 0 || left < fresh {
			fresh = left
		}
	}
	result := mcp.ListResult(kind, items, r.client.Era(), serverInfo, fresh)
	if len(result) > jsonrpc.MaxMessage {
		return nil, overLimit.errorf("the list is larger than %d MiB; select fewer upstreams", jsonrpc.MaxMessage>>20)
	}
	return result, nil
}

// find looks at every upstream of the session. Alone, an upstream's failure is the request's.
func (r *Request) find(ctx context.Context, kind mcp.Kind) (findings []finding, serverInfo []byte, err error) {
	s := r.session
	if s.merged() {
		findings, err = s.gather(ctx, s.selected(), r.client, kind, nil)
		return findings, mcp.Self(), err
	}
	seen, err := r.lookAtSole(ctx, kind)
	if err != nil {
		return nil, nil, err
	}
	if !seen.hello.Capabilities.Has(kind.Capability()) && len(seen.list.Items) == 0 {
		return nil, nil, noMethod(r.message.Method)
	}
	return []finding{{binding: s.bind(s.selection.single), sight: seen}}, seen.hello.Info, nil
}
