package http

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"

	"sluice/internal/peer"
)

type visitorKey struct{}

// withVisitor has the kernel asked once for each connection whose it is.
func withVisitor(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, visitorKey{}, sync.OnceValue(func() bool {
		uid, err := peer.TCPOwner(conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort())
		return errors.Is(err, errors.ErrUnsupported) || err == nil && (uid == 0 || uid == os.Geteuid())
	}))
}

// admit says why a request may not come in, or returns "". Host and Origin keep
// out web pages, even one whose name has been pointed at this machine.
func admit(r *http.Request, otherUsers bool) string {
	if !isLoopback(r.Host) {
		return "the Host header must name localhost or a loopback address"
	}
	for _, origin := range r.Header["Origin"] {
		if u, err := url.Parse(origin); err != nil || u.User != nil || !isLoopback(u.Host) {
			return "requests from web pages of other origins are refused"
		}
	}
	if !otherUsers && !r.Context().Value(visitorKey{}).(func() bool)() {
		return "this broker serves only the user who runs it; allow_other_users in its profile changes that"
	}
	return ""
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost")
}
