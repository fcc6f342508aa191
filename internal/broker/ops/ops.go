// Package ops answers the command line's requests about upstreams. It uses the
// broker as a front does: it opens a session, and sends it MCP requests.
package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker"
	"sluice/internal/broker/view"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// shell is how the command line presents itself: it can answer no question.
var shell = mcp.Client{Revision: mcp.NewestLegacy}

// command is one request of the command line, and its response.
type command struct {
	*control.Request
	broker   *broker.Broker
	origin   broker.Origin
	progress *reporter
	began    time.Time
	response control.Response
	// unrecorded is the operation that Run is to write to the audit log, if any.
	unrecorded audit.Operation
}

// Run answers a request. Progress, if it is not nil, is told how a long one is going, one line at a time.
func Run(ctx context.Context, b *broker.Broker, origin broker.Origin, req *control.Request, progress func(string)) *control.Response {
	c := &command{Request: req, broker: b, origin: origin, progress: &reporter{show: progress}, began: time.Now()}
	defer c.progress.close()
	c.Agent = cmp.Or(c.Agent, "cli")
	if key, tool, ok := strings.Cut(c.Tool, view.Separator); ok && c.Upstream == "" {
		c.Upstream, c.Tool = key, tool
	}
	outcome := broker.Outcome{Upstream: c.Upstream, Name: c.Tool, Began: c.began}
	if err := b.Recover(func() error { return c.dispatch(ctx) }); err != nil {
		outcome.Failure = origin.Explain(err, c.Upstream)
		c.response.Error = &control.Error{Kind: outcome.Failure.Kind, Message: outcome.Failure.Message, NotSent: outcome.Failure.Class == failure.NotSent}
	}
	if c.unrecorded != "" {
		if broker.CheckAgent(c.Agent) != nil {
			c.Agent = ""
		}
		b.Record(c.unrecorded, origin.Transport, c.Agent, &outcome, listed(&c.response))
	}
	return &c.response
}

func (c *command) dispatch(ctx context.Context) error {
	switch c.Op {
	case control.OpCall:
		c.unrecorded = audit.OpCall
		return c.inSession(ctx, c.call)
	case control.OpList, control.OpDescribe, control.OpSearch, control.OpInspect:
		if c.Op != control.OpInspect && !c.Cached {
			c.unrecorded = audit.Operation(c.Op)
		}
		return c.inSession(ctx, c.discover)
	case control.OpResources, control.OpPrompts:
		c.unrecorded = audit.Operation(c.Op)
		return c.inSession(ctx, c.listContent)
	case control.OpRead, control.OpPrompt:
		if c.unrecorded = audit.Operation(c.Op); c.Upstream == "" {
			return failure.Invalid.Errorf("name the upstream")
		}
		return c.inSession(ctx, c.getContent)
	case control.OpDecide:
		return c.inSession(ctx, func(ctx context.Context, s *broker.Session) error { return dryRun(ctx, c, s) })
	case control.OpWaiting, control.OpApprove:
		return approve(c)
	case control.OpPin:
		return inspectPin(ctx, c)
	case control.OpQualify:
		return qualify(ctx, c)
	}
	return manage(c)
}

func (c *command) inSession(ctx context.Context, work func(context.Context, *broker.Session) error) error {
	if c.Upstream == "" && (c.Op == control.OpCall || c.Op == control.OpDecide || c.Op == control.OpDescribe) {
		return failure.Invalid.Errorf("name the tool as UPSTREAM TOOL or UPSTREAM__TOOL")
	}
	options := broker.Options{Origin: c.origin, Scope: view.Scope{Upstream: c.Upstream, Inputs: c.Inputs}, Agent: c.Agent, Name: c.Session, Resumed: &shell, Stderr: c.progress}
	return c.broker.RunCommand(options, func(s *broker.Session) error { return work(ctx, s) })
}

// listed is the result that the audit log describes.
func listed(resp *control.Response) []byte {
	if resp.Error != nil || resp.Result != nil {
		return resp.Result
	}
	var tools [][]byte
	for _, l := range resp.Listings {
		for _, tool := range slices.Concat(l.Tools, l.Items) {
			tools = append(tools, tool)
		}
	}
	return jsonrpc.Array(tools)
}

// reporter passes on progress, one text at a time, for as long as the command runs.
type reporter struct {
	mu   sync.Mutex
	show func(string)
}

// status reports how the command is going, in a line that the next replaces.
func (r *reporter) status(line string) { _, _ = r.Write([]byte(strings.TrimRight(line, "\n"))) }

// Write takes whole lines: what a server prints as it starts, and what a call waits for.
func (r *reporter) Write(lines []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.show != nil {
		r.show(string(lines))
	}
	return len(lines), nil
}

func (r *reporter) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.show = nil
}
