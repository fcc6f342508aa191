package census

import (
	"fmt"
	"os/exec"
	"strings"
)

// Take returns the processes that have this HOME or run this binary. Zombies do not count.
func Take(home, binary string) ([]Process, error) {
	// -E puts the environment after the arguments, with nothing to mark where.
	withEnv, err := exec.Command("ps", "-axwwE", "-o", "pid=,ppid=,command=").Output()
	var found []Process
	for line := range strings.Lines(string(withEnv)) {
		if !strings.Contains(line, "HOME="+home) && !strings.Contains(line, binary) {
			continue
		}
		var p Process
		if n, _ := fmt.Sscan(line, &p.PID, &p.Parent); n != 2 {
			continue
		}
		if args, gone := exec.Command("ps", "-ww", "-o", "command=", "-p", fmt.Sprint(p.PID)).Output(); gone == nil {
			p.Command = strings.TrimSpace(string(args))
			found = append(found, p)
		}
	}
	return found, err
}
