package migrate

import "testing"

func TestShortSecretsComeBackInTheirOwnQuotes(t *testing.T) {
	h := withFiles(t, map[string]string{
		codexFile:  "[mcp_servers.db]\ncommand = 'db'\nenv = {DB_TOKEN = 'abc11'}\n",
		hermesFile: "mcp_servers:\n  gh:\n    command: gh\n    env:\n      TOKEN: abc12\n      OTHER_TOKEN: 'abc13' # mine\n",
	})
	original := h.files(t, false)
	h.moveSecrets()
	for _, value := range []string{"abc11", "abc12", "abc13"} {
		if names := h.holders(value); names != nil {
			t.Errorf("%s is still in %q", value, names)
		}
	}
	h.undoAll()
	for name, got := range h.files(t, false) {
		if got != original[name] {
			t.Errorf("%s came back as %q, want %q", name, got, original[name])
		}
	}
}
