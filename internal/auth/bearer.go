package auth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
)

// maxRenewals is how often one request gets a new token. The second is for a token that expired on its way.
const maxRenewals = 2

// bearer adds an upstream's token to its requests. A server that answers 401 has run nothing, so it may be asked again.
type bearer struct {
	base      http.RoundTripper
	server    *url.URL
	remote    *profile.Remote
	ownHeader bool // the profile gives an Authorization header
	refresher refresher
	// onlyPosts is set once the server has refused even a new token for a stream or a DELETE. It may still take calls.
	onlyPosts atomic.Bool
}

func (b *bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	switch {
	case !httpenv.SameOrigin(req.URL, b.server):
		return b.base.RoundTrip(req)
	case b.ownHeader:
		return b.sendWithoutLogin(req, "the server refused the Authorization header that the profile gives (HTTP %d); "+
			"correct it, or remove it to use a login instead")
	case !httpenv.Confidential(b.server):
		return b.sendWithoutLogin(req, "the server asks for credentials (HTTP %d), which plain http carries only to this machine; use https")
	}
	token, err := b.refresher.current(req.Context())
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // a RoundTripper must, even if it sends nothing
		}
		return nil, err
	}
	for renewals := 0; ; renewals++ {
		resp, err := b.base.RoundTrip(withToken(req, token))
		if err != nil {
			return nil, err
		}
		d, refused := demandIn(resp)
		if !refused {
			return resp, nil
		}
		_ = resp.Body.Close() // it is not read, as it may quote the token
		if resp.StatusCode == http.StatusForbidden {
			return nil, b.needsLogin(req.Context(), token, d, b.scopeError(d.StepUp))
		}
		if renewals == maxRenewals || req.Method != http.MethodPost && b.onlyPosts.Load() {
			err := &LoginError{b.refresher.account.key, "the server refuses even a new token"}
			if req.Method != http.MethodPost {
				b.onlyPosts.Store(true)
				return nil, err
			}
			return nil, b.needsLogin(req.Context(), token, d, err)
		}
		renewed, err := b.refresher.renew(req.Context(), token)
		if err != nil {
			return nil, b.needsLogin(req.Context(), token, d, b.orWrongKey(d, err))
		}
		if req, err = rewound(req); err != nil {
			return nil, err
		}
		token = renewed
	}
}

// sendWithoutLogin is for an upstream that cannot have one. The format takes the status of a refusal.
func (b *bearer) sendWithoutLogin(req *http.Request, format string) (*http.Response, error) {
	resp, err := b.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if _, refused := demandIn(resp); !refused {
		return resp, nil
	}
	_ = resp.Body.Close()
	return nil, &TokenError{fmt.Sprintf(format, resp.StatusCode)}
}

// orWrongKey names the other likely cause of a 401 that points to no login, where the profile may give the server a key.
func (b *bearer) orWrongKey(d demand, cause error) error {
	needed, ok := errors.AsType[*LoginError](cause)
	if ok && needed.Reason == "" && d.MetadataURL == "" && (len(b.remote.Headers) > 0 || hasReference(b.remote)) {
		return &LoginError{needed.Upstream, "it needs a login, unless a key in its `headers` or `url` is wrong"}
	}
	return cause
}

func (b *bearer) scopeError(wanted []string) error {
	a := b.refresher.account
	now, _ := a.read() // it only chooses the wording
	names := strings.Join(wanted, " ")
	switch {
	case len(wanted) == 0:
		return &LoginError{a.key, "the server wants more scope, and does not say which; add it to `oauth.scopes`"}
	case containsAll(now.Scopes, wanted):
		return &LoginError{a.key, fmt.Sprintf("the server wants the scope %.200q, which the last login asked for in vain; check that your account may have it", names)}
	}
	return &LoginError{a.key, fmt.Sprintf("the server wants the scope %.200q", names)}
}

// needsLogin returns cause. If that is a *LoginError, it first stores the demand, unless a login has come since the token was sent.
func (b *bearer) needsLogin(ctx context.Context, sent string, d demand, cause error) error {
	if !isLoginError(cause) {
		return cause
	}
	a := b.refresher.account
	// The caller learns of the demand even if it cannot be stored.
	if unlock, err := a.lock(ctx); err == nil {
		defer unlock()
		now, _ := a.reread()
		if token := b.refresher.tokensOf(now).Access; token == "" || token == sent || len(d.StepUp) > 0 {
			_ = a.recordDemand(b.remote, d)
		}
	}
	return cause
}

func withToken(req *http.Request, token string) *http.Request {
	if token == "" {
		return req
	}
	sent := *req
	sent.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(sent.Header, req.Header)
	sent.Header["Authorization"] = []string{"Bearer " + token}
	return &sent
}

// rewound returns the request with its body unread.
func rewound(req *http.Request) (_ *http.Request, err error) {
	if req.Body == nil || req.Body == http.NoBody {
		return req, nil
	}
	if req.GetBody == nil {
		return nil, &TokenError{"the token had expired, and has been refreshed; try again"}
	}
	again := *req
	again.Body, err = req.GetBody()
	return &again, err
}
