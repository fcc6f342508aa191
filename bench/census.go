package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type process struct {
	pid     int
	program string
}

// processes returns those with the box's HOME or its sluice binary, whoever their parent is.
func (b *box) processes() []process {
	entries, _ := os.ReadDir("/proc") // newLab has made sure of Linux
	home := []byte("\x00HOME=" + b.home + "\x00")
	var found []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// Both are empty for a process that has ended, or is another user's.
		program, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "exe"))
		environ, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		if program == b.path("sluice") || bytes.Contains(append([]byte{0}, environ...), home) {
			found = append(found, process{pid, program})
		}
	}
	return found
}

func (b *box) running(program string) []process {
	return slices.DeleteFunc(b.processes(), func(p process) bool { return p.program != program })
}

// gauge is a line of a file in /proc/PID that gives an amount of memory.
type gauge struct{ file, label string }

var (
	// pss divides each shared page among the processes that map it, so it can be summed.
	pss     = gauge{"smaps_rollup", "Pss"}
	peakRSS = gauge{"status", "VmHWM"}
)

// bytes sums the gauge over processes. One that has ended counts as nothing.
func (g gauge) bytes(processes []process) (float64, error) {
	var total float64
	for _, p := range processes {
		total += kilobytes(fmt.Sprintf("/proc/%d/%s", p.pid, g.file), g.label) * 1024
	}
	if total == 0 {
		return 0, fmt.Errorf("/proc gives no %s for any of %d processes", g.label, len(processes))
	}
	return total, nil
}

func kilobytes(path, label string) float64 {
	n, _ := strconv.ParseFloat(strings.TrimSuffix(procField(path, label), " kB"), 64)
	return n
}

// procField returns the value of the first "label: value" line of a file, or "".
func procField(path, label string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == label {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
