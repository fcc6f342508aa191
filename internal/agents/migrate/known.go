package migrate

import (
	"cmp"

	"sluice/internal/known"
	"sluice/internal/profile"
)

// applyReview gives an idle timeout to a server that is known to lose nothing by it.
func applyReview(v *mover, m *move) {
	l := known.Launch{Command: m.want.Argv[0], Dir: cmp.Or(m.Project, v.Machine.Dir)}
	l.Path, _ = v.Machine.LookupEnv("PATH")
	for _, variable := range m.Env {
		if l.Variables = append(l.Variables, variable.Name); variable.Name == "PATH" {
			l.Path = variable.Value
		}
	}
	// The profile's part of the command line must name the server, and the rest must not cast doubt on it.
	if l.Args = m.want.Argv[1:]; known.Find(l) == nil {
		return
	}
	l.Args = m.Argv[1:]
	m.review = known.Find(l)
	if m.review.CanStop() && !m.want.HTTP { // an HTTP upstream always has a timeout
		m.want.IdleSeconds = int(profile.DefaultIdleTimeout.Seconds())
	}
}
