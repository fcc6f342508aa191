package main

import (
	"slices"
	"strings"
)

// Each peer gets the fastest settings that it documents, with its logs off.

// peersOverHTTP returns none unless the run includes them.
func (l *lab) peersOverHTTP() []way {
	if !l.parts[partPeers] {
		return nil
	}
	ways := []way{mcpProxy, supergateway, mcporterHTTP}
	if l.tbxark != "" {
		ways = slices.Insert(ways, 0, tbxark)
	}
	return ways
}

func (l *lab) peersOverStdio() []way {
	if !l.parts[partPeers] {
		return nil
	}
	return []way{mcporterStdio}
}

func (b *box) npmPeer(name string, args ...string) []string {
	return append([]string{b.installed("peers-node"), b.installed(name)}, args...)
}

// onePerServer is a peer that needs a process and a port for each server.
func onePerServer(name string, argv func(b *box, port string, sv server) []string) way {
	return way{subject{name, kindPeer}, func(b *box, servers []server) (route, error) {
		return route{start: func() (func(int) []link, error) {
			links, err := b.proxyEach(servers, func(port string, sv server) []string { return argv(b, port, sv) })
			return forAll(links), err
		}}, nil
	}}
}

var mcpProxy = onePerServer("mcp-proxy (npm)", func(b *box, port string, sv server) []string {
	return append(b.npmPeer("mcp-proxy", "--host", loopback, "--port", port, "--server", "stream", "--no-eventStore", "--"), sv.argv...)
})

// onlyLoopback keeps supergateway, which has no flag for it, from offering the servers to the network.
const onlyLoopback = `--import=data:text/javascript,import {Server} from "node:net";` +
	`const listen = Server.prototype.listen;` +
	`Server.prototype.listen = function (port, done) { return listen.call(this, port, "` + loopback + `", done) }`

// Without --stateful, supergateway starts a server for each request.
var supergateway = onePerServer("supergateway", func(b *box, port string, sv server) []string {
	script := "exec"
	for _, word := range sv.argv {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	argv := b.npmPeer("supergateway", "--stdio", script, "--port", port, "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none")
	return slices.Insert(argv, 1, onlyLoopback)
})

var tbxark = way{subject{"tbxark/mcp-proxy", kindPeer}, func(b *box, servers []server) (route, error) {
	type proxy struct {
		BaseURL string `json:"baseURL"`
		Addr    string `json:"addr"`
		Name    string `json:"name"`
		Version string `json:"version"`
		Type    string `json:"type"`
	}
	type config struct {
		Proxy   proxy                 `json:"mcpProxy"`
		Servers map[string]agentEntry `json:"mcpServers"`
	}
	ports, err := freePorts(1)
	if err != nil {
		return route{}, err
	}
	port, path := ports[0], func(sv server) string { return "/" + sv.key + "/mcp" }
	start := func() (func(int) []link, error) {
		err := b.start(b.command(b.tbxark, "-config", b.path("config.json")))
		for i := 0; i < len(servers) && err == nil; i++ {
			err = b.await(routed, port, path(servers[i]))
		}
		return forAll(each(servers, func(sv server) link { return b.httpLink(address(port, path(sv)), sv) })), err
	}
	return route{start: start}, b.writeJSON("config.json",
		config{proxy{address(port, ""), loopback + ":" + port, "bench", "1", "streamable-http"}, entries(servers, "")})
}}

// writeMcporter puts every server in mcporter's daemon, and has it read no agent's file.
func (b *box) writeMcporter(servers []server) error {
	type config struct {
		Servers map[string]agentEntry `json:"mcpServers"`
		Imports []string              `json:"imports"`
	}
	return b.writeJSON("config/mcporter.json", config{Servers: entries(servers, "keep-alive")})
}

func (b *box) startMcporter() error {
	_, err := b.output(b.npmPeer("mcporter", "daemon", "start")...)
	return err
}

var mcporterHTTP = way{subject{"mcporter, HTTP", kindPeer}, func(b *box, servers []server) (route, error) {
	return route{start: func() (func(int) []link, error) {
		ports, err := freePorts(1)
		if err != nil {
			return nil, err
		}
		if err := b.startMcporter(); err != nil {
			return nil, err
		}
		if err := b.start(b.command(b.npmPeer("mcporter", "serve", "--http", ports[0])...)); err != nil {
			return nil, err
		}
		return forAll(overHTTP(b, address(ports[0], "/mcp"), servers)), b.await(listening, ports[0], "/mcp")
	}}, b.writeMcporter(servers)
}}

// mcporterStdio is one process for each agent, with all its servers merged.
var mcporterStdio = way{subject{"mcporter, stdio", kindPeer}, func(b *box, servers []server) (route, error) {
	return route{start: func() (func(int) []link, error) {
		return forAll(merged(b.stdioLink(b.home, b.npmPeer("mcporter", "serve", "--stdio"), servers...))), b.startMcporter()
	}}, b.writeMcporter(servers)
}}
