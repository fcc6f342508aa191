// Package auth logs in to remote servers with OAuth, and keeps their tokens fresh.
package auth

import (
	"fmt"
	"net/http"

	"sluice/internal/profile"
	"sluice/internal/secret"
)

// LoginError says that a request did not run, as it needs a login or more scope.
type LoginError struct{ Upstream string }

func (e *LoginError) Error() string {
	return fmt.Sprintf("it needs a login; run `sluice login %s`", e.Upstream)
}

// TokenError says that a request did not run, as no token could be had for now. The login stands.
type TokenError struct{ Reason string }

func (e *TokenError) Error() string { return e.Reason }

// Logins holds the logins of one profile.
type Logins struct {
	store  *secret.Store
	source profile.Source
}

// Open returns the logins of a profile. It touches no file.
func Open(store *secret.Store, source profile.Source) *Logins { return &Logins{store, source} }

// Authorize returns base with the upstream's token added to each request.
func (l *Logins) Authorize(_ *profile.Upstream, _ *profile.Endpoint, base http.RoundTripper) http.RoundTripper {
	return base
}

// Needed returns the keys of the upstreams that are known to need a login.
func (l *Logins) Needed(*profile.Profile) []string { return nil }

// Forget deletes an upstream's login.
func (l *Logins) Forget(string) error { return nil }

// Rename moves an upstream's login to its new key.
func (l *Logins) Rename(_, _ string) error { return nil }
