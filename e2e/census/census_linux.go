package census

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Take returns the processes that have this HOME or run this binary. Zombies do not count.
func Take(home, binary string) ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	var found []Process
	for _, entry := range entries {
		pid, notPID := strconv.Atoi(entry.Name())
		if notPID != nil {
			continue
		}
		// A process that has ended, or is another user's, reads as empty.
		read := func(name string) []byte {
			data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
			return data
		}
		exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		if !strings.HasPrefix(exe, binary) && !bytes.Contains(read("environ"), []byte("HOME="+home+"\x00")) {
			continue
		}
		p := Process{PID: pid, Program: exe, Command: strings.TrimSpace(strings.ReplaceAll(string(read("cmdline")), "\x00", " "))}
		stat, state := read("stat"), ""
		if n, _ := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.Parent); n == 2 {
			found = append(found, p)
		}
	}
	return found, err
}
