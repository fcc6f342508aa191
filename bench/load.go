package main

import (
	"fmt"
	"time"
)

// The items of the load part, besides the neighbours, as -load names them.
const (
	itemBase64     = "base64"
	itemThroughput = "throughput"
	itemWarmSearch = "warm-search"
	itemMigrate    = "migrate"
)

const (
	caseBase64     = "1 MB of base64"
	throughputRuns = 5
)

func loadItems() (names []string) {
	for _, n := range neighbours() {
		names = append(names, n.flag)
	}
	return append(names, itemBase64, itemThroughput, itemWarmSearch, itemMigrate)
}

// measureLoad measures the chosen items of the load part.
func measureLoad(bm *benchmark) error {
	if err := measureBystander(bm); err != nil {
		return err
	}
	for _, item := range []struct {
		name    string
		measure func(*benchmark) error
	}{{itemBase64, measureBase64}, {itemThroughput, measureThroughputRuns}, {itemWarmSearch, measureWarmSearch}, {itemMigrate, measureMigrate}} {
		if !bm.load[item.name] {
			continue
		}
		if err := item.measure(bm); err != nil {
			return err
		}
	}
	return nil
}

// compareAwake measures a case while bench/programs/awake runs. A virtual machine can take milliseconds to wake
// a core. That slows a baseline, which sleeps often, at least as much as its subject, and so flatters their ratio.
func compareAwake(bm *benchmark, name string, rounds int, candidates []candidate) error {
	b, err := newTestbed(bm)
	if err != nil {
		return err
	}
	defer b.remove()
	err = b.withTimeout(func() error {
		program, err := dialStdio(b, b.home, []string{"setsid", "chrt", "--idle", "0", b.built("awake")})
		if err == nil {
			_, err = program.receive()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("keeping the cores awake, with setsid and chrt from util-linux: %w", err)
	}
	return bm.compare(name, rounds, candidates)
}

// measureBase64 times a result like a screenshot. Unlike the text of the other results, it has no quote or escape.
func measureBase64(bm *benchmark) error {
	servers, err := bm.fastServers(1, 3, heavyFlag)
	if err != nil {
		return err
	}
	c := screenshot(megabyte)
	round := batch{10, fullOrQuick(bm, 100*time.Millisecond, 40*time.Millisecond)}
	topologies := []topology{floor, sluice(sluiceHTTP, overHTTP, private)}
	return compareAwake(bm, caseBase64, fullOrQuick(bm, 15, 5), inSessions(topologies, servers, 1, func(b *testbed, r deployment, sessions []*session) (trial, error) {
		timed := func() (time.Duration, error) { return sessions[0].call(servers[0], c) }
		return latency(round, round, timed, func() error { return r.end(b) })
	}))
}

func throughputRun(run int) string { return fmt.Sprintf("%s, run %d", caseThroughput, run+1) }

// measureThroughputRuns starts new processes for each run, as some of the variation lasts for as long as a process does.
func measureThroughputRuns(bm *benchmark) error {
	servers, err := bm.fastServers(1, 3)
	topologies := []topology{floor, sluice(sluiceHTTP, overHTTP, shared)}
	for run := 0; run < throughputRuns && err == nil; run++ {
		err = bm.compare(throughputRun(run), fullOrQuick(bm, 61, 9),
			throughput(topologies, servers, fullOrQuick(bm, 200*time.Millisecond, 100*time.Millisecond), shortRound))
	}
	return err
}
