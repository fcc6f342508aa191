package auth

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"sluice/internal/profile"
	"sluice/internal/secret"
)

// fakeServer stands for the network. It refuses the token a0, and records what it is sent.
type fakeServer struct {
	refuseAll bool
	sent      []string
}

func (s *fakeServer) RoundTrip(req *http.Request) (*http.Response, error) {
	token := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	body, _ := io.ReadAll(req.Body)
	s.sent = append(s.sent, token+string(body))
	if s.refuseAll || token == "" || token == "a0" {
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// fixture is an upstream that is logged in with the tokens a0 and r0.
type fixture struct {
	*testing.T
	logins   *Logins
	upstream *profile.Upstream
	server   fakeServer
}

func newFixture(t *testing.T, url string, tokenEndpoint http.HandlerFunc) *fixture {
	t.Setenv(secret.Setting, "file")
	issuer := httptest.NewServer(tokenEndpoint)
	t.Cleanup(issuer.Close)
	f := &fixture{T: t, logins: Open(secret.Open(t.TempDir()), profile.Source{}), upstream: &profile.Upstream{Key: "k", Remote: &profile.Remote{URL: url}}}
	_, err := f.logins.store.Prepare()
	if err = errors.Join(err, f.logins.account("k").write(login{
		URLDigest: digest(url), Zone: loopback, Issuer: issuer.URL, TokenEndpoint: issuer.URL, Tokens: tokens{Access: "a0", Refresh: "r0"},
	})); err != nil {
		t.Fatal(err)
	}
	return f
}

// rotating answers the nth refresh with the tokens an and rn.
func rotating(count *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"a%d","refresh_token":"r%[1]d"}`, count.Add(1))
	}
}

func (f *fixture) post(url string) error {
	req, _ := http.NewRequest(http.MethodPost, url, strings.NewReader("+body"))
	resp, err := f.logins.Authorize(f.upstream, (*profile.Endpoint)(f.upstream.Remote), &f.server).RoundTrip(req)
	if err == nil {
		err = resp.Body.Close()
	}
	return err
}

func (f *fixture) expectSent(want ...string) {
	f.Helper()
	if !slices.Equal(f.server.sent, want) {
		f.Errorf("the server got %q, not %q", f.server.sent, want)
	}
}

const serverURL = "https://mcp.example/mcp"

func TestATokenGoesOnlyToItsOriginAndNeverInTheClear(t *testing.T) {
	f := newFixture(t, serverURL, nil)
	for _, url := range []string{"https://other.example/mcp", "http://mcp.example/mcp", "https://mcp.example:8443/mcp", "https://sub.mcp.example/mcp"} {
		_ = f.post(url)
	}
	f.expectSent("+body", "+body", "+body", "+body")

	f = newFixture(t, "http://mcp.example/mcp", nil)
	if err := f.post(f.upstream.Remote.URL); !strings.Contains(fmt.Sprint(err), "use https") {
		t.Errorf("plain http gave %v", err)
	}
	f.expectSent("+body")
}

// breakStore makes every write of a login fail, until mend is called.
func (f *fixture) breakStore() (mend func()) {
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			f.Error(err)
		}
	}
	store := f.logins.store.Path
	move(store, store+".away")
	return func() { move(store+".away", store) }
}

// breakingFixture breaks the store during the first refresh, and passes on what mends it.
func breakingFixture(t *testing.T, refreshes *atomic.Int32, broken func(mend func())) (f *fixture) {
	f = newFixture(t, serverURL, func(w http.ResponseWriter, req *http.Request) {
		if refreshes.Load() == 0 {
			broken(f.breakStore())
		}
		rotating(refreshes)(w, req)
	})
	return f
}

func TestNoTokenIsSpentWhileNoneCanBeStored(t *testing.T) {
	var refreshes atomic.Int32
	f := newFixture(t, serverURL, rotating(&refreshes))
	f.breakStore()
	if err := f.post(serverURL); !errors.As(err, new(*TokenError)) || refreshes.Load() != 0 {
		t.Errorf("after %d refreshes the error is %v", refreshes.Load(), err)
	}
}

func TestARefreshOutlastsABriefFaultOfTheDisk(t *testing.T) {
	f := breakingFixture(t, new(atomic.Int32), func(mend func()) { time.AfterFunc(200*time.Millisecond, mend) })
	if err := f.post(serverURL); err != nil {
		t.Error(err)
	}
	f.expectSent("a0+body", "a1+body")
}

func TestARotatedTokenIsUsedOnlyOnceItIsStored(t *testing.T) {
	for _, processEnds := range []bool{false, true} {
		var refreshes atomic.Int32
		mend := make(chan func(), 1)
		f := breakingFixture(t, &refreshes, func(m func()) { mend <- m })
		f.logins.account("k").patience = 0
		for range 2 {
			if err := f.post(serverURL); !errors.As(err, new(*TokenError)) {
				t.Errorf("with nowhere to store the token, the error is %v", err)
			}
		}
		f.expectSent("a0+body", "a0+body")
		if (<-mend)(); processEnds {
			f.logins.Close()
			f.logins = Open(f.logins.store, profile.Source{})
		}
		if err := f.post(serverURL); err != nil || refreshes.Load() != 1 {
			t.Errorf("after %d refreshes the error is %v", refreshes.Load(), err)
		}
	}
}

func TestAServerThatRefusesEveryTokenIsNotAskedForEver(t *testing.T) {
	f := newFixture(t, serverURL, rotating(new(atomic.Int32)))
	p := &profile.Profile{Upstreams: []*profile.Upstream{f.upstream}}
	f.server.refuseAll = true
	if err := f.post(serverURL); !isLoginError(err) || f.logins.Needed(p) == nil {
		t.Errorf("the error is %v, and %q need a login", err, f.logins.Needed(p))
	}
	f.expectSent("a0+body", "a1+body", "a2+body")
}

func TestAServerThatRefusesEveryStreamCostsNoRefreshAtEachTry(t *testing.T) {
	f := newFixture(t, serverURL, rotating(new(atomic.Int32)))
	f.server.refuseAll = true
	transport := f.logins.Authorize(f.upstream, (*profile.Endpoint)(f.upstream.Remote), &f.server)
	for range 3 {
		req, _ := http.NewRequest(http.MethodGet, serverURL, http.NoBody)
		if _, err := transport.RoundTrip(req); !isLoginError(err) { //nolint:bodyclose // there is no response
			t.Errorf("the error is %v", err)
		}
	}
	f.expectSent("a0", "a1", "a2", "a2", "a2")
}

func TestATokenServesUntilItExpiresIfAnEarlyRefreshFails(t *testing.T) {
	f := newFixture(t, serverURL, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for _, left := range []time.Duration{time.Hour, -time.Second} {
		err := f.logins.account("k").update(t.Context(), func(l login) login {
			l.Tokens = tokens{Access: "old", Refresh: "r0", Expires: time.Now().Add(left), RefreshAt: time.Now().Add(-time.Minute)}
			return l
		})
		if err = errors.Join(err, f.post(serverURL)); (err == nil) != (left > 0) {
			t.Errorf("with %v left, the error is %v", left, err)
		}
	}
	f.expectSent("old+body")
}

func TestOnlyAVoidGrantLosesTheTokens(t *testing.T) {
	for _, c := range []struct {
		status          int
		body            string
		needsLogin, end bool
	}{
		{400, `{"error":"invalid_grant","error_description":"SECRET"}`, true, true},
		{401, `{"error":"invalid_client"}`, true, false},
		{200, `{"error":"bad_refresh_token"}`, true, false},
		{400, `{"error":"SECRET"}`, true, false},
		{400, `{"error":"temporarily_unavailable"}`, false, false},
		{500, `{"error":"invalid_grant"}`, false, false},
		{429, `SECRET`, false, false},
		{403, `<html>SECRET`, false, false},
		{200, `{"access_token":["SECRET"]}`, false, false},
		{307, ``, false, false},
	} {
		var elsewhere atomic.Int32
		other := httptest.NewServer(rotating(&elsewhere))
		f := newFixture(t, serverURL, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", other.URL)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		err := f.post(serverURL)
		other.Close()
		now, _ := f.logins.account("k").reread()
		if err == nil || isLoginError(err) != c.needsLogin || (now.Tokens.Refresh == "") != c.end || strings.Contains(err.Error(), "SECRET") || elsewhere.Load() > 0 {
			t.Errorf("%d %s gave %v, and left %+v", c.status, c.body, err, now.Tokens)
		}
	}
}

func TestARefreshThatRotatesNothingKeepsTheRefreshToken(t *testing.T) {
	f := newFixture(t, serverURL, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"a1"}`)
	})
	err := f.post(serverURL)
	if now, _ := f.logins.account("k").reread(); err != nil || now.Tokens != (tokens{Access: "a1", Refresh: "r0"}) {
		t.Errorf("the error is %v, and the tokens are %+v", err, now.Tokens)
	}
}

func TestScopesOfALogin(t *testing.T) {
	for _, c := range []struct{ profile, demanded, stepUp, former, issuer, want string }{
		{want: "listed"},
		{demanded: "a b", want: "a b"},
		{demanded: "a", issuer: "x offline_access", want: "a offline_access"},
		{demanded: "a", stepUp: "c", former: "a b", want: "a b c"},
		{profile: "p", demanded: "a", former: "p q", want: "p"},
		{profile: "p", stepUp: "c", former: "p b", want: "p b c"},
		{demanded: "a \x1b[2J é", want: "a"},
	} {
		f := flow{
			endpoint: &profile.Endpoint{OAuth: profile.OAuth{Scopes: strings.Fields(c.profile)}},
			demand:   demand{Scopes: strings.Fields(c.demanded), StepUp: strings.Fields(c.stepUp)},
			resource: &oauthex.ProtectedResourceMetadata{ScopesSupported: []string{"listed"}},
			issuer:   &oauthex.AuthServerMeta{ScopesSupported: strings.Fields(c.issuer)},
			former:   login{Scopes: strings.Fields(c.former)},
		}
		if got := strings.Join(f.scopes(), " "); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
