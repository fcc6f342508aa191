package daemon

import (
	"context"
	"os"

	"sluice/internal/api"
	"sluice/internal/audit"
	"sluice/internal/broker"
	"sluice/internal/config"
	"sluice/internal/places"
	"sluice/internal/privfile"
)

// RunOnce answers one request with a broker in this process, and stops its
// servers. It shares the cache, the verdicts and the audit log with the daemon.
func RunOnce(ctx context.Context, src config.Source, req *api.Request, progress func(string)) (*api.Response, error) {
	profile, err := config.Load(src)
	if err != nil {
		return nil, err
	}
	state, err := places.Claim(profile)
	if err != nil {
		return nil, err
	}
	settings := broker.Settings{Profile: profile, Context: config.Context{Env: config.BaseEnvironment(os.Environ()), Dir: state.Work}}
	if profile.PayloadLog && req.Op == api.OpCall {
		settings.Payloads = audit.OpenPayloads(state.PayloadDir)
		defer settings.Payloads.Close()
	}
	log := audit.Open(state.Dir, nil)
	defer log.Close()
	b := broker.New(settings, state, privfile.LoadKey(state.Key), log, os.Stderr)
	defer b.Close(ctx)
	origin := broker.Origin{Transport: audit.TransportUnix, Caller: (*config.Context)(req.Caller)}
	return b.Command(ctx, origin, req, progress), nil
}
