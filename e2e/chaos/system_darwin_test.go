package chaos

import (
	"bytes"
	"fmt"
	"os/exec"
)

// allKinds has no Shortage, because macOS cannot change the limits of another process.
var allKinds = []Kind{Burst, ShortFreeze, LongFreeze, Kill, Restart, Expiry, TokenOutage, Outage, Forgetting}

// tellsUnread means that a client can learn what the daemon has not read.
const tellsUnread = false

func suspended(pid int) bool {
	state, _ := exec.Command("/bin/ps", "-o", "state=", "-p", fmt.Sprint(pid)).Output()
	return bytes.Contains(state, []byte("T"))
}

func (d *disturber) leaveDescriptors(int) { d.t.Error("macOS has no prlimit") }

func (d *disturber) limitDescriptors(uint64) { d.t.Error("macOS has no prlimit") }

func (d *disturber) restoreDescriptors() {}
