// Package remote is the transport to a server that is reached over HTTP.
package remote

import (
	"errors"
	"io"
	"net/http"

	"sluice/internal/profile"
	"sluice/internal/upstream/conn"
)

// Authorizer returns base with an upstream's credentials added to each request.
type Authorizer func(u *profile.Upstream, e *profile.Endpoint, base http.RoundTripper) http.RoundTripper

// Launcher opens transports, which share its connections.
type Launcher struct{ authorize Authorizer }

// NewLauncher returns a Launcher. It connects to nothing.
func NewLauncher(authorize Authorizer) *Launcher { return &Launcher{authorize: authorize} }

// Dial opens a transport to how.Remote. Its diagnostic output goes to log.
func (l *Launcher) Dial(*profile.Upstream, *profile.Launch, io.Writer) (conn.Transport, error) {
	return nil, errors.New("remote servers are not supported yet")
}

// Close drops the pooled connections. Every transport must have been closed.
func (l *Launcher) Close() {}
