package config

import (
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/pkgcmd"
	"sluice/internal/profile"
	"sluice/internal/textedit"
)

const wrapper = "mcp-remote"

// IsWrapper reports whether a command line runs mcp-remote, which relays stdio to a remote server.
func IsWrapper(argv []string) bool {
	_, ok := wrapperArguments(argv)
	return ok
}

func wrapperArguments(argv []string) (args []string, ok bool) {
	if len(argv) == 0 {
		return nil, false
	}
	if filepath.Base(argv[0]) == wrapper {
		return argv[1:], true
	}
	c, ok := pkgcmd.Parse(argv[0], argv[1:])
	return c.Args, ok && c.Registry == pkgcmd.NPM && c.Package == wrapper && (c.Bin == "" || c.Bin == wrapper)
}

// readWrapper follows mcp-remote's own parser. That takes the headers out first, and then
// expects the URL and perhaps a port before the other options.
func (r *remoteReader) readWrapper(args []string) {
	s := r.entry
	forms := s.Client.agent().syntax
	if s.Client == Zed { // it quotes arguments
		forms = 0
	}
	var rest []string
	for i := 0; i < len(args); i++ {
		if args[i] != "--header" || i+1 == len(args) {
			rest = append(rest, args[i])
			continue
		}
		i++
		name, value, ok := strings.Cut(args[i], ":")
		if !ok || !plainWord(name) {
			r.refuse("one of its --header values does not start with a header's name")
		}
		r.setHeader(name, r.translate(name, value, forms|braced)) // mcp-remote fills in ${NAME} here itself
	}
	if len(rest) == 0 || !strings.HasPrefix(rest[0], "http") {
		r.refuse("its first argument is not a URL")
		return
	}
	r.URL, rest = r.translate("url", rest[0], forms), rest[1:]
	if len(rest) > 0 && r.setPort(rest[0]) {
		rest = rest[1:]
	}
	for len(rest) > 0 {
		switch flag := rest[0]; {
		case slices.Contains([]string{"--allow-http", "--debug", "--silent", "--enable-proxy"}, flag):
			rest = rest[1:]
		case len(rest) > 1 && r.takeOption(flag, rest[1], forms):
			rest = rest[2:]
		case strings.HasPrefix(flag, "--") && plainWord(flag):
			r.refuse("the profile has no equivalent of its %s", flag)
			return
		default:
			r.refuse("it has an argument that the profile has no equivalent of")
			return
		}
	}
	for _, v := range s.Env {
		if v.Name == "NODE_TLS_REJECT_UNAUTHORIZED" || v.Name == "NODE_OPTIONS" {
			r.refuse("the profile has no equivalent of its %s", v.Name)
		}
	}
}

func plainWord(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

// takeOption reports whether the profile can say what an option with a value says.
func (r *remoteReader) takeOption(flag, value string, forms syntax) bool {
	switch flag {
	case "--transport", "--auth-timeout": // Sluice finds the transport by itself, and logs in apart from any call
		return true
	case "--host":
		return profile.IsLoopback(value)
	case "--resource":
		return r.isOwnURL(value)
	case "--ignore-tool":
		r.Ignored = append(r.Ignored, value)
		return plainWord(strings.ReplaceAll(value, ".", "")) // `deny_tools` takes no patterns
	case "--static-oauth-client-info", "--static-oauth-client-metadata":
		return r.takeClient(value, forms)
	}
	return false
}

// takeClient reads a JSON object that describes the OAuth client. One that is in a file is refused.
func (r *remoteReader) takeClient(text string, forms syntax) bool {
	doc, err := textedit.Parse(textedit.JSON, []byte(text))
	if err != nil {
		return false
	}
	for _, m := range doc.Root.Fields() {
		switch value := r.translate(m.Name, m.Value.Scalar(), forms); m.Name {
		case "client_id":
			r.OAuth.ClientID = value
		case "client_secret":
			r.OAuth.ClientSecret = value
		case "scope":
			if !r.take(remoteField{meaning: scopeList}, m.Value) {
				return false
			}
		default:
			return false
		}
	}
	return true
}
