package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/pool"
	"sluice/internal/upstream/qualify"
)

const (
	// retryQualifyAfter spaces out the qualifications of a server that does not start.
	retryQualifyAfter = 30 * time.Second
	// rereadEvery spaces out the readings of a shared worker's list, since some
	// servers announce a change whenever they are listed.
	rereadEvery = 500 * time.Millisecond
	// startCheck stands for the failed check where there is no verdict, since no instance started.
	startCheck = "the server starts"
)

var errNoVerdict = errors.New("its tools have changed since it qualified for sharing; try again")

// sharing decides between shared and private workers.
type sharing struct {
	manager   *Manager
	verdicts  *qualify.Store
	unstarted recent   // qualifications in which no instance started
	refusals  sync.Map // by qualify.Names, the *Entry of each context that is not shared for want of a pass
}

func (s *sharing) verdictName(t *Target) qualify.Names {
	return s.verdicts.Names(t.Entry.Upstream, t.Entry.Process, t.launch)
}

// known reports whether a binding is served by a shared worker. If only a
// qualification can tell, it returns errNoVerdict.
func (s *sharing) known(b *Binding, t *Target) (shared bool, err error) {
	workers, key := s.manager.Pool, t.Entry.Key
	if t.Entry.Qualifier == nil || workers.Degraded(key) || !t.config.Strict && workers.Peek(t.key(&b.owner.Caller, false)) != nil {
		return false, nil
	}
	running := workers.Peek(t.key(nil, true))
	if running != nil && running == b.Current() {
		return true, nil
	}
	// A new user of the worker reads the verdict, which `sluice qualify` may have changed.
	name := s.verdictName(t)
	v := s.verdicts.Get(name)
	switch {
	case v == nil && running != nil:
		return true, nil
	case v == nil && !s.unstarted.within(name.Own, retryQualifyAfter):
		return false, errNoVerdict
	case v == nil:
		v = &qualify.Verdict{Failed: startCheck}
	case !v.Qualified:
		workers.Retire(t.key(nil, true))
	}
	workers.SetQualified(key, v.Qualified)
	if !v.Qualified {
		s.refusals.Store(name, t.Entry)
	}
	if !v.Qualified && t.config.Strict {
		return false, failure.Unqualified.Errorf("upstream %s is not qualified for sharing (it failed the check %q), and --require-qualified-sharing is set; `sluice restart %[1]s` has it tested again", key, v.Failed)
	}
	return v.Qualified, nil
}

// decide is known, but qualifies the server if need be.
func (s *sharing) decide(ctx context.Context, b *Binding, t *Target) (shared bool, err error) {
	if shared, err = s.known(b, t); !errors.Is(err, errNoVerdict) {
		return shared, err
	}
	// Contexts that come together wait for one qualification. Only if that fails does each need its own.
	name := s.verdictName(t)
	for _, job := range []string{name.Common, name.Own} {
		err = s.manager.jobs.start(b.Key, job, func(ctx context.Context) error {
			if s.verdicts.Get(name) != nil { // another qualification may have just finished
				return nil
			}
			_, err := s.qualify(ctx, t, t.Entry.Qualifier)
			if errors.Is(err, pool.ErrFull) {
				return err
			} else if err != nil && ctx.Err() == nil {
				s.unstarted.mark(name.Own)
			}
			return context.Cause(ctx)
		}).wait(ctx)
		if errors.Is(err, pool.ErrFull) && !t.config.Strict && !b.owner.SharedOnly {
			return false, nil // there may still be room for one private worker
		} else if err != nil {
			return false, err
		}
		if shared, err = s.known(b, t); !errors.Is(err, errNoVerdict) {
			break
		}
	}
	return shared, err
}

// qualify runs the checks. It remembers the verdict if q is the upstream's own qualifier.
func (s *sharing) qualify(ctx context.Context, t *Target, q *profile.Qualifier) (verdict control.Verdict, err error) {
	m, p := s.manager, t.plan(nil, true, mcp.Client{})
	err = pool.RunTrial(ctx, m.Pool, p.trialSpec(pool.Qualification, qualify.Instances), func(ctx context.Context, room *pool.Trial) (err error) {
		verdict, err = qualify.Run(ctx, qualify.Subject{
			Upstream: t.Entry.Key, Qualifier: q, Timeout: t.Entry.CallTimeout,
			Start: func(ctx context.Context) (*conn.Conn, error) { return m.startIn(ctx, room, p) },
		})
		return err
	})
	if err == nil && q == t.Entry.Qualifier {
		s.verdicts.Put(s.verdictName(t), verdict)
	}
	return verdict, err
}

// problems says, for `status`, where sharing has ended and how to bring it back.
func (s *sharing) problems() (lines []string) {
	config := s.manager.Config()
	outcome := "each session has its own process"
	for _, key := range config.Profile.Keys() {
		if s.manager.Pool.Degraded(key) {
			lines = append(lines, fmt.Sprintf("upstream %s is no longer shared, since it kept crashing or timing out, so %s; "+
				"`sluice logs %[1]s` shows its output, and `sluice restart %[1]s` shares it again", key, outcome))
		}
	}
	if config.Strict {
		outcome = "its calls are refused"
	}
	for key, value := range s.refusals.Range {
		name, refused, failed := key.(qualify.Names), value.(*Entry), ""
		if v := s.verdicts.Get(name); v != nil {
			failed = v.Failed
		} else if s.unstarted.within(name.Own, retryQualifyAfter) {
			failed = startCheck
		}
		if e := config.Entry(refused.Key); failed == "" || e == nil || e.Process != refused.Process {
			s.refusals.Delete(key)
			continue
		}
		lines = append(lines, fmt.Sprintf("upstream %s is not shared, since it failed the check %q, so %s; "+
			"`sluice share %[1]s` shows its tools and tests it again", refused.Key, failed, outcome))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (s *sharing) forgetFailures(upstream string) {
	s.verdicts.ForgetFailures(upstream)
	s.unstarted.forget(upstream)
}

// admit lets a fresh worker be shared if it has the tools that were tested.
func (s *sharing) admit(w *conn.Conn, t *Target) (*conn.Conn, error) {
	v, tools := s.verdicts.Get(s.verdictName(t)), w.Lists.Fresh()[mcp.Tools]
	if v == nil || !v.Qualified || tools == nil || !qualify.HasSurface(tools, v.Surface) {
		s.verdicts.Forget(s.verdictName(t))
		w.Stop()
		return nil, errNoVerdict
	}
	w.Attach(&listFollower{sharing: s, target: t, surface: qualify.Surface(tools)})
	return w, nil
}

// reconsider forgets a failed verdict once a private worker shows that the tools have changed.
func (s *sharing) reconsider(w *conn.Conn, t *Target) {
	v, tools := s.verdicts.Get(s.verdictName(t)), w.Lists.Fresh()[mcp.Tools]
	if v != nil && !v.Qualified && tools != nil && !qualify.HasSurface(tools, v.Surface) {
		s.verdicts.Forget(s.verdictName(t))
	}
}

// listFollower reads a shared worker's lists again when they change, once for all its users.
type listFollower struct {
	sharing *sharing
	target  *Target
	surface string
	pending [mcp.Kinds]atomic.Int64 // announcements that no reading has covered
}

func (f *listFollower) Asked(*conn.Conn, *conn.Question) bool { return false }

func (f *listFollower) Notified(w *conn.Conn, m *jsonrpc.Message) bool {
	if kind, ok := mcp.ChangedBy(m.Method); ok && f.pending[kind].Add(1) == 1 {
		go func() {
			for covered := int64(1); covered > 0; covered = f.pending[kind].Add(-covered) {
				if f.reread(w, kind); sleep(w.Life(), rereadEvery) != nil {
					return
				}
			}
		}()
	}
	return false
}

func (f *listFollower) reread(w *conn.Conn, kind mcp.Kind) {
	s, t := f.sharing, f.target
	before, _ := w.Lists.Known(kind)
	after, err := w.Lists.Get(w.Life(), kind)
	if kind == mcp.Resources {
		_, _ = w.Lists.Get(w.Life(), mcp.Templates) // on an error, the last reading stands
	}
	if err == nil && kind == mcp.Tools && qualify.Surface(after) != f.surface {
		s.verdicts.Forget(s.verdictName(t))
		if t.Entry.Qualifier.Surface != "" {
			s.manager.Pool.Retire(t.key(nil, true))
		}
	}
	change := Change{Key: t.Entry.Key, Kind: kind}
	if before != nil && after != nil {
		change.Before, change.After = liveListing(t, w, before), liveListing(t, w, after)
	}
	s.manager.Changes.Put(change)
}
