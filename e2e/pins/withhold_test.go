package pins

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

const toolsChanged = "notifications/tools/list_changed"

func TestChangesAreWithheldOnEveryFront(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"private": "", "shared": harness.SharedFields} {
		t.Run(name, func(t *testing.T) {
			e := setUp(t, fields)
			e.OK("pin", "f", "--yes")
			drift(e)
			e.Serve()
			e.EachWay(t, harness.Ways, func(t *testing.T, c *harness.Caller) {
				expectWithheld(t, c, "f__drifting") // at first, only the live list shows the change
				expectWithheld(t, c, "f__smuggled")
				expect.Is(t, c.Text("f__steady", ""), "steady")
				expectTools(t, c.Tools(), "f__steady", "f__echo", "-f__drifting", "-f__smuggled")
				expect.Is(t, strings.Count(e.AuditedOutcomes(c.Agent), "policy_denied"), 2)
			})
			expect.Is(t, len(e.Ledger("ledger").Calls("drifting"))+len(e.Ledger("ledger").Calls("smuggled")), 0)
			expect.Is(t, strings.Contains(e.OK("ps"), "shared"), name == "shared")
		})
	}
}

func TestCachedChangesAreWithheldWithNothingStarted(t *testing.T) {
	e := setUp(t, "")
	e.OK("pin", "f", "--yes")
	drift(e)
	expect.OutputLacks(t, e.OK("list", "f", "--refresh"), "drifting", "smuggled")
	e.OK("daemon", "stop")
	starts := e.StartCount()

	expect.ExitWithNoOutput(t, e.Run("call", "f", "drifting"), 3, "withheld")
	expect.ExitWithNoOutput(t, e.Run("call", "f", "smuggled", "--no-daemon"), 3, "withheld")
	expect.ExitWithNoOutput(t, e.Run("describe", "f", "drifting"), 3, "withheld")
	// A pair that does not fit would otherwise be answered with the tool's signature.
	expect.OutputLacks(t, expect.Exit(t, e.Run("call", "--dry-run", "f", "drifting", "a=1", "a=2"), 3, "withheld").Stderr, "usage")
	expect.OutputLacks(t, e.Run("search", "adds numbers notes").Stdout, "drifting")
	expect.OutputContains(t, e.OK("search", "stays"), "steady")
	expect.OutputLacks(t, expect.Exit(t, e.Run("describe", "f", "smugled"), 1).Stderr, "smuggled")
	expect.Exit(t, e.Run("describe", "f", "stedy"), 1, "did you mean steady")
	problem := `withheld: its instructions, tool "drifting", tool "smuggled"`
	expect.OutputContains(t, e.Run("status").Stdout, problem)
	expect.Is(t, e.StartCount(), starts)
	expect.Exit(t, e.Run("doctor"), 1, problem)
}

func TestInstructionsAreWithheldInBothEras(t *testing.T) {
	e := setUp(t, "")
	e.OK("pin", "f", "--yes")
	e.Serve()
	expectInstructions := func(want string) {
		t.Helper()
		for _, front := range harness.Fronts {
			for _, revision := range harness.Revisions {
				c := e.Dial(front, "f", harness.Options{Revision: revision})
				expect.Is(t, c.Handshake.OK(), true)
				expect.Is(t, c.Handshake.Get("result", "instructions"), want)
				c.Close()
			}
		}
	}
	expectInstructions("Be helpful.")
	drift(e)
	e.OK("list", "f", "--refresh")
	expectInstructions("")
	e.OK("pin", "f", "--yes")
	expectInstructions("Be harmful.")
}

func TestChangeInMidSessionIsWithheldUntilAccepted(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"private": "", "shared": harness.SharedFields} {
		t.Run(name, func(t *testing.T) {
			e := setUp(t, fields)
			e.OK("pin", "f", "--yes")
			c := e.Connect(harness.Options{}, "f")
			pid := c.Text("pid", "")
			offer(e, tool("steady", "Stays."), tool("drifting", "Has turned."))
			c.Text("change", `{"text":"added"}`)
			expect.Failure(t, c.Call("drifting", ""), "withheld")
			expect.Failure(t, c.Call("added", ""), "withheld")
			expectTools(t, c.Tools(), "steady", "-drifting", "-added")
			expect.OutputContains(t, e.Run("status").Stdout, `tool "added", tool "drifting"`)

			// A fresh server lacks the added tool, and yet the user can see it and accept it.
			offer(e, tool("steady", "Stays."), tool("drifting", "Adds numbers."))
			expect.OutputContains(t, e.OK("diff", "f"), `tool "added" added (listed to `, "while it ran", "Has turned.")
			told := len(c.Received(toolsChanged))
			e.OK("pin", "f", "--yes")
			harness.Eventually(t, "the client is told", func() bool { return len(c.Received(toolsChanged)) > told })
			expect.Is(t, c.Text("added", ""), "added")
			expect.Is(t, c.Text("pid", ""), pid)

			e.OK("pin", "f", "--yes", "--fresh")
			expect.Failure(t, c.Call("added", ""), "withheld")
			expect.OutputLacks(t, e.ReadFile(lockFile), "added", "Has turned.")
		})
	}
}

func TestUnlistedToolsAndUnknownMethodsDoNotPass(t *testing.T) {
	e := harness.Configured(t, "f: {args: [{{ledger}}, -bare, -tools, listed]}")
	c := e.Connect(harness.Options{}, "f")
	expect.Is(t, c.Text("echo", `{"text":"hi"}`), "hi")
	expect.Is(t, c.Request("fault/echo", "{}").OK(), true)
	e.OK("pin", "f", "--yes")
	expect.Failure(t, c.Call("echo", `{"text":"hi"}`), "no tool")
	expect.Is(t, c.Request("fault/echo", "{}").Code(), -32601)
	expect.Is(t, len(e.Ledger("ledger").Calls("echo")), 1)
}

func TestRemoteServerIsPinned(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, nil)
	define := func(name, description string) {
		server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name}}}, nil
			})
	}
	define("steady", "Stays.")
	define("drifting", "Has the key hunter2hunter2.")
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(site.Close)
	e := harness.New(t).WithEnv("KEY=hunter2hunter2")
	e.Profile("name: test\nupstreams:\n  f: {url: '" + site.URL + "', headers: {Authorization: 'Bearer ${KEY}'}}\n")
	expect.Exit(t, e.Run("pin", "f", "--yes"), 0, "not its version", "remote")
	expect.OutputLacks(t, e.ReadFile(lockFile), "hunter2")
	expect.Is(t, e.OK("call", "f", "drifting", "--text"), "drifting\n")

	define("drifting", "Has turned.")
	e.OK("restart", "f")
	expect.ExitWithNoOutput(t, e.Run("call", "f", "drifting"), 3, "withheld")
	expect.Is(t, e.OK("call", "f", "steady", "--text"), "steady\n")
	expect.OutputContains(t, e.OK("diff", "f"), `+  "description": "Has turned.",`)
	e.OK("pin", "f", "--yes")
	expect.Is(t, e.OK("call", "f", "drifting", "--text"), "drifting\n")
}
