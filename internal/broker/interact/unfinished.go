package interact

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"sluice/internal/audit"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/upstream/conn"
)

const maxUnfinished = 1024

// Unfinished holds a session's calls that a modern server has answered with
// input_required. The client is expected to repeat each, and however many rounds
// that takes, the audit log must have the call once.
type Unfinished struct {
	mu     sync.Mutex
	calls  []*unfinishedCall // oldest first
	closed error
}

type unfinishedCall struct {
	subject [32]byte
	retry   [32]byte // the digest of the one retry that may inherit an approval
	earlier Earlier
	giveUp  func(cause error)
	expiry  *time.Timer
}

// Earlier is what a retry inherits from the call's earlier rounds.
type Earlier struct {
	Began    time.Time
	Approval audit.Approval
}

// retryDigest is stricter than Subject, which takes some arguments for equal that a server might not.
func retryDigest(request *jsonrpc.Message, state string) [32]byte {
	return sha256.Sum256(append(jsonrpc.Quote(state), request.Body.Get("arguments")...))
}

// Add notes a call and the reply that asks for its retry. If that never comes, giveUp is told why.
func (u *Unfinished) Add(request, reply *jsonrpc.Message, earlier Earlier, giveUp func(cause error)) {
	c := &unfinishedCall{subject: Subject(request), retry: retryDigest(request, jsonrpc.Split(reply.Result).Text("requestState")), earlier: earlier, giveUp: giveUp}
	u.mu.Lock()
	c.expiry = time.AfterFunc(conn.AnswerTimeout, func() { u.abandon(c, failure.ErrNoAnswer) })
	u.calls = append(u.calls, c)
	oldest, full, closed := u.calls[0], len(u.calls) > maxUnfinished, u.closed
	u.mu.Unlock()
	if closed != nil {
		u.abandon(c, closed)
	} else if full {
		u.abandon(oldest, failure.ErrNoAnswer)
	}
}

// Resume removes the call that a request is the retry of, if there is one. An approval passes
// only to a retry with the very same arguments, and with the state that the server gave.
func (u *Unfinished) Resume(m *jsonrpc.Message) (earlier Earlier, ok bool) {
	if !m.Body.Has("requestState") && !m.Body.Has("inputResponses") {
		return Earlier{}, false
	}
	subject, retry := Subject(m), retryDigest(m, m.Body.Text("requestState"))
	if c := u.remove(func(c *unfinishedCall) bool { return c.subject == subject && c.retry == retry }); c != nil {
		return c.earlier, true
	}
	if c := u.remove(func(c *unfinishedCall) bool { return c.subject == subject }); c != nil {
		return Earlier{Began: c.earlier.Began}, true
	}
	return Earlier{}, false
}

func (u *Unfinished) remove(match func(*unfinishedCall) bool) *unfinishedCall {
	u.mu.Lock()
	defer u.mu.Unlock()
	i := slices.IndexFunc(u.calls, match)
	if i < 0 {
		return nil
	}
	c := u.calls[i]
	c.expiry.Stop()
	u.calls = slices.Delete(u.calls, i, i+1)
	return c
}

func (u *Unfinished) abandon(c *unfinishedCall, cause error) {
	if u.remove(func(other *unfinishedCall) bool { return other == c }) != nil {
		c.giveUp(cause)
	}
}

// Len is the number of calls whose retry is awaited.
func (u *Unfinished) Len() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.calls)
}

// Close gives up every call, and each that is added later, with that cause.
func (u *Unfinished) Close(cause error) {
	u.mu.Lock()
	calls := slices.Clone(u.calls)
	u.closed = cause
	u.mu.Unlock()
	for _, c := range calls {
		u.abandon(c, cause)
	}
}
