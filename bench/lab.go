package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/term"
)

// lab is one run: what was asked for, the programs that were built for it, and its results so far.
type lab struct {
	options
	ctx     context.Context
	repo    string
	scratch string // holds bin/ and every box
	results *results
	started time.Time
}

func newLab(ctx context.Context, repo string, o options) (*lab, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the benchmark reads processes and their memory from /proc, so it needs Linux")
	}
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	// Processes are found by their program's path, which the kernel gives without links.
	scratch, err = filepath.EvalSymlinks(scratch)
	return &lab{options: o, ctx: ctx, repo: repo, scratch: scratch, results: &results{}, started: time.Now()}, err
}

// equip installs what the chosen parts need, and builds Sluice as a release is built.
func (l *lab) equip() error {
	var groups []string
	if l.parts[partFleets] {
		groups = append(groups, "servers")
	}
	if l.parts[partPeers] {
		groups = append(groups, "peers")
	}
	if len(groups) > 0 {
		if err := l.runTool(filepath.Join(l.repo, "scripts/install-test-tools"), groups...); err != nil {
			return err
		}
	}
	return l.runTool("go", "build", "-trimpath", "-ldflags=-s -w", "-o", l.built("")+"/", "./cmd/sluice", "./bench/programs/...")
}

func (l *lab) runTool(name string, args ...string) error {
	l.progress("%s %s\n", filepath.Base(name), args[0])
	cmd := exec.CommandContext(l.ctx, name, args...)
	cmd.Dir, cmd.Env = l.repo, append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// built returns the path of sluice, or of a program in bench/programs.
func (l *lab) built(name string) string { return filepath.Join(l.scratch, "bin", name) }

// installed returns the path of a program from scripts/install-test-tools.
func (l *lab) installed(name string) string { return filepath.Join(l.repo, ".tools/bin", name) }

// progress shows what is being done. A line that does not end in a newline is
// passing: a terminal shows it until the next, and a file does not get it.
func (l *lab) progress(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	} else if !strings.HasSuffix(line, "\n") {
		return
	}
	seconds := int(time.Since(l.started).Seconds())
	fmt.Fprintf(os.Stderr, "[%d:%02d] %s", seconds/60, seconds%60, line)
}

// sized returns the first value, or in a quick run the second.
func sized[T any](l *lab, full, quick T) T {
	if l.quick {
		return quick
	}
	return full
}
