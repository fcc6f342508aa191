// Package interact carries a server's questions to a client and the answers
// back, translating between the eras: a legacy peer uses requests, and a modern
// one input_required results and retries.
package interact

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

// Client is the client's side of one request.
type Client interface {
	// Notify passes on a notification that comes before the reply.
	Notify(*jsonrpc.Message)
	// Ask passes on a question, whose answer goes to its Answer.
	Ask(*conn.Question, Asker)
}

// Asker is the server behind a question.
type Asker struct {
	// Name is what an elicitation must show where upstreams are merged. Elsewhere it is empty.
	Name string
	Info []byte
	Tool *mcp.Item // nil unless the request is a tool call
}

// Put asks the client a question, and returns where its reply will come. The end of ctx withdraws it.
func Put(ctx context.Context, to Client, q mcp.Question, asker Asker) <-chan *jsonrpc.Message {
	open, settle := context.WithCancel(ctx)
	replies := make(chan *jsonrpc.Message, 1)
	to.Ask(&conn.Question{Question: q, Open: open, Answer: func(reply *jsonrpc.Message) {
		settle()
		select {
		case replies <- reply:
		default:
		}
	}}, asker)
	return replies
}

// idPrefix keeps a request's id apart from those that an earlier daemon gave the same client.
var idPrefix = sync.OnceValue(func() string { return "sluice-" + rand.Text()[:6] + "-" })

// Requests holds the questions that a legacy client has been sent and has not answered.
type Requests struct {
	// Send delivers a message outside any request, and reports whether it could.
	Send func(*jsonrpc.Message) bool

	mu     sync.Mutex // guards the rest
	lastID int
	open   map[string]*conn.Question
}

// Open returns the request that puts a question to the client. If the question
// closes before the answer comes, the client is sent a cancellation.
func (r *Requests) Open(q *conn.Question, asker string) *jsonrpc.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	name := idPrefix() + strconv.Itoa(r.lastID)
	id := jsonrpc.Quote(name)
	if r.open == nil {
		r.open = map[string]*conn.Question{}
	}
	r.open[string(id)] = q
	context.AfterFunc(q.Open, func() {
		if r.take(id) != nil {
			r.Send(mcp.Cancellation(id, "the answer is no longer needed"))
		}
	})
	return &jsonrpc.Message{ID: id, Method: q.Method, Params: q.For(mcp.Legacy, asker, name)}
}

// Answer gives a client's reply to the question that it answers.
func (r *Requests) Answer(reply *jsonrpc.Message) {
	if q := r.take(reply.ID); q != nil {
		q.Answer(reply)
	}
}

func (r *Requests) take(id []byte) *conn.Question {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.open[jsonrpc.Key(id)]
	delete(r.open, jsonrpc.Key(id))
	return q
}

// Stream is the Client of a request whose client waits for the reply on one stream.
type Stream struct {
	// Send must not block.
	Send func(*jsonrpc.Message) error
	// Client returns the client as it is now, since its log level may change during the request.
	Client        func() mcp.Client
	ProgressToken []byte
	Requests      *Requests
}

// Notify passes on what the client has asked to hear.
func (s *Stream) Notify(m *jsonrpc.Message) {
	switch m.Method {
	case mcp.Progress:
		if !jsonrpc.ValidID(s.ProgressToken) {
			return
		}
		m = &jsonrpc.Message{Method: m.Method, Params: m.Body.With(jsonrpc.Set("progressToken", s.ProgressToken))}
	case mcp.Log:
		if !s.Client().WantsLog(m.Body) {
			return
		}
	}
	_ = s.Send(m) // if the client has gone, its front decides whether the request goes on
}

// Ask sends a legacy client a request. A modern client can be asked only by a ParkedCall.
func (s *Stream) Ask(q *conn.Question, asker Asker) {
	if s.Client().Era() == mcp.Modern {
		q.Refuse("the client cannot be asked during this request")
	} else if m := s.Requests.Open(q, asker.Name); s.Send(m) != nil && !s.Requests.Send(m) {
		q.Refuse("the client has gone")
	}
}
