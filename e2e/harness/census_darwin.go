package harness

import (
	"fmt"
	"os/exec"
	"strings"
)

func census(home, binary string) ([]Running, error) {
	// -E puts the environment after the arguments, with nothing to mark where.
	withEnv, err := exec.Command("ps", "-axwwE", "-o", "pid=,ppid=,command=").Output()
	var found []Running
	for line := range strings.Lines(string(withEnv)) {
		if !strings.Contains(line, "HOME="+home) && !strings.Contains(line, binary) {
			continue
		}
		var r Running
		if n, _ := fmt.Sscan(line, &r.PID, &r.Parent); n != 2 {
			continue
		}
		if args, gone := exec.Command("ps", "-ww", "-o", "command=", "-p", fmt.Sprint(r.PID)).Output(); gone == nil {
			r.Command = strings.TrimSpace(string(args))
			found = append(found, r)
		}
	}
	return found, err
}
