package secret

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// fakeKeychain provokes faults, and keeps these tests from the real one.
type fakeKeychain struct {
	passwords sync.Map
	asked     atomic.Int32
	err       error
	gate      chan struct{} // if set, answers wait until it is closed
}

func (k *fakeKeychain) fetch(_ context.Context, location keyLocation, initial string) (string, string, error) {
	k.asked.Add(1)
	if k.gate != nil {
		<-k.gate
	}
	if k.err != nil {
		return "", "", k.err
	}
	if initial != "" {
		k.passwords.Store(location.Account, initial)
	}
	if password, ok := k.passwords.Load(location.Account); ok {
		return password.(string), "", nil
	}
	return "", "", errKeyLost
}

// setUp returns a keychain, and a function that opens one store as another process would.
func setUp(t *testing.T) (*fakeKeychain, func() *Store) {
	t.Setenv(Setting, "")
	dir, k := t.TempDir(), new(fakeKeychain)
	return k, func() *Store {
		s := Open(dir)
		s.keys.keychain = k
		return s
	}
}

func set(t *testing.T, s *Store, name, value string) Protection {
	t.Helper()
	chosen, err := s.Set(map[string]string{name: value})
	if err != nil {
		t.Error(err)
	}
	return chosen
}

func get(s *Store, name string) (string, error) {
	now, err := s.Read()
	if err != nil {
		return "", err
	}
	values, err := now.Values(name)
	return values[name], err
}

func TestAWarmReaderSeesEachNewValueAndAsksTheKeychainOnce(t *testing.T) {
	k, open := setUp(t)
	writer, reader := open(), open()
	for i := range 20 { // the values are equally long, and follow faster than a file's time can tell
		want := fmt.Sprintf("value-\xff-%02d", i)
		set(t, writer, "A", want)
		if got, err := get(reader, "A"); got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	first, _ := reader.Read()
	if again, _ := reader.Read(); again != first || k.asked.Load() != 2 {
		t.Errorf("the file was read again: %v; two processes asked the keychain %d times", again != first, k.asked.Load())
	}
	if stored := string(first.contents.Secrets["A"].Value); strings.Contains(stored, "value") {
		t.Errorf("the value is stored as %q", stored)
	}
}

func TestWritersLoseNothing(t *testing.T) {
	_, open := setUp(t)
	want := map[string]string{}
	var all sync.WaitGroup
	for i := range 12 {
		name := fmt.Sprint("S", i)
		want[name] = "of " + name
		all.Go(func() { set(t, open(), name, "of "+name) })
	}
	all.Wait()
	now, _ := open().Read()
	if got, err := now.Values(now.Names()...); !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheFirstChoiceOfProtectionStands(t *testing.T) {
	k, open := setUp(t)
	k.err = errLocked
	if _, err := open().Set(map[string]string{"A": "a"}); !errors.Is(err, errLocked) {
		t.Fatalf("a locked keychain gave %v", err)
	}
	k.err = errNoKeychain
	if got := set(t, open(), "A", "a"); got != PrivateFile {
		t.Fatalf("without a keychain it chose %q", got)
	}
	k.err = nil
	if err := open().Remove("A"); err != nil {
		t.Fatal(err)
	}
	chosen := set(t, open(), "B", "b")
	if now, _ := open().Read(); chosen != "" || now.Protection() != PrivateFile {
		t.Errorf("it chose again: %q, %q", chosen, now.Protection())
	}

	k, open = setUp(t)
	set(t, open(), "A", "a")
	k.err = errNoKeychain
	if _, err := open().Set(map[string]string{"B": "b"}); !errors.Is(err, errNoKeychain) {
		t.Errorf("an encrypted store without its keychain gave %v", err)
	}
}

func TestALostKeyIsReplacedOnlyWhenNoValueNeedsIt(t *testing.T) {
	k, open := setUp(t)
	set(t, open(), "A", "a")
	k.passwords.Clear()
	if _, err := open().Set(map[string]string{"B": "b"}); !errors.Is(err, errKeyLost) {
		t.Fatalf("got %v", err)
	}
	if err := open().Remove("A"); err != nil {
		t.Fatal(err)
	}
	set(t, open(), "A", "again")
	if got, err := get(open(), "A"); got != "again" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestASilentKeychainIsAskedOnceAndItsLateAnswerCounts(t *testing.T) {
	k, open := setUp(t)
	set(t, open(), "A", "a")
	k.gate = make(chan struct{})
	s := open()
	s.keys.patience = time.Millisecond
	for range 3 {
		if _, err := get(s, "A"); !errors.Is(err, errSilent) {
			t.Fatalf("got %v", err)
		}
	}
	close(k.gate)
	<-s.keys.latest.done
	if got, err := get(s, "A"); got != "a" || k.asked.Load() != 2 {
		t.Errorf("got %q, %v, after %d requests", got, err, k.asked.Load())
	}
}

func TestABadFileIsNamedAndNeverOverwritten(t *testing.T) {
	_, open := setUp(t)
	s := open()
	set(t, s, "A", "a")
	good, _ := os.ReadFile(s.Path)
	for text, want := range map[string]string{
		"":                                "damaged",
		`{"version":1,"secrets":hunter2}`: "damaged",
		`{"version":2,"secrets":[]}`:      "newer Sluice",
	} {
		_ = os.WriteFile(s.Path, []byte(text), 0o600)
		_, err := open().Set(map[string]string{"B": "b"})
		if now, _ := os.ReadFile(s.Path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || string(now) != text {
			t.Errorf("%s gave %v, and is now %s", text, err, now)
		}
	}
	_ = os.WriteFile(s.Path, []byte(strings.Replace(string(good), `"A"`, `"B"`, 1)), 0o600)
	if got, err := get(open(), "B"); err == nil {
		t.Errorf("a value under another name opened as %q", got)
	}
}
