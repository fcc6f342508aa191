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
	// lateLogs is how long a cancelled call may still be the source of a shared server's logs.
	lateLogs = 10 * time.Minute
	// floodLimit is how many messages that answer no call are read without a pause.
	floodLimit = 64
)

func (c *Conn) receiveAll() {
	next := c.receiveDelivery
	if stream, ok := c.transport.(Stream); ok {
		next = func() bool { return c.receiveLine(stream) }
	}
	for {
		// A goroutine that always has input would keep the scheduler from polling the other connections.
		if c.flood++; c.flood%floodLimit == 0 {
			time.Sleep(time.Millisecond)
		}
		if relieved := c.Flow.congested(); relieved != nil {
			c.awaitClient(relieved)
		}
		if !next() {
			return
		}
	}
}

// receiveLine acts on the next message of a Stream, and reports whether more may follow.
func (c *Conn) receiveLine(from Stream) bool {
	text, err := from.Receive()
	switch long, tooLong := errors.AsType[*jsonrpc.TooLongError](err); {
	case tooLong:
		c.failUnreadable(long.Head, long.Tail, long)
	case err != nil:
		return false
	case bytes.HasPrefix(text, []byte("[{")) && c.receiveBatch(text):
	default:
		c.receive(text)
	}
	return true
}

// receiveDelivery is receiveLine for an Exchanger.
func (c *Conn) receiveDelivery() bool {
	d, ok := c.exchanger.Next()
	switch {
	case !ok:
	case d.Err != nil:
		c.mu.Lock()
		defer c.mu.Unlock()
		if call := c.findSent(d.Request); call != nil {
			c.finish(call, Event{Err: d.Err.of(call)})
		}
	default:
		if d.Message.Error != nil && d.Message.Failure().Code == mcp.CodeHeaderMismatch {
			c.Lists.suspectTools()
		}
		c.dispatch(d.Message, d.Request)
	}
	return ok
}

// awaitClient waits for the client to read. The server is not to blame for that time, so the calls' timeouts stop.
func (c *Conn) awaitClient(relieved <-chan struct{}) {
	c.mu.Lock()
	waiting := slices.Clone(c.relayed)
	for _, call := range waiting {
		call.timeout.pause()
	}
	c.mu.Unlock()
	select {
	case <-relieved:
	case <-c.halted:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range waiting {
		call.timeout.resume()
	}
}

func (c *Conn) receiveBatch(text []byte) bool {
	elements, failure := jsonrpc.ParseBatch(text)
	for _, element := range elements {
		c.receive(element)
	}
	return failure == nil
}

func (c *Conn) receive(text []byte) {
	m, failure := jsonrpc.ParseLenient(text)
	switch {
	case failure != nil && c.failUnreadable(text, text, failure):
	case m == nil:
		c.logLine(text)
	default:
		c.dispatch(m, nil)
	}
}

// dispatch acts on a message. Origin is the id of the request that it belongs to, if the transport can tell.
func (c *Conn) dispatch(m *jsonrpc.Message, origin []byte) {
	switch {
	case m.IsRequest():
		c.Questions.receive(m, origin)
	case m.IsNotification():
		c.receiveNotification(m, origin)
	default:
		c.receiveReply(m)
	}
}

// failUnreadable fails the request or the call whose id a broken message holds,
// and reports whether there was one.
func (c *Conn) failUnreadable(head, tail []byte, cause error) bool {
	id, hasMethod := jsonrpc.Salvage(head, tail)
	if id == nil {
		return false
	}
	if hasMethod {
		c.Notify(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", cause).Reply(id))
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.findSent(id)
	if call != nil {
		c.finish(call, Event{Err: fmt.Errorf("%w: %v", ErrUnreadable, cause.Error())})
	}
	return call != nil
}

// findSent finds a call by its id or token, even if the server has made that a string.
func (c *Conn) findSent(id []byte) *Call { return c.sent[string(bytes.Trim(id, `"`))] }

func (c *Conn) receiveReply(m *jsonrpc.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.findSent(m.ID)
	if m.ID == nil && len(c.sent) == 1 {
		// An error with no id can only be about the one request that is open.
		for _, only := range c.sent {
			if only.own || !c.spec.Shared && c.abandoned.IsZero() {
				call = only
			}
		}
	}
	if call != nil {
		c.flood = 0
		c.Tasks.note(m.Body, call)
		c.finish(call, Event{Reply: m})
	}
}

func (c *Conn) receiveNotification(m *jsonrpc.Message, origin []byte) {
	kind, changed := mcp.ChangedBy(m.Method)
	switch {
	case m.Method == mcp.Progress:
		if c.deliver(m, m.Body.Get("progressToken")) {
			break
		}
		if ofTask := c.Tasks.progress(m); ofTask != nil {
			c.broadcast(ofTask)
		}
	case m.Method == mcp.Acknowledged, m.Method == mcp.TaskStatus:
		c.deliver(m, mcp.SubscriptionOf(m.Body))
	case m.Method == mcp.Cancelled:
		c.receiveCancellation(m.Body.Get("requestId"))
	case changed:
		if c.Lists.announced(kind, m) {
			c.broadcast(m)
		}
	case m.Method == mcp.Updated:
		c.broadcast(m)
	case m.Method == mcp.Log && c.deliverLog(m, origin), c.deliverToOldest(m):
	case (c.spec.Shared || !c.broadcast(m)) && m.Method == mcp.Log:
		c.logLine(m.Params)
	}
}

// receiveCancellation withdraws a legacy server's question, or ends a listen on a modern server.
func (c *Conn) receiveCancellation(id []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.findSent(id); !c.Questions.withdraw(id) && call != nil && call.method == mcp.Listen {
		c.finish(call, Event{Err: context.Canceled})
	}
}

func (c *Conn) deliver(m *jsonrpc.Message, id []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.findSent(id)
	if call != nil {
		call.events.Offer(Event{Notice: m}, m.Size())
	}
	return call != nil
}

// deliverLog gives a log to the client's call that it is known to belong to, and
// reports whether its origin is known. If that call has ended, no other gets the log.
func (c *Conn) deliverLog(m *jsonrpc.Message, origin []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.findSent(origin)
	if origin == nil || call != nil && call.own {
		return false
	}
	if call != nil {
		call.events.Offer(Event{Notice: m}, m.Size())
	}
	return true
}

// deliverToOldest gives a notification that names no call to the oldest one. On
// a shared server it does so only if no other call can be the source.
func (c *Conn) deliverToOldest(m *jsonrpc.Message) bool {
	c.Tasks.note(m.Body, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.relayed) == 0 || c.spec.Shared && (len(c.relayed) > 1 || m.Method != mcp.Log || time.Since(c.abandoned) < lateLogs) {
		return false
	}
	call := c.relayed[0]
	if m.Method == mcp.Log && call.client.Era() == mcp.Modern { // a modern request's stream may carry only its own logs
		wanting := slices.DeleteFunc(slices.Clone(c.relayed), func(other *Call) bool { return other.client.Level == mcp.NoLevel })
		if len(wanting) != 1 {
			return false
		}
		call = wanting[0]
	}
	call.events.Offer(Event{Notice: m}, m.Size())
	return true
}

func (c *Conn) broadcast(m *jsonrpc.Message) (delivered bool) {
	for _, l := range c.allListeners() {
		delivered = l.Notified(c, m) || delivered
	}
	return delivered
}

func (c *Conn) logLine(line []byte) {
	_, _ = c.log.Write(append(slices.Clip(line), '\n')) // a Tail never fails
}
