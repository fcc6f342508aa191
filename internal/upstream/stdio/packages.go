package stdio

import (
	"context"
	"io"

	"sluice/internal/profile"
	"sluice/internal/upstream/stdio/launch"
)

// Package returns the package that a launch last resolved to, or the zero value.
func (l *Launcher) Package(u *profile.Upstream, how *profile.Launch) launch.Package {
	return l.resolver.Package(u, how)
}

// Expire has an upstream's floating versions resolved again at their next start, and reports whether it has any.
func (l *Launcher) Expire(upstream string) bool { return l.resolver.Expire(upstream) }

// Renew resolves a floating version again if that is due. After a failure the old version stands.
func (l *Launcher) Renew(ctx context.Context, u *profile.Upstream, how *profile.Launch) {
	command := l.resolver.Renewal(u, how)
	if command == nil {
		return
	}
	t, err := l.start(command, how, io.Discard)
	if err != nil {
		return
	}
	defer t.process.Stdout.Close()
	defer t.Close()
	select {
	case <-t.process.Done():
	case <-ctx.Done():
	}
}

// Version asks the launcher for a version of its package. What that prints on stderr goes to log.
func (l *Launcher) Version(ctx context.Context, how *profile.Launch, q launch.Inquiry, log io.Writer) (string, error) {
	const longestAnswer = 1 << 20
	command, err := q.Command(how)
	if err != nil {
		return "", err
	}
	t, err := l.start(command, how, log)
	if err != nil {
		return "", err
	}
	defer t.process.Stdout.Close()
	defer t.Close()
	defer context.AfterFunc(ctx, t.process.Kill)()
	output, _ := io.ReadAll(io.LimitReader(t.process.Stdout, longestAnswer)) // what was cut short names no version
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return q.Version(output)
}
