package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"sluice/internal/httpenv"
)

// longestMargin is how early a token is refreshed, so that it does not expire on its way.
const longestMargin = 30 * time.Second

// refusal is an error answer of an authorization server. It keeps no free text, which could quote a token.
type refusal struct {
	origin string
	status int
	code   string
}

func newRefusal(endpoint string, status int, code string) *refusal {
	if len(code) > 40 || strings.Trim(code, "abcdefghijklmnopqrstuvwxyz_") != "" {
		code = ""
	}
	return &refusal{originOf(endpoint), status, code}
}

func (r *refusal) Error() string {
	if r.code == "" {
		return fmt.Sprintf("%s answered HTTP %d", r.origin, r.status)
	}
	return fmt.Sprintf("%s answered %s (HTTP %d)", r.origin, r.code, r.status)
}

// temporary reports whether the answer says nothing about the login, as one from an overloaded server or a firewall does.
func (r *refusal) temporary() bool {
	switch {
	case r.status >= 500, r.status == http.StatusTooManyRequests, r.status == http.StatusRequestTimeout:
		return true
	case r.code == "":
		return r.status != http.StatusBadRequest && r.status != http.StatusUnauthorized
	}
	return r.code == "temporarily_unavailable" || r.code == "server_error"
}

// requestTokens sends a grant to the token endpoint, once. If the answer has no refresh token, the grant's stays.
func requestTokens(ctx context.Context, network httpenv.Settings, l login, grant url.Values) (tokens, error) {
	grant.Set("resource", l.Resource)
	// Unlike oauth2.Config, this takes any grant with any parameters, and so can send `resource` on a refresh.
	config := clientcredentials.Config{
		ClientID: l.Client.ID, ClientSecret: l.Client.Secret, TokenURL: l.TokenEndpoint, EndpointParams: grant, AuthStyle: oauth2.AuthStyleInParams,
	}
	if l.Client.Method == secretInHeader {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, guard{l.Zone, network}.client()))
	if answer, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		return tokens{}, newRefusal(l.TokenEndpoint, answer.Response.StatusCode, answer.ErrorCode)
	}
	if errors.As(err, new(*url.Error)) {
		return tokens{}, unreachable(l.TokenEndpoint, err)
	}
	if err != nil { // the parser's error could quote a token
		return tokens{}, fmt.Errorf("the answer of %s holds no token", originOf(l.TokenEndpoint))
	}
	t := tokens{Access: token.AccessToken, Refresh: token.RefreshToken}
	if !token.Expiry.IsZero() {
		t.Expires = token.Expiry.UTC()
		t.RefreshAt = t.Expires.Add(-min(longestMargin, time.Until(t.Expires)/10))
	}
	return t, nil
}

// revoke follows RFC 7009. A server need not end an access token with its refresh token, so both are sent.
func revoke(ctx context.Context, network httpenv.Settings, l login) error {
	if l.RevocationEndpoint == "" {
		return fmt.Errorf("%s offers no way to revoke them", originOf(l.Issuer))
	}
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	if l.Tokens.Refresh == "" {
		return revokeToken(ctx, network, l, l.Tokens.Access, "access_token")
	}
	if err := revokeToken(ctx, network, l, l.Tokens.Refresh, "refresh_token"); err != nil {
		return err
	}
	_ = revokeToken(ctx, network, l, l.Tokens.Access, "access_token") // a server may be unable to, and the token soon expires
	return nil
}

func revokeToken(ctx context.Context, network httpenv.Settings, l login, token, kind string) error {
	form := url.Values{"token": {token}, "token_type_hint": {kind}}
	if l.Client.Method != secretInHeader {
		form.Set("client_id", l.Client.ID)
	}
	if l.Client.Method == secretInBody {
		form.Set("client_secret", l.Client.Secret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevocationEndpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return unreachable(l.RevocationEndpoint, err)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if l.Client.Method == secretInHeader {
		req.SetBasicAuth(url.QueryEscape(l.Client.ID), url.QueryEscape(l.Client.Secret))
	}
	resp, err := guard{l.Zone, network}.client().Do(req)
	if err != nil {
		return unreachable(l.RevocationEndpoint, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	var answer struct {
		Error string `json:"error"`
	}
	_ = json.UnmarshalRead(io.LimitReader(resp.Body, maxDocumentBytes), &answer) // the status says enough
	return newRefusal(l.RevocationEndpoint, resp.StatusCode, answer.Error)
}
