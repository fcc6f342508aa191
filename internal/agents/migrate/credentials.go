package migrate

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice/internal/agents/config"
	"sluice/internal/known"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/textedit"
)

// Credential is one that has been taken out of a remote server's fields.
type Credential struct {
	// Place says where it stood, as in "header Authorization".
	Place  string
	Secret string
	value  string
	// written is its text in the URL, if it stood there, and part is the stand-in's suffix for that part of a URL.
	written, part string
}

// Credentials gives secrets their names, and stores the new ones together with the files that refer to them.
type Credentials struct {
	store *secret.Store
	namer *secretNamer
	// byOrigin names the secrets that are sent to each server, so that one token gets one name.
	byOrigin map[string][]string
	unstored map[string]string
}

// OpenCredentials reads the store for a change to a profile, which may be nil.
func OpenCredentials(store *secret.Store, p *profile.Profile) (*Credentials, error) {
	if p == nil {
		p = &profile.Profile{}
	}
	namer, err := newSecretNamer(store, p)
	c := &Credentials{store: store, namer: namer, byOrigin: map[string][]string{}, unstored: map[string]string{}}
	for _, u := range p.Upstreams {
		if u.Remote != nil {
			c.byOrigin[u.Remote.Origin()] = append(c.byOrigin[u.Remote.Origin()], u.Secrets()...)
		}
	}
	return c, err
}

// Extract replaces the credentials in r with references to secrets, which are named after key.
// A user and password in the URL become the header that HTTP clients make of them.
func (c *Credentials) Extract(key string, r *profile.Remote) (found []Credential) {
	r.Headers = slices.Clone(r.Headers)
	user, userHeader := moveUserToHeader(r)
	origin := r.Origin()
	store := func(label string, f Credential) string {
		i := slices.IndexFunc(c.byOrigin[origin], func(name string) bool { have, _ := c.namer.value(name); return have == f.value })
		if i < 0 {
			name := c.namer.name(config.Var{Name: config.UpperName(key, label), Value: f.value})
			i, c.byOrigin[origin] = len(c.byOrigin[origin]), append(c.byOrigin[origin], name)
		}
		f.Secret = c.byOrigin[origin][i]
		found = append(found, f)
		return profile.SecretReference(f.Secret)
	}
	r.URL = replaceInURL(r.URL, func(parameter, written, value string) string {
		if !isURLCredential(parameter, value) {
			return written
		}
		f := Credential{Place: "the URL", value: value, written: written, part: asInQuery}
		if parameter == inPath {
			f.part = asInPath
		}
		return store("key", f)
	})
	for i, h := range r.Headers {
		label := strings.TrimPrefix(strings.ToLower(h.Name), "x-")
		if label == "authorization" {
			label = "token"
		}
		r.Headers[i].Value = replaceLiterals(h.Value, func(text string) string {
			scheme := authScheme().FindString(text)
			value := text[len(scheme):]
			// What stands between references is mostly punctuation.
			if text != h.Value && len(value) < distinctLength || scheme == "" && !isCredential(&config.Server{}, config.Var{Name: h.Name, Value: value}) {
				return text
			}
			f := Credential{Place: "header " + h.Name, value: value}
			if h == userHeader {
				f.written, f.part = user, asUser
			}
			return scheme + store(label, f)
		})
	}
	r.OAuth.ClientSecret = replaceLiterals(r.OAuth.ClientSecret, func(text string) string {
		return store("client secret", Credential{Place: "oauth.client_secret", value: text})
	})
	return found
}

// Keep has Commit store those of the credentials that the store lacks.
func (c *Credentials) Keep(found ...Credential) error {
	for _, f := range found {
		if !c.namer.stored.Has(f.Secret) {
			if err := profile.CheckSecretValue(f.value); err != nil {
				return fmt.Errorf("the credential for secret %s cannot be stored: %w", f.Secret, err)
			}
			c.unstored[f.Secret] = f.value
		}
	}
	return c.namer.err
}

// Stores reports whether Commit will store a secret. It is false for nil.
func (c *Credentials) Stores(name string) bool { return c != nil && c.unstored[name] != "" }

// Commit stores the secrets and then calls write, so that no file refers to one that is not there. It
// takes them back if no file has changed. If it has made the store, it returns that store's protection.
// On a nil receiver it only calls write.
func (c *Credentials) Commit(write func() error) (made secret.Protection, err error) {
	if c == nil || len(c.unstored) == 0 {
		return "", write()
	}
	if made, err = c.store.Set(c.unstored); err != nil {
		return made, err
	}
	if err = write(); err != nil && !errors.Is(err, textedit.ErrHalfDone) {
		err = errors.Join(err, c.store.Remove(slices.Collect(maps.Keys(c.unstored))...))
	}
	return made, err
}

var (
	authScheme = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?i:bearer|basic|token) +`) })
	reference  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[\w.:-]+\}`) })
)

// replaceLiterals replaces each stretch of text that lies between references.
func replaceLiterals(text string, replace func(string) string) (result string) {
	done := 0
	for _, at := range append(reference().FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		if at[0] > done {
			result += replace(text[done:at[0]])
		}
		result, done = result+text[at[0]:at[1]], at[1]
	}
	return result
}

// HasCredential reports whether a server is sent a token or a key, and so presumably needs no login.
func HasCredential(r *profile.Remote) bool {
	return strings.Contains(r.URL, "${") || slices.ContainsFunc(r.Headers, func(h profile.Var) bool {
		return secretPatterns().name.MatchString(h.Name) || strings.Contains(h.Value, "${secret:")
	})
}

// LoginObstacle says why `sluice login` is known to fail for a server that needs it, or returns "".
func LoginObstacle(r *profile.Remote) string {
	switch admits := known.Admits(r.Origin()); {
	case HasCredential(r):
	case admits == known.ListedClients:
		return "its server admits only the clients that it lists, and Sluice is not one"
	case admits == known.RegisteredClients && r.OAuth.ClientID == "":
		return "its server registers no new clients, so Sluice would need a token in a header, or an OAuth client of your own"
	}
	return ""
}
