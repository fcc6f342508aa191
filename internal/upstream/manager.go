// Package upstream owns the servers. Given an upstream and an owner, it gives a
// lease on a worker or a list, and starts, shares, qualifies and caches as that
// requires. It knows nothing of sessions.
package upstream

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/secret"
	"sluice/internal/sys/privfile"
	"sluice/internal/upstream/catalog"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/pool"
	"sluice/internal/upstream/qualify"
)

// Launcher opens the transports to servers.
type Launcher interface {
	// Fingerprint returns a text that changes whenever the server's program does,
	// and the files that its arguments name.
	Fingerprint(*profile.Launch) (program string, files catalog.Files, err error)
	// Dial starts or reaches a server, whose diagnostic output goes to log.
	Dial(u *profile.Upstream, launch *profile.Launch, log io.Writer) (conn.Transport, error)
	// Close is called when every transport has been closed.
	Close()
}

// Manager owns the servers of one profile.
type Manager struct {
	Pool *pool.Pool
	// Changes says when lists may differ from what clients were shown.
	Changes *jsonrpc.Mailbox[Change]

	config   atomic.Pointer[Config]
	launcher Launcher
	catalog  *catalog.Cache
	sharing  sharing
	packages packages
	pins     pins
	jobs     *jobs
	owners   sync.Map // each open *Owner
	emptyDir string   // where a server runs that must not run in a project

	slow       recent        // upstreams that a merged list went without
	refreshed  recent        // old entries of the catalog
	refreshing chan struct{} // holds a token while a refresh runs
}

// Change says that an upstream's lists may have changed, or any upstream's if Key
// is empty. If Before is set, a shared worker has changed its list of that Kind to After.
type Change struct {
	Key           string
	Kind          mcp.Kind
	Before, After *Listing
	// Unknown is set if the lists that clients have are void, and no newer ones have been read.
	Unknown bool
}

// NewManager returns a manager that keeps its cache and verdicts in state, and
// logs panics to stderr. It starts nothing.
func NewManager(s Settings, launcher Launcher, state paths.State, key privfile.Key, stderr io.Writer) *Manager {
	m := &Manager{
		Pool: pool.New(s.Profile), Changes: jsonrpc.NewMailbox[Change](), launcher: launcher,
		catalog: catalog.Open(state.Catalog, key), jobs: newJobs(stderr), emptyDir: state.Work, refreshing: make(chan struct{}, 1),
	}
	m.sharing.manager, m.sharing.verdicts = m, qualify.NewStore(state.Verdicts, key)
	m.packages.manager, m.pins.manager = m, m
	m.pins.seen = pin.Store{Dir: state.Seen, Key: key}
	m.packages.launcher, _ = launcher.(PackageLauncher)
	m.config.Store(newConfig(s, &Config{secrets: secret.Open(state.Secrets)}))
	return m
}

// Config returns what the manager serves now.
func (m *Manager) Config() *Config { return m.config.Load() }

// Open returns an Owner. The listener is attached to each worker that it leases.
func (m *Manager) Open(c Caller, listener conn.Listener) *Owner {
	o := &Owner{Caller: c, manager: m, listener: listener, bindings: map[string]*Binding{}}
	o.life, o.end = context.WithCancel(context.Background())
	m.owners.Store(o, nil)
	return o
}

// Qualify tests an upstream of config against q, as it would run for a caller with that context.
func (m *Manager) Qualify(ctx context.Context, config *Config, e *Entry, caller *profile.Context, q *profile.Qualifier) control.Verdict {
	var launch *profile.Launch
	secrets, _, err := config.secretsOf(e)
	if err == nil {
		launch, err = e.Launch(caller, config.Context, secrets, "")
	}
	if err != nil {
		return control.Verdict{Upstream: e.Key, Checks: []control.Check{{Name: "its variables are set", Detail: err.Error()}}}
	}
	verdict, err := m.sharing.qualify(ctx, &Target{Entry: e, config: config, launch: launch}, q)
	if err != nil && verdict.Checks == nil { // otherwise the checks say why
		return control.Verdict{Upstream: e.Key, Checks: []control.Check{{Name: "two instances start", Detail: err.Error()}}}
	}
	return verdict
}

// Problems names the upstreams that ask to be shared and are not, and what pins withhold.
func (m *Manager) Problems() []string { return append(m.sharing.problems(), m.pins.problems()...) }

// DropCached forgets what the catalog has for an upstream, and has a floating version resolved again.
func (m *Manager) DropCached(key string) {
	m.packages.expire(key)
	m.catalog.Drop(key)
}

// PruneCache removes what the catalog no longer needs.
func (m *Manager) PruneCache() { m.catalog.Prune() }

// Restart stops an upstream's workers, or only those of the owners with that
// label, and forgets its failures. It returns their number once they have gone.
func (m *Manager) Restart(key, label string) int {
	m.jobs.cancel(pool.ErrStopped, func(j *job) bool { return j.upstream == key && label == "" })
	m.sharing.forgetFailures(key)
	m.slow.forget(key)
	m.packages.expire(key)
	return m.Pool.Restart(key, label)
}

// AccountChanged follows a login or a logout. The upstream's sessions and lists were those of the former account.
func (m *Manager) AccountChanged(key string) {
	if e := m.Config().Entry(key); e != nil {
		m.Pool.RetireIf(key, e.Process, func(*profile.Launch) bool { return true })
	}
	m.sharing.forgetFailures(key)
	m.catalog.Drop(key)
	m.Changes.Put(Change{Key: key, Unknown: true})
}

// Closed reports whether Close has been called.
func (m *Manager) Closed() bool { return m.jobs.life.Err() != nil }

// Close stops every server, and returns when all have gone.
func (m *Manager) Close() {
	m.jobs.stop(failure.ErrShutdown)
	m.Pool.Close()
	m.jobs.running.Wait()
	m.launcher.Close()
}

func (m *Manager) listsChanged(key string) { m.Changes.Put(Change{Key: key}) }

// sleep waits, and returns the cause if ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
