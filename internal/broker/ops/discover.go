package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/broker"
	"sluice/internal/broker/view"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/tuning"
	"sluice/internal/tools/search"
	"sluice/internal/upstream"
)

// quickList is how long a listing may take before its progress is shown.
const quickList = 200 * time.Millisecond

// indexes serves every search of this process.
var indexes = search.NewCache()

// discover answers list, describe, search and inspect.
func (c *command) discover(ctx context.Context, s *broker.Session) error {
	v := s.View
	if len(c.Query) > view.MaxSelector {
		return failure.Invalid.Errorf("the query is longer than %d bytes", view.MaxSelector)
	}
	if e := c.broker.Upstreams.Config().Entry(c.Upstream); e != nil && c.Op == control.OpDescribe {
		if err := v.Hides(e, c.Tool, nil); err != nil { // before anything starts
			return err
		}
	}
	results, err := c.gather(ctx, v)
	for i, r := range results {
		if r.Err == nil { // a worker that still runs would give an empty list, and no reason
			results[i].Err = r.Entry.LockFault()
		}
	}
	switch {
	case err != nil:
		return err
	case !v.Merged() && len(results) == 0:
		return failure.Removed(c.Upstream)
	case c.Op == control.OpInspect && !v.Merged() && failure.Is(results[0].Err, failure.NeedsLogin): // its listing says so
	case !v.Merged() && results[0].Err != nil:
		return results[0].Err
	case c.Op == control.OpDescribe:
		return c.describe(v, results[0].Listing)
	case c.Op == control.OpSearch:
		return c.search(ctx, v, results)
	}
	for _, r := range results {
		c.response.Listings = append(c.response.Listings, c.listing(v, r))
	}
	return nil
}

func (c *command) gather(ctx context.Context, v *view.View) (results []upstream.Result, err error) {
	bindings := v.Selected()
	for _, b := range bindings {
		switch {
		case c.Cached:
			if l := b.Known(shell, mcp.Tools); l != nil {
				results = append(results, upstream.Result{Key: b.Key, Listing: l})
			}
		case c.Refresh:
			c.refresh(ctx, b, mcp.Tools)
		}
	}
	if c.Cached {
		return results, nil
	}
	// Progress is held back at first, so that a quick listing shows none.
	updates, shown := make(chan int, len(bindings)+1), make(chan struct{})
	updates <- 0
	slow := time.AfterFunc(quickList, func() {
		defer close(shown)
		for done := range updates {
			c.progress.status(fmt.Sprintf("starting servers to learn their tools: %d of %d", done, len(bindings)))
		}
	})
	results, err = upstream.Gather(ctx, bindings, shell, mcp.Tools, func(done int) { updates <- done })
	if close(updates); !slow.Stop() {
		<-shown
	}
	return results, err
}

// refresh has the next listing come from the server.
func (c *command) refresh(ctx context.Context, b *upstream.Binding, kinds ...mcp.Kind) {
	for _, kind := range kinds {
		if l := b.Known(shell, kind); l != nil && l.Conn != nil {
			_, _ = l.Conn.Lists.Reread(ctx, kind) // the listing meets the same failure
		}
	}
	c.broker.Upstreams.DropCached(b.Key)
}

func (c *command) listing(v *view.View, r upstream.Result) control.Listing {
	l := control.Listing{Upstream: r.Key}
	if r.Err != nil {
		l.Error, l.NeedsLogin = c.origin.Explain(r.Err, r.Key).Message, failure.Is(r.Err, failure.NeedsLogin)
		return l
	}
	items := r.List.Items
	if l.Description = r.Entry.Description; c.Op == control.OpInspect {
		l.Problems, l.Withheld = r.List.Problems, v.Withheld(r.Listing, shell)
	} else {
		items = v.Visible(r.Listing, mcp.Tools, shell)
	}
	for _, item := range items {
		l.Tools = append(l.Tools, item.Definition.Raw)
	}
	return l
}

func (c *command) describe(v *view.View, l *upstream.Listing) error {
	tool, err := v.FindTool(l, c.Tool, shell)
	if err != nil {
		return err
	}
	if err := v.Hides(l.Entry, tool.Name, tool); err != nil {
		return err
	}
	c.response.Listings = []control.Listing{{Upstream: c.Upstream, Tools: []jsontext.Value{tool.Definition.Raw}}}
	return nil
}

// search answers with a listing for each hit, and then those of the upstreams that failed.
func (c *command) search(ctx context.Context, v *view.View, results []upstream.Result) error {
	var (
		tools        search.Catalog
		hits, broken []control.Listing
		pacer        tuning.Pacer
	)
	for _, r := range results {
		pacer.Step()
		if r.Err != nil {
			broken = append(broken, c.listing(v, r))
			continue
		}
		tools = append(tools, search.Source{Upstream: r.Key, Description: r.Entry.Description, Tools: v.Visible(r.Listing, mcp.Tools, shell)})
	}
	index, err := indexes.Index(ctx, tools)
	if err != nil {
		return err
	}
	limit := c.Limit
	if limit < 1 {
		limit = control.DefaultLimit
	}
	for _, i := range index.Find(c.Query, limit) {
		tool := tools.At(i)
		hits = append(hits, control.Listing{Upstream: tool.Upstream, Tools: []jsontext.Value{tool.Definition}})
	}
	c.response.Listings = slices.Concat(hits, broken)
	return nil
}
