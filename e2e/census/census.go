// Package census finds the processes of a scratch home, whoever their parent is.
package census

import "fmt"

// Process is a live process.
type Process struct {
	PID, Parent int
	Program     string // the path of its executable, on Linux only
	Command     string // its arguments, joined by spaces
}

func (p Process) String() string { return fmt.Sprintf("%d (parent %d) %s", p.PID, p.Parent, p.Command) }
