package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/secret"
	"sluice/internal/textedit"
)

// Migrated returns the files that can be put back: those that were moved to
// profile, or with "" to any.
func Migrated(stateRoot, profile string) ([]config.Location, error) {
	j, err := openJournal(stateRoot)
	if err != nil {
		return nil, err
	}
	var files []config.Location
	listed := map[string]bool{}
	for _, r := range j.Files {
		if path := config.RealPath(r.Path); !listed[path] && (profile == "" || samePath(profile, r.Profile)) {
			listed[path], files = true, append(files, r.location())
		}
	}
	return files, nil
}

type undoer struct {
	plan    *Plan
	journal *journal
	secrets *secret.Store
	// wanted holds the keys that some entry still runs `connect` with.
	wanted map[string]bool
	// records holds the journal's records by their file's real path. Those of a file that is put back become nil.
	records map[string][]*fileRecord
}

// Undo plans to put back the entries of files that [Migrated] gave, and to take
// out the upstreams that are then unused.
func Undo(m config.Machine, stateRoot string, secrets *secret.Store, files []config.Location) (*Plan, error) {
	j, err := openJournal(stateRoot)
	if err != nil {
		return nil, err
	}
	u := &undoer{plan: j.plan(), journal: j, secrets: secrets, wanted: map[string]bool{}, records: map[string][]*fileRecord{}}
	for _, r := range j.Files {
		path := config.RealPath(r.Path)
		u.records[path] = append(u.records[path], r)
	}
	var problems []error
	for _, l := range files {
		problems = append(problems, u.file(l))
	}
	j.Files = slices.DeleteFunc(j.Files, func(r *fileRecord) bool { return u.records[config.RealPath(r.Path)] == nil })
	// An entry may have been copied to an agent that was never migrated.
	for _, l := range m.Discover() {
		if records, known := u.records[config.RealPath(l.Path)]; !known || records != nil {
			data, _ := textedit.Read(l.Path) // an unreadable file has no entries that the agent could run
			u.noteConnections(l, data, !known)
		}
	}
	for _, r := range j.Profiles {
		problems = append(problems, u.profile(r))
	}
	j.Profiles = slices.DeleteFunc(j.Profiles, func(r *profileRecord) bool { return len(r.Upstreams)+len(r.Amendments) == 0 })
	// The journal goes last, so that an interrupted run can be repeated.
	journal, err := j.save()
	if err := errors.Join(append(problems, err)...); err != nil {
		return nil, err
	}
	if journal.Changes() {
		u.plan.writes = append(u.plan.writes, journal)
	}
	return u.plan, nil
}

func (u *undoer) file(l config.Location) error {
	path := config.RealPath(l.Path)
	records, known := u.records[path]
	if known && records == nil {
		return nil // it was named twice
	}
	u.records[path] = nil
	file := &File{Location: l, restored: map[string]*Entry{}}
	u.plan.Files = append(u.plan.Files, file)
	old, err := textedit.Read(l.Path)
	if err != nil {
		return err
	}
	data := old
	if old == nil {
		u.plan.Warnings = append(u.plan.Warnings, l.Path+" no longer exists; a copy from before it was migrated is in "+u.plan.Backups)
	}
	for _, r := range slices.Backward(records) {
		if old != nil {
			if data, err = u.reverse(r, file, data); err != nil {
				return inFile(l.Path, err)
			}
		}
	}
	u.noteConnections(l, data, true)
	return u.plan.change(file, old, data)
}

// reverse takes one run's change out of a file's contents.
func (u *undoer) reverse(r *fileRecord, file *File, data []byte) ([]byte, error) {
	backup, err := u.journal.backup(string(r.Client), r.Path, r.Backup)
	if err != nil {
		return nil, err
	}
	then, err := parse(r.location(), backup)
	if err != nil {
		return nil, err
	}
	now, err := parse(r.location(), data)
	if err != nil {
		return nil, err
	}
	untouched := digest(data) == r.After
	restore := &restorer{record: r, file: file, then: then, now: now}
	secrets, err := u.readSecrets(r)
	if err != nil {
		return nil, err
	}
	restore.fill = strings.NewReplacer(secrets...)
	if r.Variables != nil {
		// The variables go first, while the entries can still be found by their upstreams.
		if data, backup, err = u.restoreVariables(restore); err == nil {
			restore.now, err = parse(r.location(), data)
		}
		if err != nil {
			return nil, err
		}
	}
	edits := restore.edits()
	u.plan.Warnings = append(u.plan.Warnings, restore.warnings...)
	if untouched && !r.Redacted && r.Variables == nil {
		return backup, nil
	}
	next, err := restore.now.doc.Apply(edits)
	switch {
	case err != nil:
		return nil, err
	case untouched:
		plain, quoted := filledBackups(backup, secrets)
		return asBefore(r, asBefore(r, next.Bytes(), quoted), plain), nil
	}
	return next.Bytes(), nil
}

// noteConnections keeps the upstreams that a file's entries use and, with report, lists those entries.
func (u *undoer) noteConnections(l config.Location, data []byte, report bool) {
	v, _ := parse(l, data) // with no servers, if it does not parse
	for _, s := range v.servers {
		if c, ok := connectionOf(s); ok {
			u.wanted[c.key] = true
		}
		_, selects := selectorOf(s.URL())
		if report && (selects || usesSluice(l, s)) {
			u.plan.Dependents = append(u.plan.Dependents, entryName(l, s)+" in "+l.Path)
		}
	}
}

// stillMigrated returns the keys of a profile that are used by files that stay migrated.
func (u *undoer) stillMigrated(profile string) map[string]bool {
	keys := map[string]bool{}
	for _, r := range u.journal.Files {
		if samePath(r.Profile, profile) {
			for _, m := range r.Moves {
				keys[m.Key] = true
			}
			for _, e := range r.Variables {
				keys[e.Key] = true
			}
		}
	}
	return keys
}

// profile removes the upstreams that migration added and nothing uses any more. One
// that the user has edited stays in the profile, and is dropped from the journal.
func (u *undoer) profile(r *profileRecord) error {
	var unused, inUse []upstream
	migrated := u.stillMigrated(r.Path)
	for _, added := range r.Upstreams {
		if migrated[added.Key] {
			inUse = append(inUse, added)
		} else {
			unused = append(unused, added)
		}
	}
	amendments := takeUnusedAmendments(r, migrated)
	if r.Upstreams = inUse; unused == nil && amendments == nil {
		return nil
	}
	old, err := textedit.Read(r.Path)
	if len(old) == 0 {
		return err
	}
	file := &File{Location: config.Location{Path: r.Path}}
	u.plan.Profiles = append(u.plan.Profiles, file)
	if r.Backup == backupName(profileOwner, r.Path, old) {
		return nil // it was never written, or is already put back
	}
	next, entries, err := u.revert(r.Path, old, amendments)
	var more []*Entry
	if err == nil && unused != nil {
		next, more, err = u.remove(r, next, unused)
		entries = append(entries, more...)
	}
	if err != nil {
		// The restored entries do not need the profile, so a problem in it is only a warning.
		u.plan.Warnings = append(u.plan.Warnings, fmt.Sprintf("the profile keeps what was moved to it:\n%v", err))
		return nil
	}
	file.Entries = entries
	for _, e := range more {
		if e.Reason == "" {
			file.Dropped = append(file.Dropped, e.Name)
		}
	}
	if err := u.plan.change(file, old, next); err != nil {
		return err
	}
	u.dropPins(r.Path, old, next)
	return nil
}

// dropPins removes the pins of the upstreams that leave a profile. A later server of the same key would inherit them.
func (u *undoer) dropPins(path string, old, next []byte) {
	src := profile.Source{Path: path, Real: config.RealPath(path)}
	before, err := profile.Parse(src, old)
	if err != nil {
		return
	}
	staying := map[string]*candidate{}
	if after, err := profile.Parse(src, next); err == nil {
		staying = newKeyTable(after.Upstreams).byKey
	} else if len(next) > 0 {
		return
	}
	lock := pin.Read(src)
	var keys []string
	for _, was := range before.Upstreams {
		if key := lock.KeyOf(before, was); key != "" && staying[was.Key] == nil {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return
	}
	w, err := pin.Edit(src, func(pins map[string]*pin.Pin) {
		for _, key := range keys {
			delete(pins, key)
		}
	})
	if err != nil {
		u.plan.Warnings = append(u.plan.Warnings, fmt.Sprintf("the lock file keeps its pins: %v", err))
		return
	}
	u.plan.writes = append(u.plan.writes, w)
}

// remove returns a profile's text without those of the upstreams that can go, and a report on each that it has.
func (u *undoer) remove(r *profileRecord, data []byte, unused []upstream) ([]byte, []*Entry, error) {
	p, err := newTrialProfile(profile.Source{Path: r.Path, Real: config.RealPath(r.Path)}, data)
	if err != nil {
		return nil, nil, err
	}
	current := newKeyTable(p.loaded.Upstreams).byKey
	var reports, going []*Entry
	var first upstream // of those that go
	for _, added := range unused {
		now := current[added.Key]
		if now == nil {
			continue
		}
		original, err := p.withDefaults(added)
		if err != nil {
			return nil, nil, err
		}
		report := &Entry{Name: added.Key, Old: added.lines()}
		switch reports = append(reports, report); {
		case u.wanted[added.Key] || slices.ContainsFunc(added.RenamedFrom, func(key string) bool { return u.wanted[key] && current[key] == nil }):
			report.Reason = "another entry still connects to it"
		case edited(*now.Upstream, *original):
			report.Reason = "you have edited it"
		default:
			if going = append(going, report); len(going) == 1 {
				first = added
			}
			if now.Qualifier != nil && original.Qualifier == nil {
				if data, err = edit.Unshare(p.src, data, added.entry()); err != nil {
					return nil, nil, err
				}
			}
		}
	}
	// With the last upstream the whole file is put back, unless the user has edited it.
	if len(going) == 0 || len(going) < len(current) {
		data, err = without(p.src, data, going)
		return data, reports, err
	}
	if data, err = without(p.src, data, going[1:]); err != nil {
		return nil, nil, err
	}
	var before []byte
	if r.Backup != "" {
		before, err = u.journal.backup(profileOwner, r.Path, r.Backup)
	}
	if alone, _ := edit.Add(p.src, before, first.entry()); !bytes.Equal(alone, data) {
		data, err = without(p.src, data, going[:1])
		return data, reports, err
	}
	return before, reports, err
}

// edited reports whether an upstream differs from what migration wrote by more than `sluice share` does to it.
func edited(now, original profile.Upstream) bool {
	if now.Qualifier != nil && len(now.Qualifier.Probes) == 0 {
		now.Qualifier, now.PassEnv, now.PassCwd = original.Qualifier, original.PassEnv, original.PassCwd
	}
	return !sameServer(now, original) || now.Description != original.Description || !slices.Equal(now.PassEnv, original.PassEnv)
}

func without(src profile.Source, data []byte, upstreams []*Entry) ([]byte, error) {
	if len(upstreams) == 0 {
		return data, nil
	}
	var keys []string
	for _, e := range upstreams {
		keys = append(keys, e.Name)
	}
	return edit.Remove(src, data, keys...)
}
