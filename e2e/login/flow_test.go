package login

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

// withBrowser returns an Env whose $BROWSER writes each of its arguments on a line of the file "opened".
func withBrowser(t *testing.T, e *harness.Env) *harness.Env {
	opened := e.Path("opened")
	script := e.WriteFile("my browser", fmt.Sprintf("#!/bin/sh\nprintf '%%s\\n' \"$@\" >%[1]s.new && mv %[1]s.new %[1]s\n", opened))
	if err := os.Chmod(script, 0o700); err != nil {
		t.Fatal(err)
	}
	return e.WithEnv("BROWSER=" + script)
}

// redirectOf returns where the login page sends the browser, without going there.
func redirectOf(t *testing.T, link string) *url.URL {
	t.Helper()
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := browser.Get(link)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	target, err := resp.Location()
	if err != nil {
		t.Fatalf("the login page answered %s", resp.Status)
	}
	return target
}

func parameter(t *testing.T, link, name string) string {
	t.Helper()
	u, err := url.Parse(link)
	if err != nil {
		t.Fatal(err)
	}
	return u.Query().Get(name)
}

func TestTheBrowserGetsTheLinkAsOneArgument(t *testing.T) {
	const awkward = `?a='b'&c="d"&e=$(touch${IFS}ran)`
	s, e := setUp(t, oauthserver.Options{Metadata: func(m *oauthex.AuthServerMeta) { m.AuthorizationEndpoint += awkward }})
	login := withBrowser(t, e).Start("login", "k")
	link := oauthserver.Link(t, login)
	harness.Eventually(t, "the browser has run", func() bool { return e.Find("opened") != nil })
	expect.Is(t, e.ReadFile("opened"), link+"\n")
	expect.OutputContains(t, link, awkward+"&")
	expect.Is(t, len(e.Find("ran")), 0)

	oauthserver.Visit(t, link)
	done := expect.Exit(t, login.Wait(), 0, "kept unencrypted in the private file")
	expect.Is(t, done.Stdout, "logged in to k\n")
	expect.OutputLacks(t, done.Stderr, oauthserver.CredentialPrefix)
	expect.Is(t, s.Counts().Logins, 1)
}

func TestAnUnsafeAuthorizationServerOpensNothing(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*oauthex.AuthServerMeta){
		"not an http or https address": func(m *oauthex.AuthServerMeta) { m.AuthorizationEndpoint = "file:///nowhere" },
		"does not offer PKCE":          func(m *oauthex.AuthServerMeta) { m.CodeChallengeMethodsSupported = []string{"plain"} },
		"claims to be that of":         func(m *oauthex.AuthServerMeta) { m.Issuer += "/other" },
		"oauth.client_id":              func(m *oauthex.AuthServerMeta) { m.RegistrationEndpoint = "" },
	} {
		t.Run(want, func(t *testing.T) {
			_, e := setUp(t, oauthserver.Options{Metadata: change})
			r := withBrowser(t, e).Run("login", "k")
			expectFailure(t, r, "cannot log in to k", want)
			expect.OutputLacks(t, r.Stderr, "Open this link")
			expect.Is(t, len(e.Find("opened")), 0)
		})
	}
}

func TestAPastedAddressEndsTheLogin(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{})
	e = withBrowser(t, e)
	paste := func(change func(url.Values)) harness.Result {
		login, stdin, stdout := e.Pipe(e.Bin, "login", "k", "--no-browser")
		defer stdout.Close()
		defer stdin.Close()
		address := redirectOf(t, oauthserver.Link(t, login))
		query := address.Query()
		change(query)
		address.RawQuery = query.Encode()
		fmt.Fprintf(stdin, "\r\n  %s \r\n", address)
		return login.Wait()
	}
	expectFailure(t, paste(func(q url.Values) { q.Set("state", "old") }), "that of another login")
	expectFailure(t, paste(func(q url.Values) { q.Del("code") }), "not the address at which the browser ends")
	expectFailure(t, paste(func(q url.Values) { q.Del("iss") }), "lacks the `iss`")
	expectFailure(t, paste(func(q url.Values) { q.Add("code", q.Get("code")); q["code"][0] += "x" }), "invalid_grant")
	expectFailure(t, paste(func(q url.Values) { q.Set("error", "access_denied") }), "access_denied")
	mixedUp := paste(func(q url.Values) { q.Set("error", "access_denied"); q.Set("iss", s.Issuer+"/") })
	expectFailure(t, mixedUp, "the answer comes from")
	expect.OutputLacks(t, mixedUp.Stderr, "access_denied")
	expect.Is(t, len(loginFiles(e)), 0)

	expect.Exit(t, paste(func(url.Values) {}), 0)
	expect.Is(t, s.Counts().Logins, 1)
	expect.Is(t, len(e.Find("opened")), 0)
}

func TestAStrayRequestDoesNotEndTheLogin(t *testing.T) {
	_, e := setUp(t, oauthserver.Options{})
	login := e.WithEnv("BROWSER=false").Start("login", "k")
	link := oauthserver.Link(t, login)
	login.AwaitStderr("Cannot open a browser")
	expect.Is(t, oauthserver.Visit(t, parameter(t, link, "redirect_uri")+"?error=access_denied&state=old"), http.StatusBadRequest)
	expect.Is(t, oauthserver.Visit(t, link), http.StatusOK)
	expect.Exit(t, login.Wait(), 0)
}

func TestAChangedCallbackPortStillWorks(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{})
	first := e.Start("login", "k")
	link := oauthserver.Link(t, first)
	oauthserver.Visit(t, link)
	expect.Exit(t, first.Wait(), 0)

	// The server matches redirects exactly, so another port needs another client.
	taken, err := net.Listen("tcp", strings.TrimSuffix(strings.TrimPrefix(parameter(t, link, "redirect_uri"), "http://"), "/callback"))
	if err == nil { // otherwise another test has the port, which does as well
		defer taken.Close()
	}
	oauthserver.Login(t, e, "k")
	expect.Is(t, s.Counts().Logins, 2)

	writeProfile(e, entry("k", s.URL, fmt.Sprintf("oauth: {callback_port: %d}", harness.FreePort(t))))
	oauthserver.Login(t, e, "k")
	before := s.Counts()
	expect.Is(t, before.Revocations, before.Registrations-1)
	oauthserver.Login(t, e, "k")
	expect.Is(t, s.Counts().Registrations, before.Registrations)

	// The client may be why a login was given up, so the next one does not use it.
	abandoned := e.Start("login", "k")
	oauthserver.Link(t, abandoned)
	expectFailure(t, e.Run("login", "k"), "free that port, or change `oauth.callback_port`")
	abandoned.Signal(os.Interrupt)
	expectFailure(t, abandoned.Wait(), "interrupted")
	oauthserver.Login(t, e, "k")
	expect.Is(t, s.Counts().Registrations, before.Registrations+1)
}

func TestAGivenClientStaysWithItsIssuer(t *testing.T) {
	const client = "oauth: {client_id: " + oauthserver.GivenClientID + `, client_secret: "${secret:CLIENT}"}`
	other := oauthserver.Start(t, oauthserver.Options{})
	s, e := setUp(t, oauthserver.Options{}, client)
	expectFailure(t, e.Run("login", "k"), "sluice secret set CLIENT")
	e.WithStdin(oauthserver.GivenClientSecret).OK("secret", "set", "CLIENT")
	oauthserver.Login(t, e, "k")
	expect.Is(t, s.Counts().Registrations, 0)

	writeProfile(e, entry("k", other.URL, client))
	expectFailure(t, e.Run("login", "k"), "belongs to", s.Issuer, "sluice logout k")
	expect.Is(t, e.OK("logout", "k"), "logged out of k\n")
	expect.Is(t, s.Counts().Revocations, 1)
	oauthserver.Login(t, e, "k")
}

func TestLoginSaysWhenThereIsNothingToLogInTo(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/open", oauthserver.Tools())
	mux.HandleFunc("/keyed", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	plain := httptest.NewServer(mux)
	t.Cleanup(plain.Close)
	s, e := setUp(t, oauthserver.Options{})
	writeProfile(e, entry("open", plain.URL+"/open"), entry("keyed", plain.URL+"/keyed"), entry("typo", plain.URL+"/typo"),
		entry("down", fmt.Sprintf("http://127.0.0.1:%d/mcp?key=hidden", harness.FreePort(t))),
		entry("header", s.URL, "headers: {authorization: Bearer mine}"), harness.FaultEntry("local", ""))

	expect.Is(t, e.OK("login", "open"), "open needs no login\n")
	expectFailure(t, e.Run("login", "keyed"), "publishes no OAuth metadata", "`headers`")
	expectFailure(t, e.Run("login", "typo"), "HTTP 404", "check the upstream's `url`")
	expectFailure(t, e.Run("login", "header"), "Authorization header, so it needs no login")
	down := e.Run("login", "down")
	expectFailure(t, down, "connection refused")
	expect.OutputLacks(t, down.Stderr, "hidden")
	expect.Exit(t, e.Run("login", "local"), 2, "runs as a command")
	expect.Exit(t, e.Run("login", "absent"), 2, "there is no upstream")
	expect.Is(t, e.OK("logout", "open"), "not logged in to open\n")
	expect.Is(t, len(e.Find("store.json")), 0)
}
