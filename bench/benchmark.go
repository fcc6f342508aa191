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

// benchmark is one run: its options, the programs that were built for it, and its results so far.
type benchmark struct {
	options
	ctx     context.Context
	repo    string
	scratch string // holds bin/ and every testbed
	results *results
	started time.Time
}

func newBenchmark(ctx context.Context, repo string, o options) (*benchmark, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the benchmark reads processes and their memory from /proc, so it needs Linux")
	}
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	// Processes are found by their program's path, which the kernel reports with symbolic links resolved.
	scratch, err = filepath.EvalSymlinks(scratch)
	return &benchmark{options: o, ctx: ctx, repo: repo, scratch: scratch, results: &results{}, started: time.Now()}, err
}

// installAndBuild installs what the chosen parts need, and builds Sluice with the release's flags unless a binary was given.
func (bm *benchmark) installAndBuild() error {
	var groups []string
	if bm.parts[partFleets] {
		groups = append(groups, "servers")
	}
	if bm.parts[partWorking] {
		groups = append(groups, "npx")
	}
	if bm.parts[partPeers] || bm.parts[partRemote] {
		groups = append(groups, "peers")
	}
	if len(groups) > 0 {
		if err := bm.runTool(filepath.Join(bm.repo, "scripts/install-test-tools"), groups...); err != nil {
			return err
		}
	}
	build := []string{"build", "-trimpath", "-ldflags=-s -w", "-o", bm.built("") + "/", "./bench/programs/..."}
	if bm.sluice == "" {
		return bm.runTool("go", append(build, "./cmd/sluice")...)
	}
	// The binary is copied, because testbeds need hard links to it, and it may be on another file system.
	binary, err := os.ReadFile(bm.sluice)
	if err == nil {
		err = bm.runTool("go", build...)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(bm.built("sluice"), binary, 0o700)
}

func (bm *benchmark) runTool(name string, args ...string) error {
	bm.progress("%s %s\n", filepath.Base(name), args[0])
	cmd := exec.CommandContext(bm.ctx, name, args...)
	cmd.Dir, cmd.Env = bm.repo, append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// built returns the path of sluice, or of a program in bench/programs.
func (bm *benchmark) built(name string) string { return filepath.Join(bm.scratch, "bin", name) }

// installed returns the path of a program from scripts/install-test-tools.
func (bm *benchmark) installed(name string) string { return filepath.Join(bm.repo, ".tools/bin", name) }

// progress shows what is being done. A line without a final newline is temporary: the
// next line overwrites it on a terminal, and it is never written to a file.
func (bm *benchmark) progress(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	} else if !strings.HasSuffix(line, "\n") {
		return
	}
	seconds := int(time.Since(bm.started).Seconds())
	fmt.Fprintf(os.Stderr, "[%d:%02d] %s", seconds/60, seconds%60, line)
}

func fullOrQuick[T any](bm *benchmark, full, quick T) T {
	if bm.quick {
		return quick
	}
	return full
}
