package profile

import (
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/textedit"
)

// remoteFields belong to one remote upstream. As defaults they would send one server's credentials to another.
var remoteFields = []string{"url", "headers", "oauth"}

// processFields describe a process. A remote upstream may not have them, and ignores them in `defaults`.
var processFields = []string{
	"command", "args", "transport", "cwd", "env", "pass_cwd", "pass_args", "inputs", "execution", "wsl_path_arguments", "launcher",
}

// KindFields returns the fields that do not carry over from a command to a remote server, or back.
func KindFields() []string { return slices.Concat(processFields, remoteFields, []string{"pass_env"}) }

// malformedReference is the problem of a text that is not wellFormed.
const malformedReference = "${ must start a reference of the form ${NAME} or ${secret:NAME}"

// remote decodes an entry that has a `url`.
func (e entry) remote() *Remote {
	for _, name := range processFields {
		if v := e.own.field(name); v.set() {
			v.fail("is for a server that runs as a command, and this one has a `url`; remove one of the two")
		}
	}
	if v := e.own.field("pass_env"); slices.Contains(passedNames(v), "*") {
		v.fail(`a remote server gets no environment; in place of "*", name the variables in its headers that callers bring`)
	}
	address := e.own.field("url")
	r := &Remote{URL: address.text(), Headers: headers(e.own.field("headers")), OAuth: oauth(e.own.field("oauth"))}
	parsed := serverURL(address, r)
	if parsed != nil && parsed.Scheme == "http" && !IsLoopback(parsed.Hostname()) && (len(r.Headers) > 0 || e.own.field("oauth").set() || holdsReference(r.URL)) {
		address.fail("plain http would show the headers or credentials to the network, so it carries them only to this machine; use https")
	}
	return r
}

// serverURL returns nil if the URL is faulty. Its messages do not quote it, as it may hold a key.
func serverURL(v value, r *Remote) *url.URL {
	plain, _ := expand(r.URL, func(string) (string, bool) { return "x", true })
	parsed, err := url.Parse(plain)
	switch {
	case v.Kind >= textedit.Array: // already reported
	case !wellFormed(r.URL):
		v.fail(malformedReference)
	case strings.HasPrefix(r.URL, "${") || holdsReference(r.Origin()):
		v.fail("a reference may stand in the path or the query, but the scheme and the host must be written out")
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || strings.ContainsFunc(r.URL, unicode.IsSpace):
		v.fail("must be an http or https URL without spaces, such as https://mcp.example.com/mcp")
	case parsed.User != nil:
		v.fail("must not hold a user or password; send them in an Authorization entry of `headers`")
	case strings.Contains(r.URL, "#"):
		v.fail("must not hold a #, since what follows one is never sent; write %%23 for the character")
	default:
		return parsed
	}
	return nil
}

// ownHeaders are set by HTTP or by MCP's transport.
var ownHeaders = []string{
	"Connection", "Content-Length", "Content-Type", "Host", "Last-Event-Id", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	"Mcp-Method", "Mcp-Name", "Mcp-Protocol-Version", "Mcp-Session-Id",
}

// headers quotes no faulty name, because a typing mistake can make a secret value parse as one.
func headers(mapping value) []Var {
	byName, seen := map[string]string{}, map[string]bool{}
	for _, f := range mapping.entries() {
		if !madeOf(f.Name, letters+digits+"!#$%&'*+-.^_`|~") {
			mapping.d.fail(f.Key.Pos, mapping.path, "a header's name is one word such as X-Team, and its value stands apart from it")
			continue
		}
		v, canonical := mapping.child(f.Name, f.Value), textproto.CanonicalMIMEHeaderKey(f.Name)
		switch byName[f.Name] = v.text(); {
		case slices.Contains(ownHeaders, canonical) || strings.HasPrefix(canonical, "Mcp-Param-"):
			v.fail("Sluice sets this header itself; remove it")
		case seen[canonical]:
			v.fail("this header is given twice, in different cases")
		case !wellFormed(byName[f.Name]):
			v.fail(malformedReference)
		case !headerValue(byName[f.Name]):
			v.fail("must not hold a line break or another control character")
		}
		seen[canonical] = true
	}
	return sortedVars(byName)
}

func oauth(v value) OAuth {
	v.only("client_id", "client_secret", "client_metadata_url", "scopes", "callback_port")
	id, secret, document, scopes := v.field("client_id"), v.field("client_secret"), v.field("client_metadata_url"), v.field("scopes")
	o := OAuth{
		ClientID: id.text(), ClientSecret: secret.text(), ClientMetadataURL: document.text(),
		Scopes: scopes.names(), CallbackPort: v.field("callback_port").integer(0, 65535),
	}
	for _, field := range []value{id, secret} {
		if field.set() && !wellFormed(field.Text) {
			field.fail(malformedReference)
		}
	}
	if o.ClientSecret != "" && o.ClientID == "" {
		secret.fail("needs a `client_id`")
	}
	if parsed, err := url.Parse(o.ClientMetadataURL); document.set() && (err != nil || parsed.Scheme != "https" || parsed.Host == "" || len(parsed.Path) < 2) {
		document.fail("must be an https URL with a path, such as https://example.com/client.json")
	}
	if slices.ContainsFunc(o.Scopes, func(scope string) bool { return strings.ContainsAny(scope, ` "\`) }) {
		scopes.fail(`each entry is one scope, as in ["read", "write"]`)
	}
	return o
}
