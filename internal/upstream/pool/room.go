package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// roomPoll is how often a start that waits for room looks again.
const roomPoll = 20 * time.Millisecond

// errWait means that there will soon be room.
var errWait = errors.New("a trial is in the way")

// loss says what stopping a worker to make room would cost.
type loss int

const (
	lossNone loss = iota // it is stopping anyway
	lossIdle             // it would stop after its idle timeout
	lossHeld             // a session wants it kept
	lossCall             // it is in use
)

func (w *worker) loss() loss {
	switch {
	case w.stopping:
		return lossNone
	case w.users > 0:
		return lossCall
	case w.conn == nil || w.held():
		return lossHeld
	}
	return lossIdle
}

// findRoom returns the workers that must go, of those that may, before n more processes start.
func findRoom(p *Pool, n int, may func(*worker) bool) (leaving []*worker, ok bool) {
	taken := 0
	for t := range p.trials {
		taken += t.slots
	}
	for w := range p.workers {
		if !w.replaced {
			if taken++; may(w) {
				leaving = append(leaving, w)
			}
		}
	}
	// If a reload has lowered the limit, each start still replaces only as many as it adds.
	lacking := min(max(taken+n-p.profile.MaxWorkers, 0), n)
	if len(leaving) < lacking {
		return nil, false
	}
	slices.SortFunc(leaving, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(a.loss(), b.loss()), a.idleSince.Compare(b.idleSince))
	})
	return leaving[:lacking], true
}

// makeRoom returns the worker that must have gone before another starts, if any.
// Trials are short, so it waits for them rather than fail or stop a worker that is held.
func makeRoom(p *Pool) (*worker, error) {
	leaving, ok := findRoom(p, 1, func(w *worker) bool { return w.loss() < lossCall })
	if ok && len(leaving) == 0 {
		return nil, nil
	}
	for t := range p.trials {
		if t.Purpose == Refresh {
			t.cancel(ErrFull)
			return nil, errWait
		}
	}
	switch {
	case len(p.trials) > 0 && (!ok || leaving[0].loss() == lossHeld):
		return nil, errWait
	case !ok:
		return nil, errFull(p)
	}
	replace(p, leaving[0])
	return leaving[0], nil
}

func replace(p *Pool, w *worker) {
	w.replaced = true
	p.stop(w)
}

func errFull(p *Pool) error {
	return fmt.Errorf("%w, and max_workers is %d; try again later, or raise it in the profile", ErrFull, p.profile.MaxWorkers)
}

// awaitRoom repeats try for as long as it returns errWait. The caller holds no room meanwhile, so no two can block each other.
func awaitRoom[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for {
		got, err := try()
		if !errors.Is(err, errWait) {
			return got, err
		}
		select {
		case <-time.After(roomPoll):
		case <-ctx.Done():
			return got, context.Cause(ctx)
		}
	}
}
