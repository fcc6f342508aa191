package upstream

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/pool"
)

// Caller describes whom workers are for.
type Caller struct {
	// ID says whose the private workers are. Callers with one ID use the same ones.
	ID string
	// Label and Agent are shown by `ps --workers`. Restart takes the Label.
	Label, Agent string
	// Context is nil unless the caller may bring its own.
	Context *profile.Context
	// Project is a directory that the caller can write in from a sandbox, or empty.
	Project string
	// Inputs maps "workspace" or "K.workspace" to a directory.
	Inputs map[string]string
	// Lasting has the private workers stay for the next Owner with this ID.
	Lasting bool
	// Named is set if the caller chose the name of its session.
	Named bool
	// Connect is set for a `connect`, whose workers may stay for as long as it lives.
	Connect bool
	// Merged is set if the caller sees several upstreams as one server.
	Merged bool
	// Shell is set for the command line, which knows only the core of the protocol.
	Shell bool
	// SharedOnly is set for callers that cannot be told apart, and so can have no private worker.
	SharedOnly bool
	// Stderr, if set, is given whole lines of what a server prints while it is slow to start. It must not block.
	Stderr io.Writer
}

// Authorize checks the caller's workspace against an upstream's allowed roots, and returns it with its links resolved.
func (c *Caller) Authorize(config *Config, key, dir string) (string, error) {
	e := config.Entry(key)
	secrets, _, err := config.secretsOf(e)
	if err != nil {
		return "", err
	}
	return e.Input.Authorize(dir, secrets.Resolver(c.Context, config.Context))
}

// Direct reports whether the caller is an MCP client that sees one server under its own names.
func (c *Caller) Direct() bool { return !c.Merged && !c.Shell }

// Extensible reports whether tasks, extensions and experimental capabilities pass between the caller and a worker.
func (c *Caller) Extensible(shared bool) bool { return c.Direct() && !shared }

// MayRelay reports whether a method outside the protocol's core may reach a
// worker. Under a policy only those of tasks may, as any other could do what the policy forbids.
func (c *Caller) MayRelay(method string, e *Entry, shared bool) bool {
	return c.Extensible(shared) && (!e.Guarded() || mcp.IsKnownTaskMethod(method) || method == mcp.Progress)
}

// Present returns the client as a worker is told of it.
func (c *Caller) Present(t *Target, shared bool, client mcp.Client) mcp.Client {
	if client.Capabilities = client.Capabilities.Relayable(); !c.Extensible(shared) {
		client.Capabilities, client.Initialize = client.Capabilities.Core(), jsonrpc.Object{}
	}
	if t.Roots != nil {
		client.Capabilities = client.Capabilities.Edited(jsonrpc.Set("roots", []byte("{}")))
	}
	return client
}

// Owner is a caller's use of the upstreams, from Open to Close.
type Owner struct {
	Caller
	manager   *Manager
	listener  conn.Listener
	life      context.Context
	end       context.CancelFunc
	listening atomic.Bool
	recorded  sync.Map // by upstream, the cause that startFailed last kept

	mu       sync.Mutex // guards bindings
	bindings map[string]*Binding
}

// Config returns what the manager serves now.
func (o *Owner) Config() *Config { return o.manager.Config() }

// Recompare has every list compared again with what clients were shown.
func (o *Owner) Recompare() { o.manager.listsChanged("") }

// Bind returns the owner's binding to the upstream with that key.
func (o *Owner) Bind(key string) *Binding {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bindings[key] == nil {
		o.bindings[key] = &Binding{Key: key, owner: o, hold: pool.NewHold(o.manager.Pool, o.Connect), watched: map[string]*watch{}}
	}
	return o.bindings[key]
}

// Bindings returns those that Bind has made.
func (o *Owner) Bindings() []*Binding {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.bindings))
}

// SetListening says whether the client can be sent updates. Subscriptions keep a
// worker running only while it can, since most clients never say that they have gone.
func (o *Owner) SetListening(listening bool) {
	if o.listening.Swap(listening) == listening {
		return
	}
	for _, b := range o.Bindings() {
		b.mu.Lock()
		b.updateHold()
		b.mu.Unlock()
	}
}

// Close leaves every worker, and stops the private ones unless the caller is Lasting.
func (o *Owner) Close() {
	o.end()
	o.manager.owners.Delete(o)
	for _, b := range o.Bindings() {
		b.mu.Lock()
		b.leave()
		b.mu.Unlock()
	}
	if !o.Lasting {
		o.manager.Pool.StopOwned(o.ID)
	}
}
