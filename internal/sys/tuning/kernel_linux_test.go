package tuning

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChildDoesNotInheritTheDaemonsTimerSlack(t *testing.T) {
	// This stands for relaxTimers, which cannot work under the race detector. The thread ends with the test.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	usualSlack.Store(12345)
	defer usualSlack.Store(0)
	ofChild := func() string {
		out, err := exec.Command("cat", "/proc/self/timerslack_ns").Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(out))
	}

	done := UsualTimers()
	during := ofChild()
	done()
	if after := ofChild(); during != "12345" || after != "500000" {
		t.Errorf("a child got %s, and one started afterwards %s", during, after)
	}
}
