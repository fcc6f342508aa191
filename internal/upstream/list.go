package upstream

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sluice/internal/failure"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/catalog"
	"sluice/internal/upstream/conn"
)

// HelloOnly stands in for a kind of list where only the handshake is wanted.
const HelloOnly = mcp.Kinds

// Listing is an upstream's handshake and one of its lists.
type Listing struct {
	Entry  *Entry
	Hello  *mcp.Hello
	List   *mcp.List
	Shared bool
	Conn   *conn.Conn // nil if they come from the catalog
}

func liveListing(t *Target, w *conn.Conn, list *mcp.List) *Listing {
	return &Listing{t.Entry, &w.Hello, list, w.Shared(), w}
}

// Listing returns a list of the leased worker as a Listing.
func (l *Lease) Listing(list *mcp.List) *Listing { return liveListing(l.Target, l.Conn, list) }

func cachedListing(p plan, e *catalog.Entry, kind mcp.Kind) *Listing {
	switch {
	case e != nil && kind == HelloOnly:
		return &Listing{p.Entry, &e.Hello, nil, p.shared, nil}
	case e != nil && e.Lists[kind] != nil:
		return &Listing{p.Entry, &e.Hello, e.Lists[kind], p.shared, nil}
	}
	return nil
}

// Known returns a list if that takes neither starting nor asking a server, and otherwise nil.
func (b *Binding) Known(client mcp.Client, kind mcp.Kind) *Listing {
	m, caller := b.owner.manager, &b.owner.Caller
	t, err := b.Target()
	if err != nil {
		return nil
	}
	shared, err := m.sharing.known(b, t)
	if err != nil {
		return nil
	}
	if w := m.Pool.Peek(t.key(caller, shared)); w != nil {
		if list, _ := w.Lists.Known(kind); list != nil {
			return liveListing(t, w, list)
		}
		return nil
	}
	p := t.plan(caller, shared, client)
	key, err := m.catalogKey(p)
	if err != nil || t.Entry.NoCache {
		return nil
	}
	return cachedListing(p, m.catalog.Get(key), kind)
}

// List gets a list from the owner's worker if one runs, else from the catalog,
// and else from a worker that it starts.
func (b *Binding) List(ctx context.Context, client mcp.Client, kind mcp.Kind) (*Listing, error) {
	m, caller := b.owner.manager, &b.owner.Caller
	for filled := false; ; filled = true {
		t, shared, err := b.Shared(ctx)
		if err != nil {
			return nil, err
		}
		if w := m.Pool.Peek(t.key(caller, shared)); w != nil {
			if listing, err := readList(ctx, t, w, kind, filled); err == nil || w.Life().Err() == nil {
				return listing, err
			}
		}
		p := t.plan(caller, shared, client)
		key, err := m.catalogKey(p)
		if err != nil {
			return nil, b.owner.startFailed(b.Key, t, err)
		}
		if p.client.Probing && m.firstEra(p, key) == mcp.Legacy {
			return nil, conn.ErrLegacy
		}
		if t.Entry.NoCache {
			break
		}
		e := m.catalog.Get(key)
		if listing := cachedListing(p, e, kind); listing != nil {
			if time.Since(e.Stored) > catalog.MaxAge {
				m.refresh(key, p)
			}
			return listing, nil
		}
		if filled {
			break
		}
		if err := b.fillCatalog(ctx, client, t, key); err != nil {
			return b.borrow(kind, err)
		}
	}
	lease, err := b.acquire(ctx, client, true)
	if err != nil {
		return b.borrow(kind, err)
	}
	defer lease.Release()
	return readList(ctx, lease.Target, lease.Conn, kind, true)
}

// borrow gives a shell the first list of another owner's worker when its own
// failed to start, most likely because that worker holds a lock or a port.
func (b *Binding) borrow(kind mcp.Kind, cause error) (*Listing, error) {
	t, err := b.Target()
	if err != nil || !b.owner.Shell || kind == HelloOnly || !failure.Is(cause, failure.StartFailed) {
		return nil, cause
	}
	if w := b.owner.manager.Pool.PeekAny(t.key(nil, true)); w != nil && w.Lists.Fresh()[kind] != nil {
		return &Listing{Entry: t.Entry, Hello: &w.Hello, List: w.Lists.Fresh()[kind]}, nil
	}
	return nil, cause
}

// fillCatalog starts the owner's worker. Of many owners that miss the same entry
// at once, only one does so, and the rest wait to read what it stores.
func (b *Binding) fillCatalog(ctx context.Context, client mcp.Client, t *Target, key *catalog.Key) error {
	m := b.owner.manager
	var ours atomic.Bool
	err := m.jobs.start(b.Key, m.catalog.Name(key), func(ctx context.Context) error {
		ours.Store(true)
		for {
			starting := m.Pool.Starting()
			lease, err := b.acquire(ctx, client, true)
			switch {
			case err == nil:
				lease.Release()
				return nil
			case b.owner.life.Err() != nil:
				return nil //nolint:nilerr // that this owner has gone is no reason for the others to fail
			case !failure.Is(err, failure.OverLimit) || !b.owner.Merged || !starting && !m.Pool.Starting():
				return err
			}
			// Workers that are starting will soon be idle and make room. Without
			// this wait, a cold merged list would lack whichever upstreams came last.
			if err := sleep(ctx, 50*time.Millisecond); err != nil {
				return err
			}
		}
	}).wait(ctx)
	// Under "*", another owner's failure may be due to its own variables, and show their values. Nor is its probe ours.
	if !ours.Load() && (t.passesAll() || errors.Is(err, conn.ErrLegacy)) && ctx.Err() == nil {
		return nil
	}
	return err
}

// readList reads a worker's list, unless the worker has only just started and so has just been asked.
func readList(ctx context.Context, t *Target, w *conn.Conn, kind mcp.Kind, justStarted bool) (*Listing, error) {
	if kind == HelloOnly {
		return liveListing(t, w, nil), nil
	}
	if list, stale := w.Lists.Known(kind); list != nil && !stale && justStarted {
		return liveListing(t, w, list), nil
	}
	if timeout := t.Entry.CallTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, failure.TimedOut.Errorf("upstream %s: %s timed out after %v", t.Entry.Key, kind.Method(), timeout))
		defer cancel()
	}
	read := w.Lists.Get
	if t.Entry.NoCache { // its tools may change without the server's saying so
		read = w.Lists.Reread
	}
	list, err := read(ctx, kind)
	return liveListing(t, w, list), err
}
