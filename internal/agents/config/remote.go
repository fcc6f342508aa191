package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/profile"
	"sluice/internal/textedit"
)

// Remote is a remote server as an entry describes it, with its variables written as the profile's ${NAME}.
type Remote struct {
	profile.Remote
	// NoLogin is set if the entry turns OAuth off.
	NoLogin bool
	// Ignored names the tools that mcp-remote hides.
	Ignored []string

	entry *Server
	// fields names those that go when the entry runs a command instead.
	fields []string
	variables
}

// remoteReader fills in a Remote, and keeps the first reason why the profile cannot stand in for the entry.
type remoteReader struct {
	*Remote
	reason string
}

// refuse takes a reason, which must quote no value.
func (r *remoteReader) refuse(format string, args ...any) {
	r.reason = cmp.Or(r.reason, fmt.Sprintf(format, args...))
}

// Remote reads an entry that has a URL or runs mcp-remote. It returns nil for any other, and
// nil with a reason if the profile has no way to say the same.
func (s *Server) Remote() (_ *Remote, reason string) {
	r := &remoteReader{Remote: &Remote{entry: s}}
	if args, wraps := wrapperArguments(s.Argv); wraps {
		r.readWrapper(args)
	} else if s.URL() != "" {
		r.readFields()
	} else {
		return nil, ""
	}
	if lacking := r.lacking(); len(lacking) > 0 && !s.Client.CanHandOn() {
		r.refuse("it needs %s, which the agent would keep from Sluice", strings.Join(lacking, ", "))
	}
	// Pieces that are harmless alone must not add up to a way into the user's store.
	if (&profile.Upstream{Remote: &r.Remote.Remote}).Secrets() != nil {
		r.refuse("it holds text that the profile would take for a reference to a secret")
	}
	if r.reason != "" {
		return nil, r.reason
	}
	slices.SortFunc(r.Headers, func(a, b profile.Var) int { return strings.Compare(a.Name, b.Name) })
	return r.Remote, ""
}

func (r *remoteReader) readFields() {
	s := r.entry
	launch, known := s.launch(), remoteFields(s.Client)
	kind := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(launch.Get("type").Scalar()))
	if !slices.Contains([]string{"", "http", "streamablehttp", "sse", "remote"}, kind) {
		r.refuse("its type is neither HTTP nor SSE")
	}
	if launch.Get(s.Client.shape().commandField()).Present() {
		r.refuse("it has both a command and a URL")
	}
	r.URL = r.text("url", launch.Get(s.urlField()))
	for _, m := range launch.Members {
		switch {
		case m.Name == s.urlField() || m.Name == "url" || m.Name == "httpUrl":
		case slices.ContainsFunc(known, func(f remoteField) bool { return strings.HasPrefix(f.path+".", m.Name+".") }):
			r.readField(m.Name, m.Value, known)
		default:
			continue
		}
		if r.fields = append(r.fields, m.Name); usesAnchor(m.Value) {
			r.refuse("it shares text with other entries through a YAML anchor")
		}
	}
	for _, m := range slices.Concat(s.Entry.Members, launch.Members) {
		if !slices.Contains(r.fields, m.Name) && m.Value.Present() && concernsConnection(m.Name) {
			r.refuse("the profile has no equivalent of its %q", m.Name)
		}
	}
}

// concernsConnection tells a field that the agent would ignore beside a command, such as
// headersHelper or client_cert, from a filter, switch or timeout that it goes on applying.
func concernsConnection(field string) bool {
	field = strings.ToLower(field)
	return slices.ContainsFunc([]string{
		"auth", "header", "bearer", "secret", "credential", "cert", "ssl", "tls", "proxy", "oidc", "socket",
		"audience", "account", "client", "scope", "redirect", "callback", "apikey", "api_key",
	}, func(word string) bool { return strings.Contains(field, word) })
}

func (r *remoteReader) readField(path string, v *textedit.Value, known []remoteField) {
	i := slices.IndexFunc(known, func(f remoteField) bool { return f.path == path })
	hasMembers := slices.ContainsFunc(known, func(f remoteField) bool { return strings.HasPrefix(f.path, path+".") })
	switch {
	case !v.Present():
	case v.Repeated != nil:
		r.refuse("a name appears twice in its %q", path)
	case hasMembers && v.Kind == textedit.Object:
		for _, m := range v.Members {
			r.readField(path+"."+m.Name, m.Value, known)
		}
	case i < 0 || !r.take(known[i], v):
		r.refuse("the profile has no equivalent of its %q", path)
	}
}

// take reports whether the profile can say what the field says.
func (r *remoteReader) take(f remoteField, v *textedit.Value) bool {
	switch f.meaning {
	case headerTable:
		for _, m := range v.Members {
			r.setHeader(m.Name, r.text(m.Name, m.Value))
		}
		return v.Kind == textedit.Object
	case variableHeaderTable:
		for _, m := range v.Members {
			r.setHeader(m.Name, r.reference(m.Value.Scalar()))
		}
		return v.Kind == textedit.Object
	case bearerVariable:
		r.setHeader("Authorization", "Bearer "+r.reference(v.Scalar()))
	case clientID:
		r.OAuth.ClientID = r.text("client_id", v)
	case clientSecret:
		r.OAuth.ClientSecret = r.text("client_secret", v)
	case clientMetadataURL:
		r.OAuth.ClientMetadataURL = v.Scalar()
	case scopeList:
		for _, item := range slices.Concat(v.Items, []*textedit.Value{v}) {
			r.OAuth.Scopes = append(r.OAuth.Scopes, strings.Fields(item.Scalar())...)
		}
		return !slices.ContainsFunc(r.OAuth.Scopes, r.entry.Client.Expands)
	case callbackPort:
		return r.setPort(v.Scalar())
	case redirectURI:
		u, err := url.Parse("http://" + strings.TrimPrefix(v.Scalar(), "http://"))
		return err == nil && profile.IsLoopback(u.Hostname()) && r.setPort(cmp.Or(u.Port(), "0"))
	case resourceURL:
		return r.isOwnURL(v.Scalar())
	case usual, noLogin:
		r.NoLogin = r.NoLogin || f.meaning == noLogin
		return slices.Contains(strings.Fields(f.values), v.Scalar())
	}
	return true
}

func (r *remoteReader) isOwnURL(resource string) bool {
	return strings.TrimSuffix(resource, "/") == strings.TrimSuffix(r.URL, "/")
}

func (r *remoteReader) setPort(text string) (ok bool) {
	port, err := strconv.Atoi(text)
	r.OAuth.CallbackPort = cmp.Or(port, r.OAuth.CallbackPort)
	return err == nil
}

func (r *remoteReader) setHeader(name, value string) {
	switch {
	case strings.EqualFold(name, "Content-Type") && value == "application/json": // which every client sends
	case slices.ContainsFunc(r.Headers, func(h profile.Var) bool { return strings.EqualFold(h.Name, name) }):
		r.refuse("it gives one header twice")
	default:
		r.Headers = append(r.Headers, profile.Var{Name: name, Value: strings.Trim(value, " \t")})
	}
}

// text translates the value of one of the entry's own fields.
func (r *remoteReader) text(field string, v *textedit.Value) string {
	if v.Kind != textedit.String {
		r.refuse("its URL, a header or an OAuth setting is not a string")
	}
	return r.translate(field, v.Text, remoteSyntax(r.entry.Client))
}

// hasRemoteField reports whether the entry says anything about how to reach a remote server.
func (s *Server) hasRemoteField() bool {
	return s.URL() != "" || slices.ContainsFunc(s.Entry.Fields(), func(m *textedit.Member) bool { return concernsConnection(m.Name) })
}

// Run returns the edits that make the entry run argv instead, and have the agent hand
// that command the server's variables. Filters, switches and timeouts stay.
func (r *Remote) Run(argv []string) []textedit.Edit {
	s := r.entry
	edits := slices.Concat(s.Run(argv), r.variableEdits())
	if s.URL() == "" {
		return edits
	}
	for i := range edits {
		edits[i].After = s.urlField()
	}
	if fixed := s.Client.shape().stdio; fixed != nil {
		edits = append(edits, textedit.Edit{Path: s.Field("type"), Value: textedit.Str(fixed[1])})
	} else if s.launch().Get("type") != nil {
		edits = append(edits, textedit.Edit{Path: s.Field("type"), Value: textedit.Str("stdio")})
	}
	for _, name := range r.fields {
		edits = append(edits, textedit.Edit{Path: s.Field(name)})
	}
	return edits
}

// Fields names the fields that must be put back to undo Run. For an entry with a URL those
// include all of a command's, since Codex refuses a file in which one stands beside a URL.
func (r *Remote) Fields() []string {
	shape := r.entry.Client.shape()
	fields := []string{shape.commandField(), "args"}
	if r.entry.URL() != "" || r.variableEdits() != nil {
		fields = append(fields, shape.envField(), cmp.Or(r.entry.Client.agent().env.list, "env_vars"))
	}
	if r.entry.URL() != "" {
		fields = append(fields, "type", "cwd")
	}
	return append(fields, r.fields...)
}
