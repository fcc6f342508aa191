package upstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/pin"
	"sluice/internal/pkgcmd"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/stdio/launch"
)

const (
	// mostClients bounds the starts of one review.
	mostClients = 8
	// inquiryTimeout bounds a launcher's answer about a version, for which it may have to install the package.
	inquiryTimeout = 5 * time.Minute
)

// review is one look at what a server lists, for `pin` or `diff`. Its servers run outside the pool, one at a time.
type review struct {
	control.PinQuery
	owner    *Owner
	target   *Target
	shell    mcp.Client
	progress func(string)
	notes    []string
	// tentative is set for a version that may yet be declined, of which nothing is stored.
	tentative bool
}

// Review starts a server afresh for the command line and for each client that it has listed to, and adds what else has been seen of it.
func Review(ctx context.Context, b *Binding, shell mcp.Client, q control.PinQuery, progress func(string)) (*pin.Review, error) {
	t, err := b.Target()
	if err != nil {
		return nil, err
	}
	r := &review{PinQuery: q, owner: b.owner, target: t, shell: shell, progress: progress}
	heldBefore := t.heldVersion()
	version := heldBefore
	if q.Update || q.Pin && version == (pin.Package{}) {
		if version, err = r.chooseVersion(ctx, heldBefore); err != nil {
			return nil, err
		}
		r.target, r.tentative = t.pinnedAt(version), q.Update && version != b.owner.manager.packages.version(t)
	}
	store := b.owner.manager.pins.seen
	observations, err := r.listForAll(ctx, store.Load(t.config.Profile, t.Entry.Upstream).Clients())
	seen := store.Load(t.config.Profile, t.Entry.Upstream)
	if err != nil {
		// A server that takes a lock or a port does not start beside the daemon's.
		if !failure.Is(err, failure.StartFailed) || q.Update || q.Fresh || version != heldBefore || len(seen.Variants) == 0 {
			return nil, err
		}
		r.notef("could not be started, so this goes by what it has listed before: %v", err)
	}
	if r.tentative {
		for _, s := range observations {
			store.Add(seen, s)
		}
	}
	found := seen.Review(observations, q.Fresh)
	found.Found.Package, found.Notes = version, r.notes
	return found, nil
}

func (r *review) notef(format string, args ...any) {
	r.notes = append(r.notes, r.target.Entry.Key+" "+fmt.Sprintf(format, args...))
}

// chooseVersion returns the version to pin. It is zero, with a note, if none can be held.
func (r *review) chooseVersion(ctx context.Context, held pin.Package) (pin.Package, error) {
	t, packages := r.target, &r.owner.manager.packages
	u := t.Entry.Upstream
	line, _ := pkgcmd.Read(u.Command, u.Args)
	spec, sole := line.Sole()
	switch {
	case u.Remote != nil:
		r.noteUnheld("a remote server can change its code at any time")
		return pin.Package{}, nil
	case pkgcmd.LauncherOf(u.Command, u.Args) == "":
		r.noteUnheld("its command is not npx, uvx or another launcher that Sluice knows")
		return pin.Package{}, nil
	case !sole:
		r.noteUnheld("its command does not run exactly one package of a registry, or has an option that Sluice does not know")
		return pin.Package{}, nil
	case pkgcmd.IsExact(line.Registry, spec.Version):
		if r.Update {
			r.notef("asks for exactly version %s in the profile, so no newer one was tried.", spec.Version)
		}
		return writtenVersion(u), nil
	case packages.launcher == nil || u.WSLWindows || line.Launcher == pkgcmd.PnpmDlx || line.Launcher == pkgcmd.Bunx:
		r.noteUnheld(fmt.Sprintf("Sluice cannot ask %s which one it runs; write %s@VERSION in the profile", line.Launcher, spec.Name))
		return pin.Package{}, nil
	case line.Registry == pkgcmd.NPM && held == (pin.Package{}):
		// Only npm's own answer shows that the name means a package of the registry, and not one of the project.
		resolved, err := r.resolveWithNPM(ctx)
		if err == nil && resolved.Name != spec.Name {
			r.noteUnheld(fmt.Sprintf("it comes from the project, or npm did not say which one it runs; to hold one, write %s@VERSION in the profile", spec.Name))
			return pin.Package{}, nil
		} else if err != nil || !r.Update {
			return resolved, err
		}
	}
	r.progress("asking which version of " + spec.Name + " to pin")
	ctx, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	printed := new(conn.Tail)
	printed.Mask(t.secrets())
	version, err := packages.launcher.Version(ctx, t.launch, launch.Inquiry{Line: line, Newest: r.Update}, printed)
	if err != nil {
		return pin.Package{}, failure.StartFailed.Errorf("upstream %s: cannot learn the version of %s: %v\n%s", u.Key, spec.Name, err, strings.TrimSpace(printed.Last(2<<10)))
	}
	return pin.Package{Name: spec.Name, Version: version}, nil
}

// noteUnheld says why no version is held.
func (r *review) noteUnheld(why string) {
	r.notef("can have its definitions pinned, but not its version: %s.", why)
}

// resolveWithNPM returns what npm has resolved for the target, starting the server if it has yet to.
func (r *review) resolveWithNPM(ctx context.Context) (pin.Package, error) {
	t, e, u := *r.target, *r.target.Entry, *r.target.Entry.Upstream
	u.KeepLauncher, e.Upstream, t.Entry = false, &u, &e // npm is asked only where it need not stay
	packages := &r.owner.manager.packages
	if packages.resolved(&t) == (pin.Package{}) {
		if _, err := r.list(ctx, t.plan(&r.owner.Caller, false, r.shell)); err != nil {
			return pin.Package{}, err
		}
	}
	return packages.resolved(&t), nil
}

// listForAll returns the command line's observation first. Only a failure of that one is an error.
func (r *review) listForAll(ctx context.Context, clients []pin.Client) ([]pin.Observation, error) {
	own := r.target.plan(&r.owner.Caller, false, r.shell)
	observations, err := r.list(ctx, own)
	if err != nil {
		return nil, err
	}
	if r.target.Entry.Qualifier != nil {
		clients = slices.Insert(clients, 0, pin.ClientOf(r.target.plan(nil, true, mcp.Client{}).client))
	}
	asked := []pin.Client{pin.ClientOf(own.client)}
	for _, client := range clients {
		if slices.Contains(asked, client) || len(asked) > mostClients {
			continue
		}
		asked = append(asked, client)
		more, err := r.list(ctx, plan{Target: r.target, client: client.MCP()})
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			r.notef("did not start for the client %+.80q, whose tools may be withheld: %v", client.Name, err)
		}
		observations = append(observations, more...)
	}
	return observations, nil
}

// list starts a server, and returns what it lists at first and, if that differs, just afterwards.
func (r *review) list(ctx context.Context, p plan) ([]pin.Observation, error) {
	m := r.owner.manager
	r.progress("starting " + p.Entry.Key + " to learn its tools")
	p.unrecorded = r.tentative
	w, err := m.start(ctx, p)
	if err != nil {
		return nil, r.owner.startFailed(p.Entry.Key, p.Target, err)
	}
	defer w.Stop()
	first := w.Lists.Fresh()[mcp.Tools]
	tools, err := w.Lists.Get(ctx, mcp.Tools)
	if err != nil {
		return nil, failure.Classify(err, p.Entry.Key, failure.ServerError)
	}
	version := m.packages.version(p.Target)
	observations := []pin.Observation{m.pins.observation(p, pin.FromStart, version, &w.Hello, cmp.Or(first, tools))}
	if first != nil && first.Digest != tools.Digest {
		observations = append(observations, m.pins.observation(p, pin.FromRunning, version, &w.Hello, tools))
	}
	return observations, nil
}
