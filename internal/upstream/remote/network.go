package remote

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/httpenv"
	"sluice/internal/sys/tuning"
)

const (
	// A call that is written to a connection just as the server closes it has an unknown outcome, so
	// Sluice closes first. Node and uvicorn, which plain http reaches directly, wait 5 seconds.
	plainIdleTimeout = 4 * time.Second
	maxNetworks      = 16
)

// network is the pool of connections for all callers that have the same settings.
type network struct {
	settings httpenv.Settings
	proxyFor func(*url.URL) (*url.URL, error)
	plain    *http.Transport
	// secure is made when it is first needed, as reading certificates takes time and memory.
	secure  atomic.Pointer[http.Transport]
	loading sync.Once
}

func newNetwork(s httpenv.Settings) *network {
	n := &network{settings: s, proxyFor: s.Proxy(), plain: tuned(s.NewTransport(nil))}
	n.plain.IdleConnTimeout = plainIdleTimeout
	return n
}

// tuned has a transport read and write as the daemon's other sockets do.
func tuned(t *http.Transport) *http.Transport {
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, protocol, address string) (net.Conn, error) {
		c, err := dial(ctx, protocol, address)
		if err != nil {
			return nil, err
		}
		return &tunedConn{c, tuning.Stream(c)}, nil
	}
	return t
}

type tunedConn struct {
	net.Conn
	stream io.ReadWriter
}

func (c *tunedConn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c *tunedConn) Write(p []byte) (int, error) { return c.stream.Write(p) }

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	if !n.settings.NeedsRoots(r.URL) {
		return n.plain.RoundTrip(r)
	}
	n.loading.Do(func() { n.secure.Store(tuned(n.settings.NewTransport(n.settings.Roots()))) })
	return n.secure.Load().RoundTrip(r)
}

// CloseIdleConnections is what http.Client's method of that name calls.
func (n *network) CloseIdleConnections() {
	n.plain.CloseIdleConnections()
	if secure := n.secure.Load(); secure != nil {
		secure.CloseIdleConnections()
	}
}

// Settings lets an Authorizer make requests of its own as the caller would.
func (s *sender) Settings() httpenv.Settings { return s.network.settings }

// networks holds a network for each of the settings that callers have brought.
type networks struct {
	mu         sync.Mutex
	bySettings map[httpenv.Settings]*network
}

func (all *networks) get(env []string) *network {
	s := httpenv.From(env)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.bySettings[s] == nil {
		if all.bySettings == nil || len(all.bySettings) == maxNetworks { // those in use stay with their transports
			all.bySettings = map[httpenv.Settings]*network{}
		}
		all.bySettings[s] = newNetwork(s)
	}
	return all.bySettings[s]
}

func (all *networks) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, n := range all.bySettings {
		n.CloseIdleConnections()
	}
}
