package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"sluice/internal/httpenv"
)

const maxDocumentBytes = 1 << 20

// errNoDocument says that none of the addresses has a document.
var errNoDocument = errors.New("publishes no OAuth metadata")

// fetchFirst returns the first JSON document that the addresses have. The SDK's own fetchers refuse
// every private IP address, even an upstream's own, and a resource that is named by a prefix of its URL.
func fetchFirst[Document any](ctx context.Context, g guard, addresses []string) (*Document, error) {
	var trouble error // a server that is failing must not be taken for one without metadata
	for _, address := range addresses {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, unreachable(address, err)
		}
		req.Header.Set("Accept", "application/json")
		resp, err := g.client().Do(req)
		if err != nil {
			return nil, unreachable(address, err)
		}
		text, err := io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes))
		_ = resp.Body.Close()
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
		var document Document
		switch {
		case err != nil:
			return nil, unreachable(address, err)
		case resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests:
			trouble = fmt.Errorf("%w when asked for its OAuth metadata; try again later", newRefusal(address, resp.StatusCode, ""))
		case resp.StatusCode != http.StatusOK || !bytes.HasPrefix(text, []byte("{")): // some sites serve one page at every path
		case json.Unmarshal(text, &document, jsontext.AllowDuplicateNames(true)) != nil:
			trouble = fmt.Errorf("the OAuth metadata of %s is malformed", originOf(address))
		default:
			return &document, nil
		}
	}
	if trouble != nil {
		return nil, trouble
	}
	return nil, errNoDocument
}

// wellKnown returns the address of a document about u, with u's path after the document's name.
func wellKnown(u *url.URL, name string) string {
	return u.Scheme + "://" + u.Host + "/.well-known/" + name + strings.TrimSuffix(u.EscapedPath(), "/")
}

// describeResource returns the server's RFC 9728 metadata, from the address that it named or else from the well-known ones.
func describeResource(ctx context.Context, g guard, server *url.URL, named string) (*oauthex.ProtectedResourceMetadata, error) {
	const name = "oauth-protected-resource"
	addresses := []string{wellKnown(server, name), wellKnown(&url.URL{Scheme: server.Scheme, Host: server.Host}, name)}
	if named != "" {
		addresses = slices.Insert(addresses, 0, named)
	}
	resource, err := fetchFirst[oauthex.ProtectedResourceMetadata](ctx, g, slices.Compact(addresses))
	switch {
	case err != nil:
		return nil, err
	case !covers(resource.Resource, server):
		return nil, fmt.Errorf("the server's metadata describes another resource, at %s, so a token for it is not asked for; check the upstream's `url`", originOf(resource.Resource))
	case len(resource.AuthorizationServers) == 0:
		return nil, errors.New("the server's metadata names no authorization server")
	}
	return resource, nil
}

// covers reports whether a resource identifier is the server's URL or a parent of it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && httpenv.SameOrigin(u, server) && u.Fragment == "" && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// describeIssuer returns an authorization server's metadata, by RFC 8414 or OpenID Connect Discovery, if a login there is safe.
func describeIssuer(ctx context.Context, g guard, issuer string) (*oauthex.AuthServerMeta, error) {
	u, err := url.Parse(issuer)
	if err == nil {
		err = g.upstream.admitURL(u)
	}
	if err != nil {
		return nil, fmt.Errorf("the authorization server is refused: %w", err)
	}
	const openID = "openid-configuration"
	addresses := []string{wellKnown(u, "oauth-authorization-server"), wellKnown(u, openID), strings.TrimSuffix(issuer, "/") + "/.well-known/" + openID}
	meta, err := fetchFirst[oauthex.AuthServerMeta](ctx, g, slices.Compact(addresses))
	if errors.Is(err, errNoDocument) {
		return nil, fmt.Errorf("%s %w", originOf(issuer), err)
	} else if err != nil {
		return nil, err
	}
	return meta, checkIssuer(meta, g, issuer)
}

func checkIssuer(meta *oauthex.AuthServerMeta, g guard, issuer string) error {
	// Both spellings give the same well-known address, so neither can stand for another server.
	if strings.TrimSuffix(meta.Issuer, "/") != strings.TrimSuffix(issuer, "/") {
		return fmt.Errorf("the metadata of the authorization server %.200q claims to be that of %.200q, so it is refused", issuer, meta.Issuer)
	}
	if !slices.Contains(meta.CodeChallengeMethodsSupported, "S256") {
		return fmt.Errorf("%s does not offer PKCE with S256, without which a login could be stolen", originOf(issuer))
	}
	for _, endpoint := range []struct{ name, address string }{{"login page", meta.AuthorizationEndpoint}, {"token endpoint", meta.TokenEndpoint}} {
		u, err := url.Parse(endpoint.address)
		if err == nil {
			err = g.upstream.admitURL(u)
		}
		if err != nil {
			return fmt.Errorf("the %s of %s is refused: %w", endpoint.name, originOf(issuer), err)
		}
	}
	return nil
}
