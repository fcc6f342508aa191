package upstream

import (
	"context"
	"io"
	"time"

	"sluice/internal/pin"
	"sluice/internal/pkgcmd"
	"sluice/internal/profile"
	"sluice/internal/upstream/stdio/launch"
)

// renewCheckEvery spaces out the looks at whether a version is due, so that a call reads no file.
const renewCheckEvery = 10 * time.Minute

// PackageLauncher is a Launcher that remembers which package a command such as `npx` resolves to.
type PackageLauncher interface {
	// Package returns what a launch last resolved to, or the zero value.
	Package(*profile.Upstream, *profile.Launch) launch.Package
	// Renew resolves a floating version again if that is due, and returns when it has.
	Renew(context.Context, *profile.Upstream, *profile.Launch)
	// Expire has an upstream's floating versions resolved again at their next start, and reports whether it has any.
	Expire(upstream string) bool
	// Version asks the launcher for a version of its package. What that prints goes to log.
	Version(ctx context.Context, how *profile.Launch, q launch.Inquiry, log io.Writer) (string, error)
}

// packages keeps floating versions current, and the catalog in step with them.
type packages struct {
	manager  *Manager
	launcher PackageLauncher // nil if the manager's is none
	checked  recent
}

// resolved returns what the target's command, as it is written, last resolved to, or the zero value.
func (p *packages) resolved(t *Target) pin.Package {
	if p.launcher == nil {
		return pin.Package{}
	}
	return pin.Package(p.launcher.Package(t.Entry.Upstream, t.launch))
}

// writtenVersion returns the exact version that a command asks for, or the zero value.
func writtenVersion(u *profile.Upstream) pin.Package {
	line, _ := pkgcmd.Read(u.Command, u.Args)
	if spec, ok := line.Sole(); ok && pkgcmd.IsExact(line.Registry, spec.Version) {
		return pin.Package{Name: spec.Name, Version: spec.Version}
	}
	return pin.Package{}
}

// version returns the version at which the target starts, or the zero value if that is unknown.
func (p *packages) version(t *Target) pin.Package {
	if held := t.heldVersion(); held != (pin.Package{}) {
		return held
	}
	if written := writtenVersion(t.Entry.Upstream); written != (pin.Package{}) {
		return written
	}
	return p.resolved(t)
}

// watch returns a function that gives the target's version, and drops the upstream's catalog entries if that has changed since.
func (p *packages) watch(t *Target) (dropIfChanged func() pin.Package) {
	m := p.manager
	before := p.version(t)
	return func() pin.Package {
		after := p.version(t)
		if before.Version != "" && after != before {
			m.catalog.Drop(t.Entry.Key)
			m.listsChanged(t.Entry.Key)
		}
		return after
	}
}

// called starts a renewal in the background if one may be due.
func (p *packages) called(t *Target) {
	if p.launcher == nil || !launch.Handles(t.Entry.Upstream) {
		return
	}
	name := t.Entry.Key + "." + string(t.launch.Identity[:])
	if p.checked.within(name, renewCheckEvery) {
		return
	}
	p.checked.mark(name)
	if held := t.heldVersion(); held != (pin.Package{}) { // even installing a newer version may run its code
		return
	}
	p.manager.jobs.start(t.Entry.Key, t.Entry.Key+" renewal", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, renewCheckEvery)
		defer cancel()
		defer p.watch(t)()
		p.launcher.Renew(ctx, t.Entry.Upstream, t.launch)
		return nil
	})
}

// expire has the next list or call of an upstream resolve its version again, if that
// is floating. A worker that has been called keeps its state, and so its version.
func (p *packages) expire(upstream string) {
	if p.launcher != nil && p.launcher.Expire(upstream) {
		p.manager.catalog.Drop(upstream)
		p.manager.Pool.RetireListOnly(upstream)
		p.checked.forget(upstream)
	}
}
