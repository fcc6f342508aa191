package ops

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/broker"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/text/suggest"
	"sluice/internal/text/termtext"
	"sluice/internal/tools/tooldoc"
	"sluice/internal/upstream"
)

// checkUnguarded keeps a sandbox from the resources and prompts of an upstream
// with a policy, since a resource may give what a refused tool would.
func (c *command) checkUnguarded(key string) error {
	if e := c.broker.Upstreams.Config().Entry(key); c.origin.Sandbox != "" && e != nil && e.Policy.Restricts() {
		return failure.Denied.Errorf("upstream %s has a policy, which covers only tools, so a sandbox cannot use its resources or prompts; run this command on the host", key)
	}
	return nil
}

// listContent answers resources and prompts.
func (c *command) listContent(ctx context.Context, s *broker.Session) error {
	if err := c.checkUnguarded(c.Upstream); err != nil {
		return err
	}
	kinds := []mcp.Kind{mcp.Resources, mcp.Templates}
	if c.Op == control.OpPrompts {
		kinds = []mcp.Kind{mcp.Prompts}
	}
	bindings := slices.DeleteFunc(s.View.Selected(), func(b *upstream.Binding) bool { return c.checkUnguarded(b.Key) != nil })
	listings := make([]control.Listing, len(bindings))
	for _, b := range bindings {
		if c.Refresh {
			c.refresh(ctx, b, kinds...)
		}
	}
	for _, kind := range kinds {
		results, err := upstream.Gather(ctx, bindings, shell, kind, nil)
		if err != nil {
			return err
		}
		for i, r := range results {
			switch listings[i].Upstream = r.Key; {
			case r.Err != nil && !s.View.Merged():
				return r.Err
			case r.Err != nil:
				listings[i].Error = c.origin.Explain(r.Err, r.Key).Message
			default:
				for _, item := range r.List.Items {
					listings[i].Items = append(listings[i].Items, jsontext.Value(item.Definition.Raw))
				}
			}
		}
	}
	c.response.Listings = listings
	return nil
}

// getContent answers read and prompt.
func (c *command) getContent(ctx context.Context, s *broker.Session) error {
	if err := c.checkUnguarded(c.Upstream); err != nil {
		return err
	}
	method, params := mcp.Read, []jsonrpc.Edit{jsonrpc.Set("uri", jsonrpc.Quote(c.URI))}
	if c.Op == control.OpPrompt {
		method, params = mcp.GetPrompt, []jsonrpc.Edit{jsonrpc.Set("name", jsonrpc.Quote(c.Tool)), jsonrpc.Set("arguments", c.Arguments)}
	}
	r, result, err := c.send(ctx, s, method, params, false)
	if c.response.Result = result; err != nil && r != nil {
		c.hintAtQuestion(r)
		if c.Op == control.OpPrompt && c.response.Hint == "" && r.Failure.Class == failure.ServerError {
			c.hintAtPrompt(ctx, s)
		}
	}
	return err
}

// hintAtPrompt follows a server's refusal with the nearest name, or with the signature of a prompt that it does list.
func (c *command) hintAtPrompt(ctx context.Context, s *broker.Session) {
	results, err := upstream.Gather(ctx, s.View.Selected(), shell, mcp.Prompts, nil)
	if err != nil || len(results) != 1 || results[0].Err != nil {
		return
	}
	var names []string
	for _, item := range results[0].List.Items {
		prompt := jsonrpc.Split(item.Definition.Raw)
		if prompt.Text("name") == c.Tool {
			c.response.Hint = "usage: " + termtext.Line(tooldoc.PromptSignature(prompt))
			return
		}
		names = append(names, prompt.Text("name"))
	}
	c.response.Hint = "`sluice prompts " + results[0].Key + "` lists its prompts"
	if near := suggest.Nearest(c.Tool, names); near != "" {
		c.response.Hint = "did you mean " + termtext.Line(near) + "?"
	}
}
