package audit

import (
	"bytes"
	"crypto/sha256"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func openLog(t *testing.T, dir string, size int64) *Log {
	l := Open(dir, nil)
	l.rollSize = size
	t.Cleanup(l.Close)
	return l
}

func toolOf(t *testing.T, line []byte) string {
	t.Helper()
	var r struct {
		Tool string `json:"tool"`
	}
	must(t, json.Unmarshal(line, &r))
	return r.Tool
}

func tools(t *testing.T, dir string, n int, f Filter) []string {
	t.Helper()
	lines, err := Tail(dir, n, f)
	must(t, err)
	var names []string
	for _, line := range lines {
		names = append(names, toolOf(t, line))
	}
	return names
}

func wantTools(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestLinesInFileAndEcho(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	var echo bytes.Buffer
	l := Open(dir, &echo)
	when := time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))
	l.Write(Record{Time: when, Operation: OpCall, Upstream: "k", Tool: "t", Agent: "cli", Transport: TransportBridge,
		Duration: 1500 * time.Microsecond, Outcome: Success, Result: []byte("abc")})
	l.Write(Record{Time: when, Operation: OpSearch, Transport: TransportUnix, Outcome: Timeout, ErrorClass: "slow"})
	l.Close()
	l.Write(Record{Tool: "after Close"})

	want := `{"version":1,"timestamp":"2026-01-02T03:04:05.000000Z","operation":"call","upstream":"k","tool":"t","agent":"cli",` +
		`"transport":"file_bridge","duration_ms":1.500,"outcome":"success","error_class":null,"result_bytes":3,` +
		`"result_sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad","target":"k","status":"success"}` + "\n" +
		`{"version":1,"timestamp":"2026-01-02T03:04:05.000000Z","operation":"search","upstream":null,"tool":null,"agent":null,` +
		`"transport":"unix","duration_ms":0.000,"outcome":"timeout","error_class":"slow","result_bytes":null,` +
		`"result_sha256":null,"target":null,"status":"timeout"}` + "\n"
	if got := read(t, filepath.Join(dir, FileName)); got != want || echo.String() != want {
		t.Errorf("file:\n%secho:\n%swant:\n%s", got, &echo, want)
	}
	if info, err := os.Stat(filepath.Join(dir, FileName)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("not private: %v, %v", info, err)
	}
}

func TestOddNamesStayText(t *testing.T) {
	odd := "a\"\\\n\x1b[2J\x7f\u009b\u202e\u2028"
	line := (&Record{Tool: odd + "\xff"}).appendLine(nil)
	if toolOf(t, line) != odd+"\ufffd" || bytes.ContainsFunc(line[:len(line)-1], needsEscape) {
		t.Errorf("%q", line)
	}
	line = (&Record{Tool: strings.Repeat("é", 1<<20)}).appendLine(nil)
	if got := toolOf(t, line); got != strings.Repeat("é", maxName/2)+"…" {
		t.Errorf("cut to %d bytes", len(got))
	}
}

// Each Log has its own descriptor and locks, as a separate process would.
func TestWritersSharingADirectoryLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for writer := range 4 {
		l := openLog(t, dir, 8<<10)
		for half := range 2 {
			wg.Go(func() {
				for i := range 200 {
					l.Write(Record{Tool: strconv.Itoa(writer*400 + half*200 + i)})
				}
			})
		}
	}
	wg.Wait()
	got := tools(t, dir, 1<<30, Filter{})
	slices.Sort(got)
	if total, distinct := len(got), len(slices.Compact(got)); total != 1600 || distinct != 1600 {
		t.Errorf("%d records, %d distinct", total, distinct)
	}
	if rolled, _ := rolledFiles(dir); len(rolled) < 5 {
		t.Errorf("rolled only %d times", len(rolled))
	}
}

func TestRecoversFromDeletion(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	l := openLog(t, dir, rollSize)
	must(t, os.RemoveAll(dir))
	l.Check()
	l.Write(Record{Tool: "checked"})
	wantTools(t, tools(t, dir, 9, Filter{}), "checked")

	must(t, os.RemoveAll(dir))
	l.out.checked = time.Now().Add(-2 * recheckAfter)
	l.Write(Record{Tool: "later"})
	wantTools(t, tools(t, dir, 9, Filter{}), "later")
}

func TestProblemComesAndGoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(dir, nil, 0o600))
	l := openLog(t, dir, rollSize)
	l.Write(Record{Tool: "lost"})
	if err := l.Problem(); err == nil || !strings.Contains(err.Error(), dir) {
		t.Fatalf("Problem() = %v", err)
	}
	must(t, os.Remove(dir))
	l.Write(Record{Tool: "kept"})
	must(t, l.Problem())
	wantTools(t, tools(t, dir, 9, Filter{}), "kept")
}

// The file size limit gives a real short write, as a full disk does.
func TestTornLineDoesNotSpoilTheNext(t *testing.T) {
	signal.Ignore(syscall.SIGXFSZ)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	for _, restart := range []bool{false, true} {
		dir := t.TempDir()
		l := openLog(t, dir, rollSize)
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 40, Max: usual.Max}))
		l.Write(Record{Tool: "torn"})
		l.Write(Record{Tool: "lost"})
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
		if l.Problem() == nil {
			t.Fatal("no problem reported")
		}
		if restart {
			l = openLog(t, dir, rollSize)
		}
		l.Write(Record{Tool: "whole"})
		must(t, l.Problem())
		lines := strings.Split(read(t, filepath.Join(dir, FileName)), "\n")
		if len(lines) != 3 || len(lines[0]) != 40 || toolOf(t, []byte(lines[1])) != "whole" {
			t.Errorf("restart=%v: %q", restart, lines)
		}
	}
}

// A blank line would stop a program that parses each line.
func TestAnotherWritersUnfinishedWriteIsNoTornLine(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	other, err := openAppender(dir, path)
	must(t, err)
	defer other.close()
	var writing sync.WaitGroup
	defer writing.Wait()
	var finished atomic.Bool
	writing.Go(func() {
		defer finished.Store(true)
		line := []byte(strings.Repeat("x", 4<<20) + "\n")
		for range 16 {
			if err := other.write(line); err != nil {
				t.Error(err)
			}
		}
	})
	for !finished.Load() {
		a, err := openAppender(dir, path)
		must(t, err)
		if a.close(); a.torn {
			t.Fatalf("the line is taken for torn at byte %d", a.size)
		}
	}
}

func TestLastDescriptorAddsNoBlankLine(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	must(t, os.WriteFile(path, []byte("first\n"), 0o600))
	lowestFree, err := syscall.Open(path, syscall.O_RDONLY, 0)
	must(t, err)
	must(t, syscall.Close(lowestFree))
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(lowestFree) + 1, Max: usual.Max}))
	a, err := openAppender(dir, path)
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
	must(t, err)
	defer a.close()
	must(t, a.write([]byte("second\n")))
	if got := read(t, path); got != "first\nsecond\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestBlockedFileDelaysOnlyWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, unblock := newQueue("audit log", "dir"), make(chan struct{})
		var returned, written atomic.Int32
		for range 3 {
			go func() {
				q.do(func() error { <-unblock; written.Add(1); return nil }, true)
				returned.Add(1)
			}()
		}
		time.Sleep(time.Hour)
		if err := q.Problem(); err == nil || !strings.Contains(err.Error(), "blocked") || returned.Load() != 0 {
			t.Fatalf("%d writes returned, and the problem is %v", returned.Load(), err)
		}
		q.Close()
		time.Sleep(blockedAfter)
		if n := returned.Load(); n != 3 {
			t.Errorf("%d of 3 writes returned after Close", n)
		}
		close(unblock)
		<-q.closed
		if n := written.Load(); n != 3 || q.Problem() != nil {
			t.Errorf("%d of 3 queued writes were done once the file took them: %v", n, q.Problem())
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	l := Open(b.TempDir(), nil)
	defer l.Close()
	r := Record{Time: time.Now(), Operation: OpCall, Upstream: "docs", Tool: "search", Agent: "cli",
		Transport: TransportUnix, Duration: time.Millisecond, Outcome: Success, Result: make([]byte, 200)}
	b.ReportAllocs()
	for b.Loop() {
		l.Write(r)
	}
}

func TestALargeResultIsHashedWhole(t *testing.T) {
	result := []byte(strings.Repeat("0123456789", 300_000))
	if got, want := hash(result), sha256.Sum256(result); got != want {
		t.Errorf("got %x, want %x", got, want)
	}
}
