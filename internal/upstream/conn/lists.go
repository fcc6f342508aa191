package conn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

const maxPages = 10_000

// Lists holds a server's tools, prompts, resources and templates, as last read.
type Lists struct {
	conn *Conn

	mu            sync.Mutex // guards the rest
	byKind        [mcp.Kinds]listState
	announcements [mcp.Kinds]announcements
}

type listState struct {
	list  *mcp.List // nil until it has been read
	first *mcp.List // as it was before any client's request
	stale bool      // the server has said that it changed
	fetch *fetch    // under way
	err   error     // of the last reading
}

// fetch is one reading of a list, which all who need it wait for.
type fetch struct {
	done      chan struct{}
	err       error
	announced bool // the server had announced a change
}

// readAll reads the lists of a fresh server. It waits only briefly for those other than tools.
func (l *Lists) readAll(ctx context.Context) error {
	if l.conn.Hello.Capabilities.Has("tools") {
		if _, err := l.Get(ctx, mcp.Tools); err != nil && !errors.As(err, new(*jsonrpc.Error)) && !errors.Is(err, ErrUnreadable) {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, BriefWait)
	defer cancel()
	var wg sync.WaitGroup
	for kind := range mcp.Kinds {
		if list, _ := l.Known(kind); list == nil {
			wg.Go(func() { _, _ = l.Get(ctx, kind) }) // whoever needs it asks again
		}
	}
	wg.Wait()
	if l.conn.life.Err() != nil {
		return ErrNotSent
	}
	return nil
}

// Fresh returns the lists as they were before any client's request. Some may be nil.
func (l *Lists) Fresh() (lists [mcp.Kinds]*mcp.List) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for kind := range mcp.Kinds {
		lists[kind] = l.byKind[kind].first
	}
	return lists
}

// Known returns a list as it was last read, or nil, and whether the server has
// since said that it changed.
func (l *Lists) Known(kind mcp.Kind) (list *mcp.List, stale bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := &l.byKind[kind]
	return state.list, state.stale || state.fetch != nil && state.fetch.announced
}

// Unreached returns the error of a list's last reading if that was an ExchangeError, and otherwise nil.
func (l *Lists) Unreached(kind mcp.Kind) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.byKind[kind].err; errors.As(err, new(*ExchangeError)) {
		return err
	}
	return nil
}

// Get returns a list, reading it again if it may have changed.
func (l *Lists) Get(ctx context.Context, kind mcp.Kind) (*mcp.List, error) {
	l.mu.Lock()
	state := l.byKind[kind]
	current := state.list != nil && !state.stale && state.fetch == nil
	if current && l.conn.Hello.Era == mcp.Modern {
		current = time.Now().Before(state.list.Expires)
	} else if current {
		current = !l.conn.used.Load() || l.conn.Hello.Capabilities.Flag(kind.Capability(), "listChanged")
	}
	l.mu.Unlock()
	if current {
		return state.list, nil
	}
	return l.Reread(ctx, kind)
}

// Reread reads a list again. A server that is too busy to answer keeps its last one.
func (l *Lists) Reread(ctx context.Context, kind mcp.Kind) (*mcp.List, error) {
	var giveUp <-chan time.Time
	for round := 0; ; round++ {
		l.mu.Lock()
		state := &l.byKind[kind]
		if state.fetch == nil {
			state.fetch, state.stale = &fetch{done: make(chan struct{}), announced: state.stale}, false
			go l.store(kind, state.fetch)
		}
		f, last := state.fetch, state.list
		l.mu.Unlock()
		if last != nil && giveUp == nil {
			giveUp = time.After(BriefWait)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-giveUp:
			return last, nil
		case <-f.done:
		}
		// A change that was announced during the reading may be missing from it.
		if list, stale := l.Known(kind); f.err != nil || !stale || round > 0 {
			if list != nil && l.conn.life.Err() == nil {
				return list, nil
			}
			return list, f.err
		}
	}
}

func (l *Lists) store(kind mcp.Kind, f *fetch) {
	list, err := l.read(kind)
	var overdue *jsonrpc.Message
	l.mu.Lock()
	state := &l.byKind[kind]
	if f.err, state.err, state.fetch = err, err, nil; err == nil {
		overdue = l.noteReading(kind, f.announced, state.list == nil || state.list.Digest != list.Digest)
		if state.list = list; !l.conn.Used() {
			state.first = list
		}
	} else {
		state.stale = state.stale || f.announced
	}
	l.mu.Unlock()
	close(f.done)
	if overdue != nil {
		l.conn.broadcast(overdue)
	}
}

func (l *Lists) read(kind mcp.Kind) (*mcp.List, error) {
	timeout, declared := l.conn.spec.Timeout, l.conn.Hello.Capabilities.Has(kind.Capability())
	if !declared {
		if kind != mcp.Tools { // some servers have tools that they do not declare
			return mcp.NewList(kind, nil), nil
		}
		timeout = BriefWait / 2
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	list, err := l.readPages(ctx, kind)
	var refused *jsonrpc.Error
	switch {
	case errors.As(err, &refused) && (!declared || refused.Code == jsonrpc.CodeMethodNotFound), !declared && ctx.Err() != nil:
		return mcp.NewList(kind, nil), nil
	case refused != nil:
		refused.Message = l.conn.output.masked(refused.Message)
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("%s %w after %v", kind.Method(), ErrTimeout, timeout)
	}
	return list, err
}

func (l *Lists) readPages(ctx context.Context, kind mcp.Kind) (*mcp.List, error) {
	var (
		items   [][]byte
		params  []jsonrpc.Edit
		expires time.Time
		size    int
	)
	for seen := map[string]bool{}; ; {
		page, err := l.conn.Request(ctx, kind.Method(), params...)
		if err != nil {
			return nil, err
		}
		if size += len(page.Raw); size > jsonrpc.MaxMessage || len(seen) == maxPages {
			return nil, fmt.Errorf("%w: %s passes %d MiB or %d pages", ErrUnreadable, kind.Method(), jsonrpc.MaxMessage>>20, maxPages)
		}
		items = append(items, jsonrpc.Elements(page.Get(kind.Field()))...)
		if l.conn.Hello.Era == mcp.Modern {
			ms, _ := strconv.ParseFloat(string(page.Get("ttlMs")), 64) // 0 if it is absent
			end := time.Now().Add(time.Duration(min(ms, 1e12)) * time.Millisecond)
			if expires.IsZero() || end.Before(expires) {
				expires = end
			}
		}
		cursor := page.Get("nextCursor")
		if jsonrpc.Absent(cursor) || seen[string(cursor)] {
			if kind == mcp.Tools && l.conn.exchanger != nil && l.conn.Hello.Era == mcp.Modern {
				items = slices.DeleteFunc(items, l.unmirrorable)
			}
			list := mcp.NewList(kind, items)
			list.Expires = expires
			return list, nil
		}
		seen[string(cursor)] = true
		params = []jsonrpc.Edit{jsonrpc.Set("cursor", cursor)}
	}
}

// unmirrorable reports, and logs, that a tool asks for headers that cannot be sent. The specification has a client leave it out.
func (l *Lists) unmirrorable(tool []byte) bool {
	problem := mcp.HeaderProblem(tool)
	if problem != "" {
		fmt.Fprintf(l.conn.log, "sluice: tool %.100q is left out: %s\n", jsonrpc.Split(tool).Text("name"), problem)
	}
	return problem != ""
}

// suspectTools reads the tools again, after the server has missed a header that the last list did not ask for.
// The refused call is not repeated, since it was allowed by a definition that no longer holds.
func (l *Lists) suspectTools() {
	l.mu.Lock()
	state := &l.byKind[mcp.Tools]
	if state.list != nil && state.fetch == nil {
		state.fetch = &fetch{done: make(chan struct{}), announced: true}
		go l.store(mcp.Tools, state.fetch)
	}
	l.mu.Unlock()
}
