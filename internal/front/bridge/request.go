package bridge

import (
	"context"
	"errors"
	"log"
	"runtime/debug"
	"strings"
	"time"

	"sluice/internal/control"
	"sluice/internal/sys/nofollow"
	"sluice/internal/sys/platform"
)

// What one bridge has in flight at most.
const (
	maxRunning      = 512
	maxRunningBytes = 4 * maxRequestBytes
)

// clientCheckEvery is how often a running request checks that its client still waits.
const clientCheckEvery = 50 * time.Millisecond

// shortageWait is how long an answer waits for a free descriptor.
const shortageWait = 10 * time.Second

// take claims one file of requests/, and starts or refuses it. Only the loop
// calls it, so it must not wait for anything.
func (s *Server) take(name string) {
	select {
	case <-s.closing:
		return
	default:
	}
	// A request that reuses a name waits until the earlier one is answered.
	if !strings.HasSuffix(name, messageSuffix) || s.isRunning(name) {
		return
	}
	root := s.directory.root
	// The move comes first, so that no daemon ever runs the request again.
	if err := root.Move(requests, name, taken, name); err != nil {
		if !root.Has(requests, name) || !root.Has(taken, name) {
			return // withdrawn, taken already, or a folder is missing until the next repair
		}
		// Something of another type has its name.
		if quarantine(root, taken, name); root.Move(requests, name, taken, name) != nil {
			return
		}
	}
	f, err := root.OpenIn(taken, name)
	if err != nil {
		s.reject(name, control.Errorf(control.KindUsage, "cannot read the request: %v", err))
		return
	}
	switch size := f.Size; {
	case len(name) > maxNameBytes:
		s.reject(name, control.Errorf(control.KindUsage, "the request's file name has %d bytes, and the limit is %d", len(name), maxNameBytes))
	case size > maxRequestBytes:
		s.reject(name, tooLarge(size))
	case !s.enter(name, size):
		s.answer(name, refusal(control.Errorf(control.KindFailed,
			"the bridge is at its limit of %d requests or %d MiB in flight, so nothing was done; try again", maxRunning, maxRunningBytes>>20)))
	default:
		s.inFlight.Go(func() {
			defer s.leave(name)
			defer f.Close()
			s.run(name, f)
		})
		return
	}
	f.Close()
}

func (s *Server) enter(name string, size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) >= maxRunning || s.bytes+size > maxRunningBytes {
		return false
	}
	s.running[name] = size
	s.bytes += size
	return true
}

func (s *Server) leave(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes -= s.running[name]
	delete(s.running, name)
}

func (s *Server) isRunning(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.running[name]
	return ok
}

func (s *Server) run(name string, f *nofollow.File) {
	gone := func() bool { return isHeld(name) && !f.Locked() }
	data, err := f.Read()
	if err != nil {
		s.reject(name, control.Errorf(control.KindUsage, "cannot read the request: %v", err))
		return
	}
	req, malformed := decodeRequest(data)
	if malformed != nil {
		s.reject(name, malformed)
		return
	}
	if refused := validate(req); refused != nil {
		s.answer(name, refusal(refused))
		return
	}
	if !gone() {
		if resp := s.callHandler(name, req, gone); !gone() {
			s.answer(name, resp)
			return
		}
	}
	_ = s.directory.use(func(root nofollow.Dir) error { return root.Remove(taken, name) })
}

// callHandler runs the handler, and cancels it if the client has gone.
func (s *Server) callHandler(name string, req *control.Request, gone func() bool) *control.Response {
	n := &notice{directory: s.directory, name: name + noticeSuffix}
	defer n.remove()
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), noticeKey{}, n))
	defer cancel()
	answered := make(chan *control.Response, 1)
	go func() {
		var resp *control.Response
		defer func() {
			if recover() != nil { // its value may hold arguments
				log.Printf("panic while serving a bridge request:\n%s", debug.Stack())
			}
			if resp == nil {
				resp = refusal(control.Errorf(control.KindFailed, "the daemon hit a bug while serving this request, so its outcome is unknown"))
			}
			answered <- resp
		}()
		resp = s.handler(ctx, req)
	}()
	check := time.NewTicker(clientCheckEvery)
	defer check.Stop()
	for {
		select {
		case resp := <-answered:
			return resp
		case <-check.C:
			if gone() {
				cancel()
				return <-answered
			}
		}
	}
}

// answer publishes a response. A held request stays in taken/ until its client
// removes it, as its lock is what keeps the response from being swept.
func (s *Server) answer(name string, resp *control.Response) {
	_ = s.directory.use(func(root nofollow.Dir) error {
		if err := respond(root, name, resp); err != nil || !isHeld(name) {
			return root.Remove(taken, name)
		}
		return nil
	})
}

// reject answers a file that is not a request, and keeps it as evidence.
func (s *Server) reject(name string, why *control.Error) {
	_ = s.directory.use(func(root nofollow.Dir) error {
		defer quarantine(root, taken, name)
		return respond(root, name, refusal(why))
	})
}

// respond falls back on a short error, which a full disk may still have room for.
func respond(root nofollow.Dir, name string, resp *control.Response) error {
	err := publish(root, name, resp)
	for begun := time.Now(); platform.OutOfDescriptors(err) && time.Since(begun) < shortageWait; err = publish(root, name, resp) {
		time.Sleep(clientCheckEvery)
	}
	if err != nil {
		return publish(root, name, refusal(control.Errorf(control.KindFailed, "the request was served, but its answer could not be written to the bridge: %v", err)))
	}
	return nil
}

func publish(root nofollow.Dir, name string, resp *control.Response) error {
	parts, err := encodeResponse(*resp)
	if err != nil {
		return errors.New("it is not valid JSON")
	}
	return root.In(responses, func(d nofollow.Dir) error {
		f, err := d.Publish(name, false, parts...)
		if err == nil {
			f.Close()
		}
		return err
	})
}
