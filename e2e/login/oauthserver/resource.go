package oauthserver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const (
	metadataPath = "/.well-known/oauth-protected-resource/mcp"
	// loginHeader tells the MCP handler the number of the request's login.
	loginHeader = "X-Login"
)

func (s *Server) resourceRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+metadataPath, func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
			Resource: s.URL, AuthorizationServers: []string{s.Issuer}, ScopesSupported: []string{ReadScope},
		})
	})
	mux.HandleFunc("/mcp", s.serveMCP)
	mux.HandleFunc("/mcp/", s.serveMCP)
	return mux
}

func (s *Server) serveMCP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	sent := req.Header.Get("Authorization")
	metadata := fmt.Sprintf("resource_metadata=%q", strings.TrimSuffix(s.URL, "/mcp")+metadataPath)
	switch g, scope := s.admit(sent), scopeFor(body); {
	case g == nil:
		w.Header().Set("WWW-Authenticate", "Bearer "+metadata)
		http.Error(w, "not valid: "+sent, http.StatusUnauthorized)
	case !g.has(scope):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q, %s`, scope, metadata))
		http.Error(w, "not enough: "+sent, http.StatusForbidden)
	default:
		req.Header.Set(loginHeader, strconv.Itoa(g.number))
		s.options.MCP.ServeHTTP(w, req)
	}
}

// admit returns the login of an Authorization header, or nil.
func (s *Server) admit(header string) *grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	if header != "" {
		s.counts.Tokens++
	}
	token, known := s.access[strings.TrimPrefix(header, "Bearer ")]
	if !known || token.revoked || time.Now().After(token.expires) {
		s.counts.Unauthorized++
		return nil
	}
	return token.grant
}

func scopeFor(message []byte) string {
	var call struct {
		Params struct {
			Name string `json:"name"`
		} `json:"params"`
	}
	if json.Unmarshal(message, &call) == nil && call.Params.Name == "write" {
		return WriteScope
	}
	return ReadScope
}

// Tools returns an MCP server with sessions. Its tools echo and write answer with
// their `text`, and whoami with the number of the caller's login.
func Tools() http.Handler {
	type input struct {
		Text string `json:"text,omitempty"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "protected", Version: "1"}, nil)
	for _, name := range []string{"echo", "write", "whoami"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, req *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			if name == "whoami" {
				in.Text = req.Extra.Header.Get(loginHeader)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}
