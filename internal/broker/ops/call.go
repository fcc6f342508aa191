package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sluice/internal/broker"
	"sluice/internal/failure"
	"sluice/internal/policy"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/tools/toolargs"
	"sluice/internal/upstream"
)

// progressEvery spaces out the lines of a call's progress.
const progressEvery = 50 * time.Millisecond

// call calls the tool, and then says how the shell's context may have borne on the outcome.
func (c *command) call(ctx context.Context, s *broker.Session) error {
	err := c.callTool(ctx, s)
	shell := upstream.NewShellCall(s.View.Bind(c.Upstream))
	if shell == nil {
		return err
	}
	var advice string
	switch {
	case err != nil:
		switch f := failure.Classify(err, "", failure.ServerError); f.Class {
		case failure.Denied:
			return err
		case failure.ServerError, failure.Lost:
			advice = shell.Advice(f.Message, f.Class == failure.Lost)
		}
	case c.response.IsError:
		// An escaped line break would otherwise run into the word after it.
		advice = shell.Advice(strings.ReplaceAll(string(c.response.Result), `\n`, " "), false)
	}
	c.response.Hint = strings.TrimSpace(c.response.Hint + "\n" + advice)
	c.response.Warn(shell.Warnings()...)
	return err
}

func (c *command) callTool(ctx context.Context, s *broker.Session) error {
	arguments := []byte(c.Arguments)
	if jsonrpc.Absent(arguments) {
		arguments = []byte("{}")
	}
	params := func() []jsonrpc.Edit {
		return []jsonrpc.Edit{jsonrpc.Set("name", jsonrpc.Quote(c.Tool)), jsonrpc.Set("arguments", arguments)}
	}
	if typed := typedByCatalog(c, s, arguments); typed != nil {
		arguments = typed
	} else if len(c.Pairs) > 0 { // they are typed by the tool's schema, so that is found first
		r, _, err := c.send(ctx, s, mcp.CallTool, params(), true)
		if err != nil {
			return err
		}
		if arguments, err = toolargs.Build(r.Tool.Definition.Raw, arguments, c.Pairs); err != nil {
			return failure.Invalid.Errorf("%v", err)
		}
	}
	r, result, err := c.send(ctx, s, mcp.CallTool, params(), false)
	if r == nil {
		return err
	}
	switch failed := err != nil || r.IsError; {
	case r.Unanswerable != "" && failed:
		c.hintAtQuestion(r)
	case r.Tool != nil && (err == nil || r.Failure.Class == failure.ServerError):
		c.response.Hint = toolargs.Advise(r.Tool.Definition.Raw, arguments, failed)
	}
	c.response.Result, c.response.IsError = result, r.IsError
	return err
}

// typedByCatalog types the pairs by the catalog's schema if policy would then refuse the call or ask about it,
// so that neither starts a server. Otherwise it returns nil, and the server's own schema is used.
func typedByCatalog(c *command, s *broker.Session, base []byte) []byte {
	e, b := c.broker.Upstreams.Config().Entry(c.Upstream), s.View.Bind(c.Upstream)
	if len(c.Pairs) == 0 || e == nil || b == nil || !e.Guarded() {
		return nil
	}
	cached := b.Known(shell, mcp.Tools)
	if cached == nil || cached.Conn != nil || cached.List.Find(c.Tool) == nil {
		return nil
	}
	tool := cached.List.Find(c.Tool)
	arguments, err := toolargs.Build(tool.Definition.Raw, base, c.Pairs)
	if err != nil {
		return nil
	}
	if d, err := s.View.Decide(e, c.Tool, tool, arguments); err == nil && d.Action == policy.Allow {
		return nil
	}
	return arguments
}

func (c *command) hintAtQuestion(r *broker.Request) {
	if r.Unanswerable != "" {
		c.response.Hint = fmt.Sprintf("the server asked for %s, which the command line cannot answer; do this from an MCP client", r.Unanswerable)
	}
}

// send has the session serve a request, held to the limits of any other
// message. The request is nil if it is over those limits.
func (c *command) send(ctx context.Context, s *broker.Session, method string, params []jsonrpc.Edit, findOnly bool) (r *broker.Request, result []byte, err error) {
	if c.Progress {
		params = append(params, jsonrpc.Set("_meta", []byte(`{"progressToken":1}`)))
	}
	text := (&jsonrpc.Message{ID: []byte("1"), Method: method, Params: jsonrpc.Build(params...)}).Bytes()
	if len(text) > jsonrpc.MaxMessage {
		return nil, nil, failure.Invalid.Errorf("the arguments are larger than the limit of %d MiB", jsonrpc.MaxMessage>>20)
	}
	m, invalid := jsonrpc.Parse(text)
	if invalid != nil {
		return nil, nil, failure.Invalid.Errorf("the arguments cannot be sent: %v", invalid)
	}
	r, out := s.Accept(ctx, m, nil), &terminal{progress: c.progress.status}
	r.Began, r.FindOnly, r.Timeout = c.began, findOnly, c.Timeout()
	if r.Run(out); method == mcp.CallTool && (r.Failure != nil || !findOnly) {
		c.unrecorded = "" // the broker has recorded it
	}
	if r.Failure != nil {
		return r, nil, r.Failure
	}
	return r, out.reply.Result, nil
}

// terminal is the broker.Stream of a command. It shows progress, and keeps the reply.
type terminal struct {
	progress func(string)
	shownAt  time.Time
	reply    *jsonrpc.Message
}

func (t *terminal) Send(m *jsonrpc.Message) error {
	if m.Method != mcp.Progress || time.Since(t.shownAt) < progressEvery {
		return nil
	}
	params := jsonrpc.Split(m.Params)
	text := string(params.Get("progress"))
	if params.Has("total") {
		text += "/" + string(params.Get("total"))
	}
	t.shownAt = time.Now()
	t.progress(fmt.Sprintf("%.40s %.200s", text, params.Text("message")))
	return nil
}

func (t *terminal) Reply(m *jsonrpc.Message) { t.reply = m }
