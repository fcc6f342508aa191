package oauthserver

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

type registration struct {
	secret string
	// redirects must match exactly, port included. Nil allows any.
	redirects  []string
	mayRefresh bool
}

// authorization is what a code stands for.
type authorization struct {
	client, redirect, challenge string
	scopes                      []string
}

// tokenAnswer holds either tokens or an error.
type tokenAnswer struct {
	Access      string `json:"access_token,omitempty"`
	Refresh     string `json:"refresh_token,omitempty"`
	Type        string `json:"token_type,omitempty"`
	ExpiresIn   int    `json:"expires_in,omitzero"`
	Error       string `json:"error,omitempty"`
	Description string `json:"error_description,omitempty"`
}

func (s *Server) issuerRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", s.serveMetadata)
	mux.HandleFunc("POST /register", s.serveRegistration)
	mux.HandleFunc("GET /authorize", s.serveLoginPage)
	mux.HandleFunc("POST /token", s.clientEndpoint(s.grantTokens))
	mux.HandleFunc("POST /revoke", s.clientEndpoint(s.revokeToken))
	return mux
}

func (s *Server) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	meta := oauthex.AuthServerMeta{
		Issuer: s.Issuer, AuthorizationEndpoint: s.Issuer + "/authorize", TokenEndpoint: s.Issuer + "/token",
		RegistrationEndpoint: s.Issuer + "/register", RevocationEndpoint: s.Issuer + "/revoke",
		ResponseTypesSupported: []string{"code"}, CodeChallengeMethodsSupported: []string{"S256"},
		TokenEndpointAuthMethodsSupported:          []string{"none", "client_secret_basic"},
		AuthorizationResponseIssParameterSupported: true,
	}
	if s.options.Metadata != nil {
		s.options.Metadata(&meta)
	}
	sendJSON(w, http.StatusOK, meta)
}

func (s *Server) serveRegistration(w http.ResponseWriter, req *http.Request) {
	var wanted oauthex.ClientRegistrationMetadata
	if json.UnmarshalRead(req.Body, &wanted) != nil || len(wanted.RedirectURIs) == 0 {
		sendJSON(w, http.StatusBadRequest, tokenAnswer{Error: "invalid_client_metadata"})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts.Registrations++
	id := "client-" + strconv.Itoa(s.counts.Registrations)
	s.clients[id] = registration{redirects: wanted.RedirectURIs, mayRefresh: slices.Contains(wanted.GrantTypes, "refresh_token")}
	sendJSON(w, http.StatusCreated, &oauthex.ClientRegistrationResponse{ClientRegistrationMetadata: wanted, ClientID: id})
}

// serveLoginPage stands for a user who agrees at once.
func (s *Server) serveLoginPage(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts.Visits++
	q := req.URL.Query()
	a := authorization{q.Get("client_id"), q.Get("redirect_uri"), q.Get("code_challenge"), strings.Fields(q.Get("scope"))}
	if c, known := s.clients[a.client]; !known || c.redirects != nil && !slices.Contains(c.redirects, a.redirect) {
		http.Error(w, "unknown client or redirect", http.StatusBadRequest)
		return
	}
	answer := url.Values{"state": {q.Get("state")}, "iss": {s.Issuer}}
	switch {
	case q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256":
		answer.Set("error", "invalid_request")
	case q.Get("resource") != s.URL:
		answer.Set("error", "invalid_target")
	case slices.ContainsFunc(a.scopes, func(scope string) bool { return scope != ReadScope && scope != WriteScope }):
		answer.Set("error", "invalid_scope")
	default:
		answer.Set("code", credential())
		s.codes[answer.Get("code")] = a
	}
	http.Redirect(w, req, a.redirect+"?"+answer.Encode(), http.StatusFound)
}

// clientEndpoint authenticates the client, and calls serve with the lock held. Its errors quote the request, as careless servers' do.
func (s *Server) clientEndpoint(serve func(client string, form url.Values) tokenAnswer) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		id, secret, inHeader := req.BasicAuth()
		if inForm := req.PostFormValue("client_id"); !inHeader {
			id = inForm
		}
		var answer tokenAnswer
		var held chan struct{}
		status := http.StatusOK
		s.locked(func() {
			switch c, known := s.clients[id]; {
			case s.unavailable:
				s.counts.Unavailable++
				status = http.StatusServiceUnavailable
			case !known || c.secret != secret:
				status, answer.Error = http.StatusUnauthorized, "invalid_client"
			default:
				if answer = serve(id, req.PostForm); answer.Error != "" {
					status = http.StatusBadRequest
				}
			}
			held = s.held
		})
		if held != nil && req.PostForm.Has("refresh_token") {
			select {
			case <-held:
			case <-req.Context().Done():
			}
		}
		if status != http.StatusOK {
			answer.Description = req.PostForm.Encode()
		}
		sendJSON(w, status, answer)
	}
}

func (s *Server) grantTokens(client string, form url.Values) tokenAnswer {
	if form.Get("resource") != s.URL {
		return tokenAnswer{Error: "invalid_target"}
	}
	switch form.Get("grant_type") {
	case "authorization_code":
		a, known := s.codes[form.Get("code")]
		delete(s.codes, form.Get("code"))
		if !known || a.client != client || a.redirect != form.Get("redirect_uri") || a.challenge != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) {
			return tokenAnswer{Error: "invalid_grant"}
		}
		s.counts.Logins++
		return s.issue(&grant{number: s.counts.Logins, client: client, scopes: a.scopes})
	case "refresh_token":
		token := s.refresh[form.Get("refresh_token")]
		if token != nil && token.spent {
			s.counts.Reuses++
			token.revoked = true
		}
		if token == nil || token.revoked || token.client != client {
			return tokenAnswer{Error: "invalid_grant"}
		}
		s.counts.Refreshes++
		token.spent = true
		return s.issue(token.grant)
	}
	return tokenAnswer{Error: "unsupported_grant_type"}
}

func (s *Server) issue(g *grant) tokenAnswer {
	answer := tokenAnswer{Access: credential(), Type: "Bearer", ExpiresIn: max(1, int(s.options.Lifetime.Seconds()))}
	s.access[answer.Access] = accessToken{g, time.Now().Add(s.options.Lifetime)}
	if s.clients[g.client].mayRefresh && !s.options.NoRefresh {
		answer.Refresh = credential()
		s.refresh[answer.Refresh] = &refreshToken{grant: g}
	}
	return answer
}

func (s *Server) revokeToken(client string, form url.Values) tokenAnswer {
	g := s.access[form.Get("token")].grant
	if token := s.refresh[form.Get("token")]; token != nil {
		g = token.grant
	}
	if g != nil && g.client == client && !g.revoked {
		g.revoked = true
		s.counts.Revocations++
	}
	return tokenAnswer{}
}
