package main

import (
	"slices"
	"strings"
)

// Each peer gets the fastest settings that it documents, with its logs off.

// peersOverHTTP returns the peers that serve HTTP, if the run includes peers.
func peersOverHTTP(bm *benchmark) []topology {
	if !bm.parts[partPeers] {
		return nil
	}
	topologies := []topology{mcpProxy, supergateway, mcporterHTTP}
	if bm.tbxark != "" {
		topologies = slices.Insert(topologies, 0, tbxark)
	}
	return topologies
}

func peersOverStdio(bm *benchmark) []topology {
	if !bm.parts[partPeers] {
		return nil
	}
	return []topology{mcporterStdio}
}

func npmPeer(b *testbed, name string, args ...string) []string {
	return append([]string{b.installed("peers-node"), b.installed(name)}, args...)
}

// onePerServer is a subject that needs a process and a port for each server.
func onePerServer(s subject, argv func(b *testbed, port string, sv server) []string) topology {
	return topology{s, func(b *testbed, servers []server) (deployment, error) {
		return deployment{start: func() (func(int) []endpoint, error) {
			endpoints, err := proxyEach(b, servers, func(port string, sv server) []string { return argv(b, port, sv) })
			return forAll(endpoints), err
		}}, nil
	}}
}

var mcpProxy = onePerServer(subject{"mcp-proxy (npm)", kindPeer}, func(b *testbed, port string, sv server) []string {
	return append(npmPeer(b, "mcp-proxy", "--host", loopback, "--port", port, "--server", "stream", "--no-eventStore", "--"), sv.argv...)
})

// onlyLoopback makes supergateway listen on loopback only. It has no flag for that.
const onlyLoopback = `--import=data:text/javascript,import {Server} from "node:net";` +
	`const listen = Server.prototype.listen;` +
	`Server.prototype.listen = function (port, done) { return listen.call(this, port, "` + loopback + `", done) }`

// Without --stateful, supergateway starts a server for each request.
var supergateway = onePerServer(subject{"supergateway", kindPeer}, func(b *testbed, port string, sv server) []string {
	script := "exec"
	for _, word := range sv.argv {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	argv := npmPeer(b, "supergateway", "--stdio", script, "--port", port, "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none")
	return slices.Insert(argv, 1, onlyLoopback)
})

var tbxark = topology{subject{"tbxark/mcp-proxy", kindPeer}, func(b *testbed, servers []server) (deployment, error) {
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
		return deployment{}, err
	}
	port, path := ports[0], func(sv server) string { return "/" + sv.key + "/mcp" }
	start := func() (func(int) []endpoint, error) {
		err := b.start(b.command(b.tbxark, "-config", b.path("config.json")))
		for i := 0; i < len(servers) && err == nil; i++ {
			err = await(b, routed, port, path(servers[i]))
		}
		return forAll(perServer(servers, func(sv server) endpoint { return b.httpEndpoint(address(port, path(sv)), sv) })), err
	}
	return deployment{start: start}, b.writeJSON("config.json",
		config{proxy{address(port, ""), loopback + ":" + port, "bench", "1", "streamable-http"}, entries(servers, "")})
}}

// writeMcporter configures mcporter to keep every server in its daemon, and to import no agent's file.
func writeMcporter(b *testbed, servers []server) error {
	type config struct {
		Servers map[string]agentEntry `json:"mcpServers"`
		Imports []string              `json:"imports"`
	}
	return b.writeJSON("config/mcporter.json", config{Servers: entries(servers, "keep-alive")})
}

func startMcporter(b *testbed) error {
	_, err := b.output(npmPeer(b, "mcporter", "daemon", "start")...)
	return err
}

var mcporterHTTP = topology{subject{"mcporter, HTTP", kindPeer}, func(b *testbed, servers []server) (deployment, error) {
	return deployment{start: func() (func(int) []endpoint, error) {
		ports, err := freePorts(1)
		if err != nil {
			return nil, err
		}
		if err := startMcporter(b); err != nil {
			return nil, err
		}
		if err := b.start(b.command(npmPeer(b, "mcporter", "serve", "--http", ports[0])...)); err != nil {
			return nil, err
		}
		return forAll(overHTTP(b, address(ports[0], "/mcp"), servers)), await(b, listening, ports[0], "/mcp")
	}}, writeMcporter(b, servers)
}}

// mcporterStdio is one process for each agent, with all its servers merged.
var mcporterStdio = topology{subject{"mcporter, stdio", kindPeer}, func(b *testbed, servers []server) (deployment, error) {
	return deployment{start: func() (func(int) []endpoint, error) {
		return forAll(merged(b.stdioEndpoint(b.home, npmPeer(b, "mcporter", "serve", "--stdio"), servers...))), startMcporter(b)
	}}, writeMcporter(b, servers)
}}
