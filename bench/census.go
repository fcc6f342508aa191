package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"sluice/e2e/census"
)

// processes returns those with the box's HOME or its sluice binary.
func (b *box) processes() []census.Process {
	found, _ := census.Take(b.home, b.path("sluice")) // newLab has made sure of Linux, and so of /proc
	return found
}

func (b *box) running(program string) []census.Process {
	return slices.DeleteFunc(b.processes(), func(p census.Process) bool { return p.Program != program })
}

// gauge is a line of a file in /proc/PID that gives an amount of memory.
type gauge struct{ file, label string }

var (
	// pss divides each shared page among the processes that map it, so it can be summed.
	pss     = gauge{"smaps_rollup", "Pss"}
	peakRSS = gauge{"status", "VmHWM"}
)

// bytes sums the gauge over processes. One that has ended counts as nothing.
func (g gauge) bytes(processes []census.Process) (float64, error) {
	var total float64
	for _, p := range processes {
		total += kilobytes(fmt.Sprintf("/proc/%d/%s", p.PID, g.file), g.label) * 1024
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
