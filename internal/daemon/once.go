package daemon

import (
	"context"
	"os"

	"sluice/internal/audit"
	"sluice/internal/broker"
	"sluice/internal/broker/ops"
	"sluice/internal/connectlog"
	"sluice/internal/control"
	"sluice/internal/profile"
	"sluice/internal/profile/lastgood"
	"sluice/internal/profile/paths"
	"sluice/internal/sys/privfile"
	"sluice/internal/upstream"
	"sluice/internal/upstream/stdio/launch"
)

// RunOnce answers one request with a broker in this process, and stops its
// servers. It shares the cache, the verdicts and the audit log with the daemon.
func RunOnce(ctx context.Context, src profile.Source, req *control.Request, progress func(string)) (*control.Response, error) {
	file := reloader{source: src}
	prof, err := file.load(false)
	if err != nil {
		return nil, err
	}
	state, err := paths.Claim(prof)
	if err != nil {
		return nil, err
	}
	_ = lastgood.Save(src, file.text) // the request does not depend on it
	key, err := privfile.LoadKey(state.Key)
	if err != nil {
		return nil, err
	}
	settings := broker.Settings{Settings: upstream.Settings{Profile: prof, Pins: file.pins, Context: profile.Context{Env: profile.BaseEnvironment(os.Environ()), Dir: state.Work}}}
	settings.Connects = connectlog.Log(paths.ConnectLog(src))
	if prof.PayloadLog && req.Op == control.OpCall {
		settings.Payloads = audit.OpenPayloads(state.PayloadDir)
		defer settings.Payloads.Close()
		defer context.AfterFunc(ctx, settings.Payloads.StopWaiting)()
	}
	log := audit.Open(state.Dir, nil)
	defer log.Close()
	defer context.AfterFunc(ctx, log.StopWaiting)()
	b := broker.New(settings, newLauncher(src, state, launch.Resolver{Dir: state.Packages, Key: key, Brief: true}), state, key, log, os.Stderr)
	b.Approvals.NoHost = true
	defer b.Close(ctx)
	origin := broker.Origin{Transport: audit.TransportUnix, Caller: (*profile.Context)(req.Caller)}
	return ops.Run(ctx, b, origin, req, progress), nil
}
