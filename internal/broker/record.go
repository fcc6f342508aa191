package broker

import (
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker/interact"
	"sluice/internal/broker/view"
	"sluice/internal/failure"
	"sluice/internal/policy"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/tuning"
	"sluice/internal/upstream/pool"
)

// Outcome is what has become of a request so far.
type Outcome struct {
	// Name is the server's own name for the tool or prompt.
	Upstream, Name string
	Began          time.Time
	Tool           *mcp.Item // as the worker lists it, once that is known
	IsError        bool      // the result says so
	Failure        *failure.Error
	// Unanswerable is the method of a question for which the client lacked the capability.
	Unanswerable string

	decision     policy.Decision // the last one
	approval     audit.Approval  // empty unless a person was asked
	queued, sent time.Time       // zero until it has been sent
	valid        bool            // it passed selection and policy
	needsInput   bool            // a modern server has asked its modern client for input
}

// Record writes an operation's line in the audit log.
func (b *Broker) Record(op audit.Operation, transport audit.Transport, agent string, o *Outcome, result []byte) {
	record := audit.Record{
		Operation: op, Upstream: o.Upstream, Tool: o.Name, Agent: agent, Transport: transport,
		Duration: time.Since(o.Began), Outcome: audit.Success, Result: result, Rule: o.decision.Rule, Approval: o.approval,
	}
	if o.Failure != nil {
		record.Outcome, record.ErrorClass = o.Failure.Outcome, o.Failure.Name
	} else if o.IsError {
		record.Outcome, record.ErrorClass = audit.UpstreamError, "tool_error"
	}
	b.audit.Write(record)
}

// recordCall logs a tool call before its reply is sent. If the client is to repeat
// the call with answers, the audit line waits for the last round.
func recordCall(s *Session, o Outcome, request, reply *jsonrpc.Message) {
	tuning.CallEnded(request.Size() + reply.Size())
	if payloads := s.broker.payloads.Load(); payloads != nil && o.valid {
		payloads.Write(audit.Payload{
			Agent: s.Agent, Tool: o.Upstream + view.Separator + o.Name, Duration: time.Since(o.Began),
			Arguments: request.Body.Get("arguments"), Result: reply.Result, Error: reply.Error,
		})
	}
	if !o.needsInput || o.Failure != nil {
		countCall(s, o, reply.Result)
		return
	}
	unfinished := o
	s.unfinished.Add(request, reply, interact.Earlier{Began: o.Began, Approval: o.approval}, func(cause error) {
		unfinished.Failure = failure.Classify(cause, "", failure.Cancelled)
		countCall(s, unfinished, nil)
	})
}

// countCall adds a finished call to the runtime report and the audit log.
func countCall(s *Session, o Outcome, result []byte) {
	if o.valid {
		use := pool.Use{Upstream: o.Upstream, Agent: s.Agent, Failed: o.IsError || o.Failure != nil && o.Failure.Class != failure.Cancelled}
		if use.Sent = !o.sent.IsZero(); use.Sent {
			use.Queued, use.Ran = o.sent.Sub(o.queued), time.Since(o.sent)
		}
		s.broker.Upstreams.Pool.Count(use)
	}
	s.broker.Record(audit.OpCall, s.Transport, s.Agent, &o, result)
}
