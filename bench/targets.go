package main

import "fmt"

// target bounds the ratio of two figures of one case. Targets of the same name are one, which their worst ratio decides.
type target struct {
	name          string
	in            string // the case
	measure       measure
	subject, base string
	bound         float64
	ratioKind     ratioKind
	against       string // follows the bound, as in "≤ 2× the floor"
}

// ratioKind is how a ratio is taken and written.
type ratioKind int

const (
	atMost  ratioKind = iota // subject/base
	atLeast                  // subject/base
	sooner                   // base/subject, at least
	percent                  // subject/base in hundredths, at most
)

func (f ratioKind) ratio(subject, base float64) float64 {
	switch f {
	case sooner:
		return base / subject
	case percent:
		return 100 * subject / base
	}
	return subject / base
}

// meets reports whether ratio is at least as good as other.
func (f ratioKind) meets(ratio, other float64) bool {
	if f == atLeast || f == sooner {
		return ratio >= other
	}
	return ratio <= other
}

func (f ratioKind) signs() (relation, suffix string) {
	switch f {
	case atLeast, sooner:
		return "≥", "×"
	case percent:
		return "≤", "%"
	}
	return "≤", "×"
}

func targets() []target {
	fleet, shell := fleetCase(fleetSize), cliCase(loadSmall)
	list := []target{
		{"Small call over HTTP", loadSmall, p50, sluiceHTTP, floor.Name, 1.25, atMost, "the floor"},
		{"1 MB result over HTTP", loadResult, p50, sluiceHTTP, floor.Name, 2, atMost, "the floor"},
		{"Calls a second, 20 clients on one server", caseThroughput, callsPerSecond, sluiceHTTP, floor.Name, 1.1, atLeast, "the floor"},
		{"Small call through `connect`", loadSmall, p50, sluiceConnect, floor.Name, 1, atMost, "the floor"},
		{"Call from a shell, whole process", shell, p50, sluiceSocket, emptyProgram, 3, atMost, "an empty Go program"},
		{"The same through the file bridge", shell, p50, sluiceBridge, sluiceSocket, 1.5, atMost, "the socket"},
		{"20 agents over HTTP: time to tools", fleet, timeToTools, sluiceHTTP, direct.Name, 200, sooner, "sooner than direct"},
		{"20 agents over HTTP: memory", fleet, memoryListed, sluiceHTTP, direct.Name, 1, percent, "of direct"},
		{"20 agents through `connect`: time to tools", fleet, timeToTools, sluiceConnect, direct.Name, 50, sooner, "sooner than direct"},
		{"20 agents through `connect`: memory", fleet, memoryListed, sluiceConnect, direct.Name, 6, percent, "of direct"},
	}
	list = append(list, workingTargets()...)
	list = append(list,
		target{"Small call to a remote server, over HTTP", caseRemoteCall, p50, sluiceHTTP, reverseProxy.Name, 1.25, atMost, "a bare ReverseProxy"},
		target{"20 agents over HTTP, three remote servers each: memory", caseRemoteFleet, memoryInUse, sluiceHTTP, mcpRemote.Name, 3, percent, "of mcp-remote"},
		target{"The same through `connect`", caseRemoteFleet, memoryInUse, sluiceConnect, mcpRemote.Name, 3, percent, "of mcp-remote"},
		target{"Small call with 100 rules", caseRules, p50, withRules, withoutRules, 1.1, atMost, "one with none"})
	for _, d := range dimensions() {
		list = append(list,
			target{d.title() + ": time", d.title(), jobTime, tenTimes, usual, growthFactor, atMost, "the usual"},
			target{d.title() + ": memory", d.title(), ownMemory, tenTimes, usual, growthFactor, atMost, "the usual"})
	}
	return append(list, loadTargets()...)
}

func workingTargets() (list []target) {
	for _, stage := range []struct {
		name, subject string
		bound         float64
	}{
		{"Working fleet after `migrate --all`: memory", afterMigrate, 33},
		{"The same after `share --known` too", afterShare, 17},
		{"The same once the idle timeouts have passed", afterIdle, 3},
	} {
		for _, agents := range workingSizes {
			list = append(list, target{stage.name, caseWorking, workingMemory(agents), stage.subject, direct.Name, stage.bound, percent, "of direct"})
		}
	}
	return append(list, target{"A first call through `npx`", caseFirstCall, timeToResult, sluiceNPX, ownProgram, 1.15, atMost, "the server's own program"})
}

func loadTargets() (list []target) {
	for _, n := range neighbours() {
		list = append(list, target{"p99 of small calls beside " + n.title, caseBystander, p99, n.subject().Name, idleDaemon, 4, atMost, "idle"})
	}
	list = append(list, target{"1 MB of base64 over HTTP", caseBase64, p50, sluiceHTTP, floor.Name, 1.5, atMost, "the floor"})
	for run := range throughputRuns {
		list = append(list, target{"Calls a second, 20 clients: lowest of five runs", throughputRun(run), callsPerSecond, sluiceHTTP, floor.Name, 1.1, atLeast, "the floor"})
	}
	few, many := projectCount(fewProjects), projectCount(manyProjects)
	return append(list,
		target{"Warm search of 3,000 tools: CPU", caseSearch, daemonCPU, warmSearch, firstSearch, 0.1, atMost, "the first"},
		target{"`migrate`, 500 projects: CPU", caseMigrate, migrateCPU, many, few, 12, atMost, "that of 50"},
		target{"`migrate --undo`, 500 projects: CPU", caseMigrate, undoCPU, many, few, 12, atMost, "that of 50"})
}

// ratio compares two figures. The machine's speed drifts by a third within seconds, so
// where each round gives one sample, it is the median of the rounds' own ratios.
func (t target) ratio(subject, base *figure) float64 {
	if t.measure != p50 && t.measure != callsPerSecond || len(subject.Samples) != len(base.Samples) {
		return t.ratioKind.ratio(subject.Median, base.Median)
	}
	ratios := make([]float64, len(base.Samples))
	for round := range ratios {
		ratios[round] = t.ratioKind.ratio(subject.Samples[round], base.Samples[round])
	}
	return quantile(ratios, 0.5)
}

// verdict is a target that was measured.
type verdict struct {
	Name     string  `json:"name"`
	Target   string  `json:"target"`
	Ratio    float64 `json:"ratio"`
	Shown    string  `json:"shown"`
	Pass     bool    `json:"pass"`
	Noisy    bool    `json:"noisy,omitzero"` // it would have passed, but only against a baseline that was disturbed
	BestPeer string  `json:"best_peer,omitzero"`
}

// steadyTail is the most that an idle daemon's p99 may be, as a multiple of its p50.
// Beyond it the machine was disturbed, and any neighbour would look harmless.
const steadyTail = 5

func (r *results) evaluate() {
	r.Verdicts = nil
	for _, t := range targets() {
		ours, base := r.find(t.in, t.subject, t.measure), r.find(t.in, t.base, t.measure)
		if ours == nil || base == nil {
			continue
		}
		relation, suffix := t.ratioKind.signs()
		ratio := t.ratio(ours, base)
		v := verdict{
			Name: t.name, Target: fmt.Sprintf("%s %g%s %s", relation, t.bound, suffix, t.against),
			Ratio: ratio, Shown: threeDigits(ratio) + suffix, Pass: t.ratioKind.meets(ratio, t.bound),
		}
		if v.Pass && t.in == caseBystander && base.Median > steadyTail*r.find(t.in, t.base, p50).Median {
			v.Pass, v.Noisy = false, true
		}
		if peer := r.bestPeer(t); peer != nil {
			v.BestPeer = fmt.Sprintf("%s%s (%s)", threeDigits(t.ratio(peer, base)), suffix, peer.Subject.Name)
		}
		if last := len(r.Verdicts) - 1; last < 0 || r.Verdicts[last].Name != v.Name {
			r.Verdicts = append(r.Verdicts, v)
		} else if !t.ratioKind.meets(ratio, r.Verdicts[last].Ratio) {
			r.Verdicts[last] = v
		}
	}
}

// bestPeer returns the best figure among the peers that use the same transport as the target's subject.
func (r *results) bestPeer(t target) (best *figure) {
	if t.subject == sluiceBridge {
		return nil // no peer has one
	}
	if t.subject == afterIdle {
		return nil // no peer is left to go idle
	}
	overStdio := t.subject == sluiceConnect || t.in == caseWorking
	for _, s := range r.subjects(t.in) {
		f := r.find(t.in, s.Name, t.measure)
		if f == nil || s.Kind != kindPeer || (s == mcporterStdio.subject) != overStdio {
			continue
		}
		if best == nil || t.ratioKind.meets(t.ratioKind.ratio(f.Median, 1), t.ratioKind.ratio(best.Median, 1)) {
			best = f
		}
	}
	return best
}

func (r *results) missed() (count int) {
	for _, v := range r.Verdicts {
		if !v.Pass {
			count++
		}
	}
	return count
}
