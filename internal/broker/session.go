package broker

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"sluice/internal/audit"
	"sluice/internal/broker/interact"
	"sluice/internal/broker/notify"
	"sluice/internal/broker/order"
	"sluice/internal/broker/view"
	"sluice/internal/failure"
	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream"
)

// MaxSessions is the limit on open sessions.
const MaxSessions = 4096

// ErrTooManySessions is the refusal of a session past the limit.
var ErrTooManySessions error = failure.OverLimit.Errorf("%d sessions are in use, which is the limit; close some, and try again", MaxSessions)

// Origin is what a front knows of a caller.
type Origin struct {
	Transport audit.Transport
	// Caller is nil unless the caller may bring its own context.
	Caller *profile.Context
	// Sandbox tells apart callers that may not learn about the host. It is empty for others.
	Sandbox string
	// Project is the directory that a bridge's callers can write in.
	Project string
}

// Explain classifies an error. It keeps the host's paths and a server's output from a caller in a sandbox.
func (o Origin) Explain(err error, upstream string) *failure.Error {
	f := failure.Classify(err, upstream, failure.ServerError)
	if o.Sandbox != "" && f.Class == failure.StartFailed {
		return f.Errorf("upstream %s could not be started (%s); on the host and outside this project, `sluice list %[1]s --refresh` says why", upstream, f.Name)
	}
	return f
}

// Options describes a session.
type Options struct {
	Origin
	Scope view.Scope
	Agent string
	// Name, if set, has the session's workers stay for the next session of that name.
	Name string
	// Anonymous is for modern HTTP requests that name no session. It has no private worker.
	Anonymous bool
	// Resumed, if set, stands for an initialize that an earlier Session had.
	Resumed *mcp.Client
	// Stderr, if set, is given whole lines: what a slow server prints as it starts, and what a call waits for. It must not block.
	Stderr io.Writer

	command bool
}

// Session is one client's conversation. Each of its parts has its own lock.
type Session struct {
	Options
	View *view.View

	broker      *Broker
	owner       *upstream.Owner
	notifier    *notify.Notifier
	asked       interact.Requests
	parked      interact.Parked
	unfinished  interact.Unfinished
	order       order.Queue
	ended       chan struct{}
	undelivered atomic.Int64                    // bytes of large replies that the client has yet to take
	eagerFor    atomic.Pointer[upstream.Config] // under which the eager upstreams were last started

	mu            sync.Mutex // guards the rest
	client        mcp.Client // of a legacy session
	inFlight      map[*Request]struct{}
	inFlightBytes int
	initializing  <-chan struct{} // closed when the last initialize has been answered
	aborted       bool
}

// CheckAgent says why a text cannot be an agent's label.
func CheckAgent(label string) error { return checkLabel("an agent's label", label, 64) }

// CheckName says why a text cannot name a session.
func CheckName(name string) error { return checkLabel("a session's name", name, 128) }

// checkLabel allows only what is safe in any log or table.
func checkLabel(what, label string, limit int) error {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if len(label) > limit || strings.Trim(label, alphabet) != "" {
		return failure.Invalid.Errorf("%s must be 1 to %d letters, digits, dots, underscores or hyphens", what, limit)
	}
	return nil
}

// Open checks a scope and begins a session. It starts nothing.
func (b *Broker) Open(o Options) (*Session, error) {
	if err := cmp.Or(CheckAgent(o.Agent), CheckName(o.Name)); err != nil {
		return nil, err
	}
	o.Agent = cmp.Or(o.Agent, "anonymous")
	config, caller := b.Upstreams.Config(), upstream.Caller{
		Agent: o.Agent, Context: o.Caller, Project: o.Project, Named: o.Name != "", Lasting: o.Name != "" || o.command,
		Connect: o.Transport == audit.TransportStdio, Shell: o.command, SharedOnly: o.Anonymous,
	}
	if o.Sandbox == "" {
		caller.Stderr = o.Stderr
	}
	selection, err := view.Select(o.Scope, config, &caller)
	if err != nil {
		return nil, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	switch realm := string(o.Transport) + ":" + o.Sandbox; {
	case !o.command && len(b.sessions)-b.commands >= MaxSessions:
		return nil, ErrTooManySessions
	case o.Name != "":
		caller.ID, caller.Label = realm+"\x00name:"+o.Name, o.Name
		if err := b.Workspaces.Claim(selection, config.Profile, &caller); err != nil {
			return nil, err
		}
	case o.command:
		caller.ID, caller.Label = realm+"\x00agent:"+o.Agent, o.Agent
	default:
		b.lastOwner++
		caller.ID = string(o.Transport) + "#" + strconv.Itoa(b.lastOwner)
		caller.Label = caller.ID
	}
	s := &Session{Options: o, broker: b, ended: make(chan struct{}), inFlight: map[*Request]struct{}{}}
	s.owner = b.Upstreams.Open(caller, listener{s})
	s.View, s.notifier = view.New(selection, s.owner, o.Transport), notify.New(s.owner)
	s.asked.Send, s.parked.StatePrefix = s.notifier.Send, b.statePrefix
	if o.Resumed != nil {
		s.client = *o.Resumed
		s.notifier.SetInitialized()
	}
	if b.sessions[s] = struct{}{}; o.command {
		b.commands++
	}
	return s, nil
}

// Client returns what a legacy client said in initialize.
func (s *Session) Client() mcp.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

// Attach gives the session a standing stream to its client, until detach is called. Send must not block.
func (s *Session) Attach(send func(*jsonrpc.Message)) (detach func()) { return s.notifier.Attach(send) }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.ended }

// Spare reports whether closing the session would take nothing from it that
// its client would miss: it has no call, stream or private worker.
func (s *Session) Spare() bool {
	s.mu.Lock()
	requests := len(s.inFlight)
	s.mu.Unlock()
	return requests+s.parked.Len()+s.unfinished.Len() == 0 && !s.notifier.Attached() &&
		(s.owner.Lasting || !slices.ContainsFunc(s.owner.Bindings(), func(b *upstream.Binding) bool { return b.Private() != nil }))
}

// LogEnd records why a front is ending the session against its client's will.
func (s *Session) LogEnd(cause error) {
	fmt.Fprintf(s.broker.stderr, "sluice: ended session %s of agent %s: %v\n", s.owner.Label, s.Agent, cause)
}

// Close ends the session: its calls are cancelled and, unless it has a name, its workers stop.
func (s *Session) Close() {
	b := s.broker
	b.mu.Lock()
	_, open := b.sessions[s]
	if delete(b.sessions, s); open && s.command {
		b.commands--
	}
	b.mu.Unlock()
	if open {
		s.abort(failure.ErrEnded)
		s.owner.Close()
	}
}

func (s *Session) abort(cause error) {
	s.mu.Lock()
	for r := range s.inFlight {
		r.cancel(cause)
	}
	if !s.aborted {
		s.aborted = true
		close(s.ended)
	}
	s.mu.Unlock()
	s.DropWaitingCalls(cause)
}

// DropWaitingCalls ends the calls that wait for the client to come back with answers.
func (s *Session) DropWaitingCalls(cause error) {
	s.parked.Close(cause)
	s.unfinished.Close(cause)
}
