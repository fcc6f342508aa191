// Package oauthserver is a strict OAuth server, and an MCP server that it protects, for provoking faults.
// Refresh tokens rotate, and sending one twice revokes its whole login.
//
//	s := oauthserver.Start(t, oauthserver.Options{})
//	e := harness.New(t)
//	e.Profile("name: test\nport: {{port}}\nupstreams:\n  k: {url: " + s.URL + "}")
//	oauthserver.Login(t, e, "k")
//	s.Expire()
//	e.OK("call", "k", "echo", "text=hi")  // s.Counts().Refreshes is now 1
package oauthserver

import (
	"crypto/rand"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// CredentialPrefix starts every token, code and client secret, so that a test can search for leaks.
const CredentialPrefix = "oauth-credential-"

// The scopes. Every request needs ReadScope, and the tool `write` needs WriteScope too.
const (
	ReadScope  = "read"
	WriteScope = "write"
)

// The client that needs no registration, and may redirect to any address.
const (
	GivenClientID     = "given"
	GivenClientSecret = CredentialPrefix + "given"
)

// Options are fixed when the server starts.
type Options struct {
	// Lifetime is that of an access token. The default is an hour.
	Lifetime time.Duration
	// MCP gets the requests that have a valid token. The default has the tools echo, write and whoami, and keeps sessions.
	MCP http.Handler
	// NoRefresh leaves refresh tokens out.
	NoRefresh bool
	// TLS has both servers use https, with Server.Certificate.
	TLS bool
	// Metadata may change the authorization server's metadata each time that it is served.
	Metadata func(*oauthex.AuthServerMeta)
}

// Counts says what the servers have seen.
type Counts struct {
	Registrations int
	// Visits counts requests for the login page, and Logins the codes that were exchanged.
	Visits, Logins int
	// Refreshes counts those that worked, Reuses those with a spent token, and Unavailable those that got 503.
	Refreshes, Reuses, Unavailable int
	// Revocations counts the logins that a client revoked.
	Revocations int
	// Unauthorized counts the MCP requests that got 401, and Tokens those that carried a token, valid or not.
	Unauthorized, Tokens int
}

// Server is the two servers, each on its own port.
type Server struct {
	// URL is the MCP endpoint. Paths below it serve the same.
	URL    string
	Issuer string
	// Certificate is set if Options.TLS is. It is its own authority.
	Certificate *x509.Certificate

	options Options

	mu          sync.Mutex // guards the rest
	counts      Counts
	clients     map[string]registration
	codes       map[string]authorization
	access      map[string]accessToken
	refresh     map[string]*refreshToken
	unavailable bool
	held        chan struct{} // if it is set, answers to refreshes wait until it is closed
}

// grant is one login.
type grant struct {
	number  int // from 1
	client  string
	scopes  []string
	revoked bool
}

type accessToken struct {
	*grant
	expires time.Time
}

type refreshToken struct {
	*grant
	spent bool
}

// Start starts the servers, and stops them when the test ends. Call it before harness.New, so that they outlast the broker.
func Start(t testing.TB, options Options) *Server {
	s := &Server{
		options: options, codes: map[string]authorization{}, access: map[string]accessToken{}, refresh: map[string]*refreshToken{},
		clients: map[string]registration{GivenClientID: {secret: GivenClientSecret, mayRefresh: true}},
	}
	if s.options.Lifetime == 0 {
		s.options.Lifetime = time.Hour
	}
	if s.options.MCP == nil {
		s.options.MCP = Tools()
	}
	issuer, resource := httptest.NewUnstartedServer(s.issuerRoutes()), httptest.NewUnstartedServer(s.resourceRoutes())
	scheme, start := "http://", (*httptest.Server).Start
	if options.TLS {
		scheme, start = "https://", (*httptest.Server).StartTLS
	}
	s.Issuer, s.URL = scheme+issuer.Listener.Addr().String(), scheme+resource.Listener.Addr().String()+"/mcp"
	for _, server := range []*httptest.Server{issuer, resource} {
		start(server)
		t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
	}
	s.Certificate = issuer.Certificate()
	return s
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Counts returns the counts so far.
func (s *Server) Counts() (c Counts) {
	s.locked(func() { c = s.counts })
	return c
}

// Expire ends every access token now, sooner than its client was told.
func (s *Server) Expire() { s.locked(func() { clear(s.access) }) }

// Revoke ends every login, as a user can in an account's settings.
func (s *Server) Revoke() {
	s.locked(func() {
		clear(s.access)
		clear(s.refresh)
	})
}

// SetUnavailable has the token and revocation endpoints answer 503, or work again.
func (s *Server) SetUnavailable(unavailable bool) { s.locked(func() { s.unavailable = unavailable }) }

// HoldRefreshes keeps back the answers to refreshes, whose tokens are spent and counted at once, until release is called.
func (s *Server) HoldRefreshes() (release func()) {
	held := make(chan struct{})
	s.locked(func() { s.held = held })
	return sync.OnceFunc(func() { close(held) })
}

func credential() string { return CredentialPrefix + rand.Text() }

func (g *grant) has(scope string) bool { return slices.Contains(g.scopes, scope) }

func sendJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value) // the client may have gone
}
