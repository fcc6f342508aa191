package harness

import (
	"fmt"
	"slices"
	"strings"
)

// Running is a live process.
type Running struct {
	PID, Parent int
	Command     string // its arguments, joined by spaces
}

func (r Running) String() string { return fmt.Sprintf("%d (parent %d) %s", r.PID, r.Parent, r.Command) }

// Processes returns every live process of this Env, whoever started it: those
// with its HOME or its sluice binary. Zombies do not count.
func (e *Env) Processes() []Running {
	e.t.Helper()
	found, err := census(e.Home, e.Bin)
	if err != nil {
		e.t.Errorf("listing processes: %v", err)
	}
	return found
}

// Matching returns those of [Env.Processes] whose command line holds text, such as "faultserver".
func (e *Env) Matching(text string) []Running {
	e.t.Helper()
	return slices.DeleteFunc(e.Processes(), func(r Running) bool { return !strings.Contains(r.Command, text) })
}

// Alive reports whether pid is one of [Env.Processes].
func (e *Env) Alive(pid int) bool {
	e.t.Helper()
	return slices.ContainsFunc(e.Processes(), func(r Running) bool { return r.PID == pid })
}
