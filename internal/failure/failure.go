// Package failure sorts what can go wrong with a request into classes, each with
// its JSON-RPC code, its exit status and its words in the audit log.
package failure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"time"

	"sluice/internal/audit"
	"sluice/internal/auth"
	"sluice/internal/control"
	"sluice/internal/policy"
	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/platform"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/pool"
)

// Sluice's own codes lie outside the range that JSON-RPC and MCP reserve.
const (
	codeRefused     = -31001
	codeUnavailable = -31002
	codeTimeout     = -31003
	codeLost        = control.CodeLost
	codeLimit       = -31005
	codeShutdown    = -31006
	codeCancelled   = -31007
	codeNotSent     = control.CodeNotSent
	codeLogin       = -31009
)

// Class is a kind of failure.
type Class struct {
	Name    string // error_class in the audit log
	Outcome audit.Outcome
	Code    int
	Kind    control.Kind
}

// The classes.
var (
	Invalid         = Class{"invalid_request", audit.InvalidTool, jsonrpc.CodeInvalidParams, control.KindUsage}
	UnknownUpstream = Class{"unknown_upstream", audit.InvalidTool, jsonrpc.CodeInvalidParams, control.KindFailed}
	FaultyProfile   = Class{"faulty_profile", audit.UpstreamError, codeUnavailable, control.KindUsage}
	UnknownTool     = Class{"unknown_tool", audit.InvalidTool, jsonrpc.CodeInvalidParams, control.KindFailed}
	Denied          = Class{"policy", audit.PolicyDenied, codeRefused, control.KindPolicy}
	Unqualified     = Class{"not_qualified", audit.UpstreamError, codeRefused, control.KindFailed}
	NeedsSession    = Class{"session_required", audit.PolicyDenied, jsonrpc.CodeInvalidRequest, control.KindUsage}
	StartFailed     = Class{"start_failed", audit.UpstreamError, codeUnavailable, control.KindFailed}
	UnsetVariable   = Class{"missing_variable", audit.UpstreamError, codeUnavailable, control.KindFailed}
	NeedsLogin      = Class{"login_required", audit.UpstreamError, codeLogin, control.KindFailed}
	Unreachable     = Class{"unreachable", audit.UpstreamError, codeUnavailable, control.KindFailed}
	ServerError     = Class{"server_error", audit.UpstreamError, jsonrpc.CodeInternal, control.KindFailed}
	BadReply        = Class{"bad_reply", audit.UpstreamError, codeLost, control.KindFailed}
	Lost            = Class{"server_lost", audit.UpstreamError, codeLost, control.KindFailed}
	Unanswered      = Class{"input_required", audit.UpstreamError, codeUnavailable, control.KindFailed}
	OverLimit       = Class{"limit", audit.UpstreamError, codeLimit, control.KindFailed}
	TimedOut        = Class{"timeout", audit.Timeout, codeTimeout, control.KindFailed}
	Cancelled       = Class{"cancelled", audit.Cancelled, codeCancelled, control.KindFailed}
	Shutdown        = Class{"shutdown", audit.Shutdown, codeShutdown, control.KindFailed}
	NotSent         = Class{"not_sent", audit.Shutdown, codeNotSent, control.KindFailed}
	Internal        = Class{"internal", audit.UpstreamError, jsonrpc.CodeInternal, control.KindFailed}
)

// The failures whose words never vary.
var (
	ErrShutdown  = &Error{Class: Shutdown, Message: "the broker is shutting down and the server had not answered, so the outcome is unknown"}
	ErrNotSent   = &Error{Class: NotSent, Message: "the broker is shutting down, so the request was not sent and nothing was done; send it again"}
	ErrCancelled = &Error{Class: Cancelled, Message: "the call was cancelled"}
	ErrEnded     = &Error{Class: Cancelled, Message: "the session has ended"}
	ErrNoAnswer  = &Error{Class: TimedOut, Message: "timed out waiting for the client to answer the server's question"}
	ErrNoSession = &Error{Class: NeedsSession, Message: "this URL serves servers that are private to a session, and a stateless request has none: " +
		"open with initialize, or add session=NAME to the URL or a Sluice-Session header. Each running agent needs its own NAME"}
)

var errNoDescriptors = errors.New("the daemon is out of file descriptors (too many open files), so the server was not started; try again")

// Error is why a request has no result.
type Error struct {
	Class
	Message string
	// raw is the whole JSON-RPC error, if that is already made.
	raw []byte
}

func (f *Error) Error() string { return f.Message }

// Errorf returns a failure of the class.
func (c Class) Errorf(format string, args ...any) *Error {
	return &Error{Class: c, Message: fmt.Sprintf(format, args...)}
}

// From gives a JSON-RPC error a class.
func (c Class) From(e *jsonrpc.Error) *Error {
	return &Error{Class: c, Message: e.Message, raw: e.Reply(nil).Error}
}

// Reply returns the failure as the reply to a request.
func (f *Error) Reply(id []byte) *jsonrpc.Message {
	if f.raw != nil {
		return &jsonrpc.Message{ID: id, Error: f.raw}
	}
	return (&jsonrpc.Error{Code: f.Code, Message: f.Message}).Reply(id)
}

// Overdue says that a command's own --timeout has ended.
type Overdue struct {
	After  time.Duration
	unsent bool
}

func (o *Overdue) Error() string {
	if o.unsent {
		return fmt.Sprintf("timed out after %v, before the call was sent, so nothing was done. --timeout sets that limit", o.After)
	}
	return fmt.Sprintf("timed out after %v, and was cancelled; its outcome is unknown. --timeout sets that limit", o.After)
}

// Unsent rewords an error that would call the outcome unknown, for a request that never reached its server.
func Unsent(err error) error {
	switch overdue, ok := errors.AsType[*Overdue](err); {
	case ok:
		return &Overdue{After: overdue.After, unsent: true}
	case errors.Is(err, ErrShutdown):
		return ErrNotSent
	}
	return err
}

// NoMethod refuses a request for its method.
func NoMethod(method string) *Error {
	return Invalid.From(jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the method %.100q is not offered here", method))
}

// Classify sorts an error from a lower package. What it does not know is of the class other.
func Classify(err error, upstream string, other Class) *Error {
	if f, ok := errors.AsType[*Error](err); ok {
		return f
	}
	c := other
	switch refused, isReply := errors.AsType[*jsonrpc.Error](err); {
	case errors.Is(err, context.Canceled):
		return ErrCancelled
	case other == StartFailed && platform.OutOfDescriptors(err): // not the server's fault, and no secret from a sandbox
		c, err = OverLimit, errNoDescriptors
	case errors.As(err, new(*auth.LoginError)):
		c = NeedsLogin
	case errors.As(err, new(*auth.TokenError)):
		c = Unreachable
	case isReply:
		return ServerError.From(refused)
	case errors.As(err, new(*policy.Refusal)):
		c = Denied
	case errors.As(err, new(*profile.MissingVariableError)):
		c = UnsetVariable
	case errors.Is(err, profile.ErrWorkspace):
		c = Invalid
	case errors.Is(err, conn.ErrTimeout), errors.As(err, new(*Overdue)):
		c = TimedOut
	case errors.Is(err, conn.ErrLost), errors.Is(err, conn.ErrNotSent):
		c = Lost
	case errors.Is(err, conn.ErrUnreadable):
		c = BadReply
	case errors.Is(err, conn.ErrBusy), errors.Is(err, pool.ErrFull), errors.Is(err, jsonrpc.ErrBacklog):
		c = OverLimit
	case other != StartFailed && errors.As(err, new(*conn.ExchangeError)):
		c = Unreachable
	}
	if upstream == "" {
		return c.Errorf("%v", err)
	}
	return c.Errorf("upstream %s: %v", upstream, err)
}

// Is reports whether err is of that class.
func Is(err error, c Class) bool { return err != nil && Classify(err, "", ServerError).Class == c }

// Relayed is an error reply from a server of one era, for a client of another.
func Relayed(reply *jsonrpc.Message, from, to mcp.Era) *Error {
	e := reply.Failure()
	return &Error{Class: ServerError, Message: fmt.Sprintf("%s (error %d from the server)", e.Message, e.Code), raw: mcp.Failure(reply.Error, from, to)}
}

// Recover turns a panic in work into the failure of one request, and logs it.
func Recover(log io.Writer, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if _, safe := cause.(runtime.Error); !safe { // any other value might hold a payload
				cause = fmt.Sprintf("%T", cause)
			}
			fmt.Fprintf(log, "sluice: panic while serving a request: %v\n%s", cause, debug.Stack())
			err = Internal.Errorf("Sluice failed while serving this request; if it had been sent, its outcome is unknown. The daemon's log has the details")
		}
	}()
	return work()
}

// Removed is the failure for an upstream that a reload has taken from a session.
func Removed(key string) *Error {
	return UnknownUpstream.Errorf("upstream %s is no longer in the profile, or no longer for this caller", key)
}

// Disabled is the failure for an upstream with `enabled: false`.
func Disabled(key string) *Error {
	return UnknownUpstream.Errorf("upstream %s is disabled; `sluice enable %[1]s` switches it on", key)
}

// NoUpstream is the failure for a key that the profile does not have, or has lost to a fault in its file.
func NoUpstream(key string, p *profile.Profile) *Error {
	if err := p.Refusal(key); err != nil {
		return FaultyProfile.Errorf("%v", err)
	}
	if now := p.CurrentKey(key); now != key {
		return UnknownUpstream.Errorf("upstream %s has been renamed %s", key, now)
	}
	return UnknownUpstream.Errorf("%v", profile.NoUpstream(key, p.Keys()))
}
