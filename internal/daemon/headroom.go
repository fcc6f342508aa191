package daemon

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	headroomBytes = 16 << 20
	// busyCycles of the collector between two patrols mean that the broker is under load.
	busyCycles = 6
	quietAfter = 20 * time.Second
)

// headroom spaces out collections under load. The broker's live heap is so small
// that it would otherwise be collected, and given back to the system, every few
// large results. An unused slice raises the threshold by a fixed amount, where a
// higher GOGC would multiply a large heap too.
type headroom struct {
	ballast  atomic.Pointer[[headroomBytes]byte]
	cycles   uint32
	lastBusy time.Time
}

func (h *headroom) adjust() {
	var stats runtime.MemStats // runtime/metrics would add to the start of every command
	runtime.ReadMemStats(&stats)
	before, threshold := h.cycles, uint32(busyCycles)
	if h.ballast.Load() != nil {
		threshold = 1
	}
	if h.cycles = stats.NumGC - stats.NumForcedGC; h.cycles-before >= threshold {
		if h.lastBusy = time.Now(); h.ballast.Load() == nil {
			h.ballast.Store(new([headroomBytes]byte))
		}
	} else if time.Since(h.lastBusy) > quietAfter && h.ballast.Swap(nil) != nil {
		debug.FreeOSMemory()
	}
}

// liveHeap is what a collection keeps, less the ballast.
func (h *headroom) liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	live := stats.HeapAlloc
	if h.ballast.Load() != nil && live > headroomBytes {
		live -= headroomBytes
	}
	return live
}
