package upstream

import (
	"maps"
	"slices"

	"sluice/internal/failure"
	"sluice/internal/pin"
	"sluice/internal/pkgcmd"
	"sluice/internal/profile"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/catalog"
)

// pin returns the upstream's pin, or nil. It holds for a changed entry that is on trial too.
func (t *Target) pin() *pin.Pin { return t.config.pinOf(t.Entry.Key) }

// held returns the launch with the pinned version written into its arguments,
// and that version. Where none is held, they are the target's launch and zero.
func (t *Target) held() (*profile.Launch, pin.Package) {
	p := t.pin()
	if p == nil || p.Package == (pin.Package{}) || t.Entry.Remote != nil {
		return t.launch, pin.Package{}
	}
	end := 1 + len(t.Entry.Args) // a caller's own arguments have no say in it
	args, ok := pkgcmd.Hold(t.Entry.Command, t.launch.Args[1:end], p.Package.Name, p.Package.Version)
	if !ok {
		return t.launch, pin.Package{}
	}
	launch := *t.launch
	launch.Args = slices.Concat(launch.Args[:1], args, launch.Args[end:])
	return &launch, p.Package
}

// heldVersion is zero unless the pin decides the version at which the target starts.
func (t *Target) heldVersion() pin.Package {
	_, version := t.held()
	return version
}

// pinnedAt returns the target as it would run if it were pinned at that version.
func (t *Target) pinnedAt(version pin.Package) *Target {
	pinned, config, e := *t, *t.config, *t.Entry
	config.entries, e.Pin = maps.Clone(config.entries), pin.New(pin.Snapshot{Package: version})
	config.entries[e.Key], pinned.config, pinned.Entry = &e, &config, &e
	return &pinned
}

// pinKey fits a key of the catalog to the target's pin. It fails if the lock
// file cannot be used, since the version at which to start is then unknown.
func (t *Target) pinKey(key *catalog.Key) error {
	p := t.pin()
	switch {
	case p == nil:
		return nil
	case p.Fault != nil:
		return t.config.Entry(t.Entry.Key).LockFault()
	}
	if version := t.heldVersion(); version != (pin.Package{}) {
		key.Executable += " " + version.String()
	}
	// An older list would go on being withheld, since a refusal starts no server to correct it.
	key.Outdated = func(e *catalog.Entry) bool {
		if e.Stored.After(t.config.Pins.Modified) {
			return false
		}
		var w pin.Withheld
		w.Add(p, &e.Hello, e.Lists[mcp.Tools], t.secrets)
		return !w.Empty()
	}
	return nil
}

// secretsFor returns the values that an upstream's server may repeat to this owner.
func (o *Owner) secretsFor(key string) pin.Secrets {
	return func() []profile.Var {
		t, err := o.Bind(key).Target()
		if err != nil {
			return nil // what has them masked is then withheld
		}
		return t.secrets()
	}
}

// Withholds says why a pinned upstream's tool may not be listed or called, or returns nil. The tool is nil until its listing is known.
func (o *Owner) Withholds(e *Entry, tool *mcp.Item) error {
	switch {
	case e.Pin.Fault != nil && o.Context == nil: // it may be a sandbox, which is told no path of the host
		return failure.Denied.Errorf("upstream %s is withheld, since its lock file cannot be used; `sluice status` on the host says why", e.Key)
	case e.Pin.Fault != nil:
		return failure.Denied.Errorf("upstream %s is withheld, since %v", e.Key, e.Pin.Fault)
	case tool == nil || e.Pin.Allows(tool, o.secretsFor(e.Key)):
		return nil
	}
	return failure.Denied.Errorf("tool %.200q is withheld, since it is new or has changed since upstream %s was pinned; "+
		"the user can see how with `sluice diff %[2]s`, and accept it with `sluice pin %[2]s`", tool.Name, e.Key)
}

// Handshake returns a listing's handshake without the instructions that its pin withholds.
func (o *Owner) Handshake(l *Listing) *mcp.Hello {
	if l.Entry.Pin == nil {
		return l.Hello
	}
	return l.Entry.Pin.Handshake(l.Hello, o.secretsFor(l.Entry.Key))
}
