package main

import (
	"fmt"
	"slices"
	"time"
)

const (
	caseRemoteCall  = "Small call, remote server"
	caseRemoteFleet = "20 agents, three remote servers each"
)

// measureRemote measures Sluice in front of servers on loopback. They run in
// a testbed of their own, so their memory counts for no subject.
func measureRemote(bm *benchmark) error {
	servers, err := bm.fastServers(3, 30)
	if err != nil {
		return err
	}
	host, err := newTestbed(bm)
	if err != nil {
		return err
	}
	defer host.remove()
	ports, err := freePorts(len(servers))
	for i := 0; i < len(servers) && err == nil; i++ {
		sv := &servers[i]
		if err = host.start(host.command(slices.Concat(sv.argv, []string{"-listen", loopback + ":" + ports[i]})...)); err == nil {
			sv.url, err = address(ports[i], "/mcp"), await(host, listening, ports[i], "/mcp")
		}
	}
	if err != nil {
		return err
	}

	brokers := []topology{sluice(sluiceHTTP, overHTTP, private), sluice(sluiceConnect, overConnect, private), mcpRemote}
	if bm.parts[partPeers] {
		brokers = append(brokers, mcporterHTTP, mcporterStdio)
	}
	if err := compareSmallCalls(bm, caseRemoteCall, servers[0], slices.Concat([]topology{directHTTP, reverseProxy}, brokers)); err != nil {
		return err
	}
	var candidates []candidate
	for _, t := range brokers {
		sc := scenario{topology: t, depth: toFullUse}
		candidates = append(candidates, candidate{t.subject, func(b *testbed) (trial, error) { return sc.prepare(b, servers, fleetSize) }})
	}
	return bm.compare(caseRemoteFleet, 1, candidates)
}

// compareSmallCalls times one client's small calls in many short rounds, as a tight bound needs.
func compareSmallCalls(bm *benchmark, name string, sv server, topologies []topology) error {
	warmUp, round := batch{3, fullOrQuick(bm, time.Second, 50*time.Millisecond)}, batch{10, shortRound}
	return bm.compare(name, fullOrQuick(bm, 41, 9), inSessions(topologies, []server{sv}, 1, func(b *testbed, r deployment, sessions []*session) (trial, error) {
		timed := func() (time.Duration, error) { return sessions[0].call(sv, smallCall()) }
		return latency(warmUp, round, timed, func() error { return r.end(b) })
	}))
}

var directHTTP = topology{direct.subject, func(b *testbed, servers []server) (deployment, error) {
	endpoints := perServer(servers, func(sv server) endpoint { return b.httpEndpoint(sv.url, sv) })
	return deployment{start: func() (func(int) []endpoint, error) { return forAll(endpoints), nil }}, nil
}}

var reverseProxy = onePerServer(subject{"ReverseProxy", kindBaseline}, func(b *testbed, port string, sv server) []string {
	return []string{b.built("proxy"), loopback + ":" + port, sv.url}
})

// mcpRemote is one process for each agent and server. Each has its own directory of
// settings, since those that share one wait for each other's login.
var mcpRemote = topology{subject{"mcp-remote", kindBaseline}, func(b *testbed, servers []server) (deployment, error) {
	return deployment{start: func() (func(int) []endpoint, error) {
		return func(agent int) []endpoint {
			return perServer(servers, func(sv server) endpoint {
				settings := "MCP_REMOTE_CONFIG_DIR=" + b.path(fmt.Sprint("mcp-remote-", agent))
				argv := npmPeer(b, "mcp-remote", sv.url, "--transport", "http-only", "--silent")
				return b.stdioEndpoint(b.home, append([]string{"/usr/bin/env", settings}, argv...), sv)
			})
		}, nil
	}}, nil
}}
