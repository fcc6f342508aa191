package main

// way is one way for agents to reach their servers.
type way struct {
	subject
	// setUp writes the configuration, and starts nothing.
	setUp func(b *box, servers []server) (route, error)
}

// route is a way that has been set up in a box.
type route struct {
	// start returns once agents can connect, with what each is to connect to.
	start func() (func(agent int) []link, error)
	// stop, if there is one, ends the broker before the box is swept, and checks what it left.
	stop func() error
	// sharing says that a broker of ours was told to run one process of each server.
	sharing bool
}

func (r route) end(b *box) error {
	defer b.sweep()
	if r.stop == nil {
		return nil
	}
	return r.stop()
}

// link is one entry in an agent's list of MCP servers.
type link struct {
	dial    func() (transport, error)
	servers []server
	merged  bool // tools are named KEY__TOOL
	bare    bool // there is no handshake
}

func (l link) prefix(sv server) string {
	if l.merged {
		return sv.key + "__"
	}
	return ""
}

func (b *box) stdioLink(dir string, argv []string, servers ...server) link {
	return link{servers: servers, dial: func() (transport, error) { return b.dialStdio(dir, argv) }}
}

func (b *box) httpLink(url string, servers ...server) link {
	return link{servers: servers, dial: func() (transport, error) { return b.dialHTTP(url), nil }}
}

func merged(l link) []link {
	l.merged = true
	return []link{l}
}

// forAll gives every agent the same links.
func forAll(links []link) func(int) []link { return func(int) []link { return links } }

// each makes a link for each server.
func each(servers []server, to func(server) link) []link {
	links := make([]link, len(servers))
	for i, sv := range servers {
		links[i] = to(sv)
	}
	return links
}

var direct = way{subject{"Direct", kindBaseline}, func(b *box, servers []server) (route, error) {
	links := each(servers, func(sv server) link { return b.stdioLink(b.home, sv.argv, sv) })
	return route{start: func() (func(int) []link, error) { return forAll(links), nil }}, nil
}}

var floor = way{subject{"Floor", kindBaseline}, func(b *box, servers []server) (route, error) {
	return route{start: func() (func(int) []link, error) {
		links, err := b.proxyEach(servers, func(port string, sv server) []string {
			return append([]string{b.built("floor"), loopback + ":" + port}, sv.argv...)
		})
		for i := range links {
			links[i].bare = true
		}
		return forAll(links), err
	}}, nil
}}
