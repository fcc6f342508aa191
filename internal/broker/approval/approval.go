// Package approval asks a person whether a call may be made: through a form in
// the caller's own client, or on the host through `sluice approve`.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker/interact"
	"sluice/internal/failure"
	"sluice/internal/policy"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/text/termtext"
	"sluice/internal/upstream/conn"
)

// What may wait on one front. Each bridge is a front of its own, so that no sandbox can crowd out the others.
const (
	maxCalls = 128
	maxBytes = 4 * jsonrpc.MaxMessage
)

// ErrNeeded stops a call that a person has yet to approve.
var ErrNeeded error = failure.Denied.Errorf("the call needs approval")

// errStopped is not failure.ErrNotSent, which would have the client start the next daemon and wait there.
var errStopped = failure.Shutdown.Errorf("the broker stopped while the call waited for approval, so it was not sent; make the call again")

var errExpired = errors.New("the time for an answer has ended")

// Check returns ErrNeeded if a decision asks for more than the approval that the call has.
// The host's approval is enough for either kind of rule.
func Check(d policy.Decision, has audit.Approval) error {
	if d.Action == policy.AskHost && has != audit.HostAllowed || d.Action == policy.Ask && has != audit.HostAllowed && has != audit.ClientAllowed {
		return ErrNeeded
	}
	return nil
}

// RefusingRule returns the number of the rule behind an error, or zero.
func RefusingRule(err error) int {
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return refusal.Number
	}
	return 0
}

// Call is what is asked about.
type Call struct {
	Agent     string
	Transport audit.Transport
	// Sandbox tells apart the sandboxes on one transport.
	Sandbox        string
	Upstream, Tool string
	Arguments      []byte
	Decision       policy.Decision
}

// Caller is whoever waits for the call's result.
type Caller struct {
	To     interact.Client
	Client mcp.Client
	// Sessionless is set if the client has no session, so that an answer can come back only to a parked call.
	Sessionless bool
	Progress    *interact.Progress
	// Stderr, if set, takes whole lines for the caller's own stderr.
	Stderr io.Writer
	// Timeout, if set, shortens the wait.
	Timeout time.Duration
}

// Queue holds the calls that wait for a person.
type Queue struct {
	// Closing ends every wait when it is closed.
	Closing <-chan struct{}
	// NoHost is set before the first call if `sluice approve` cannot reach this process.
	NoHost bool

	mu    sync.Mutex // guards calls
	calls []*waiting // oldest first
}

// Ask waits for a person's answer. The error is nil only if they allow the call.
func (q *Queue) Ask(ctx context.Context, call Call, caller Caller) (audit.Approval, error) {
	_, parked := caller.To.(*interact.ParkedCall)
	byForm := call.Decision.Action == policy.Ask && (parked || !caller.Sessionless) && caller.Client.Capabilities.Lacks(mcp.Elicit, jsonrpc.Object{}) == nil
	if q.NoHost && !byForm {
		return audit.Unanswered, call.refusal("with --no-daemon nobody can be asked; make the call without that flag, and answer with `sluice approve`")
	}
	limit := min(cmp.Or(caller.Timeout, conn.AnswerTimeout), conn.AnswerTimeout)
	w := &waiting{Call: call, expires: time.Now().Add(limit)}
	if err := q.add(w, !byForm); err != nil {
		return audit.Unanswered, err
	}
	ctx, cancel := context.WithDeadlineCause(ctx, w.expires, errExpired)
	defer cancel()
	defer q.remove(w)

	ask := q.askHost
	if byForm {
		ask = q.askClient
	}
	switch approval, err := ask(ctx, w, caller); {
	case errors.Is(err, errExpired), errors.Is(err, failure.ErrNoAnswer):
		return approval, call.refusal(fmt.Sprintf("nobody answered within %v", limit))
	case errors.Is(err, failure.ErrShutdown):
		return approval, errStopped
	default:
		return approval, err
	}
}

func (c Call) refusal(why string) error {
	return failure.Denied.Errorf("tool %s is refused by policy, and was not called: %s asks for approval, and %s", name(c.Tool), c.rule(), why)
}

func (c Call) rule() string {
	if c.Decision.Reason == "" {
		return fmt.Sprintf("rule %d", c.Decision.Rule)
	}
	return fmt.Sprintf("rule %d (%s)", c.Decision.Rule, termtext.Visible(c.Decision.Reason))
}
