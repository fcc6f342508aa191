//go:build agents

package agents

import (
	"fmt"
	"testing"

	"sluice/e2e/harness"
)

// callCodex needs no model: Codex's app server calls a tool on request.
func callCodex(t *testing.T, e *harness.Env, call Call) string {
	t.Helper()
	c := e.Stdio(harness.Options{NoHandshake: true}, harness.Tool(t, "codex"), "app-server")
	defer c.Close()
	ask := func(method, params string) harness.Message {
		t.Helper()
		reply := c.Request(method, params)
		if !reply.OK() {
			t.Fatalf("codex, %s: %v\nstderr: %s", method, reply, c.Process.Stderr())
		}
		return reply
	}
	ask("initialize", `{"clientInfo":{"name":"sluice-tests","version":"1"}}`)
	c.Notify("initialized", "")
	thread := ask("thread/start", `{"cwd":`+harness.Quote(e.Command("codex").Dir)+`}`).Get("result", "thread", "id")
	return ask("mcpServer/tool/call", fmt.Sprintf(`{"threadId":%s,"server":%s,"tool":%s,"arguments":%s}`,
		harness.Quote(thread), harness.Quote(call.Server), harness.Quote(call.Tool), call.Arguments)).Text()
}
