// Package qualify decides whether a server may be shared, by experiment, and
// remembers what it found.
package qualify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/control"
	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

// defaultTimeout bounds each answer where the profile leaves timing out to the client.
const defaultTimeout = 30 * time.Second

// Instances is the most that the checks run at once.
const Instances = 2

// ProbeCheck names the only check that calls tools.
const ProbeCheck = "probes leave no trace"

// Subject is a server to be tested.
type Subject struct {
	Upstream  string
	Qualifier *profile.Qualifier
	Timeout   time.Duration
	// Start starts a fresh instance.
	Start func(context.Context) (*conn.Conn, error)
}

// trial is one run of the checks.
type trial struct {
	Subject
	instances []*conn.Conn
	tools     *mcp.List // of the first
}

// Run makes the checks in order, up to the first that fails. If not even one
// instance starts it has learnt nothing, and also returns why.
func Run(ctx context.Context, s Subject) (control.Verdict, error) {
	t := &trial{Subject: s}
	if t.Timeout == 0 {
		t.Timeout = defaultTimeout
	}
	defer func() {
		for _, c := range t.instances {
			c.Stop()
		}
	}()
	type check struct {
		name string
		run  func(context.Context) error
	}
	checks := []check{
		{"two instances start", t.startTwo},
		{"tools are as required", t.checkTools},
		{"schemas agree", func(ctx context.Context) error { return t.agrees(ctx, t.instances[1]) }},
		{"one answers in time", func(ctx context.Context) error { return t.answers(ctx, t.instances[0]) }},
		{"one survives the other", t.survives},
		{"a new one starts", t.startAnother},
	}
	if len(s.Qualifier.Probes) > 0 {
		checks = append(checks, check{ProbeCheck, t.probe})
	}
	v := control.Verdict{Upstream: s.Upstream}
	var err error
	for _, c := range checks {
		if err = c.run(ctx); err != nil {
			v.Checks = append(v.Checks, control.Check{Name: c.name, Detail: err.Error()})
			break
		}
		v.Checks = append(v.Checks, control.Check{Name: c.name, Passed: true})
	}
	if v.Qualified = err == nil; t.tools != nil {
		v.Surface = Surface(t.tools)
		for _, tool := range t.tools.Items {
			v.Tools = append(v.Tools, tool.Definition.Raw)
		}
	}
	if ctx.Err() != nil {
		return v, context.Cause(ctx)
	}
	if len(t.instances) == 0 {
		return v, err
	}
	return v, nil
}

func (t *trial) start(ctx context.Context) (*conn.Conn, error) {
	c, err := t.Start(ctx)
	if err == nil {
		t.instances = append(t.instances, c)
	}
	return c, err
}

// startTwo starts them in turn, as a first start may install the server.
func (t *trial) startTwo(ctx context.Context) error {
	first, err := t.start(ctx)
	if err != nil {
		return err
	}
	if t.tools, err = first.Lists.Get(ctx, mcp.Tools); err != nil {
		return err
	}
	_, err = t.start(ctx)
	return err
}

func (t *trial) checkTools(context.Context) error {
	missing := slices.DeleteFunc(slices.Clone(t.Qualifier.Tools), func(name string) bool { return t.tools.Find(name) != nil })
	switch pinned := t.Qualifier.Surface; {
	case len(missing) > 0:
		return fmt.Errorf("the server has no tool named %s", strings.Join(missing, ", "))
	case pinned != "" && !HasSurface(t.tools, pinned):
		return fmt.Errorf("the tools differ from those that the qualifier pins; review them with `sluice share %s`", t.Upstream)
	}
	return nil
}

func (t *trial) agrees(ctx context.Context, c *conn.Conn) error {
	tools, err := c.Lists.Get(ctx, mcp.Tools)
	if err == nil && tools.Digest != t.tools.Digest {
		return errors.New("two instances list different tools")
	}
	return err
}

func (t *trial) answers(ctx context.Context, c *conn.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	_, err := c.Request(ctx, mcp.Tools.Method())
	return t.describe(err)
}

func (t *trial) survives(ctx context.Context) error {
	t.instances[0].Kill()
	return t.answers(ctx, t.instances[1])
}

func (t *trial) startAnother(ctx context.Context) error {
	c, err := t.start(ctx)
	if err != nil {
		return err
	}
	return t.agrees(ctx, c)
}

// probe compares each probe on an instance that has seen them all with the same probe on a fresh one.
func (t *trial) probe(ctx context.Context) error {
	used, fresh := t.instances[1], t.instances[2]
	for _, p := range t.Qualifier.Probes {
		if _, err := t.call(ctx, used, p); err != nil {
			return err
		}
	}
	for i, p := range t.Qualifier.Probes {
		got, err := t.call(ctx, used, p)
		if err == nil && i > 0 {
			fresh.Stop()
			fresh, err = t.start(ctx)
		}
		if err != nil {
			return err
		}
		want, err := t.call(ctx, fresh, p)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("%s gives another result on a used instance than on a fresh one", p.Call)
		}
	}
	return nil
}

func (t *trial) call(ctx context.Context, c *conn.Conn, p profile.Probe) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	result, err := c.Request(ctx, mcp.CallTool, jsonrpc.Set("name", jsonrpc.Quote(p.Call)), jsonrpc.Set("arguments", p.Arguments))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", p.Call, t.describe(err))
	case result.True("isError") || mcp.NeedsInput(result):
		return nil, fmt.Errorf("%s returned an error or a question; `sluice call %s %[1]s` shows it", p.Call, t.Upstream)
	}
	return jsonrpc.Canonical(result.Raw), nil
}

// describe keeps a server's words, which may repeat arguments, out of the verdict.
func (t *trial) describe(err error) error {
	var refused *jsonrpc.Error
	switch {
	case errors.As(err, &refused):
		return fmt.Errorf("the server answered with error %d", refused.Code)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer came within %v", t.Timeout)
	case errors.Is(err, conn.ErrLost), errors.Is(err, conn.ErrNotSent):
		return errors.New("the server ended")
	}
	return err
}
