// Package broker is the one path from every front to the servers. A front opens
// a Session and gives it each message.
//
// To follow a tool call, read request.go, call.go and relay.go.
package broker

import (
	"context"
	"encoding/hex"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker/approval"
	"sluice/internal/broker/view"
	"sluice/internal/failure"
	"sluice/internal/profile/paths"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/privfile"
	"sluice/internal/upstream"
)

// drainTime is how long calls in flight may go on once the broker is told to stop.
const drainTime = 15 * time.Second

// Settings is what a broker serves. A reload or `daemon start` replaces it whole.
type Settings struct {
	upstream.Settings
	// Payloads is nil without a payload log.
	Payloads *audit.PayloadLog
}

// AuditLog takes the record of each call.
type AuditLog interface{ Write(audit.Record) }

// Broker serves one profile.
type Broker struct {
	Upstreams *upstream.Manager
	// Workspaces are those of the named sessions.
	Workspaces view.Workspaces
	Approvals  approval.Queue

	payloads    atomic.Pointer[audit.PayloadLog]
	audit       AuditLog
	stderr      io.Writer
	statePrefix string        // of every requestState that this broker makes
	draining    chan struct{} // closed when Close begins
	aborting    atomic.Bool   // set before calls are cut off, so that none is sent in the slot of another
	drainOnce   sync.Once
	active      sync.WaitGroup // requests and commands

	mu        sync.Mutex // guards the rest
	closed    bool
	sessions  map[*Session]struct{}
	commands  int // how many of those are commands
	lastOwner int
}

// New returns a broker that keeps its cache and verdicts in state. It starts no server.
func New(s Settings, launcher upstream.Launcher, state paths.State, key privfile.Key, log AuditLog, stderr io.Writer) *Broker {
	mark := key.Sum([]byte("state"))
	b := &Broker{
		Upstreams: upstream.NewManager(s.Settings, launcher, state, key, stderr), audit: log, stderr: stderr,
		statePrefix: "sluice." + hex.EncodeToString(mark[:4]) + ".", draining: make(chan struct{}), sessions: map[*Session]struct{}{},
	}
	b.Approvals.Closing = b.draining
	b.payloads.Store(s.Payloads)
	b.active.Go(b.announceChanges)
	return b
}

// Settings returns what the broker serves now.
func (b *Broker) Settings() Settings {
	return Settings{b.Upstreams.Config().Settings, b.payloads.Load()}
}

// Apply switches to new settings. Every session stays, and calls in flight
// finish on the workers that have them.
func (b *Broker) Apply(s Settings) {
	for _, session := range b.allSessions() {
		if client, ok := session.notifier.Listening(session.Client()); ok { // it is told of changes even if it has never listed
			session.View.Shown.Assume(mcp.Tools, client)
		}
	}
	b.payloads.Store(s.Payloads)
	b.Upstreams.Apply(s.Settings)
}

// announceChanges tells each client of the lists that have really changed for it.
func (b *Broker) announceChanges() {
	for mailbox := b.Upstreams.Changes; ; {
		select {
		case <-b.draining:
			return
		case <-mailbox.Ready():
		}
		var changes []upstream.Change
		for change, ok := mailbox.Take(); ok; change, ok = mailbox.Take() {
			changes = append(changes, change)
		}
		for _, s := range b.allSessions() {
			_ = b.Recover(func() error { s.announceChanges(changes); return nil }) // a panic has been logged
		}
	}
}

// Sessions is the number of clients' sessions. Commands are not counted.
func (b *Broker) Sessions() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.sessions) - b.commands
}

func (b *Broker) allSessions() []*Session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.sessions))
}

// admit counts work in active, and reports false if the broker takes no more.
func (b *Broker) admit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.active.Add(1)
	}
	return !b.closed
}

func (b *Broker) stopAdmitting() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}

// RunCommand runs work in a session of its own, whose workers stay for the next command.
func (b *Broker) RunCommand(o Options, work func(*Session) error) error {
	if !b.admit() {
		return failure.ErrNotSent
	}
	defer b.active.Done()
	o.command = true
	s, err := b.Open(o)
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

// Recover turns a panic in work into an error, and logs it.
func (b *Broker) Recover(work func() error) error { return failure.Recover(b.stderr, work) }

// Close refuses new requests, lets those in flight finish for a while, or until
// hurry ends, and then stops every server.
func (b *Broker) Close(hurry context.Context) { b.Drain(hurry, func() {}) }

// Drain is Close, but takes requests until awaitFronts returns, so that the fronts can pass on what they have read.
func (b *Broker) Drain(hurry context.Context, awaitFronts func()) {
	b.drainOnce.Do(func() { close(b.draining) })
	for _, s := range b.allSessions() {
		s.DropWaitingCalls(failure.ErrShutdown)
	}
	drained := make(chan struct{})
	go func() {
		awaitFronts()
		b.stopAdmitting()
		b.active.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-hurry.Done():
	case <-time.After(drainTime):
	}
	b.stopAdmitting()
	b.aborting.Store(true)
	for _, s := range b.allSessions() {
		s.abort(failure.ErrShutdown)
	}
	b.Upstreams.Close()
	select {
	case <-drained:
	case <-time.After(time.Second): // a client that does not read its reply
	}
}
