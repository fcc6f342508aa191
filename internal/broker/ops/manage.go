package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/profile"
	"sluice/internal/upstream"
)

// manage answers the requests that need no session.
func manage(c *command) error {
	upstreams, resp := c.broker.Upstreams, &c.response
	prof := upstreams.Config().Profile
	if (c.Op == control.OpRestart || c.Op == control.OpStderr) && prof.Upstream(c.Upstream) == nil {
		return failure.NoUpstream(c.Upstream, prof)
	}
	switch c.Op {
	case control.OpUpstreams:
		resp.Profile = prof.Name
		for _, u := range prof.Upstreams {
			if u.VisibleTo(c.origin.Caller, c.origin.Project) {
				resp.Listings = append(resp.Listings, control.Listing{Upstream: u.Key, Description: u.Description, Disabled: u.Disabled})
			}
		}
	case control.OpReport:
		resp.Report, resp.Workers = upstreams.Pool.Report(), upstreams.Pool.Workers()
		resp.Footprint = upstream.Footprint(upstreams, resp.Workers)
	case control.OpStderr:
		resp.Note = upstreams.Pool.Log(c.Upstream).Last(64 << 10)
	case control.OpLogout:
		upstreams.Restart(c.Upstream, "")
		fallthrough
	case control.OpLogin:
		upstreams.AccountChanged(c.Upstream)
	case control.OpRestart:
		c.broker.Workspaces.Forget(c.Upstream, c.Session)
		resp.Note = fmt.Sprintf("restarted %s: stopped %d running, and the next call starts a fresh one", c.Upstream, upstreams.Restart(c.Upstream, c.Session))
	default:
		return failure.Invalid.Errorf("the daemon does not know the operation %.100q; run `sluice daemon restart`", c.Op)
	}
	return nil
}

// qualify tests the upstreams that ask to be shared or, for a trial, any one.
func qualify(ctx context.Context, c *command) error {
	config := c.broker.Upstreams.Config()
	keys := slices.DeleteFunc(config.Profile.Keys(), func(key string) bool {
		return config.Entry(key).Qualifier == nil || config.Entry(key).Disabled
	})
	if c.Upstream != "" {
		switch e := config.Entry(c.Upstream); {
		case e == nil:
			return failure.NoUpstream(c.Upstream, config.Profile)
		case e.Disabled:
			return failure.Disabled(e.Key)
		case e.Qualifier == nil && !c.Trial:
			return failure.Invalid.Errorf("upstream %s does not ask to be shared; `sluice share %[1]s` tests it and marks it", e.Key)
		}
		keys = []string{c.Upstream}
	}
	for _, key := range keys {
		c.progress.status("checking " + key)
		e := config.Entry(key)
		q := cmp.Or(e.Qualifier, new(profile.Qualifier))
		if c.Trial { // `share` pins the tools anew
			q = &profile.Qualifier{Tools: q.Tools, Probes: q.Probes}
		}
		if c.Trial && c.TrialEnv != nil {
			e = e.WithPassEnv(c.TrialEnv)
		}
		verdict := c.broker.Upstreams.Qualify(ctx, config, e, c.origin.Caller, q)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.response.Verdicts = append(c.response.Verdicts, verdict)
	}
	return nil
}
