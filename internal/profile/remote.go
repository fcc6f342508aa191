package profile

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Remote is a server that is reached over HTTP, as the profile writes it.
type Remote struct {
	// URL may hold references in its path and query, but not in its host.
	URL     string
	Headers []Var // sorted by name; values may hold references
	OAuth   OAuth
}

// OAuth is an upstream's `oauth`. Each field is optional.
type OAuth struct {
	// ClientID and ClientSecret may hold references.
	ClientID, ClientSecret string
	ClientMetadataURL      string
	Scopes                 []string
	CallbackPort           int
}

// Endpoint is a Remote with its references filled in.
type Endpoint Remote

// IsLoopback reports whether a URL's host name stands for this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.Unmap().IsLoopback()
}

// Origin returns the scheme and host. Unlike the rest of a URL, they hold no credential.
func (r *Remote) Origin() string {
	scheme, rest, _ := strings.Cut(r.URL, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + "://" + rest
}

// texts returns the values that may hold references.
func (r *Remote) texts() []string {
	texts := []string{r.URL, r.OAuth.ClientID, r.OAuth.ClientSecret}
	for _, header := range r.Headers {
		texts = append(texts, header.Value)
	}
	return texts
}

// Resolve fills in the references. One that is not set gives a *MissingVariableError.
func (r *Remote) Resolve(resolve func(reference string) (string, bool)) (*Endpoint, error) {
	var first error
	fill := func(text string, escape func(string) string) string {
		filled, err := expand(text, func(reference string) (string, bool) {
			value, ok := resolve(reference)
			return escape(value), ok
		})
		if first == nil {
			first = err
		}
		return filled
	}
	e := Endpoint(*r)
	path, query, hasQuery := strings.Cut(r.URL, "?")
	if e.URL = fill(path, url.PathEscape); hasQuery {
		e.URL += "?" + fill(query, url.QueryEscape)
	}
	e.OAuth.ClientID, e.OAuth.ClientSecret = fill(r.OAuth.ClientID, strings.Clone), fill(r.OAuth.ClientSecret, strings.Clone)
	e.Headers = slices.Clone(r.Headers)
	for i, header := range e.Headers {
		if e.Headers[i].Value = fill(header.Value, strings.Clone); first == nil && !headerValue(e.Headers[i].Value) {
			first = fmt.Errorf("the value of header %s would hold a line break or another control character; correct the variable or secret that it names", header.Name)
		}
	}
	if first != nil {
		return nil, first
	}
	return &e, nil
}

func headerValue(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// remoteLaunch is Launch for a remote upstream. Its identity is what it is sent, so callers in any directory are alike.
func remoteLaunch(u *Upstream, caller *Context, broker Context, secrets Secrets) (*Launch, error) {
	resolve := secrets.Resolver(caller, broker)
	endpoint, err := u.Remote.Resolve(resolve)
	if err != nil {
		return nil, fmt.Errorf("upstream %s: %w", u.Key, err)
	}
	l := &Launch{Remote: endpoint, Args: []string{u.Remote.URL}, Secrets: secrets, Named: slices.Clone(endpoint.Headers)}
	for _, reference := range u.allReferences() {
		value, _ := resolve(reference)
		l.Named = append(l.Named, Var{reference, value})
	}
	if l.CallerEnv = broker.Env; caller != nil {
		l.CallerEnv = caller.Env
	}
	l.Env = slices.DeleteFunc(BaseEnvironment(l.CallerEnv), func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	l.Portable = digest(nil).list(l.Args).vars(l.Named).sum()
	l.Identity = digest(l.Portable[:]).text("").sum()
	return l, nil
}
