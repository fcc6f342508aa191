package audit

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func numbers(from, to int) []string {
	var all []string
	for i := from; i < to; i++ {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

func writeAll(l *Log, tools []string) {
	for _, tool := range tools {
		l.Write(Record{Tool: tool})
	}
}

func TestTailCrossesChunksAndFiles(t *testing.T) {
	dir := t.TempDir()
	wantTools(t, tools(t, filepath.Join(dir, "missing"), 5, Filter{}))
	writeAll(openLog(t, dir, 3*chunkSize), numbers(0, 2000))
	for _, n := range []int{0, 1, 700, 2000, 5000} {
		wantTools(t, tools(t, dir, n, Filter{}), numbers(max(0, 2000-n), 2000)...)
	}
}

func TestFilters(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir, 1)
	now := time.Now()
	l.Write(Record{Time: now.Add(-time.Hour), Tool: "a", Upstream: "u", Agent: "x", Outcome: Success, Operation: OpCall, Transport: TransportHTTP})
	l.Write(Record{Time: now, Tool: "b", Upstream: "v", Agent: "y", Outcome: Timeout, Operation: OpList, Transport: TransportUnix})
	for _, f := range []Filter{{Tool: "a"}, {Upstream: "u"}, {Agent: "x"}, {Outcome: "success"}, {Operation: "call"}, {Transport: "http"}} {
		wantTools(t, tools(t, dir, 1, f), "a")
	}
	wantTools(t, tools(t, dir, 9, Filter{Since: now.Add(-time.Minute)}), "b")
	wantTools(t, tools(t, dir, 9, Filter{Tool: "a", Agent: "y"}))
}

func TestTailSkipsDamage(t *testing.T) {
	dir := t.TempDir()
	line := func(tool string) string { return string((&Record{Tool: tool}).appendLine(nil)) }
	content := line("a") + "\n" + strings.Repeat("\x00", 3*chunkSize) + "\n" + line("torn")[:50] + line("b") + line("unfinished")[:90]
	must(t, os.WriteFile(filepath.Join(dir, FileName), []byte(content), 0o600))
	wantTools(t, tools(t, dir, 9, Filter{}), "a", "b")
}

// follow runs Follow, and returns a function that waits for the next records.
func follow(t *testing.T, dir string, n int) (expect func(tools ...string)) {
	lines, done := make(chan []byte, 5000), make(chan error, 1)
	go func() {
		done <- Follow(t.Context(), dir, n, Filter{}, func(line []byte) error { lines <- line; return nil })
	}()
	t.Cleanup(func() { must(t, <-done) })
	return func(tools ...string) {
		t.Helper()
		for _, want := range tools {
			select {
			case line := <-lines:
				wantTools(t, []string{toolOf(t, line)}, want)
			case <-time.After(30 * time.Second):
				t.Fatalf("%q never came", want)
			}
		}
	}
}

func TestFollowHasNoGapOrRepeat(t *testing.T) {
	for _, size := range []int64{2 << 10, rollSize} {
		dir := filepath.Join(t.TempDir(), "state")
		l := openLog(t, dir, size)
		writeAll(l, numbers(0, 50))
		expect := follow(t, dir, 1<<30)
		writeAll(l, numbers(50, 1000)) // races with the tail
		expect(numbers(0, 1000)...)
		writeAll(l, numbers(1000, 2000)) // rolls many times between polls
		expect(numbers(1000, 2000)...)

		must(t, os.RemoveAll(dir))
		l.Check()
		writeAll(l, numbers(0, 30))
		expect(numbers(0, 30)...)
	}
}

func TestFollowSeesAWriterThatMissedTheRollOver(t *testing.T) {
	dir := t.TempDir()
	slow, roller := openLog(t, dir, rollSize), openLog(t, dir, 1)
	writeAll(roller, []string{"a"})
	expect := follow(t, dir, 1)
	expect("a")
	writeAll(roller, []string{"b"})
	expect("b")
	writeAll(slow, []string{"late"})
	expect("late")
}

func TestFollowStopsWhenEmitFails(t *testing.T) {
	dir := t.TempDir()
	writeAll(openLog(t, dir, rollSize), []string{"a"})
	broken := errors.New("broken pipe")
	if err := Follow(context.Background(), dir, 1, Filter{}, func([]byte) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
