// Command bench measures Sluice beside a bare relay, servers run directly and
// other brokers, and rewrites the figures and charts of docs/performance.md,
// which also gives the method. From the repository's root:
//
//	go run ./bench                       everything
//	go run ./bench -parts calls -quick   a few seconds, for tuning
//
// It exits 1 if a target is missed, and 2 if it could not measure.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	partCalls   = "calls"
	partCLI     = "cli"
	partFleets  = "fleets"
	partGrowth  = "growth"
	partLoad    = "load"
	partRemote  = "remote"
	partWorking = "working"
	partPeers   = "peers"

	allParts = "calls,cli,fleets,growth,load,remote,working,peers"
)

type options struct {
	parts, load               map[string]bool
	quick, merge              bool
	sluice, tbxark, out, from string
}

func main() {
	var o options
	parts := flag.String("parts", allParts, "what to measure; peers adds them to calls, cli, fleets, remote and working, and alone means all five")
	load := flag.String("load", "", "measure only these `items` of the load part: "+strings.Join(loadItems(), ","))
	flag.StringVar(&o.sluice, "sluice", "", "measure this `binary`, and do not build one")
	flag.BoolVar(&o.quick, "quick", false, "fewer and shorter rounds, and fewer fleets")
	flag.BoolVar(&o.merge, "merge", false, "keep the other parts' figures from the results.json under -out")
	flag.StringVar(&o.tbxark, "tbxark", "", "a `binary` of github.com/tbxark/mcp-proxy, to measure among the peers")
	flag.StringVar(&o.out, "out", "", "the `directory` for the page, charts and JSON (default docs; for a quick run, a partial one without -merge, or with -sluice, .tools/bench)")
	flag.StringVar(&o.from, "from", "", "measure nothing, and make the page and charts from this results.json `file`")
	flag.Parse()

	missed, err := 0, o.validate(*parts, *load, flag.Args())
	if err == nil {
		missed, err = run(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nbench:", err)
		os.Exit(2)
	}
	if missed > 0 {
		fmt.Fprintln(os.Stderr, "bench: targets missed:", missed)
		os.Exit(1)
	}
}

// validate checks the flags, and fills in what follows from them.
func (o *options) validate(parts, load string, extra []string) (err error) {
	if len(extra) > 0 {
		return fmt.Errorf("unexpected argument %q; choose parts with -parts", extra[0])
	}
	known := strings.Split(allParts, ",")
	if o.parts, err = choose("part", parts, known); err != nil {
		return err
	}
	if o.load, err = choose("load item", cmp.Or(load, strings.Join(loadItems(), ",")), loadItems()); err != nil {
		return err
	}
	if load != "" && !o.parts[partLoad] {
		return errors.New("-load chooses within the load part; add load to -parts")
	}
	if o.merge && (load != "" || o.from != "") {
		return errors.New("-merge replaces whole parts with new measurements, so it cannot go with -load or -from")
	}
	if o.parts[partPeers] && len(o.parts) == 1 {
		for _, part := range []string{partCalls, partCLI, partFleets, partRemote, partWorking} {
			o.parts[part] = true
		}
	}
	if o.out == "" {
		o.out = "docs"
		if o.quick || o.sluice != "" || len(o.parts) < len(known) && !o.merge || len(o.load) < len(loadItems()) {
			o.out = ".tools/bench"
		}
	}
	return errors.Join(findBinary("-sluice", &o.sluice), findBinary("-tbxark", &o.tbxark))
}

// choose returns the set of names in a list, all of which must be known.
func choose(noun, list string, known []string) (map[string]bool, error) {
	chosen := map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no %s %q; the %ss are %s", noun, name, noun, strings.Join(known, ","))
		}
		chosen[name] = true
	}
	return chosen, nil
}

// findBinary makes a flag's path absolute, if it was given, and checks that it can be run.
func findBinary(flagName string, path *string) error {
	if *path == "" {
		return nil
	}
	absolute, err := filepath.Abs(*path)
	if err == nil {
		*path, err = exec.LookPath(absolute)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flagName, err)
	}
	return nil
}

func run(o options) (missed int, err error) {
	repo, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	if _, err := os.Stat(filepath.Join(repo, "docs", pageName)); err != nil {
		return 0, fmt.Errorf("run this from the repository's root: %w", err)
	}
	var r, earlier *results
	if o.merge {
		// This comes first, so that a file that cannot be read wastes no measurement.
		if earlier, err = readEarlier(o.out); err != nil {
			return 0, err
		}
	}
	if o.from != "" {
		r, err = readResults(o.from)
	} else {
		r, err = measureAll(repo, o)
	}
	if err != nil {
		return 0, err
	}
	if o.merge {
		r.merge(earlier)
	}
	r.evaluate()
	for _, s := range r.sections() {
		if s.text != "" {
			fmt.Print("\n", s.text)
		}
	}
	if err := publish(r, repo, o.out); err != nil {
		return 0, err
	}
	fmt.Fprintf(os.Stderr, "\nwrote %s and %s/\n", filepath.Join(o.out, pageName), filepath.Join(o.out, assetsDir))
	return r.missed(), nil
}

func measureAll(repo string, o options) (_ *results, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	bm, err := newBenchmark(ctx, repo, o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(bm.scratch)) }()
	load := loadAverage() // before the build raises it
	if err := bm.installAndBuild(); err != nil {
		return nil, err
	}
	if o.parts[partPeers] && o.tbxark == "" {
		bm.progress("leaving out %s; give its binary with -tbxark\n", tbxark.Name)
	}
	// The benchmark's own garbage collections would otherwise show in every subject's tail latency.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)

	bm.results.Setting = describe(bm, load)
	for _, part := range []struct {
		name    string
		measure func(*benchmark) error
	}{
		{partCalls, measureCalls}, {partCLI, measureCLI}, {partGrowth, measureGrowth},
		{partLoad, measureLoad}, {partRemote, measureRemote}, {partFleets, measureFleets}, {partWorking, measureWorking},
	} {
		if !o.parts[part.name] {
			continue
		}
		if err := part.measure(bm); err != nil {
			return nil, err
		}
	}
	bm.progress("done\n")
	bm.results.Setting.Seconds = int(time.Since(bm.started).Seconds())
	return bm.results, nil
}
