package interact

import (
	"context"
	"time"

	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream"
	"sluice/internal/upstream/conn"
)

const (
	// rootsWait is how long a call waits for a legacy client's roots.
	rootsWait    = 10 * time.Second
	maxQuestions = 256
)

// Dialog is what passes between a server and a client during one request, apart from the reply.
type Dialog struct {
	Server   *upstream.Lease
	Asker    Asker
	To       Client
	Client   mcp.Client
	Progress *Progress
	// Sessionless is set if the client has no session in which an answer could come back.
	Sessionless bool
	// Unanswerable is the method of a question for which the client lacked the capability.
	Unanswerable string
}

func (d *Dialog) modern() bool { return d.Client.Era() == mcp.Modern }

// StateEdits returns the edits that leave in a request only the state and the answers that the server may get.
func StateEdits(params jsonrpc.Object, client mcp.Era, server *upstream.Lease) ([]jsonrpc.Edit, error) {
	switch era := server.Hello.Era; {
	case client == mcp.Legacy && era == mcp.Legacy:
	case era == mcp.Legacy && params.Has("requestState"):
		return nil, ErrBadState
	case client == mcp.Legacy || era == mcp.Legacy:
		return []jsonrpc.Edit{jsonrpc.Drop("requestState"), jsonrpc.Drop("inputResponses")}, nil
	case server.Roots != nil:
		return []jsonrpc.Edit{jsonrpc.Set("inputResponses", mcp.WithRoots(params.Object("inputResponses"), server.Roots))}, nil
	}
	return nil, nil
}

// Forward passes on a notification or a legacy server's question.
func (d *Dialog) Forward(event conn.Event) {
	if q := event.Question; q != nil {
		switch need := d.Client.Capabilities.Lacks(q.Method, q.Params); {
		case need != nil:
			d.Unanswerable = q.Method
			q.Refuse("the client has not declared the capability " + string(need))
		case d.modern() && !mcp.IsQuestion(q.Method):
			q.Refuse("the client's revision has no such request")
		case d.Sessionless:
			q.Refuse("the client cannot be asked during this request")
		default:
			d.To.Ask(q, d.Asker)
		}
	} else if m := event.Notice; m.Method == mcp.Progress || m.Method == mcp.Log || !d.modern() || d.Server.Hello.Era == mcp.Modern {
		d.To.Notify(d.Progress.continued(m))
	}
}

// AskForRoots forwards the requests for roots that came with no call in flight,
// so that the server has its roots before it has the request with this method.
func (d *Dialog) AskForRoots(ctx context.Context, method string) error {
	if d.Server.Hello.Era == mcp.Modern || mcp.Subject(method) == "" || !d.Client.Capabilities.Has("roots") {
		return nil
	}
	held := d.Server.Questions.TakeHeld(ctx)
	if len(held) == 0 {
		return nil
	}
	var giveUp <-chan time.Time
	if !d.modern() {
		giveUp = time.After(rootsWait)
	}
	for _, q := range held {
		d.Forward(conn.Event{Question: q})
	}
	for _, q := range held {
		select {
		case <-q.Open.Done():
		case <-giveUp:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	d.Server.Questions.AwaitEffect(ctx)
	return nil
}

// FetchInput gets the answers that a reply asks for, where the client cannot
// read that reply or must not answer it. If again is set, the request is to be
// sent again with the edits.
func (d *Dialog) FetchInput(ctx context.Context, reply *jsonrpc.Message) (edits []jsonrpc.Edit, again bool, err error) {
	d.Progress.offset = d.Progress.last
	if e := reply.Failure(); e != nil && e.Code == mcp.CodeURLElicitation && d.modern() {
		return nil, true, d.visitURLs(ctx, e)
	}
	if d.Server.Hello.Era == mcp.Legacy || !mcp.NeedsInput(reply.Body) {
		return nil, false, nil
	}
	var (
		forClient []mcp.Question
		roots     []jsonrpc.Edit
	)
	for _, q := range mcp.Questions(reply.Body) {
		if q.Method == mcp.ListRoots && d.Server.Roots != nil {
			roots = append(roots, jsonrpc.Set(q.Key, d.Server.Roots))
		} else {
			forClient = append(forClient, q)
		}
	}
	if d.modern() && roots == nil {
		if d.Asker.Name != "" && len(forClient) > 0 {
			reply.Body = jsonrpc.Split(reply.Body.With(mcp.InputRequests(forClient, d.Asker.Name)))
		}
		return nil, false, nil
	}
	answers, err := d.askAll(ctx, forClient)
	responses := jsonrpc.Drop("inputResponses")
	if answers = append(answers, roots...); len(answers) > 0 {
		responses.Value = jsonrpc.Build(answers...)
	}
	return []jsonrpc.Edit{responses, jsonrpc.Set("requestState", reply.Body.Get("requestState"))}, true, err
}

// visitURLs turns a legacy server's demand for URL elicitations into questions.
func (d *Dialog) visitURLs(ctx context.Context, demand *jsonrpc.Error) error {
	questions := mcp.URLQuestions(demand)
	answers, err := d.askAll(ctx, questions)
	accepted := len(questions) > 0
	for _, answer := range answers {
		accepted = accepted && jsonrpc.Split(answer.Value).Text("action") == "accept"
	}
	if err == nil && !accepted {
		return failure.Unanswered.Errorf("upstream %s needs a page to be visited first, and that was declined", d.Server.Upstream())
	}
	return err
}

// checkAnswerable says why the client cannot be asked these questions.
func (d *Dialog) checkAnswerable(questions []mcp.Question) error {
	for _, q := range questions {
		if !mcp.IsQuestion(q.Method) || len(questions) > maxQuestions {
			return failure.BadReply.Errorf("upstream %s asked for input that no client can give", d.Server.Upstream())
		}
		if need := d.Client.Capabilities.Lacks(q.Method, q.Params); need != nil {
			e := mcp.MissingCapability(need)
			if d.Unanswerable = q.Method; !d.modern() {
				e.Code = failure.Unanswered.Code
			}
			return failure.Unanswered.From(e)
		}
	}
	if d.Sessionless && len(questions) > 0 {
		return failure.Unanswered.Errorf("upstream %s has a question that needs a session; add session=NAME to the URL", d.Server.Upstream())
	}
	return nil
}

// askAll puts questions to the client, and returns each answer under its key.
func (d *Dialog) askAll(ctx context.Context, questions []mcp.Question) ([]jsonrpc.Edit, error) {
	if err := d.checkAnswerable(questions); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, conn.AnswerTimeout, failure.ErrNoAnswer)
	defer cancel()
	replies := make([]<-chan *jsonrpc.Message, len(questions))
	restore := make([]func([]byte) []byte, len(questions))
	for i, q := range questions {
		q, restore[i] = q.Older(d.Client.Revision)
		replies[i] = Put(ctx, d.To, q, d.Asker)
	}
	answers := make([]jsonrpc.Edit, len(questions))
	for i, q := range questions {
		select {
		case reply := <-replies[i]:
			if reply.Error != nil {
				return nil, failure.Unanswered.Errorf("upstream %s asked for %s, and the client refused: %s", d.Server.Upstream(), q.Method, reply.Failure().Message)
			}
			answers[i] = jsonrpc.Set(q.Key, restore[i](reply.Result))
		case <-d.Server.Life().Done():
			return nil, failure.Lost.Errorf("upstream %s ended while the call waited for an answer; the call was not sent again", d.Server.Upstream())
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return answers, nil
}
