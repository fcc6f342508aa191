package login

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

func TestAnUpstreamInUseMovesToAURLThatNeedsALogin(t *testing.T) {
	other := oauthserver.Start(t, oauthserver.Options{})
	_, e := loggedIn(t, oauthserver.Options{})
	agent := e.Connect(harness.Options{}, "k")
	expect.Is(t, agent.Text("echo", kiwi), "kiwi")

	writeProfile(e, entry("k", other.URL))
	e.OK("reload")
	expect.Failure(t, agent.Call("echo", kiwi), "its URL has changed", "sluice login k")
	expect.Is(t, other.Counts().Tokens, 0)
	oauthserver.Login(t, e, "k")
	expect.Is(t, agent.Text("echo", kiwi), "kiwi")
}

func TestStatusNamesAMissingLoginWithNoDaemon(t *testing.T) {
	_, e := setUp(t, oauthserver.Options{})
	expectFailure(t, echo(e, "--no-daemon"), "sluice login k")
	expect.OutputContains(t, e.OK("status"), "state=stopped", "problem=upstream k needs a login; run `sluice login k`")
	expect.OutputContains(t, e.OK("status", "--json"), `"problems":["upstream k needs a login`)
	oauthserver.Login(t, e, "k")
	expect.OutputLacks(t, e.OK("status")+e.OK("status", "--json"), "problem")
}

func TestA401ThatPointsToNoLoginMayBeForAWrongKey(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{})
	keyed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(keyed.Close)
	for _, c := range []struct{ entry, want string }{
		{entry("k", keyed.URL, "headers: {X-Api-Key: old}"), "it needs a login, unless a key in its `headers` or `url` is wrong; run"},
		{entry("k", keyed.URL), "it needs a login; run"},
		{entry("k", s.URL, "headers: {X-Team: a}"), "it needs a login; run"},
	} {
		writeProfile(e, c.entry)
		expectFailure(t, echo(e, "--no-daemon"), c.want)
	}
}

func TestTheNextUpstreamWithAKeyIsNotShownTheFormerAccountsLists(t *testing.T) {
	for _, leave := range [][]string{{"remove", "k", "--yes"}, {"rename", "k", "other"}} {
		t.Run(leave[0], func(t *testing.T) {
			s, e := loggedIn(t, oauthserver.Options{})
			expect.OutputContains(t, e.OK("list", "k", "--no-daemon"), "whoami")
			e.OK(leave...)
			e.OK("add", "k", s.URL)
			expectFailure(t, e.Run("list", "k", "--no-daemon"), "sluice login k")
		})
	}
}

func TestAWrapperWaitsForRemoteAndItsListsGoWithTheUndo(t *testing.T) {
	t.Parallel()
	s, e := oauthserver.Start(t, oauthserver.Options{}), harness.New(t)
	e.WriteFile("~/.cursor/mcp.json", `{"mcpServers": {"k": {"command": "npx", "args": ["-y", "mcp-remote", "`+s.URL+`"]}}}`)
	expect.Exit(t, e.Run("migrate", "--all"), 0, "k: left alone: it runs mcp-remote", "sluice migrate --remote")
	expect.Exit(t, e.Run("migrate", "--all", "--remote"), 0, "sluice login k")
	oauthserver.Login(t, e, "k")
	expect.OutputContains(t, e.OK("list", "k", "--no-daemon"), "whoami")

	e.OK("migrate", "--undo", "--all")
	e.OK("migrate", "--all", "--remote")
	expectFailure(t, e.Run("list", "k", "--no-daemon"), "sluice login k")
}
