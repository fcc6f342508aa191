package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// growthFactor is how much more work the larger run of each pair has.
const growthFactor = 10

const (
	usual    = "Usual"
	tenTimes = "Ten times"
)

// dimension is something that can grow. Its job is timed in a daemon that has just started.
type dimension struct {
	name  string
	usual int
	front front
	mode  sharing
	cold  bool // the catalog cache is empty
	// memory is read from Sluice's own processes, as the servers' is not its doing.
	memory gauge
	// shape gives the servers, the tools of each, and the clients, for a size.
	shape func(size int) (servers, tools, clients int)
	job   func(b *box, f *fleet, size int) (time.Duration, error)
}

func (d dimension) title() string {
	return fmt.Sprintf("%s, %s to %s", d.name, formatCount(float64(d.usual)), formatCount(float64(d.usual*growthFactor)))
}

func dimensions() []dimension {
	byClients := func(size int) (int, int, int) { return 1, 30, size }
	byTools := func(size int) (int, int, int) { return 5, size / 5, 1 }
	return []dimension{
		{name: "Clients over HTTP", usual: 20, front: overHTTP, mode: shared, memory: pss, shape: byClients, job: listAndCall},
		{name: "Clients through connect", usual: 20, front: overConnect, mode: shared, memory: pss, shape: byClients, job: listAndCall},
		{name: "Upstreams", usual: 5, front: overMergedHTTP, cold: true, memory: pss, job: listAndCall,
			shape: func(size int) (int, int, int) { return size, 30, 1 }},
		{name: "Tools listed", usual: 150, front: overMergedHTTP, memory: pss, shape: byTools,
			job: func(_ *box, f *fleet, _ int) (time.Duration, error) { return f.listing, nil }},
		{name: "Tools searched", usual: 150, front: overMergedHTTP, memory: pss, shape: byTools, job: search},
		// A result's memory is free again by the time that anyone can look.
		{name: "Megabytes in a result", usual: 1, front: overHTTP, memory: peakRSS, job: fetch,
			shape: func(int) (int, int, int) { return 1, 3, 1 }},
	}
}

// measureGrowth gives Sluice ten times the usual work, one dimension at a time.
func (l *lab) measureGrowth() error {
	for _, d := range dimensions() {
		entrants := []entrant{d.entrant(usual, d.usual), d.entrant(tenTimes, d.usual*growthFactor)}
		if err := l.compare(d.title(), sized(l, 15, 2), entrants); err != nil {
			return err
		}
	}
	return nil
}

func (d dimension) entrant(name string, size int) entrant {
	w := sluice(name, d.front, d.mode)
	count, tools, clients := d.shape(size)
	return entrant{w.subject, func(b *box) (trial, error) {
		servers, err := b.fastServers(count, tools)
		if err != nil {
			return trial{}, err
		}
		r, err := w.setUp(b, servers)
		if err == nil {
			err = b.prime(r, 1)
		}
		return trial{round: func() ([]reading, error) { return d.round(b, r, clients, size) }}, err
	}}
}

func (d dimension) round(b *box, r route, clients, size int) ([]reading, error) {
	if d.cold {
		if err := os.RemoveAll(b.path(stateDir)); err != nil {
			return nil, err
		}
	}
	// What an idle daemon takes would hide the growth.
	var idle float64
	start := r.start
	r.start = func() (links func(int) []link, err error) {
		if links, err = start(); err == nil {
			idle, err = d.memory.bytes(b.running(b.path("sluice")))
		}
		return links, err
	}
	f, err := b.launch(r, clients)
	if err != nil {
		return nil, err
	}
	took, err := d.job(b, f, size)
	if err != nil {
		return nil, err
	}
	memory, err := d.memory.bytes(b.running(b.path("sluice")))
	if err != nil {
		return nil, err
	}
	return []reading{{jobTime, took.Seconds()}, {ownMemory, memory - idle}}, r.end(b)
}

// listAndCall adds twenty calls of each server by each client to the time that they took to list.
func listAndCall(_ *box, f *fleet, _ int) (time.Duration, error) {
	sessions := slices.Concat(f.agents...)
	start := time.Now()
	err := together(len(sessions), func(i int) error {
		for _, sv := range slices.Repeat(sessions[i].servers, 20) {
			if _, err := sessions[i].call(sv, smallCall()); err != nil {
				return err
			}
		}
		return nil
	})
	return f.listing + time.Since(start), err
}

// search takes the median of a few, as a daemon's first also reads the vocabulary.
func search(b *box, _ *fleet, _ int) (time.Duration, error) {
	return medianOf(3, func() (time.Duration, error) {
		start := time.Now()
		hits, err := b.output(b.path("sluice"), "search", "store", "text")
		took := time.Since(start)
		if best, _, _ := strings.Cut(hits, "\n"); err == nil && !strings.Contains(best, "__store(") {
			err = fmt.Errorf("the best hit for \"store text\" is %q", best)
		}
		return took, err
	})
}

// fetch takes the median of a few calls, of which the first also starts the server.
func fetch(_ *box, f *fleet, megabytes int) (time.Duration, error) {
	s, next := f.agents[0][0], largeResult(megabytes*megabyte)
	return medianOf(7, func() (time.Duration, error) { return s.call(s.servers[0], next()) })
}

func medianOf(calls int, timed func() (time.Duration, error)) (time.Duration, error) {
	times, err := batch{calls: calls}.run(timed)
	return time.Duration(quantile(times, 0.5) * float64(time.Second)), err
}
