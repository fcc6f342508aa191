package auth

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
)

// probeRequest opens no session and changes nothing. Servers that let anyone say `initialize` still guard it.
const probeRequest = `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`

// probeResult is what a request without a token shows.
type probeResult struct {
	zone   zone
	demand demand
	status int
}

// probe asks the server without a token. A server that has only HTTP+SSE may refuse a POST before it looks for one.
func probe(ctx context.Context, network httpenv.Settings, server *url.URL, headers []profile.Var) (result probeResult, err error) {
	result.zone = zoneOfHost(server.Hostname())
	transport := newTransport(network)
	if proxy, _ := transport.Proxy(&http.Request{URL: server}); proxy == nil {
		// The address that answers counts, since a second look-up of the name could give another.
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if peer, err := netip.ParseAddrPort(info.Conn.RemoteAddr().String()); err == nil {
				result.zone = zoneOf(peer.Addr())
			}
		}})
	}
	client := http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || !httpenv.SameOrigin(req.URL, server) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		var body io.Reader
		if method == http.MethodPost {
			body = strings.NewReader(probeRequest)
		}
		req, err := http.NewRequestWithContext(ctx, method, server.String(), body)
		if err != nil {
			return result, unreachable(server.String(), err)
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		for _, header := range headers {
			req.Header.Set(header.Name, header.Value)
		}
		resp, err := client.Do(req)
		if err != nil {
			return result, unreachable(server.String(), err)
		}
		_ = resp.Body.Close()
		result.demand, _ = demandIn(resp)
		result.status = resp.StatusCode
		if resp.StatusCode != http.StatusNotFound && resp.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return result, nil
}
