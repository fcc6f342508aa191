package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/agents/config"
	"sluice/internal/agents/inventory"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/secret"
	"sluice/internal/textedit"
)

// envRestorer puts the variables that one run moved back into a file, with the values that they have now.
type envRestorer struct {
	*restorer
	store     *secret.Store
	upstreams map[string]*candidate // empty if the profile is gone or faulty
	fills     []string              // stand-ins and values, in turn
}

// restoreVariables returns the file with the variables back, and the backup with the secrets back.
func (u *undoer) restoreVariables(r *restorer) (data, backup []byte, err error) {
	e := &envRestorer{restorer: r, store: u.secrets}
	if p, err := profile.Load(profile.Source{Path: r.record.Profile, Real: config.RealPath(r.record.Profile)}); err == nil {
		e.upstreams = newKeyTable(p.Upstreams).byKey
	}
	var edits []textedit.Edit
	for _, record := range r.record.Variables {
		for _, s := range e.entries(record) {
			more, err := e.restore(record, s)
			if err != nil {
				return nil, nil, err
			}
			edits = append(edits, more...)
		}
	}
	next, err := r.now.doc.Apply(edits)
	if err != nil {
		return nil, nil, err
	}
	return next.Bytes(), []byte(strings.NewReplacer(e.fills...).Replace(string(r.then.doc.Bytes()))), nil
}

// entries finds an entry under whatever name it has now.
func (e *envRestorer) entries(record envRecord) []*config.Server {
	found := slices.DeleteFunc(slices.Clone(e.now.connecting[pathKey(sibling(record.Path, record.Key))]), func(s *config.Server) bool {
		return e.then.find(s.Path) != nil
	})
	if s := e.now.find(record.Path); s != nil && s.Argv != nil {
		c, connects := connectionOf(s)
		was := e.then.find(record.Path)
		// An entry that now runs some other server must not get this one's secrets. One whose upstream is gone may follow a rename.
		if connects && (c.key == record.Key || e.upstreams[record.Key] == nil) || !connects && was != nil && slices.Equal(s.Argv, was.Argv) {
			found = append(found, s)
		}
	}
	return found
}

func (e *envRestorer) restore(record envRecord, s *config.Server) (edits []textedit.Edit, err error) {
	c := inventory.ParseConnect(s.Argv)
	report := Entry{}
	env, path := textedit.Table(), s.EnvPath()
	for _, name := range e.namesInOrder(record) {
		if s.EnvTable().Get(name) != nil {
			continue // the run was killed before it wrote this entry, or the user has set it again
		}
		value, problem, err := e.value(record, c, name)
		switch {
		case err != nil:
			return nil, err
		case problem != "":
			e.warnings = append(e.warnings, fmt.Sprintf("%s of %q in %s was not put back: %s", name, s.Name, e.file.Path, problem))
			continue
		case s.Client.Expands(value):
			e.warnings = append(e.warnings, fmt.Sprintf("the agent may take part of %s of %q in %s for a variable", name, s.Name, e.file.Path))
		}
		if from, isSecret := secretOf(record.Moved[name]); isSecret {
			e.fills = append(e.fills, fills(from, value)...)
		}
		env.With(name, textedit.Str(value))
		edits = append(edits, textedit.Edit{Path: append(slices.Clip(path), name), Value: textedit.Str(value)})
		report.New = append(report.New, "  env: "+name+"=***")
	}
	if edits != nil {
		e.report(s, report)
		if last := e.file.Entries[len(e.file.Entries)-1]; last.Name == entryName(e.file.Location, s) {
			e.file.restored[last.Name] = last
		}
		if !s.EnvTable().Present() {
			edits = []textedit.Edit{{Path: path, Value: env}}
		}
	}
	if c != nil && record.From != "" && c.Key == record.Key {
		argv := slices.Clone(s.Argv)
		argv[c.KeyAt] = record.From
		edits = append(edits, s.Run(argv)...)
	}
	return edits, nil
}

// namesInOrder returns the names of the moved variables as the file had them.
func (e *envRestorer) namesInOrder(record envRecord) (names []string) {
	if was := e.then.find(record.Path); was != nil {
		for _, v := range was.Env {
			if _, moved := record.Moved[v.Name]; moved {
				names = append(names, v.Name)
			}
		}
	}
	return names
}

// value returns what the server gets for a variable now, or why that cannot be written down.
func (e *envRestorer) value(record envRecord, c *inventory.Connect, name string) (value, problem string, err error) {
	variable := profile.Var{Name: name, Value: record.Moved[name]}
	u := e.upstreams[record.Key]
	if c != nil {
		u = cmp.Or(u, e.upstreams[c.Key])
	}
	if u != nil {
		i := slices.IndexFunc(u.Env, func(v profile.Var) bool { return v.Name == name })
		if i < 0 {
			return "", "upstream " + u.Key + " no longer sets it", nil
		}
		variable = u.Env[i]
	}
	alone := &profile.Upstream{Env: []profile.Var{variable}}
	if len(alone.References()) > 0 {
		return "", "the profile now takes it from a variable", nil
	}
	var secrets profile.Secrets
	if names := alone.Secrets(); names != nil {
		stored, err := e.store.Read()
		if err == nil {
			secrets, err = stored.Values(names...)
		}
		if err != nil {
			return "", "", err
		}
	}
	if value, err = secrets.Expand(variable.Value); err != nil {
		return "", "its secret has been removed", nil //nolint:nilerr // the rest can still be put back
	}
	if !utf8.ValidString(value) {
		return "", "its value is not UTF-8", nil
	}
	return value, "", nil
}

// asBefore prefers a filled backup to the restored file if the two mean the same, as it has the original layout and comments.
func asBefore(r *fileRecord, restored, filled []byte) []byte {
	ours, err := textedit.Parse(r.Client.Format(), restored)
	theirs, otherErr := textedit.Parse(r.Client.Format(), filled)
	if err == nil && otherErr == nil && ours.Root.Equal(theirs.Root) && !strings.Contains(string(filled), standInPrefix) {
		return filled
	}
	return restored
}

// takeUnusedAmendments removes from a record, and returns, the amendments that no migrated file needs any more.
func takeUnusedAmendments(r *profileRecord, migrated map[string]bool) (unused []amendment) {
	r.Amendments = slices.DeleteFunc(r.Amendments, func(a amendment) bool {
		if !migrated[a.Key] {
			unused = append(unused, a)
		}
		return !migrated[a.Key]
	})
	return unused
}

// revert takes amendments out of a profile's text, but for those that are in use or that the user has edited.
func (u *undoer) revert(path string, data []byte, amendments []amendment) ([]byte, []*Entry, error) {
	if amendments == nil {
		return data, nil, nil
	}
	src := profile.Source{Path: path, Real: config.RealPath(path)}
	p, err := profile.Parse(src, data)
	if err != nil {
		return nil, nil, err
	}
	current := newKeyTable(p.Upstreams).byKey
	var reports, copies []*Entry
	var changes []edit.Variables
	changeOf := map[string]int{} // several runs may have amended one upstream
	for _, a := range amendments {
		now := current[a.Key]
		if now == nil || slices.ContainsFunc(copies, func(e *Entry) bool { return e.Name == a.Key }) {
			continue
		}
		report := &Entry{Name: a.Key, Old: showVariables(a.Variables)}
		switch reports = append(reports, report); {
		case u.wanted[a.Key]:
			report.Reason = "another entry still connects to it"
		case slices.ContainsFunc(sorted(a.Variables), func(v profile.Var) bool { return !slices.Contains(now.Env, v) }),
			a.CopyOf != "" && !isCopy(now, current[a.CopyOf]):
			report.Reason = "you have edited it"
		case a.CopyOf != "":
			copies = append(copies, report)
		default:
			if _, known := changeOf[a.Key]; !known {
				changeOf[a.Key], changes = len(changes), append(changes, edit.Variables{Key: a.Key})
			}
			change := &changes[changeOf[a.Key]]
			change.Unset = slices.AppendSeq(change.Unset, maps.Keys(a.Variables))
		}
	}
	if changes != nil {
		data, err = edit.ChangeVariables(src, data, changes...)
	}
	if err == nil {
		data, err = without(src, data, copies)
	}
	return data, reports, err
}

// isCopy reports whether two upstreams differ in no more than their variables.
func isCopy(u, original *candidate) bool {
	if original == nil {
		return false
	}
	bare := *u.Upstream
	bare.Env = original.Env
	return sameServer(bare, *original.Upstream) && u.Description == original.Description
}
