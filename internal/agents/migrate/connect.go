package migrate

import (
	"slices"

	"sluice/internal/agents/config"
	"sluice/internal/agents/inventory"
	"sluice/internal/profile"
	"sluice/internal/textedit"
)

// connection is an entry that runs `sluice connect`.
type connection struct {
	key    string   // empty if it takes all upstreams
	passed []string // what follows "--"
	words  int      // the number of words before passed
}

func connectionOf(s *config.Server) (_ connection, ok bool) {
	c := inventory.ParseConnect(s.Argv)
	if c == nil {
		return connection{}, false
	}
	return connection{c.Key, c.Passed, len(s.Argv) - len(c.Passed)}, true
}

// usesSluice reports whether an entry runs `connect`, or is the HTTP entry that migration writes.
func usesSluice(l config.Location, s *config.Server) bool {
	_, connects := connectionOf(s)
	return connects || s.Name == httpName(l, s) && s.URL() != ""
}

// showRun returns a server's command line, with secrets masked.
func showRun(s *config.Server) []string {
	if c, ok := connectionOf(s); ok {
		return []string{commandLine(s.Client, s.Argv, c.words)}
	}
	return []string{commandLine(s.Client, s.Argv, firstKept(s))}
}

// checkConnect returns the reason why an entry could not run `connect`.
func (v *mover) checkConnect(m *move) (reason string) {
	if m.Client.Expands(v.Executable) || m.Client.Expands(v.Profile.Path) {
		return "the agent would take part of the path of Sluice or of the profile for a variable"
	}
	if m.Project != "" {
		if dir, ok := v.directory(m.Server); !ok || !config.Within(m.Project, dir) {
			return "its cwd may lie outside its project, where the broker would not serve it"
		}
	}
	return ""
}

// overConnect completes the upstream of an entry that is to run `connect`. The
// agent gives that process the directory and variables that it gave the server,
// and the upstream hands them on.
func (v *mover) overConnect(m *move) (reason string) {
	if reason = v.checkConnect(m); reason != "" {
		return reason
	}
	names := slices.Clone(m.Forwarded)
	for _, set := range m.Env {
		names = append(names, set.Name)
	}
	if v.Secrets {
		m.env = v.credentials.namer.classify(m.Server, nil)
		m.env.noteArguments(m.Server, len(m.want.Argv))
		m.want.Moved = m.env.moved
		names = slices.DeleteFunc(names, func(name string) bool { _, moves := m.env.moved[name]; return moves })
	}
	// "*" covers any name that a profile cannot spell.
	m.want.PassEnv = sortedSet([]string{"*"}, slices.DeleteFunc(names, func(name string) bool { return !profile.VariableName(name) }))
	m.want.Root = m.Project
	return ""
}

func (v *mover) connectEdits(src *source) ([]textedit.Edit, error) {
	var edits []textedit.Edit
	for _, m := range src.moves {
		after := *m.Server
		after.Argv = inventory.ConnectArgv(v.Executable, m.report.Key, v.Profile.Path, m.Client)
		if m.want.PassArgs {
			after.Argv = slices.Concat(after.Argv, []string{"--"}, m.Argv[len(m.want.Argv):])
		}
		edits = append(edits, m.run(after.Argv)...)
		m.report.Old, m.report.New = showServer(m.Server), showRun(&after)
	}
	return edits, nil
}
