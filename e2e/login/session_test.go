package login

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

func TestAgentsThatStartWithoutALoginWorkAfterIt(t *testing.T) {
	s, e := setUp(t, oauthserver.Options{})
	e = withBrowser(t, e)
	e.Serve()
	var agents []*harness.Client
	for _, revision := range harness.Revisions {
		agents = append(agents, e.Connect(harness.Options{Revision: revision}, "k"), e.HTTP("/mcp/k?session="+revision, harness.Options{Revision: revision}))
	}
	for _, agent := range agents {
		expect.Is(t, agent.Handshake.OK(), true)
		agent.Listen()
		expect.Is(t, len(agent.Tools()), 0)
		expect.Failure(t, agent.Call("echo", kiwi), "sluice login k")
	}
	expectFailure(t, echo(e), "upstream k: it needs a login; run `sluice login k`")
	expect.OutputContains(t, e.Run("status").String(), "sluice login k")
	expect.OutputContains(t, e.Run("doctor").String(), "sluice login k")
	expect.Equal(t, "registrations, visits and browsers", []int{s.Counts().Registrations, s.Counts().Visits, len(e.Find("opened"))}, []int{0, 0, 0})
	expect.Is(t, len(e.Find("store.json")), 0) // only a command that can say how it is protected makes the store

	oauthserver.Login(t, e, "k")
	for _, agent := range agents {
		agent.Await("notifications/tools/list_changed")
		expect.Equal(t, "the tools", agent.Tools(), []string{"echo", "whoami", "write"})
		expect.Is(t, agent.Text("echo", kiwi), "kiwi")
	}
	expect.OutputLacks(t, e.Run("status").String(), "sluice login k")
}

func TestALaterLoginAsksForTheScopeThatACallLacked(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{})
	agent := e.Connect(harness.Options{}, "k")
	expect.Failure(t, agent.Call("write", kiwi), "wants the scope", "write", "sluice login k")
	expect.Is(t, s.Counts().Refreshes, 0)
	s.Expire()
	expect.Is(t, agent.Text("echo", kiwi), "kiwi") // the login stands meanwhile
	e.OK("stop")

	for range 2 { // the second keeps what the first gained
		expect.OutputContains(t, oauthserver.Login(t, e, "k").Stderr, "scope=read+write&")
		expect.Is(t, strings.TrimSpace(e.OK("call", "k", "write", "text=kiwi", "--text")), "kiwi")
	}
	e.OK("logout", "k")
	expect.OutputContains(t, oauthserver.Login(t, e, "k").Stderr, "scope=read&")
}

// sessionCounter wraps an MCP server, and knows which of its sessions have not been deleted.
type sessionCounter struct {
	next http.Handler
	open sync.Map
}

func (c *sessionCounter) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch id := req.Header.Get("Mcp-Session-Id"); {
	case req.Method == http.MethodDelete:
		c.open.Store(id, false)
	case id != "":
		c.open.LoadOrStore(id, true)
	}
	c.next.ServeHTTP(w, req)
}

func (c *sessionCounter) count() (n int) {
	for _, open := range c.open.Range {
		if open.(bool) {
			n++
		}
	}
	return n
}

func TestLogoutEndsSessionsAndThenRevokes(t *testing.T) {
	sessions := &sessionCounter{next: oauthserver.Tools()}
	s, e := loggedIn(t, oauthserver.Options{MCP: sessions})
	agent := e.Connect(harness.Options{}, "k")
	expect.Is(t, agent.Text("echo", kiwi), "kiwi")
	expectEcho(t, e)
	expect.OutputContains(t, e.OK("list", "k"), "whoami")
	expect.Is(t, sessions.count(), 2)

	done := expect.Exit(t, e.Run("logout", "k"), 0)
	expect.Is(t, done.Stdout+done.Stderr, "logged out of k\n")
	expect.Equal(t, "sessions, workers, files and revocations",
		[]int{sessions.count(), e.Broker().Workers, len(loginFiles(e)), s.Counts().Revocations}, []int{0, 0, 0, 1})
	tokens := s.Counts().Tokens
	expect.OutputContains(t, e.Run("status").String(), "sluice login k")
	expect.Failure(t, agent.Call("echo", kiwi), "sluice login k")
	expect.OutputLacks(t, e.Run("list", "k").String(), "whoami")
	expect.Is(t, s.Counts().Tokens, tokens)
}

func TestLogoutWithNoDaemonDropsTheCachedLists(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{})
	expect.OutputContains(t, e.OK("list", "k", "--no-daemon"), "whoami")
	s.SetUnavailable(true)
	expect.OutputLacks(t, expect.Exit(t, e.Run("logout", "k"), 0, "forgotten but not revoked", "HTTP 503").Stderr, oauthserver.CredentialPrefix)
	expect.Is(t, len(loginFiles(e)), 0)
	expect.OutputLacks(t, e.Run("list", "k", "--no-daemon").String(), "whoami")
	expect.Is(t, len(e.Processes()), 0)
}

func TestALoginFollowsARenameAndEndsWithARemoval(t *testing.T) {
	s, e := loggedIn(t, oauthserver.Options{})
	e.OK("rename", "k", "renamed")
	expect.OutputContains(t, e.OK("call", "renamed", "echo", "text=kiwi"), "kiwi")
	e.OK("remove", "renamed", "--yes")
	expect.Equal(t, "files and revocations", []int{len(loginFiles(e)), s.Counts().Revocations}, []int{0, 1})
}

func TestALoginFollowsARenameWhoseOutputCannotBeWritten(t *testing.T) {
	_, e := loggedIn(t, oauthserver.Options{})
	expect.Exit(t, e.Exec("sh", "-c", `"$0" rename k renamed 1</dev/null`, e.Bin), 1)
	expect.OutputContains(t, e.OK("call", "renamed", "echo", "text=kiwi"), "kiwi")
}
