package daemon

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"sluice/internal/api"
	"sluice/internal/config"
	"sluice/internal/front/socket"
	"sluice/internal/places"
)

// takeOverTime bounds the wait for a background daemon to drain.
const takeOverTime = time.Minute

var errTaken = errors.New("another broker is running for this profile; `sluice status` shows it, and `sluice stop` stops it")

// seat is the lock and the socket that make a process the profile's one daemon.
type seat struct {
	run    places.Run
	lock   *flock.Flock
	socket os.FileInfo
}

func takeSeat(src config.Source) (*seat, error) {
	run, err := places.RunFiles(src)
	if err != nil {
		return nil, err
	}
	s := &seat{run: run}
	return s, s.acquire()
}

func (s *seat) acquire() error {
	if err := s.run.Prepare(); err != nil {
		return err
	}
	lock := flock.New(s.run.Lock)
	if ours, err := lock.TryLock(); err != nil {
		return err
	} else if !ours {
		return errTaken
	}
	if s.lock != nil {
		s.lock.Close()
	}
	s.lock = lock
	return nil
}

func (s *seat) listen(server *socket.Server) (err error) {
	if err = server.Listen(s.run.Socket); err == nil {
		s.socket, err = os.Lstat(s.run.Socket)
	}
	return err
}

func isStill(path string, was os.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && was != nil && os.SameFile(now, was)
}

// mend puts back a lock or a socket that was deleted. It returns errTaken if another daemon was quicker.
func (s *seat) mend(server *socket.Server) error {
	if held, _ := s.lock.Stat(); !isStill(s.run.Lock, held) { // nil with an error
		if err := s.acquire(); err != nil {
			return err
		}
	}
	if isStill(s.run.Socket, s.socket) {
		return nil
	}
	if err := s.run.Prepare(); err != nil {
		return err
	}
	return s.listen(server)
}

// leave keeps the lock's file, since a starter may have it open.
func (s *seat) leave() {
	if isStill(s.run.Socket, s.socket) {
		_ = os.Remove(s.run.Socket) // the next daemon replaces it anyway
	}
	s.lock.Close()
}

// takeOver has a background daemon drain and exit. Until release is called, no command starts another.
func (d *daemon) takeOver() (release func(), err error) {
	path, err := places.StartLock(d.Source)
	if err != nil {
		return nil, err
	}
	turn := flock.New(path)
	if _, err := turn.TryLockContext(d.life, 10*time.Millisecond); err != nil {
		return nil, err
	}
	if err := d.unseat(); err != nil {
		turn.Close()
		return nil, err
	}
	return func() { turn.Close() }, nil
}

func (d *daemon) unseat() error {
	run, err := places.RunFiles(d.Source)
	if err != nil {
		return err
	}
	resp, err := ask(run, api.OpStatus)
	if errors.Is(err, os.ErrPermission) {
		return api.Sandboxed(err)
	}
	if status := resp.Status; status != nil {
		if status.Foreground {
			return errTaken
		}
		for _, dir := range status.Bridges {
			d.attached[dir] = true
		}
		d.logf("taking the place of the daemon (pid %d), once its calls have finished", status.PID)
		_, _ = ask(run, api.OpStop) // the lock tells whether it has
	}
	// One that is already draining answers nothing, but still has the lock.
	for lock, deadline := flock.New(run.Lock), time.Now().Add(takeOverTime); ; time.Sleep(10 * time.Millisecond) {
		if free, err := lock.TryLock(); free || err != nil {
			return errors.Join(err, lock.Close())
		}
		if d.life.Err() != nil || time.Now().After(deadline) {
			return errTaken
		}
	}
}

// ask makes a request of the daemon that runs.
func ask(run places.Run, op api.Op) (resp api.Response, err error) {
	conn, err := net.DialTimeout("unix", run.Socket, time.Second)
	if err != nil {
		return resp, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(takeOverTime)) // fails only once it is closed
	fmt.Fprintf(conn, `{"version":%d,"op":%q}`+"\n", api.Version, op)
	line, err := bufio.NewReader(conn).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &resp)
	}
	return resp, err
}
