// Package remote is the transport to a server that is reached over HTTP:
// Streamable HTTP in both eras, and the older HTTP+SSE.
package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
	"sluice/internal/upstream/conn"
)

// Authorizer returns base with an upstream's credentials added to each request.
// An error of its own must mean that the server did not run the request.
type Authorizer func(u *profile.Upstream, e *profile.Endpoint, base http.RoundTripper) http.RoundTripper

// Launcher opens transports, which share its connections.
type Launcher struct {
	authorize Authorizer
	networks  networks
	closing   sync.WaitGroup // transports that are still ending their sessions
}

// NewLauncher returns a Launcher. It connects to nothing.
func NewLauncher(authorize Authorizer) *Launcher { return &Launcher{authorize: authorize} }

// Dial opens a transport to how.Remote, by the proxy and certificate variables
// in how.Env. It sends nothing yet. Its diagnostic output goes to log.
func (l *Launcher) Dial(u *profile.Upstream, how *profile.Launch, log io.Writer) (conn.Transport, error) {
	address, err := url.Parse(how.Remote.URL)
	if err != nil { // which quotes the URL
		return nil, errors.New("the URL is not valid once its references are filled in; correct `url` in the profile")
	}
	if !httpenv.Confidential(address) && len(how.Named)+len(how.Remote.Headers) > 0 {
		return nil, fmt.Errorf("plain http would show the headers and secrets for %s to the network; use https in `url`", address.Host)
	}
	dir, _ := profile.Context{Env: how.CallerEnv}.LookupEnv("PWD")
	base := &sender{network: l.networks.get(append(slices.Clip(how.Env), "PWD="+dir))}
	e := newEndpoint(address, how.Remote.Headers, l.authorize(u, how.Remote, base))
	e.redact = redactor{credentialsOf(how), &base.authorization}.redact
	return newTransport(e, u.StartupTimeout, log, &l.closing), nil
}

// Close drops the pooled connections. Every transport must have been closed.
func (l *Launcher) Close() {
	l.closing.Wait()
	l.networks.close()
}
