// Package manage changes a server in the profile and in the agents' files together.
//
// [Open] reads the files, each operation adds its edits to the [Plan], and
// [Plan.Commit] writes all of them or none.
package manage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sluice/internal/agents/config"
	"sluice/internal/agents/inventory"
	"sluice/internal/agents/migrate"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/sys/privfile"
	"sluice/internal/textedit"
)

// Options says which files a plan works on.
type Options struct {
	Machine    config.Machine
	Source     profile.Source // which need not exist
	StateRoot  string
	Executable string // absolute
	Store      *secret.Store
}

// Plan is what a command would change. Nothing that it reports holds a secret.
type Plan struct {
	Options
	// Profile is the profile after the edits so far. It is nil while there is no valid one.
	Profile *profile.Profile
	// Changes says what is done, in the past tense, and Notes what needed no change.
	Changes, Notes, Warnings []string
	// OldKey is set if an upstream is renamed or removed. NewKey is empty for one that is removed.
	OldKey, NewKey string

	credentials *migrate.Credentials // nil until an operation meets a remote server's fields
	invalid     error                // why Profile is nil
	old, text   []byte
	agents      agentFiles
	// records holds the writes of the lock file and of migration's journal, which follow the profile's.
	records    []textedit.Write
	removesKey bool // the agents' files then go first, so that no entry ever names an upstream that is not there
}

// Open reads the profile. The agents' files are read when an operation needs them.
func Open(o Options) (*Plan, error) {
	o.Source.Real = config.RealPath(o.Source.Path) // even if the file is yet to be made
	p := &Plan{Options: o, agents: agentFiles{machine: o.Machine, stateRoot: o.StateRoot, rules: config.Rules{Machine: o.Machine}}}
	if p.old, p.invalid = profile.Read(o.Source); p.invalid == nil {
		p.Profile, p.invalid = profile.Parse(o.Source, p.old)
	} else if !errors.Is(p.invalid, fs.ErrNotExist) {
		return nil, p.invalid
	}
	p.text = p.old
	return p, nil
}

// Upstream returns an upstream of the profile, or says why there is none.
func (p *Plan) Upstream(key string) (*profile.Upstream, error) {
	switch {
	case p.text == nil:
		return nil, fmt.Errorf("there is no profile at %s; `sluice add` or `sluice migrate` makes one", p.Source.Path)
	case p.Profile == nil:
		return nil, p.invalid
	case p.Profile.Upstream(key) != nil:
		return p.Profile.Upstream(key), nil
	case p.Profile.Renamed(key) != nil:
		return nil, fmt.Errorf("upstream %s has been renamed %s", key, p.Profile.CurrentKey(key))
	}
	return nil, profile.NoUpstream(key, p.Profile.Keys())
}

// setProfile takes the result of one of package edit's functions.
func (p *Plan) setProfile(text []byte, err error) error {
	if err == nil {
		p.text = text
		p.Profile, err = profile.Parse(p.Source, text)
	}
	return err
}

func (p *Plan) did(format string, args ...any) {
	p.Changes = append(p.Changes, fmt.Sprintf(format, args...))
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, text) {
		p.Warnings = append(p.Warnings, text)
	}
}

// ChangesProfile reports whether the profile's text changes.
func (p *Plan) ChangesProfile() bool { return textedit.Write{Old: p.old, New: p.text}.Changes() }

// ChangesAgents reports whether any agent's file changes.
func (p *Plan) ChangesAgents() bool { return len(p.agents.edited) > 0 }

// Writes returns the writes in an order that leaves working files after each, or says which file cannot take its own.
func (p *Plan) Writes() ([]textedit.Write, error) {
	var own, agents, backups []textedit.Write
	var problems []error
	backUp := func(path string, data []byte) {
		w, err := Backup(p.StateRoot, path, data)
		backups, problems = append(backups, w), append(problems, err)
	}
	if p.ChangesProfile() {
		if privfile.ReadOnly(p.Source.Path) {
			return nil, fmt.Errorf("%s is read-only; make it writable, or name another profile with --config", p.Source.Path)
		}
		if own = []textedit.Write{{Path: p.Source.Path, Old: p.old, New: p.text}}; len(p.old) > 0 {
			backUp(p.Source.Path, p.old)
		}
	}
	for _, f := range p.agents.edited {
		w, err := f.write()
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", f.Path, err))
		}
		if agents = append(agents, w); f.losesEntry {
			backUp(w.Path, w.Old)
		}
	}
	if p.removesKey {
		return slices.Concat(backups, agents, own, p.records), errors.Join(problems...)
	}
	return slices.Concat(backups, own, p.records, agents), errors.Join(problems...)
}

// Commit stores the plan's secrets and makes its writes. If it has made the store, it returns that store's protection.
func (p *Plan) Commit(t *textedit.Transaction, writes []textedit.Write) (secret.Protection, error) {
	return p.credentials.Commit(func() error { return t.Commit(writes) })
}

// Backup returns the write that keeps a copy of a file's contents. Its name depends on them, so it replaces no other.
func Backup(stateRoot, path string, data []byte) (textedit.Write, error) {
	sum := sha256.Sum256(data)
	to := filepath.Join(textedit.Dir(stateRoot), fmt.Sprintf("%x-%s", sum[:8], filepath.Base(path)))
	old, err := textedit.Read(to)
	return textedit.Write{Path: to, Old: old, New: data}, err
}

// agentFiles holds the agents' files and the edits to them.
type agentFiles struct {
	machine   config.Machine
	stateRoot string
	rules     config.Rules
	inventory *inventory.Inventory
	edited    []*editedFile
}

type editedFile struct {
	config.Location
	old        []byte // nil if it is yet to be made
	doc        *textedit.Document
	edits      []textedit.Edit
	losesEntry bool // which may hold the only copy of a token
}

// read lists the user's files, the current project's, and those that were migrated from anywhere.
func (a *agentFiles) read() *inventory.Inventory {
	if a.inventory == nil {
		migrated, _ := migrate.Migrated(a.stateRoot, "") // the operations that depend on the journal report its damage
		a.inventory = inventory.Read(a.machine, migrated...)
	}
	return a.inventory
}

// edit adds edits to a file. One with no Doc does not exist yet.
func (a *agentFiles) edit(f *inventory.File, edits ...textedit.Edit) *editedFile {
	i := slices.IndexFunc(a.edited, func(e *editedFile) bool { return e.Path == f.Path })
	if i < 0 {
		e := &editedFile{Location: f.Location, doc: f.Doc}
		if f.Doc != nil {
			e.old = append([]byte{}, f.Doc.Bytes()...)
		} else {
			e.doc, _ = textedit.Parse(f.Client.Format(), nil) // no text is valid in every format
		}
		i, a.edited = len(a.edited), append(a.edited, e)
	}
	a.edited[i].edits = append(a.edited[i].edits, edits...)
	return a.edited[i]
}

func (f *editedFile) write() (textedit.Write, error) {
	w, doc := textedit.Write{Path: f.Path, Old: f.old}, *f.doc
	// With no entry to imitate, a new one is laid out as a person would write it.
	if doc.Format != textedit.JSON && doc.Root.Get(f.edits[0].Path[0]).Fields() == nil {
		doc.Style = textedit.Block
	}
	next, err := doc.Apply(f.edits)
	if err != nil {
		return w, fmt.Errorf("%w; change its entry by hand", err)
	}
	if w.New = append([]byte{}, next.Bytes()...); f.old == nil {
		return w, nil
	}
	return w, textedit.Replaceable(f.Path)
}
