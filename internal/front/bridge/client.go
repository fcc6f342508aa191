package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/internal/control"
	"sluice/internal/sys/nofollow"
	"sluice/internal/sys/platform"
)

var (
	// ErrNoDaemon means that no daemon serves the bridge. Nothing was done.
	ErrNoDaemon = errors.New("no daemon serves the bridge")
	// ErrLost means that a daemon took the request, and will never answer it.
	ErrLost = errors.New("the daemon or its bridge went away before it answered, so the outcome is unknown and the request was not sent again")
)

const (
	// repairTimeout is how long to wait for a daemon to recreate a bridge's missing files.
	// A daemon that exits leaves them in place, so that case causes no wait.
	repairTimeout = 250 * time.Millisecond
	stopTimeout   = 10 * time.Second
)

// Do sends a request once, and returns its answer. Cancelling ctx, or ending
// the process, cancels the request. After a stop, it waits for the bridge to close.
// If the request has to wait for a person, notify is told so, unless it is nil.
func Do(ctx context.Context, dir string, req *control.Request, notify func(string)) (*control.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := json.Marshal(req, control.Verbatim())
	if err != nil {
		return nil, err
	}
	return deliver(ctx, dir, data, req, notify)
}

// errReplaced means that a request was withdrawn from a daemon that has made way for another.
var errReplaced = fmt.Errorf("%w", ErrNoDaemon)

func deliver(ctx context.Context, dir string, data []byte, req *control.Request, notify func(string)) (*control.Response, error) {
	if len(data) > maxRequestBytes {
		return nil, tooLarge(int64(len(data)))
	}
	x, err := sendWhenServed(ctx, dir, data)
	if err != nil {
		return nil, err
	}
	defer x.close()
	x.notify = notify
	resp, err := x.awaitWatching(ctx, dir, req)
	if errors.Is(err, errReplaced) {
		return deliver(ctx, dir, data, req, notify)
	}
	if err == nil && req.Op == control.OpStop && resp.Error == nil {
		for begun := time.Now(); err == nil && x.lock.Locked() && time.Since(begun) < stopTimeout; {
			err = pause(ctx, begun)
		}
	}
	return resp, err
}

// sendWhenServed waits for a bridge that is being repaired, or whose daemon is being replaced.
func sendWhenServed(ctx context.Context, dir string, data []byte) (*exchange, error) {
	begun, expected := time.Now(), false
	for {
		x, err := send(dir, data)
		missing := nofollow.IsMissing(err)
		if err == nil {
			return x, nil
		} else if !missing && !errors.Is(err, ErrNoDaemon) {
			return nil, fmt.Errorf("cannot use the bridge %s: %w; it must be in a directory that this sandbox can write to", dir, err)
		}
		// One more try follows the end of a restart, as the new daemon may have come since this one.
		wasExpected := expected
		expected = restarting(dir) && time.Since(begun) < restartTimeout
		if !expected && !wasExpected && (!missing || time.Since(begun) > repairTimeout) {
			return nil, ErrNoDaemon
		}
		if err := pause(ctx, begun); err != nil {
			return nil, err
		}
	}
}

// exchange is one request in flight.
type exchange struct {
	root          nofollow.Dir
	lock, request *nofollow.File
	name          string
	finishing     atomic.Bool  // its daemon takes no more requests, and so no pings
	notify        func(string) // nil once the notice has been shown
}

func send(dir string, data []byte) (*exchange, error) {
	root, err := nofollow.OpenDir(dir)
	if err != nil {
		return nil, err
	}
	x := &exchange{root: root, name: nofollow.UniqueName() + heldSuffix}
	if x.lock, err = x.root.Open(lockFile, os.O_RDONLY); err == nil && !x.lock.Locked() {
		err = ErrNoDaemon
	}
	if err == nil {
		err = x.root.In(requests, func(d nofollow.Dir) (err error) {
			x.request, err = d.Publish(x.name, true, data)
			return err
		})
	}
	if err != nil {
		x.close()
		return nil, err
	}
	return x, nil
}

func (x *exchange) close() {
	if x.request != nil {
		// This is the order in which the daemon moves the file, so it cannot be missed.
		for _, sub := range [...]string{requests, taken, responses} {
			_ = x.root.Remove(sub, x.name)
		}
		x.request.Close()
	}
	if x.lock != nil {
		x.lock.Close()
	}
	x.root.Close()
}

// awaitWatching is await, but gives up on a daemon that does not answer pings either.
func (x *exchange) awaitWatching(ctx context.Context, dir string, req *control.Request) (*control.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait() // so that a ping under way removes its files
	defer cancel(nil)
	resp, err := x.await(ctx, func() {
		watching.Go(func() {
			cancel(control.Watch(ctx, req.Timeout(), func(ctx context.Context) bool { return !x.finishing.Load() && ping(ctx, dir) }))
		})
	})
	if !errors.Is(err, context.Canceled) || !errors.Is(context.Cause(ctx), control.ErrFrozen) {
		return resp, err
	}
	fate := "the outcome is unknown"
	if x.root.Remove(requests, x.name) == nil || req.Op != control.OpCall {
		fate = "nothing was done"
	}
	return nil, fmt.Errorf("%w, and %s; on the host, `sluice daemon restart` replaces it", control.ErrFrozen, fate)
}

func ping(ctx context.Context, dir string) bool {
	x, err := send(dir, fmt.Appendf(nil, `{"version":%d,"op":%q}`, control.Version, control.OpPing))
	if err != nil {
		return false
	}
	defer x.close()
	_, err = x.await(ctx, nil)
	return err == nil
}

// await calls slow, unless it is nil, once the answer is late. It polls, because
// to close an inotify descriptor, even by exiting, takes longer than a whole warm call.
func (x *exchange) await(ctx context.Context, slow func()) (*control.Response, error) {
	for begun := time.Now(); ; {
		if err := pause(ctx, begun); err != nil {
			return nil, err
		}
		if slow != nil && time.Since(begun) > control.WatchStep {
			slow()
			slow = nil
		}
		// This check comes first, because a daemon writes the answer before it releases the request.
		var lost error
		if time.Since(begun) > 2*time.Millisecond {
			lost = x.check()
			x.showNotice()
		}
		f, err := x.root.OpenIn(responses, x.name)
		switch {
		case err == nil:
			defer f.Close()
			return readResponse(f)
		case !nofollow.IsMissing(err):
			return nil, fmt.Errorf("cannot read the daemon's answer, so the outcome is unknown: %w", err)
		case lost != nil:
			return nil, lost
		}
	}
}

// check returns an error once no answer is still to come.
func (x *exchange) check() error {
	served := x.lock.Locked()
	current, err := x.root.Stat(lockFile)
	replaced := err == nil && current.ID != x.lock.ID || nofollow.IsMissing(err) && x.root.Has(".", restartingFile)
	_, err = x.root.Stat(closingFile)
	closing := err == nil
	if (closing || !served) && x.root.Remove(requests, x.name) == nil {
		if replaced {
			return errReplaced
		}
		return ErrNoDaemon
	}
	if !served && replaced { // the next daemon may have taken the request
		if lock, err := x.root.Open(lockFile, os.O_RDONLY); err == nil {
			x.lock.Close()
			x.lock, served, replaced = lock, lock.Locked(), false
		}
	}
	x.finishing.Store(closing || replaced)
	if served && (x.root.Has(requests, x.name) || x.root.Has(taken, x.name)) {
		return nil
	}
	return ErrLost
}

func (x *exchange) showNotice() {
	if x.notify == nil {
		return
	}
	f, err := x.root.OpenIn(responses, x.name+noticeSuffix)
	if err != nil {
		return
	}
	defer f.Close()
	if resp, err := readResponse(f); err == nil {
		x.notify(resp.Progress)
	}
	x.notify = nil
}

func readResponse(f *nofollow.File) (*control.Response, error) {
	data, err := f.Read()
	if err != nil {
		return nil, fmt.Errorf("cannot read the daemon's answer, so the outcome is unknown: %w", err)
	}
	var resp control.Response
	if err := json.Unmarshal(data, &resp, control.Verbatim()); err != nil {
		return nil, errors.New("the answer in the bridge is not a Sluice message, so the outcome is unknown")
	}
	return &resp, nil
}

// pause sleeps for a small part of the time waited so far, so that polling adds
// little to a quick call and costs little in a slow one.
func pause(ctx context.Context, begun time.Time) error {
	platform.ShortSleep(min(time.Since(begun)/16+20*time.Microsecond, 20*time.Millisecond))
	return ctx.Err()
}
