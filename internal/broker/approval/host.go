package approval

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/audit"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

const (
	// remindEvery spaces out progress, on which some clients restart their own timeout.
	remindEvery = 15 * time.Second
	// About how much of a call's arguments is shown in the list of all calls, and when it is asked for alone.
	listLimit, wholeLimit = 8 << 10, 16 << 20
	idLength              = 6
)

// waiting is a call in the Queue.
type waiting struct {
	Call
	expires time.Time
	// These are set only if the host is asked.
	id     string
	answer chan bool // has room for the one answer, which only the remover of the call may give
}

func (q *Queue) add(w *waiting, forHost bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	calls, bytes := 1, len(w.Tool)+len(w.Arguments)
	for _, other := range q.calls {
		if other.Transport == w.Transport && other.Sandbox == w.Sandbox {
			calls, bytes = calls+1, bytes+len(other.Tool)+len(other.Arguments)
		}
	}
	if calls > maxCalls || bytes > maxBytes {
		return failure.OverLimit.Errorf("the calls that wait for approval are at the limit of %d, or %d MiB, so this one was not sent; `sluice approve` answers them", maxCalls, maxBytes>>20)
	}
	// An id is random, so that an answer which comes late, or after a restart, meets no other call.
	for forHost && (w.id == "" || q.find(w.id) != nil) {
		w.id, w.answer = strings.ToLower(rand.Text()[:idLength]), make(chan bool, 1)
	}
	q.calls = append(q.calls, w)
	return nil
}

// find returns the call that waits for the host under that id, or nil. The caller holds mu.
func (q *Queue) find(id string) *waiting {
	if i := slices.IndexFunc(q.calls, func(w *waiting) bool { return w.id == id }); i >= 0 && id != "" {
		return q.calls[i]
	}
	return nil
}

// remove reports whether the call was still waiting.
func (q *Queue) remove(w *waiting) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := len(q.calls)
	q.calls = slices.DeleteFunc(q.calls, func(other *waiting) bool { return other == w })
	return len(q.calls) < before
}

// askHost tells the caller what it waits for, and waits for Answer.
func (q *Queue) askHost(ctx context.Context, w *waiting, caller Caller) (audit.Approval, error) {
	notice := fmt.Sprintf("waiting for the user to approve %s of %s, as %s asks; they answer with `sluice approve` on the host, where its id is %s",
		name(w.Tool), w.Upstream, w.rule(), w.id)
	if caller.Stderr != nil {
		fmt.Fprintln(caller.Stderr, "sluice: "+notice)
	}
	params := jsonrpc.Build(jsonrpc.Set("level", jsonrpc.Quote("warning")), jsonrpc.Set("logger", jsonrpc.Quote("sluice")), jsonrpc.Set("data", jsonrpc.Quote(notice)))
	caller.To.Notify(&jsonrpc.Message{Method: mcp.Log, Params: params, Body: jsonrpc.Split(params)})

	var ended error
	for remind := time.Tick(remindEvery); ended == nil; {
		if w.Transport == audit.TransportHTTP || w.Transport == audit.TransportStdio { // a shell would show it twice
			caller.To.Notify(caller.Progress.Step(notice))
		}
		select {
		case allowed := <-w.answer:
			return w.answered(allowed)
		case <-remind:
		case <-ctx.Done():
			ended = context.Cause(ctx)
		case <-q.Closing:
			ended = failure.ErrShutdown
		}
	}
	if !q.remove(w) { // the user has just been told that the answer counts
		return w.answered(<-w.answer)
	}
	return audit.Unanswered, ended
}

func (w *waiting) answered(allowed bool) (audit.Approval, error) {
	if !allowed {
		return audit.HostRefused, w.refusal("the user denied it")
	}
	return audit.HostAllowed, nil
}

// Answer ends the wait of the call with that id, and returns a line that says so.
func (q *Queue) Answer(id string, allow bool) (string, error) {
	q.mu.Lock()
	w := q.find(id)
	q.mu.Unlock()
	if w == nil || !q.remove(w) {
		return "", notWaiting(id)
	}
	w.answer <- allow
	verb := "denied"
	if allow {
		verb = "approved"
	}
	return fmt.Sprintf("%s %s: %s of %s, for agent %s", verb, id, name(w.Tool), w.Upstream, w.Agent), nil
}

func notWaiting(id string) error {
	return failure.Unanswered.Errorf("no call with the id %.40q is waiting; it may have been answered, cancelled or timed out. `sluice approve` shows those that are", id)
}

// List returns the calls that wait for the host, oldest first.
func (q *Queue) List() []control.Waiting {
	q.mu.Lock()
	calls := slices.Clone(q.calls)
	q.mu.Unlock()
	var list []control.Waiting
	for _, w := range calls {
		if w.id != "" {
			list = append(list, w.shown(listLimit))
		}
	}
	return list
}

// Show returns one call that waits for the host, with far more of its arguments than List gives.
func (q *Queue) Show(id string) (control.Waiting, error) {
	q.mu.Lock()
	w := q.find(id)
	q.mu.Unlock()
	if w == nil {
		return control.Waiting{}, notWaiting(id)
	}
	return w.shown(wholeLimit), nil
}

func (w *waiting) shown(limit int) control.Waiting {
	text, cut := w.describe(limit)
	return control.Waiting{
		ID: w.id, Upstream: w.Upstream, Tool: shorten(w.Tool), Agent: w.Agent, Transport: string(w.Transport),
		Rule: w.Decision.Rule, Reason: w.Decision.Reason, Expires: w.expires.UTC().Truncate(time.Second), Text: text, Cut: cut,
	}
}
