package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

// box is a scratch home for one entrant, and all the processes that run in it.
type box struct {
	*lab
	home  string
	env   []string
	log   *os.File     // every process's stderr
	calls atomic.Int64 // tool calls sent, which Sluice's audit log must match

	mu       sync.Mutex
	cleanups []func() // run by the next sweep, once the processes are dead
}

func (l *lab) newBox() (*box, error) {
	home, err := os.MkdirTemp(l.scratch, "")
	if err != nil {
		return nil, err
	}
	b := &box{lab: l, home: home, env: []string{"HOME=" + home, "PATH=/usr/bin:/bin"}}
	// A name of its own for the binary marks those of Sluice's processes that have no HOME.
	if err := os.Link(l.built("sluice"), b.path("sluice")); err != nil {
		return nil, err
	}
	b.log, err = os.OpenFile(b.path("stderr"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return b, err
}

func (b *box) path(name string) string { return filepath.Join(b.home, name) }

func (b *box) writeJSON(name string, value any) error {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(b.path(name)), 0o700), os.WriteFile(b.path(name), data, 0o600))
}

func (b *box) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = b.home, b.env, b.log
	return cmd
}

// output runs a command to its end.
func (b *box) output(argv ...string) (string, error) {
	out, err := b.command(argv...).Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", filepath.Base(argv[0]), argv[1], err)
	}
	return string(out), nil
}

// start runs a command until the next sweep.
func (b *box) start(cmd *exec.Cmd) error {
	if err := errors.Join(b.ctx.Err(), cmd.Start()); err != nil {
		return err
	}
	b.afterSweep(func() { _ = cmd.Wait() }) // it was killed
	return nil
}

func (b *box) afterSweep(cleanup func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = append(b.cleanups, cleanup)
}

// kill ends every process in the box, which also fails whatever waits for one.
func (b *box) kill() {
	for found := b.processes(); len(found) > 0; found = b.processes() {
		for _, p := range found {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have just ended
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// sweep leaves the box with its files and nothing else.
func (b *box) sweep() {
	b.kill()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cleanup := range b.cleanups {
		cleanup()
	}
	b.cleanups = nil
}

func (b *box) remove() {
	b.sweep()
	_ = b.log.Close()
	_ = os.RemoveAll(b.home) // the end of the run tries again, and reports
}

// lastWords returns the end of what the box's processes wrote to stderr.
func (b *box) lastWords() []byte {
	data, _ := os.ReadFile(b.log.Name()) // only ever an addition to another error
	return bytes.TrimSpace(data[max(0, len(data)-1000):])
}

// patience bounds each step of an entrant.
const patience = 3 * time.Minute

// guard runs a step, and kills the box's processes if it hangs or the run is interrupted.
func (b *box) guard(step func() error) error {
	ctx, cancel := context.WithTimeoutCause(b.ctx, patience, fmt.Errorf("no answer in %v", patience))
	defer cancel()
	defer context.AfterFunc(ctx, b.kill)()
	err := step()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if words := b.lastWords(); err != nil && len(words) > 0 {
		return fmt.Errorf("%w\nThe end of stderr:\n%s", err, words)
	}
	return err
}
