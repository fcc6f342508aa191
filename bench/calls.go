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
)

func (l *lab) callWays(mode sharing) []way {
	ours := []way{sluice(sluiceHTTP, overHTTP, mode), sluice(sluiceMerged, overMergedHTTP, mode), sluice(sluiceConnect, overConnect, mode)}
	return slices.Concat([]way{direct, floor}, ours, l.peersOverHTTP(), l.peersOverStdio())
}

// measureCalls times calls in open sessions: from one client, and then from twenty.
func (l *lab) measureCalls() error {
	servers, err := l.fastServers(1, 3)
	if err != nil {
		return err
	}
	for _, load := range workloads() {
		// Node needs thousands of small calls to reach its speed. Large ones spend their time in native code.
		warmUp := batch{3, sized(l, time.Second, 50*time.Millisecond)}
		if load.name != loadSmall {
			warmUp.time /= 4
		}
		round := batch{sized(l, 10, 3), sized(l, 100*time.Millisecond, 40*time.Millisecond)}
		err := l.compare(load.name, sized(l, 11, 5), inSessions(l.callWays(private), servers, 1, func(b *box, r route, sessions []*session) (trial, error) {
			timed := func() (time.Duration, error) { return sessions[0].call(servers[0], load.next()) }
			return latency(warmUp, round, timed, func() error { return r.end(b) })
		}))
		if err != nil {
			return err
		}
	}

	// Direct clients cannot share a server.
	ways := l.callWays(shared)[1:]
	return l.compare(caseThroughput, sized(l, 21, 3), inSessions(ways, servers, 20, func(b *box, r route, sessions []*session) (trial, error) {
		_, err := callRate(sessions, sized(l, time.Second, 100*time.Millisecond))
		return trial{
			round: func() ([]reading, error) {
				rate, err := callRate(sessions, sized(l, 250*time.Millisecond, 150*time.Millisecond))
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
	}))
}

// inSessions makes entrants that start their way and open sessions with its one server.
func inSessions(ways []way, servers []server, clients int, prepare func(*box, route, []*session) (trial, error)) []entrant {
	entrants := make([]entrant, len(ways))
	for i, w := range ways {
		entrants[i] = entrant{w.subject, func(b *box) (trial, error) {
			r, err := w.setUp(b, servers)
			if err != nil {
				return trial{}, err
			}
			f, err := b.launch(r, clients)
			if err != nil {
				return trial{}, err
			}
			return prepare(b, r, slices.Concat(f.agents...))
		}}
	}
	return entrants
}

// callRate has every session make small calls, one after another, and returns the calls a second.
func callRate(sessions []*session, span time.Duration) (float64, error) {
	var calls atomic.Int64
	start := time.Now()
	err := together(len(sessions), func(i int) error {
		for s := sessions[i]; time.Since(start) < span; calls.Add(1) {
			if _, err := s.call(s.servers[0], smallCall()); err != nil {
				return err
			}
		}
		return nil
	})
	return float64(calls.Load()) / time.Since(start).Seconds(), err
}
