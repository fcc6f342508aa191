package harness

import (
	"slices"
	"strings"

	"sluice/e2e/census"
)

// Running is a live process.
type Running = census.Process

// Processes returns every live process of this Env, whoever started it: those
// with its HOME or its sluice binary. Zombies do not count.
func (e *Env) Processes() []Running {
	e.t.Helper()
	found, err := census.Take(e.Home, e.Bin)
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
