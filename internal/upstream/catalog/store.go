package catalog

import (
	"bytes"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/control"
	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/privfile"
)

const (
	formatVersion = 2
	// keepFor is how long a file that is never refreshed stays.
	keepFor = 60 * 24 * time.Hour
	// maxDisk bounds the files, each counted as at least one block. They are
	// pruned whenever pruneEvery bytes have been written, so they stay within 64 MiB.
	maxDisk    = 56 << 20
	pruneEvery = 8 << 20
	// maxMemory bounds the text of the contents that are kept parsed, and that of the files which could not be written.
	maxMemory = 16 << 20
	// parsedOverhead is added to the size of each parsed content, so that maxMemory bounds their number too.
	parsedOverhead = 4 << 10
)

// record is the small file of one key. Its age is the entry's. In version 1 it also held the content.
type record struct {
	Version int `json:"version"`
	// Content names the file of the handshake and lists, which equal entries have in common.
	Content string   `json:"content"`
	Files   fileSums `json:"files,omitzero"`
	// Written are the indexes in Files that changed as the server started. They are its logs or data, and are ignored.
	Written   []int     `json:"written,omitzero"`
	Agreed    []witness `json:"agreed,omitzero"`
	Disputed  bool      `json:"disputed,omitzero"`
	Witnesses []string  `json:"witnesses,omitzero"` // version 1's Agreed

	entry Entry
}

// content is a parsed file of a handshake and lists.
type content struct {
	entry  Entry
	echoed []profile.Var // the secrets that entry holds
	size   int
}

type unsavedFile struct {
	data    []byte
	written time.Time
}

// store is the cache's directory.
type store struct {
	dir string
	key privfile.Key

	mu          sync.Mutex // guards the rest. No file is touched under it.
	parsed      map[string]*content
	parsedSize  int
	unsaved     map[string]unsavedFile // what the disk would not take
	unsavedSize int
	unpruned    int // bytes written since the last prune
}

// load returns a record, unless a file among the key's arguments has changed since it was written.
func (s *store) load(name string, k *Key) *record {
	if r := s.loadAny(name, k.Secrets); r != nil && s.holdsFor(r, k) {
		return r
	}
	return nil
}

func (s *store) holdsFor(r *record, k *Key) bool {
	return !slices.ContainsFunc(r.Files.changedIn(k.Files.sums(s.key)), func(index int) bool {
		// Version 1 has no Files, so there the entry's age must tell.
		return !slices.Contains(r.Written, index) && (r.Version != 1 || k.Files[index].Modified.After(r.entry.Stored))
	})
}

// loadAny reads the record each time, since a command without the daemon may have changed it.
func (s *store) loadAny(name string, secrets []profile.Var) *record {
	data, written := s.read(name)
	r := new(record)
	if data == nil || json.Unmarshal(reveal(data, secrets), r, control.Verbatim()) != nil {
		return nil
	}
	var c *content
	switch {
	case r.Version == 1:
		c = s.parse(s.contentName("", data), secrets, func() []byte { return data })
	case r.Version == formatVersion && filepath.Base(r.Content) == r.Content:
		c = s.parse(r.Content, secrets, func() []byte { data, _ := s.read(r.Content); return data })
	}
	if c == nil {
		return nil
	}
	r.entry = c.entry
	r.entry.Stored = written
	return r
}

// parse returns a content from memory, unless it holds secrets other than the caller's.
func (s *store) parse(name string, secrets []profile.Var, read func() []byte) *content {
	s.mu.Lock()
	c := s.parsed[name]
	s.mu.Unlock()
	if c != nil && !slices.ContainsFunc(c.echoed, func(v profile.Var) bool { return !slices.Contains(secrets, v) }) {
		return c
	}
	data := read()
	entry := decode(reveal(data, secrets))
	if entry == nil {
		return nil
	}
	return s.keep(name, &content{*entry, echoedIn(data, secrets), len(data) + parsedOverhead})
}

func (s *store) keep(name string, c *content) *content {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, old := range s.parsed {
		if other == name || s.parsedSize+c.size > maxMemory {
			s.parsedSize -= old.size
			delete(s.parsed, other)
		}
	}
	s.parsed[name], s.parsedSize = c, s.parsedSize+c.size
	return c
}

func decode(data []byte) *Entry {
	var file struct {
		Era   mcp.Era                     `json:"era"`
		Hello jsontext.Value              `json:"hello"`
		Lists map[string][]jsontext.Value `json:"lists"`
	}
	if json.Unmarshal(data, &file, control.Verbatim()) != nil || !jsonrpc.IsObject(file.Hello) ||
		file.Era != mcp.Legacy && file.Era != mcp.Modern || bytes.ContainsAny(data, "\r\n") {
		return nil
	}
	e := &Entry{Hello: mcp.NewHello(file.Era, jsonrpc.Split(file.Hello))}
	for kind := range mcp.Kinds {
		if values, ok := file.Lists[kind.Field()]; ok {
			items := make([][]byte, len(values))
			for i, value := range values {
				items[i] = value
			}
			e.Lists[kind] = mcp.NewList(kind, items)
		}
	}
	return e
}

// saveContent writes an entry's handshake and lists, and returns the name of their file.
func (s *store) saveContent(upstream string, e *Entry, secrets []profile.Var) string {
	var lists []jsonrpc.Edit
	for kind, list := range e.Lists {
		if list != nil {
			lists = append(lists, jsonrpc.Set(mcp.Kind(kind).Field(), jsonrpc.Array(list.Raw)))
		}
	}
	// Built by hand, as an encoder would take the spaces out of the servers' text.
	data := conceal(jsonrpc.Build(
		jsonrpc.Set("version", jsonrpc.Int(formatVersion)), jsonrpc.Set("era", jsonrpc.Quote(string(e.Hello.Era))),
		jsonrpc.Set("hello", e.Hello.Result.With()), jsonrpc.Set("lists", jsonrpc.Build(lists...))), secrets)
	name := s.contentName(upstream, data)
	// The time is renewed so that the file is pruned no sooner than the records that name it.
	if old, _ := s.read(name); !bytes.Equal(old, data) || os.Chtimes(filepath.Join(s.dir, name), time.Now(), time.Now()) != nil {
		s.write(name, data)
	}
	s.keep(name, &content{*e, echoedIn(data, secrets), len(data) + parsedOverhead})
	return name
}

func (s *store) contentName(upstream string, data []byte) string {
	sum := s.key.Sum([]byte("content"), data)
	return upstream + ".content." + hex.EncodeToString(sum[:16])
}

func (s *store) save(name string, r record) {
	r.Version = formatVersion
	data, _ := json.Marshal(r) // its fields are plain
	s.write(name, data)
}

// read returns nil for a file that cannot be read.
func (s *store) read(name string) (data []byte, written time.Time) {
	s.mu.Lock()
	file, unsaved := s.unsaved[name]
	s.mu.Unlock()
	if unsaved {
		return file.data, file.written
	}
	path := filepath.Join(s.dir, name)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, written
	}
	data, _ = os.ReadFile(path)
	return data, info.ModTime()
}

// write keeps the file in memory if the disk will not take it.
func (s *store) write(name string, data []byte) {
	err, size := privfile.Write(filepath.Join(s.dir, name), data), int(privfile.DiskSize(int64(len(data))))
	s.mu.Lock()
	if delete(s.unsaved, name); err != nil {
		if s.unsavedSize += size; s.unsavedSize > maxMemory {
			s.unsaved, s.unsavedSize = map[string]unsavedFile{}, size
		}
		s.unsaved[name] = unsavedFile{data, time.Now()}
	}
	s.unpruned += size
	due := s.unpruned >= pruneEvery
	s.mu.Unlock()
	if due {
		s.prune()
	}
}

func (s *store) remove(names ...string) {
	for _, name := range names {
		_ = os.Remove(filepath.Join(s.dir, name)) // most do not exist
	}
}

func (s *store) removeAll(prefix string) {
	s.mu.Lock()
	maps.DeleteFunc(s.unsaved, func(name string, _ unsavedFile) bool { return strings.HasPrefix(name, prefix) })
	s.mu.Unlock()
	files, _ := os.ReadDir(s.dir) // with none, there is nothing to remove
	for _, file := range files {
		if strings.HasPrefix(file.Name(), prefix) {
			s.remove(file.Name())
		}
	}
}

func (s *store) prune() {
	s.mu.Lock()
	s.unpruned = 0
	s.mu.Unlock()
	privfile.Prune(s.dir, "", maxDisk, keepFor)
}
