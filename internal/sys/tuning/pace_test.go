package tuning

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestHeavyWorkPausesOnlyWhileSmallCallsAreMade(t *testing.T) {
	defer func(real time.Time) { started = real }(started)
	defer paceUntil.Store(0)
	synctest.Test(t, func(t *testing.T) {
		started = time.Now().Add(-time.Minute)
		// The pause is a system call, which simulated time does not see, so it shows as a new start.
		pausesAfter := func(work time.Duration) bool {
			var p Pacer
			p.Step()
			began := p.resumed
			time.Sleep(work)
			p.Step()
			return p.resumed != began
		}
		if CallEnded(Large); pausesAfter(workSpan) {
			t.Error("it paused after a large call")
		}
		if CallEnded(Large - 1); pausesAfter(workSpan-1) || !pausesAfter(workSpan) {
			t.Error("after a small call, it must pause once it has worked for workSpan")
		}
		if time.Sleep(paceFor); pausesAfter(workSpan) {
			t.Error("it paused long after the last small call")
		}
	})
}
