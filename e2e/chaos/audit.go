package chaos

import (
	"cmp"
	"strings"
)

// tally is what one session's calls of one tool allow its audit lines to be. They are
// compared as counts, because an audit line does not hold its call's token.
type tally struct {
	least, most, lines int
	// heard and written count each outcome, as clients were told it and as the log has it.
	heard, written map[string]int
	// results counts, by digest, the results that clients got and that no line has yet matched.
	results map[string]int
	// unheard calls ran, and may have succeeded without their clients' knowing.
	unheard int
	// A call that meets a restart may have one more line, which says that it was left for the next daemon.
	metRestart, leftLines int
}

type tallies map[[2]string]*tally

func (ts tallies) of(session, tool string) *tally {
	// A call to an upstream that is not there is recorded under the name as it was sent.
	if _, own, prefixed := strings.Cut(tool, "__"); prefixed {
		tool = own
	}
	key := [2]string{session, tool}
	ts[key] = cmp.Or(ts[key], &tally{heard: map[string]int{}, written: map[string]int{}, results: map[string]int{}})
	return ts[key]
}

func (l *Ledger) checkAudit(v *violations, runs map[string]int) {
	ts := tallies{}
	for _, c := range l.Calls {
		l.tallyCall(ts.of(sessionOf(c.Token), c.Tool), c, runs[c.Token])
	}
	for _, line := range l.Audit {
		t := ts.of(line.Agent, line.Tool)
		if line.ErrorClass == "not_sent" {
			t.leftLines++
			continue
		}
		t.lines++
		t.written[line.Outcome]++
		t.results[line.Digest]--
	}
	for key, t := range ts {
		if t.lines < t.least || t.lines > t.most || t.leftLines > t.metRestart {
			v.add(Audited, "session %s has %d lines for %s, and %d for calls left unsent; want %d to %d, and at most %d",
				key[0], t.lines, key[1], t.leftLines, t.least, t.most, t.metRestart)
		} else if !t.truthful() {
			v.add(AuditTrue, "session %s has the outcomes %v for %s, or another result's digest; its client heard %v, and %d more calls ran",
				key[0], t.written, key[1], t.heard, t.unheard)
		}
	}
}

func (l *Ledger) tallyCall(t *tally, c *Call, runs int) {
	t.most += c.Requests
	if l.during(c.lagging(), Restart) {
		t.metRestart += c.Requests
	}
	// Otherwise the call may never have reached the broker.
	fromBroker := c.Answered && (c.OK || !l.mayFail(c, runs))
	// A daemon that is killed writes no line for the calls that it has.
	if fromBroker || runs > 0 && !l.during(c.lagging(), Kill) {
		t.least++
	}
	if outcome := c.outcome(); fromBroker && outcome != "" {
		t.heard[outcome]++
	} else if !fromBroker && runs > 0 {
		t.unheard++
	}
	if c.Digest != "" {
		t.results[c.Digest]++
	}
}

// outcome returns the audit log's word for what the client was told, or "" if the reply does not settle it.
func (c *Call) outcome() string {
	switch {
	case c.OK:
		return "success"
	case c.says("refused by policy", "is withheld"):
		return "policy_denied"
	case c.says("call_timeout_seconds"):
		return "timeout"
	case c.says("before it replied"), c.Fault != "" && c.toldOfFault(), c.saysNoToken(), c.Expected == Failure && c.says(c.Token):
		return "upstream_error"
	}
	return ""
}

func (t *tally) truthful() bool {
	for outcome, heard := range t.heard {
		if t.written[outcome] < heard {
			return false
		}
	}
	for _, unmatched := range t.results {
		if unmatched > 0 {
			return false
		}
	}
	return t.written["success"] <= t.heard["success"]+t.unheard
}
