package view

import (
	"context"
	"errors"
	"strings"
	"time"

	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream"
	"sluice/internal/upstream/conn"
)

// Hello returns the handshake of the server that the client sees, and whether its extensions pass.
func (v *View) Hello(ctx context.Context, client mcp.Client) (hello *mcp.Hello, extended bool, err error) {
	if v.Merged() {
		var lines []string
		for _, u := range v.owner.Config().Profile.Upstreams {
			if u.Description != "" && v.Bind(u.Key) != nil {
				lines = append(lines, u.Key+Separator+"*: "+u.Description)
			}
		}
		return new(mcp.OwnHello(v.ToolsOnly(), strings.Join(lines, "\n"))), false, nil
	}
	l, err := v.listSole(ctx, client, upstream.HelloOnly)
	if err != nil {
		return nil, false, err
	}
	return v.owner.Handshake(l), v.Extended(l, client), nil
}

// Open is Hello for initialize and server/discover. On a `connect` to one
// server, the client must end up in the era that it would have had directly.
func (v *View) Open(ctx context.Context, client mcp.Client) (hello *mcp.Hello, extended bool, err error) {
	if v.Merged() || !v.owner.Connect {
		return v.Hello(ctx, client)
	}
	if b := v.Bind(v.selection().single); b != nil && client.Era() == mcp.Legacy {
		b.DropUnusedModern(ctx, client)
	}
	client.Probing = client.Era() == mcp.Modern && client.FallsBack()
	l, err := v.listSole(ctx, client, upstream.HelloOnly)
	// Any other client may speak only the modern era, so it is declined only where translation would strip the server's extensions.
	if errors.Is(err, conn.ErrLegacy) ||
		err == nil && client.Era() == mcp.Modern && l.Hello.Era == mcp.Legacy && !l.Shared && (client.Probing || l.Hello.Capabilities.Extends()) {
		return nil, false, failure.NoMethod(mcp.Discover) // as the server itself would, which makes the client send initialize
	}
	if err != nil {
		return nil, false, err
	}
	return v.owner.Handshake(l), v.Extended(l, client), nil
}

func (v *View) listSole(ctx context.Context, client mcp.Client, kind mcp.Kind) (*upstream.Listing, error) {
	b, err := v.Sole()
	if err != nil {
		if e := v.entry(v.selection().single); e != nil && e.Disabled {
			return standIn(e, kind), nil
		}
		return nil, err
	}
	l, err := b.List(ctx, client, kind)
	if e := v.entry(b.Key); e != nil && !v.owner.Shell && failure.Is(err, failure.NeedsLogin) {
		return standIn(e, kind), nil
	}
	return l, err
}

// standIn keeps an agent connected to a server that is disabled or needs a login. Every kind
// of list is declared, since the client asks only once and the server may come back with any.
func standIn(e *upstream.Entry, kind mcp.Kind) *upstream.Listing {
	return &upstream.Listing{Entry: e, Hello: new(mcp.OwnHello(false, "")), List: mcp.NewList(kind, nil)}
}

// List returns the result of a request for a list, as one page.
func (v *View) List(ctx context.Context, client mcp.Client, kind mcp.Kind) ([]byte, error) {
	v.Shown.beginList()
	defer v.Shown.endList()
	results, serverInfo, err := v.collect(ctx, client, kind)
	if err == nil {
		err = v.checkSelectedTools(results)
	}
	if err != nil {
		return nil, err
	}
	v.Shown.record(kind, client, results)

	var items [][]byte
	fresh := time.Duration(-1)
	for _, r := range results {
		left := time.Duration(0)
		if r.Err == nil {
			rendering := v.rendering(r.Listing, client)
			for _, item := range v.Visible(r.Listing, kind, client) {
				items = append(items, rendering.Render(kind, item))
			}
			if !r.List.Expires.IsZero() {
				left = max(0, time.Until(r.List.Expires))
			}
		}
		if fresh < 0 || left < fresh {
			fresh = left
		}
	}
	result := mcp.ListResult(kind, items, client.Era(), serverInfo, fresh)
	if len(result) > jsonrpc.MaxMessage {
		return nil, failure.OverLimit.Errorf("the list is larger than %d MiB; select fewer upstreams", jsonrpc.MaxMessage>>20)
	}
	return result, nil
}

// collect gets the list of every upstream. Unless they are merged, an upstream's failure is the request's.
func (v *View) collect(ctx context.Context, client mcp.Client, kind mcp.Kind) (results []upstream.Result, serverInfo []byte, err error) {
	if v.Merged() {
		results, err = upstream.Gather(ctx, v.Selected(), client, kind, nil)
		return results, mcp.Self(), err
	}
	l, err := v.listSole(ctx, client, kind)
	if err != nil {
		return nil, nil, err
	}
	if !l.Hello.Capabilities.Has(kind.Capability()) && len(l.List.Items) == 0 {
		return nil, nil, failure.NoMethod(kind.Method())
	}
	return []upstream.Result{{Key: l.Entry.Key, Listing: l}}, l.Hello.Info, nil
}

// checkSelectedTools refuses a selector that names a tool which its upstream does not list.
func (v *View) checkSelectedTools(results []upstream.Result) error {
	for _, r := range results {
		for _, name := range v.selection().tools {
			key, tool := v.Split(name)
			if r.Err != nil || key != r.Key || r.List.Find(tool) != nil {
				continue
			}
			var names []string
			for _, item := range r.List.Items {
				if v.Hides(r.Entry, item.Name, item) == nil {
					names = append(names, key+Separator+item.Name)
				}
			}
			return failure.Invalid.Errorf("in the tools selector, %v (if the server has changed, run `sluice tools --refresh`)", noSuch(mcp.Tools, name, names))
		}
	}
	return nil
}
