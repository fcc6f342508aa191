package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
)

// maxAttempts bounds how often a request is offered to connections that turn out to be closing.
const maxAttempts = 3

// sender is the round tripper below the Authorizer. It sends a request again only
// if the server cannot have run it, and its errors say whether the server may have.
type sender struct {
	network *network
	http1   atomic.Bool // the last response came by HTTP/1
	// authorization is the last value of that header.
	authorization atomic.Pointer[string]
}

// droppedError means that the connection failed when the server may have had the request.
type droppedError struct {
	url   *url.URL
	cause error
}

func (e *droppedError) Error() string {
	return fmt.Sprintf("the connection to %s %s", e.url.Host, describeBreak(e.cause))
}

// describeBreak words the failure of a connection. It leaves out the error's own text, which may quote what the server sent.
func describeBreak(cause error) string {
	switch network, ok := errors.AsType[*net.OpError](cause); {
	case ok:
		return fmt.Sprintf("broke (%v)", network.Err)
	case errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF):
		return "was closed before the reply"
	}
	return "was reset, or carried something other than valid HTTP"
}

// attempt is one try to send a request.
type attempt struct {
	trace httptrace.ClientTrace
	conn  net.Conn // nil until there is one to write to
}

func (s *sender) RoundTrip(r *http.Request) (*http.Response, error) {
	if values := r.Header["Authorization"]; len(values) > 0 {
		s.authorization.Store(&values[0])
	}
	for attempts, body := 1, r.Body; ; attempts++ {
		a := new(attempt)
		a.trace.GetConn = func(string) { a.conn = nil }
		a.trace.GotConn = func(info httptrace.GotConnInfo) { a.conn = info.Conn }
		once := r.WithContext(httptrace.WithClientTrace(r.Context(), &a.trace))
		// Given GetBody, HTTP/1 repeats a request of which no byte was written. HTTP/2 would
		// also repeat one whose stream is reset with PROTOCOL_ERROR, and that one may have run.
		if once.Body, once.GetBody = body, nil; r.GetBody != nil && s.http1.Load() {
			once.GetBody = func() (io.ReadCloser, error) {
				if secure, ok := a.conn.(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol == "h2" {
					return nil, errors.ErrUnsupported
				}
				return r.GetBody()
			}
		}
		response, err := s.network.RoundTrip(once)
		switch {
		case err == nil:
			s.http1.Store(response.ProtoMajor == 1)
			return response, nil
		case a.conn == nil:
			return nil, s.unreachable(r.URL, err)
		case !turnedAway(err):
			return nil, &droppedError{r.URL, err}
		case attempts == maxAttempts || r.Body != nil && r.GetBody == nil:
			return nil, fmt.Errorf("%s keeps closing connections before it takes a request", r.URL.Host)
		case r.Body != nil:
			if body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// turnedAway reports whether err proves that the server did not process a request: the connection was
// closed before it was written to, or HTTP/2 said so. These errors of net/http can be told only by their text.
func turnedAway(err error) bool {
	text := err.Error()
	return text == "http: server closed idle connection" || strings.HasPrefix(text, "http2: Transport: cannot retry err [") &&
		(strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "REFUSED_STREAM"))
}

// unreachable words the failure to get a connection.
func (s *sender) unreachable(target *url.URL, err error) error {
	way := target.Host
	if proxy, _ := s.network.proxyFor(target); proxy != nil {
		way += " through the proxy " + proxy.Host
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("cannot trust %s: %w; if it has a private authority, set SSL_CERT_FILE to a readable PEM file with that certificate", way, err)
	case strings.HasPrefix(err.Error(), "malformed "): // which quotes what a proxy sent
		return fmt.Errorf("cannot reach %s: the answer was not valid HTTP", way)
	}
	return fmt.Errorf("cannot reach %s: %w", way, err)
}
