package main

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

const (
	sluiceHTTP    = "Sluice, HTTP"
	sluiceMerged  = "Sluice, HTTP merged"
	sluiceConnect = "Sluice, connect"

	caseThroughput = "20 clients"

	// shortRound is brief enough that the machine's speed changes little from one subject's turn to the next.
	shortRound = 50 * time.Millisecond
)

func callTopologies(bm *benchmark, mode sharing) []topology {
	ours := []topology{sluice(sluiceHTTP, overHTTP, mode), sluice(sluiceMerged, overMergedHTTP, mode), sluice(sluiceConnect, overConnect, mode)}
	return slices.Concat([]topology{direct, floor}, ours, peersOverHTTP(bm), peersOverStdio(bm))
}

// measureCalls times calls in open sessions: from one client, and then from twenty.
func measureCalls(bm *benchmark) error {
	servers, err := bm.fastServers(1, 3)
	if err != nil {
		return err
	}
	for _, load := range workloads() {
		// Node needs thousands of small calls to warm up its JIT. Large calls spend their time in native code.
		warmUp := batch{3, fullOrQuick(bm, time.Second, 50*time.Millisecond)}
		rounds := 11
		if load.name != loadSmall {
			warmUp.time /= 4
			rounds = 7 // the peers take up to a second for each
		}
		round := batch{fullOrQuick(bm, 10, 3), fullOrQuick(bm, 100*time.Millisecond, 40*time.Millisecond)}
		err := bm.compare(load.name, fullOrQuick(bm, rounds, 5), inSessions(callTopologies(bm, private), servers, 1, func(b *testbed, r deployment, sessions []*session) (trial, error) {
			timed := func() (time.Duration, error) { return sessions[0].call(servers[0], load.next()) }
			return latency(warmUp, round, timed, func() error { return r.end(b) })
		}))
		if err != nil {
			return err
		}
	}

	if err := measureRules(bm, servers[0]); err != nil {
		return err
	}

	// Direct clients cannot share a server.
	topologies := callTopologies(bm, shared)[1:]
	warmUp := fullOrQuick(bm, time.Second, 100*time.Millisecond)
	return bm.compare(caseThroughput, fullOrQuick(bm, 41, 5), throughput(topologies, servers, warmUp, 2*shortRound))
}

// throughput returns a candidate for each topology, in which twenty clients make small calls.
func throughput(topologies []topology, servers []server, warmUp, round time.Duration) []candidate {
	return inSessions(topologies, servers, 20, func(b *testbed, r deployment, sessions []*session) (trial, error) {
		_, err := callRate(sessions, warmUp)
		return trial{
			round: func() ([]reading, error) {
				rate, err := callRate(sessions, round)
				return []reading{{callsPerSecond, rate}}, err
			},
			finish: func() ([]reading, error) {
				count := len(b.running(b.built("server")))
				if r.sharing && count != 1 {
					return nil, fmt.Errorf("the shared server runs as %d processes", count)
				}
				return []reading{{serverProcesses, float64(count)}}, r.end(b)
			},
		}, err
	})
}

// inSessions returns a candidate for each topology, which starts it and opens sessions with its one server.
func inSessions(topologies []topology, servers []server, clients int, prepare func(*testbed, deployment, []*session) (trial, error)) []candidate {
	candidates := make([]candidate, len(topologies))
	for i, t := range topologies {
		candidates[i] = candidate{t.subject, func(b *testbed) (trial, error) {
			r, err := t.setUp(b, servers)
			if err != nil {
				return trial{}, err
			}
			f, err := launch(b, r, clients)
			if err != nil {
				return trial{}, err
			}
			return prepare(b, r, slices.Concat(f.agents...))
		}}
	}
	return candidates
}

// callRate has every session make small calls, one after another, and returns the calls a second.
func callRate(sessions []*session, span time.Duration) (float64, error) {
	var calls atomic.Int64
	start := time.Now()
	err := inParallel(len(sessions), func(i int) error {
		for s := sessions[i]; time.Since(start) < span; calls.Add(1) {
			if _, err := s.call(s.servers[0], smallCall()); err != nil {
				return err
			}
		}
		return nil
	})
	return float64(calls.Load()) / time.Since(start).Seconds(), err
}
