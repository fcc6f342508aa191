// Package migrate moves the servers in agents' files into a profile, and
// back again.
//
// [Move] and [Undo] only read. Each returns a [Plan] that holds every file's
// old and new bytes, and [Plan.Commit] writes all of them or none.
package migrate

import (
	"errors"
	"fmt"

	"sluice/internal/agents/config"
	"sluice/internal/secret"
	"sluice/internal/sys/privfile"
	"sluice/internal/textedit"
)

// Plan is what a run would do. Nothing exported holds a secret.
type Plan struct {
	Files    []*File // the agents' files that were looked at
	Profiles []*File
	// Upstreams counts the upstreams that the moved entries use.
	Upstreams int
	Warnings  []string
	// Dependents names, after an undo, each entry that still needs Sluice and is not in a file that stays migrated.
	Dependents []string
	// Backups is the directory that holds the files as they were.
	Backups string
	// Secrets names those that the moved variables and headers refer to.
	Secrets []string
	// NewStore is set by Commit if it has made the store of secrets.
	NewStore secret.Protection

	credentials *Credentials // nil unless the run takes any

	stateDir string
	earlier  []string         // the files that earlier runs wrote, or were about to write
	writes   []textedit.Write // ordered so that --undo can recover from a kill after any of them
}

// File says what happens to the entries of one file.
type File struct {
	config.Location
	Entries []*Entry
	Changed bool
	Removed bool // a profile that migration created, and that has nothing left
	// Dropped has the keys of the upstreams that an undo takes out of a profile.
	Dropped []string

	restored map[string]*Entry // by name, the entries that an undo has given their variables
}

// Entry says what happens to one entry.
type Entry struct {
	Name string
	Key  string // the upstream that it moves to
	// Shareable is set if the table of known servers allows sharing it, and it is not yet shared.
	Shareable bool
	// Reason says why the entry stays as it is. If it is empty, Old and New are
	// the lines that go and come, with secrets masked.
	Reason   string
	Old, New []string
	// MayNeedLogin is set if its upstream is new and remote, and is sent no credential.
	MayNeedLogin bool
	// Updated is set for an entry that used Sluice already, and whose variables move.
	Updated bool
	// Notes says what becomes of its variables and credentials.
	Notes []string
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

// change adds a write of one of the user's files, if it makes a difference.
func (p *Plan) change(f *File, old, next []byte) error {
	w := textedit.Write{Path: f.Path, Old: old, New: next}
	if !w.Changes() {
		return nil
	}
	f.Changed, f.Removed = true, next == nil
	p.writes = append(p.writes, w)
	if old == nil {
		return nil
	}
	if err := textedit.Replaceable(f.Path); err != nil {
		return fmt.Errorf("%s: %w, or choose the other files", f.Path, err)
	}
	return nil
}

// Commit makes all the writes or none. Only an error that wraps
// textedit.ErrHalfDone leaves files changed.
func (p *Plan) Commit(t *textedit.Transaction) error {
	if len(p.writes) == 0 {
		return nil
	}
	if err := privfile.Dir(p.stateDir); err != nil {
		return err
	}
	var err error
	p.NewStore, err = p.credentials.Commit(func() error { return t.Commit(p.writes, p.earlier...) })
	if errors.Is(err, textedit.ErrHalfDone) {
		return fmt.Errorf("%w; run `sluice migrate --undo --all`", err)
	}
	return err
}
