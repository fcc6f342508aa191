// Package conn is one MCP conversation with one server, over any Transport. It
// owns the request ids and progress tokens, and the queue of calls.
package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// BriefWait bounds the wait for an answer that Sluice can do without.
const BriefWait = 2 * time.Second

var (
	// ErrNotSent means that the server ended before it had the call, so another may take it.
	ErrNotSent = errors.New("the server ended before the call was sent")
	// ErrLost means that the server ended after the call was sent.
	ErrLost = errors.New("the outcome is unknown, and the call was not sent again")
	// ErrTimeout means that no reply came in time.
	ErrTimeout = errors.New("timed out")
	// ErrBusy means that the queue is full.
	ErrBusy = fmt.Errorf("%d calls are already waiting for this server; try again when some have finished", maxQueued)
	// ErrUnreadable means that a reply came, but could not be read.
	ErrUnreadable = errors.New("the server's reply cannot be relayed")
)

// ownLost is ErrLost for a request of Sluice's own. A client's call that fails
// for want of its reply has not been sent, so it must not speak of an unknown outcome.
type ownLost struct{ method string }

func (e ownLost) Error() string { return "Sluice had asked it for " + e.method }

func (ownLost) Unwrap() error { return ErrLost }

// Listener receives what the server sends outside any call. Its methods must not block.
type Listener interface {
	// Notified reports whether it passed the notification to a client.
	Notified(*Conn, *jsonrpc.Message) bool
	// Asked reports whether it passed the question to a client.
	Asked(*Conn, *Question) bool
}

// Conn is a conversation whose handshake is complete.
type Conn struct {
	Hello         mcp.Hello
	Lists         Lists
	Questions     Questions
	Subscriptions Subscriptions
	Tasks         Tasks
	Flow          Flow

	spec      *Spec
	client    mcp.Client // as presented in the handshake
	transport Transport
	exchanger Exchanger // the transport, or nil if that is a Stream
	output    *Tail     // what this server alone has printed
	log       io.Writer // output, and the upstream's log
	lastID    atomic.Int64
	calls     atomic.Int64 // of tools
	flood     int          // messages since the last reply; only the receiver uses it
	used      atomic.Bool  // a client's request has been sent
	life      context.Context
	end       context.CancelFunc
	halted    chan struct{} // closed when Stop or Kill is called
	gone      chan struct{} // closed when the transport is

	mu        sync.Mutex // guards the rest, Questions and every Call
	stopping  bool
	crashed   bool
	queue     []*Call
	running   int              // calls that hold a slot
	sent      map[string]*Call // by id
	relayed   []*Call          // those of sent that are clients', oldest first
	abandoned time.Time        // when a client's call was last cancelled after it was sent
	listeners map[Listener]struct{}
	level     mcp.Level
}

// Upstream is the key of the upstream that the server belongs to.
func (c *Conn) Upstream() string { return c.spec.Upstream }

// Shared reports whether the server may serve more than one session.
func (c *Conn) Shared() bool { return c.spec.Shared }

// Used reports whether the server has been sent a client's request, and so may hold its state.
func (c *Conn) Used() bool { return c.used.Load() }

// OpenedFor is the era of the client for which the conversation was started.
func (c *Conn) OpenedFor() mcp.Era { return c.spec.Client.Era() }

// Process returns the server's pid and memory in bytes, or zeros if it is not local.
func (c *Conn) Process() (pid int, memory uint64) { return c.transport.Process() }

// Life ends when the server takes no more calls.
func (c *Conn) Life() context.Context { return c.life }

// Crashed reports whether the server ended without being told to.
func (c *Conn) Crashed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.crashed
}

// Stop ends the server, and returns when it has gone.
func (c *Conn) Stop() { c.halt(c.transport.Close) }

// Kill is Stop with no time for the server to clean up.
func (c *Conn) Kill() { c.halt(c.transport.Kill) }

func (c *Conn) halt(closeTransport func()) {
	c.mu.Lock()
	if !c.stopping {
		close(c.halted)
	}
	c.stopping = true
	c.mu.Unlock()
	closeTransport()
	<-c.gone
}

// Attach adds a listener.
func (c *Conn) Attach(l Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[l] = struct{}{}
}

// Detach removes a listener.
func (c *Conn) Detach(l Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listeners, l)
}

func (c *Conn) allListeners() []Listener {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.listeners))
}

// Notify sends a message that has no reply.
func (c *Conn) Notify(m *jsonrpc.Message) {
	_ = c.transport.Send(m, false) // a broken transport also ends the receiver, which is where it is handled
}

// SetLevel tells a legacy server which logs to send. A shared one is only ever
// asked for more, because the broker filters for each client.
func (c *Conn) SetLevel(ctx context.Context, level mcp.Level) {
	if level == mcp.NoLevel || c.Hello.Era == mcp.Modern || !c.Hello.Capabilities.Has("logging") {
		return
	}
	c.mu.Lock()
	enough := level == c.level || c.spec.Shared && c.level != mcp.NoLevel && c.level < level
	if !enough {
		c.level = level
	}
	c.mu.Unlock()
	if !enough {
		ctx, cancel := context.WithTimeout(ctx, BriefWait)
		defer cancel()
		_, _ = c.Request(ctx, mcp.SetLevel, jsonrpc.Set("level", level.JSON())) // the broker filters even if the server refuses
	}
}

// run receives until the server ends, and then fails the calls that are left.
func (c *Conn) run() {
	c.receiveAll()
	c.mu.Lock()
	crashed := !c.stopping
	c.crashed, c.stopping = crashed, true
	c.mu.Unlock()
	c.end()

	ending, advice := "was stopped", ""
	if crashed {
		ending, advice = c.transport.Ending(250*time.Millisecond), fmt.Sprintf(". `sluice logs %s` shows what it printed", c.spec.Upstream)
	}
	c.mu.Lock()
	for _, call := range slices.Clone(c.queue) {
		c.finish(call, Event{Err: ErrNotSent})
	}
	for _, call := range c.sent {
		fate := ErrLost
		if call.own {
			fate = ownLost{call.method}
		}
		c.finish(call, Event{Err: fmt.Errorf("the server %s before it replied; %w%s", ending, fate, advice)})
	}
	c.mu.Unlock()
	c.transport.Close()
	close(c.gone)
}
