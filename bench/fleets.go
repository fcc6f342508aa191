package main

import (
	"fmt"
	"os"
	"slices"
)

// fleetSize is the number of agents in the targets.
const fleetSize = 20

func fleetCase(agents int) string {
	if agents == 1 {
		return "1 agent"
	}
	return fmt.Sprint(agents, " agents")
}

// depth is how far the agents of a fleet go.
type depth int

const (
	toTools depth = iota
	toFirstResult
	toFullUse
)

// scenario is a way of running a fleet.
type scenario struct {
	way
	depth depth
	// primers is how many agents fill the cache beforehand. With none, it is emptied for each round.
	primers int
	// listings is how many more times each round stops at the tools. They take
	// milliseconds, so a few samples would be mostly noise.
	listings int
	once     bool // it sits out every round but the first
}

// scenarios leaves out what would repeat a slow measurement: a hundred private
// servers in use cost the same behind either front.
func (l *lab) scenarios(agents int) []scenario {
	list := []scenario{
		{way: direct, depth: toFullUse},
		{way: sluice(sluiceHTTP, overHTTP, private), depth: toFullUse, primers: 1, listings: 4},
		{way: sluice(sluiceConnect, overConnect, private), depth: toFirstResult, primers: 1, listings: 4},
	}
	if l.quick && agents == fleetSize {
		// Only what the targets need.
		for i := range list {
			list[i].depth = toTools
		}
	} else {
		list = append(list,
			// A directory borrows its tools once two others have agreed on them.
			scenario{way: migrated("Sluice, migrated"), depth: toFirstResult, primers: 2, listings: 2},
			scenario{way: sluice("Sluice, HTTP, shared", overHTTP, shared), depth: toFullUse, primers: 1},
			scenario{way: sluice("Sluice, connect, shared", overConnect, shared), depth: toFullUse, primers: 1},
			scenario{way: sluice("Sluice, HTTP, cold cache", overHTTP, private), depth: toFirstResult},
		)
	}
	if agents == sized(l, fleetSize, 1) {
		for _, w := range slices.Concat(l.peersOverHTTP(), l.peersOverStdio()) {
			// supergateway starts every server that Direct does, and is the slowest row.
			list = append(list, scenario{way: w, depth: toFullUse, once: w.subject == supergateway.subject})
		}
	}
	return list
}

// measureFleets starts agents that each have five real servers.
func (l *lab) measureFleets() error {
	servers, err := l.realServers()
	if err != nil {
		return err
	}
	for _, agents := range sized(l, []int{1, 5, fleetSize}, []int{1, fleetSize}) {
		var entrants []entrant
		for _, sc := range l.scenarios(agents) {
			entrants = append(entrants, entrant{sc.subject, func(b *box) (trial, error) { return sc.prepare(b, servers, agents) }})
		}
		if err := l.compare(fleetCase(agents), sized(l, 3, 1), entrants); err != nil {
			return err
		}
	}
	return nil
}

func (sc scenario) prepare(b *box, servers []server, agents int) (trial, error) {
	r, err := sc.setUp(b, servers)
	if err == nil && sc.primers > 0 {
		err = b.prime(r, sc.primers)
	}
	rounds := 0
	return trial{round: func() ([]reading, error) {
		if rounds++; sc.once && rounds > 1 {
			return nil, nil
		}
		var all []reading
		for _, d := range append(slices.Repeat([]depth{toTools}, sc.listings), sc.depth) {
			readings, err := b.runFleet(r, servers, agents, d)
			if err != nil {
				return nil, err
			}
			all = append(all, readings...)
		}
		if sc.primers == 0 {
			return all, os.RemoveAll(b.path(stateDir))
		}
		return all, nil
	}}, err
}

// runFleet goes from nothing running to the given depth, and back.
func (b *box) runFleet(r route, servers []server, agents int, d depth) ([]reading, error) {
	f, err := b.launch(r, agents)
	if err != nil {
		return nil, err
	}
	ready := f.starting + f.listing
	readings, err := b.weigh([]reading{{timeToTools, ready.Seconds()}}, processesListed, memoryListed)
	if err != nil {
		return nil, err
	}
	if d >= toFirstResult {
		took, err := f.use(servers[:1])
		if err != nil {
			return nil, err
		}
		readings = append(readings, reading{timeToResult, (ready + took).Seconds()})
	}
	if d == toFullUse {
		if _, err := f.use(servers[1:]); err != nil {
			return nil, err
		}
		if readings, err = b.weigh(readings, processesInUse, memoryInUse); err != nil {
			return nil, err
		}
	}
	return readings, r.end(b)
}

// weigh appends the number of processes in the box, and their memory.
func (b *box) weigh(readings []reading, count, memory measure) ([]reading, error) {
	processes := b.processes()
	size, err := pss.bytes(processes)
	return append(readings, reading{count, float64(len(processes))}, reading{memory, size}), err
}
