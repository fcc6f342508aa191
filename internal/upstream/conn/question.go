package conn

import (
	"context"
	"slices"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

const (
	// AnswerTimeout is how long a person has to answer a question.
	AnswerTimeout = 10 * time.Minute
	maxQuestions  = 256
	// rootsPause lets a server act on new roots, which it does after it has read them.
	rootsPause = 50 * time.Millisecond
)

// Question is a server's request that waits for a client's answer.
type Question struct {
	mcp.Question
	// Open ends once the question is answered or withdrawn, or its time is up.
	Open context.Context
	// Answer takes a reply, whose id does not matter. Only the first counts.
	Answer func(reply *jsonrpc.Message)

	id    []byte
	close context.CancelFunc
	call  *Call // that carries it to the client, or nil
	// paused are the calls in flight when it came, since any of them may be waiting for it.
	paused []*Call
}

// Refuse answers the question with an error.
func (q *Question) Refuse(why string) { q.Answer(refusal(why)) }

func refusal(why string) *jsonrpc.Message {
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "%s", why).Reply(nil)
}

// Questions holds a legacy server's unanswered requests. It shares the Conn's
// lock, because a question attaches to a call.
type Questions struct {
	conn *Conn
	open map[string]*Question // by id
	// held are requests for roots that came with no call in flight, and wait for the next.
	held   []*Question
	lapsed bool // the server withdrew one of those, or it timed out
}

func (qs *Questions) receive(m *jsonrpc.Message, origin []byte) {
	c := qs.conn
	q := &Question{Question: mcp.Question{Key: "ask-" + string(jsonrpc.Int(c.lastID.Add(1))), Method: m.Method, Params: m.Body}, id: m.ID}
	q.Open, q.close = context.WithTimeout(c.life, AnswerTimeout)
	q.Answer = func(reply *jsonrpc.Message) {
		c.mu.Lock()
		defer c.mu.Unlock()
		qs.settle(q, reply)
	}
	if qs.dispatch(q, origin) || slices.ContainsFunc(c.allListeners(), func(l Listener) bool { return l.Asked(c, q) }) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if q.Method == mcp.ListRoots {
		qs.held = append(qs.held, q)
	} else {
		qs.settle(q, refusal("no call is in flight, so there is no client to ask"))
	}
}

// dispatch answers a question, holds it or gives it to a call, and reports whether it could.
func (qs *Questions) dispatch(q *Question, origin []byte) bool {
	c := qs.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	qs.withdraw(q.id)
	qs.open[jsonrpc.Key(q.id)] = q
	switch {
	case q.Method == mcp.Ping:
		qs.settle(q, &jsonrpc.Message{Result: []byte("{}")})
	case q.Method == mcp.ListRoots && c.spec.Roots != nil:
		qs.settle(q, &jsonrpc.Message{Result: c.spec.Roots})
	case c.spec.Shared:
		qs.settle(q, refusal("this server is shared, so there is no one client to ask"))
	case len(qs.open) > maxQuestions:
		qs.settle(q, refusal("too many questions are unanswered"))
	case q.Method == mcp.ListRoots && !c.client.Capabilities.Has("roots") && len(c.relayed) == 0:
		qs.settle(q, refusal("the client has no roots"))
	default:
		context.AfterFunc(q.Open, func() { q.Refuse("the client did not answer in time") })
		candidates := c.relayed
		if i := slices.Index(candidates, c.findSent(origin)); i >= 0 {
			candidates = candidates[i : i+1]
		}
		if q.call = carrier(candidates); q.call != nil {
			q.call.questions++
			q.paused = slices.Clone(c.relayed)
			for _, call := range q.paused {
				call.timeout.pause()
			}
			q.call.events.Put(Event{Question: q})
		} else if q.Method == mcp.ListRoots && !c.used.Load() {
			qs.held = append(qs.held, q)
		} else {
			return false
		}
	}
	return true
}

// carrier returns the oldest call that can carry a question, preferring one that carries none yet.
func carrier(calls []*Call) (oldest *Call) {
	for _, call := range calls {
		switch {
		case mcp.Subject(call.method) == "" && call.method != mcp.TaskResult:
		case call.questions == 0:
			return call
		case oldest == nil:
			oldest = call
		}
	}
	return oldest
}

// settle closes a question, and sends the server the reply unless that is nil.
func (qs *Questions) settle(q *Question, reply *jsonrpc.Message) {
	if qs.open[jsonrpc.Key(q.id)] != q {
		return
	}
	delete(qs.open, jsonrpc.Key(q.id))
	if slices.Contains(qs.held, q) {
		qs.held, qs.lapsed = without(qs.held, q), true
	}
	if reply != nil {
		qs.conn.Notify(&jsonrpc.Message{ID: q.id, Result: reply.Result, Error: reply.Error})
	}
	if q.call != nil {
		q.call.questions--
	}
	for _, call := range q.paused {
		call.timeout.resume()
	}
	q.close()
}

// withdraw closes the question with that id, and reports whether there was one.
func (qs *Questions) withdraw(id []byte) bool {
	q := qs.open[jsonrpc.Key(id)]
	if q != nil {
		qs.settle(q, nil)
	}
	return q != nil
}

func (qs *Questions) refuseFor(cancelled *Call) {
	for _, q := range qs.open {
		if q.call == cancelled {
			qs.settle(q, refusal("the call was cancelled"))
		}
	}
}

// TakeHeld returns the requests for roots that came with no call to carry them.
// If the server has given up on one, it is first prompted to ask again.
func (qs *Questions) TakeHeld(ctx context.Context) []*Question {
	c := qs.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if qs.lapsed && len(qs.held) == 0 {
		c.mu.Unlock()
		c.Notify(&jsonrpc.Message{Method: mcp.RootsChanged})
		qs.AwaitEffect(ctx)
		c.mu.Lock()
	}
	held := qs.held
	qs.held, qs.lapsed = nil, false
	return held
}

// AwaitEffect gives the server time to act on what it has been sent about roots.
func (qs *Questions) AwaitEffect(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, BriefWait)
	defer cancel()
	_, _ = qs.conn.Request(ctx, mcp.Ping) // any answer shows that it has read that far
	select {
	case <-ctx.Done():
	case <-time.After(rootsPause):
	}
}
