package remote

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestDroppedCallIsUnknownAndNeverSentAgain(t *testing.T) {
	eachKind(t, []kind{legacyJSON, modern, oldSSE}, func(t *testing.T, s *server, e *harness.Env) {
		c := e.Connect(harness.Options{}, "k", "--agent", "a")
		call := c.StartCall("wait", `{}`)
		harness.Eventually(t, "the call runs", func() bool { return s.waiting.Load() == 1 })
		s.CloseClientConnections()
		reply := call.Wait()
		expect.RPCError(t, reply, 0, -31004)
		expect.Failure(t, reply, "the outcome is unknown")
		expect.Is(t, e.Audit()[len(e.Audit())-1].ErrorClass, "server_lost")
		harness.Eventually(t, "a later call succeeds", func() bool { return c.Call("echo", `{"text":"hi"}`).Text() == "hi" })
		expect.Is(t, len(s.received("wait")), 1)
	})
}

func TestSlowCallTimesOutAndIsCancelled(t *testing.T) {
	eachKind(t, []kind{legacy, modern}, func(t *testing.T, s *server, e *harness.Env) {
		e.OK("call", "k", "session")
		expect.Exit(t, e.Run("call", "k", "wait", "--timeout", "1"), 1, "timed out")
		harness.Eventually(t, "the server sees the cancellation", func() bool { return s.cancelled.Load() == 1 })
	})
}

// rawServer is a legacy server with no sessions, whose tool t gives the result in answer as it is.
func rawServer(t *testing.T, answer func(w http.ResponseWriter, call harness.Message, envelope string)) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := harness.Message{Raw: body}
		switch envelope := `{"jsonrpc":"2.0","id":` + m.Get("id") + `,"result":`; m.Get("method") {
		case "initialize":
			fmt.Fprint(w, envelope+`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}}`)
		case "tools/list":
			fmt.Fprint(w, envelope+`{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}}`)
		case "tools/call":
			answer(w, m, envelope)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}))
	t.Cleanup(s.Close)
	return s.URL
}

func TestPayloadsPassByteForByteAndOnOneLine(t *testing.T) {
	t.Parallel()
	const arguments = `{"n":12345678901234567890.10, "s":"\u00e9é\n"}`
	pretty := rawServer(t, func(w http.ResponseWriter, call harness.Message, envelope string) {
		fmt.Fprint(w, envelope+"{\n\"structuredContent\":"+call.Get("params", "arguments")+",\n\"content\":[]}}\n")
	})
	lines := rawServer(t, func(w http.ResponseWriter, call harness.Message, envelope string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: "+envelope+"{\r\ndata: \"structuredContent\":"+call.Get("params", "arguments")+",\r\ndata: \"content\":[]}}\r\n\r\n")
	})
	e := serving(t, entry("pretty", pretty), entry("lines", lines))
	for _, front := range harness.Fronts {
		for _, key := range []string{"pretty", "lines"} {
			expect.Is(t, string(e.Dial(front, key, harness.Options{}).Call("t", arguments).Result), `{ "structuredContent":`+arguments+`, "content":[]}`)
		}
	}
}

func TestFaultyServersCostOnlyThemselvesAndShowNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-do-not-show"
	good, elsewhere := newServer(t, modern), newServer(t, modern)
	faulty := func(handle http.HandlerFunc) string {
		s := httptest.NewServer(handle)
		t.Cleanup(s.Close)
		return s.URL
	}
	cases := map[string]struct{ url, says string }{
		"down":   {fmt.Sprint("http://127.0.0.1:", harness.FreePort(t)), "cannot reach 127.0.0.1:"},
		"page":   {faulty(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "<html>", r.URL, r.Header) }), "no JSON-RPC reply"},
		"absent": {faulty(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusNotFound) }), "404 Not Found; check `url`"},
		"moved":  {faulty(http.RedirectHandler(elsewhere.URL+"/?"+secret, http.StatusPermanentRedirect).ServeHTTP), "another origin"},
		"silent": {faulty(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}), "startup_timeout_seconds"},
		"quoting": {faulty(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"bad key %s"}}`, strings.TrimPrefix(r.Header.Get("X-Key"), "Key "))
		}), "refused the handshake: bad key ***"},
	}
	entries := []string{good.entry("good")}
	for key, c := range cases {
		fields := []string{`headers: {X-Key: "Key ${KEY}"}`}
		if key == "silent" {
			fields = append(fields, "startup_timeout_seconds: 0.3")
		}
		entries = append(entries, entry(key, c.url+"/mcp?key=${KEY}", fields...))
	}
	e := configured(t, entries...).WithEnv("KEY=" + secret)
	for key, c := range cases {
		r := expect.Exit(t, e.Run("call", key, "t"), 1, c.says)
		expect.OutputLacks(t, r.Stdout+r.Stderr+e.Run("logs", key).Stdout, secret)
	}
	expect.Is(t, e.OK("call", "good", "echo", "text=hi", "--text"), "hi\n")
	expect.Is(t, len(elsewhere.received("")), 0)
	e.OK("stop")
	err := filepath.WalkDir(e.Home, func(path string, file os.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() {
			expect.Lacks(t, path, e.ReadFile(path), secret)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
