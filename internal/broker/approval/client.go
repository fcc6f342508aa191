package approval

import (
	"context"

	"sluice/internal/audit"
	"sluice/internal/broker/interact"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// formSchema has a required field, because some clients accept a form with none by themselves.
const formSchema = `{"type":"object","properties":{"allow":{"type":"boolean","title":"Allow this call","default":false}},"required":["allow"]}`

// formLimit is about how much of the arguments a form shows.
const formLimit = 8 << 10

// askClient puts the question as a form in the caller's own client.
func (q *Queue) askClient(ctx context.Context, w *waiting, caller Caller) (audit.Approval, error) {
	text, _ := w.describe(formLimit)
	form := jsonrpc.Build(jsonrpc.Set("message", jsonrpc.Quote("Sluice: "+text)), jsonrpc.Set("requestedSchema", []byte(formSchema)))
	question := mcp.Question{Key: "sluice-approval", Method: mcp.Elicit, Params: jsonrpc.Split(form)}
	var reply *jsonrpc.Message
	select {
	case reply = <-interact.Put(ctx, caller.To, question, interact.Asker{Info: mcp.Self()}):
	case <-ctx.Done():
	case <-q.Closing:
		return audit.Unanswered, failure.ErrShutdown
	}
	const otherWay = "; if this client shows no forms, change the rule's action to ask_host"
	switch {
	case ctx.Err() != nil: // it may have refused the question itself
		return audit.Unanswered, context.Cause(ctx)
	case reply.Error != nil:
		return audit.Unanswered, w.refusal("the client could not be asked" + otherWay)
	case !allows(jsonrpc.Split(reply.Result)):
		return audit.ClientRefused, w.refusal("the form was declined" + otherWay)
	}
	return audit.ClientAllowed, nil
}

// allows is true only for an answer that can be read in no other way.
func allows(answer jsonrpc.Object) bool {
	content := answer.Object("content")
	return answer.Text("action") == "accept" && content.True("allow") && answer.Ambiguous("action", "content") == "" && content.Ambiguous("allow") == ""
}
