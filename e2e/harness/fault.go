package harness

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Identity is the answer of the fault server's whoami tool.
type Identity struct {
	PID          int               `json:"pid"`
	Child        int               `json:"child"` // the pid of its -child
	Cwd          string            `json:"cwd"`
	Argv         []string          `json:"argv"` // without the program
	Env          map[string]string `json:"env"`
	Era          string            `json:"era"`          // "legacy" or "modern"
	Capabilities jsontext.Value    `json:"capabilities"` // the client's, as the server was told them
	Roots        string            `json:"roots"`        // the client's reply to the request that -roots-on-start sends
	Level        string            `json:"level"`        // as logging/setLevel left it
}

// WhoAmI asks a fault server that is served under its own names. An error is fatal.
func (c *Client) WhoAmI() Identity {
	c.t.Helper()
	return Decode[Identity](c.t, c.Text("whoami", ""))
}

// AllCapabilities declares everything that a server can ask of a client.
const AllCapabilities = `{"elicitation":{},"sampling":{},"roots":{}}`

// AnswerWith is an [Options.Answer] that puts word in each kind of answer: as
// the elicited name, the sampled text, and the root file:///word.
func AnswerWith(word string) func(Message) string {
	return func(request Message) string {
		switch request.Method {
		case "elicitation/create":
			return `{"action":"accept","content":{"name":` + Quote(word) + `}}`
		case "sampling/createMessage":
			return `{"role":"assistant","model":"none","content":{"type":"text","text":` + Quote(word) + `}}`
		case "roots/list":
			return `{"roots":[{"uri":` + Quote("file:///"+word) + `}]}`
		}
		return "{}"
	}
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
	var ledger Ledger
	for line := range readLines(e.t, e.Path(name)) {
		// A server that is killed as it writes leaves part of an entry, and has not acted on it.
		last := max(0, bytes.LastIndex(line, []byte(`{"pid":`)))
		ledger = append(ledger, Decode[Entry](e.t, line[last:]))
	}
	return ledger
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

// FaultPIDs returns the pids of the live fault servers, sorted and as their tool pid gives them.
func (e *Env) FaultPIDs() []string {
	e.t.Helper()
	var pids []string
	for _, p := range e.Processes() {
		if strings.HasPrefix(p.Command, FaultServer(e.t)) {
			pids = append(pids, fmt.Sprint(p.PID))
		}
	}
	slices.Sort(pids)
	return pids
}

// AwaitServers waits until the live fault servers are exactly these. Failure is fatal.
func (e *Env) AwaitServers(pids ...string) {
	e.t.Helper()
	want := slices.Sorted(slices.Values(pids))
	if !Within(Timeout, func() bool { return slices.Equal(e.FaultPIDs(), want) }) {
		e.t.Fatalf("the servers running are %v, want %v", e.FaultPIDs(), want)
	}
}

// AwaitCalls waits until n calls of a tool are in Ledger("ledger"), and returns the last.
func (e *Env) AwaitCalls(tool string, n int) Message {
	e.t.Helper()
	Eventually(e.t, fmt.Sprintf("%d calls of %s have reached a server", n, tool), func() bool {
		return len(e.Ledger("ledger").Calls(tool)) >= n
	})
	return e.Ledger("ledger").Calls(tool)[n-1]
}

// Gate returns arguments for the fault server's tool wait, and a function that
// ends the wait. The call then answers with name.
func (e *Env) Gate(name string) (arguments string, open func()) {
	path := e.Path("gates/" + name)
	return fmt.Sprintf(`{"file":%q,"text":%q}`, path, name), func() { e.WriteFile(path, "") }
}

// OfferTools writes the file "tools", for a fault server's -tools-file, with these tools in it.
func (e *Env) OfferTools(names ...string) {
	var lines string
	for _, name := range names {
		lines += fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`+"\n", name)
	}
	e.WriteFile("tools", lines)
}

// StartCount returns how many servers have recorded their start in Ledger("ledger").
func (e *Env) StartCount() int { return len(e.Ledger("ledger").Starts()) }

// Answering describes a client that answers every kind of question with "kiwi".
func Answering(revision string) Options {
	return Options{Revision: revision, Capabilities: AllCapabilities, Answer: AnswerWith("kiwi")}
}
