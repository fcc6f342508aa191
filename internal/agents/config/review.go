package config

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/textedit"
)

// Reviewer decides which entries may be migrated. It reads an agent's other files
// for what the user has approved or switched off, and for entries that the agent merges.
type Reviewer struct {
	Machine
	files settingsCache
	err   error // the first file that the current entry depends on and that could not be read

	layers  map[Location][]Location     // the files whose entries are merged with each one's
	trusted map[string]*textedit.Member // Gemini's rule for each real directory
}

// Review is Location.Servers, with the reasons to skip an entry that other files give.
func (v *Reviewer) Review(l Location, d *textedit.Document) ([]*Server, error) {
	servers, err := l.Servers(d)
	if err != nil {
		return nil, err
	}
	v.files.put(l.Path, settingsFile{root: d.Root})
	for _, s := range servers {
		if s.SkipReason != "" {
			continue
		}
		v.err = nil
		switch l.Client {
		case ClaudeCode:
			s.SkipReason = v.claudeSkipReason(l, s)
		case Codex:
			s.SkipReason = cmp.Or(v.codexTrust(l), v.mergeSkipReason(l, s))
		case Gemini:
			s.SkipReason = cmp.Or(v.geminiDisabled(s), v.geminiTrust(l))
		case OpenCode:
			s.SkipReason = v.mergeSkipReason(l, s)
		case Hermes:
			s.SkipReason = hermesSkipReason(s)
		default:
			s.SkipReason = v.listedAsOff(s)
		}
		if v.err != nil {
			s.SkipReason = v.err.Error()
		}
	}
	return append(servers, l.misplaced(d)...), nil
}

// settings returns the contents of a file, or nil if there is none.
func (v *Reviewer) settings(format textedit.Format, path string) *textedit.Value {
	root, err := v.files.load(format, path)
	v.err = cmp.Or(v.err, err)
	return root
}

func (v *Reviewer) user(c Client) *textedit.Value { return v.settings(c.Format(), v.userFiles(c)[0]) }

func lists(list *textedit.Value, name string) bool {
	return slices.ContainsFunc(list.Elements(), func(item *textedit.Value) bool { return item.Text == name })
}

func (v *Reviewer) listedAsOff(s *Server) string {
	off := s.Client.agent().offList
	if off.file != "" && lists(v.settings(textedit.JSON, v.besideUserFile(s.Client, off.file)).Get(off.key), s.Name) {
		return switchedOff
	}
	return ""
}

// projectRecords returns what a user file records about a project or its repository.
func projectRecords(user *textedit.Value, project string) []*textedit.Value {
	var records []*textedit.Value
	for _, dir := range upToRepository(project) {
		if r := cmp.Or(user.Get("projects", dir), user.Get("projects", RealPath(dir))); r != nil {
			records = append(records, r)
		}
	}
	return records
}

func (v *Reviewer) claudeSkipReason(l Location, s *Server) string {
	if l.Project == "" {
		if lists(v.files[l.Path].root.Get("projects", s.Project, "disabledMcpServers"), s.Name) {
			return switchedOff
		}
		return ""
	}
	own := append(projectRecords(v.user(ClaudeCode), l.Project),
		v.settings(textedit.JSON, v.dir("CLAUDE_CONFIG_DIR", ".claude")+"/settings.json"),
		v.settings(textedit.JSON, l.Project+"/.claude/settings.local.json"))
	committed := v.settings(textedit.JSON, l.Project+"/.claude/settings.json")
	trusted := slices.ContainsFunc(own, func(r *textedit.Value) bool { return r.Get("hasTrustDialogAccepted").Scalar() == "true" })
	approved := false
	for _, r := range append(own, committed) {
		if lists(r.Get("disabledMcpjsonServers"), s.Name) || lists(r.Get("disabledMcpServers"), s.Name) {
			return switchedOff
		}
		// A repository cannot approve its own servers until the user trusts it.
		if r != committed || trusted {
			approved = approved || lists(r.Get("enabledMcpjsonServers"), s.Name) ||
				r.Get("enableAllProjectMcpServers").Scalar() == "true"
		}
	}
	if !approved {
		return "you have not approved it in Claude Code"
	}
	return ""
}

func (v *Reviewer) codexTrust(l Location) string {
	if l.Project == "" {
		return ""
	}
	if r := projectRecords(v.user(Codex), l.Project); len(r) == 0 || r[0].Get("trust_level").Scalar() != "trusted" {
		return "you have not trusted this project in Codex"
	}
	return ""
}

func (v *Reviewer) geminiDisabled(s *Server) string {
	if v.geminiFile("mcp-server-enablement.json").Get(geminiID(s.Name), "enabled").Scalar() == "false" {
		return switchedOff
	}
	return ""
}

func (v *Reviewer) geminiFile(name string) *textedit.Value {
	return v.settings(textedit.JSON, v.besideUserFile(Gemini, name))
}

// geminiTrust applies the most specific rule that covers the project.
func (v *Reviewer) geminiTrust(l Location) string {
	if l.Project == "" || v.user(Gemini).Get("security", "folderTrust", "enabled").Scalar() == "false" {
		return ""
	}
	rules := v.geminiFile("trustedFolders.json").Fields()
	if v.trusted == nil {
		v.trusted = map[string]*textedit.Member{}
		for _, rule := range rules {
			dir := rule.Name
			if rule.Value.Text == "TRUST_PARENT" {
				dir = filepath.Dir(dir)
			}
			if dir = RealPath(dir); v.trusted[dir] == nil || len(rule.Name) > len(v.trusted[dir].Name) {
				v.trusted[dir] = rule
			}
		}
	}
	longest, trusted := 0, false
	for _, dir := range ancestors(RealPath(l.Project)) {
		if rule := v.trusted[dir]; rule != nil && len(rule.Name) > longest {
			longest, trusted = len(rule.Name), rule.Value.Text != "DO_NOT_TRUST"
		}
	}
	if !trusted {
		return "you have not trusted this folder in Gemini CLI"
	}
	return ""
}

// hermesSkipReason skips a command that works only because Hermes extends PATH for it.
func hermesSkipReason(s *Server) string {
	if s.Argv == nil {
		return ""
	}
	command := s.Argv[0]
	switch filepath.Base(command) {
	case "npx", "npm", "node":
		onPath, err := exec.LookPath(filepath.Base(command))
		if err != nil || strings.Contains(command, "/") && onPath != command {
			return "it needs a Node that is not the one on PATH, and Hermes adds that only when it runs the server itself"
		}
	}
	return ""
}

// mergedWith returns the other files whose entries the agent merges, field by
// field, with those of the same name at l. Only Codex and OpenCode do so.
func (v *Reviewer) mergedWith(l Location) []Location {
	if layers, ok := v.layers[l]; ok {
		return layers
	}
	c := l.Client
	var layers []Location
	for _, path := range v.userFiles(c) {
		layers = append(layers, Location{Client: c, Path: path})
	}
	dirs := upToRepository(cmp.Or(l.Project, v.Dir))
	if l.Project == "" {
		for _, project := range v.files[l.Path].root.Get("projects").Fields() {
			dirs = append(dirs, project.Name)
		}
	}
	for _, dir := range dirs {
		for _, file := range c.projectFiles() {
			layers = append(layers, Location{c, filepath.Join(dir, file), dir})
		}
	}
	layers = slices.DeleteFunc(layers, func(layer Location) bool {
		// An unreadable file is no error here, because the agent cannot merge it either.
		root, _ := v.files.load(c.Format(), layer.Path)
		return root.Get(c.serversKey()) == nil || RealPath(layer.Path) == RealPath(l.Path)
	})
	if v.layers == nil {
		v.layers = map[Location][]Location{}
	}
	v.layers[l] = layers
	return layers
}

// sameNamed returns the entries that the agent merges with the one called name at l.
func (v *Reviewer) sameNamed(l Location, name string) []*Server {
	c := l.Client
	var found []*Server
	for _, layer := range v.mergedWith(l) {
		list := v.files[layer.Path].root.Get(c.serversKey())
		if e := cmp.Or(list.Get(name), c.nestedServers(list).Get(name)); e != nil {
			s := &Server{Client: c, Name: name, Project: layer.Project, Entry: e}
			s.SkipReason = s.read()
			found = append(found, s)
		}
	}
	return found
}

// mergeSkipReason adds to s what it gets from entries of the same name. It skips s
// if its command line comes from two files, since rewriting either part would break it.
func (v *Reviewer) mergeSkipReason(l Location, s *Server) string {
	for _, other := range v.sameNamed(l, s.Name) {
		s.Merged = true
		over, under := other, s
		if len(other.Project) < len(s.Project) {
			over, under = s, other
			s.Cwd = cmp.Or(s.Cwd, other.Cwd)
			if other.off() && s.Entry.Get("enabled") == nil {
				return switchedOff
			}
		}
		// Either file would be left with half of a remote entry beside a command.
		if s.URL() != "" && (other.hasRemoteField() || other.Entry.Get("command") != nil) {
			return fmt.Sprintf("%s merges it, field by field, with its namesake in %s; give the two different names", s.Client.Title(), cmp.Or(other.Project, "your own settings"))
		}
		for _, set := range other.Env {
			s.Forwarded = append(s.Forwarded, set.Name)
		}
		s.Forwarded = append(s.Forwarded, other.Forwarded...)
		if s.Client == Codex && under.Entry.Get("command") != nil && (over.Entry.Get("command") == nil) != (over.Entry.Get("args") == nil) {
			return fmt.Sprintf("Codex merges it with its namesake for %s; give that one both command and args", over.Project)
		}
	}
	return ""
}
