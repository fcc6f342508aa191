package migrate

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/profile"
)

// moveUserToHeader returns the user and password as the URL had them, and the header that takes their place.
func moveUserToHeader(r *profile.Remote) (written string, header profile.Var) {
	origin := r.Origin()
	u, err := url.Parse(origin)
	if err != nil || u.User == nil || slices.ContainsFunc(r.Headers, func(h profile.Var) bool { return strings.EqualFold(h.Name, "Authorization") }) {
		return "", header // the profile refuses a user that stays
	}
	password, _ := u.User.Password()
	header = profile.Var{Name: "Authorization", Value: "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))}
	at := strings.LastIndexByte(origin, '@')
	r.URL, r.Headers = u.Scheme+"://"+r.URL[at+1:], append(r.Headers, header)
	slices.SortFunc(r.Headers, func(a, b profile.Var) int { return strings.Compare(a.Name, b.Name) })
	return origin[len(u.Scheme+"://"):at], header
}

// inPath is what replaceInURL gives as the parameter of a part of the path.
const inPath = "/"

// replaceInURL replaces each part of the path and each value of the query, but for their references.
// replace gets the text as it is written and as the server reads it.
func replaceInURL(address string, replace func(parameter, written, value string) string) string {
	origin := (&profile.Remote{URL: address}).Origin()
	if !strings.HasPrefix(address, origin) {
		return address
	}
	each := func(parameter, text string, unescape func(string) (string, error)) string {
		return replaceLiterals(text, func(written string) string {
			value, err := unescape(written)
			if err != nil {
				value = written
			}
			return replace(parameter, written, value)
		})
	}
	address, fragment, hasFragment := strings.Cut(address[len(origin):], "#")
	path, query, hasQuery := strings.Cut(address, "?")
	parts, pairs := strings.Split(path, "/"), strings.Split(query, "&")
	for i, part := range parts {
		parts[i] = each(inPath, part, url.PathUnescape)
	}
	for i, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			pairs[i] = name + "=" + each(name, value, url.QueryUnescape)
		} else {
			pairs[i] = each("", pair, url.QueryUnescape)
		}
	}
	if address = origin + strings.Join(parts, "/"); hasQuery {
		address += "?" + strings.Join(pairs, "&")
	}
	if hasFragment {
		address += "#" + fragment
	}
	return address
}

func isURLCredential(parameter, value string) bool {
	if parameter == inPath { // where a word such as "tokens" is only a name
		return looksSecret(value) && (hasDigit(value) || looksRandom(value))
	}
	return isCredential(&config.Server{}, config.Var{Name: parameter, Value: value})
}
