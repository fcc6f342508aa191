package migrate

import (
	"cmp"
	"path/filepath"

	"sluice/internal/agents/config"
)

// approvalUnknown is the reason for a project's entry whose agent keeps its approvals in a database.
const approvalUnknown = "there is no telling whether you have approved it; if you have, name this file in place of --all"

// evaluate works out m's upstream, or returns the reason why it must stay.
func (v *mover) evaluate(src *source, m *move) (reason string) {
	if usesSluice(src.Location, m.Server) || leadsToSluice(m.Server, v.profile.loaded) {
		return "it already uses Sluice"
	}
	switch {
	case m.URL() != "" && !v.Remote:
		return "it is a remote server; `sluice migrate --remote` moves those too"
	case m.SkipReason != "":
		return m.SkipReason
	case v.All && src.Project != "" && m.Client.HidesApprovals():
		return approvalUnknown
	}
	var wrapperNote []string
	switch wraps := config.IsWrapper(m.Argv); {
	case m.URL() != "":
		return evaluateRemote(v, src, m)
	case wraps && v.Remote:
		if reason = evaluateRemote(v, src, m); reason == "" {
			return ""
		}
		wrapperNote = []string{"it still runs mcp-remote: " + reason}
	case wraps && !v.HTTP:
		if _, reason = m.Remote(); reason == "" { // once it has moved as a command, --remote would pass it over
			return "it runs mcp-remote for a remote server; `sluice migrate --remote` moves those too"
		}
		wrapperNote = []string{"it still runs mcp-remote: " + reason}
	}
	if reason = v.evaluateCommand(src, m); reason == "" {
		m.report.Notes = wrapperNote
	}
	return reason
}

// evaluateCommand is evaluate for an entry whose upstream runs its command.
func (v *mover) evaluateCommand(src *source, m *move) (reason string) {
	if reason = v.checkRules(src, m, m.Identity()); reason != "" {
		return reason
	}
	command, ok := m.Resolve(m.Argv[0], v.Machine.Home)
	if !ok {
		return "its command holds a variable that only the agent can fill in"
	}
	m.want = upstream{Argv: append([]string{command}, m.Argv[1:firstKept(m.Server)]...)}
	m.want.PassArgs = len(m.want.Argv) < len(m.Argv)
	if v.HTTP {
		reason = v.overHTTP(m)
	} else {
		reason = v.overConnect(m)
	}
	if reason == "" {
		applyReview(v, m)
		m.effective, reason = v.profile.checkUpstream(m.want)
	}
	if reason == "" && v.HTTP {
		reason = v.claimHTTPName(src, m)
	}
	return reason
}

// objection returns what the agent's rules have against moving m, which they see as from.
func (v *mover) objection(src *source, m *move, from config.Identity) config.Objection {
	to := config.Identity{Name: m.Name, Argv: []string{v.Executable, "connect"}}
	if v.HTTP {
		url := v.profile.loaded.Endpoint() + "?upstreams=" + keyOf(m.Name) + "&agent=" + string(m.Client)
		to = config.Identity{Name: httpName(src.Location, m.Server), URL: url}
	}
	return v.rules.Check(config.Change{Client: m.Client, Project: m.Project, From: from, To: to})
}

// checkRules returns the reason why a rule of the agent's keeps m where it is.
func (v *mover) checkRules(src *source, m *move, from config.Identity) (reason string) {
	objection := v.objection(src, m, from)
	switch {
	case !objection.Waivable:
		return objection.Reason
	case !v.Named:
		return objection.Reason + "; to move it anyway, name this file"
	}
	m.waived = objection.Reason
	return ""
}

// directory returns where the agent starts a server that sets cwd.
func (v *mover) directory(s *config.Server) (dir string, ok bool) {
	dir, ok = s.Resolve(s.Cwd, v.Machine.Home)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(cmp.Or(s.Project, v.Machine.Home), dir)
	}
	return dir, ok
}
