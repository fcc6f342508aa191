package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/control"
	"sluice/internal/front/bridge"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/text/termtext"
	"sluice/internal/version"
)

// Options adjusts Do.
type Options struct {
	// Start starts a daemon if none runs, unless the bridge variable is set.
	Start bool
	// SocketOnly ignores the bridge variable, for commands that run on the host.
	SocketOnly bool
	// Progress and Warn, if set, are given lines for the user.
	Progress, Warn func(string)

	// load, if set, replaces profile.Load for Start.
	load loader
	// starter means that this process holds the start lock, and must not wait for it.
	starter bool
	// timeout, unless it is 0, shortens the wait for a frozen daemon. See control.Watch.
	timeout time.Duration
}

// maxSends is how many daemons a request is offered to, if each stops without starting it.
const maxSends = 4

// Do has a request served at most once, and returns its answer. Cancelling ctx, or ending
// the process, cancels the request. A refusal is returned as an *control.Error.
func Do(ctx context.Context, src profile.Source, req *control.Request, o Options) (*control.Response, error) {
	req.Version, req.Resends, o.timeout = control.Version, true, req.Timeout()
	resp, err := route(ctx, src, req, o)
	for sends := 1; neverSent(resp, err) && sends < maxSends; sends++ {
		resp, err = route(ctx, src, req, o)
	}
	if err != nil {
		return nil, err
	}
	return resp, check(resp, req.Op, o.Warn)
}

// check returns a response's error, and passes on its warnings.
func check(resp *control.Response, op control.Op, warn func(string)) error {
	if resp.Version != control.Version {
		return fmt.Errorf("the daemon (sluice %s) speaks protocol %d, and this sluice (%s) speaks %d; run `sluice daemon restart`",
			resp.Release, resp.Version, version.Release, control.Version)
	}
	if resp.Release != "" && resp.Release != version.Release && op != control.OpStop && warn != nil {
		warn(fmt.Sprintf("the daemon is version %s and this command is %s; `sluice daemon restart` replaces it", resp.Release, version.Release))
	}
	if resp.Warning != "" && warn != nil {
		warn(resp.Warning)
	}
	if resp.Error != nil {
		return resp.Error
	}
	return nil
}

func route(ctx context.Context, src profile.Source, req *control.Request, o Options) (*control.Response, error) {
	dir := paths.BridgeDir()
	if dir == "" || o.SocketOnly {
		return overSocket(ctx, src, req, o)
	}
	if req.Op == control.OpStatus && !src.Embedded() { // prefer the socket, as a bridge's status omits the paths
		if resp, err := overSocket(ctx, src, req, Options{timeout: control.WatchStep}); err == nil && resp.Status != nil && slices.Contains(resp.Status.Bridges, dir) {
			return resp, nil
		}
	}
	if req.Op.Bridged() {
		// The daemon would ignore the caller's environment, which has no place in a workspace.
		bare := *req
		bare.Caller = nil
		resp, err := bridge.Do(ctx, dir, &bare, o.Progress)
		if !errors.Is(err, bridge.ErrNoDaemon) {
			return resp, err
		}
	}
	// Without a visible profile this is a sandbox, and the embedded example profile would give a wrong answer.
	aboutDaemon := req.Op == control.OpStatus || req.Op == control.OpStop
	if src.Embedded() && !aboutDaemon {
		return nil, hostNeeded(dir, req.Op)
	}
	if _, err := paths.RunFiles(src); err != nil {
		return nil, hostNeeded(dir, req.Op)
	}
	// Some sandboxes allow sockets and show the profile, so the variable is the only sign of one.
	o.Start = false
	resp, err := overSocket(ctx, src, req, o)
	if errors.Is(err, control.ErrSandboxed) || errors.Is(err, errStateDir) || errors.Is(err, ErrNotRunning) && req.Op.Bridged() && !aboutDaemon {
		return nil, hostNeeded(dir, req.Op)
	}
	return resp, err
}

// NoBridgeError says that no daemon serves the bridge that the environment
// names. It matches ErrNotRunning.
type NoBridgeError struct{ Dir string }

func (e *NoBridgeError) Error() string {
	return fmt.Sprintf("no daemon serves the bridge %s. On the host, outside the sandbox, run\n  SLUICE_BRIDGE_DIR=%s sluice daemon start",
		e.Dir, termtext.Shell(e.Dir))
}

func (e *NoBridgeError) Unwrap() error { return ErrNotRunning }

func hostNeeded(dir string, op control.Op) error {
	if !op.Bridged() {
		return errors.New("a bridge offers only discovery, call, status and stop; run this command on the host, without SLUICE_BRIDGE_DIR")
	}
	return &NoBridgeError{Dir: dir}
}
