package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"sluice/internal/httpenv"
	"sluice/internal/profile"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
)

// zone is a kind of address. A server names the addresses of its login, and must
// not use them to make Sluice reach further into the user's network than the server itself lies.
type zone string

const (
	public   zone = "public"
	private  zone = "private"
	loopback zone = "loopback"
	// reserved has the link-local addresses, where clouds serve a machine's credentials, and those of no single host.
	reserved zone = "link-local or reserved"
)

func zoneOf(addr netip.Addr) zone {
	addr = addr.Unmap().WithZone("")
	in := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	switch {
	case in("64:ff9b::/96"): // NAT64 forwards to the IPv4 address in the last four bytes
		return zoneOf(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	case addr.IsLoopback():
		return loopback
	case !addr.IsGlobalUnicast(), in("0.0.0.0/8"):
		return reserved
	case addr.IsPrivate(), in("100.64.0.0/10"): // the second is for carriers, and for VPNs such as Tailscale
		return private
	}
	return public
}

// zoneOfHost judges a URL's host without resolving it. A name counts as public until it is dialled.
func zoneOfHost(host string) zone {
	if addr, err := netip.ParseAddr(host); err == nil {
		return zoneOf(addr)
	}
	if profile.IsLoopback(host) {
		return loopback
	}
	return public
}

// admit refuses an address in the target zone unless an upstream in this zone may name it.
func (z zone) admit(target zone, host string) error {
	switch {
	case target == reserved:
		return fmt.Errorf("%s is a %s address, which a login never uses", host, target)
	case target == public, target == z, z == loopback:
		return nil
	}
	return fmt.Errorf("%s is a %s address, which a login uses only if the upstream's own is one too", host, target)
}

// admitURL makes the checks that need no connection.
func (z zone) admitURL(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("it is not an http or https address")
	}
	if err := z.admit(zoneOfHost(u.Hostname()), u.Hostname()); err != nil {
		return err
	}
	if !httpenv.Confidential(u) {
		return errors.New("a login uses plain http only on this machine")
	}
	return nil
}

// admitDial returns a net.Dialer's Control, which sees each address after DNS. The type
// parameter stands for syscall.RawConn, which only the sys packages may name.
func admitDial[Conn any](z zone, control *func(network, address string, _ Conn) error) {
	*control = func(_, address string, _ Conn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return z.admit(zoneOf(target.Addr()), target.Addr().String())
	}
}

// newTransport keeps no connection, since requests are rare and one that failed on a stale connection could not safely be sent again.
func newTransport(network httpenv.Settings) *http.Transport {
	transport := network.NewTransport(network.Roots())
	transport.DisableKeepAlives = true
	return transport
}

// guard is the transport to the addresses that an upstream has named.
type guard struct {
	upstream zone
	network  httpenv.Settings
}

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := newTransport(g.network)
	proxy, err := transport.Proxy(req)
	if err = cmp.Or(g.upstream.admitURL(req.URL), err); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	if proxy == nil { // the user's own proxy may be anywhere, and it resolves the names
		var dialer net.Dialer
		admitDial(g.upstream, &dialer.Control)
		transport.DialContext = dialer.DialContext
	}
	return transport.RoundTrip(req)
}

func (g guard) client() *http.Client {
	return &http.Client{Transport: g, Timeout: requestTimeout, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		// Only metadata may lie elsewhere. A POST carries credentials.
		if first := via[0]; len(via) > maxRedirects || first.Method != http.MethodGet && (req.Method != first.Method || !httpenv.SameOrigin(req.URL, first.URL)) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// originOf returns what a message may show of a URL, whose other parts may hold a secret.
func originOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	return "an address with no host"
}

// unreachable describes a failed request without the URL that net/http puts in its errors.
func unreachable(address string, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		if err = wrapper.Err; wrapper.Timeout() {
			err = errors.New("it did not answer in time")
		}
	}
	return fmt.Errorf("cannot use %s: %w", originOf(address), err)
}
