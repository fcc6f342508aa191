package migrate

import (
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/profile"
)

// MaskedArgs returns an upstream's arguments, with *** for each that migration would take for a credential.
func MaskedArgs(u *profile.Upstream) []string {
	s := &config.Server{Argv: append([]string{u.Command}, u.Args...)}
	for _, v := range u.Env {
		s.Env = append(s.Env, config.Var(v))
	}
	masked := make([]string, len(u.Args))
	for i, arg := range u.Args {
		if masked[i] = arg; isSecretArgument(s, i+1) {
			masked[i] = "***"
		}
	}
	return masked
}

// MaskedValue keeps only a value's references and a first word such as Bearer, since no name tells for sure that it is harmless.
func MaskedValue(value string) string {
	scheme := authScheme().FindString(value)
	return scheme + replaceLiterals(value[len(scheme):], func(string) string { return "***" })
}

// MaskedURL hides a URL's user, the values of its query, and any part of its path that looks like a credential.
func MaskedURL(address string) string {
	address, _, _ = strings.Cut(address, "#")
	origin := (&profile.Remote{URL: address}).Origin()
	if !strings.HasPrefix(address, origin) {
		return "***"
	}
	if at := strings.LastIndexByte(origin, '@'); at >= 0 {
		scheme, _, _ := strings.Cut(origin, "://")
		address = scheme + "://***" + address[at:]
	}
	return replaceInURL(address, func(parameter, written, value string) string {
		if parameter == inPath && !isURLCredential(parameter, value) {
			return written
		}
		return "***"
	})
}

// showRemote returns a remote server's fields, with their values masked.
func showRemote(r *profile.Remote) []string {
	lines := []string{MaskedURL(r.URL)}
	for _, h := range r.Headers {
		lines = append(lines, "  header: "+h.Name+": "+MaskedValue(h.Value))
	}
	if r.OAuth.ClientID != "" {
		lines = append(lines, "  oauth.client_id: "+r.OAuth.ClientID)
	}
	if r.OAuth.ClientSecret != "" {
		lines = append(lines, "  oauth.client_secret: "+MaskedValue(r.OAuth.ClientSecret))
	}
	if r.OAuth.Scopes != nil {
		lines = append(lines, "  oauth.scopes: "+strings.Join(r.OAuth.Scopes, ", "))
	}
	return lines
}
