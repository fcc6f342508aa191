//go:build servers

package secrets

import (
	"bytes"
	"path/filepath"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/login/oauthserver"
)

func TestKeyringEncryptsALoginThatAStrippedDaemonRefreshes(t *testing.T) {
	t.Parallel()
	s, e := oauthserver.Start(t, oauthserver.Options{}), harness.New(t)
	e.Profile("name: test\nupstreams:\n  k: {url: " + harness.Quote(s.URL) + "}\n")
	k := startKeyring(t, e)
	expectExit(t, oauthserver.Login(t, k.desktop, "k"), 0, "encrypted with a key in the system's keychain")

	k.lock()
	expectExit(t, e.Run("call", "k", "echo"), 1, "keychain is locked; unlock it")
	k.unlock()
	s.Expire()
	expectExit(t, e.Run("call", "k", "echo"), 0)

	files, _ := filepath.Glob(e.Path("~/.local/state/sluice/.secrets/logins/*.json"))
	if len(files) != 1 || s.Counts().Refreshes != 1 {
		t.Fatalf("the logins are %q, after %d refreshes", files, s.Counts().Refreshes)
	}
	stored := harness.Decode[struct {
		Value []byte `json:"value"`
	}](t, e.ReadFile(files[0]))
	if len(stored.Value) == 0 || bytes.Contains(stored.Value, []byte(oauthserver.CredentialPrefix)) {
		t.Errorf("the file holds %q", stored.Value)
	}
}
