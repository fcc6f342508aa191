package config

// meaning is what a field of a remote entry says.
type meaning uint8

const (
	headerTable         meaning = iota // header names and their values
	variableHeaderTable                // header names and the variables that hold their values
	bearerVariable                     // the variable that holds a bearer token
	clientID
	clientSecret
	clientMetadataURL
	scopeList // an array, or words with spaces between them
	callbackPort
	redirectURI
	resourceURL // Sluice always asks for the server's own URL
	// usual is a setting that changes nothing while it has one of the values that are listed with it.
	usual
	// noLogin turns OAuth off if it has one of those values.
	noLogin
)

// remoteField is a field by which an entry reaches a remote server, other than its URL and type.
type remoteField struct {
	path    string // with a dot before a member's name
	meaning meaning
	values  string // with spaces between them
}

var plainHeaders = remoteField{path: "headers", meaning: headerTable}

// remoteFields returns the fields that the profile has an equivalent for.
func remoteFields(c Client) []remoteField {
	camelCase := []remoteField{
		plainHeaders, {"oauth.clientId", clientID, ""}, {"oauth.clientSecret", clientSecret, ""}, {"oauth.scopes", scopeList, ""},
		{"oauth.callbackPort", callbackPort, ""}, {"oauth.redirectUri", redirectURI, ""},
	}
	snakeCase := []remoteField{{"oauth.client_id", clientID, ""}, {"oauth.client_secret", clientSecret, ""}}
	switch c {
	case Codex:
		return append(snakeCase, []remoteField{
			{"http_headers", headerTable, ""}, {"env_http_headers", variableHeaderTable, ""}, {"bearer_token_env_var", bearerVariable, ""},
			{"scopes", scopeList, ""}, {"oauth_resource", resourceURL, ""}, {"auth", usual, "oauth"},
			{"oauth.callback_port", callbackPort, ""}, {"oauth.callback_url", redirectURI, ""},
		}...)
	case Gemini:
		return append(camelCase, remoteField{"oauth.enabled", usual, "true false"}, remoteField{"authProviderType", usual, "dynamic_discovery"})
	case OpenCode:
		return append(camelCase, remoteField{"oauth.scope", scopeList, ""}, remoteField{"oauth", noLogin, "false"})
	case Cursor:
		return []remoteField{plainHeaders, {"auth.CLIENT_ID", clientID, ""}, {"auth.CLIENT_SECRET", clientSecret, ""}, {"auth.scopes", scopeList, ""}}
	case Hermes:
		return append(snakeCase, []remoteField{
			plainHeaders, {"oauth.scope", scopeList, ""}, {"oauth.redirect_port", callbackPort, ""}, {"oauth.redirect_uri", redirectURI, ""},
			{"oauth.client_metadata_url", clientMetadataURL, ""},
			{"auth", usual, "oauth"}, {"transport", usual, "sse"}, {"ssl_verify", usual, "true"}, {"skip_preflight", usual, "true false"},
		}...)
	case Copilot:
		return []remoteField{
			plainHeaders, {"oauthClientId", clientID, ""}, {"oauthRedirectPort", callbackPort, ""},
			{"oauthPublicClient", usual, "true"}, {"oauthGrantType", usual, "authorization_code"},
		}
	case Kiro:
		return append(camelCase, remoteField{"oauthScopes", scopeList, ""}, remoteField{"oauth.oauthScopes", scopeList, ""})
	case Zed:
		return append(snakeCase, plainHeaders)
	case ClaudeCode, VSCode, Antigravity, Other:
		return camelCase
	default:
		return []remoteField{plainHeaders}
	}
}

// remoteSyntax returns the forms that the client fills in in a remote entry, which never meets a shell.
func remoteSyntax(c Client) syntax {
	switch c {
	case Goose:
		return braced | bare
	case Zed:
		return 0
	case Antigravity, Other: // nothing says that these take a lone $ in a token for a variable
		return braced
	default:
		return c.agent().syntax
	}
}
