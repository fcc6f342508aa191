// Package secret keeps named values in one file for all profiles. They are encrypted
// with a key in the system's keychain, or only kept private where there is none.
package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"sluice/internal/sys/privfile"
)

// Protection says what guards a store's values. It is chosen once, when the store is made.
type Protection string

// The kinds of protection.
const (
	Keychain    Protection = "keychain"
	PrivateFile Protection = "file"
)

// Setting is the variable whose value, if it has one, chooses the protection of a new store.
const Setting = "SLUICE_SECRET_STORE"

const formatVersion = 1

// contents is the file. Each value is encrypted by itself, so that names can be
// listed and removed while the keychain is locked, or after its key is lost.
type contents struct {
	Version    int               `json:"version"`
	Protection Protection        `json:"protection"`
	Key        keyLocation       `json:"key,omitzero"`
	Secrets    map[string]record `json:"secrets"`
}

type record struct {
	Value   []byte    `json:"value"`
	Updated time.Time `json:"updated"`
}

// Store is the file of secrets. Any number of goroutines and processes may use it at once.
type Store struct {
	Path string
	keys *keyCache

	mu   sync.Mutex // guards the rest
	last *Snapshot
	// file is the one that last was read from. While it is open, no later file can get its inode.
	file *os.File
	info fs.FileInfo
}

// Open returns the store in dir. It touches no file.
func Open(dir string) *Store {
	return &Store{Path: filepath.Join(dir, "store.json"), keys: &keyCache{keychain: systemKeychain{}, patience: keychainPatience}}
}

// Snapshot is the store at one moment. It is never changed.
type Snapshot struct {
	contents contents
	store    *Store
}

// Read returns what the store holds now. While the file is unchanged it
// returns the same pointer, at the cost of one stat.
func (s *Store) Read() (*Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.Path)
	switch {
	case privfile.Absent(err):
		if s.last == nil || s.file != nil {
			s.keep(contents{}, nil, nil)
		}
		return s.last, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the secrets: %w", err)
	case s.file != nil && os.SameFile(info, s.info) && info.ModTime().Equal(s.info.ModTime()) && info.Size() == s.info.Size():
		return s.last, nil
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file; move it away", s.Path)
	}
	file, err := os.Open(s.Path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the secrets: %w", err)
	}
	info, statErr := file.Stat()
	c, err := s.decode(file)
	if err = errors.Join(err, statErr); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s.keep(c, file, info)
	return s.last, nil
}

func (s *Store) keep(c contents, file *os.File, info fs.FileInfo) {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
	s.last, s.file, s.info = &Snapshot{c, s}, file, info
}

// decode drops the parser's error, which could quote a value.
func (s *Store) decode(file io.Reader) (c contents, err error) {
	data, err := io.ReadAll(file)
	if err != nil {
		return c, fmt.Errorf("cannot read the secrets: %w", err)
	}
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &head) == nil && head.Version > formatVersion {
		return c, fmt.Errorf("%s has format %d, which is that of a newer Sluice; upgrade this one", s.Path, head.Version)
	}
	if json.Unmarshal(data, &c) != nil || c.Version != formatVersion || c.Protection != Keychain && c.Protection != PrivateFile {
		return c, fmt.Errorf("%s is damaged; restore it, or delete it and run `sluice secret set` for each secret", s.Path)
	}
	return c, nil
}

// Protection is empty if the store has not been made.
func (s *Snapshot) Protection() Protection { return s.contents.Protection }

// Names returns the names of the secrets, sorted.
func (s *Snapshot) Names() []string { return slices.Sorted(maps.Keys(s.contents.Secrets)) }

// Has reports whether there is a secret of that name.
func (s *Snapshot) Has(name string) bool { _, ok := s.contents.Secrets[name]; return ok }

// Updated returns when a secret was last set.
func (s *Snapshot) Updated(name string) time.Time { return s.contents.Secrets[name].Updated }

// Values returns those of the named secrets that exist. The keychain is asked only for the first that a process reads.
func (s *Snapshot) Values(names ...string) (map[string]string, error) {
	values := make(map[string]string, len(names))
	for _, name := range names {
		r, ok := s.contents.Secrets[name]
		if !ok {
			continue
		}
		if s.contents.Protection == Keychain {
			key, err := s.store.keys.get(s.contents.Key)
			if err != nil {
				return nil, fmt.Errorf("cannot read secret %s: %w", name, err)
			}
			if r.Value, err = key.Open(nil, nil, r.Value, []byte(name)); err != nil {
				return nil, fmt.Errorf("secret %s is damaged; run `sluice secret set %[1]s`", name)
			}
		}
		values[name] = string(r.Value)
	}
	return values, nil
}

// Set stores all the values or none. If it had to make the store, it returns the protection that it chose.
func (s *Store) Set(values map[string]string) (chosen Protection, err error) {
	err = s.change(func(c *contents) error {
		isNew := c.Protection == ""
		seal, err := s.sealer(c)
		if err != nil {
			return err
		}
		for name, value := range values {
			c.Secrets[name] = record{seal(name, value), time.Now().UTC().Truncate(time.Second)}
		}
		if isNew {
			chosen = c.Protection
		}
		return nil
	})
	return chosen, err
}

// sealer returns what turns a value into its stored form. It gives c a protection and a key if it needs them.
func (s *Store) sealer(c *contents) (func(name, value string) []byte, error) {
	mayFallBack := false
	if c.Protection == "" {
		switch c.Protection = Protection(os.Getenv(Setting)); c.Protection {
		case "":
			c.Protection, mayFallBack = Keychain, true
		case Keychain, PrivateFile:
		default:
			return nil, fmt.Errorf("%s must be %q or %q", Setting, Keychain, PrivateFile)
		}
	}
	if c.Protection == Keychain {
		key, err := s.keys.forWriting(&c.Key, len(c.Secrets) == 0)
		if err == nil {
			// The name is authenticated too, so a value cannot be moved to another.
			return func(name, value string) []byte { return key.Seal(nil, nil, []byte(value), []byte(name)) }, nil
		}
		if !mayFallBack {
			return nil, err
		}
		if !errors.Is(err, errNoKeychain) {
			return nil, fmt.Errorf("%w. To keep secrets unencrypted in a private file instead, set %s=%s", err, Setting, PrivateFile)
		}
		c.Protection = PrivateFile
	}
	return func(_, value string) []byte { return []byte(value) }, nil
}

// Remove deletes secrets. The store stays when it is empty, as the record of its protection.
func (s *Store) Remove(names ...string) error {
	if now, err := s.Read(); err != nil || !slices.ContainsFunc(names, now.Has) {
		return err
	}
	return s.change(func(c *contents) error {
		for _, name := range names {
			delete(c.Secrets, name)
		}
		return nil
	})
}

// change replaces the file with what edit makes of it. Writers take turns, and readers never wait.
func (s *Store) change(edit func(*contents) error) error {
	dir := filepath.Dir(s.Path)
	if err := privfile.Dir(dir); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	now, err := s.Read()
	if err != nil {
		return err
	}
	c := now.contents
	c.Version, c.Secrets = formatVersion, map[string]record{}
	maps.Copy(c.Secrets, now.contents.Secrets)
	if err := edit(&c); err != nil {
		return err
	}
	data, err := json.Marshal(c, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	privfile.DropDrafts(s.Path)
	return privfile.Replace(s.Path, append(data, '\n'), 0o600)
}
