package tuning

import (
	"sync/atomic"
	"time"

	"sluice/internal/sys/platform"
)

const (
	// Large is the size from which a message is heavy work.
	Large = 2 << 20

	// Heavy work runs for workSpan and pauses for pauseSpan, for as long as there was a small call within paceFor.
	workSpan  = 200 * time.Microsecond
	pauseSpan = 150 * time.Microsecond
	paceFor   = time.Second
)

var (
	started = time.Now()
	// paceUntil is counted from started.
	paceUntil atomic.Int64
)

// CallEnded notes a call, by the size of its request and reply together.
func CallEnded(size int) {
	countCall()
	if size < Large {
		paceUntil.Store(int64(time.Since(started) + paceFor))
	}
}

// Pacer has one piece of heavy work leave room for small calls. The kernel often wakes a thread on a core
// that is busy, and lets it wait there for milliseconds. A small call needs four such wakes, in three processes.
type Pacer struct {
	resumed time.Duration // counted from started
}

// StepIfLarge is Step for work on a message of that size, which is heavy only if the message is large.
func (p *Pacer) StepIfLarge(size int) {
	if size >= Large {
		p.Step()
	}
}

// Step is called between steps of the work. It pauses only while small calls are being made.
func (p *Pacer) Step() {
	now := time.Since(started)
	switch {
	case now > time.Duration(paceUntil.Load()):
	case p.resumed == 0:
		p.resumed = now
	case now-p.resumed >= workSpan:
		done := UsualTimers()
		platform.ShortSleep(pauseSpan)
		done()
		p.resumed = time.Since(started)
	}
}
