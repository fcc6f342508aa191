package migrate

import (
	"cmp"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/profile"
)

// remoteRecord is a profile.Remote in the journal's format.
type remoteRecord struct {
	URL               string            `json:"url"`
	Headers           map[string]string `json:"headers,omitempty"`
	ClientID          string            `json:"client_id,omitempty"`
	ClientSecret      string            `json:"client_secret,omitempty"`
	ClientMetadataURL string            `json:"client_metadata_url,omitempty"`
	Scopes            []string          `json:"scopes,omitempty"`
	CallbackPort      int               `json:"callback_port,omitzero"`
}

func newRemoteRecord(r profile.Remote) *remoteRecord {
	o, headers := r.OAuth, map[string]string{}
	for _, h := range r.Headers {
		headers[h.Name] = h.Value
	}
	return &remoteRecord{r.URL, headers, o.ClientID, o.ClientSecret, o.ClientMetadataURL, o.Scopes, o.CallbackPort}
}

func (r *remoteRecord) remote() *profile.Remote {
	return &profile.Remote{URL: r.URL, Headers: sorted(r.Headers), OAuth: profile.OAuth{
		ClientID: r.ClientID, ClientSecret: r.ClientSecret, ClientMetadataURL: r.ClientMetadataURL, Scopes: r.Scopes, CallbackPort: r.CallbackPort,
	}}
}

// canonical returns a copy that is equal for any spelling of the headers' names. Nil stays nil.
func canonical(r *profile.Remote) *profile.Remote {
	if r == nil {
		return nil
	}
	same, headers := *r, map[string]string{}
	for _, h := range r.Headers {
		headers[textproto.CanonicalMIMEHeaderKey(h.Name)] = h.Value
	}
	same.Headers = sorted(headers)
	return &same
}

// evaluateRemote is evaluate for an entry that has a URL or runs mcp-remote.
func evaluateRemote(v *mover, src *source, m *move) (reason string) {
	described, reason := m.Remote()
	if reason != "" {
		return reason
	}
	// No package is run any more, so a check of packages is not lost.
	if reason = v.checkRules(src, m, config.Identity{Name: m.Name, URL: m.URL()}); reason != "" {
		return reason
	}
	if o := v.objection(src, m, m.Identity()); !o.Waivable && o.Reason != "" {
		return o.Reason
	}
	remote := described.Remote
	found := v.credentials.Extract(keyOf(m.Name), &remote)
	if reason = cmp.Or(LoginObstacle(&remote), v.checkConnect(m)); reason != "" {
		return reason
	}
	want := upstream{Remote: newRemoteRecord(remote), PassEnv: sortedSet(described.Needed), Root: m.Project, DenyTools: described.Ignored}
	if want.DenyTools != nil { // an upstream's list replaces the one in `defaults`
		want.DenyTools = sortedSet(want.DenyTools, v.profile.loaded.Upstream(placeholderKey).Policy.Deny)
	}
	if m.effective, reason = v.profile.checkUpstream(want); reason != "" {
		return reason
	}
	m.want, m.remote = want, described
	m.report.MayNeedLogin = !described.NoLogin && !HasCredential(&remote)
	m.env = remoteVariables(described, found)
	return ""
}

// remoteVariables gives the secrets of a remote entry, and tells the user what becomes of its settings.
func remoteVariables(r *config.Remote, found []Credential) variables {
	vars := variables{secrets: map[string]string{}}
	for _, c := range found {
		if vars.secrets[c.Secret] = c.value; c.written != "" {
			vars.inURLs = append(vars.inURLs, standIn(c.Secret+c.part), c.written)
		}
		vars.notes = append(vars.notes, "the credential in "+c.Place+" goes to secret "+c.Secret)
	}
	if r.Needed != nil {
		vars.notes = append(vars.notes, "it takes "+strings.Join(r.Needed, ", ")+" from the agent, and fails while that is unset; a shell must export it")
	}
	if r.Ignored != nil {
		vars.notes = append(vars.notes, "its ignored tools go to deny_tools, where case counts; `sluice doctor` finds a name that matches no tool")
	}
	if r.OAuth.ClientID != "" {
		redirect := "http://127.0.0.1/callback on any port, unless you set oauth.callback_port"
		if port := r.OAuth.CallbackPort; port != 0 {
			redirect = "http://localhost:" + strconv.Itoa(port) + "/callback"
		}
		vars.notes = append(vars.notes, "its OAuth client must allow the redirect "+redirect)
	}
	if r.OAuth.ClientID != "" && r.OAuth.ClientSecret == "" {
		vars.notes = append(vars.notes, "if the agent keeps a secret for that client elsewhere, set oauth.client_secret")
	}
	return vars
}

// leadsToSluice reports whether an entry reaches this profile's HTTP port, or selects upstreams as only Sluice's URLs do.
func leadsToSluice(s *config.Server, p *profile.Profile) bool {
	addresses := []string{s.URL()}
	if config.IsWrapper(s.Argv) {
		addresses = s.Argv
	}
	return slices.ContainsFunc(addresses, func(address string) bool {
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" || !profile.IsLoopback(u.Hostname()) && u.Hostname() != "0.0.0.0" {
			return false
		}
		selects := strings.HasPrefix(u.Path+"/", "/mcp/") && (u.Query().Has("upstreams") || u.Query().Has("agent"))
		return selects || u.Port() == strconv.Itoa(p.Port) && (p.HTTP == nil || *p.HTTP)
	})
}

// showServer returns how an entry reaches its server, with secrets masked.
func showServer(s *config.Server) []string {
	if r, _ := s.Remote(); r != nil && s.URL() != "" {
		return showRemote(&r.Remote)
	} else if s.URL() != "" {
		return []string{MaskedURL(s.URL())}
	}
	return showRun(s)
}
