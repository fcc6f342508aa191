package tuning

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	timerSlack = 500 * time.Microsecond
	// reservedDescriptors is room for a fleet of agents, within the usual limit of 1,024.
	reservedDescriptors = 1000
)

// usualSlack is the timer slack that the process began with, or 0 if it still has that.
var usualSlack atomic.Int64

// relaxTimers lets the kernel end this process's sleeps a little late. Each write to a log wakes the runtime's monitor
// thread, which then polls every 20 µs and takes a tenth of a busy daemon's time. In a build with cgo this does nothing.
func relaxTimers() {
	usual, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || usual >= int(timerSlack) {
		return
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0); errno == 0 {
		usualSlack.Store(int64(usual))
	}
}

// UsualTimers removes the daemon's timer slack from this goroutine, and from the processes that it starts, until done is called.
func UsualTimers() (done func()) {
	usual := usualSlack.Load()
	if usual == 0 {
		return func() {}
	}
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usual), 0, 0, 0) // it has worked on every thread before
	return func() {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0)
		runtime.UnlockOSThread()
	}
}

// reserveDescriptors grows the kernel's table of them in one step. Left to itself it doubles
// at 64, 128 and so on, and each time new connections wait some 10 ms for the other threads to let go of the old one.
func reserveDescriptors() {
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, reservedDescriptors); err == nil {
		_ = unix.Close(fd) // the table stays as large
	}
}
