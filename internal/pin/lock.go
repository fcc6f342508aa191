package pin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/pkgcmd"
	"sluice/internal/profile"
	"sluice/internal/text/termtext"
	"sluice/internal/textedit"
)

const lockVersion = 1

// Path returns the lock file of a profile: its real path with ".lock" added. The embedded profile has none.
func Path(src profile.Source) string {
	if src.Embedded() {
		return ""
	}
	return cmp.Or(src.Real, src.Path) + ".lock"
}

// lockFile is the format of a lock file.
type lockFile struct {
	Version   int                 `json:"version"`
	Upstreams map[string]Snapshot `json:"upstreams"`
}

// Lock is a profile's pins. It is never changed, and the zero value has none.
type Lock struct {
	// Modified is when its file was written.
	Modified time.Time

	pins   map[string]*Pin
	faulty *Pin // stands for every pin if the file cannot be used
	text   []byte
}

// Read returns a profile's pins. If their file cannot be used, nobody can tell
// which upstreams it pinned, so each gets a pin that allows nothing.
func Read(src profile.Source) Lock {
	if src.Embedded() {
		return Lock{}
	}
	path := Path(src)
	text, err := textedit.Read(path)
	if text == nil && err == nil && isLink(path) {
		err = fmt.Errorf("%s is a link to a missing file", path)
	}
	if err != nil {
		return Lock{faulty: &Pin{Fault: fmt.Errorf("the lock file cannot be read: %w; repair it, or delete it and run `sluice pin` again", err)}}
	}
	if text == nil {
		return Lock{}
	}
	l := Lock{text: text, Modified: time.Now()}
	if info, err := os.Stat(path); err == nil {
		l.Modified = info.ModTime()
	}
	if l.pins, err = parseLock(text); err != nil {
		l.faulty = &Pin{Fault: fmt.Errorf("the lock file %s %w", path, err)}
	}
	return l
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func parseLock(text []byte) (map[string]*Pin, error) {
	damaged := func(cause string) error {
		return fmt.Errorf("is damaged: %.300s; restore it, or delete it and run `sluice pin` again", termtext.Visible(cause))
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var (
		header struct {
			Version int `json:"version"`
		}
		file lockFile
	)
	err := json.Unmarshal(text, &header)
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return nil, errors.New("is in UTF-16; save it as UTF-8")
	case err == nil && header.Version > lockVersion:
		return nil, fmt.Errorf("has version %d of the format, which a newer Sluice wrote; upgrade this one, which reads version %d", header.Version, lockVersion)
	case err == nil:
		err = json.Unmarshal(text, &file, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return nil, damaged(describeJSONError(text, err))
	}
	if file.Version != lockVersion || file.Upstreams == nil {
		return nil, damaged(`it needs "version": 1 and "upstreams"`)
	}
	pins := make(map[string]*Pin, len(file.Upstreams))
	for _, key := range slices.Sorted(maps.Keys(file.Upstreams)) {
		s := file.Upstreams[key]
		// The version goes into a command line, where a range or a URL would run other code.
		if s.Package != (Package{}) && (s.Package.Name == "" || !pkgcmd.IsExact(pkgcmd.NPM, s.Package.Version) && !pkgcmd.IsExact(pkgcmd.PyPI, s.Package.Version)) {
			return nil, damaged(fmt.Sprintf("the package of %s needs a name and one exact version", key))
		}
		pins[key] = New(s)
	}
	return pins, nil
}

func describeJSONError(text []byte, err error) string {
	var offset int64
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, err = semantic.ByteOffset, fmt.Errorf("%s has no place in the format", semantic.JSONPointer)
	} else if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntactic.ByteOffset, syntactic.Err
	}
	if bytes.Contains(text, []byte("\n<<<<<<< ")) {
		err = errors.New("a merge has left a conflict")
	}
	return fmt.Sprintf("line %d: %v", 1+bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")), err)
}

// Fault says why the file cannot be used, or is nil.
func (l Lock) Fault() error {
	if l.faulty == nil {
		return nil
	}
	return l.faulty.Fault
}

// Same reports whether two readings found the same in the file.
func (l Lock) Same(other Lock) bool {
	return l.faulty.Equal(other.faulty) && bytes.Equal(l.text, other.text) && len(l.pins) == len(other.pins)
}

// KeyOf returns the key under which an upstream of prof is pinned: its own, or one that it had before. It is "" if there is none.
func (l Lock) KeyOf(prof *profile.Profile, u *profile.Upstream) string {
	if l.pins[u.Key] != nil {
		return u.Key
	}
	for _, former := range slices.Backward(u.RenamedFrom) {
		if l.pins[former] != nil && prof.CurrentKey(former) == u.Key {
			return former
		}
	}
	return ""
}

// Of returns the pin of an upstream of prof, or nil.
func (l Lock) Of(prof *profile.Profile, u *profile.Upstream) *Pin {
	if key := l.KeyOf(prof, u); key != "" {
		return l.pins[key]
	}
	return l.faulty
}

// Unused returns the keys of the pins that belong to no upstream of prof.
func (l Lock) Unused(prof *profile.Profile) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.pins)), func(key string) bool {
		u := prof.Upstream(prof.CurrentKey(key))
		return prof.Refusal(key) != nil || u != nil && l.KeyOf(prof, u) == key
	})
}

// Keeping returns the lock with those pins of an earlier one that it lacks.
func (l Lock) Keeping(earlier Lock) Lock {
	if l.faulty == nil {
		pins := map[string]*Pin{}
		maps.Copy(pins, earlier.pins)
		maps.Copy(pins, l.pins)
		l.pins = pins
	}
	return l
}

// Edit returns the write that gives a profile's lock file the pins as change leaves them. The last pin takes the file with it.
func Edit(src profile.Source, change func(pins map[string]*Pin)) (textedit.Write, error) {
	l := Read(src)
	write := textedit.Write{Path: Path(src), Old: l.text, New: l.text}
	if err := l.Fault(); err != nil {
		return write, err
	}
	pins := map[string]*Pin{}
	maps.Copy(pins, l.pins)
	if change(pins); maps.EqualFunc(pins, l.pins, (*Pin).Equal) {
		return write, nil
	}
	if err := textedit.Replaceable(write.Path); err != nil {
		return write, fmt.Errorf("cannot write %s: %w", write.Path, err)
	}
	if len(pins) == 0 && !isLink(write.Path) { // a link would be left leading nowhere
		write.New = nil
		return write, nil
	}
	var err error
	write.New, err = formatLock(pins)
	return write, err
}

func formatLock(pins map[string]*Pin) ([]byte, error) {
	file := lockFile{Version: lockVersion, Upstreams: map[string]Snapshot{}}
	for key, p := range pins {
		file.Upstreams[key] = p.Snapshot
	}
	text, err := json.Marshal(file, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	if text = []byte(escapeInvisible(string(text)) + "\n"); len(text) > textedit.MaxFileSize {
		return nil, fmt.Errorf("the lock file would be larger than %d MiB; pin fewer servers", textedit.MaxFileSize>>20)
	}
	_, err = parseLock(text) // a file that cannot be read back would stop every server
	if err != nil {
		return nil, fmt.Errorf("the new lock file %w", err)
	}
	return text, nil
}

// escapeInvisible keeps the value of indented JSON, in which only a string can hold such a character.
func escapeInvisible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || !termtext.Invisible(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Rename returns the write that moves an upstream's pin to its new key. Commit it after the profile's.
func Rename(src profile.Source, from, to string) (textedit.Write, error) {
	return Edit(src, func(pins map[string]*Pin) {
		if p := pins[from]; p != nil {
			delete(pins, from)
			pins[to] = p
		}
	})
}

// Remove returns the write that removes an upstream's pin. Commit it after the profile's.
func Remove(src profile.Source, key string) (textedit.Write, error) {
	return Edit(src, func(pins map[string]*Pin) { delete(pins, key) })
}
