package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"sluice/internal/profile"
	"sluice/internal/version"
)

// The ways in which a client proves itself to a token endpoint.
const (
	noSecret       = "none"
	secretInHeader = "client_secret_basic"
	secretInBody   = "client_secret_post"
)

// client is Sluice as one authorization server knows it.
type client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	Method string `json:"method"`
	// Redirect is the address for which Sluice registered the client. It is set only if the next login may use the client again.
	Redirect string    `json:"redirect,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
}

func (c client) withSecret(secret string) client {
	if c.Method != noSecret {
		c.Secret = secret
	}
	return c
}

// secretMethod returns how to send a secret. RFC 8414 makes the header the default.
func secretMethod(supported []string) string {
	if slices.Contains(supported, secretInBody) && !slices.Contains(supported, secretInHeader) {
		return secretInBody
	}
	return secretInHeader
}

// configuredClient returns the client that the profile gives, if it gives one that the server can use.
func configuredClient(o profile.OAuth, meta *oauthex.AuthServerMeta) (c client, found bool) {
	switch {
	case o.ClientSecret != "":
		return client{ID: o.ClientID, Secret: o.ClientSecret, Method: secretMethod(meta.TokenEndpointAuthMethodsSupported)}, true
	case o.ClientID != "":
		return client{ID: o.ClientID, Method: noSecret}, true
	case o.ClientMetadataURL != "" && meta.ClientIDMetadataDocumentSupported:
		return client{ID: o.ClientMetadataURL, Method: noSecret}, true
	}
	return c, false
}

// register makes a client by RFC 7591.
func register(ctx context.Context, g guard, meta *oauthex.AuthServerMeta, redirect string, scopes []string) (client, error) {
	const remedy = "register an application there, and give the upstream its `oauth.client_id` and `oauth.callback_port`"
	if meta.RegistrationEndpoint == "" {
		return client{}, fmt.Errorf("%s does not let clients register themselves; %s", originOf(meta.Issuer), remedy)
	}
	wanted := &oauthex.ClientRegistrationMetadata{
		ClientName: "Sluice", SoftwareVersion: version.Release, ApplicationType: "native", RedirectURIs: []string{redirect},
		GrantTypes: []string{"authorization_code"}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: noSecret, Scope: strings.Join(scopes, " "),
	}
	if len(meta.GrantTypesSupported) == 0 || slices.Contains(meta.GrantTypesSupported, "refresh_token") {
		wanted.GrantTypes = append(wanted.GrantTypes, "refresh_token")
	}
	if methods := meta.TokenEndpointAuthMethodsSupported; len(methods) > 0 && !slices.Contains(methods, noSecret) {
		wanted.TokenEndpointAuthMethod = secretMethod(methods)
	}
	got, err := oauthex.RegisterClient(ctx, meta.RegistrationEndpoint, wanted, g.client())
	if errors.As(err, new(*oauthex.ClientRegistrationError)) && wanted.Scope != "" {
		// Some servers give a client only the scopes that it registers, and others refuse a resource's scopes here.
		wanted.Scope = ""
		got, err = oauthex.RegisterClient(ctx, meta.RegistrationEndpoint, wanted, g.client())
	}
	if refused, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return client{}, fmt.Errorf("%s refused to register Sluice (%.300q); %s", originOf(meta.Issuer), strings.TrimSpace(refused.ErrorCode+" "+refused.ErrorDescription), remedy)
	}
	if errors.As(err, new(*url.Error)) {
		return client{}, unreachable(meta.RegistrationEndpoint, err)
	}
	if err != nil {
		summary, _, _ := strings.Cut(err.Error(), ":") // the rest quotes the answer, which may hold the client's secret
		return client{}, fmt.Errorf("cannot register Sluice at %s (%s); try again later, or %s", originOf(meta.Issuer), summary, remedy)
	}
	c := client{ID: got.ClientID, Method: cmp.Or(got.TokenEndpointAuthMethod, wanted.TokenEndpointAuthMethod), Redirect: redirect, Expires: got.ClientSecretExpiresAt}
	switch {
	case got.ClientSecret == "" || got.TokenEndpointAuthMethod == noSecret:
		c.Method = noSecret
	case c.Method != secretInBody && c.Method != secretInHeader: // a secret that was not asked for is meant to be used
		c.Method = secretMethod(meta.TokenEndpointAuthMethodsSupported)
	}
	return c.withSecret(got.ClientSecret), nil
}
