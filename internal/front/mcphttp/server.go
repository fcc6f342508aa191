// Package mcphttp is the Streamable HTTP front, on loopback.
package mcphttp

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"sluice/internal/broker"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/privfile"
	"sluice/internal/sys/tuning"
)

const (
	headerSession = "Mcp-Session-Id"
	headerName    = "Sluice-Session"
)

// Server serves /mcp and /mcp/K.
type Server struct {
	broker   *broker.Broker
	sessions *table
	http     *http.Server
	conns    connections
	listener net.Listener
	closing  chan struct{}
	accepted chan struct{} // closed once conns knows of the last connection
	replaced atomic.Bool   // the next daemon serves the same port
}

// Serve serves a listener until Close. The key signs session ids, and the file
// at ended remembers those that were deleted.
func Serve(listener net.Listener, b *broker.Broker, key privfile.Key, ended string, stderr io.Writer) *Server {
	s := &Server{broker: b, sessions: newTable(b, key, ended), listener: listener, closing: make(chan struct{}), accepted: make(chan struct{})}
	s.http = &http.Server{
		Handler: s, ConnContext: withConn, ConnState: s.conns.note, ErrorLog: log.New(stderr, "sluice: ", 0),
		MaxHeaderBytes:               256 << 10,
		DisableGeneralOptionsHandler: true,
	}
	go func() {
		defer close(s.accepted)
		_ = s.http.Serve(guardedListener{listener}) // it ends with the listener
	}()
	return s
}

// Listener returns what the server listens on.
func (s *Server) Listener() net.Listener { return s.listener }

// StopAccepting refuses new connections, and ends the GET streams. If replaced
// is set, the next daemon is about to serve the same port.
func (s *Server) StopAccepting(replaced bool) {
	s.replaced.Store(replaced)
	s.listener.Close()
	close(s.closing)
}

// Linger must follow StopAccepting, and the broker must take requests until it returns. If the
// daemon is being replaced, it has every client open its next connection to the next daemon.
//
// To close an idle connection would fail a request that is just being written to it.
// So a busy client is first given time for one more, whose response closes the connection.
func (s *Server) Linger() {
	if s.replaced.Load() {
		<-s.accepted
		s.conns.drain()
	}
}

// closeIfReplaced has a response end its connection, so that the client's next request reaches the next daemon.
func (s *Server) closeIfReplaced(w http.ResponseWriter) {
	if s.replaced.Load() {
		w.Header().Set("Connection", "close")
	}
}

// Close must follow StopAccepting. It gives replies a moment to be read, and drops every connection and session.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = s.http.Shutdown(ctx) // Close deals with what is left
	s.http.Close()
	s.sessions.closeAll()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.closeIfReplaced(w)
	if status, why := authorize(r, s.broker.Settings().Profile.AllowOtherUsers); why != "" {
		refuse(w, status, why)
		return
	}
	if _, ok := upstreamOf(r.URL.Path); !ok {
		refuse(w, http.StatusNotFound, "Sluice serves MCP at /mcp and /mcp/UPSTREAM")
		return
	}
	switch {
	case r.Method == http.MethodPost:
		s.post(w, r)
	case r.Header.Get(headerSession) == "" || r.Header.Get(mcp.HeaderRevision) == string(mcp.Stateless),
		r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "send JSON-RPC by POST; GET and DELETE need the "+headerSession+" of a legacy session")
	default:
		e := s.legacy(w, r, nil)
		if e == nil {
			return
		}
		defer s.sessions.release(e)
		if r.Method == http.MethodGet {
			s.follow(w, r, e)
		} else {
			s.sessions.end(e)
		}
	}
}

func (s *Server) post(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(w, r)
	if errors.As(err, new(*http.MaxBytesError)) {
		fail(w, http.StatusRequestEntityTooLarge, nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", new(jsonrpc.TooLongError)))
		return
	} else if err != nil {
		fail(w, http.StatusBadRequest, nil, jsonrpc.Errorf(jsonrpc.CodeParse, "the body could not be read"))
		return
	}
	if jsonrpc.IsBatch(body) {
		s.postBatch(w, r, body)
		return
	}
	m, bad := jsonrpc.Parse(body)
	if bad != nil {
		fail(w, http.StatusBadRequest, m.ID, bad)
		return
	}
	headers := mcp.Headers(r.Header)
	modern, opens := broker.IsModern(m, headers), ""
	var e *entry
	switch {
	case modern:
		e, err = s.sessions.named(r)
	case m.Method == mcp.Initialize && m.IsRequest():
		client, _ := mcp.LegacyClient(m.Body) // the broker refuses a bad one
		if e, err = s.sessions.begin(r, client); err == nil {
			opens = e.key
		}
	default:
		if e = s.legacy(w, r, m.ID); e == nil {
			return
		}
	}
	if err != nil {
		refuseSession(w, err)
		return
	}
	defer s.sessions.release(e)
	if !m.IsRequest() {
		e.Take(m)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	// Closing a modern request cancels it. A legacy one runs on.
	ctx := context.Background()
	if modern {
		ctx = r.Context()
	}
	out := s.respond(w, r, modern, opens)
	defer out.end()
	e.Accept(ctx, m, headers).Run(out)
	if opens != "" && out.failed {
		s.sessions.drop(e)
	}
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	switch {
	case r.ContentLength > jsonrpc.MaxMessage:
		return nil, &http.MaxBytesError{Limit: jsonrpc.MaxMessage}
	case r.ContentLength < 0:
		return io.ReadAll(http.MaxBytesReader(w, r.Body, jsonrpc.MaxMessage))
	}
	if r.ContentLength >= tuning.Large {
		defer tuning.HeavyWork()()
	}
	body := tuning.Grow(nil, int(r.ContentLength))
	n, err := io.ReadFull(r.Body, body[:r.ContentLength])
	return body[:n], err
}

func (s *Server) postBatch(w http.ResponseWriter, r *http.Request, body []byte) {
	elements, bad := jsonrpc.ParseBatch(body)
	if bad == nil && (r.Header.Get(headerSession) == "" || r.Header.Get(mcp.HeaderRevision) == string(mcp.Stateless)) {
		bad = mcp.CheckBatch("")
	}
	if bad != nil {
		fail(w, http.StatusBadRequest, nil, bad)
		return
	}
	e := s.legacy(w, r, nil)
	if e == nil {
		return
	}
	defer s.sessions.release(e)
	if bad := mcp.CheckBatch(e.Client().Revision); bad != nil {
		fail(w, http.StatusBadRequest, nil, bad)
		return
	}
	out := s.respond(w, r, false, "")
	defer out.end()
	out.finish(http.StatusOK, e.AcceptBatch(context.Background(), elements)(out.Send))
}

// legacy returns the session that a request names, or answers the request and returns nil.
func (s *Server) legacy(w http.ResponseWriter, r *http.Request, id []byte) *entry {
	if named := mcp.Revision(r.Header.Get(mcp.HeaderRevision)); named != "" && !named.Known() {
		fail(w, http.StatusBadRequest, id, mcp.Unsupported(named))
		return nil
	}
	if r.Header.Get(headerSession) == "" {
		fail(w, http.StatusBadRequest, id, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest,
			"the request has neither the %s that initialize gives, nor the _meta of revision %s", headerSession, mcp.Stateless))
		return nil
	}
	e, err := s.sessions.resume(r)
	if errors.Is(err, errUnknownSession) {
		fail(w, http.StatusNotFound, id, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", err))
	} else if err != nil {
		refuseSession(w, err)
	}
	return e
}

// follow serves a legacy client's GET: a stream of what belongs to none of its requests.
func (s *Server) follow(w http.ResponseWriter, r *http.Request, e *entry) {
	if !acceptsEvents(r) {
		refuse(w, http.StatusNotAcceptable, "GET gives text/event-stream")
		return
	}
	out := s.respond(w, r, false, "")
	defer out.end()
	// Attached first, so that a client that sees the stream open misses nothing.
	defer e.Attach(func(m *jsonrpc.Message) { _ = out.Send(m) })() // it fails only as the request ends
	_ = out.open()
	select {
	case <-r.Context().Done():
	case <-e.Done():
	case <-s.closing:
	}
}
