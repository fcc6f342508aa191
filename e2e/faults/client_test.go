package faults

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestFaultCancellationPassesTheQueue(t *testing.T) {
	e := harness.Serving(t, `f: {args: [{{ledger}}, -era, both]}`)
	waits := 0
	e.EachWay(t, harness.MCPWays, func(t *testing.T, c *harness.Caller) {
		e := e.For(t)
		running := c.MCP.StartRaw(c.MCP.Encode(`"running"`, "tools/call", harness.CallParams("f__wait", "")))
		waits++
		sent := e.AwaitCalls("wait", waits)

		// Over HTTP a cancellation can overtake its request, and nothing shows that a call is queued.
		harness.Eventually(t, "a queued call is cancelled", func() bool {
			queued := c.MCP.StartCall("f__echo", "")
			c.Tools()
			return harness.Within(harness.Timeout/30, func() bool {
				queued.Cancel()
				return e.AuditedOutcomes(c.Agent) != ""
			})
		})
		running.Cancel()
		expect.Equal(t, "the next call", c.Text("f__count", ""), "1")

		ledger := e.Ledger("ledger")
		expect.Equal(t, "queued calls that were sent", len(ledger.Calls("echo")), 0)
		told := ledger.Received("notifications/cancelled")
		if len(told) < waits || told[len(told)-1].Get("params", "requestId") != sent.Get("id") {
			t.Errorf("the server got %v, and then %v", sent, told)
		}
		expect.Equal(t, "outcomes", harness.Distinct(strings.Fields(e.AuditedOutcomes(c.Agent))), []string{"cancelled", "success"})
	})
}

func TestFaultAnInterruptedCommandCancelsItsCall(t *testing.T) {
	e := harness.Serving(t, `f: {args: [{{ledger}}]}`)
	for i, way := range []harness.Way{harness.BySocket, harness.ByBridge} {
		c := e.Via(way, way.String())
		command := c.Launch("call", "f", "wait")
		e.AwaitCalls("wait", i+1)
		command.Signal(os.Interrupt)
		expect.Equal(t, "the session's next call by "+c.Agent, c.Text("f__count", ""), "1")
		// A cancelled call frees its worker before it is recorded, so either line may come first.
		harness.Eventually(t, "both calls are audited", func() bool { return len(e.AuditedCalls(c.Agent)) == 2 })
		outcomes := map[string]string{}
		for _, line := range e.AuditedCalls(c.Agent) {
			outcomes[line.Tool] = line.Outcome
		}
		expect.Equal(t, "audit", outcomes, map[string]string{"wait": "cancelled", "count": "success"})
	}
}

func TestFaultAClientsRootsReachNoOtherServer(t *testing.T) {
	e := harness.Serving(t, `f: {args: [-era, both, -roots-on-start]}`)
	var callers []*harness.Caller
	for i, way := range harness.MCPWays {
		opts := harness.Options{Capabilities: harness.AllCapabilities, Answer: harness.AnswerWith(fmt.Sprint("root-", i))}
		callers = append(callers, e.ViaWith(way, "a", opts))
	}
	for i, roots := range harness.AtOnce(len(callers), func(i int) string { return callers[i].MCP.Call("f__roots", "").Text() }) {
		expect.Equal(t, "the roots", roots, fmt.Sprintf(`{"roots":[{"uri":"file:///root-%d"}]}`, i))
	}
}

func TestFaultFiftyFirstCallsMakeOneDaemonAndOneStart(t *testing.T) {
	e := harness.Configured(t, `f: {args: [{{ledger}}], protocol: legacy}`)
	var counts []string
	for _, r := range harness.AtOnce(50, func(int) harness.Result { return e.Run("call", "f", "count", "--text") }) {
		if r.Code != 0 {
			t.Error(r)
		}
		counts = append(counts, r.Stdout)
	}
	expect.Equal(t, "distinct counts", len(harness.Distinct(counts)), 50)
	expect.Equal(t, "servers started", e.StartCount(), 1)
	expect.Equal(t, "daemons", len(e.Matching("daemon run")), 1)
}

func TestFaultANotificationGetsAnEmpty202(t *testing.T) {
	e := harness.Serving(t, `f: {}`)
	id := e.HTTP("/mcp", harness.Options{}).SessionID()
	for _, body := range []string{
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":404}}`,
		`{"jsonrpc":"2.0","method":"notifications/unheard-of"}`,
	} {
		if reply := e.Do("POST", "/mcp", body, "Mcp-Session-Id", id); reply.Status != http.StatusAccepted || len(reply.Raw) > 0 {
			t.Errorf("%s: %v", body, reply)
		}
	}
}

func TestFaultALongStateDirectoryStillHasASocket(t *testing.T) {
	e := harness.Configured(t, `f: {}`)
	dir := e.Path(strings.Repeat("d", 150))
	long := e.WithEnv("SLUICE_STATE_DIR=" + dir)
	pid := long.OK("call", "f", "pid")
	expect.Equal(t, "the second call", long.OK("call", "f", "pid"), pid)
	long.Connect(harness.Options{}, "f").Text("pid", "")
	expect.Equal(t, "audit lines in that directory", strings.Count(e.ReadFile(dir+"/audit.jsonl"), "\n"), 3)
}

func TestFaultACommandOnTheCallersPathIsFound(t *testing.T) {
	e := harness.Serving(t, `f: {command: only-on-my-path}`)
	e.MakeDirs("bin")
	harness.Symlink(t, harness.FaultServer(t), e.Path("bin/only-on-my-path"))
	expect.Refusal(t, "with the daemon's PATH", e.Run("call", "f", "pid").Outcome(), "only-on-my-path")

	path := e.Path("bin") + ":" + filepath.Dir(e.Bin)
	mine := e.WithEnv("PATH=" + path)
	expect.Equal(t, "call", mine.Run("call", "f", "env", "name=PATH").Outcome().Text, path)
	expect.Equal(t, "connect", mine.Connect(harness.Options{}, "f").WhoAmI().Env["PATH"], path)
}

// unreadCall sends a call by a legacy front, and returns all that comes back, unread.
func unreadCall(t *testing.T, e *harness.Env, front harness.Front, key, params string) io.Reader {
	t.Helper()
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + "}\n"
	if front == harness.OverConnect {
		_, stdin, stdout := e.Pipe(e.Bin, "connect", key)
		t.Cleanup(func() { stdin.Close(); stdout.Close() })
		lines := bufio.NewReader(stdout)
		fmt.Fprintln(stdin, harness.InitializeRequest)
		if _, err := lines.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"+call)
		return lines
	}
	conn := harness.DialTCP(t, e)
	fmt.Fprint(conn, e.PostHead("/mcp/"+key, len(call), "Mcp-Session-Id: "+e.HTTP("/mcp/"+key, harness.Options{}).SessionID()), call)
	return &lazyBody{from: bufio.NewReader(conn)}
}

// lazyBody reads the body of an HTTP response, and nothing until it is asked to.
type lazyBody struct {
	from *bufio.Reader
	resp *http.Response
}

func (b *lazyBody) Read(p []byte) (n int, err error) {
	if b.resp == nil {
		if b.resp, err = http.ReadResponse(b.from, nil); err != nil { //nolint:bodyclose // the test closes the connection
			return 0, err
		}
	}
	return b.resp.Body.Read(p)
}

func TestFaultASlowReaderGetsAllAndStallsNobody(t *testing.T) {
	e := harness.Serving(t, `f: {args: [{{ledger}}], concurrency: parallel, `+harness.SharedFields+`}`, "payload_log: false")
	text := strings.Repeat("x", 6<<20) // more than the kernel buffers
	var readers []io.Reader
	for _, front := range harness.Fronts {
		readers = append(readers, unreadCall(t, e, front, "f", harness.CallParams("sleep", `{"ms":6000,"text":"`+text+`"}`)))
	}
	harness.Eventually(t, "both results wait to be read", func() bool { return len(e.Audit()) == len(readers) })
	e.EachWay(t, harness.Ways, func(_ *testing.T, c *harness.Caller) { c.Text("f__pid", "") })
	for i, r := range readers {
		var line string
		var err error
		for lines := bufio.NewReaderSize(r, 512); err == nil && !strings.Contains(line, `"id":1`); {
			line, err = lines.ReadString('\n')
		}
		if !strings.Contains(line, `"`+text+`"`) {
			t.Errorf("%s: got %d bytes: %.200s (%v)", harness.Fronts[i], len(line), line, err)
		}
	}
}

func TestFaultAFailedCommandExitsNonZeroAndSuggestsAName(t *testing.T) {
	e := harness.Serving(t, `files: {}`)
	e.EachWay(t, []harness.Way{harness.BySocket, harness.ByBridge}, func(t *testing.T, c *harness.Caller) {
		expect.Equal(t, "exit code for isError", c.Call("files__fail", "").Exit, 1)
		for wrong, nearest := range map[string]string{"files__remembr": "remember", "fils__echo": "files"} {
			if r := c.Launch("call", wrong).Wait(); r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, nearest) {
				t.Errorf("want a failure that suggests %s: %v", nearest, r)
			}
		}
	})
}
