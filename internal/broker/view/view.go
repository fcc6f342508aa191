// Package view is what one client sees of the upstreams: which of them, under
// what names, and which tools. It also remembers what the client was shown.
package view

import (
	"context"
	"strings"
	"sync/atomic"

	"sluice/internal/audit"
	"sluice/internal/failure"
	"sluice/internal/policy"
	"sluice/internal/protocol/mcp"
	"sluice/internal/text/suggest"
	"sluice/internal/upstream"
)

// View is one session's view of the upstreams.
type View struct {
	// Shown is what the client believes its lists to be.
	Shown Shown

	owner     *upstream.Owner
	transport audit.Transport
	links     links
	selected  atomic.Pointer[Selection]
}

// New returns the view of a selection for an owner that came by that transport.
func New(sel *Selection, owner *upstream.Owner, transport audit.Transport) *View {
	v := &View{owner: owner, transport: transport}
	v.selected.Store(sel)
	v.Shown.view = v
	return v
}

// selection returns what the session selects, by the keys of the current profile.
func (v *View) selection() *Selection {
	for {
		sel := v.selected.Load()
		if prof := v.owner.Config().Profile; sel.profile == prof {
			return sel
		} else if next := sel.under(prof); v.selected.CompareAndSwap(sel, next) {
			return next
		}
	}
}

// ToolsOnly reports whether tools were selected by name, which hides everything but tools.
func (v *View) ToolsOnly() bool { return v.selected.Load().tools != nil }

// Split returns the upstream that a tool's or prompt's name belongs to, and the server's own name for it.
func (v *View) Split(name string) (key, own string) { return v.selection().split(name) }

// Merged reports whether names carry their upstream's key.
func (v *View) Merged() bool { return v.owner.Merged }

// entry returns an upstream that the session may use, even if it is disabled, or nil.
func (v *View) entry(key string) *upstream.Entry {
	if e := v.owner.Config().Entry(key); e != nil && v.selection().includes(e.Upstream) && e.VisibleTo(v.owner.Context, v.owner.Project) {
		return e
	}
	return nil
}

// Bind returns the binding to an upstream, or nil if the session does not see it.
func (v *View) Bind(key string) *upstream.Binding {
	if e := v.entry(key); e == nil || e.Disabled {
		return nil
	}
	return v.owner.Bind(key)
}

// Selected returns a binding for each upstream that the session sees, in the profile's order.
func (v *View) Selected() []*upstream.Binding {
	var all []*upstream.Binding
	for _, u := range v.owner.Config().Profile.Upstreams {
		if b := v.Bind(u.Key); b != nil {
			all = append(all, b)
		}
	}
	return all
}

// Sole returns the binding of a view that is not merged.
func (v *View) Sole() (*upstream.Binding, error) {
	key := v.selection().single
	switch e := v.entry(key); {
	case e == nil:
		return nil, failure.Removed(key)
	case e.Disabled:
		return nil, failure.Disabled(key)
	}
	return v.owner.Bind(key), nil
}

// RequireShared declines a request that has no session, unless every upstream can do without one.
func (v *View) RequireShared(ctx context.Context) error {
	bindings, config := v.Selected(), v.owner.Config()
	for _, b := range bindings { // first, so that no qualification is run in vain
		if e := config.Entry(b.Key); e == nil || e.Qualifier == nil {
			return failure.ErrNoSession
		}
	}
	for _, b := range bindings {
		if _, _, err := b.Shared(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return failure.ErrNoSession // a client that falls back to a session is then told the cause
		}
	}
	return nil
}

// Route finds the upstream of a tool or prompt by the name that the client used.
func (v *View) Route(client mcp.Client, kind mcp.Kind, name string) (*upstream.Binding, error) {
	if !v.Merged() {
		return v.Sole()
	}
	key, own := v.Split(name)
	if b := v.Bind(key); b != nil && (kind != mcp.Tools || v.selection().includesTool(key, own)) {
		return b, nil
	}
	if e := v.entry(key); e != nil && e.Disabled {
		return nil, failure.Disabled(key)
	}
	if prof := v.owner.Config().Profile; v.selection().covers(key) && prof.Refusal(key) != nil {
		return nil, failure.NoUpstream(key, prof)
	}
	var names []string
	for _, b := range v.Selected() {
		if l := b.Known(client, kind); l != nil {
			for _, item := range v.Visible(l, kind, client) {
				names = append(names, b.Key+Separator+item.Name)
			}
		}
	}
	return nil, noSuch(kind, name, names)
}

// Decide applies an upstream's policy and pin to a call from this session. The item is nil until the tool's listing is known.
func (v *View) Decide(e *upstream.Entry, tool string, item *mcp.Item, arguments []byte) (policy.Decision, error) {
	return v.decide(e, item, policy.Call{Tool: tool, Arguments: arguments})
}

// Hides says why a tool is left out of this session's lists, or returns nil.
func (v *View) Hides(e *upstream.Entry, tool string, item *mcp.Item) error {
	_, err := v.decide(e, item, policy.Call{Tool: tool, Listing: true})
	return err
}

func (v *View) decide(e *upstream.Entry, item *mcp.Item, call policy.Call) (policy.Decision, error) {
	if call.Agent, call.Transport, call.Upstream = v.owner.Agent, string(v.transport), e.Key; item != nil {
		call.Hints, call.Listed = item.Hints, true
	}
	decision, err := e.Policy.Decide(call)
	if err == nil && e.Pin != nil {
		if withheld := v.owner.Withholds(e, item); withheld != nil {
			return policy.Decision{}, withheld
		}
	}
	return decision, err
}

// Extended reports whether tasks, extensions and experiments pass between the client and the server.
func (v *View) Extended(l *upstream.Listing, client mcp.Client) bool {
	return v.owner.Extensible(l.Shared) && l.Hello.Era == client.Era()
}

func (v *View) rendering(l *upstream.Listing, client mcp.Client) mcp.View {
	r := mcp.View{Adapt: client.Era() == mcp.Legacy && (l.Hello.Era == mcp.Modern || v.Merged()), Tasks: v.Extended(l, client)}
	if v.Merged() && !v.owner.Shell {
		r.Prefix = l.Entry.Key + Separator
	}
	return r
}

// Visible returns the items that selection, policy and pins let the session use.
func (v *View) Visible(l *upstream.Listing, kind mcp.Kind, client mcp.Client) []*mcp.Item {
	if kind == mcp.Tools {
		v.owner.Saw(l, client)
	}
	return v.visible(l, kind, client)
}

// visible is Visible for a listing that may be out of date, and so must not count as seen.
func (v *View) visible(l *upstream.Listing, kind mcp.Kind, client mcp.Client) []*mcp.Item {
	if kind != mcp.Tools {
		return l.List.Items
	}
	rendering, tools := v.rendering(l, client), make([]*mcp.Item, 0, len(l.List.Items))
	for _, tool := range l.List.Items {
		if rendering.Shows(tool) && (!tool.AppOnly || !v.owner.Shell) && v.selection().includesTool(l.Entry.Key, tool.Name) && v.Hides(l.Entry, tool.Name, tool) == nil {
			tools = append(tools, tool)
		}
	}
	return tools
}

// Withheld describes, for the host, what a pin keeps from the clients of a listing's upstream.
func (v *View) Withheld(l *upstream.Listing, client mcp.Client) []string {
	v.owner.Saw(l, client)
	return v.owner.Withheld(l)
}

// FindTool returns a listed tool that this kind of client can call.
func (v *View) FindTool(l *upstream.Listing, name string, client mcp.Client) (*mcp.Item, error) {
	tool := l.List.Find(name)
	if e := l.Entry; tool != nil && e.Pin != nil && v.owner.Withholds(e, tool) != nil { // so that the user can review it
		v.owner.Saw(l, client)
	}
	switch {
	case tool == nil:
		return nil, v.noTool(l, name, client)
	case tool.AppOnly && v.owner.Shell:
		return nil, failure.UnknownTool.Errorf("tool %q is only for its server's own user interface (MCP Apps)", name)
	default:
		return tool, nil
	}
}

func (v *View) noTool(l *upstream.Listing, name string, client mcp.Client) error {
	var names []string
	for _, item := range v.Visible(l, mcp.Tools, client) {
		names = append(names, item.Name)
	}
	return failure.UnknownTool.Errorf("upstream %s: %v", l.Entry.Key, noSuch(mcp.Tools, name, names))
}

func noSuch(kind mcp.Kind, name string, names []string) error {
	const longestCompared = 128
	noun := strings.TrimSuffix(kind.Field(), "s")
	if near := suggest.Nearest(name[:min(len(name), longestCompared)], names); near != "" {
		return failure.UnknownTool.Errorf("there is no %s %.100q; did you mean %s?", noun, name, near)
	}
	if kind == mcp.Tools {
		return failure.UnknownTool.Errorf("there is no tool %.100q; `sluice search WORDS` or tools/list gives the names", name)
	}
	return failure.UnknownTool.Errorf("there is no %s %.100q; %s gives the names", noun, name, kind.Method())
}
