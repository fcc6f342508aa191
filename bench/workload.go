package main

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/bench/filler"
)

const megabyte = 1_000_000

// server is a stdio MCP server.
type server struct {
	url   string // set if it is remote
	rules []rule // for Sluice
	key   string
	argv  []string
	probe call     // harmless, and answered without the network
	tools []string // what it lists when asked directly
}

// workload makes calls of the fast server.
type workload struct {
	name string
	next func() call
}

// serial makes each call's text unique, so that a reply to another call is detected.
var serial atomic.Int64

func unique() string { return "call-" + strconv.FormatInt(serial.Add(1), 10) }

func smallCall() call {
	text := unique()
	return call{tool: "echo", arguments: `{"text":"` + text + `"}`, want: text}
}

func largeResult(size int) func() call {
	tail := filler.Text(size)
	return func() call {
		text := unique()
		return call{tool: "fetch", arguments: fmt.Sprintf(`{"text":%q,"bytes":%d}`, text, size), want: text, tail: tail}
	}
}

func screenshot(size int) call {
	return call{tool: "screenshot", arguments: fmt.Sprintf(`{"bytes":%d}`, size), tail: filler.Base64(size)}
}

func largeArgument(size int) func() call {
	text := filler.Text(size)
	quoted, _ := jsontext.AppendQuote(nil, text) // filler is UTF-8
	c := call{tool: "store", arguments: `{"text":` + string(quoted) + "}", want: filler.Receipt(text)}
	return func() call { return c }
}

const (
	loadSmall    = "Small call"
	loadResult   = "1 MB result"
	loadArgument = "1 MB argument"
)

func workloads() []workload {
	return []workload{{loadSmall, smallCall}, {loadResult, largeResult(megabyte)}, {loadArgument, largeArgument(megabyte)}}
}

// heavyFlag gives the fast server the tools of the load part.
const heavyFlag = "-heavy"

// fastServers returns copies of bench/programs/server, each with that many tools.
func (bm *benchmark) fastServers(count, tools int, flags ...string) ([]server, error) {
	first := server{argv: append([]string{bm.built("server"), "-tools", strconv.Itoa(tools)}, flags...), probe: smallCall()}
	err := bm.learnTools(&first)
	servers := make([]server, count)
	for i := range servers {
		servers[i] = first
		servers[i].key = fmt.Sprint("fast", i)
	}
	return servers, err
}

// realServers returns the five that each agent of a fleet has.
func (bm *benchmark) realServers() ([]server, error) {
	// Every tool of server-github calls GitHub, so Node's fetch is replaced with an offline one.
	offline := bm.built("offline.cjs")
	if err := os.WriteFile(offline, []byte(`globalThis.fetch = async () => Response.json({title: "offline"})`), 0o600); err != nil {
		return nil, err
	}
	program := func(name string) string { return bm.installed("mcp-server-" + name) }
	servers := []server{
		{key: "everything", argv: []string{program("everything")},
			probe: call{tool: "echo", arguments: `{"message":"hello"}`, want: "Echo: hello"}},
		{key: "filesystem", argv: []string{program("filesystem"), bm.built("")},
			probe: call{tool: "list_allowed_directories", arguments: "{}", want: bm.built(""), loose: true}},
		{key: "memory", argv: []string{program("memory")},
			probe: call{tool: "read_graph", arguments: "{}", want: `"entities"`, loose: true}},
		{key: "sequential-thinking", argv: []string{program("sequential-thinking")},
			probe: call{tool: "sequentialthinking", want: `"thoughtNumber": 1`, loose: true,
				arguments: `{"thought":"x","thoughtNumber":1,"totalThoughts":1,"nextThoughtNeeded":false}`}},
		{key: "github", argv: []string{"--require", offline, program("github")},
			probe: call{tool: "get_issue", arguments: `{"owner":"o","repo":"r","issue_number":1}`, want: "offline", loose: true}},
	}
	err := inParallel(len(servers), func(i int) error {
		sv := &servers[i]
		sv.argv = append([]string{bm.installed("node")}, sv.argv...)
		return bm.learnTools(sv)
	})
	return servers, err
}

// learnTools asks a server directly, in a testbed that has been through these steps.
func (bm *benchmark) learnTools(sv *server, steps ...func(*testbed) error) error {
	b, err := newTestbed(bm)
	if err != nil {
		return err
	}
	defer b.remove()
	for _, step := range steps {
		if err := step(b); err != nil {
			return err
		}
	}
	return b.withTimeout(func() error {
		s, err := openSession(b, b.stdioEndpoint(b.home, sv.argv, *sv))
		if err != nil {
			return err
		}
		if err := s.list(); err != nil {
			return err
		}
		if sv.tools, err = s.listed(); err == nil && len(sv.tools) == 0 {
			err = fmt.Errorf("%v lists no tools", sv.argv)
		}
		return err
	})
}

// agentEntry is a server as an agent's file gives it. Two of the peers read the same form.
type agentEntry struct {
	Command   string   `json:"command,omitzero"`
	Args      []string `json:"args,omitzero"`
	URL       string   `json:"url,omitzero"`
	Lifecycle string   `json:"lifecycle,omitzero"` // mcporter's
}

func entries(servers []server, lifecycle string) map[string]agentEntry {
	byKey := map[string]agentEntry{}
	for _, sv := range servers {
		byKey[sv.key] = sv.entry(lifecycle)
	}
	return byKey
}

func (sv server) entry(lifecycle string) agentEntry {
	if sv.url != "" {
		return agentEntry{URL: sv.url, Lifecycle: lifecycle}
	}
	return agentEntry{Command: sv.argv[0], Args: sv.argv[1:], Lifecycle: lifecycle}
}
