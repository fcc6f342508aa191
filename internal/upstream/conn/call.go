package conn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

const (
	maxQueued   = 1024
	maxParallel = 1024
)

// Request is what a call sends.
type Request struct {
	Method       string
	Params, Meta jsonrpc.Object
	Edits        []jsonrpc.Edit // to Params
	Client       mcp.Client
	// ProgressToken is the client's, or nil. The server gets one of Sluice's own.
	ProgressToken []byte
	// Timeout runs from the sending, but not while a question waits for a person. Zero means none.
	Timeout time.Duration
	// Judged is set if the call was allowed by how the server listed its tool. It may then fail with ErrNewSession.
	Judged bool
}

// Event is something that happens to a call. The last one has Reply or Err.
type Event struct {
	Notice   *jsonrpc.Message
	Question *Question
	Reply    *jsonrpc.Message
	Err      error
}

// Call is one request's way through the queue, to the server and back. Its
// owner calls Wait, Send and Next in that order, and Cancel if it stops early.
type Call struct {
	// Queued is set if the call had to wait for a slot.
	Queued bool

	conn   *Conn
	events *jsonrpc.Mailbox[Event]
	own    bool // Sluice made it, and no client

	// The Conn's mu guards the rest.
	hasSlot, finished bool
	id                []byte // nil until it is sent
	method            string
	client            mcp.Client
	clientToken       []byte
	taskID            string // that the request is about
	questions         int    // unanswered
	timeout           pausableTimer
}

// Queue gives a client's call its place in line. Sending is a separate step, so
// that the caller can check at the last moment that the call is still allowed.
// An urgent call needs no slot.
func (c *Conn) Queue(urgent bool) (*Call, error) {
	call := &Call{conn: c, events: jsonrpc.NewMailbox[Event]()}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stopping:
		return nil, ErrNotSent
	case urgent:
	case c.hasFreeSlot():
		call.hasSlot = true
		c.running++
	case len(c.queue) >= maxQueued:
		return nil, ErrBusy
	default:
		call.Queued, c.queue = true, append(c.queue, call)
	}
	return call, nil
}

func (c *Conn) hasFreeSlot() bool {
	return c.running == 0 || c.spec.Parallel && c.running < maxParallel
}

// Wait returns when the call may be sent.
func (call *Call) Wait(ctx context.Context) error {
	if !call.Queued {
		return context.Cause(ctx)
	}
	return call.Next(ctx).Err
}

// Send sends the request. After an error the server does not have it.
func (call *Call) Send(r Request) error {
	c := call.conn
	id := jsonrpc.Int(c.lastID.Add(1))
	if r.Method == mcp.CallTool {
		c.calls.Add(1)
	}
	var token []byte
	if r.ProgressToken != nil {
		token = id
	}
	m := &jsonrpc.Message{ID: id, Method: r.Method, Params: mcp.Params(r.Params, r.Meta, r.Client.In(c.client.Era()), token, r.Edits...)}
	var headers mcp.Headers
	if c.exchanger != nil && c.client.Era() == mcp.Modern {
		tools, _ := c.Lists.Known(mcp.Tools)
		headers = mcp.HeadersFor(m, tools)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopping {
		return ErrNotSent
	}
	var err error
	if c.exchanger != nil {
		err = c.exchanger.Exchange(m, headers, r.Judged)
	} else {
		err = c.transport.Send(m, len(c.relayed) > 1)
	}
	if errors.Is(err, jsonrpc.ErrBacklog) {
		return err
	} else if err != nil { // the server has closed its input
		c.end()
		go c.transport.Close()
		return ErrNotSent
	}
	call.id, call.method, call.client, c.sent[string(id)] = id, r.Method, r.Client, call
	if call.clientToken = bytes.Clone(r.ProgressToken); mcp.IsTaskMethod(r.Method) {
		call.taskID = r.Params.Text("taskId")
	}
	if !call.own {
		c.used.Store(true)
		c.relayed = append(c.relayed, call)
	}
	if timeout := r.Timeout; timeout > 0 {
		call.timeout.start(timeout, func() {
			call.abandon(fmt.Errorf("%w after %v, and was cancelled; its outcome is unknown. call_timeout_seconds sets that limit", ErrTimeout, timeout), "timed out")
		})
	}
	return nil
}

// Next waits for an event. If ctx ends first, the call is cancelled and Err is the cause.
func (call *Call) Next(ctx context.Context) Event {
	for ctx.Err() == nil {
		if event, ok := call.events.Take(); ok {
			return event
		}
		select {
		case <-call.events.Ready():
		case <-ctx.Done():
		}
	}
	call.Cancel()
	return Event{Err: context.Cause(ctx)}
}

// Cancel frees the call's place, and tells the server if it has the call. It
// does nothing to a call that has finished.
func (call *Call) Cancel() { call.abandon(context.Canceled, "cancelled by the client") }

func (call *Call) abandon(cause error, reason string) {
	c := call.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.finished {
		return
	}
	if call.id != nil && call.method != mcp.Initialize && call.method != mcp.Discover {
		c.Notify(mcp.Cancellation(call.id, reason))
		if !call.own {
			c.abandoned = time.Now()
		}
	}
	c.finish(call, Event{Err: cause})
	c.Questions.refuseFor(call)
}

// finish gives a call its last event, and its slot to the next in the queue.
func (c *Conn) finish(call *Call, last Event) {
	call.finished = true
	call.timeout.stop()
	call.events.Put(last)
	delete(c.sent, string(call.id))
	c.relayed = without(c.relayed, call)
	if !call.hasSlot {
		c.queue = without(c.queue, call)
		return
	}
	if c.running--; !c.stopping && len(c.queue) > 0 {
		next := c.queue[0]
		c.queue = slices.Delete(c.queue, 0, 1)
		next.hasSlot = true
		c.running++
		next.events.Put(Event{})
	}
}

func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}

// Request makes a request of Sluice's own, which skips the queue. An error reply is a *jsonrpc.Error.
func (c *Conn) Request(ctx context.Context, method string, params ...jsonrpc.Edit) (jsonrpc.Object, error) {
	call, err := c.sendOwn(method, jsonrpc.Object{}, params...)
	if err != nil {
		return jsonrpc.Object{}, err
	}
	return call.result(ctx)
}

func (c *Conn) sendOwn(method string, params jsonrpc.Object, edits ...jsonrpc.Edit) (*Call, error) {
	call := &Call{conn: c, events: jsonrpc.NewMailbox[Event](), own: true}
	return call, call.Send(Request{Method: method, Params: params, Edits: edits, Client: c.client})
}

func (call *Call) result(ctx context.Context) (jsonrpc.Object, error) {
	for {
		switch event := call.Next(ctx); {
		case event.Err != nil:
			return jsonrpc.Object{}, event.Err
		case event.Reply != nil && event.Reply.Error != nil:
			return jsonrpc.Object{}, event.Reply.Failure()
		case event.Reply != nil:
			return event.Reply.Body, nil
		}
	}
}
