package http

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"sluice/internal/broker"
	"sluice/internal/jsonrpc"
	"sluice/internal/mcp"
)

const (
	// pulseEvery keeps a quiet stream from looking dead.
	pulseEvery = 25 * time.Second
	// A modern error has its own status, so none is sent until the five minutes
	// that JavaScript clients wait for one are nearly up.
	modernPatience = 4 * time.Minute
)

var errNoStream = errors.New("the client does not accept an event stream")

// response answers one HTTP request: with JSON if the reply comes first, and else with a stream of events.
type response struct {
	w       http.ResponseWriter
	request *http.Request
	modern  bool
	opens   string // the id of the session that a successful reply begins
	failed  bool

	mu        sync.Mutex // guards w and the rest, against the pulse
	streaming bool
	done      bool
}

func acceptsEvents(r *http.Request) bool {
	accept := strings.ToLower(strings.Join(r.Header["Accept"], ","))
	return accept == "" || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "/*")
}

// Send implements broker.Stream.
func (o *response) Send(m *jsonrpc.Message) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	head, payload := m.Parts()
	return o.event([]byte("event: message\ndata: "), head, payload, []byte("}\n\n"))
}

func (o *response) event(parts ...[]byte) error {
	if err := o.request.Context().Err(); err != nil {
		return err
	}
	if !o.streaming {
		if !acceptsEvents(o.request) {
			return errNoStream
		}
		h := o.w.Header()
		h.Set("Content-Type", "text/event-stream")
		h.Set("Cache-Control", "no-cache")
		h.Set("X-Accel-Buffering", "no")
		if o.streaming = true; o.opens != "" {
			h.Set(headerSession, o.opens)
		}
	}
	write(o.w, parts)
	return http.NewResponseController(o.w).Flush()
}

// pulse sends a comment, and reports whether another is worth sending.
func (o *response) pulse() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.done && o.event([]byte(":\n\n")) == nil
}

// keepAlive pulses until the function that it returns is called.
func (o *response) keepAlive() (stop func()) {
	began := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(pulseEvery, func() {
		o.mu.Lock()
		early := o.modern && !o.streaming && !o.done && time.Since(began) < modernPatience
		o.mu.Unlock()
		if early || o.pulse() {
			timer.Reset(pulseEvery)
		}
	})
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.done = true
		timer.Stop()
	}
}

// Reply implements broker.Stream.
func (o *response) Reply(m *jsonrpc.Message) {
	if m == nil { // an empty stream is the only answer that says nothing
		if !o.pulse() {
			o.finish(http.StatusAccepted, nil)
		}
		return
	}
	status := http.StatusOK
	if o.failed = m.Error != nil; o.failed && o.modern {
		status = statusOf(m.Failure().Code)
	}
	head, payload := m.Parts()
	o.finish(status, head, payload, []byte("}"))
}

func statusOf(code int) int {
	switch code {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case jsonrpc.CodeInvalidRequest, jsonrpc.CodeInvalidParams, mcp.CodeHeaderMismatch, mcp.CodeMissingCapability, mcp.CodeUnsupported:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// finish sends the last message, if its first part is not nil.
func (o *response) finish(status int, parts ...[]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch o.done = true; {
	case parts[0] == nil && !o.streaming:
		o.w.WriteHeader(http.StatusAccepted)
	case parts[0] == nil:
	case o.streaming:
		_ = o.event(append(append([][]byte{[]byte("event: message\ndata: ")}, parts...), []byte("\n\n"))...) // nobody is left to tell
	default:
		if o.opens != "" && !o.failed {
			o.w.Header().Set(headerSession, o.opens)
		}
		writeJSON(o.w, status, parts...)
	}
}

func writeJSON(w http.ResponseWriter, status int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	h := w.Header()
	h["Content-Type"], h["Content-Length"] = []string{"application/json"}, []string{strconv.Itoa(size)}
	w.WriteHeader(status)
	write(w, parts)
}

func write(w http.ResponseWriter, parts [][]byte) {
	for _, part := range parts {
		_, _ = w.Write(part) // a failure shows in the next flush, or nobody is left to tell
	}
}

// fail answers with a JSON-RPC error.
func fail(w http.ResponseWriter, status int, id []byte, e *jsonrpc.Error) {
	writeJSON(w, status, e.Reply(id).Bytes())
}

// refuse answers a request that is wrong before its body is looked at.
func refuse(w http.ResponseWriter, status int, why string) {
	writeJSON(w, status, jsonrpc.Build(jsonrpc.Set("error", jsonrpc.Quote(why))))
}

func refuseSession(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if errors.Is(err, broker.ErrTooManySessions) {
		status = http.StatusServiceUnavailable
	}
	refuse(w, status, err.Error())
}
