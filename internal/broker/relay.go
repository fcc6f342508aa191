package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/internal/broker/interact"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream"
	"sluice/internal/upstream/conn"
)

// maxRounds bounds how often one call may need input.
const maxRounds = 100

// send has the worker answer the request. It sends it again each time that the
// broker has had to fetch answers for which the server cannot ask the client itself.
func (r *Request) send(ctx context.Context, to interact.Client, lease *upstream.Lease, edits ...jsonrpc.Edit) ([]byte, error) {
	request, err := r.outgoing(lease, edits)
	if err != nil {
		return nil, err
	}
	dialog := &interact.Dialog{
		Server: lease, Asker: interact.Asker{Name: r.session.asker(r.Upstream), Info: lease.Hello.Info, Tool: r.Tool},
		To: to, Client: r.client, Progress: &r.progress, Sessionless: r.session.Anonymous,
	}
	defer func() { r.Unanswerable = dialog.Unanswerable }()
	lease.SetLevel(ctx, r.client.Level)
	if err := dialog.AskForRoots(ctx, request.Method); err != nil {
		return nil, err
	}
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, &failure.Overdue{After: r.Timeout})
		defer cancel()
	}
	for base, round := request.Edits, 0; round < maxRounds; round++ {
		reply, err := r.exchange(ctx, dialog, request)
		if err != nil && r.session.broker.Upstreams.Closed() {
			return nil, failure.ErrShutdown
		} else if err != nil {
			return nil, err
		}
		answers, again, err := dialog.FetchInput(ctx, reply)
		if err != nil {
			return nil, err
		} else if !again {
			return r.incoming(lease, reply)
		}
		request.Edits = slices.Concat(answers, base)
	}
	return nil, failure.OverLimit.Errorf("upstream %s asked for input %d times in one call", r.Upstream, maxRounds)
}

// outgoing makes the request as the worker is to get it.
func (r *Request) outgoing(lease *upstream.Lease, edits []jsonrpc.Edit) (conn.Request, error) {
	m, owner, era := r.message, r.session.owner, lease.Hello.Era
	request := conn.Request{
		Method: m.Method, Params: m.Body, Meta: r.meta, Client: owner.Present(lease.Target, lease.Shared(), r.client),
		Timeout: lease.Entry.CallTimeout,
	}
	if token := r.meta.Get("progressToken"); jsonrpc.ValidID(token) {
		request.ProgressToken = token
	}
	if r.Timeout > 0 || m.Method == mcp.TaskResult { // which waits for the whole task
		request.Timeout = 0
	}
	if !owner.Extensible(lease.Shared()) || era != r.client.Era() {
		request.Client.Capabilities, edits = request.Client.Capabilities.Core(), append(edits, jsonrpc.Drop("task"))
	}
	state, err := interact.StateEdits(m.Body, r.client.Era(), lease)
	request.Edits = append(edits, state...)
	return request, err
}

// exchange queues the request, sends it once, and forwards what comes before its reply.
func (r *Request) exchange(ctx context.Context, dialog *interact.Dialog, request conn.Request) (*jsonrpc.Message, error) {
	lease, queued := dialog.Server, time.Now()
	call, err := lease.Queue(mcp.IsTaskMethod(request.Method))
	if err != nil {
		return nil, err
	}
	defer call.Cancel()
	if call.Queued { // the queue keeps the order from here
		r.turn.Pass()
	}
	if err := call.Wait(ctx); err != nil {
		return nil, err
	}
	if err := r.recheck(ctx, lease, call.Queued); err != nil {
		return nil, err
	}
	request.Judged = request.Method == mcp.CallTool && r.verifiedFor.JudgesListings()
	if err := call.Send(request); err != nil {
		return nil, err
	}
	if r.turn.Pass(); r.sent.IsZero() {
		r.queued, r.sent = queued, time.Now()
	}
	for {
		switch event := call.Next(ctx); {
		case event.Reply != nil:
			if lease.Answered(); !lease.Shared() {
				r.source.Store(lease.Conn)
			}
			return event.Reply, nil
		case event.Err == nil:
			dialog.Forward(event)
		case errors.Is(event.Err, conn.ErrNewSession):
			r.sent = time.Time{}
			return nil, event.Err
		case errors.Is(event.Err, conn.ErrTimeout), errors.Is(event.Err, conn.ErrLost): // not one caller's own --timeout
			lease.Faulted()
			fallthrough
		default:
			return nil, event.Err
		}
	}
}

// incoming makes a server's reply the client's.
func (r *Request) incoming(lease *upstream.Lease, reply *jsonrpc.Message) ([]byte, error) {
	m, s := r.message, r.session
	switch {
	case reply.Error != nil:
		return nil, failure.Relayed(reply, lease.Hello.Era, r.client.Era())
	case reply.Body.Raw == nil && (r.modern || s.command):
		return nil, failure.BadReply.Errorf("upstream %s sent a result that is not an object", r.Upstream)
	case reply.Body.Raw == nil:
		return reply.Result, nil
	case s.View.Merged():
		s.View.RememberLinks(r.Upstream, reply.Body)
	}
	r.IsError, r.needsInput = reply.Body.True("isError"), r.modern && lease.Hello.Era == mcp.Modern && mcp.NeedsInput(reply.Body)
	result := mcp.Result(m.Method, reply.Body, &lease.Hello, r.client.Revision)
	if structured := reply.Body.Get("structuredContent"); s.command && structured != nil && !jsonrpc.IsObject(structured) {
		return jsonrpc.Split(result).With(jsonrpc.Set("structuredContent", structured)), nil // a shell has no revision that forbids it
	}
	return result, nil
}
