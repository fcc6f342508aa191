package daemon

import (
	"runtime/debug"
	"runtime/metrics"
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
	cycles   uint64
	lastBusy time.Time
}

func metric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (h *headroom) adjust() {
	before, threshold := h.cycles, uint64(busyCycles)
	if h.ballast.Load() != nil {
		threshold = 1
	}
	if h.cycles = metric("/gc/cycles/total:gc-cycles"); h.cycles-before >= threshold {
		if h.lastBusy = time.Now(); h.ballast.Load() == nil {
			h.ballast.Store(new([headroomBytes]byte))
		}
	} else if time.Since(h.lastBusy) > quietAfter && h.ballast.Swap(nil) != nil {
		debug.FreeOSMemory()
	}
}

// liveHeap is what the last collection kept, less the ballast.
func (h *headroom) liveHeap() uint64 {
	live := metric("/gc/heap/live:bytes")
	if h.ballast.Load() != nil && live > headroomBytes {
		live -= headroomBytes
	}
	return live
}
