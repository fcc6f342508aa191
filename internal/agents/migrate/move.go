package migrate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/agents/config"
	"sluice/internal/known"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/secret"
	"sluice/internal/textedit"
)

// Options says where to move servers, and how.
type Options struct {
	Machine    config.Machine
	Profile    profile.Source // which need not exist
	StateRoot  string
	Executable string // absolute
	HTTP       bool
	// All is set if the user did not pick the files one by one.
	All bool
	// Named is set if the user named the files, and so may give up a protection of the agent's.
	Named bool
	// Secrets has the entries' variables move too, and Remote the entries of remote servers.
	// Each excludes HTTP, and puts the credentials that it finds in Store.
	Secrets, Remote bool
	Store           *secret.Store
}

// source is an agent's file that has been read.
type source struct {
	*File
	doc     *textedit.Document
	servers []*config.Server
	moves   []*move
	// connected holds, under --secrets, the entries that run an upstream of the profile already.
	connected []*connected
}

// move is an entry that is to be moved to the profile.
type move struct {
	*config.Server
	report    *Entry
	list      string // names the file and the list of servers in it
	want      upstream
	env       variables
	effective *profile.Upstream
	remote    *config.Remote // nil unless its upstream is remote
	into      string         // the HTTP entry that takes its place
	waived    string         // the protection that it loses
	review    *known.Match   // nil if the server is not in the table of known servers
}

// run returns the edits that make the entry run argv.
func (m *move) run(argv []string) []textedit.Edit {
	if m.remote != nil {
		return m.remote.Run(argv)
	}
	return m.Run(argv)
}

type mover struct {
	Options
	plan    *Plan
	journal *journal
	profile *trialProfile
	rules   config.Rules
	// httpLists holds the list that has each of OpenCode's HTTP entries, by project and name.
	httpLists   map[[2]string]string
	credentials *Credentials // nil without Secrets and Remote
	redactor    redactor
}

// Move plans to move the servers of these files. Its error names every file
// that has a problem.
func Move(o Options, files []config.Location) (*Plan, error) {
	j, err := openJournal(o.StateRoot)
	if err != nil {
		return nil, err
	}
	v := &mover{Options: o, plan: j.plan(), journal: j, rules: config.Rules{Machine: o.Machine}}
	sources, err := v.readAll(files)
	if err = errors.Join(err, v.openProfile()); err != nil {
		return nil, err
	}
	stored := v.profile.data
	var amendments []amendment
	if o.Secrets || o.Remote {
		if v.credentials, err = OpenCredentials(o.Store, v.profile.loaded); err == nil && o.Secrets {
			amendments, err = amendUpstreams(v, sources)
		}
		if err != nil {
			return nil, err
		}
	}
	keys := newKeyTable(v.profile.loaded.Upstreams)
	v.httpLists = existingHTTPLists(sources)
	var problems []error
	for _, src := range sources {
		problems = append(problems, inFile(src.Path, v.choose(src, keys)))
	}
	if v.credentials != nil {
		problems = append(problems, planSecrets(v, sources))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	// The profile is written first, so that no entry ever names an upstream that is not there.
	problems = []error{v.extendProfile(stored, keys, amendments)}
	for _, src := range sources {
		problems = append(problems, v.rewrite(src))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return v.finish(sources)
}

func (v *mover) readAll(files []config.Location) ([]*source, error) {
	reviewer := config.Reviewer{Machine: v.Machine}
	var sources []*source
	var problems []error
	seen := map[string]bool{}
	for _, l := range files {
		resolved := config.RealPath(l.Path)
		if seen[resolved] {
			continue
		}
		seen[resolved] = true
		src := &source{File: &File{Location: l}}
		var err error
		if src.doc, err = textedit.Load(l.Client.Format(), l.Path); err == nil {
			src.servers, err = reviewer.Review(l, src.doc)
		}
		problems = append(problems, inFile(l.Path, err))
		sources, v.plan.Files = append(sources, src), append(v.plan.Files, src.File)
	}
	return sources, errors.Join(problems...)
}

func (v *mover) openProfile() error {
	data, err := textedit.Read(v.Profile.Path)
	if err != nil {
		return err
	}
	if v.profile, err = newTrialProfile(v.Profile, data); err != nil {
		return err
	}
	if http := v.profile.loaded.HTTP; v.HTTP && http != nil && !*http {
		return fmt.Errorf("%s opens no HTTP port; leave out --http, or use a YAML profile without `http: false`", v.Profile.Path)
	}
	return nil
}

// choose decides which of a file's entries move, and to which upstreams.
func (v *mover) choose(src *source, keys *keyTable) error {
	var problems []error
	earlier := map[*config.Server]*connected{}
	for _, c := range src.connected {
		earlier[c.Server] = c
	}
	for _, s := range src.servers {
		m := &move{Server: s, list: src.listOf(s), report: &Entry{Name: entryName(src.Location, s)}}
		if c := earlier[s]; c != nil {
			keys.byKey[c.key].users[m.list] = s.Name
		} else if c, ok := connectionOf(s); ok && keys.byKey[c.key] != nil {
			u := keys.byKey[c.key]
			if u.users[m.list] = s.Name; v.Remote && config.IsWrapper(append([]string{u.Command}, u.Args...)) {
				m.report.Notes = []string{"its upstream runs mcp-remote; to do without that, run --undo and then --remote"}
			}
		}
		m.report.Reason = v.evaluate(src, m)
		src.Entries = append(src.Entries, m.report)
		if m.report.Reason == "" {
			src.moves = append(src.moves, m)
		} else if c := earlier[s]; c != nil {
			c.report(m.report)
		}
	}
	src.dropUneditable()
	// An upstream goes first to the entry that has its name.
	for _, m := range src.moves {
		if s := keys.byKey[keyOf(m.Name)]; s != nil && s.serves(m) {
			s.users[m.list] = m.Name
		}
	}
	for _, m := range src.moves {
		m.report.Key = keys.assign(m)
		m.report.Shareable = m.review.CanShare() && keys.byKey[m.report.Key].Qualifier == nil
		m.report.MayNeedLogin = m.report.MayNeedLogin && keys.byKey[m.report.Key].added != nil
		problems = append(problems, v.checkVariables(m))
		if m.waived != "" {
			v.plan.Warnings = append(v.plan.Warnings, fmt.Sprintf("%q in %s loses a protection: %s", m.report.Name, src.Path, m.waived))
		}
	}
	return errors.Join(problems...)
}

// listOf names the file and the list in it that hold an entry.
func (src *source) listOf(s *config.Server) string {
	return src.Path + "\x00" + pathKey(s.Path[:len(s.Path)-1])
}

// entryName tells apart the entries that Claude Code keeps for each project in its user file.
func entryName(l config.Location, s *config.Server) string {
	if s.Project != l.Project {
		return s.Name + " (in " + s.Project + ")"
	}
	return s.Name
}

// dropUneditable leaves alone the entries whose text cannot be spliced.
func (src *source) dropUneditable() {
	src.markUneditable(src.moves)
	src.moves = slices.DeleteFunc(src.moves, func(m *move) bool { return m.report.Reason != "" })
}

// markUneditable searches by halves, because each try parses the whole file.
func (src *source) markUneditable(moves []*move) {
	var edits []textedit.Edit
	for _, m := range moves {
		edits = append(edits, m.run([]string{"command", "argument"})...)
	}
	switch _, err := src.doc.Apply(edits); {
	case err == nil || len(moves) == 0:
	case len(moves) == 1:
		moves[0].report.Reason = textedit.ErrLayout.Error()
	default:
		src.markUneditable(moves[:len(moves)/2])
		src.markUneditable(moves[len(moves)/2:])
	}
}

// extendProfile plans the write of the profile, whose text on disk is stored.
func (v *mover) extendProfile(stored []byte, keys *keyTable, amendments []amendment) (err error) {
	file := &File{Location: config.Location{Path: v.Profile.Path}}
	v.plan.Profiles = []*File{file}
	var entries []edit.Entry
	var added []upstream
	for _, s := range keys.candidates {
		if s.added == nil {
			continue
		}
		added, entries = append(added, *s.added), append(entries, s.added.entry())
		file.Entries = append(file.Entries, &Entry{Name: s.Key, New: s.added.lines()})
	}
	for _, a := range amendments {
		file.Entries = append(file.Entries, &Entry{Name: a.Key, New: showVariables(a.Variables)})
	}
	if file.Entries == nil {
		return nil
	}
	data := v.profile.data
	if added != nil {
		if data, err = edit.Add(v.Profile, data, entries...); err != nil {
			return err
		}
	}
	var backup string
	if stored != nil {
		if backup, err = v.journal.backUp(profileOwner, file.Path, v.redactor.replace(stored, "")); err != nil {
			return err
		}
	}
	v.journal.noteUpstreams(file.Path, backup, added, amendments)
	return v.plan.change(file, stored, data)
}

func (v *mover) rewrite(src *source) error {
	if len(src.moves) == 0 && !slices.ContainsFunc(src.connected, func(c *connected) bool { return len(c.moved) > 0 }) {
		return nil
	}
	edit := v.connectEdits
	if v.HTTP {
		edit = v.httpEdits
	}
	before := src.doc.Bytes()
	r, backup := &fileRecord{Path: src.Path, Client: src.Client, Project: src.Project, Profile: v.Profile.Path}, before
	edits, err := edit(src)
	if err == nil && v.credentials != nil {
		edits, backup, err = moveVariables(v, src, r, edits)
	}
	if err != nil {
		return inFile(src.Path, err)
	}
	next, err := src.doc.Apply(edits)
	if err != nil {
		return inFile(src.Path, err)
	}
	after := next.Bytes()
	r.After = digest(after)
	if r.Backup, err = v.journal.backUp(string(src.Client), src.Path, backup); err != nil {
		return err
	}
	for _, m := range src.moves {
		record := moveRecord{Path: m.Path, Key: m.report.Key, Words: len(m.want.Argv), Into: m.into}
		if m.remote != nil {
			record.Fields = m.remote.Fields()
		}
		r.Moves = append(r.Moves, record)
	}
	v.journal.Files = append(v.journal.Files, r)
	return v.plan.change(src.File, before, after)
}

// finish puts the backups and the journal before every other write.
func (v *mover) finish(sources []*source) (*Plan, error) {
	if len(v.plan.writes) == 0 {
		return v.plan, nil
	}
	used := map[string]bool{}
	for _, src := range sources {
		for _, m := range src.moves {
			used[m.report.Key] = true
		}
		for _, c := range src.connected {
			if len(c.moved) > 0 {
				used[c.key] = true
			}
		}
	}
	journal, err := v.journal.save()
	v.plan.Upstreams = len(used)
	var first []textedit.Write
	for _, path := range slices.Sorted(maps.Keys(v.journal.backups)) {
		first = append(first, v.journal.backups[path])
	}
	v.plan.writes = slices.Concat(first, []textedit.Write{journal}, v.plan.writes)
	v.redactor.warnOfCopies(v.plan)
	return v.plan, err
}
