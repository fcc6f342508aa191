//go:build servers

package realworld

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// realStep is a request, and text that its direct answer must hold, so that two failures cannot agree.
type realStep struct{ method, params, holds string }

func realCall(tool, arguments, holds string) realStep {
	return realStep{"tools/call", harness.CallParams(tool, arguments), holds}
}

var realClock = regexp.MustCompile(`\d+:\d\d:\d\d\PL*([AP]M)?`)

// realPayload returns a reply without its id, the modern era's fields or the time of day.
func realPayload(t *testing.T, m harness.Message) string {
	t.Helper()
	if m.Result == nil {
		return "error " + m.Get("error")
	}
	members := harness.Decode[map[string]jsontext.Value](t, m.Result)
	for _, name := range []string{"resultType", "ttlMs", "cacheScope", "_meta"} {
		delete(members, name)
	}
	text, err := json.Marshal(members, json.Deterministic(true))
	if err != nil {
		t.Fatal(err)
	}
	return realClock.ReplaceAllString(string(text), "TIME")
}

// realCompare takes the steps with a legacy server directly, then through Sluice in both eras on both fronts.
func realCompare(t *testing.T, e *harness.Env, steps []realStep, program string, args ...string) {
	realCompareWith(t, e, fmt.Sprintf("command: %s, args: [%s]", program, strings.Join(args, ", ")), steps, program, args...)
}

// realCompareWith is realCompare with these fields for the upstream.
func realCompareWith(t *testing.T, e *harness.Env, upstream string, steps []realStep, program string, args ...string) {
	e.Profile("name: test\nport: {{port}}\nupstreams:\n  k: {" + upstream + "}")
	e.Serve()
	direct := e.Stdio(harness.Answering(harness.Legacy), program, args...)
	var want []string
	for _, step := range steps {
		want = append(want, realPayload(t, direct.Request(step.method, step.params)))
		if got := want[len(want)-1]; !strings.Contains(got, step.holds) {
			t.Fatalf("directly, %+v gave %s", step, got)
		}
	}
	direct.Close()

	for _, front := range harness.Fronts {
		for _, revision := range harness.Revisions {
			t.Run(fmt.Sprint(front, ",", revision), func(t *testing.T) {
				// On a connect, the probe of a server that has tasks is declined. The requests are translated all the same.
				opts := harness.Answering(revision)
				opts.NoHandshake = front == harness.OverConnect && revision == harness.Modern && direct.Handshake.Get("result", "capabilities", "tasks") != ""
				c := e.For(t).Dial(front, "k", opts)
				if opts.NoHandshake {
					expect.Is(t, c.Request("server/discover", "").Code(), -32601)
				} else {
					expect.Field(t, c.Handshake, "result instructions", direct.Handshake.Get("result", "instructions"))
				}
				if revision == harness.Legacy {
					for _, member := range []string{"serverInfo", "capabilities"} {
						got, direct := c.Handshake, direct.Handshake
						got.Result, direct.Result = []byte(got.Get("result", member)), []byte(direct.Get("result", member))
						// Any list can change behind a broker, by a reload or a correction of its cache.
						if realPayload(t, got) != strings.ReplaceAll(realPayload(t, direct), `"listChanged":false`, `"listChanged":true`) {
							t.Errorf("%s is %s, and directly %s", member, got.Result, direct.Result)
						}
					}
				}
				for i, step := range steps {
					if got := realPayload(t, c.Request(step.method, step.params)); got != want[i] {
						t.Errorf("%s %s\nthrough Sluice: %.2000s\ndirectly:       %.2000s", step.method, step.params, got, want[i])
					}
				}
			})
		}
	}
}

func TestServerEverythingIsTheSameThroughSluice(t *testing.T) {
	t.Parallel()
	realCompare(t, harness.New(t), everythingSteps(), harness.Tool(t, "mcp-server-everything"))
}

func everythingSteps() []realStep {
	return []realStep{
		{"resources/list", "", "architecture.md"},
		{"resources/templates/list", "", "{resourceId}"},
		{"resources/read", `{"uri":"demo://resource/static/document/features.md"}`, "text/markdown"},
		{"resources/read", `{"uri":"demo://resource/dynamic/text/3"}`, "Resource 3"},
		{"prompts/list", "", "completable-prompt"},
		{"prompts/get", `{"name":"args-prompt","arguments":{"city":"Tromsø"}}`, "Tromsø"},
		{"prompts/get", `{"name":"resource-prompt","arguments":{"resourceType":"Text","resourceId":"2"}}`, "Resource 2"},
		{"prompts/get", `{"name":"args-prompt"}`, "-32602"},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"department","value":"E"}}`, "Engineering"},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"name","value":""},` +
			`"context":{"arguments":{"department":"Engineering"}}}`, "Alice"},
		{"completion/complete", `{"ref":{"type":"ref/resource","uri":"demo://resource/dynamic/text/{resourceId}"},` +
			`"argument":{"name":"resourceId","value":"4"}}`, `"4"`},
		realCall("trigger-sampling-request", `{"prompt":"hello"}`, "kiwi"),
		realCall("trigger-elicitation-request", "", "kiwi"),
		realCall("get-roots-list", "", "file:///kiwi"),
		realCall("get-structured-content", `{"location":"Chicago"}`, "structuredContent"),
		realCall("get-annotated-message", `{"messageType":"error","includeImage":true}`, "image/png"),
		realCall("get-resource-links", `{"count":2}`, "resource_link"),
		realCall("get-sum", `{"a":"one"}`, "isError"),
	}
}

func TestPythonSDKServerIsTheSameThroughSluice(t *testing.T) {
	t.Parallel()
	harness.TrackSources("e2e/realworld/testdata")
	realCompare(t, harness.New(t), []realStep{
		{"tools/list", "", "outputSchema"},
		realCall("add", `{"a":9007199254740992,"b":1}`, "9007199254740993"),
		realCall("add", `{"a":"one"}`, "isError"),
		realCall("measure", `{"text":"né 世界"}`, `"characters":5`),
		realCall("refuse", "", "not today"),
		realCall("greet", "", "hello kiwi"),
		realCall("consult", "", "kiwi"),
		realCall("first_root", "", "file:///kiwi"),
	}, harness.Tool(t, "python"), harness.Repo()+"/e2e/realworld/testdata/python_server.py")
}

func TestRealServersOnAllThreeFronts(t *testing.T) {
	t.Parallel()
	e := harness.ServingEntries(t,
		`  files: {command: {{tool "mcp-server-filesystem"}}, args: [{{work}}]}`+"\n",
		`  everything: {command: {{tool "mcp-server-everything"}}}`)
	note := e.WriteFile("note.txt", "a kiwi")
	calls := [][3]string{
		{"files__read_text_file", `{"path":` + harness.Quote(note) + `}`, "a kiwi"},
		{"everything__get-sum", `{"a":2,"b":3}`, "The sum of 2 and 3 is 5."},
	}
	for _, front := range harness.Fronts {
		t.Run(string(front), func(t *testing.T) {
			session := e.For(t).DialSDK(front, "", harness.SDK{})
			var names []string
			for tool, err := range session.Tools(t.Context(), nil) {
				if err != nil {
					t.Fatal(err)
				}
				names = append(names, tool.Name)
			}
			for _, call := range calls {
				if got := harness.SDKText(t, session, call[0], call[1]); got != call[2] || !slices.Contains(names, call[0]) {
					t.Errorf("%s gave %q, and the tools are %q", call[0], got, names)
				}
			}
		})
	}
	names := harness.Message{Raw: []byte(e.OK("tools", "--json"))}.Each("name")
	for _, call := range calls {
		if got := e.OK("call", call[0], "--args", call[1], "--text"); strings.TrimSpace(got) != call[2] || !slices.Contains(names, call[0]) {
			t.Errorf("%s printed %q, and the tools are %q", call[0], got, names)
		}
	}
	var transports []string
	for _, line := range e.Audit() {
		if line.Operation == "call" && line.Outcome == "success" {
			transports = append(transports, line.Transport)
		}
	}
	if got := strings.Join(transports, " "); got != "http http stdio stdio unix unix" {
		t.Errorf("the calls were audited on %s", got)
	}
}

// The real filesystem server replaces its arguments with a client's roots.
func TestClientsRootsCannotWidenAWorkspace(t *testing.T) {
	t.Parallel()
	e := harness.ServingEntries(t, `  files: {command: {{tool "mcp-server-filesystem"}}, args: ["{workspace}"],`+
		` inputs: {workspace: {type: directory, required: true, allowed_roots: [{{work}}]}}}`)
	inside, outside := e.WriteFile("in/note", "inside"), e.WriteFile("out/note", "outside")
	opts := harness.Answering(harness.Legacy)
	opts.Answer = harness.AnswerWith(strings.TrimPrefix(e.Path("out"), "/"))
	c := e.Connect(opts, "files", "--workspace", e.Path("in"))
	expect.Field(t, c.Call("read_text_file", `{"path":`+harness.Quote(inside)+`}`), "result content 0 text", "inside")
	expect.Failure(t, c.Call("read_text_file", `{"path":`+harness.Quote(outside)+`}`), "denied")
	if asked := c.Received("roots/list"); len(asked) > 0 {
		t.Errorf("the client was asked %v", asked)
	}
}

func TestServerEverythingRunsATask(t *testing.T) {
	t.Parallel()
	e := harness.ServingEntries(t, `  k: {command: {{tool "mcp-server-everything"}}}`)
	c := e.HTTP("/mcp/k", harness.Answering(harness.Legacy))
	created := c.Call("simulate-research-query", `{"topic":"kiwis"}`, `"task":{"ttl":60000}`)
	id := `{"taskId":` + harness.Quote(created.Get("result", "task", "taskId")) + `}`
	if m := c.Request("tasks/result", id); !strings.Contains(m.Text(), "Research Report: kiwis") {
		t.Errorf("the task %v gave %v", created, m)
	}
	expect.Field(t, c.Request("tasks/get", id), "result status", "completed")
}
