package login

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

const kiwi = `{"text":"kiwi"}`

func TestOneRefreshServesEveryAgentAndCommand(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{})
	e.Serve()
	var agents []*harness.Client
	for i := range 20 {
		agents = append(agents, e.Dial(harness.Fronts[min(1, i/16)], "k", harness.Options{}))
		expect.Is(t, agents[i].Text("echo", kiwi), "kiwi")
	}

	// The refresh is held until every caller has had its 401.
	release := s.HoldRefreshes()
	defer release()
	s.Expire()
	before := s.Counts().Unauthorized
	var commands []*harness.Process
	for range 3 {
		commands = append(commands, e.Start("call", "k", "echo", "text=kiwi", "--no-daemon"))
	}
	harness.Eventually(t, "the commands have had 401", func() bool { return s.Counts().Unauthorized >= before+3 })
	var calls []*harness.Pending
	for _, agent := range agents {
		calls = append(calls, agent.StartCall("echo", kiwi))
	}
	harness.Eventually(t, "the agents have had 401", func() bool { return s.Counts().Unauthorized >= before+23 })
	release()

	for _, call := range calls {
		expect.Is(t, call.Wait().Text(), "kiwi")
	}
	for _, command := range commands {
		expect.OutputContains(t, expect.Exit(t, command.Wait(), 0).Stdout, "kiwi")
	}
	counts := s.Counts()
	expect.Equal(t, "logins, refreshes and reuses", []int{counts.Logins, counts.Refreshes, counts.Reuses}, []int{1, 1, 0})

	s.Expire()
	expect.Is(t, agents[0].Text("echo", kiwi), "kiwi") // with the token that another process rotated
	expect.OutputLacks(t, e.OK("ps", "--json")+e.OK("status", "--json")+e.OK("audit")+e.Run("doctor").String(), oauthserver.CredentialPrefix)
	e.OK("stop")
	expectNoLeak(t, e, oauthserver.CredentialPrefix)
}

func TestARefreshOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"in the daemon": nil, "in the command": {"--no-daemon"}} {
		t.Run(name, func(t *testing.T) {
			s, e := loggedIn(t, oauthserver.Options{})
			release := s.HoldRefreshes()
			defer release()
			s.Expire()
			caller := e.Start(append([]string{"call", "k", "echo", "text=kiwi"}, flags...)...)
			harness.Eventually(t, "the refresh token is spent", func() bool { return s.Counts().Refreshes == 1 })
			caller.Signal(os.Interrupt)
			// A command that refreshes for itself must stay, and nothing shows that it has chosen to.
			harness.Within(time.Second, caller.Exited)
			release()
			if caller.Wait().Code == 0 {
				t.Error("the call was not interrupted")
			}
			expectEcho(t, e, "--no-daemon")
			expect.Is(t, s.Counts().Refreshes, 1)
			expect.Is(t, s.Counts().Reuses, 0)
		})
	}
}

func TestATokenIsRefreshedBeforeItExpires(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{Lifetime: 2 * time.Second})
	agent := e.Connect(harness.Options{}, "k")
	expect.Is(t, agent.Text("echo", kiwi), "kiwi")
	before := s.Counts()
	time.Sleep(2 * time.Second) // the token's life
	expect.Is(t, agent.Text("echo", kiwi), "kiwi")
	expect.Is(t, s.Counts().Refreshes, before.Refreshes+1)
	expect.Is(t, s.Counts().Unauthorized, before.Unauthorized)
}

func TestAnUnavailableTokenEndpointNeedsNoNewLogin(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{})
	expectEcho(t, e)
	s.SetUnavailable(true)
	s.Expire()
	// Failures neither add up to a back-off, nor depend on whether a session is open.
	for _, flags := range [][]string{nil, nil, {"--session=a"}, {"--session=a"}, {"--session=a"}, {"--session=a"}, {"--no-daemon"}} {
		r := echo(e, flags...)
		expectFailure(t, r, "HTTP 503", "the login is kept")
		expect.OutputLacks(t, r.Stderr, "sluice login")
	}
	expect.Is(t, len(e.Broker().Problems), 0)
	s.SetUnavailable(false)
	expectEcho(t, e)
	expectEcho(t, e, "--session=a")
	expect.Is(t, s.Counts().Logins, 1)
	expectNoLeak(t, e, oauthserver.CredentialPrefix)
}

func TestALoginThatTheServerEndedAsksForAnother(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]oauthserver.Options{"invalid_grant": {}, "expired": {NoRefresh: true}} {
		t.Run(want, func(t *testing.T) {
			s, e := loggedIn(t, options)
			expectEcho(t, e)
			s.Revoke()
			expectFailure(t, echo(e), want, "sluice login k")
			expectFailure(t, echo(e), "expired or been revoked", "sluice login k")
			expect.Equal(t, "problems", e.Broker().Problems, []string{"upstream k needs a login; run `sluice login k`"})
			expectNoLeak(t, e, oauthserver.CredentialPrefix)
			oauthserver.Login(t, e, "k")
			expectEcho(t, e)
			expect.Is(t, len(e.Broker().Problems), 0)
		})
	}
}

func TestALoginAndItsRefreshTrustTheCallersAuthority(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{TLS: true})
	expectFailure(t, e.Run("login", "k"), "certificate")
	e.Serve() // the daemon itself lacks the variable
	e = e.WithEnv("NODE_EXTRA_CA_CERTS=" + e.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate.Raw}))))

	login, roots := e.Start("login", "k"), x509.NewCertPool()
	roots.AddCert(s.Certificate)
	browser := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	page, err := browser.Get(oauthserver.Link(t, login))
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	expect.Exit(t, login.Wait(), 0)
	s.Expire()
	expectEcho(t, e)
	e.OK("logout", "k")
	expect.Equal(t, "refreshes and revocations", []int{s.Counts().Refreshes, s.Counts().Revocations}, []int{1, 1})
}

func TestNoTokenFollowsAnEditedURL(t *testing.T) {
	other := oauthserver.Start(t, oauthserver.Options{})
	s, e := loggedIn(t, oauthserver.Options{})
	for _, url := range []string{other.URL, s.URL + "/other", s.URL + "?tenant=other"} {
		writeProfile(e, entry("k", url))
		expectFailure(t, echo(e, "--no-daemon"), "its URL has changed", "sluice login k")
	}
	expect.Is(t, s.Counts().Tokens+other.Counts().Tokens, 0)
	writeProfile(e, entry("k", s.URL))
	expectEcho(t, e, "--no-daemon")
}

func TestNoTokenFollowsARedirect(t *testing.T) {
	var credentials atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		credentials.Add(int32(len(req.Header.Values("Authorization")) + len(req.Header.Values("X-Team"))))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(elsewhere.Close)
	s, e := loggedIn(t, oauthserver.Options{MCP: http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect)}, "headers: {X-Team: a}")
	expectFailure(t, echo(e), "redirect")
	if s.Counts().Tokens == 0 {
		t.Error("the server itself got no token")
	}
	expect.Is(t, credentials.Load(), 0)
}

func TestEachUpstreamOfEachProfileIsAnAccount(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{})
	writeProfile(e, entry("k", s.URL), entry("work", s.URL))
	oauthserver.Login(t, e, "k")
	expectFailure(t, e.Run("call", "work", "whoami"), "sluice login work")
	oauthserver.Login(t, e, "work")
	whoami := func(key string) string { return strings.TrimSpace(e.OK("call", key, "whoami", "--text")) }
	expect.Is(t, whoami("k")+whoami("work"), "12")

	second := e.WriteFile("second.yaml", "name: second\nupstreams:\n"+entry("k", s.URL))
	expectFailure(t, echo(e, "--no-daemon", "--config", second), "sluice login k")

	e.OK("logout", "k")
	expect.Is(t, whoami("work"), "2")
}

func TestTokensAreNotAmongTheSecrets(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{})
	writeProfile(e, entry("k", s.URL), harness.FaultEntry("local", "", `env: {TOKEN: "${secret:TOKEN}"}`))
	e.WithStdin("value").OK("secret", "set", "TOKEN")
	pid, secrets := e.OK("call", "local", "pid"), e.OK("secret", "list", "--json")
	store := e.ReadFile(e.Find("store.json")[0])

	oauthserver.Login(t, e, "k")
	s.Expire()
	expectEcho(t, e)
	expect.Is(t, s.Counts().Refreshes, 1)
	expect.Is(t, e.OK("call", "local", "pid"), pid)
	expect.Is(t, e.OK("secret", "list", "--json"), secrets)
	expect.Is(t, e.ReadFile(e.Find("store.json")[0]), store) // so every earlier release can still use it

	e.OK("secret", "remove", "TOKEN")
	expectEcho(t, e)
	info, err := os.Stat(loginFiles(e)[0])
	expect.Is(t, fmt.Sprint(info.Mode(), err), "-rw------- <nil>")
}

func TestADamagedLoginAsksForAnother(t *testing.T) {
	_, e := loggedIn(t, oauthserver.Options{})
	e.WriteFile(loginFiles(e)[0], `{"version":1,"val`)
	expectFailure(t, echo(e), "sluice login k")
	oauthserver.Login(t, e, "k")
	expectEcho(t, e)
}

func TestAProfilesOwnAuthorizationNeedsNoLogin(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{})
	writeProfile(e, entry("k", s.URL, "headers: {Authorization: Bearer "+oauthserver.CredentialPrefix+"wrong}"))
	r := echo(e)
	expectFailure(t, r, "refused the Authorization header that the profile gives")
	expect.OutputLacks(t, r.Stderr, "sluice login")
	expect.Is(t, s.Counts().Refreshes, 0)
	expect.Is(t, len(e.Broker().Problems), 0)
}
