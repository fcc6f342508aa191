package main

import (
	"crypto/rand"
	"io"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
)

// remote serves Streamable HTTP with sessions, which it does not check, and without the optional GET stream.
type remote struct {
	mu     sync.Mutex // guards server
	server *server
}

func (h *remote) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/mcp" {
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	var req request
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &req) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if req.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if w.Header().Set("Content-Type", "application/json"); req.Method == "initialize" {
		w.Header().Set("Mcp-Session-Id", rand.Text())
	}
	h.mu.Lock()
	out := h.server.reply(nil, &req)
	h.mu.Unlock()
	_, _ = w.Write(out) // a client that has gone needs no answer
}
