package upstream

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"sluice/internal/connectlog"
	"sluice/internal/failure"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/upstream/pool"
)

// Settings is what a manager serves. A reload or `daemon start` replaces it whole.
type Settings struct {
	Profile *profile.Profile
	Pins    pin.Lock
	// Context is for callers that bring none.
	Context profile.Context
	// Strict refuses an upstream that asks to be shared and fails its checks.
	Strict bool
	// Connects keeps why a server did not start, and what it printed.
	Connects connectlog.Log
}

// Config is Settings with the upstreams indexed. It is never changed.
type Config struct {
	Settings
	entries map[string]*Entry
	secrets *secret.Store
}

// Entry is an upstream of the profile. A reload that leaves it alone keeps the same pointer.
type Entry struct {
	*profile.Upstream
	// Process is a digest of the fields whose change needs a new worker.
	Process [32]byte
	// Pin is nil unless the upstream is pinned.
	Pin *pin.Pin

	secrets []string // the names that it refers to
}

func newEntry(u *profile.Upstream) *Entry {
	return &Entry{Upstream: u, Process: u.ProcessDigest(), secrets: u.Secrets()}
}

// WithPassEnv returns the entry as it would be with another `pass_env`.
func (e *Entry) WithPassEnv(names []string) *Entry {
	u := *e.Upstream
	u.PassEnv = names
	changed := newEntry(&u)
	changed.Pin = e.Pin
	return changed
}

// Guarded reports whether any of the upstream's tools may be refused.
func (e *Entry) Guarded() bool { return e.Pin != nil || e.Policy.Restricts() }

// JudgesListings reports whether a refusal may depend on how the server lists the tool.
func (e *Entry) JudgesListings() bool { return e.Pin != nil || e.Policy.NeedsHints() }

// LockFault says why the upstream is not served if its lock file cannot be used, and is otherwise nil.
func (e *Entry) LockFault() error {
	if e.Pin == nil || e.Pin.Fault == nil {
		return nil
	}
	return failure.StartFailed.Errorf("upstream %s is withheld, since %v", e.Key, e.Pin.Fault)
}

func newConfig(s Settings, old *Config) *Config {
	c := &Config{Settings: s, entries: map[string]*Entry{}, secrets: old.secrets}
	for _, u := range s.Profile.Upstreams {
		e, pinned := old.entries[u.Key], s.Pins.Of(s.Profile, u)
		if was := old.pinOf(u.Key); was.Equal(pinned) {
			pinned = was // so that pointers tell whether a pin has changed
		}
		if e == nil || e.Pin != pinned || !reflect.DeepEqual(e.Upstream, u) {
			e = newEntry(u)
			e.Pin = pinned
		}
		c.entries[u.Key] = e
	}
	return c
}

// Entry returns the upstream with that key, or nil.
func (c *Config) Entry(key string) *Entry { return c.entries[key] }

func (c *Config) pinOf(key string) *pin.Pin {
	if e := c.entries[key]; e != nil {
		return e.Pin
	}
	return nil
}

// secretsOf returns the secrets that an entry refers to, and the snapshot that
// they are from. For an entry without any it reads nothing, and both are nil.
func (c *Config) secretsOf(e *Entry) (values profile.Secrets, from *secret.Snapshot, err error) {
	if len(e.secrets) == 0 {
		return nil, nil, nil
	}
	if from, err = c.secrets.Read(); err == nil {
		values, err = from.Values(e.secrets...)
	}
	if err != nil {
		return nil, nil, failure.Classify(err, e.Key, failure.StartFailed)
	}
	return values, from, nil
}

// Prepare tries the changed entry of each upstream that is in use, so that a
// profile in which one no longer starts can be refused.
func (m *Manager) Prepare(ctx context.Context, next *profile.Profile) error {
	current := m.Config()
	failures := make([]error, len(next.Upstreams))
	var wg sync.WaitGroup
	for i, u := range next.Upstreams {
		old := current.Entry(u.Key)
		if want, active := m.Pool.Active(u.Key); active && !u.Disabled && old != nil && old.Process != u.ProcessDigest() {
			wg.Go(func() {
				if err := want.Trial(ctx, u); err != nil {
					failures[i] = fmt.Errorf("upstream %s is in use, and does not start as it is now written: %w", u.Key, err)
				}
			})
		}
	}
	wg.Wait()
	return errors.Join(failures...)
}

// Apply switches to new settings. Calls in flight finish on the workers that have them.
func (m *Manager) Apply(s Settings) {
	m.Pool.Configure(s.Profile) // first, so that it knows every upstream that a request can name
	old := m.Config()
	next := newConfig(s, old)
	m.config.Store(next)
	m.pins.apply(old, next)
	m.jobs.cancel(pool.ErrStopped, func(j *job) bool {
		e := next.Entry(j.upstream)
		return e == nil || e.Disabled
	})
	if s.Strict != old.Strict || !reflect.DeepEqual(s.Context, old.Context) {
		m.listsChanged("")
	}
	for _, config := range []*Config{old, next} {
		for key := range config.entries {
			if old.Entry(key) != next.Entry(key) {
				m.listsChanged(key)
			}
		}
	}
}
