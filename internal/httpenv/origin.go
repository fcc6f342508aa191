package httpenv

import (
	"cmp"
	"net/url"
	"strings"

	"sluice/internal/profile"
)

// Confidential reports whether a credential may be sent to a URL.
func Confidential(u *url.URL) bool { return u.Scheme == "https" || profile.IsLoopback(u.Hostname()) }

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && portOf(a) == portOf(b)
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
