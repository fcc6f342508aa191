package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sluice/internal/httpenv"
	"sluice/internal/upstream/conn"
)

// The bounds of the pause before a stream is opened again, unless the server asks for a longer one.
const shortestPause, longestPause = 100 * time.Millisecond, 30 * time.Second

// pause returns how long to wait before the stream is opened again, after that many tries that brought nothing.
func (at *position) pause(fruitless int) time.Duration {
	return max(at.retry, min(shortestPause<<min(fruitless, 10), longestPause))
}

// mayPass reports whether a GET that got this status, or none, may succeed later.
func mayPass(status int) bool {
	switch status {
	case 0, http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	}
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// openStream returns a stream of events, or else the status of the answer, which is 0 if there was none.
func (s *session) openStream(ctx context.Context, lastID string) (stream *http.Response, status int) {
	response, failure := s.t.endpoint.get(ctx, s.address.Load().header, lastID)
	if failure != nil {
		return nil, 0
	}
	if !isEventStream(response) {
		discard(response)
		return nil, response.StatusCode
	}
	return response, response.StatusCode
}

// listen keeps the GET stream open for as long as the session lasts, if the server offers one. It calls tried after each try.
func (s *session) listen(tried func()) {
	var at position
	for fruitless, offered := 0, false; ; fruitless++ {
		response, status := s.openStream(s.ctx, at.lastID)
		switch tried(); {
		case response != nil:
			r, opened, before := &reading{t: s.t, ctx: s.ctx}, time.Now(), at.lastID
			in := newEventReader(response.Body, &at, r.grow)
			_ = r.events(in) // however it ends, it is opened again
			in.release()
			response.Body.Close()
			if offered = true; at.lastID != before || at.hasRetry || time.Since(opened) > conn.BriefWait {
				fruitless = 0
			}
		case mayPass(status):
		case at.lastID != "": // the server may no longer have that event
			at.lastID = ""
		case offered && s.hasID() && (status == http.StatusNotFound || status == http.StatusBadRequest):
			s.t.sessions.renewForSubscriptions(s)
			return
		default:
			return
		}
		if !sleep(s.ctx, at.pause(fruitless)) {
			return
		}
	}
}

// openOldStream tries the HTTP+SSE transport, in which a GET opens the session and
// its first event says where to post. It reports whether the server has that transport.
func (s *session) openOldStream(ctx context.Context) (opened bool, failure *conn.ExchangeError) {
	defer context.AfterFunc(ctx, s.forget)() // the stream outlives the handshake, but not one that is given up
	e := s.t.endpoint
	response, failure := e.get(s.ctx, e.header, "") //nolint:bodyclose // finish closes it
	if failure != nil {
		return false, failure
	}
	if !isEventStream(response) {
		discard(response)
		return false, nil
	}
	r := &reading{t: s.t, ctx: s.ctx}
	in := newEventReader(response.Body, new(position), r.grow)
	finish := func() {
		r.shrink()
		in.release()
		response.Body.Close()
	}
	// A Streamable HTTP server may open a stream too, and then say nothing.
	silence := time.AfterFunc(2*conn.BriefWait, func() { response.Body.Close() })
	first, err := in.next()
	if silence.Stop(); err != nil || first.name != "endpoint" {
		finish()
		return false, nil
	}
	to, err := e.url.Parse(string(first.data))
	if err != nil || !httpenv.SameOrigin(to, e.url) {
		finish()
		return false, &conn.ExchangeError{Cause: fmt.Errorf("%s %w", e.url.Host, errForeignEndpoint)}
	}
	s.address.Store(&address{url: to, header: e.header, old: true})
	go func() {
		_ = r.events(in) // however it ends, the session ends with it
		finish()
		s.t.sessions.renewForSubscriptions(s)
	}()
	return true, nil
}

var errForeignEndpoint = errors.New("asks for messages to be posted to another origin, where Sluice sends nothing; if that is the server's real address, put it in `url`")
