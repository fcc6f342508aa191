// Package httpenv has what a remote server's transport and its login share: a caller's
// proxy and certificate settings, and the rules for where a credential may go.
package httpenv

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
	"time"

	"golang.org/x/net/http/httpproxy"

	"sluice/internal/profile"
)

const (
	connectTimeout = 15 * time.Second
	// idleTimeout is below the 60 seconds after which common load balancers drop a connection, some without a word.
	idleTimeout = 50 * time.Second
	maxIdle     = 128
)

// Settings is what a caller's variables say about how to reach servers.
type Settings struct {
	proxy httpproxy.Config
	// authorities lists the files and directories of certificates to trust besides the system's, a line each.
	authorities string
	// stamp changes when one of those does.
	stamp string
}

// From reads the proxy and certificate variables. Equal variables and files give equal Settings.
func From(env []string) Settings {
	get := func(names ...string) (value string) {
		for _, name := range names {
			found, _ := profile.Context{Env: env}.LookupEnv(name)
			value = cmp.Or(value, found)
		}
		return value
	}
	s := Settings{proxy: httpproxy.Config{
		HTTPProxy:  get("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"),
		HTTPSProxy: get("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"),
		NoProxy:    get("NO_PROXY", "no_proxy"),
	}}
	paths := filepath.SplitList(get("SSL_CERT_DIR"))
	for _, path := range append(paths, get("SSL_CERT_FILE"), get("NODE_EXTRA_CA_CERTS"), get("REQUESTS_CA_BUNDLE"), get("CURL_CA_BUNDLE")) {
		if path == "" {
			continue
		}
		if !filepath.IsAbs(path) { // the daemon's directory is not the caller's
			path = filepath.Join(get("PWD"), path)
		}
		s.authorities += path + "\n"
		if info, err := os.Stat(path); err == nil {
			s.stamp += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return s
}

// Roots returns the certificates to trust, or nil for the system's alone. Like
// other programs it passes over a file that cannot be read.
func (s Settings) Roots() *x509.CertPool {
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
			pool.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\uFEFF")))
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

// NewTransport returns a transport with connections of its own. It trusts roots, or if that is nil the system's certificates.
func (s Settings) NewTransport(roots *x509.CertPool) *http.Transport {
	proxyFor := s.Proxy()
	return &http.Transport{
		Proxy:                  func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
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

// Proxy returns what chooses the proxy for a URL, or nil for a direct connection.
// Loopback is always direct, since it may be sent credentials in the clear.
func (s Settings) Proxy() func(*url.URL) (*url.URL, error) {
	choose := s.proxy.ProxyFunc()
	return func(target *url.URL) (*url.URL, error) {
		if s.proxy == (httpproxy.Config{}) || profile.IsLoopback(target.Hostname()) {
			return nil, nil
		}
		return choose(target)
	}
}

// NeedsRoots reports whether a request for a URL may involve TLS, with the server or with a proxy.
func (s Settings) NeedsRoots(target *url.URL) bool {
	return target.Scheme != "http" || strings.HasPrefix(s.proxy.HTTPProxy, "https:")
}
