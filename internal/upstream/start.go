package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"sluice/internal/auth"
	"sluice/internal/failure"
	"sluice/internal/profile"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/catalog"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/pool"
)

// plan is everything about one worker's start that does not depend on when it happens.
type plan struct {
	*Target
	shared bool
	client mcp.Client
	// patient lifts the startup timeout, because the agent has one of its own.
	patient bool
	output  *conn.Tail
	dialed  func(conn.Transport) // if set, is told of each process
	poolKey pool.Key             // zero unless the worker is for the pool
	// unrecorded keeps what it lists out of what has been seen of the upstream.
	unrecorded bool
}

// longestStart is the startup timeout of a patient plan.
const longestStart = time.Hour

// plan presents no client to a shared worker, since that belongs to none.
func (t *Target) plan(c *Caller, shared bool, client mcp.Client) plan {
	if shared {
		return plan{Target: t.forSharing(), shared: true, client: mcp.Client{Revision: mcp.Stateless}}
	}
	return plan{Target: t, client: c.Present(t, false, client)}
}

// want tells the pool how to start a caller's worker.
func (m *Manager) want(c Caller, t *Target, shared bool, client mcp.Client, listOnly bool) pool.Want {
	p := t.plan(&c, shared, client)
	client.Probing = false // a later trial is no probe
	p.patient, p.output = c.Connect && !shared && t.Entry.AgentTimesStart, new(conn.Tail)
	p.poolKey = t.key(&c, shared)
	return pool.Want{
		Key: p.poolKey, Environment: t.environment(), Session: c.Label, Agent: c.Agent, Directory: t.launch.Dir,
		Launch: t.launch, Shell: c.Shell,
		ListOnly: listOnly, Output: p.output, Stderr: c.Stderr,
		Start: func(ctx context.Context) (w *conn.Conn, err error) {
			if !listOnly {
				m.jobs.preempt(t.Entry.Key)
			}
			err = failure.Recover(m.jobs.stderr, func() (err error) {
				w, err = m.start(ctx, p)
				if p.recordStart(ctx, m.Config().Connects, c.Agent, err); err != nil {
					return err
				}
				m.watchEnd(w)
				if shared {
					w, err = m.sharing.admit(w, t)
				}
				return err
			})
			return w, err
		},
		Trial: func(ctx context.Context, u *profile.Upstream) error {
			next, err := m.resolve(&c, m.Config(), newEntry(u))
			switch {
			case !u.VisibleTo(c.Context, c.Project):
				return nil
			case err != nil && c.Context == nil && failure.Classify(err, "", failure.ServerError).Class == failure.UnsetVariable:
				return err // HTTP and bridge callers have no way to bring it
			case err != nil:
				return nil //nolint:nilerr // the next caller may bring what this one lacks
			}
			return m.trial(ctx, t.plan(&c, shared, client), next.plan(&c, shared && u.Qualifier != nil, client))
		},
	}
}

// trial says why a changed entry does not start. A server that takes a lock or
// a port cannot start beside its running worker, so a failure counts only if
// the entry that is known to work does start. With no room, the entry goes untried.
func (m *Manager) trial(ctx context.Context, working, changed plan) error {
	err := m.jobs.startPreemptible(working.Entry.Key, "trial", func(job context.Context) error {
		job, cancel := context.WithCancel(job)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		return pool.RunTrial(job, m.Pool, changed.trialSpec(pool.Reload, 1), func(job context.Context, room *pool.Trial) error {
			err := m.startAndStop(job, room, changed)
			if errors.As(err, new(*auth.LoginError)) { // the entry is sound, and a login counts only for the one in force
				return nil
			}
			if errors.As(err, new(*conn.StartError)) && errors.As(m.startAndStop(job, room, working), new(*conn.StartError)) {
				return nil
			}
			return err
		})
	}).wait(ctx)
	if gaveWay(err) {
		return nil
	}
	return err
}

func gaveWay(err error) bool { return errors.Is(err, errPreempted) || errors.Is(err, pool.ErrFull) }

func (p plan) trialSpec(purpose pool.Purpose, instances int) pool.TrialSpec {
	return pool.TrialSpec{Upstream: p.Entry.Key, Directory: p.launch.Dir, Purpose: purpose, Instances: instances}
}

// startIn starts a server that serves no session, in the room that the pool has made for it.
func (m *Manager) startIn(ctx context.Context, room *pool.Trial, p plan) (*conn.Conn, error) {
	return room.Start(func(dialed func(conn.Transport)) (*conn.Conn, error) {
		p.dialed = dialed
		return m.start(ctx, p)
	})
}

func (m *Manager) startAndStop(ctx context.Context, room *pool.Trial, p plan) error {
	w, err := m.startIn(ctx, room, p)
	if err == nil {
		w.Stop()
	}
	return err
}

// watchEnd has lists compared again when a worker ends that had changed its own, since those changes end with it.
func (m *Manager) watchEnd(w *conn.Conn) {
	context.AfterFunc(w.Life(), func() {
		for kind, fresh := range w.Lists.Fresh() {
			if list, stale := w.Lists.Known(mcp.Kind(kind)); stale || list != nil && (fresh == nil || list.Digest != fresh.Digest) {
				m.listsChanged(w.Upstream())
				return
			}
		}
	})
}

func (m *Manager) catalogKey(p plan) (*catalog.Key, error) {
	program, files, err := m.launcher.Fingerprint(p.launch)
	if err != nil {
		return nil, err
	}
	key := &catalog.Key{
		Upstream: p.Entry.Key, Process: p.Entry.Process, Identity: p.launch.Identity, Portable: p.launch.Portable,
		Executable: program, Files: files, Client: p.client.Name(), Era: p.client.Era(), Capabilities: p.client.Capabilities.With(), Secrets: p.secrets(),
	}
	return key, p.pinKey(key)
}

// firstEra returns the era in which to open a server: the profile's, else the one that it spoke before, else the client's.
func (m *Manager) firstEra(p plan, key *catalog.Key) mcp.Era {
	if p.Entry.Protocol != profile.ProtocolAuto {
		return mcp.Era(p.Entry.Protocol)
	}
	return cmp.Or(m.catalog.Era(key), p.client.Era())
}

// start starts a server, and corrects the catalog with what it reports.
func (m *Manager) start(ctx context.Context, p plan) (*conn.Conn, error) {
	key, err := m.catalogKey(p)
	if err != nil {
		return nil, err
	}
	u := p.Entry
	launch, _ := p.held()
	dial := func(log io.Writer) (conn.Transport, error) {
		transport, err := m.launcher.Dial(u.Upstream, launch, log)
		if err == nil && p.dialed != nil {
			p.dialed(transport)
		}
		return transport, err
	}
	spec := &conn.Spec{
		Upstream: u.Key, Dial: dial,
		Secrets: key.Secrets, Client: p.client, Era: m.firstEra(p, key), Detect: u.Protocol == profile.ProtocolAuto,
		Shared: p.shared, Parallel: u.Parallel, Roots: p.Roots, Timeout: u.StartupTimeout, Log: m.Pool.Log(u.Key), Output: p.output,
	}
	if p.patient {
		spec.Timeout = longestStart
	}
	dropIfChanged := m.packages.watch(p.Target)
	w, err := conn.Start(ctx, spec)
	version := dropIfChanged()
	if errors.Is(err, conn.ErrLegacy) {
		m.catalog.SetEra(key, mcp.Legacy)
	}
	if err != nil {
		return nil, err
	}
	if w.Hello.Era != spec.Era {
		m.catalog.SetEra(key, w.Hello.Era)
	}
	m.pins.started(p, w, version)
	_, filesAfter, _ := m.launcher.Fingerprint(p.launch) // if the program has gone, no key will match
	if u.NoCache || m.catalog.Put(key, filesAfter, w.Hello, w.Lists.Fresh()) {
		m.listsChanged(u.Key)
		if !p.shared && u.Qualifier != nil {
			m.sharing.reconsider(w, p.Target)
		}
	}
	return w, nil
}

// refresh renews an old entry of the catalog in the background, once, at a time
// when the upstream has no worker to disturb. Refreshes take turns, because
// entries age together.
func (m *Manager) refresh(key *catalog.Key, p plan) {
	name := m.catalog.Name(key)
	if m.refreshed.within(name, catalog.MaxAge) {
		return
	}
	m.jobs.startPreemptible(key.Upstream, name, func(ctx context.Context) error {
		select {
		case m.refreshing <- struct{}{}:
			defer func() { <-m.refreshing }()
		case <-ctx.Done():
			return nil
		}
		// While it waited, a reload may have changed the upstream, or a call renewed the entry.
		u, e := m.Config().Entry(key.Upstream), m.catalog.Get(key)
		if u == nil || u.Process != p.Entry.Process || e != nil && time.Since(e.Stored) <= catalog.MaxAge || m.Pool.InUse(key.Upstream) {
			return nil
		}
		err := pool.RunTrial(ctx, m.Pool, p.trialSpec(pool.Refresh, 1), func(ctx context.Context, room *pool.Trial) error {
			return m.startAndStop(ctx, room, p)
		})
		if !gaveWay(err) { // after a failure, the old entry stands
			m.refreshed.mark(name)
		}
		return nil
	})
}
