package broker

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/broker/approval"
	"sluice/internal/broker/interact"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/wsl"
	"sluice/internal/upstream"
)

// callTool serves tools/call. Its caller, serve, records the outcome.
// A call that needs approval gives up all that it holds, waits, and begins again.
func (r *Request) callTool(ctx context.Context, to interact.Client) ([]byte, error) {
	for {
		result, err := r.tryTool(ctx, to)
		if !errors.Is(err, approval.ErrNeeded) {
			return result, err
		}
		if err := r.awaitApproval(ctx, to); err != nil {
			return nil, err
		}
	}
}

func (r *Request) tryTool(ctx context.Context, to interact.Client) ([]byte, error) {
	binding, err := r.route(mcp.Tools)
	if err != nil {
		return nil, err
	}
	err = r.decideUnstarted(binding)
	if r.valid = err == nil; !r.valid {
		return nil, err
	}
	lease, err := r.acquire(ctx, binding)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	if err := r.verify(ctx, lease); err != nil || r.FindOnly {
		return nil, err
	}
	edits, err := r.toolEdits(ctx, lease)
	if err != nil {
		return nil, err
	}
	return r.send(ctx, to, lease, edits...)
}

// route finds the upstream of a tool or prompt by its name.
func (r *Request) route(kind mcp.Kind) (*upstream.Binding, error) {
	body, v := r.message.Body, r.session.View
	if !jsonrpc.IsString(body.Get("name")) {
		return nil, failure.Invalid.Errorf("%s needs a name", r.message.Method)
	}
	binding, err := v.Route(r.client, kind, body.Text("name"))
	if err != nil && v.Merged() && v.Bind(r.Upstream) == nil { // the prefix is no upstream's, so the record has the whole name
		r.Upstream, r.Name = "", body.Text("name")
	}
	if arguments := body.Get("arguments"); err == nil && kind == mcp.Tools && !jsonrpc.Absent(arguments) && !jsonrpc.IsObject(arguments) {
		return nil, failure.Invalid.Errorf("arguments must be an object")
	}
	return binding, err
}

// decideUnstarted decides by what the catalog says of the tool, so that a refusal or a question starts nothing.
func (r *Request) decideUnstarted(b *upstream.Binding) error {
	if !r.entry().Guarded() {
		return nil
	}
	l := b.Known(r.client, mcp.Tools)
	switch {
	case l == nil:
		return r.decide(nil)
	case l.Conn != nil: // nothing has to start, so the arguments are left to verify
		return r.decideByName(nil)
	}
	tool := l.List.Find(r.Name)
	err := r.decide(tool)
	if tool == nil && errors.Is(err, approval.ErrNeeded) {
		return nil // verify comes first, so that nobody is asked about a call that cannot be made
	}
	return err
}

// decide applies the policy as it stands now.
func (r *Request) decide(tool *mcp.Item) (err error) {
	if r.FindOnly {
		return r.decideByName(tool)
	}
	if r.decision, err = r.session.View.Decide(r.entry(), r.Name, tool, r.message.Body.Get("arguments")); err == nil {
		err = approval.Check(r.decision, r.approval)
	}
	return err
}

// decideByName refuses only a tool that no arguments would get through.
func (r *Request) decideByName(tool *mcp.Item) error {
	err := r.session.View.Hides(r.entry(), r.Name, tool)
	r.decision.Rule = approval.RefusingRule(err)
	return err
}

func (r *Request) awaitApproval(ctx context.Context, to interact.Client) (err error) {
	s := r.session
	r.turn.Pass()
	r.approval, err = s.broker.Approvals.Ask(ctx,
		approval.Call{Agent: s.Agent, Transport: s.Transport, Sandbox: s.Sandbox, Upstream: r.Upstream, Tool: r.Name, Arguments: r.message.Body.Get("arguments"), Decision: r.decision},
		approval.Caller{To: to, Client: r.client, Sessionless: s.Anonymous, Progress: &r.progress, Stderr: s.Stderr, Timeout: r.Timeout})
	return err
}

// acquire waits for the request's turn, and leases the worker that is to get it.
func (r *Request) acquire(ctx context.Context, b *upstream.Binding) (*upstream.Lease, error) {
	r.Upstream = b.Key
	if err := r.turn.Wait(ctx, b.Key); err != nil {
		return nil, err
	}
	b.MarkCalled()
	return b.Acquire(ctx, r.client)
}

// verify finds the tool in the list of the worker that is to get the call, and
// decides again by that definition, which the catalog's may differ from.
func (r *Request) verify(ctx context.Context, lease *upstream.Lease) (err error) {
	r.verifiedFor = r.entry()
	if r.Tool, err = r.findTool(ctx, lease); err == nil {
		err = r.decide(r.Tool)
	}
	if err == nil && r.headers != nil && r.Tool != nil {
		if mismatch := r.headers.CheckArguments(r.Tool, r.message.Body.Get("arguments")); mismatch != nil {
			err = failure.Invalid.From(mismatch)
		}
	}
	r.valid = err == nil || failure.Classify(err, "", failure.ServerError).Outcome == failure.ServerError.Outcome
	return err
}

// findTool returns nil for a tool that is not listed but may be called.
func (r *Request) findTool(ctx context.Context, lease *upstream.Lease) (*mcp.Item, error) {
	mayBeUnlisted := r.session.owner.Direct() && !r.verifiedFor.Guarded() // as it can be with no broker between
	list, stale := lease.Lists.Known(mcp.Tools)
	// If only the server judges the call, the list is needed for no more than the headers.
	if (list == nil || stale || list.Find(r.Name) == nil) && (!mayBeUnlisted || r.headers != nil) {
		var err error
		if list, err = lease.Lists.Reread(ctx, mcp.Tools); err != nil && !mayBeUnlisted {
			return nil, err
		}
		if _, stale = lease.Lists.Known(mcp.Tools); stale && r.verifiedFor.JudgesListings() {
			if cause := lease.Lists.Unreached(mcp.Tools); cause != nil { // such as a missing login, which no retry would cure
				return nil, cause
			}
			return nil, failure.ServerError.Errorf("upstream %s has changed its tools and not yet listed them, so the call cannot be judged by read_only, rules or a pin; try again", r.Upstream)
		}
	}
	if (list == nil || list.Find(r.Name) == nil) && mayBeUnlisted {
		return nil, nil
	}
	v := r.session.View
	tool, err := v.FindTool(lease.Listing(list), r.Name, r.client)
	if err == nil && tool.NeedsTask && !v.Extended(lease.Listing(list), r.client) {
		return nil, failure.UnknownTool.Errorf("tool %q runs only as a task, which needs a client of the server's own era on its own connection", r.Name)
	}
	return tool, err
}

// recheck runs just before a request is sent. While it waited, a reload may
// have changed the policy, and the server its tools.
func (r *Request) recheck(ctx context.Context, lease *upstream.Lease, queued bool) error {
	switch {
	case r.session.broker.aborting.Load():
		return failure.ErrShutdown
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.message.Method == mcp.CallTool && (queued || r.entry() != r.verifiedFor):
		return r.verify(ctx, lease)
	case r.unknownMethod && !r.session.owner.MayRelay(r.message.Method, r.entry(), lease.Shared()):
		return failure.NoMethod(r.message.Method)
	}
	return nil
}

// entry returns the request's upstream as the profile has it now, or as it last did.
func (r *Request) entry() *upstream.Entry {
	if e := r.session.owner.Config().Entry(r.Upstream); e != nil {
		r.lastEntry = e
	}
	return r.lastEntry
}

func (r *Request) toolEdits(ctx context.Context, lease *upstream.Lease) ([]jsonrpc.Edit, error) {
	edits, e := []jsonrpc.Edit{r.ownName()}, lease.Entry
	if pointers := slices.Concat(e.WSLPathArguments["*"], e.WSLPathArguments[r.Name]); len(pointers) > 0 && r.message.Body.Has("arguments") {
		arguments, err := wsl.Arguments(ctx, r.message.Body.Get("arguments"), pointers)
		if err != nil {
			return nil, failure.Classify(err, e.Key, failure.Invalid)
		}
		edits = append(edits, jsonrpc.Set("arguments", arguments))
	}
	return edits, nil
}

// ownName sends the name as policy read it, in case a server would unescape it differently.
func (r *Request) ownName() jsonrpc.Edit { return jsonrpc.Set("name", jsonrpc.Quote(r.Name)) }
