package remote

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func newTLSServer(t *testing.T) *server {
	s := newUnstarted(t, legacy)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.StartTLS()
	return s
}

func trusting(e *harness.Env, s *server) *harness.Env {
	return e.WithEnv("SSL_CERT_FILE=" + e.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))))
}

func TestCallerBringsItsOwnAuthority(t *testing.T) {
	t.Parallel()
	s := newTLSServer(t)
	e := serving(t, s.entry("k"))
	expect.Exit(t, e.Run("call", "k", "echo", "text=hi"), 1, "cannot trust", "SSL_CERT_FILE")
	expect.Is(t, trusting(e, s).OK("call", "k", "echo", "text=hi", "--text"), "hi\n")
	expect.Is(t, trusting(e, s).Connect(harness.Options{}, "k").Text("poll", `{}`), "resumed")
}

func TestCallerBringsItsOwnProxy(t *testing.T) {
	t.Parallel()
	s := newTLSServer(t)
	// The name is in the test certificate, and only the proxy is ever asked for it.
	const host = "mcp.example.com"
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != host+":443" || r.Header.Get("X-Key") != "" || r.Header.Get("Proxy-Authorization") != "Basic dTpyaWdodA==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		tunnel(t, w, s.Listener.Addr().String())
	}))
	t.Cleanup(proxy.Close)
	address := proxy.Listener.Addr().String()
	through := func(e *harness.Env, password string) *harness.Env {
		return e.WithEnv("HTTPS_PROXY=http://u:"+password+"@"+address, "NO_PROXY=", "no_proxy=")
	}
	e := through(trusting(configured(t, entry("k", "https://"+host+"/mcp", "headers: {X-Key: value}")), s), "wrong")
	r := expect.Exit(t, e.Run("call", "k", "echo", "text=hi"), 1, "through the proxy "+address, "Proxy Authentication Required")
	expect.OutputLacks(t, r.Stderr, "wrong")

	// The daemon still has the variables of that first command.
	for range 3 {
		expect.Is(t, through(e, "right").Connect(harness.Options{}, "k").Text("echo", `{"text":"hi"}`), "hi")
	}
	expect.Is(t, tunnels.Load(), 1)
	expect.Is(t, s.received("echo")[0].header.Get("X-Key"), "value")
}

// tunnel joins the connection of a CONNECT request to the address, until either side closes.
func tunnel(t *testing.T, w http.ResponseWriter, address string) {
	to, err := net.Dial("tcp", address)
	if err != nil {
		t.Error(err)
		return
	}
	defer to.Close()
	from, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		t.Error(err)
		return
	}
	_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(from, to)
		from.Close()
	}()
	_, _ = io.Copy(to, from)
}
