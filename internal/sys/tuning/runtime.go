// Package tuning holds every departure from the Go runtime's defaults that is
// made for speed. docs/performance.md says what each one gains.
package tuning

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

var processors struct {
	sync.Mutex
	usual  int  // 0 unless this process is a daemon
	heavy  int  // pieces of heavy work that are under way
	recent bool // some began since the last Adjust
}

// ForDaemon runs Go code on one processor. A small call is little work between
// waits, and with more processors each hand-off between goroutines wakes a thread.
func ForDaemon() {
	relaxTimers()
	go reserveDescriptors()
	processors.Lock()
	defer processors.Unlock()
	processors.usual = max(processors.usual, runtime.GOMAXPROCS(1), 4) // more than the cores, so that the kernel decides and a small call goes first
}

// HeavyWork gives the daemon all processors until shortly after done is called,
// so that small calls do not queue behind the work. Any process gives the memory back soon after.
func HeavyWork() (done func()) {
	processors.Lock()
	defer processors.Unlock()
	processors.heavy++
	if !processors.recent {
		processors.recent = true
		runtime.GOMAXPROCS(processors.usual) // 0 changes nothing
	}
	return func() {
		processors.Lock()
		defer processors.Unlock()
		processors.heavy--
		releaseTimer().Reset(releaseAfter)
	}
}

// releaseAfter is how long after heavy work its memory is given back. Left to
// itself, an idle process collects garbage only every two minutes.
const releaseAfter = 5 * time.Second

var releaseTimer = sync.OnceValue(func() *time.Timer { return time.AfterFunc(releaseAfter, debug.FreeOSMemory) })

// Yield lets the goroutines that are ready run first, so that the caller can write their output with its own.
func Yield() { runtime.Gosched() }

const (
	// busyCalls is how many calls between two of Adjust make the daemon busy.
	busyCalls   = 2000
	ballastSize = 12 << 20
)

var (
	calls atomic.Int64
	// ballast is unused memory that a busy daemon holds. It would otherwise collect its small heap every few hundred calls.
	ballast atomic.Pointer[[ballastSize]byte]
)

func countCall() {
	if calls.Add(1) == busyCalls && ballast.Load() == nil {
		ballast.Store(new([ballastSize]byte))
	}
}

// Adjust returns to one processor if there has been no heavy work since its last call, and
// drops the ballast if there have been few calls. The daemon calls it every few seconds.
func Adjust() {
	if calls.Swap(0) < busyCalls && ballast.Swap(nil) != nil {
		releaseTimer().Reset(releaseAfter)
	}
	processors.Lock()
	defer processors.Unlock()
	if !processors.recent && processors.heavy == 0 {
		runtime.GOMAXPROCS(1)
	}
	processors.recent = false
}
