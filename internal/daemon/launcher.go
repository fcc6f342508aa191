package daemon

import (
	"io"

	"sluice/internal/auth"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/secret"
	"sluice/internal/upstream/catalog"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/remote"
	"sluice/internal/upstream/stdio"
	"sluice/internal/upstream/stdio/launch"
)

// launcher opens each server's transport: a child process, or HTTP.
type launcher struct {
	*stdio.Launcher
	remote *remote.Launcher
	logins *auth.Logins
}

func newLauncher(src profile.Source, state paths.State, resolver launch.Resolver) *launcher {
	logins := auth.Open(secret.Open(state.Secrets), src)
	return &launcher{stdio.NewLauncher(resolver), remote.NewLauncher(logins.Authorize), logins}
}

func (l *launcher) Fingerprint(how *profile.Launch) (string, catalog.Files, error) {
	if how.Remote != nil { // nothing on this machine says when it changes
		return "", catalog.Files{}, nil
	}
	return l.Launcher.Fingerprint(how)
}

func (l *launcher) Dial(u *profile.Upstream, how *profile.Launch, log io.Writer) (conn.Transport, error) {
	if how.Remote != nil {
		return l.remote.Dial(u, how, log)
	}
	return l.Launcher.Dial(u, how, log)
}

func (l *launcher) Close() {
	l.remote.Close()
	l.logins.Close()
	l.Launcher.Close()
}
