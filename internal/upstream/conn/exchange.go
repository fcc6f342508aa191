package conn

import "errors"

// ErrNewSession means that a judged call did not run, as the session whose list allowed it has ended.
// The lists are stale by then, so the call may be judged and sent again.
var ErrNewSession = errors.New("the server keeps ending its sessions")

// ExchangeError is the failure of one request on an Exchanger, which goes on serving the others.
type ExchangeError struct {
	// Cause is fit to show: it holds no credential and no part of a payload.
	Cause error
	// Sent is set unless it is certain that the server did not run the request.
	Sent bool
	// Declined is set if the server's answer may mean that it does not know the method, or speaks the other era.
	Declined bool

	own bool // the request was Sluice's, and so no client's call is in doubt
}

func (e *ExchangeError) of(call *Call) *ExchangeError {
	forCall := *e
	forCall.own = call.own
	return &forCall
}

// lost reports whether the request may have run, with no reply to show for it.
func (e *ExchangeError) lost() bool { return e.Sent && !errors.Is(e.Cause, ErrUnreadable) }

func (e *ExchangeError) Error() string {
	switch {
	case e.own:
		return e.Cause.Error()
	case e.Sent:
		return e.Cause.Error() + "; " + ErrLost.Error()
	}
	return e.Cause.Error() + "; the call did not run"
}

// Unwrap returns the cause.
func (e *ExchangeError) Unwrap() error { return e.Cause }

// Is makes the failure of a request that may have run an ErrLost.
func (e *ExchangeError) Is(target error) bool { return target == ErrLost && e.lost() }
