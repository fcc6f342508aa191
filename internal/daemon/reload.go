package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/lastgood"
	"sluice/internal/sys/tuning"
)

// catchUpTime is how long a command waits for the reload of an edit made just before it.
const catchUpTime = 2 * time.Second

// reloader reads the profile and its lock file again when they change.
type reloader struct {
	source   profile.Source
	running  context.Context
	apply    func(context.Context, *profile.Profile) error
	repin    func(pin.Lock)
	problems *problems
	stderr   *asyncWriter

	stamp    atomic.Pointer[stamp]         // of the file as last read, whether or not it was accepted
	pinStamp atomic.Pointer[stamp]         // of the lock file as last read
	catching atomic.Pointer[chan struct{}] // closed when the reload that catchUp started has ended

	mu   sync.Mutex // held across any change of the broker's settings, and guards the rest
	text []byte
	real string   // the path with its links resolved
	pins pin.Lock // those in force
}

// stamp identifies one version of a file.
type stamp struct {
	path string
	info os.FileInfo // nil if there is no file
}

func stampOf(path string) *stamp {
	info, _ := os.Stat(path) // nil with an error
	return &stamp{path, info}
}

func (r *reloader) changed() bool {
	return !r.source.Embedded() && (r.stamp.Load().outdated() || r.pinStamp.Load().outdated())
}

func (s *stamp) outdated() bool {
	was, now := s.info, stampOf(s.path).info
	if was == nil || now == nil {
		return (was == nil) != (now == nil)
	}
	return !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())
}

// load reads the profile for the first time. With salvage, it returns what can serve of a faulty one.
func (r *reloader) load(salvage bool) (p *profile.Profile, err error) {
	src := r.source
	r.stamp.Store(stampOf(src.Path))
	if src.Embedded() {
		return profile.Load(src)
	}
	r.pinStamp.Store(stampOf(pin.Path(src)))
	r.real, r.pins = src.Real, pin.Read(src)
	if r.text, err = profile.Read(src); err == nil {
		p, err = profile.Parse(src, r.text)
	}
	if err != nil && salvage {
		return lastgood.Salvage(src, r.text, err)
	}
	return p, err
}

// keepCopy saves the text that p came from. One with faulty entries counts too,
// or a later fallback would revive their older forms, and drop the others' newer policies.
func (r *reloader) keepCopy(p *profile.Profile) {
	if p.Damage != nil && p.Damage.Outdated {
		return
	}
	if err := lastgood.Save(p.Source, r.text); err != nil {
		r.stderr.logf("cannot keep a copy of the profile: %v", err)
	}
}

// catchUp reloads an edit that the watcher has not reported yet, so that the next command sees it.
func (r *reloader) catchUp() {
	if !r.changed() {
		return
	}
	done := make(chan struct{})
	if r.catching.CompareAndSwap(nil, &done) {
		go func() {
			_ = r.reload(false) // `status` reports it
			r.catching.Store(nil)
			close(done)
		}()
	}
	if running := r.catching.Load(); running != nil {
		select {
		case <-*running:
		case <-time.After(catchUpTime):
		}
	}
}

// reload reads the lock file and the profile again. A pin that is new holds at once, and one that has gone
// holds until the profile is accepted, so that no upstream is ever served without its pin in the middle of a rename.
func (r *reloader) reload(forced bool) error {
	if r.source.Embedded() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	src, err := profile.Locate(r.source.Path, "", os.Getenv)
	if err != nil { // reloadProfile reports it
		src = r.source
	}
	defer r.pinStamp.Store(stampOf(pin.Path(src)))
	pins := pin.Read(src)
	r.usePins(pins.Keeping(r.pins))
	err = r.reloadProfile(forced)
	if !r.problems.has("profile") {
		r.usePins(pins)
	}
	return err
}

func (r *reloader) usePins(pins pin.Lock) {
	if !pins.Same(r.pins) {
		r.pins = pins
		r.repin(pins)
	}
}

// reloadProfile does nothing if the text is the same, unless it is forced.
func (r *reloader) reloadProfile(forced bool) error {
	read := stampOf(r.source.Path)
	defer r.stamp.Store(read)
	var (
		text []byte
		next *profile.Profile
	)
	src, err := profile.Locate(r.source.Path, "", os.Getenv) // a link may lead elsewhere now
	if err == nil {
		text, err = profile.Read(src)
	}
	if !forced && src.Real == r.real && bytes.Equal(text, r.text) {
		return nil
	}
	defer tuning.HeavyWork()()
	if r.text, r.real = text, src.Real; err == nil {
		next, err = profile.Parse(src, text)
	}
	if err == nil {
		r.keepCopy(next) // even if this daemon cannot switch to it, the next would start with it
		ctx, cancel := r.untilEdited(read)
		defer cancel()
		err = r.apply(ctx, next)
	}
	if err != nil {
		err = fmt.Errorf("the profile was refused, and the last good one still serves: %w", err)
		r.stderr.logf("%v", err)
	} else {
		r.stderr.logf("reloaded profile %s", next.Name)
	}
	return r.problems.set("profile", err)
}

// untilEdited returns a context that ends at the next edit, so that a server
// which hangs during one reload does not delay the next.
func (r *reloader) untilEdited(read *stamp) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(r.running)
	go func() {
		for tick := time.Tick(settleTime); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if read.outdated() {
					cancel(errors.New("the profile was edited again meanwhile"))
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
