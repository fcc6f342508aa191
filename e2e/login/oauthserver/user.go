package oauthserver

import (
	"net/http"
	"regexp"
	"testing"

	"sluice/e2e/harness"
)

var linkLine = regexp.MustCompile(`(?m)^  (https?://.+)\n`)

// Link waits for the link that a running `sluice login` prints. An exit before that is fatal.
func Link(t testing.TB, login *harness.Process) string {
	t.Helper()
	login.AwaitStderr("Open this link")
	harness.Eventually(t, "the link is printed", func() bool { return linkLine.MatchString(login.Stderr()) })
	return linkLine.FindStringSubmatch(login.Stderr())[1]
}

// Visit opens a link as a browser would, follows its redirects, and returns the last status. No answer is fatal.
func Visit(t testing.TB, link string) int {
	t.Helper()
	browser := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Timeout}
	resp, err := browser.Get(link)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// Login runs `sluice login KEY` and plays the user. Failure is fatal.
func Login(t testing.TB, e *harness.Env, key string) harness.Result {
	t.Helper()
	login := e.Start("login", key, "--no-browser")
	if status := Visit(t, Link(t, login)); status != http.StatusOK {
		t.Fatalf("the browser ended on status %d", status)
	}
	result := login.Wait()
	if result.Code != 0 {
		t.Fatal(result)
	}
	return result
}
