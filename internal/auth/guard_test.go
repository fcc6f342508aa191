package auth

import (
	"net/netip"
	"net/url"
	"testing"
)

// These tests judge addresses, and dial nothing.

func mustParse(t *testing.T, address string) *url.URL {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestAnUpstreamNamesNothingFurtherInThanItself(t *testing.T) {
	allowedFrom := map[zone]map[zone]bool{
		public:   {public: true, private: true, loopback: true, reserved: true},
		private:  {private: true, loopback: true},
		loopback: {loopback: true},
	}
	for want, addresses := range map[zone][]string{
		public:   {"192.0.2.1", "2001:db8::1", "172.32.0.1", "100.128.0.1", "64:ff9b::192.0.2.1"},
		private:  {"10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd12::1", "::ffff:10.1.2.3", "64:ff9b::10.1.2.3"},
		loopback: {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"},
		reserved: {"169.254.1.1", "::ffff:169.254.1.1", "64:ff9b::169.254.1.1", "fe80::1", "fe80::1%eth0", "0.0.0.0", "0.1.2.3", "::", "224.0.0.1", "255.255.255.255"},
	} {
		for _, address := range addresses {
			addr := netip.MustParseAddr(address)
			if got := zoneOf(addr); got != want {
				t.Errorf("%s is %s, not %s", address, got, want)
			}
			for _, upstream := range []zone{public, private, loopback, reserved} {
				var control func(network, address string, _ struct{}) error
				admitDial(upstream, &control)
				hostPort := netip.AddrPortFrom(addr, 443).String()
				resolved, written := control("tcp", hostPort, struct{}{}), upstream.admitURL(&url.URL{Scheme: "https", Host: hostPort})
				if allowed := allowedFrom[want][upstream]; (resolved == nil) != allowed || (written == nil) != allowed {
					t.Errorf("from a %s upstream, %s gives %v after DNS and %v in a URL", upstream, address, resolved, written)
				}
			}
		}
	}
}

func TestALoginUsesOnlyHTTPSAndThisMachine(t *testing.T) {
	for address, want := range map[string]bool{
		"https://auth.example/token": true, "http://localhost:1/token": true, "http://[::1]:1/token": true,
		"http://auth.example/token": false, "http://10.1.2.3/token": false, "http://localhost.example/token": false,
		"javascript:alert(1)": false, "file://localhost/x": false, "https:///token": false, "-option": false, "": false,
	} {
		if err := loopback.admitURL(mustParse(t, address)); (err == nil) != want {
			t.Errorf("%q gives %v", address, err)
		}
	}
	if public.admitURL(mustParse(t, "http://LOCALHOST:1")) == nil {
		t.Error("a public upstream may name this machine")
	}
}

func TestAResourceIsTheServerOrAParentOfIt(t *testing.T) {
	server := mustParse(t, "https://mcp.example/team/mcp?key=1")
	for resource, want := range map[string]bool{
		"https://mcp.example/team/mcp": true, "https://MCP.example:443/team/mcp/": true, "https://mcp.example/team": true, "https://mcp.example": true,
		"https://mcp.example/te": false, "https://mcp.example/team/mcp/more": false, "https://mcp.example/other/mcp": false, "https://mcp.example#x": false,
		"http://mcp.example/team/mcp": false, "https://mcp.example:8443": false, "https://mcp.example.other": false, "": false,
	} {
		if covers(resource, server) != want {
			t.Errorf("covers(%q) is not %t", resource, want)
		}
	}
}
