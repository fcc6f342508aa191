//go:build unix

package tuning

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// stream is a pipe or socket in non-blocking mode.
type stream struct {
	raw   syscall.RawConn
	read  func(fd uintptr, p []byte) (int, error)
	reads Pacer
}

// Stream returns a faster reader and writer of c, to which c's deadlines and Close
// still apply. One Read and one Write may run at a time. It does not tell the
// scheduler of its system calls, since that wakes the monitor thread, which on a
// virtual machine is a large part of a small call's time. A call that blocked
// would stop every goroutine, so anything that can block is returned as it is.
func Stream(c io.ReadWriter) io.ReadWriter {
	if conn, ok := c.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil && neverBlocks(raw) {
			return &stream{raw: raw, read: read}
		}
	}
	return c
}

func neverBlocks(raw syscall.RawConn) (ok bool) {
	_ = raw.Control(func(fd uintptr) { // ok stays false if it fails
		var info unix.Stat_t
		flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
		ok = err == nil && flags&unix.O_NONBLOCK != 0 && unix.Fstat(int(fd), &info) == nil &&
			(info.Mode&unix.S_IFMT == unix.S_IFSOCK || info.Mode&unix.S_IFMT == unix.S_IFIFO)
	})
	return ok
}

// TryWrite writes as much of the parts as w takes without waiting, which is nothing unless Stream made w.
func TryWrite(w io.Writer, parts [][]byte) (written int, failure error) {
	if i := slices.IndexFunc(parts, func(part []byte) bool { return len(part) > Piece }); i >= 0 {
		parts = append(parts[:i:i], parts[i][:Piece])
	}
	s, ok := w.(*stream)
	if !ok {
		return 0, nil
	}
	err := s.raw.Write(func(fd uintptr) bool {
		written, failure = writev(fd, parts)
		return true
	})
	if errors.Is(failure, syscall.EAGAIN) || errors.Is(failure, syscall.EINTR) {
		return 0, nil
	}
	return written, errors.Join(err, failure)
}

func (s *stream) Read(p []byte) (n int, failure error) {
	large := len(p) >= Large
	if large {
		p = p[:Piece]
	}
	err := s.raw.Read(func(fd uintptr) bool {
		for failure = syscall.EINTR; errors.Is(failure, syscall.EINTR); {
			n, failure = s.read(fd, p)
		}
		return !errors.Is(failure, syscall.EAGAIN)
	})
	switch {
	case err != nil:
		return 0, err
	case failure != nil:
		return 0, &net.OpError{Op: "read", Err: os.NewSyscallError("read", failure)}
	case n == 0 && len(p) > 0:
		return 0, io.EOF
	case large && n >= 4096: // a small read may only be reusing a large buffer
		HeavyWork()() // the processors stay for a few seconds, which covers parsing and relaying the message
		keepPolling()
		s.reads.Step()
	}
	return n, nil
}

// keepPolling is for a goroutine that the network has woken, and that may now
// run for long. It has taken the thread that polled, and unless it yields once,
// no other thread polls for the next 10 ms, however many processors are idle.
func keepPolling() { Yield() }

func (s *stream) Write(p []byte) (written int, failure error) {
	var pacer Pacer
	err := s.raw.Write(func(fd uintptr) bool {
		if len(p)-written >= Large {
			keepPolling()
		}
		for failure = nil; written < len(p) && (failure == nil || errors.Is(failure, syscall.EINTR)); {
			var n int
			n, failure = writev(fd, [][]byte{p[written:min(len(p), written+Piece)]})
			written += n
			pacer.StepIfLarge(len(p))
		}
		return !errors.Is(failure, syscall.EAGAIN)
	})
	return written, cmp.Or(err, failure)
}
