package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sluice/internal/pin"
	"sluice/internal/pkgcmd"
	"sluice/internal/protocol/mcp"
	"sluice/internal/text/termtext"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/pool"
)

// pins records what servers list, and keeps their workers in step with the lock file.
type pins struct {
	manager *Manager
	seen    pin.Store
	running sync.Map // by *conn.Conn, the *startedWorker of each worker in the pool

	mu       sync.Mutex // guards recorded
	recorded map[recordedList]struct{}
}

// startedWorker is what a worker was at its start.
type startedWorker struct {
	target  *Target
	key     pool.Key
	tools   *mcp.List // nil if it gave none
	version pin.Package
}

// recordedList is a list of tools that the store has been told of, so that showing it again reads no file.
type recordedList struct {
	entry  *Entry
	digest [32]byte
	client string
	era    mcp.Era
}

// Saw records a list of tools that a client has been given, or has had withheld.
func (o *Owner) Saw(l *Listing, client mcp.Client) {
	p := &o.manager.pins
	if !p.markRecorded(recordedList{l.Entry, l.List.Digest, client.Name(), client.Era()}) {
		return
	}
	t, err := o.Bind(l.Entry.Key).Target()
	if err != nil || t.Entry.Process != l.Entry.Process {
		return
	}
	source, version := pin.FromCatalog, o.manager.packages.version(t)
	if l.Conn != nil {
		// What it started with has been recorded, and a newer start may have shown that to be out of date.
		worker := p.current(l.Conn)
		if worker == nil || worker.tools != nil && worker.tools.Digest == l.List.Digest {
			return
		}
		source, version = pin.FromRunning, worker.version
	} else if len(l.List.Items) == 0 { // it may stand in for a server that is out of reach
		return
	}
	p.record(p.observation(t.plan(&o.Caller, l.Shared, client), source, version, l.Hello, l.List), t)
}

// Withheld describes what a pin keeps from any client of an upstream, given one's list of tools.
func (o *Owner) Withheld(l *Listing) []string {
	return o.manager.pins.describe(l.Entry, l, o.secretsFor(l.Entry.Key))
}

// current returns nil for a worker that has ended, or takes no new calls.
func (p *pins) current(w *conn.Conn) *startedWorker {
	if worker, ok := p.running.Load(w); ok && p.manager.Pool.Peek(worker.(*startedWorker).key) == w {
		return worker.(*startedWorker)
	}
	return nil
}

// markRecorded reports whether the list is new.
func (p *pins) markRecorded(list recordedList) bool {
	const most, longestName = 4096, 256
	list.client = strings.Clone(list.client[:min(len(list.client), longestName)])
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.recorded[list]; known {
		return false
	}
	if p.recorded == nil || len(p.recorded) >= most {
		p.recorded = map[recordedList]struct{}{}
	}
	p.recorded[list] = struct{}{}
	return true
}

func (p *pins) observation(start plan, source pin.Source, version pin.Package, hello *mcp.Hello, tools *mcp.List) pin.Observation {
	program, _, _ := p.manager.launcher.Fingerprint(start.launch) // one that has gone is a change too
	return pin.Observation{
		Source: source, Client: pin.ClientOf(start.client), Identity: start.launch.Identity, Program: string(start.Entry.Process[:]) + program,
		Package: version, Hello: hello, Tools: tools, Secrets: start.secrets(),
	}
}

func (p *pins) record(s pin.Observation, t *Target) {
	p.seen.Record(t.config.Profile, t.Entry.Upstream, s)
}

// started records what a fresh server lists, and follows it if it is a worker of the pool.
func (p *pins) started(start plan, w *conn.Conn, version pin.Package) {
	tools := w.Lists.Fresh()[mcp.Tools]
	if tools != nil && !start.unrecorded {
		p.record(p.observation(start, pin.FromStart, version, &w.Hello, tools), start.Target)
	}
	if start.poolKey == (pool.Key{}) {
		return
	}
	worker := &startedWorker{start.Target, start.poolKey, tools, version}
	p.running.Store(w, worker)
	context.AfterFunc(w.Life(), func() { p.running.Delete(w) })
	p.retireIfOutdated(worker, p.manager.Config()) // the lock file may have changed while it started
}

// apply follows a change of the settings.
func (p *pins) apply(old, next *Config) {
	p.mu.Lock()
	clear(p.recorded) // it would keep the old entries alive
	p.mu.Unlock()
	for _, worker := range p.running.Range {
		if w := worker.(*startedWorker); old.pinOf(w.key.Upstream) != next.pinOf(w.key.Upstream) {
			p.retireIfOutdated(w, next)
		}
	}
	for key, e := range next.entries {
		// With another version, or after a lock file that could not be used, nothing cached says what a client would get.
		was, is := old.pinOf(key), e.Pin
		if was != nil && e.LockFault() == nil && (was.Fault != nil || is != nil && is.Package != was.Package) {
			p.manager.Changes.Put(Change{Key: key, Unknown: true})
		}
	}
}

// retireIfOutdated has a worker give way to a fresh one if a pin that is newer than
// the worker is for another version, or no longer has a tool that it started with.
func (p *pins) retireIfOutdated(w *startedWorker, config *Config) {
	was, is := w.target.pin(), config.pinOf(w.key.Upstream)
	if is == nil || is == was || is.Fault != nil {
		return
	}
	lost := func(tool *mcp.Item) bool {
		return !is.Allows(tool, w.target.secrets) && (was == nil || was.Allows(tool, w.target.secrets))
	}
	if is.Package.Name != "" && is.Package.Name == w.version.Name && is.Package != w.version || w.tools != nil && slices.ContainsFunc(w.tools.Items, lost) {
		p.manager.Pool.Retire(w.key)
	}
}

// problems says what is withheld, for `status`.
func (p *pins) problems() (lines []string) {
	config := p.manager.Config()
	if fault := config.Pins.Fault(); fault != nil {
		return []string{fmt.Sprintf("every upstream is withheld, since %v", fault)}
	}
	for _, key := range config.Pins.Unused(config.Profile) {
		lines = append(lines, fmt.Sprintf("the lock file pins %+.80q, which is not in the profile; if you have renamed it, pin it again, and then `sluice unpin` the old key", key))
	}
	for _, u := range config.Profile.Upstreams {
		if !u.Disabled {
			lines = append(lines, p.describe(config.Entry(u.Key), nil, nil)...)
		}
	}
	return lines
}

// describe says what a pin withholds of the lists that a server starts with, of those that its workers have now, and of l unless that is nil.
func (p *pins) describe(e *Entry, l *Listing, secrets pin.Secrets) (lines []string) {
	if e.Pin == nil || e.Pin.Fault != nil {
		return nil
	}
	var withheld pin.Withheld
	if l != nil {
		withheld.Add(e.Pin, l.Hello, l.List, secrets)
	}
	p.seen.Load(p.manager.Config().Profile, e.Upstream).AddWithheld(&withheld, e.Pin)
	for key := range p.running.Range {
		w := key.(*conn.Conn)
		if worker := p.current(w); worker != nil && w.Upstream() == e.Key {
			tools, _ := w.Lists.Known(mcp.Tools)
			withheld.Add(e.Pin, &w.Hello, tools, worker.target.secrets)
		}
	}
	if !withheld.Empty() {
		lines = append(lines, withheld.Describe(e.Key))
	}
	if problem := versionProblem(e); problem != "" {
		lines = append(lines, problem)
	}
	return lines
}

// versionProblem says how an entry's command is at odds with its pinned version, or is empty.
func versionProblem(e *Entry) string {
	pinned := e.Pin.Package
	if pinned == (pin.Package{}) {
		return ""
	}
	if _, held := pkgcmd.Hold(e.Command, e.Args, pinned.Name, pinned.Version); !held {
		return fmt.Sprintf("upstream %s is pinned to %s, which its command no longer names, so no version is held; `sluice pin %[1]s` pins it anew", e.Key, termtext.Visible(pinned.String()))
	}
	if written := writtenVersion(e.Upstream); written.Version != "" && written != pinned {
		return fmt.Sprintf("upstream %s asks for version %s, and starts at the pinned %s; `sluice pin %[1]s --update` moves the pin", e.Key, written.Version, pinned.Version)
	}
	return ""
}
