package pool

import (
	"context"
	"time"

	"sluice/internal/upstream/conn"
)

// Purpose says why Sluice runs a server for itself.
type Purpose string

// The purposes differ in what they may stop to make room.
const (
	// Qualification stands in for a call, and may stop what a call may.
	Qualification Purpose = "qualification"
	// Reload may stop only idle workers of other upstreams, since the edit may yet be refused.
	Reload Purpose = "reload"
	// Refresh stops nothing, and gives way to any call.
	Refresh Purpose = "refresh"
)

// TrialSpec describes a Trial.
type TrialSpec struct {
	Upstream, Directory string
	Purpose             Purpose
	// Instances is the most that run at once. If max_workers is lower, the trial has the pool to itself.
	Instances int
}

// Trial is room in the pool for instances of a server that serve no session.
type Trial struct {
	TrialSpec
	pool      *Pool
	cancel    context.CancelCauseFunc
	slots     int
	instances map[*instance]struct{} // guarded by the pool's lock
}

type instance struct {
	transport conn.Transport // nil until it has a process
	ready     bool
}

// RunTrial makes room and runs work, which must stop all that it starts. It
// returns ErrFull if there is no room, and work's ctx ends with that if it must give way.
func RunTrial(ctx context.Context, p *Pool, spec TrialSpec, work func(context.Context, *Trial) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &Trial{TrialSpec: spec, pool: p, cancel: cancel, instances: map[*instance]struct{}{}}
	begun := time.Now()
	leaving, err := awaitRoom(ctx, func() ([]*worker, error) { return t.reserve(time.Since(begun)) })
	if err != nil {
		return err
	}
	defer t.update(func() {
		delete(p.trials, t)
		for _, w := range leaving {
			w.replaced = false // if it has not gone yet, it counts again
		}
	})
	for _, w := range leaving {
		select {
		case <-w.gone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return work(ctx, t)
}

// reserve takes all of the trial's slots or none.
func (t *Trial) reserve(waited time.Duration) (leaving []*worker, err error) {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrStopped
	}
	t.slots = min(t.Instances, p.profile.MaxWorkers)
	leaving, ok := findRoom(p, t.slots, t.mayStop)
	switch {
	case ok:
	case t.Purpose != Refresh && len(p.trials) > 0:
		return nil, errWait
	case t.Purpose == Qualification && waited < clearWait && p.starting():
		return nil, errWait // a worker that starts for a list is soon idle
	default:
		return nil, errFull(p)
	}
	for _, w := range leaving {
		replace(p, w)
	}
	p.trials[t] = struct{}{}
	return leaving, nil
}

func (t *Trial) mayStop(w *worker) bool {
	switch loss := w.loss(); t.Purpose {
	case Qualification:
		return loss < lossCall
	case Reload:
		return loss == lossNone || loss == lossIdle && w.Upstream != t.Upstream
	default:
		return loss == lossNone
	}
}

// Start runs start, which tells dialed of each process, and has `ps` show the instance until it ends.
func (t *Trial) Start(start func(dialed func(conn.Transport)) (*conn.Conn, error)) (*conn.Conn, error) {
	i := new(instance)
	remove := func() { t.update(func() { delete(t.instances, i) }) }
	t.update(func() { t.instances[i] = struct{}{} })
	c, err := start(func(transport conn.Transport) { t.update(func() { i.transport = transport }) })
	if err != nil {
		remove()
		return nil, err
	}
	t.update(func() { i.ready = true })
	context.AfterFunc(c.Life(), remove)
	return c, nil
}

func (t *Trial) update(change func()) {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	change()
	t.pool.markChanged()
}
