package audit

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPayloadLines(t *testing.T) {
	l := OpenPayloads(t.TempDir())
	defer l.Close()
	when := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	l.Write(Payload{Time: when, Agent: "cli", Tool: "k__t", Duration: time.Second,
		Arguments: []byte("{\r\n\t\"n\": 9007199254740993\n}"), Result: []byte("{\"s\":\"é\\n\u009b\xff\",\"f\":1.10}")})
	l.Write(Payload{Time: when, Tool: "k__t", Error: []byte(`{"code":-1}`)})
	want := `{"version":1,"timestamp":"2026-01-02T03:04:05.000000Z","agent":"cli","duration_ms":1000.000,` +
		`"request":{"name":"k__t","arguments":{"n": 9007199254740993}},"response":{"s":"é\n\u009b\ufffd","f":1.10}}` + "\n" +
		`{"version":1,"timestamp":"2026-01-02T03:04:05.000000Z","agent":null,"duration_ms":0.000,` +
		`"request":{"name":"k__t","arguments":null},"response":{"error":{"code":-1}}}` + "\n"
	if got := read(t, l.Path()); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPruningKeepsNewestLiveAndForeignFiles(t *testing.T) {
	dir := t.TempDir()
	keep := []string{filepath.Join(dir, "notes.jsonl"), filepath.Join(dir, "calls-2020-mybackup.jsonl")}
	for _, path := range keep {
		must(t, os.WriteFile(path, nil, 0o600))
	}
	if _, err := NewestPayloadFile(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no log: %v", err)
	}
	daemon := OpenPayloads(dir)
	defer daemon.Close()
	keep = append(keep, daemon.Path())
	for i := range 15 {
		l := OpenPayloads(dir)
		if i >= 6 {
			keep = append(keep, l.Path())
		}
		l.Close()
	}
	for _, path := range keep {
		read(t, path)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != len(keep) {
		t.Errorf("%d files, want %d", len(entries), len(keep))
	}
	if newest, err := NewestPayloadFile(dir); newest != keep[len(keep)-1] {
		t.Errorf("newest = %s, %v", newest, err)
	}
}

func TestPayloadsAreBoundedAndFollowedAcrossFiles(t *testing.T) {
	dir := t.TempDir()
	l := OpenPayloads(dir)
	defer l.Close()
	l.fileSize = 200
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	reader, writer := io.Pipe()
	first := l.Path()
	go func() { writer.CloseWithError(FollowFile(ctx, first, writer)) }()
	lines := bufio.NewScanner(reader)
	for _, tool := range numbers(0, 24) {
		l.Write(Payload{Tool: tool})
		if !lines.Scan() || !strings.Contains(lines.Text(), `"name":"`+tool+`"`) {
			t.Fatalf("waiting for %s: %q, %v", tool, lines.Text(), lines.Err())
		}
	}
	cancel()
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("at the end: %q, %v", lines.Text(), lines.Err())
	}
	if entries, _ := os.ReadDir(dir); len(entries) != payloadFiles {
		t.Errorf("%d files", len(entries))
	}
}

func TestPayloadProblemComesAndGoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logs")
	must(t, os.WriteFile(dir, nil, 0o600))
	l := OpenPayloads(dir)
	defer l.Close()
	if l.Problem() == nil || l.Path() != "" {
		t.Fatal("no problem reported")
	}
	must(t, os.Remove(dir))
	l.Write(Payload{Tool: "kept"})
	must(t, l.Problem())
	if !strings.Contains(read(t, l.Path()), "kept") {
		t.Error("the line is missing")
	}
}
