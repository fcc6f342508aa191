package migrate

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/agents/config"
	"sluice/internal/textedit"
)

// A journal has a later version only while it records moved variables or remote
// servers, which a Sluice that knows only an earlier one would lose when it undoes.
const (
	journalVersion       = 1
	journalWithVariables = 2
	journalWithRemotes   = 3
)

// journal records what is migrated now. It is written before the files that it
// describes, so a record may describe a write that never happened.
type journal struct {
	Version  int              `json:"version"`
	Files    []*fileRecord    `json:"files"` // oldest first
	Profiles []*profileRecord `json:"profiles"`

	dir     string
	stored  []byte
	backups map[string]textedit.Write // those still to be written, by path
}

// fileRecord is one run's change to an agent's file.
type fileRecord struct {
	Path    string        `json:"path"`
	Client  config.Client `json:"client"`
	Project string        `json:"project,omitempty"`
	Profile string        `json:"profile"`
	Backup  string        `json:"backup"`
	After   string        `json:"after"` // the digest of what was written
	Moves   []moveRecord  `json:"moves"`
	// Redacted is set if the backup has stand-ins for secrets, and so must never be put back as it is.
	Redacted  bool        `json:"redacted,omitzero"`
	Variables []envRecord `json:"variables,omitempty"`
	// Secrets names those that the backup of a run with --remote has stand-ins for.
	Secrets []string `json:"secrets,omitempty"`
}

// envRecord is one entry whose variables moved.
type envRecord struct {
	Path []string `json:"path"`
	Key  string   `json:"key"`
	// From is the upstream that an earlier run gave the entry, if it had to leave that one.
	From string `json:"from,omitempty"`
	// Moved has the text that the profile got for each variable.
	Moved map[string]string `json:"moved"`
}

// amendment is variables that were added to an upstream that the profile had, or to a new copy of one.
type amendment struct {
	Key       string            `json:"key"`
	CopyOf    string            `json:"copy_of,omitempty"`
	Variables map[string]string `json:"variables"`
}

// moveRecord is one entry that moved.
type moveRecord struct {
	Path []string `json:"path"`
	Key  string   `json:"key"`
	// Former holds the upstream's keys before it was renamed, which the entry may still have.
	Former []string `json:"former,omitempty"`
	// Words counts the words of its command line that went to the profile.
	Words int `json:"words"`
	// Into names the HTTP entry that took its place, if one did.
	Into string `json:"into,omitempty"`
	// Fields is set if its upstream is remote, and names those to take from the backup. The command's comes first.
	Fields []string `json:"fields,omitempty"`
}

// profileRecord lists what migration has added to a profile.
type profileRecord struct {
	Path       string      `json:"path"`
	Backup     string      `json:"backup,omitempty"` // empty if migration created it
	Upstreams  []upstream  `json:"upstreams"`
	Amendments []amendment `json:"amendments,omitempty"`
}

func (r *fileRecord) location() config.Location {
	return config.Location{Client: r.Client, Path: r.Path, Project: r.Project}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func samePath(a, b string) bool { return a == b || config.RealPath(a) == config.RealPath(b) }

// openJournal reads the journal under the root of all profiles' state. The dot
// keeps its directory apart from any profile's.
func openJournal(stateRoot string) (*journal, error) {
	j := &journal{Version: journalVersion, dir: filepath.Join(stateRoot, ".migrate"), backups: map[string]textedit.Write{}}
	var err error
	if j.stored, err = textedit.Read(j.path()); j.stored == nil {
		return j, err
	}
	j.Version = 0
	err = json.Unmarshal(j.stored, j)
	switch {
	case j.Version > journalWithRemotes:
		return nil, fmt.Errorf("%s was written by a later version of sluice; upgrade this one", j.path())
	case err != nil || j.Version < journalVersion || !j.valid():
		return nil, fmt.Errorf("%s is damaged; move it away, and restore what you need from %s", j.path(), j.backupDir())
	}
	return j, nil
}

// valid checks what Undo relies on.
func (j *journal) valid() bool {
	return !slices.ContainsFunc(j.Files, func(r *fileRecord) bool {
		return r == nil || slices.ContainsFunc(r.Moves, func(m moveRecord) bool { return len(m.Path) < 2 || m.Words < 1 && len(m.Fields) == 0 }) ||
			slices.ContainsFunc(r.Variables, func(e envRecord) bool { return len(e.Path) < 2 })
	}) && !slices.ContainsFunc(j.Profiles, func(r *profileRecord) bool {
		return r == nil || slices.ContainsFunc(r.Upstreams, func(u upstream) bool { return len(u.Argv) == 0 && u.Remote == nil })
	})
}

func (j *journal) path() string      { return filepath.Join(j.dir, "journal.json") }
func (j *journal) backupDir() string { return filepath.Join(j.dir, "backups") }

func (j *journal) plan() *Plan {
	p := &Plan{stateDir: j.dir, Backups: j.backupDir()}
	for _, r := range j.Files {
		p.earlier = append(p.earlier, r.Path)
	}
	for _, r := range j.Profiles {
		p.earlier = append(p.earlier, r.Path)
	}
	return p
}

// noteUpstreams records an addition to a profile. It keeps the first backup, which Undo needs.
func (j *journal) noteUpstreams(path, backup string, added []upstream, amendments []amendment) {
	i := slices.IndexFunc(j.Profiles, func(r *profileRecord) bool { return samePath(r.Path, path) })
	if i < 0 {
		i, j.Profiles = len(j.Profiles), append(j.Profiles, &profileRecord{Path: path, Backup: backup})
	}
	r := j.Profiles[i]
	r.Amendments = append(r.Amendments, amendments...)
	keys := map[string]bool{}
	for _, u := range added {
		keys[u.Key] = true
	}
	// An interrupted run may have recorded a key already.
	r.Upstreams = append(slices.DeleteFunc(r.Upstreams, func(old upstream) bool { return keys[old.Key] }), added...)
}

// hasMoved reports whether an earlier run pointed an entry of a file at that upstream.
func (j *journal) hasMoved(path, key string) bool {
	return slices.ContainsFunc(j.Files, func(r *fileRecord) bool {
		return slices.ContainsFunc(r.Moves, func(m moveRecord) bool { return m.Key == key }) && samePath(r.Path, path)
	})
}

// profileOwner stands for an agent's label in the name of a profile's backup.
const profileOwner = "profile"

// backupName depends on the contents, so that no backup replaces a different
// one, and damage to it can be detected.
func backupName(owner, path string, data []byte) string {
	return owner + "-" + digest(data)[:16] + "-" + filepath.Base(path)
}

// backUp plans a copy of a file, and returns the copy's name.
func (j *journal) backUp(owner, path string, data []byte) (string, error) {
	name := backupName(owner, path, data)
	to := filepath.Join(j.backupDir(), name)
	old, err := textedit.Read(to)
	j.backups[to] = textedit.Write{Path: to, Old: old, New: data}
	return name, err
}

// backup returns the contents of the copy that backUp made.
func (j *journal) backup(owner, path, name string) ([]byte, error) {
	from := filepath.Join(j.backupDir(), name)
	data, err := textedit.Read(from)
	if err == nil && (data == nil || backupName(owner, path, data) != name) {
		err = fmt.Errorf("its backup %s is missing or has been edited", from)
	}
	return data, err
}

func (j *journal) hasRemotes() bool {
	return slices.ContainsFunc(j.Files, func(r *fileRecord) bool {
		return slices.ContainsFunc(r.Moves, func(m moveRecord) bool { return m.Fields != nil })
	}) || slices.ContainsFunc(j.Profiles, func(r *profileRecord) bool {
		return slices.ContainsFunc(r.Upstreams, func(u upstream) bool { return u.Remote != nil })
	})
}

// save returns the write that stores the journal, or removes an empty one.
func (j *journal) save() (textedit.Write, error) {
	w := textedit.Write{Path: j.path(), Old: j.stored}
	if len(j.Files)+len(j.Profiles) == 0 {
		return w, nil
	}
	j.Version = journalVersion
	if slices.ContainsFunc(j.Files, func(r *fileRecord) bool { return r.Redacted || r.Variables != nil }) {
		j.Version = journalWithVariables
	}
	if j.hasRemotes() {
		j.Version = journalWithRemotes
	}
	var err error
	w.New, err = json.Marshal(j, jsontext.WithIndent("  "))
	return w, err
}
