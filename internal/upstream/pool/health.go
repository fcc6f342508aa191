package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/profile"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

const (
	firstBackOff = 500 * time.Millisecond
	maxBackOff   = 30 * time.Second
	// A crash this soon after the start counts as a start that failed.
	earlyCrash  = 10 * time.Second
	crashMemory = time.Hour
	maxBackOffs = 4096
)

// upstream is what the pool knows of one entry of the profile.
type upstream struct {
	entry   *profile.Upstream
	process [32]byte
	log     conn.Tail
	memory  uint64 // of its last worker, just before that was stopped
	health
	counters
}

// health is forgotten by `restart`, and by a change to the entry.
type health struct {
	// backOffs has failed starts by Want.Environment, and early crashes by Key,
	// so that one session's crashes do not hold up another.
	backOffs   map[Key]backOff
	faults     int         // timeouts and lost calls in a row, while shared
	crashTimes []time.Time // of shared workers
	degraded   bool
}

type backOff struct {
	count int
	until time.Time
	cause error
}

func (u *upstream) idleTimeout() time.Duration {
	return cmp.Or(u.entry.IdleTimeout, profile.DefaultIdleTimeout)
}

// startKey is where failed starts are counted.
func startKey(environment [32]byte, listOnly bool) Key {
	if listOnly {
		return Key{Identity: environment, Owner: "list"}
	}
	return Key{Identity: environment}
}

// backingOff never holds back a remote server, which costs no process to try, and should work as soon as the network does.
func (u *upstream) backingOff(want Want) error {
	if u.entry.Remote != nil {
		return nil
	}
	for _, key := range []Key{startKey(want.Environment, false), startKey(want.Environment, want.ListOnly), want.Key} {
		b := u.backOffs[key]
		if wait := time.Until(b.until); wait > 0 {
			return fmt.Errorf("after %d failures in a row it is not started again for %v, or until `sluice restart %s`: %w",
				b.count, wait.Round(100*time.Millisecond), want.Upstream, b.cause)
		}
	}
	return nil
}

// failed lets a first failure be tried again at once.
func (u *upstream) failed(key Key, cause error) {
	if u.backOffs == nil || len(u.backOffs) >= maxBackOffs {
		u.backOffs = map[Key]backOff{}
	}
	b := u.backOffs[key]
	if b.count, b.cause = b.count+1, cause; b.count > 1 {
		b.until = time.Now().Add(min(firstBackOff<<min(b.count-2, 10), maxBackOff))
	}
	u.backOffs[key] = b
}

func (u *upstream) succeeded(environment [32]byte, took time.Duration) {
	delete(u.backOffs, startKey(environment, false))
	delete(u.backOffs, startKey(environment, true))
	u.startups.add(took)
}

func (u *upstream) crashed(w *worker) {
	u.crashes++
	if w.Process != u.process {
		return
	}
	if time.Since(w.started) < earlyCrash {
		u.failed(w.Key, errors.New("the server keeps ending soon after its start"))
	}
	if w.Owner == "" {
		u.crashTimes = append(slices.DeleteFunc(u.crashTimes, func(t time.Time) bool { return time.Since(t) > crashMemory }), time.Now())
		u.degraded = u.degraded || len(u.crashTimes) >= u.entry.CrashThreshold
	}
}

// Answered records that the server replied, be it with an error.
func (l *Lease) Answered() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	up := l.worker.up
	delete(up.backOffs, l.worker.Key)
	if l.worker.faults = 0; l.worker.Owner == "" {
		up.faults = 0
	}
}

// Faulted records a timeout or a lost call. Enough in a row degrade a shared
// upstream, or have a private worker checked.
func (l *Lease) Faulted() {
	p, w := l.pool, l.worker
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.faults++; w.Owner != "" && w.faults%w.up.entry.FailureThreshold == 0 && !w.stopping {
		timeout := cmp.Or(w.up.entry.CallTimeout, w.up.entry.StartupTimeout)
		p.tasks.Go(func() { p.replaceIfUnresponsive(w, timeout) })
	}
	if w.Owner != "" || w.Process != w.up.process || w.stopping && !w.conn.Crashed() {
		return
	}
	if w.up.faults++; w.up.faults >= w.up.entry.FailureThreshold {
		w.up.degraded = true
	}
	if w.up.degraded {
		for other := range p.workers {
			if other.up == w.up && other.Owner == "" {
				p.retire(other)
			}
		}
	}
}

// replaceIfUnresponsive spares a worker that still answers, as it may hold its session's state.
func (p *Pool) replaceIfUnresponsive(w *worker, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if _, err := w.conn.Request(ctx, mcp.Tools.Method()); errors.Is(err, context.DeadlineExceeded) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if w.faults > 0 {
			p.retire(w)
		}
	}
}

// Degraded reports whether a shared upstream has fallen back to private workers.
func (p *Pool) Degraded(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	up := p.upstreams[key]
	return up != nil && up.degraded
}

// Log returns what the workers of an upstream print.
func (p *Pool) Log(key string) *conn.Tail {
	p.mu.Lock()
	defer p.mu.Unlock()
	if up := p.upstreams[key]; up != nil {
		return &up.log
	}
	return new(conn.Tail)
}
