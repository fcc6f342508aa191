package auth

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"sluice/internal/profile"
	"sluice/internal/sys/privfile"
)

const (
	demandVersion  = 1
	maxDemandBytes = 1 << 20
	// maxScopes bounds what a server can make a demand grow to.
	maxScopes = 200
)

// demand is a server's request for a login, from its WWW-Authenticate header. The process that meets one stores
// it, for `status` and for the next login. It holds no credential, so storing it needs no keychain.
type demand struct {
	MetadataURL string `json:"metadata_url,omitempty"`
	// Scopes came with a 401, and StepUp with a 403.
	Scopes []string `json:"scopes,omitempty"`
	StepUp []string `json:"step_up,omitempty"`
}

type storedDemand struct {
	Version int `json:"version"`
	// URLDigest is that of the URL as the profile writes it.
	URLDigest string `json:"url_digest"`
	Demand    demand `json:"demand"`
}

// demandIn reports whether a response asks for a login or for more scope, and what it says about them.
func demandIn(resp *http.Response) (d demand, found bool) {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return d, false
	}
	var params map[string]string
	// A malformed header counts as none, which leaves the well-known addresses.
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate"))
	if i := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		params = challenges[i].Params
	}
	d.MetadataURL = params["resource_metadata"]
	scopes := union(strings.Fields(params["scope"]))
	if resp.StatusCode == http.StatusUnauthorized {
		d.Scopes = scopes
		return d, true
	}
	d.StepUp = scopes
	return d, params["error"] == "insufficient_scope"
}

// union returns each scope once, in order. It leaves out those with characters that RFC 6749 does not allow.
func union(lists ...[]string) (scopes []string) {
	for _, scope := range slices.Concat(lists...) {
		valid := scope != "" && !strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
		if valid && len(scopes) < maxScopes && !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

func containsAll(set, members []string) bool {
	return !slices.ContainsFunc(members, func(member string) bool { return !slices.Contains(set, member) })
}

// and returns what both demands ask for.
func (d demand) and(newer demand) demand {
	return demand{cmp.Or(newer.MetadataURL, d.MetadataURL), union(d.Scopes, newer.Scopes), union(d.StepUp, newer.StepUp)}
}

func (a *account) storedDemand() (stored storedDemand, found bool) {
	text, err := privfile.ReadRegular(a.base+demandSuffix, maxDemandBytes)
	found = err == nil && json.Unmarshal(text, &stored) == nil && stored.Version == demandVersion
	return stored, found
}

// demand returns what the server at the upstream's present URL has asked for since the last login.
func (a *account) demand(remote *profile.Remote) (d demand, found bool) {
	if stored, found := a.storedDemand(); found && stored.URLDigest == digest(remote.URL) {
		return stored.Demand, true
	}
	return d, false
}

// recordDemand adds to the stored demand.
func (a *account) recordDemand(remote *profile.Remote, d demand) error {
	if hasReference(remote) {
		d.MetadataURL = "" // it usually repeats the path, and so would hold the secret
	}
	earlier, _ := a.demand(remote)
	text, err := json.Marshal(storedDemand{demandVersion, digest(remote.URL), earlier.and(d)})
	if old, _ := privfile.ReadRegular(a.base+demandSuffix, maxDemandBytes); err != nil || bytes.Equal(old, text) {
		return err
	}
	return privfile.Write(a.base+demandSuffix, text)
}

func (a *account) clearDemand() error { return remove(a.base + demandSuffix) }

func hasReference(remote *profile.Remote) bool { return strings.Contains(remote.URL, "${") }
