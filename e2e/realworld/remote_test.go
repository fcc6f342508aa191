//go:build servers

package realworld

import (
	"fmt"
	"net"
	"os"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// listenOn starts a server, and waits until it accepts connections.
func listenOn(t *testing.T, e *harness.Env, address, program string, args ...string) *harness.Process {
	p := e.Launch(e.Command(program, args...))
	harness.Eventually(t, "the server listens", func() bool {
		c, err := net.Dial("tcp", address)
		return err == nil && c.Close() == nil
	})
	return p
}

// loopbackOnly keeps a Node server that takes only a port from listening on every interface.
const loopbackOnly = `const server = require("net").Server.prototype, listen = server.listen;
server.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", ...rest); };`

func TestServerEverythingIsTheSameThroughSluiceOverHTTP(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			host, program := harness.New(t), harness.Tool(t, "mcp-server-everything")
			host = host.WithEnv(fmt.Sprint("PORT=", host.Port), "NODE_OPTIONS=--require="+host.WriteFile("loopback.cjs", loopbackOnly))
			address := fmt.Sprint("127.0.0.1:", host.Port)
			server := listenOn(t, host, address, program, transport)
			e := harness.New(t)
			realCompareWith(t, e, "url: 'http://"+address+path+"'", everythingSteps(), program)

			c := e.Connect(harness.Options{}, "k")
			expect.Is(t, c.Text("echo", `{"message":"before"}`), "Echo: before")
			server.Signal(os.Kill)
			server.Wait()
			listenOn(t, host, address, program, transport)
			expect.Is(t, c.Text("echo", `{"message":"after a restart"}`), "Echo: after a restart")
		})
	}
}
