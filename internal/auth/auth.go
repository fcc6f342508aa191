// Package auth logs in to remote servers with OAuth, and keeps their tokens fresh.
// Only Login involves the user. Everything else either works unattended or fails with a LoginError.
package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/sys/privfile"
)

// LoginError says that a request did not run, as it needs a login or more scope.
type LoginError struct {
	Upstream string
	// Reason is empty if there is simply no login.
	Reason string
}

func (e *LoginError) Error() string {
	return fmt.Sprintf("%s; run `sluice login %s`", cmp.Or(e.Reason, "it needs a login"), e.Upstream)
}

// TokenError says that a request did not run for want of a credential, and that a login would not help.
type TokenError struct{ Reason string }

func (e *TokenError) Error() string { return e.Reason }

// Logins holds the logins of one profile. Any number of goroutines and processes may use them at once.
type Logins struct {
	store     *secret.Store
	source    profile.Source
	accounts  sync.Map // by upstream's key
	refreshes refreshes
}

// Open returns the logins of a profile. It touches no file.
func Open(store *secret.Store, source profile.Source) *Logins {
	return &Logins{store: store, source: source}
}

func (l *Logins) account(key string) *account {
	a, ok := l.accounts.Load(key)
	if !ok {
		base := filepath.Join(filepath.Dir(l.store.Path), "logins", digest(l.source.Real+"\x00"+key))
		a, _ = l.accounts.LoadOrStore(key, &account{key: key, base: base, file: l.store.File(base + loginSuffix), patience: storePatience})
	}
	return a.(*account)
}

// Authorize returns base with the upstream's token added to each request. A request that gets 401 is
// sent again after a refresh, for which it needs GetBody. It fails with a *LoginError or a *TokenError in
// place of any 401, and of a 403 that asks for more scope. If base has a method Settings, refreshes go by those.
func (l *Logins) Authorize(u *profile.Upstream, e *profile.Endpoint, base http.RoundTripper) http.RoundTripper {
	server, err := url.Parse(e.URL)
	if err != nil {
		return base // no request can be made for it
	}
	var network httpenv.Settings
	if caller, ok := base.(interface{ Settings() httpenv.Settings }); ok {
		network = caller.Settings()
	}
	return &bearer{
		base: base, server: server, remote: u.Remote, ownHeader: hasAuthorization(e.Headers),
		refresher: refresher{account: l.account(u.Key), urlDigest: digest(e.URL), oauth: e.OAuth, network: network, running: &l.refreshes},
	}
}

func hasAuthorization(headers []profile.Var) bool {
	return slices.ContainsFunc(headers, func(h profile.Var) bool { return strings.EqualFold(h.Name, "Authorization") })
}

// Needed returns the keys of the upstreams that are known to need a login. It asks no server and no keychain.
func (l *Logins) Needed(p *profile.Profile) (keys []string) {
	for _, u := range p.Upstreams {
		if u.Remote == nil || u.Disabled || hasAuthorization(u.Remote.Headers) {
			continue
		}
		if _, found := l.account(u.Key).demand(u.Remote); found {
			keys = append(keys, u.Key)
		}
	}
	return keys
}

// Problems words what Needed returns, for `status`.
func (l *Logins) Problems(p *profile.Profile) (problems []string) {
	for _, key := range l.Needed(p) {
		problems = append(problems, fmt.Sprintf("upstream %s needs a login; run `sluice login %[1]s`", key))
	}
	return problems
}

// Has reports whether anything is stored for an upstream's login, usable or not.
func (l *Logins) Has(key string) bool {
	_, err := os.Lstat(l.account(key).file.Path)
	return err == nil
}

// Outcome is what a logout did.
type Outcome struct {
	// LoggedIn is false if there was nothing to forget.
	LoggedIn bool
	// NotRevoked says why the tokens may still be valid.
	NotRevoked error
}

// Logout forgets an upstream's login and then revokes it, whatever its URL is now.
func (l *Logins) Logout(ctx context.Context, u *profile.Upstream, network httpenv.Settings) (Outcome, error) {
	a := l.account(u.Key)
	outcome, err := a.logout(ctx, network)
	if err == nil && outcome.LoggedIn && u.Remote != nil {
		err = a.recordDemand(u.Remote, demand{})
	}
	return outcome, err
}

// Forget deletes the login of an upstream that is being removed, and revokes it if its server answers soon.
func (l *Logins) Forget(key string) error {
	_, err := l.account(key).logout(context.Background(), httpenv.From(os.Environ()))
	return err
}

// Rename moves an upstream's login to its new key. It needs no keychain.
func (l *Logins) Rename(from, to string) error {
	old, renamed := l.account(from), l.account(to)
	if old == renamed {
		return nil
	}
	// An upstream that was deleted from the profile by hand may have left a login under the new key.
	if err := l.Forget(to); err != nil || !old.exists() {
		return err
	}
	unlock, err := old.lock(context.Background())
	if err != nil {
		return err
	}
	defer unlock()
	for _, suffix := range []string{loginSuffix, demandSuffix} {
		if moveErr := os.Rename(old.base+suffix, renamed.base+suffix); !privfile.Absent(moveErr) {
			err = errors.Join(err, moveErr)
		}
	}
	return err
}

// closePatience is how long Close waits for a token endpoint.
const closePatience = 8 * time.Second

// Close lets the refreshes that have been sent finish, and allows no more. A process
// that ended during one would lose the rotated token, and so the login.
func (l *Logins) Close() {
	l.refreshes.close(closePatience)
	for _, a := range l.accounts.Range {
		a.(*account).saveUnsaved()
	}
}
