package tuning

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// inherited gives the reading and writing ends of each thing that a parent may pass as stdio.
func inherited(t *testing.T, run func(t *testing.T, r, w *os.File, nonblocking bool)) {
	for _, kind := range []string{"pipe", "socket", "non-blocking pipe", "non-blocking socket"} {
		t.Run(kind, func(t *testing.T) {
			var fds [2]int
			var err error
			if kind == "pipe" || kind == "non-blocking pipe" {
				err = unix.Pipe(fds[:])
			} else {
				fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			}
			nonblocking := kind != "pipe" && kind != "socket"
			if err := errors.Join(err, unix.SetNonblock(fds[0], nonblocking), unix.SetNonblock(fds[1], nonblocking)); err != nil {
				t.Fatal(err)
			}
			r, w := os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
			defer r.Close()
			defer w.Close()
			run(t, r, w, nonblocking)
		})
	}
}

func TestStdioPassesMoreThanItsBufferHolds(t *testing.T) {
	inherited(t, func(t *testing.T, r, w *os.File, _ bool) {
		want := bytes.Repeat([]byte("0123456789abcde"), 200_000)
		in, out, written := Input(r), Output(w), make(chan error)
		go func() {
			_, first := out.Write(want[:5])
			n, rest := out.Write(want[5:])
			if n != len(want)-5 {
				rest = errors.Join(rest, io.ErrShortWrite)
			}
			written <- errors.Join(first, rest, w.Close())
		}()
		got, err := io.ReadAll(in)
		if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, want) {
			t.Errorf("read %d bytes of %d: %v", len(got), len(want), err)
		}
	})
}

// A shell's next command would fail on a pipe that was left non-blocking.
func TestStdioKeepsItsMode(t *testing.T) {
	inherited(t, func(t *testing.T, r, w *os.File, nonblocking bool) {
		Input(r)
		Output(w)
		for _, f := range []*os.File{r, w} {
			if flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0); err != nil || (flags&unix.O_NONBLOCK != 0) != nonblocking {
				t.Errorf("%s has the flags %#x: %v", f.Name(), flags, err)
			}
		}
	})
}

func TestOutputReportsAReaderThatHasGone(t *testing.T) {
	inherited(t, func(t *testing.T, r, w *os.File, _ bool) {
		r.Close()
		if n, err := Output(w).Write([]byte("x")); n != 0 || !errors.Is(err, syscall.EPIPE) {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	})
}

func TestStdioMayBeAFile(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	out := Output(f)
	_, first := io.WriteString(out, "one ")
	_, second := io.WriteString(out, "two")
	_, seek := f.Seek(0, io.SeekStart)
	got, err := io.ReadAll(Input(f))
	if err := errors.Join(first, second, seek, err); err != nil || string(got) != "one two" {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestStreamLeavesAloneWhatCanBlock(t *testing.T) {
	inherited(t, func(t *testing.T, r, _ *os.File, nonblocking bool) {
		if _, raw := Stream(r).(*stream); raw != nonblocking {
			t.Errorf("uses raw system calls: %v", raw)
		}
	})
	f, err := os.OpenFile(filepath.Join(t.TempDir(), "file"), os.O_CREATE|os.O_RDWR|unix.O_NONBLOCK, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if Stream(f) != f || Output(f) != f {
		t.Error("a regular file is written with raw system calls")
	}
}

func TestHeavyWorkHasMoreProcessorsUntilItHasEnded(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	ForDaemon()
	done := HeavyWork()
	Adjust()
	Adjust()
	during := runtime.GOMAXPROCS(0)
	done()
	Adjust()
	if after := runtime.GOMAXPROCS(0); during < 2 || after != 1 {
		t.Errorf("%d processors during the work, and %d after", during, after)
	}
}

func TestOnlyABusyDaemonHoldsBallast(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	Adjust()
	for _, count := range []int{busyCalls - 1, busyCalls, busyCalls + 1, 1} {
		for range count {
			countCall()
		}
		Adjust()
		if held := ballast.Load() != nil; held != (count >= busyCalls) {
			t.Errorf("after %d calls, held is %v", count, held)
		}
	}
}
