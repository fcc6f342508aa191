package manage

import (
	"slices"
	"strings"

	"sluice/internal/agents/migrate"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/textedit"
)

// storeCredentials replaces the credentials in r with references to secrets, which the plan's commit stores.
func storeCredentials(p *Plan, key string, r *profile.Remote) (err error) {
	if p.credentials == nil {
		if p.credentials, err = migrate.OpenCredentials(p.Store, p.Profile); err != nil {
			return err
		}
	}
	found := p.credentials.Extract(key, r)
	for _, c := range found {
		p.did("put the credential in %s in secret %s", c.Place, c.Secret)
	}
	return p.credentials.Keep(found...)
}

// withoutCredentials is storeCredentials for settings, whose values it changes. A
// user in the URL becomes a header, so it may return more settings than it gets.
func withoutCredentials(p *Plan, u *profile.Upstream, settings []edit.Setting) ([]edit.Setting, error) {
	var r profile.Remote
	if u.Remote != nil {
		r.URL = u.Remote.Origin()
	}
	var address, clientSecret *textedit.Value
	headers := map[string]*textedit.Value{}
	var collect func(path []string, v *textedit.Value)
	collect = func(path []string, v *textedit.Value) {
		for _, m := range v.Fields() {
			collect(append(slices.Clip(path), m.Name), m.Value)
		}
		switch field := strings.Join(path, "."); {
		case v == nil || v.Kind != textedit.String:
		case field == "url":
			address, r.URL = v, v.Text
		case field == "oauth.client_secret":
			clientSecret, r.OAuth.ClientSecret = v, v.Text
		case len(path) == 2 && path[0] == "headers":
			r.Headers = slices.DeleteFunc(r.Headers, func(h profile.Var) bool { return h.Name == path[1] })
			headers[path[1]], r.Headers = v, append(r.Headers, profile.Var{Name: path[1], Value: v.Text})
		}
	}
	for _, s := range settings {
		collect(s.Path, s.Value)
	}
	if address == nil && clientSecret == nil && r.Headers == nil {
		return settings, nil
	}
	if err := storeCredentials(p, u.Key, &r); err != nil {
		return nil, err
	}
	if address != nil {
		address.Text = r.URL
	}
	if clientSecret != nil {
		clientSecret.Text = r.OAuth.ClientSecret
	}
	for _, h := range r.Headers {
		if v := headers[h.Name]; v != nil {
			v.Text = h.Value
		} else {
			settings = append(settings, edit.Setting{Path: []string{"headers", h.Name}, Value: textedit.Str(h.Value)})
		}
	}
	return settings, nil
}

// leavingOrigin returns the settings that keep one server's headers and OAuth client from being sent to another.
func leavingOrigin(p *Plan, u *profile.Upstream, to string) (unset []edit.Setting) {
	if u.Remote == nil || strings.EqualFold(u.Remote.Origin(), (&profile.Remote{URL: to}).Origin()) {
		return nil
	}
	if len(u.Remote.Headers) > 0 {
		unset = append(unset, edit.Setting{Path: []string{"headers"}})
	}
	if u.Remote.OAuth.ClientID != "" {
		unset = append(unset, edit.Setting{Path: []string{"oauth"}})
	}
	for _, s := range unset {
		p.did("dropped the %s that %s had for %s", s.Path[0], u.Key, u.Remote.Origin())
	}
	return unset
}

// warnOfUnsetSecrets names those that u refers to, and that neither the store nor this plan has.
func warnOfUnsetSecrets(p *Plan, u *profile.Upstream, except []string) {
	for _, name := range u.Secrets() {
		if slices.Contains(except, name) || p.credentials.Stores(name) {
			continue
		}
		if stored, err := p.Store.Read(); err != nil {
			p.warn("%v", err)
		} else if !stored.Has(name) {
			p.warn("%v", profile.MissingSecret(name))
		}
	}
}
