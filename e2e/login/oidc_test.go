//go:build agents

package login

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"sluice/e2e/agents"
	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

// realServers is oidc-provider, and an MCP server behind the Go SDK's guard that asks it about each token.
type realServers struct {
	provider    *harness.Process
	issuer, url string
	lastToken   atomic.Value // the latest that was valid
}

func startRealServers(t *testing.T, e *harness.Env) *realServers {
	mux, port := http.NewServeMux(), fmt.Sprint(harness.FreePort(t))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s := &realServers{issuer: "http://127.0.0.1:" + port, url: server.URL + "/mcp"}
	mux.Handle("/metadata", auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{Resource: s.url, AuthorizationServers: []string{s.issuer}}))
	guard := auth.RequireBearerToken(s.introspect, &auth.RequireBearerTokenOptions{ResourceMetadataURL: server.URL + "/metadata", Scopes: []string{"tools"}})
	mux.Handle("/mcp", guard(oauthserver.Tools()))

	s.provider = e.Launch(e.Command(harness.Tool(t, "node"), harness.Repo()+"/e2e/login/testdata/oidc.mjs",
		harness.Repo()+"/.tools/oauth/node_modules/oidc-provider", port, s.url, "3"))
	s.provider.AwaitStdout("listening")
	return s
}

func (s *realServers) introspect(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	resp, err := http.PostForm(strings.Replace(s.issuer, "//", "//resource:resource@", 1)+"/token/introspection", url.Values{"token": {token}})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var claims struct {
		Active   bool   `json:"active"`
		Audience string `json:"aud"`
		Scope    string `json:"scope"`
		Expires  int64  `json:"exp"`
	}
	if err := json.UnmarshalRead(resp.Body, &claims); err != nil {
		return nil, err
	}
	if !claims.Active || claims.Audience != s.url {
		return nil, auth.ErrInvalidToken
	}
	s.lastToken.Store(token)
	return &auth.TokenInfo{Scopes: strings.Fields(claims.Scope), Expiration: time.Unix(claims.Expires, 0)}, nil
}

func (s *realServers) lastTokenWorks() bool {
	_, err := s.introspect(context.Background(), s.lastToken.Load().(string), nil)
	return err == nil
}

func (s *realServers) events(name string) int {
	return strings.Count(s.provider.Stdout(), "event "+name+"\n")
}

// submitForms plays a user who fills in the provider's login page and then its consent page.
func submitForms(t *testing.T, link string) {
	form := regexp.MustCompile(`action="([^"]+)" method="post">\s*<input type="hidden" name="prompt" value="(\w+)"`)
	jar, _ := cookiejar.New(nil)
	browser := http.Client{Jar: jar}
	read := func(resp *http.Response, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		page, _ := io.ReadAll(resp.Body)
		return string(page)
	}
	page := read(browser.Get(link)) //nolint:bodyclose // read closes it
	for range 2 {
		found := form.FindStringSubmatch(page)
		if found == nil {
			t.Fatalf("there is no form in %s", page)
		}
		page = read(browser.PostForm(found[1], url.Values{"prompt": {found[2]}, "login": {"ada"}, "password": {"any"}})) //nolint:bodyclose // read closes it
	}
	expect.OutputContains(t, page, "Sluice has the answer")
}

func TestARealAgentUsesALoginAtARealOAuthServer(t *testing.T) {
	t.Parallel()
	agents.Isolated(t, func(e *harness.Env) {
		s := startRealServers(t, e)
		writeProfile(e, entry("k", s.url))
		expectFailure(t, echo(e), "sluice login k")

		login := e.Start("login", "k", "--no-browser")
		submitForms(t, oauthserver.Link(t, login))
		expect.Exit(t, login.Wait(), 0)
		expectEcho(t, e)

		// The provider rotates refresh tokens, and gives a token for this server only if the refresh names it.
		for _, a := range []agents.Agent{agents.Claude, agents.Codex} {
			harness.Eventually(t, "the token has expired", func() bool { return !s.lastTokenWorks() })
			before := s.events("refresh_token")
			a.Configure(e, "k", agents.Entry{Command: "sluice", Args: []string{"connect", "k", "--agent", a.Label}})
			expect.Is(t, a.Call(t, e, agents.Call{Server: "k", Tool: "echo", Arguments: `{"text":"kiwi"}`}), "kiwi")
			expect.Is(t, e.AuditedOutcomes(a.Label), "success")
			harness.Eventually(t, "the refresh is reported", func() bool { return s.events("refresh_token") > before })
		}
		expectNoLeak(t, e, s.lastToken.Load().(string))
		expect.Is(t, s.events("authorization_code"), 1)
		expect.Is(t, s.events("grant.error")+s.events("grant.revoked"), 0)

		expect.Is(t, expect.Exit(t, e.Run("logout", "k"), 0).Stderr, "")
		s.provider.AwaitStdout("event grant.revoked")
		expect.Is(t, s.lastTokenWorks(), false)
		expectFailure(t, echo(e), "sluice login k")
	})
}
