package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"sluice/internal/profile"
)

const (
	connectTimeout = 15 * time.Second
	// A call that is written to a connection just as the server closes it has an unknown outcome, so Sluice closes
	// first. Load balancers commonly wait 60 seconds; Node and uvicorn, which plain http reaches directly, wait 5.
	idleTimeout, plainIdleTimeout = 50 * time.Second, 4 * time.Second
	maxIdle                       = 128
	maxNetworks                   = 16
)

// settings is what a caller's variables say about how to reach servers.
type settings struct {
	proxy httpproxy.Config
	// authorities lists the files and directories of certificates to trust besides the system's, a line each.
	authorities string
	// stamp changes when one of those does.
	stamp string
}

func settingsFrom(env []string) settings {
	get := func(names ...string) (value string) {
		for _, name := range names {
			found, _ := profile.Context{Env: env}.LookupEnv(name)
			value = cmp.Or(value, found)
		}
		return value
	}
	s := settings{proxy: httpproxy.Config{
		HTTPProxy:  get("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"),
		HTTPSProxy: get("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"),
		NoProxy:    get("NO_PROXY", "no_proxy"),
	}}
	paths := filepath.SplitList(get("SSL_CERT_DIR"))
	for _, path := range append(paths, get("SSL_CERT_FILE"), get("NODE_EXTRA_CA_CERTS"), get("REQUESTS_CA_BUNDLE"), get("CURL_CA_BUNDLE")) {
		if path == "" {
			continue
		}
		s.authorities += path + "\n"
		if info, err := os.Stat(path); err == nil {
			s.stamp += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return s
}

// roots returns the certificates to trust, or nil for the system's alone. Like
// other programs it passes over a file that cannot be read.
func (s settings) roots() *x509.CertPool {
	if s.authorities == "" {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	add := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() { // a pipe would never end
			pem, _ := os.ReadFile(path)
			pool.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), byteOrderMark)))
		}
	}
	for path := range strings.SplitSeq(strings.TrimSuffix(s.authorities, "\n"), "\n") {
		add(path)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				add(filepath.Join(path, entry.Name()))
			}
		}
	}
	return pool
}

// network is the pool of connections for all callers that have the same settings.
type network struct {
	settings settings
	proxy    func(*url.URL) (*url.URL, error)
	plain    *http.Transport
	// secure is made when it is first needed, as reading certificates takes time and memory.
	secure  atomic.Pointer[http.Transport]
	loading sync.Once
}

func newNetwork(s settings) *network {
	n := &network{settings: s, proxy: s.proxy.ProxyFunc()}
	n.plain = n.newTransport(nil)
	n.plain.IdleConnTimeout = plainIdleTimeout
	return n
}

func (n *network) newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		Proxy:                  func(r *http.Request) (*url.URL, error) { return n.proxyFor(r.URL) },
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		IdleConnTimeout:        idleTimeout,
		MaxIdleConnsPerHost:    maxIdle,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

// proxyFor returns nil for a direct connection. Loopback is always direct, since it may be sent credentials in the clear.
func (n *network) proxyFor(target *url.URL) (*url.URL, error) {
	if n.settings.proxy == (httpproxy.Config{}) || profile.IsLoopback(target.Hostname()) {
		return nil, nil
	}
	return n.proxy(target)
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "http" && !strings.HasPrefix(n.settings.proxy.HTTPProxy, "https:") {
		return n.plain.RoundTrip(r)
	}
	n.loading.Do(func() { n.secure.Store(n.newTransport(n.settings.roots())) })
	return n.secure.Load().RoundTrip(r)
}

// NewTransport returns a transport with the network's settings, which the caller may change.
func (n *network) NewTransport() *http.Transport { return n.newTransport(n.settings.roots()) }

// CloseIdleConnections is what http.Client's method of that name calls.
func (n *network) CloseIdleConnections() {
	n.plain.CloseIdleConnections()
	if secure := n.secure.Load(); secure != nil {
		secure.CloseIdleConnections()
	}
}

// networks holds a network for each of the settings that callers have brought.
type networks struct {
	mu         sync.Mutex
	bySettings map[settings]*network
}

func (all *networks) get(env []string) *network {
	s := settingsFrom(env)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.bySettings[s] == nil {
		if all.bySettings == nil || len(all.bySettings) == maxNetworks { // those in use stay with their transports
			all.bySettings = map[settings]*network{}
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
