package pin

import (
	"context"
	"encoding/hex"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"sluice/internal/profile"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/privfile"
)

const (
	seenVersion = 1
	// maxFile bounds what is kept of one upstream, and maxDisk what is kept of all.
	maxFile = 8 << 20
	maxDisk = 64 << 20
)

// Source says where an Observation comes from.
type Source int

// The sources. Only a start shows that what the server listed before has gone.
const (
	FromStart Source = iota
	FromCatalog
	FromRunning
)

// Observation is a server's handshake and tools as one client got them.
type Observation struct {
	Source Source
	Client Client
	// Identity is the worker's, and Program changes whenever the server may have. They reach the disk only as keyed hashes.
	Identity [32]byte
	Program  string
	Package  Package
	Hello    *mcp.Hello
	Tools    *mcp.List
	Secrets  []profile.Var
}

// Store keeps what has been Seen of each upstream, in a file of its own. What cannot be read counts as never seen.
type Store struct {
	Dir string
	Key privfile.Key
}

func (st Store) path(key string) string { return filepath.Join(st.Dir, key+".json") }

// Load returns what has been seen of an upstream of prof, if need be under a former key.
func (st Store) Load(prof *profile.Profile, u *profile.Upstream) *Seen {
	for _, key := range slices.Backward(append(slices.Clone(u.RenamedFrom), u.Key)) {
		if key != u.Key && prof.CurrentKey(key) != u.Key {
			continue
		}
		s := new(Seen)
		data, err := privfile.ReadRegular(st.path(key), maxFile)
		if err == nil && json.Unmarshal(data, s) == nil && s.Version == seenVersion && s.Definitions != nil &&
			!slices.Contains(s.Variants, nil) && (s.Before == nil) == (s.After == nil) {
			s.Variants = slices.DeleteFunc(s.Variants, func(v *variant) bool { return time.Since(v.Time) > keepFor })
			return s
		}
	}
	return &Seen{Version: seenVersion, Definitions: map[string]Definition{}}
}

// Add puts an observation into s, which it does not save, and reports whether that told anything new.
func (st Store) Add(s *Seen, observation Observation) bool {
	keyed := func(part []byte) string {
		sum := st.Key.Sum([]byte("seen"), part)
		return hex.EncodeToString(sum[:8])
	}
	remember := func(definitions []Definition) (ids []string) {
		for _, d := range definitions {
			id := d.id()
			ids, s.Definitions[id] = append(ids, id), d
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}
	surface := observation.Surface()
	return s.add(&variant{
		Client: observation.Client, Context: keyed(observation.Identity[:]), Program: keyed([]byte(observation.Program + observation.Package.String())),
		Package: observation.Package, Time: time.Now(), Instructions: remember(surface.Instructions), Tools: remember(surface.Tools),
	}, observation.Source)
}

// Surface returns the observation's definitions, with the secrets masked.
func (s Observation) Surface() Surface { return surfaceOf(s.Hello, s.Tools, s.Secrets) }

// Record saves an observation. One that cannot be saved is only missing from the next pin, which then withholds it.
func (st Store) Record(prof *profile.Profile, u *profile.Upstream, observation Observation) {
	st.update(prof, u, func(s *Seen) bool { return st.Add(s, observation) })
}

// KeepOnly forgets the definitions that a surface lacks, until they are seen again.
func (st Store) KeepOnly(prof *profile.Profile, u *profile.Upstream, kept Surface) {
	var ids []string
	for _, d := range slices.Concat(kept.Instructions, kept.Tools) {
		ids = append(ids, d.id())
	}
	st.update(prof, u, func(s *Seen) bool {
		for _, v := range s.Variants {
			v.Outdated = without(v.ids(), ids)
		}
		return true
	})
}

func (st Store) update(prof *profile.Profile, u *profile.Upstream, change func(*Seen) bool) {
	if privfile.Dir(st.Dir) != nil {
		return
	}
	// Commands with a broker of their own write here too. One that is frozen must not hold up a start.
	lock := flock.New(st.path(u.Key) + ".lock")
	defer func() { _ = lock.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = lock.TryLockContext(ctx, 2*time.Millisecond)
	s := st.Load(prof, u)
	if !change(s) {
		return
	}
	for most := mostVariants; most > 0; most = min(most, len(s.Variants)) / 2 {
		s.tidy(most)
		data, err := json.Marshal(s)
		if err == nil && len(data) > maxFile && most == 1 { // the last change goes before the last list does
			s.Before, s.After = nil, nil
			s.tidy(most)
			data, err = json.Marshal(s)
		}
		if err == nil && len(data) <= maxFile {
			_ = privfile.Write(st.path(u.Key), data)
			privfile.Prune(st.Dir, "", maxDisk, 0)
			return
		}
	}
}
