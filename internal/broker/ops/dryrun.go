package ops

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"sluice/internal/broker"
	"sluice/internal/broker/approval"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/policy"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/tools/toolargs"
)

// dryRun says what policy would do with a call. A refusal is also the request's error, as it would be the call's.
func dryRun(ctx context.Context, c *command, s *broker.Session) error {
	d, err := decide(ctx, c, s)
	answer := control.Decision{Action: d.Action.String(), Rule: d.Rule, Reason: d.Reason, Why: d.Why()}
	if err != nil && !failure.Is(err, failure.Denied) {
		return err
	} else if err != nil && d.Rule == 0 { // the refusal has no rule's decision to explain it
		answer = control.Decision{Action: policy.Deny.String(), Rule: approval.RefusingRule(err), Why: err.Error()}
	}
	c.response.Result, _ = json.Marshal(answer, control.Verbatim()) // it holds only text and a number
	return err
}

// decide finds the tool as `describe` does, so a server starts only if the catalog does not know it.
func decide(ctx context.Context, c *command, s *broker.Session) (none policy.Decision, err error) {
	arguments := []byte(c.Arguments)
	if jsonrpc.Absent(arguments) {
		arguments = nil
	}
	binding, err := s.View.Sole()
	if err != nil {
		return none, err
	}
	if e := c.broker.Upstreams.Config().Entry(binding.Key); e != nil {
		if err := s.View.Hides(e, c.Tool, nil); err != nil { // before anything starts
			return none, err
		}
	}
	listing, err := binding.List(ctx, shell, mcp.Tools)
	if err != nil {
		return none, err
	}
	tool, err := s.View.FindTool(listing, c.Tool, shell)
	if err != nil {
		return none, err
	}
	if arguments, err = toolargs.Build(tool.Definition.Raw, arguments, c.Pairs); err != nil {
		// The error shows the tool's signature, which a caller may see only if the tool is listed to it.
		return none, cmp.Or[error](s.View.Hides(listing.Entry, c.Tool, tool), failure.Invalid.Errorf("%v", err))
	}
	return s.View.Decide(listing.Entry, c.Tool, tool, arguments)
}
