package harness

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Mirror starts a remote server on loopback, and returns its origin. At any path, its tool
// `request` gives the path and query, and the headers Authorization and X-Team, with " | " between
// them. Its tool `erase` does nothing. Call it before New, so that it outlasts the broker.
func Mirror(t testing.TB) string {
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		seen := strings.Join([]string{r.URL.RequestURI(), r.Header.Get("Authorization"), r.Header.Get("X-Team")}, " | ")
		s := mcp.NewServer(&mcp.Implementation{Name: "mirror", Version: "1"}, nil)
		for name, text := range map[string]string{"request": seen, "erase": "erased"} {
			mcp.AddTool(s, &mcp.Tool{Name: name, Description: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
			})
		}
		return s
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}
