package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
	"sluice/internal/upstream/conn"
	"sluice/internal/version"
)

const (
	headerSession = "Mcp-Session-Id"
	typeJSON      = "application/json"
	typeEvents    = "text/event-stream"
	maxRedirects  = 5
)

// endpoint makes HTTP requests to one server. They never leave its origin.
type endpoint struct {
	url    *url.URL
	header http.Header // of a POST; it is never changed
	client http.RoundTripper
	redact func(errorText []byte) []byte
}

func newEndpoint(address *url.URL, headers []profile.Var, client http.RoundTripper) *endpoint {
	e := &endpoint{url: address, client: client, header: http.Header{"User-Agent": {"sluice/" + version.Release}}}
	for _, h := range headers {
		switch name := http.CanonicalHeaderKey(h.Name); name {
		case "Idempotency-Key", "X-Idempotency-Key": // under these spellings, net/http would repeat a POST that may have run
			e.header[strings.ToLower(name)] = []string{h.Value}
		default:
			e.header.Set(name, h.Value)
		}
	}
	e.header.Set("Accept", typeJSON+", "+typeEvents)
	e.header.Set("Content-Type", typeJSON)
	return e
}

// with returns a copy of a header with one more field, unless the value is empty.
func with(header http.Header, name, value string) http.Header {
	header = maps.Clone(header)
	if value != "" {
		header.Set(name, value)
	}
	return header
}

// get asks for a stream of events: those after lastID, unless that is empty.
func (e *endpoint) get(ctx context.Context, header http.Header, lastID string) (*http.Response, *conn.ExchangeError) {
	header = with(header, "Last-Event-ID", lastID)
	header.Set("Accept", typeEvents)
	header.Del("Content-Type")
	return e.do(ctx, http.MethodGet, e.url, header, nil)
}

// do makes a request, and follows those redirects that keep its method and its origin.
func (e *endpoint) do(ctx context.Context, method string, to *url.URL, header http.Header, body []byte) (*http.Response, *conn.ExchangeError) {
	for range maxRedirects {
		r := (&http.Request{Method: method, URL: to, Header: header, ContentLength: int64(len(body))}).WithContext(ctx)
		if body != nil {
			r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			r.Body, _ = r.GetBody()
		}
		response, err := e.client.RoundTrip(r)
		if err != nil {
			// An Authorizer's own requests may drop too, which leaves this one unsent.
			dropped, ok := errors.AsType[*droppedError](err)
			return nil, &conn.ExchangeError{Cause: err, Sent: ok && httpenv.SameOrigin(dropped.url, to) && dropped.url.Path == to.Path}
		}
		status := response.StatusCode
		if status/100 != 3 {
			return response, nil
		}
		response.Body.Close()
		repeatable := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect || method == http.MethodGet
		location := response.Header.Get("Location")
		switch to, err = to.Parse(location); {
		case err == nil && to.Host != "" && !httpenv.SameOrigin(to, e.url):
			return nil, &conn.ExchangeError{Sent: !repeatable, Cause: fmt.Errorf(
				"%s redirects to %.100q, and Sluice follows no redirect to another origin; if the server has moved, correct `url` in the profile", e.url.Host, to.Scheme+"://"+to.Host)}
		case err != nil || location == "" || to.Host == "" || !repeatable:
			return nil, &conn.ExchangeError{Sent: !repeatable, Cause: fmt.Errorf("%s, which cannot be followed; check `url` in the profile", e.answered(status))}
		}
	}
	return nil, &conn.ExchangeError{Cause: fmt.Errorf("%s redirected %d times; check `url` in the profile", e.url.Host, maxRedirects)}
}

// answered words a status. The server's own reason phrase is not used.
func (e *endpoint) answered(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%s answered HTTP %d %s", e.url.Host, status, http.StatusText(status)))
}

func isEventStream(response *http.Response) bool {
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return response.StatusCode/100 == 2 && strings.EqualFold(strings.TrimSpace(kind), typeEvents)
}
