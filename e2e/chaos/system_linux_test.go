package chaos

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var allKinds = []Kind{Burst, ShortFreeze, LongFreeze, Kill, Shortage, Restart, Expiry, TokenOutage, Outage, Forgetting}

// tellsUnread means that a client can learn what the daemon has not read.
const tellsUnread = true

// suspended reports whether every thread of a process has stopped.
func suspended(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, path := range threads {
		if stat, _ := os.ReadFile(path); !bytes.Contains(stat, []byte(") T ")) {
			return false
		}
	}
	return len(threads) > 0
}

// leaveDescriptors lowers the daemon's limit, so that it can open only that many more files.
func (d *disturber) leaveDescriptors(free int) {
	limit := uint64(0)
	for ; ; limit++ {
		if _, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/%d", d.pid, limit)); err != nil {
			if free--; free < 0 {
				break
			}
		}
	}
	d.limitDescriptors(limit)
}

func (d *disturber) restoreDescriptors() { d.limitDescriptors(unix.RLIM_INFINITY) }

func (d *disturber) limitDescriptors(soft uint64) {
	var limit unix.Rlimit
	err := unix.Prlimit(d.pid, unix.RLIMIT_NOFILE, nil, &limit)
	if limit.Cur = min(soft, limit.Max); err == nil {
		err = unix.Prlimit(d.pid, unix.RLIMIT_NOFILE, &limit, nil)
	}
	if err != nil {
		d.t.Error(err)
	}
}
