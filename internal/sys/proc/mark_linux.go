package proc

import (
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/internal/sys/tuning"
)

// markLimit carries the mark as its soft value. Linux has not enforced it since
// 2.4.25, yet still copies it through fork and exec. Being a subreaper would
// also catch orphans, but would not tell whose they are, nor work after the broker has died.
const markLimit = unix.RLIMIT_LOCKS

// forkMu guards this process's markLimit.
var forkMu sync.Mutex

// forkMarked starts a process that has the mark, if not zero, from its first
// instruction. Setting it after the start would miss a quick fork, so this process
// takes the mark for the duration. If the limit cannot be set, the variable still marks the tree.
func forkMarked(m mark, path string, args []string, attr *syscall.ProcAttr) (int, error) {
	forkMu.Lock()
	defer forkMu.Unlock()
	defer tuning.UsualTimers()()
	if m != 0 {
		if old, err := setOwnMark(m); err == nil {
			defer func() { _ = unix.Setrlimit(markLimit, &old) }()
		}
	}
	return syscall.ForkExec(path, args, attr)
}

func setOwnMark(m mark) (old unix.Rlimit, err error) {
	if err = unix.Getrlimit(markLimit, &old); err == nil {
		err = unix.Setrlimit(markLimit, &unix.Rlimit{Cur: uint64(m), Max: old.Max})
	}
	return old, err
}

// leaveOuterTree keeps a daemon that a server's `sluice` command started from being stopped with
// that server. Such a daemon has inherited a mark, but has its own session and a clean environment.
func leaveOuterTree() {
	if session, _ := unix.Getsid(0); session != os.Getpid() || os.Getenv(MarkVariable) != "" {
		return
	}
	forkMu.Lock()
	defer forkMu.Unlock()
	if limitMark(0) != 0 {
		_, _ = setOwnMark(independent)
	}
}

func limitMark(pid int) mark {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, markLimit, nil, &limit); err != nil || !mark(limit.Cur).valid() {
		return 0
	}
	return mark(limit.Cur)
}

func markOf(pid int) mark {
	if m := limitMark(pid); m != 0 || limitsCarryMarks() {
		return m
	}
	environ, _ := os.ReadFile(procPath(pid, "environ"))
	return markIn(environ)
}

// limitsCarryMarks reports whether the limit alone identifies a tree. That is preferred, as
// reading another process's memory is slow, and waits if that one is stuck.
var limitsCarryMarks = sync.OnceValue(func() bool {
	forkMu.Lock()
	defer forkMu.Unlock()
	var limit unix.Rlimit
	return strconv.IntSize == 64 && // a 32-bit kernel would cut the mark short
		unix.Getrlimit(markLimit, &limit) == nil && limit.Max == unix.RLIM_INFINITY &&
		unix.Prlimit(os.Getpid(), markLimit, &limit, nil) == nil
})
