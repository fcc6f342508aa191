// Package catalog remembers what fresh servers report, so that handshakes and
// lists start nothing. It is only a cache: whatever cannot be read is a miss.
package catalog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
	"time"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/privfile"
)

// MaxAge is when an entry is due to be refreshed.
const MaxAge = 24 * time.Hour

// Key says whose entry is meant. It reaches the disk only as a keyed hash.
type Key struct {
	Upstream string
	// Identity covers the directory, and Portable does not.
	Process, Identity, Portable [32]byte
	// Executable changes whenever the server's program does.
	Executable string
	// Files are those that the arguments name. An entry holds only while they stay as they were.
	Files Files
	// Era, Capabilities and Client, which is its name, describe the client as the server is told of it.
	Era          mcp.Era
	Capabilities []byte
	Client       string
	// Secrets are kept out of the file, and put back when it is read.
	Secrets []profile.Var
	// Outdated, if it is set, says which entries count as missing.
	Outdated func(*Entry) bool
}

// Files describes files, such as a script, by the index of the argument that names each.
type Files map[int]FileStamp

// FileStamp describes a file.
type FileStamp struct {
	// Sum changes whenever the file does.
	Sum      string
	Modified time.Time
}

// fileSums is Files as it is stored: with keyed hashes, since a file may hold a secret.
type fileSums map[int]string

func (f Files) sums(key privfile.Key) fileSums {
	sums := fileSums{}
	for index, stamp := range f {
		sum := key.Sum([]byte("file"), []byte(stamp.Sum))
		sums[index] = hex.EncodeToString(sum[:8])
	}
	return sums
}

// changedIn returns the indexes at which two fileSums differ.
func (f fileSums) changedIn(now fileSums) (indexes []int) {
	for _, either := range []fileSums{f, now} {
		for index := range either {
			if f[index] != now[index] && !slices.Contains(indexes, index) {
				indexes = append(indexes, index)
			}
		}
	}
	return indexes
}

// Entry is what a fresh worker reported. It is never changed.
type Entry struct {
	Hello  mcp.Hello
	Lists  [mcp.Kinds]*mcp.List // nil where unknown
	Stored time.Time
}

// scope says which keys an entry is lent to, once two that differ in each such way have agreed on it.
type scope struct{ anyDirectory, anyClient bool }

var lendingScopes = []scope{{anyDirectory: true}, {anyClient: true}, {true, true}}

// witness is a directory and a client, as keyed hashes, that gave an entry.
type witness struct {
	Directory string `json:"directory"`
	Client    string `json:"client"`
}

// Cache is the catalog of one profile.
type Cache struct {
	store   store
	writing sync.Mutex // orders changes. Readers do not wait for it.
}

// Open returns the cache in dir, whose names are hashed with key.
func Open(dir string, key privfile.Key) *Cache {
	return &Cache{store: store{dir: dir, key: key, parsed: map[string]*content{}, unsaved: map[string]unsavedFile{}}}
}

// Name is the same for all the keys that have one entry.
func (c *Cache) Name(k *Key) string { return c.scopedName(k, scope{}) }

func (c *Cache) scopedName(k *Key, s scope) string {
	sort, identity, client := "entry", k.Identity, "client:"+k.Client
	if s.anyDirectory {
		sort, identity = "lent", k.Portable
	}
	if s.anyClient {
		sort, client = "lent", "any"
	}
	return c.name(k, sort, identity, []byte(client))
}

func (c *Cache) eraName(k *Key) string {
	return c.name(&Key{Upstream: k.Upstream, Process: k.Process, Executable: k.Executable}, "era", k.Portable)
}

func (c *Cache) name(k *Key, sort string, identity [32]byte, more ...[]byte) string {
	parts := [][]byte{[]byte(sort), k.Process[:], identity[:], []byte(k.Executable), []byte(k.Era), jsonrpc.Canonical(k.Capabilities)}
	sum := c.store.key.Sum(append(parts, more...)...)
	return k.Upstream + "." + sort + "." + hex.EncodeToString(sum[:16])
}

// Get returns the entry for k, one that other directories or clients agree on, or nil.
func (c *Cache) Get(k *Key) *Entry {
	if e := c.find(k); e != nil && (k.Outdated == nil || !k.Outdated(e)) {
		return e
	}
	return nil
}

func (c *Cache) find(k *Key) *Entry {
	if r := c.store.load(c.Name(k), k); r != nil {
		return &r.entry
	}
	for _, s := range lendingScopes {
		if r := c.store.load(c.scopedName(k, s), k); r != nil && !r.Disputed && s.attested(r.Agreed) {
			if r.entry.Hello.Capabilities.Has("resources") { // they are what most often differs
				r.entry.Lists[mcp.Resources], r.entry.Lists[mcp.Templates] = nil, nil
			}
			return &r.entry
		}
	}
	return c.getVersion1(k)
}

// getVersion1 finds an entry that was stored without the client's name.
func (c *Cache) getVersion1(k *Key) *Entry {
	if r := c.store.load(c.name(k, "entry", k.Identity), k); r != nil {
		return &r.entry
	}
	if r := c.store.load(c.name(k, "lent", k.Portable), k); r != nil && !r.Disputed && len(r.Witnesses) >= 2 {
		return &r.entry
	}
	return nil
}

func (s scope) attested(by []witness) bool {
	directories, clients := variety(by)
	return (!s.anyDirectory || directories) && (!s.anyClient || clients)
}

// variety reports whether the witnesses come from two directories, and from two clients.
func variety(by []witness) (directories, clients bool) {
	for _, w := range by {
		directories, clients = directories || w.Directory != by[0].Directory, clients || w.Client != by[0].Client
	}
	return directories, clients
}

// Put stores what a fresh worker reported, and says whether Get gave something
// else before. The key's Files are from before the start, and after has them as they are now.
func (c *Cache) Put(k *Key, after Files, hello mcp.Hello, lists [mcp.Kinds]*mcp.List) (changed bool) {
	c.writing.Lock()
	defer c.writing.Unlock()
	old, entry := c.Get(k), &Entry{Hello: hello, Lists: lists}
	changed = old == nil || digest(old, mcp.Kinds) != digest(entry, mcp.Kinds)
	if own := c.store.load(c.Name(k), k); !changed && own != nil && time.Since(own.entry.Stored) < time.Hour {
		return false
	}
	files := k.Files.sums(c.store.key)
	r := record{Content: c.store.saveContent(k.Upstream, entry, k.Secrets), Files: files, Written: files.changedIn(after.sums(c.store.key))}
	c.store.save(c.Name(k), r)
	if old != nil && changed {
		c.store.remove(c.name(k, "entry", k.Identity), c.name(k, "lent", k.Portable))
	}
	if lists[mcp.Tools] != nil && lists[mcp.Prompts] != nil {
		for _, s := range lendingScopes {
			c.attest(k, s, entry, r)
		}
	}
	return changed
}

// attest counts an entry towards lending it within a scope, or against that.
func (c *Cache) attest(k *Key, s scope, entry *Entry, next record) {
	short := func(part []byte) string {
		sum := c.store.key.Sum([]byte("witness"), part)
		return hex.EncodeToString(sum[:8])
	}
	name, w := c.scopedName(k, s), witness{short(k.Identity[:]), short([]byte(k.Client))}
	next.Agreed = []witness{w}
	switch old := c.store.loadAny(name, k.Secrets); {
	case old == nil:
	case old.Disputed:
		return
	case digest(&old.entry, mcp.Resources) != digest(entry, mcp.Resources):
		// A witness that contradicts itself shows an upgrade, so the count starts again.
		next.Disputed = !slices.Contains(old.Agreed, w)
	case c.store.holdsFor(old, k):
		directories, clients := variety(old.Agreed)
		next.Agreed = append(old.Agreed, w)
		if d, c := variety(next.Agreed); d == directories && c == clients { // it adds no evidence
			next.Agreed = old.Agreed
		}
	}
	c.store.save(name, next)
}

// digest covers the handshake and the lists before that kind.
func digest(e *Entry, before mcp.Kind) [sha256.Size]byte {
	parts := [][]byte{jsonrpc.Canonical(e.Hello.Result.With(jsonrpc.Drop("protocolVersion")))}
	for _, list := range e.Lists[:before] {
		if list == nil {
			parts = append(parts, nil)
		} else {
			parts = append(parts, list.Digest[:])
		}
	}
	return sha256.Sum256(bytes.Join(parts, []byte{0}))
}

// Era returns the era that detection found the server to speak, or "".
func (c *Cache) Era(k *Key) mcp.Era {
	if r := c.store.load(c.eraName(k), new(Key)); r != nil {
		return r.entry.Hello.Era
	}
	return ""
}

// SetEra remembers the outcome of a detection.
func (c *Cache) SetEra(k *Key, era mcp.Era) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.store.save(c.eraName(k), record{Content: c.store.saveContent(k.Upstream, &Entry{Hello: mcp.NewHello(era, jsonrpc.Object{})}, nil)})
}

// Drop forgets everything about an upstream.
func (c *Cache) Drop(upstream string) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.store.removeAll(upstream + ".")
}

// Prune removes the files that have long gone unused, and the oldest of too many.
func (c *Cache) Prune() { c.store.prune() }
