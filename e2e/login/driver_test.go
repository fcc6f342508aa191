//go:build servers

package login

import (
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
	"sluice/e2e/login/oauthserver"
)

const methodNotFound = -32601

// refusals has the scenarios in which Sluice must refuse, and the reason that it must give.
var refusals = map[string]string{
	"auth/resource-mismatch":        "describes another resource",
	"auth/metadata-issuer-mismatch": "claims to be that of",
	"auth/iss-supported-missing":    "lacks the `iss`",
	"auth/iss-wrong-issuer":         "the answer comes from",
	"auth/iss-unexpected":           "the answer comes from",
	"auth/iss-normalized":           "the answer comes from",
	"auth/scope-retry-limit":        "sluice login k",
}

// scenarioContext is what the suite tells a client.
type scenarioContext struct {
	ClientID     string     `json:"client_id"`
	ClientSecret string     `json:"client_secret"`
	ToolCalls    []toolCall `json:"toolCalls"`
}

type toolCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// driver plays an agent on `sluice connect`, and its user. It never speaks to the scenario's MCP server.
type driver struct {
	t     *testing.T
	e     *harness.Env
	agent *harness.Client
	// refused is why the user gave up, if they did.
	refused string
}

func drive(t *testing.T, scenario string) {
	revision := os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION")
	awaitTurn(t, scenario)
	d := &driver{t: t, e: harness.New(t).WithEnv("BROWSER=true")}
	if !slices.Contains(d.e.RequiredScenarios(revision, "client"), scenario) {
		t.Skip("the scenario is not scored")
	}
	given := harness.Decode[scenarioContext](t, cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}"))
	var fields []string
	if given.ClientID != "" {
		fields = append(fields, fmt.Sprintf("oauth: {client_id: %q, client_secret: %q}", given.ClientID, given.ClientSecret))
	} else if scenario == "auth/basic-cimd" { // the address is only compared, and nothing fetches it
		fields = append(fields, `oauth: {client_metadata_url: "https://conformance-test.local/client-metadata.json"}`)
	}
	writeProfile(d.e, entry("k", flag.Arg(0), fields...))
	d.agent = d.e.Connect(harness.Options{Revision: revision, Capabilities: harness.AllCapabilities, Answer: d.acceptForm}, "k")
	d.useEverything(given.ToolCalls)
	if want := refusals[scenario]; want == "" {
		expect.Is(t, d.refused, "")
	} else {
		expect.Contains(t, "the refusal", d.refused, want)
	}
}

// awaitTurn lets two drivers run at a time, by locks in the suite's directory. The suite starts
// them all at once, which starves its own servers. The scenario that measures a delay runs alone.
func awaitTurn(t *testing.T, scenario string) {
	locks := []uint32{crc32.ChecksumIEEE([]byte(scenario)) % 2}
	if scenario == "sse-retry" {
		locks = []uint32{0, 1}
	}
	for _, n := range locks {
		lock := flock.New(fmt.Sprint("turn-", n))
		if err := lock.Lock(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = lock.Close() })
	}
}

// useEverything makes the given calls, or else calls each tool that is listed. It also reads each resource and prompt.
func (d *driver) useEverything(calls []toolCall) {
	listed := d.request("tools/list", "")
	if calls == nil {
		for i, name := range listed.Each("name", "result", "tools") {
			calls = append(calls, toolCall{name, d.arguments(listed.Get("result", "tools", fmt.Sprint(i), "inputSchema"))})
		}
	}
	for _, call := range calls {
		d.request("tools/call", harness.CallParams(call.Name, string(call.Arguments)))
	}
	for _, uri := range d.agent.Request("resources/list", "").Each("uri", "result", "resources") {
		d.request("resources/read", `{"uri":`+harness.Quote(uri)+`}`)
	}
	for _, name := range d.agent.Request("prompts/list", "").Each("name", "result", "prompts") {
		d.request("prompts/get", `{"name":`+harness.Quote(name)+`}`)
	}
}

// request does as a user would: it logs in and tries again while Sluice says to, but not more than twice.
func (d *driver) request(method, params string) (reply harness.Message) {
	for logins := 0; d.refused == ""; logins++ {
		reply = d.agent.Request(method, params)
		problem := ""
		if reply.Get("result", "tools") == "[]" { // an agent is shown no tools until the login, and `status` says why
			problem = strings.Join(d.e.Broker().Problems, "\n")
		} else if !reply.OK() && reply.Code() != methodNotFound { // some scenarios list no tools, or do not run theirs
			problem = reply.String()
		}
		if d.refused = problem; logins == 2 || !strings.Contains(problem, "sluice login k") {
			break
		}
		d.refused = d.login()
	}
	return reply
}

// login returns the error, if there is one.
func (d *driver) login() string {
	login := d.e.Start("login", "k")
	harness.Eventually(d.t, "the login waits or has ended", func() bool {
		return login.Exited() || strings.Contains(login.Stderr(), "Waiting for the browser")
	})
	if !login.Exited() {
		oauthserver.Visit(d.t, oauthserver.Link(d.t, login))
	}
	if result := login.Wait(); result.Code != 0 {
		return result.String()
	}
	return ""
}

// objectSchema is the part of a tool's or a form's schema that is needed to fill it in.
type objectSchema struct {
	Required   []string `json:"required"`
	Properties map[string]struct {
		Type    jsontext.Value `json:"type"`
		Default jsontext.Value `json:"default"`
	} `json:"properties"`
}

// arguments returns a value for each field that is required, and each default.
func (d *driver) arguments(schema string) jsontext.Value {
	samples := map[string]string{`"number"`: "2", `"integer"`: "2", `"boolean"`: "true", `"object"`: "{}", `"array"`: "[]"}
	var object objectSchema
	if err := json.Unmarshal([]byte(schema), &object); err != nil {
		d.t.Errorf("%v in %s", err, schema)
	}
	values := map[string]jsontext.Value{}
	for name, field := range object.Properties {
		if field.Default != nil {
			values[name] = field.Default
		} else if slices.Contains(object.Required, name) {
			values[name] = jsontext.Value(cmp.Or(samples[string(field.Type)], `"kiwi"`))
		}
	}
	text, _ := json.Marshal(values)
	return text
}

// acceptForm is a user who submits a form as the agent shows it. Showing the defaults is the agent's job.
func (d *driver) acceptForm(request harness.Message) string {
	return `{"action":"accept","content":` + string(d.arguments(request.Get("params", "requestedSchema"))) + `}`
}
