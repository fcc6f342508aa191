package daemon

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker"
	"sluice/internal/broker/ops"
	"sluice/internal/control"
	"sluice/internal/profile"
	"sluice/internal/sys/tuning"
	"sluice/internal/version"
)

// handle answers the requests that are about the daemon, and gives the rest to the broker.
func (d *daemon) handle(ctx context.Context, origin broker.Origin, req *control.Request, progress func(string)) *control.Response {
	d.lastBusy.Store(time.Now().Unix())
	if origin.Sandbox != "" && !req.Op.Bridged() && req.Op != control.OpConnect {
		return &control.Response{Error: control.Errorf(control.KindFailed, "from a sandbox, the daemon offers only discovery, call, connect, status and stop; run this command on the host")}
	}
	switch req.Op {
	case control.OpStop:
		return d.stopFor(origin, req.Replace)
	case control.OpReload:
		if err := d.reloader.reload(true); err != nil {
			return &control.Response{Error: control.Errorf(control.KindUsage, "%v", err)}
		}
		return &control.Response{Note: "reloaded profile " + d.broker.Settings().Profile.Name}
	}
	if req.Op != control.OpAdopt {
		<-d.adoption.Done()
	}
	d.reloader.catchUp()
	resp := new(control.Response)
	switch req.Op {
	case control.OpConnect:
		if u := d.broker.Settings().Profile.Upstream(req.Upstream); u != nil && !u.PassArgs && req.Caller != nil && len(req.Caller.Args) > 0 {
			resp.Warning = "the arguments after -- are ignored, as upstream " + u.Key + " does not have `pass_args: true`"
		}
	case control.OpStatus:
		return &control.Response{Status: d.status(origin)}
	case control.OpAdopt:
		return d.adopt(req)
	case control.OpSearch:
		defer tuning.HeavyWork()()
		fallthrough
	default:
		resp = ops.Run(ctx, d.broker, origin, req, progress)
	}
	switch damage := d.broker.Settings().Profile.Damage; { // otherwise the user would trust a policy that is not in force
	case req.Cached:
	case d.problems.has("profile"):
		resp.Warn("the profile's last edit was refused, so the last good one still serves; `sluice status` says why")
	case damage != nil:
		resp.Warn(damage.Summary() + "; `sluice status` says why")
	}
	return resp
}

// stopFor stops the daemon, unless a sandbox asks while others depend on it.
func (d *daemon) stopFor(origin broker.Origin, replace bool) *control.Response {
	others := d.broker.Sessions() + d.socket.Clients() + len(d.fronts.status().bridges) - 1 // the caller does not count
	switch {
	case origin.Sandbox == "" || others <= 0:
		d.replaced.Store(replace && origin.Sandbox == "")
		d.stop()
		return &control.Response{Note: fmt.Sprintf("stopped profile %s (pid %d)", d.broker.Settings().Profile.Name, os.Getpid())}
	case origin.Transport == audit.TransportBridge:
		d.fronts.detach(origin.Sandbox)
		return &control.Response{Note: "detached this bridge; the daemon goes on, as other clients are connected"}
	}
	return &control.Response{Error: control.Errorf(control.KindFailed, "other clients are connected, so a sandbox may not stop the daemon; run `sluice stop` on the host")}
}

// adopt takes on the variables, bridge and strictness of a `daemon start`.
func (d *daemon) adopt(req *control.Request) *control.Response {
	d.reloader.mu.Lock()
	defer d.reloader.mu.Unlock()
	defer d.adopted()
	settings := d.broker.Settings()
	if settings.Strict = settings.Strict || req.Strict; req.Caller != nil && !d.Foreground {
		// An earlier shell's variables are kept, because its bridge may need them.
		byName := map[string]string{}
		for _, variable := range slices.Concat(settings.Context.Env, req.Caller.Env) {
			name, _, _ := strings.Cut(variable, "=")
			byName[name] = variable
		}
		settings.Context.Env = slices.Sorted(maps.Values(byName))
	}
	d.broker.Apply(settings)

	d.fronts.want(req.Bridge)
	_ = d.fronts.update(settings.Profile) // the status lists what failed
	if err := d.fronts.status().failures[req.Bridge]; err != nil && req.Bridge != "" {
		d.fronts.detach(req.Bridge)
		return &control.Response{Error: control.Errorf(control.KindFailed, "%v", err)}
	}
	return &control.Response{Status: d.status(broker.Origin{})}
}

func (d *daemon) status(origin broker.Origin) *control.Status {
	settings := d.broker.Settings()
	var memory runtime.MemStats
	runtime.GC() // so that only the live heap is counted
	runtime.ReadMemStats(&memory)
	p, open := settings.Profile, d.fronts.status()
	s := &control.Status{
		State: "running", Profile: p.Name, PID: os.Getpid(), Host: p.Host, Port: p.Port,
		Version: version.Release, InstanceID: d.instance, StartedAt: d.started.UTC().Format(time.RFC3339),
		Transports: []string{string(audit.TransportUnix)}, Foreground: d.Foreground, Strict: settings.Strict,
		Sessions: d.broker.Sessions(), Workers: d.broker.Upstreams.Pool.Size(),
		Goroutines: runtime.NumGoroutine(), HeapBytes: memory.HeapAlloc,
	}
	if open.http {
		s.Endpoint = p.Endpoint()
		s.Transports = append(s.Transports, string(audit.TransportHTTP))
	}
	if len(open.bridges) > 0 {
		s.Transports = append(s.Transports, string(audit.TransportBridge))
	}
	problems := d.problems.list()
	if p.Damage != nil {
		problems = append(problems, fmt.Sprintf("%s; %v", p.Damage.Summary(), p.Damage.Fault))
	}
	for _, err := range open.failures {
		problems = append(problems, err.Error())
	}
	if err := d.launcher.Problem(); err != nil {
		problems = append(problems, err.Error())
	}
	problems = append(problems, d.broker.Upstreams.Problems()...)
	problems = append(problems, d.launcher.logins.Problems(p)...)
	slices.Sort(problems)
	for _, l := range d.callLogs() {
		if err := l.Problem(); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if origin.Sandbox != "" {
		if len(problems) > 0 {
			s.Problems = []string{"`sluice status` on the host has something to report"}
		}
		return s
	}
	s.ConfigPath, s.ReportPath, s.Socket, s.StateDir = p.Source.Real, d.state.Report, d.lock.run.Socket, d.state.Dir
	if s.Bridges, s.Problems = open.bridges, problems; settings.Payloads != nil {
		s.LogFile = settings.Payloads.Path()
	}
	return s
}

// applyProfile switches to an edited profile, or says why it cannot. The reloader's lock is held.
func (d *daemon) applyProfile(ctx context.Context, next *profile.Profile) error {
	settings := d.broker.Settings()
	old := settings.Profile
	pending := d.needsRestart(old, next)
	if pending != nil && !d.startedOutdated {
		return pending
	} else if pending != nil {
		// The file may have had these values all along, and refusing it would keep its upstreams refused.
		next = new(*next)
		next.Name, next.ReportPath, next.LogPath = old.Name, old.ReportPath, old.LogPath
		if d.fronts.status().http {
			next.Host, next.Port = old.Host, old.Port
		}
	}
	if d.Foreground {
		if err := next.CheckEnvironment(os.LookupEnv); err != nil {
			return err
		}
	}
	if err := d.broker.Upstreams.Prepare(ctx, next); err != nil {
		return err
	}
	if !next.PayloadLog && settings.Payloads != nil {
		defer settings.Payloads.Close()
		settings.Payloads = nil
	} else if next.PayloadLog && settings.Payloads == nil {
		settings.Payloads = audit.OpenPayloads(d.state.PayloadDir)
	}
	settings.Profile = next
	d.broker.Apply(settings)
	_ = d.fronts.update(next) // `status` reports it
	d.startedOutdated = d.problems.set("restart", pending) != nil
	return nil
}

// needsRestart names a change that a running daemon cannot make, or returns nil.
func (d *daemon) needsRestart(old, next *profile.Profile) error {
	for _, field := range []struct {
		name    string
		changed bool
	}{
		{"name", next.Name != old.Name},
		{"host or port", next.Address() != old.Address() && d.fronts.status().http},
		{"runtime_report_path", next.ReportPath != old.ReportPath},
		{"runtime_log_path", next.LogPath != old.LogPath},
	} {
		if field.changed {
			return fmt.Errorf("a change of %s needs `sluice daemon restart`", field.name)
		}
	}
	return nil
}
