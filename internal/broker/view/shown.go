package view

import (
	"maps"
	"slices"
	"sync"

	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream"
)

// Shown is what a client believes its lists to be, so that it is told only of real changes.
type Shown struct {
	view *View

	mu     sync.Mutex // guards the rest
	client mcp.Client
	// lists has, for each kind that the client has asked for, what each upstream gave. The maps are never changed.
	lists     [mcp.Kinds]map[string]shownList
	requests  int  // for lists, in flight
	postponed bool // a comparison came during one of those
}

type shownList struct {
	process   [32]byte
	listing   *upstream.Listing // nil if the upstream gave nothing
	announced bool              // the client has since heard of a change from the server itself
}

// beginList postpones comparisons until endList, since the client is about to have a new list.
func (s *Shown) beginList() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
}

// endList has a postponed comparison made.
func (s *Shown) endList() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests--; s.requests == 0 && s.postponed {
		s.postponed = false
		s.view.owner.Recompare()
	}
}

func (s *Shown) record(kind mcp.Kind, client mcp.Client, results []upstream.Result) {
	config, now := s.view.owner.Config(), map[string]shownList{}
	for _, r := range results {
		if r.Err == nil {
			now[r.Key] = shownList{process: r.Entry.Process, listing: r.Listing}
		} else if e := config.Entry(r.Key); e != nil {
			now[r.Key] = shownList{process: e.Process}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client, s.lists[kind] = client, now
}

// Assume takes a list as it is now for what the client believes, unless the client has asked for it.
func (s *Shown) Assume(kind mcp.Kind, client mcp.Client) {
	if s.has(kind) {
		return
	}
	now, _ := s.compare(nil, func(string) bool { return true }, kind, client)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lists[kind] == nil {
		s.client, s.lists[kind] = client, now
	}
}

func (s *Shown) has(kind mcp.Kind) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists[kind] != nil
}

// Affects reports whether a shared worker's change matters to a client that has
// never asked for that list. Changed covers the lists that it has asked for.
func (s *Shown) Affects(c upstream.Change, client mcp.Client) bool {
	if c.Before == nil || s.has(c.Kind) {
		return false
	}
	b := s.view.Bind(c.After.Entry.Key)
	if b == nil {
		return false
	}
	l := b.Known(client, c.Kind)
	return l != nil && l.Conn == c.After.Conn && !s.same(c.Before, c.After, c.Kind, client)
}

// Announced records that a private worker's own notification of a change has been relayed.
func (s *Shown) Announced(key string, changed mcp.Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for kind, upstreams := range s.lists {
		if was, ok := upstreams[key]; ok && mcp.Kind(kind).Changed() == changed.Changed() {
			was.announced, upstreams = true, maps.Clone(upstreams)
			upstreams[key], s.lists[kind] = was, upstreams
		}
	}
}

// Changed says which lists differ from what the client has, and takes it that
// the client is told. It looks only at the upstreams that the changes name. Templates count as resources.
func (s *Shown) Changed(changes []upstream.Change) (changed [mcp.Kinds]bool) {
	s.view.selection() // so that a session that is quiet follows each rename too
	suspect := func(key string) bool {
		return slices.ContainsFunc(changes, func(c upstream.Change) bool { return c.Key == "" || c.Key == key })
	}
	for kind := range mcp.Kinds {
		s.mu.Lock()
		before, client := s.lists[kind], s.client
		s.postponed = s.requests > 0
		s.mu.Unlock()
		if before == nil {
			continue
		}
		now, differs := s.compare(before, suspect, kind, client)
		differs = differs || slices.ContainsFunc(changes, func(c upstream.Change) bool { _, shown := before[c.Key]; return c.Unknown && shown })
		s.mu.Lock()
		switch s.postponed = s.requests > 0; {
		case s.postponed:
		case maps.Equal(before, s.lists[kind]):
			s.lists[kind] = now
			changed[min(kind, mcp.Resources)] = changed[min(kind, mcp.Resources)] || differs
		default: // what the client has was replaced meanwhile, so the comparison must be made again
			s.view.owner.Recompare()
		}
		s.mu.Unlock()
	}
	return changed
}

func (s *Shown) compare(before map[string]shownList, suspect func(key string) bool, kind mcp.Kind, client mcp.Client) (now map[string]shownList, differs bool) {
	config, now := s.view.owner.Config(), map[string]shownList{}
	for _, b := range s.view.Selected() {
		e := config.Entry(b.Key)
		if e == nil {
			continue
		}
		was, listed := before[b.Key]
		if listed && !suspect(b.Key) {
			now[b.Key] = was
			continue
		}
		is := shownList{process: e.Process, listing: b.Known(client, kind)}
		switch {
		case is.listing == nil && (!listed || was.process != is.process):
			differs = true
		case was.announced && was.process == is.process && is.listing != nil && is.listing.Conn != nil && was.listing != nil && was.listing.Entry == e:
			is = was // until it asks again, the client knows that what it has is out of date
		case is.listing == nil && was.listing != nil: // no newer list is known, but the policy may have changed
			is.listing = new(*was.listing)
			is.listing.Entry = e
			fallthrough
		default:
			differs = differs || !s.same(was.listing, is.listing, kind, client)
		}
		now[b.Key] = is
	}
	for key, was := range before {
		if _, still := now[key]; !still {
			differs = differs || !s.same(was.listing, nil, kind, client)
		}
	}
	return now, differs
}

// same reports whether two listings show the client the same items. A nil listing has none.
func (s *Shown) same(a, b *upstream.Listing, kind mcp.Kind, client mcp.Client) bool {
	sameList := a != nil && b != nil && a.List.Digest == b.List.Digest
	if sameList && a.Entry == b.Entry {
		return true
	}
	visible := func(l *upstream.Listing) (items []string) {
		if l == nil {
			return nil
		}
		for _, item := range s.view.visible(l, kind, client) {
			if sameList {
				items = append(items, item.Name)
			} else {
				items = append(items, string(item.Sum[:]))
			}
		}
		slices.Sort(items)
		return items
	}
	return slices.Equal(visible(a), visible(b))
}
