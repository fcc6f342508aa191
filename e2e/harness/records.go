package harness

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AuditLine is one line of an audit log. It is declared apart from the
// product's own type, so that a renamed field fails a test.
type AuditLine struct {
	Timestamp    string `json:"timestamp"`
	Operation    string `json:"operation"`
	Upstream     string `json:"upstream"`
	Tool         string `json:"tool"`
	Agent        string `json:"agent"`
	Transport    string `json:"transport"`
	Outcome      string `json:"outcome"`
	ErrorClass   string `json:"error_class"`
	ResultBytes  int    `json:"result_bytes"`
	ResultSHA256 string `json:"result_sha256"`
}

// Audit returns the lines of every audit.jsonl under Root. A malformed one is fatal.
func (e *Env) Audit() []AuditLine {
	e.t.Helper()
	var lines []AuditLine
	for _, path := range e.Find("audit.jsonl") {
		lines = append(lines, readLines[AuditLine](e.t, path)...)
	}
	return lines
}

// Entry is one line of the fault server's -ledger file.
type Entry struct {
	PID   int    `json:"pid"`
	Event string `json:"event"` // "start" or "message"
	// Line is a message as the server received it, byte for byte.
	Line string `json:"line"`
}

// Ledger is what fault servers have recorded, in order.
type Ledger []Entry

// Ledger reads the file at [Env.Path](name). It is empty if no server has started.
func (e *Env) Ledger(name string) Ledger {
	e.t.Helper()
	return readLines[Entry](e.t, e.Path(name))
}

// Starts returns the pid of each server that started.
func (l Ledger) Starts() []int {
	var pids []int
	for _, entry := range l {
		if entry.Event == "start" {
			pids = append(pids, entry.PID)
		}
	}
	return pids
}

// Received returns the messages with that method that reached a server.
func (l Ledger) Received(method string) []Message {
	var messages []Message
	for _, entry := range l {
		if m := parse([]byte(entry.Line)); entry.Event == "message" && m.Method == method {
			messages = append(messages, m)
		}
	}
	return messages
}

// Calls returns the calls of that tool that reached a server.
func (l Ledger) Calls(tool string) []Message {
	return slices.DeleteFunc(l.Received("tools/call"), func(m Message) bool { return m.Get("params", "name") != tool })
}

// readLines decodes a file of JSON lines, less a last one that is still being written.
func readLines[T any](t testing.TB, path string) []T {
	t.Helper()
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	var values []T
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		values = append(values, Decode[T](t, string(line)))
	}
	return values
}

// Decode parses JSON text, such as a command's output, into a T. Failure is fatal.
func Decode[T any, Text ~string | ~[]byte](t testing.TB, text Text) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value, jsontext.AllowInvalidUTF8(true)); err != nil {
		t.Fatalf("%v, in: %s", err, clip([]byte(text)))
	}
	return value
}
