// Package login tests logins to remote servers, and what becomes of their tokens.
package login

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

func TestMain(m *testing.M) { harness.Main(m) }

// setUp makes the test parallel, and returns a server and an Env in which it is the upstream k, with more fields if any are given.
func setUp(t *testing.T, options oauthserver.Options, fields ...string) (*oauthserver.Server, *harness.Env) {
	t.Parallel()
	s := oauthserver.Start(t, options)
	e := harness.New(t).WithEnv("BROWSER=true") // no test may open a real one
	writeProfile(e, entry("k", s.URL, fields...))
	return s, e
}

// loggedIn is setUp followed by a login.
func loggedIn(t *testing.T, options oauthserver.Options, fields ...string) (*oauthserver.Server, *harness.Env) {
	s, e := setUp(t, options, fields...)
	oauthserver.Login(t, e, "k")
	return s, e
}

func entry(key, url string, fields ...string) string {
	return "  " + key + ": {" + strings.Join(append([]string{"url: " + harness.Quote(url)}, fields...), ", ") + "}\n"
}

func writeProfile(e *harness.Env, entries ...string) {
	e.Profile("name: test\nport: {{port}}\npayload_log: true\nupstreams:\n" + strings.Join(entries, ""))
}

func echo(e *harness.Env, flags ...string) harness.Result {
	return e.Run(append([]string{"call", "k", "echo", "text=kiwi", "--text"}, flags...)...)
}

func expectEcho(t *testing.T, e *harness.Env, flags ...string) {
	t.Helper()
	expect.Is(t, strings.TrimSpace(expect.Exit(t, echo(e, flags...), 0).Stdout), "kiwi")
}

// expectFailure checks that a command exited 1 with these words, and showed no credential.
func expectFailure(t *testing.T, r harness.Result, words ...string) {
	t.Helper()
	expect.ExitWithNoOutput(t, r, 1, words...)
	expect.OutputLacks(t, r.Stderr, oauthserver.CredentialPrefix)
}

// expectNoLeak checks every file that Sluice wrote. The store encodes its values, so not even it matches.
func expectNoLeak(t *testing.T, e *harness.Env, text string) {
	t.Helper()
	read := 0
	_ = filepath.WalkDir(e.Home, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			expect.Lacks(t, path, string(content), text)
			read++
		}
		return nil
	})
	if read == 0 {
		t.Error("there are no files")
	}
}

// loginFiles returns the files that hold logins.
func loginFiles(e *harness.Env) []string {
	files, _ := filepath.Glob(e.Path("~/.local/state/sluice/.secrets/logins/*.json"))
	return files
}
