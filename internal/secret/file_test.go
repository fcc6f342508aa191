package secret

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileHasTheStoresProtectionAndNoName(t *testing.T) {
	k, open := setUp(t)
	path, value := filepath.Join(t.TempDir(), "file"), []byte("hunter2")
	writer := open().File(path)
	if err := writer.Write(value); err == nil {
		t.Error("a write made the store")
	}
	if chosen, err := writer.store.Prepare(); chosen != Keychain || errors.Join(err, writer.Write(value)) != nil {
		t.Fatalf("the store is %q (%v), or the write failed", chosen, err)
	}
	if text, _ := os.ReadFile(path); bytes.Contains(text, value) || bytes.Contains(text, base64.StdEncoding.AppendEncode(nil, value)) {
		t.Errorf("the file holds %s", text)
	}
	reader := open().File(path)
	expect := func(f *File, want string, wantErr error) {
		t.Helper()
		if got, err := f.Read(); string(got) != want || !errors.Is(err, wantErr) {
			t.Errorf("the value is %q (%v), not %q (%v)", got, err, want, wantErr)
		}
	}
	k.err = errLocked
	expect(reader, "", errLocked)
	k.err = nil
	expect(reader, "hunter2", nil)

	before, _ := reader.store.Read()
	if err := writer.Write([]byte("rotated again")); err != nil {
		t.Fatal(err)
	}
	expect(reader, "rotated again", nil)
	if now, _ := reader.store.Read(); now != before || len(now.Names()) > 0 {
		t.Errorf("the store has changed, and holds %q", now.Names())
	}

	k.passwords.Clear()
	expect(open().File(path), "", nil)
}
