package remote

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
)

// trust writes a server's certificate to a file in a directory of its own.
func trust(t *testing.T, s *httptest.Server) string {
	path := filepath.Join(t.TempDir(), "ca.pem")
	text := bytes.ReplaceAll(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), []byte("\n"), []byte("\r\n"))
	if err := os.WriteFile(path, append([]byte(byteOrderMark), text...), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAuthoritiesComeFromTheCallersVariables(t *testing.T) {
	t.Parallel()
	f := unstartedFake(t, nil)
	f.EnableHTTP2, f.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	f.StartTLS()
	c, path := f.client(), trust(t, f.Server)
	for _, variable := range []string{"NODE_EXTRA_CA_CERTS=ca.pem", "SSL_CERT_DIR=/missing:" + filepath.Dir(path)} {
		c.env = []string{variable, "PWD=" + filepath.Dir(path)}
		expectResult(t, call(t, c.start(t), "tool"), plain)
	}
	expectEqual(t, "HTTP version", f.seen("tool")[0].r.ProtoMajor, 2)
	c.env = []string{"SSL_CERT_FILE=/missing"}
	_, err := c.tryStart(t)
	expectError(t, err, "cannot trust", "SSL_CERT_FILE")
}

func TestProxyIsChosenByTheCallersVariables(t *testing.T) {
	for _, c := range []struct {
		env          []string
		target, want string
	}{
		{nil, "https://a.test", ""},
		{[]string{"https_proxy=p.test:1", "ALL_PROXY=socks5://q.test:2"}, "https://a.test", "http://p.test:1"},
		{[]string{"https_proxy=p.test:1", "ALL_PROXY=socks5://q.test:2"}, "http://a.test", "socks5://q.test:2"},
		{[]string{"HTTPS_PROXY=p.test:1", "no_proxy=b.test,.a.test"}, "https://x.a.test", ""},
		{[]string{"HTTP_PROXY=p.test:1"}, "http://LOCALHOST:1", ""},
	} {
		target, _ := url.Parse(c.target)
		got := ""
		if proxy, _ := newNetwork(httpenv.From(c.env)).proxyFor(target); proxy != nil {
			got = proxy.String()
		}
		expectEqual(t, c.target, got, c.want)
	}
}

func TestCallersWithEqualSettingsShareConnections(t *testing.T) {
	var all networks
	path := filepath.Join(t.TempDir(), "ca.pem")
	first := all.get([]string{"SSL_CERT_FILE=" + path, "TERM=a"})
	expectEqual(t, "shared", all.get([]string{"SSL_CERT_FILE=" + path, "TERM=b"}), first)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expectEqual(t, "shared after the file has changed", all.get([]string{"SSL_CERT_FILE=" + path}) == first, false)
}

func TestPlainHTTPCarriesHeadersOnlyToLoopback(t *testing.T) {
	proxy := newFake(t, nil) // so that nothing could leave this machine
	c := client{url: "http://mcp.test/", env: []string{"HTTP_PROXY=" + proxy.URL}, headers: []profile.Var{{Name: "X-Key", Value: secret}}}
	_, err := c.tryStart(t)
	expectError(t, err, "use https")
	expectEqual(t, "requests", len(proxy.seen()), 0)
}

// The types of HTTP/2 frames, and the codes of its errors.
const (
	frameData, frameReset, frameSettings, frameGoAway = 0, 3, 4, 7
	protocolError, refusedStream                      = 1, 7
)

func frame(kind byte, stream uint32, words ...uint32) []byte {
	text := binary.BigEndian.AppendUint32([]byte{0, 0, byte(4 * len(words)), kind, 0}, stream)
	for _, word := range words {
		text = binary.BigEndian.AppendUint32(text, word)
	}
	return text
}

func TestHTTP2SendsAgainOnlyWhatWasTurnedAway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer func(stream uint32) []byte
		sent   int32
	}{
		"protocol error": {func(stream uint32) []byte { return frame(frameReset, stream, protocolError) }, 1},
		"refused":        {func(stream uint32) []byte { return frame(frameReset, stream, refusedStream) }, maxAttempts},
		"going away":     {func(uint32) []byte { return frame(frameGoAway, 0, 0, 0) }, maxAttempts},
	} {
		for _, wasHTTP1 := range []bool{false, true} {
			var bodies atomic.Int32
			s := httptest.NewUnstartedServer(nil)
			s.EnableHTTP2 = true
			s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, peer *tls.Conn, _ http.Handler) {
				const preface, headerSize = 24, 9
				_, _ = peer.Write(frame(frameSettings, 0))
				_, err := io.CopyN(io.Discard, peer, preface)
				for header := make([]byte, headerSize); err == nil; {
					if _, err = io.ReadFull(peer, header); err == nil {
						_, err = io.CopyN(io.Discard, peer, int64(binary.BigEndian.Uint32(header)>>8))
					}
					if err == nil && header[3] == frameData && header[4]&1 != 0 { // the last of its stream
						bodies.Add(1)
						_, err = peer.Write(c.answer(binary.BigEndian.Uint32(header[5:])))
					}
				}
			}}
			s.StartTLS()
			n := newNetwork(httpenv.From([]string{"SSL_CERT_FILE=" + trust(t, s)}))
			below := &sender{network: n}
			below.http1.Store(wasHTTP1)
			address, _ := url.Parse(s.URL)
			_, failure := newEndpoint(address, nil, below).do(t.Context(), http.MethodPost, address, http.Header{}, []byte("{}")) //nolint:bodyclose // there is no response
			// After HTTP/1 the reason is hidden, so the outcome is taken to be unknown.
			want := c.sent
			if wasHTTP1 {
				want = 1
			}
			if failure == nil || bodies.Load() != want || errors.As(failure, new(*droppedError)) != (want == 1) || failure.Sent != (want == 1) {
				t.Errorf("%s, with HTTP/1 before %v: sent %d times, and failed with %v", name, wasHTTP1, bodies.Load(), failure)
			}
			n.CloseIdleConnections()
			s.CloseClientConnections()
			s.Close()
		}
	}
}
