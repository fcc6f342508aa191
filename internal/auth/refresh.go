package auth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
)

// refreshes are those under way in this process.
type refreshes struct {
	shared singleflight.Group
	// sent is held for reading from the request to the token endpoint until its answer is stored.
	sent   sync.RWMutex
	closed bool
}

func (r *refreshes) close(patience time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.sent.Lock()
		defer r.sent.Unlock()
		r.closed = true
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// refresher gives the access tokens of one account for one URL.
type refresher struct {
	account   *account
	urlDigest string
	oauth     profile.OAuth
	network   httpenv.Settings
	running   *refreshes
}

// tokensOf returns none if the login was made for another URL.
func (r *refresher) tokensOf(l login) tokens {
	if l.URLDigest != r.urlDigest {
		return tokens{}
	}
	return l.Tokens
}

// current returns the token to send, or "" if there is no login.
func (r *refresher) current(ctx context.Context) (string, error) {
	now, err := r.account.read()
	if err != nil {
		return "", &TokenError{err.Error()}
	}
	t := r.tokensOf(now)
	if !t.due() {
		return t.Access, nil
	}
	token, err := r.renew(ctx, t.Access)
	switch {
	case isLoginError(err):
		return "", nil // the server's answer will say what a login must ask for
	case errors.As(err, new(*TokenError)) && time.Now().Before(t.Expires):
		return t.Access, nil
	}
	return token, err
}

// renew returns the token that replaces a stale one. Callers in this process share one attempt, which goes on if they leave.
func (r *refresher) renew(ctx context.Context, stale string) (string, error) {
	attempt := r.running.shared.DoChan(r.account.key+" "+r.urlDigest+" "+stale, func() (any, error) {
		token, err := r.renewLocked(stale)
		if err != nil && !isLoginError(err) {
			err = &TokenError{fmt.Sprintf("cannot refresh the token: %v; the login is kept, so try again later", err)}
		}
		return token, err
	})
	select {
	case result := <-attempt:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// renewLocked takes the lock and then reads the login again, so that of all processes only the first refreshes.
func (r *refresher) renewLocked(stale string) (string, error) {
	a := r.account
	if stale == "" && !a.exists() {
		return "", &LoginError{Upstream: a.key}
	}
	unlock, err := a.lock(context.Background())
	if err != nil {
		return "", err
	}
	defer unlock()
	now, err := a.reread()
	if err != nil {
		return "", err
	}
	switch t := r.tokensOf(now); {
	case t.Access == "" && now.Tokens.Access != "":
		return "", &LoginError{a.key, "its URL has changed since the login"}
	case t.Access == "" && now.Issuer != "":
		return "", &LoginError{a.key, "its login has expired or been revoked"}
	case t.Access == "":
		return "", &LoginError{Upstream: a.key}
	case t.Access != stale:
		return t.Access, nil
	case t.Refresh == "":
		return "", &LoginError{a.key, "its login has expired or been revoked"}
	}
	return r.refresh(now)
}

// refresh returns a new token only once it is stored. The caller holds the lock.
func (r *refresher) refresh(old login) (string, error) {
	r.running.sent.RLock()
	defer r.running.sent.RUnlock()
	if r.running.closed {
		return "", errors.New("this process is stopping")
	}
	a := r.account
	pending := a.unsaved.Load()
	if pending != nil && pending.replaces == old.Tokens.Refresh {
		if err := a.write(pending.login); err != nil {
			return "", err
		}
	} else {
		// Writing the login as it is shows that its successor can be stored, before the token is spent.
		if err := a.write(old); err != nil {
			return "", err
		}
		renewed, err := r.request(old)
		if err != nil {
			return "", err
		}
		pending = &unsavedLogin{old.Tokens.Refresh, renewed}
		if err := a.writeRotated(renewed); err != nil {
			a.unsaved.Store(pending)
			return "", err
		}
	}
	a.unsaved.Store(nil)
	// A refresh that works disproves an earlier 401, but not a want of scope.
	if stored, found := a.storedDemand(); found && len(stored.Demand.StepUp) == 0 {
		_ = a.clearDemand() // it only misleads `status`
	}
	return pending.login.Tokens.Access, nil
}

// request asks the token endpoint, and drops the stored tokens if it says that they are void.
func (r *refresher) request(l login) (login, error) {
	if l.Client.ID == r.oauth.ClientID {
		l.Client = l.Client.withSecret(r.oauth.ClientSecret) // the profile's may have been rotated
	}
	renewed, err := requestTokens(context.Background(), r.network, l, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Tokens.Refresh}})
	refusal, refused := errors.AsType[*refusal](err)
	if !refused || refusal.temporary() {
		l.Tokens = renewed
		return l, err
	}
	l.Client.Redirect = "" // the server may have forgotten the client too, so the next login registers again
	if refusal.code == "invalid_grant" {
		l.Tokens = tokens{}
	}
	_ = r.account.write(l) // otherwise the next call is refused in the same way
	return l, &LoginError{r.account.key, fmt.Sprintf("its login cannot be refreshed, as %v", refusal)}
}

func isLoginError(err error) bool { return errors.As(err, new(*LoginError)) }
