package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/go-json-experiment/json"

	"sluice/internal/sys/privfile"
)

const maxFileBytes = 4 << 20

// fileLabel is authenticated with a File's value. No secret has that name, so neither can be passed off as the other.
const fileLabel = "/file"

// File is a value that has the store's protection but no name in it, so no reference or
// command reaches it and changing it disturbs no user of the named secrets. The file may be renamed or removed.
type File struct {
	Path  string
	store *Store

	mu    sync.Mutex // guards the rest
	value []byte
	info  fs.FileInfo // of the file that value is from
}

// sealedFile is a File on disk.
type sealedFile struct {
	Version int `json:"version"`
	// Key is the account of the key that encrypts Value, if any does.
	Key   string `json:"key,omitempty"`
	Value []byte `json:"value"`
}

// File returns the value that is kept at path. It touches no file.
func (s *Store) File(path string) *File { return &File{Path: path, store: s} }

// Prepare makes the store and its key if need be, so that a File can be written.
// If it had to make the store, it returns the protection that it chose.
func (s *Store) Prepare() (Protection, error) { return s.Set(nil) }

// Read returns the value, which the caller must not change. It is nil if there is none, or if the
// file is damaged or its key is lost. While the file is unchanged, Read costs one stat.
func (f *File) Read() ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := os.Stat(f.Path)
	switch {
	case privfile.Absent(err):
		return nil, nil
	case err != nil:
		return nil, err
	case f.info != nil && os.SameFile(info, f.info) && info.ModTime().Equal(f.info.ModTime()) && info.Size() == f.info.Size():
		return f.value, nil
	}
	value, err := f.load()
	if value != nil {
		f.value, f.info = value, info
	}
	return value, err
}

// Reread is Read for a caller that must not miss a change. Two quick writes can leave the same inode, time and size.
func (f *File) Reread() ([]byte, error) {
	f.mu.Lock()
	f.info = nil
	f.mu.Unlock()
	return f.Read()
}

func (f *File) load() ([]byte, error) {
	data, err := privfile.ReadRegular(f.Path, maxFileBytes)
	if privfile.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.Path, err)
	}
	var sealed sealedFile
	damaged := json.Unmarshal(data, &sealed) != nil
	switch {
	case sealed.Version > formatVersion:
		return nil, fmt.Errorf("%s has format %d, which is that of a newer Sluice; upgrade this one", f.Path, sealed.Version)
	case damaged:
		return nil, nil //nolint:nilerr // a damaged file counts as none, so that it can be replaced
	case sealed.Key == "":
		return sealed.Value, nil
	}
	now, err := f.store.Read()
	if err != nil || now.contents.Key.Account != sealed.Key {
		return nil, err
	}
	key, err := f.store.keys.get(now.contents.Key)
	if errors.Is(err, errKeyLost) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value, _ := key.Open(nil, nil, sealed.Value, []byte(fileLabel)) // nil if it is damaged
	return value, nil
}

// Write durably replaces the value. It never makes the store, since the user must be told how
// that is protected. Writers must take turns.
func (f *File) Write(value []byte) error {
	now, err := f.store.Read()
	if err != nil {
		return err
	}
	sealed := sealedFile{Version: formatVersion, Value: value}
	switch now.Protection() {
	case "":
		return fmt.Errorf("%s has been deleted", f.store.Path)
	case Keychain:
		key, err := f.store.keys.get(now.contents.Key)
		if err != nil {
			return err
		}
		sealed.Key, sealed.Value = now.contents.Key.Account, key.Seal(nil, nil, value, []byte(fileLabel))
	}
	data, err := json.Marshal(sealed)
	if err != nil {
		return err
	}
	privfile.DropDrafts(f.Path)
	if err := privfile.Replace(f.Path, append(data, '\n'), 0o600); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.info = nil
	return nil
}
