package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
	"sluice/internal/secret"
)

const (
	// userPatience is how long a login waits for the browser.
	userPatience = 10 * time.Minute
	// offlineAccess is the scope with which OpenID Connect asks for a refresh token.
	offlineAccess = "offline_access"
)

// ErrNotNeeded says that the server takes requests without a login, and offers none.
var ErrNotNeeded = errors.New("the server asks for no login")

// User is the person who logs in.
type User interface {
	// Visit sends the user to an http or https link, and may return at once. The browser's redirect
	// ends the login, or else its address can be given to paste. An error from Visit ends it too.
	Visit(ctx context.Context, link string, paste func(address string) error) error
	// StoreMade says how the store is protected, if the login had to make it.
	StoreMade(secret.Protection)
}

// Login runs the authorization code flow, and stores its tokens. If it fails, an earlier login stands.
func (l *Logins) Login(ctx context.Context, u *profile.Upstream, e *profile.Endpoint, network httpenv.Settings, user User) error {
	f := &flow{account: l.account(u.Key), remote: u.Remote, endpoint: e, guard: guard{network: network}}
	if err := f.discover(ctx); err != nil {
		return err
	}
	// A keychain that is locked should be found before the user does any work.
	chosen, err := l.store.Prepare()
	if err != nil {
		return err
	}
	user.StoreMade(chosen)
	if err := f.recall(); err != nil {
		return err
	}
	f.next.Scopes = f.scopes()
	back, err := listen(e.OAuth.CallbackPort, f.former.Client.Redirect)
	if err != nil {
		return err
	}
	defer back.close()
	if f.next.Client, err = f.chooseClient(ctx, back.redirect); err != nil {
		return err
	}
	if f.next.Tokens, err = f.authorize(ctx, back, user); err != nil {
		return err
	}
	return f.save(context.WithoutCancel(ctx))
}

// flow is one login under way.
type flow struct {
	account  *account
	remote   *profile.Remote
	endpoint *profile.Endpoint
	guard    guard

	demand   demand
	resource *oauthex.ProtectedResourceMetadata
	issuer   *oauthex.AuthServerMeta
	former   login // zero unless it had the same URL and issuer
	next     login
}

// discover finds the authorization server.
func (f *flow) discover(ctx context.Context) error {
	server, err := url.Parse(f.endpoint.URL)
	switch {
	case err != nil:
		return errors.New("its `url` is not valid once the references are filled in")
	case hasAuthorization(f.endpoint.Headers):
		return errors.New("the profile gives it an Authorization header, so it needs no login; remove the header to use one")
	case !httpenv.Confidential(server):
		return errors.New("plain http carries a token only to this machine; give it an https `url`")
	}
	probed, err := probe(ctx, f.guard.network, server, f.endpoint.Headers)
	if err != nil {
		return err
	}
	f.guard.upstream = probed.zone
	stored, _ := f.account.demand(f.remote)
	f.demand = stored.and(probed.demand)
	f.resource, err = describeResource(ctx, f.guard, server, f.demand.MetadataURL)
	if errors.Is(err, errNoDocument) {
		return f.discoverAtOrigin(ctx, server, probed.status)
	} else if err != nil {
		return err
	}
	return f.chooseIssuer(ctx)
}

// discoverAtOrigin is for a server of revision 2025-03-26, which is its own authorization server. The status is the probe's.
func (f *flow) discoverAtOrigin(ctx context.Context, server *url.URL, status int) error {
	origin := originOf(f.endpoint.URL)
	f.resource = &oauthex.ProtectedResourceMetadata{Resource: origin, AuthorizationServers: []string{origin}}
	if !hasReference(f.remote) { // the link is printed, and must hold no secret
		f.resource.Resource += server.EscapedPath()
	}
	err := f.chooseIssuer(ctx)
	switch {
	case !errors.Is(err, errNoDocument):
		return err
	case status/100 == 2 || status == http.StatusBadRequest: // the probe names no session, which many servers refuse
		return cmp.Or(f.account.clearDemand(), ErrNotNeeded)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w; if the server takes an API key, put that in the upstream's `headers`", err)
	}
	return fmt.Errorf("%w, and its MCP endpoint answers HTTP %d; check the upstream's `url`", err, status)
}

// chooseIssuer takes the first of the resource's authorization servers that can be used.
func (f *flow) chooseIssuer(ctx context.Context) (first error) {
	for _, issuer := range f.resource.AuthorizationServers[:min(3, len(f.resource.AuthorizationServers))] {
		meta, err := describeIssuer(ctx, f.guard, issuer)
		if err == nil {
			f.issuer = meta
			f.next = login{
				URLDigest: digest(f.endpoint.URL), Zone: f.guard.upstream, Resource: f.resource.Resource,
				Issuer: meta.Issuer, TokenEndpoint: meta.TokenEndpoint, RevocationEndpoint: meta.RevocationEndpoint,
			}
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// recall reads what the last login leaves to this one. Nothing passes from one issuer to another.
func (f *flow) recall() error {
	old, err := f.account.read()
	switch id := f.endpoint.OAuth.ClientID; {
	case old.Issuer == f.next.Issuer && old.URLDigest == f.next.URLDigest:
		f.former = old
	case old.Issuer != f.next.Issuer && id != "" && old.Client.ID == id:
		return fmt.Errorf("its `oauth.client_id` belongs to %.200q, but the server now names %.200q; "+
			"give it a client of that one, or run `sluice logout %s` first if the client is valid there", old.Issuer, f.next.Issuer, f.account.key)
	}
	return err
}

// scopes follows the specification's order, and keeps what the former login had so that a step up loses nothing.
func (f *flow) scopes() []string {
	scopes, kept := f.endpoint.OAuth.Scopes, f.former.Scopes
	switch {
	case len(scopes) > 0 && len(f.demand.StepUp) == 0:
		kept = nil // the user may have narrowed them
	case len(scopes) > 0:
	case len(f.demand.Scopes) > 0:
		scopes = f.demand.Scopes
	default:
		scopes = f.resource.ScopesSupported
	}
	scopes = union(kept, scopes, f.demand.StepUp)
	// Alone, it would replace the server's default scopes.
	if len(scopes) > 0 && slices.Contains(f.issuer.ScopesSupported, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	return scopes
}

func (f *flow) chooseClient(ctx context.Context, redirect string) (client, error) {
	if c, found := configuredClient(f.endpoint.OAuth, f.issuer); found {
		return c, nil
	}
	c := f.former.Client
	if c.Redirect != redirect || !containsAll(f.former.Scopes, f.next.Scopes) || !c.Expires.IsZero() && time.Until(c.Expires) < 24*time.Hour {
		return register(ctx, f.guard, f.issuer, redirect, f.next.Scopes)
	}
	// A server that has forgotten the client tells only the browser. So unless this login succeeds, the next registers again.
	return c, f.account.update(ctx, func(l login) login {
		l.Client.Redirect = ""
		return l
	})
}

// authorize sends the user to the login page, and exchanges the code that comes back.
func (f *flow) authorize(ctx context.Context, back *callback, user User) (tokens, error) {
	verifier := oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", f.next.Resource)}
	if slices.Contains(f.next.Scopes, offlineAccess) { // OpenID Connect ignores that scope without this
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	config := oauth2.Config{
		ClientID: f.next.Client.ID, Endpoint: oauth2.Endpoint{AuthURL: f.issuer.AuthorizationEndpoint}, RedirectURL: back.redirect, Scopes: f.next.Scopes,
	}
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if err := user.Visit(waiting, config.AuthCodeURL(back.state, options...), back.paste); err != nil {
			cancel(err)
		}
	}()
	var answer url.Values
	select {
	case answer = <-back.answers:
	case <-waiting.Done():
		return tokens{}, context.Cause(waiting)
	case <-time.After(userPatience):
		return tokens{}, fmt.Errorf("the browser did not come back within %v", userPatience)
	}
	if err := f.checkAnswer(answer); err != nil {
		return tokens{}, err
	}
	t, err := requestTokens(ctx, f.guard.network, f.next, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {back.redirect},
	})
	if err != nil {
		return t, fmt.Errorf("no token was given for the login: %w", err)
	}
	return t, nil
}

// checkAnswer applies RFC 9207 first, since not even an error may be believed from the wrong server.
func (f *flow) checkAnswer(answer url.Values) error {
	switch code := answer.Get("error"); {
	case answer.Has("iss") && answer.Get("iss") != f.issuer.Issuer:
		return fmt.Errorf("the answer comes from %.200q, not from %.200q, so it is refused", answer.Get("iss"), f.issuer.Issuer)
	case !answer.Has("iss") && f.issuer.AuthorizationResponseIssParameterSupported:
		return fmt.Errorf("the answer lacks the `iss` that %.200q promises, so it is refused", f.issuer.Issuer)
	case code == "invalid_scope":
		return fmt.Errorf("the scopes %.300q were refused; name the right ones in `oauth.scopes`, or run `sluice logout %s` to drop those that calls have added",
			f.next.Scopes, f.account.key)
	case code != "" && answer.Has("error_description"):
		return fmt.Errorf("the login was refused: %.100q, %.300q", code, answer.Get("error_description"))
	case code != "":
		return fmt.Errorf("the login was refused: %.100q", code)
	case answer.Get("code") == "":
		return errors.New("the answer holds no code")
	}
	return nil
}

// save stores the new login, and revokes the one that it replaces.
func (f *flow) save(ctx context.Context) error {
	var old login
	err := f.account.update(ctx, func(l login) login {
		old = l
		return f.next
	})
	if err != nil {
		return err
	}
	// With the same client, a server may revoke the new tokens along with the old.
	if old.Tokens.Access != "" && (old.Issuer != f.next.Issuer || old.Client.ID != f.next.Client.ID) {
		_ = revoke(ctx, f.guard.network, old) // nobody has those tokens any more
	}
	return f.account.clearDemand()
}
