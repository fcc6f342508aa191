package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"sluice/internal/profile"
	"sluice/internal/sys/privfile"
)

// State holds the paths of what is kept for one profile.
type State struct {
	Dir        string // holds audit.jsonl and daemon.log
	Log        string // daemon.log
	Report     string // a file
	PayloadDir string
	Catalog    string // a directory, which its user creates
	Verdicts   string // likewise
	Packages   string // likewise: what launchers have resolved
	Seen       string // likewise: the definitions that servers have listed
	Key        string // a file: the secret behind keyed hashes and session ids
	Ended      string // a file: the HTTP sessions that were deleted
	Work       string // the empty private directory of a background daemon's servers
	Secrets    string // the directory of the secrets, which all profiles share
}

// StateFiles returns where the profile's state was last kept, or would be. It writes nothing.
func StateFiles(p *profile.Profile) (State, error) {
	root, err := lastRoot(p.Source)
	if err != nil {
		return State{}, err
	}
	s, _, err := layout(p, root)
	return s, err
}

// Claim makes the profile's state directory, and records that it is this profile's.
func Claim(p *profile.Profile) (State, error) {
	root, err := StateRoot()
	if xdgRoot() == "" {
		root, err = lastRoot(p.Source)
	}
	if err != nil {
		return State{}, err
	}
	run, err := runDir()
	if err != nil {
		return State{}, err
	}
	for _, dir := range []string{root, run} {
		if err := privfile.Dir(dir); err != nil {
			return State{}, err
		}
	}
	// Two profiles of one name may start at the same moment.
	lock := flock.New(filepath.Join(run, "claim.lock"))
	if err := lock.Lock(); err != nil {
		return State{}, err
	}
	defer func() { _ = lock.Close() }()

	s, own, err := layout(p, root)
	if err != nil {
		return State{}, err
	}
	for _, dir := range []string{s.Dir, own, s.Work} {
		if err := privfile.Dir(dir); err != nil {
			return State{}, err
		}
	}
	return s, errors.Join(
		writePathFile(filepath.Join(own, ownerFile), p.Source.Path),
		writePathFile(rootRecord(run, p.Source.Path), root),
		writePathFile(rootRecord(run, p.Source.Real), root))
}

const ownerFile = "owner"

// layout also returns the directory that no other profile uses. It is Dir,
// except that all profiles keep their audit in the very directory that
// SLUICE_STATE_DIR names.
func layout(p *profile.Profile, root string) (s State, own string, err error) {
	name, exact := p.Name, setting("STATE_DIR") != ""
	own = filepath.Join(root, name)
	if exact {
		own = root
	}
	second := name + "-" + digest(p.Source.Real)
	owner, known, err := readPathFile(filepath.Join(own, ownerFile))
	if err != nil {
		return State{}, "", err
	}
	if _, err := os.Stat(filepath.Join(root, second)); err == nil || known && taken(owner, p.Source) {
		name, own = second, filepath.Join(root, second)
	}
	s = State{
		Dir:        own,
		Report:     p.ReportPath,
		PayloadDir: p.LogPath,
		Packages:   filepath.Join(own, "packages"),
		Seen:       filepath.Join(own, "seen"),
		Catalog:    filepath.Join(own, "catalog"),
		Verdicts:   filepath.Join(own, "verdicts"),
		Key:        filepath.Join(own, "key"),
		Ended:      filepath.Join(own, "ended-sessions"),
		Work:       filepath.Join(own, "work"),
	}
	s.Secrets, _ = Secrets() // finding root has needed the same variables
	if exact {
		s.Dir = root
	}
	s.Log = filepath.Join(s.Dir, "daemon.log")
	if s.Report == "" {
		s.Report = filepath.Join(own, "runtime-report.json")
	}
	if s.PayloadDir == "" {
		s.PayloadDir = filepath.Join(own, "logs")
		if logs, err := underHome("log"); err == nil {
			s.PayloadDir = filepath.Join(logs, name)
		}
	}
	return s, own, nil
}

// taken reports whether a directory's owner is another profile. If that profile has been moved
// or deleted, or is the embedded one, the directory is free once its daemon has stopped.
func taken(owner string, src profile.Source) bool {
	if owner == src.Path || (!src.Embedded() && resolvesTo(owner, src.Real)) {
		return false
	}
	if _, err := os.Stat(owner); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	run, err := runDir()
	return err == nil && runNamed(run, digest(owner)).inUse()
}

// lastRoot returns the state root that Claim recorded, for callers whose
// XDG_STATE_HOME is not the daemon's.
func lastRoot(src profile.Source) (string, error) {
	if run, err := runDir(); err == nil && setting("STATE_DIR") == "" {
		for _, path := range []string{src.Real, src.Path} {
			if root, ok, err := readPathFile(rootRecord(run, path)); err != nil {
				return "", err
			} else if ok && privfile.CheckDir(root) == nil {
				return root, nil
			}
		}
	}
	return StateRoot()
}

// LastGood returns the file that holds a copy of the profile. It is not among
// the state files, because a faulty profile may not tell its name.
func LastGood(src profile.Source) (string, error) {
	run, err := runDir()
	return filepath.Join(run, digest(src.Real)+".last-good"), err
}

func rootRecord(run, profile string) string { return filepath.Join(run, digest(profile)+".state") }

// A path file holds one path, after a line with the format's version.
const pathFileHeader = "sluice-path 1\n"

// readPathFile finds no path in a file that is missing or damaged. One that cannot
// be read is an error, since a guess could give a profile another's state.
func readPathFile(file string) (path string, found bool, err error) {
	data, err := os.ReadFile(file)
	if err != nil && !privfile.Absent(err) {
		return "", false, err
	}
	path, found = strings.CutPrefix(string(data), pathFileHeader)
	return strings.TrimSuffix(path, "\n"), found, nil
}

// writePathFile leaves a correct file alone, so that a daemon can start on a full disk.
func writePathFile(file, path string) error {
	if old, ok, _ := readPathFile(file); ok && old == path {
		return nil
	}
	return privfile.Write(file, []byte(pathFileHeader+path+"\n"))
}
