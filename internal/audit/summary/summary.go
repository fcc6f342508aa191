// Package summary counts and times audit records, in memory that does not grow with their number.
package summary

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/audit"
)

const (
	// maxRows bounds each list, since clients choose the names of agents and tools.
	maxRows     = 2000
	slowestKept = 10
)

// Summary is what `audit --summary` prints. In each list, the row with the most calls is first.
type Summary struct {
	First      time.Time     `json:"first,omitzero"`
	Last       time.Time     `json:"last,omitzero"`
	Total      Figures       `json:"total"`
	Agents     []Row         `json:"agents"`
	Tools      []Row         `json:"tools"`
	AgentTools []Row         `json:"agent_tools"`
	Slowest    []audit.Entry `json:"slowest"`
}

// Figures describes some calls. A refusal is no failure, and has no part in the percentiles,
// which are nil if every call was refused.
type Figures struct {
	Calls    int      `json:"calls"`
	Failures int      `json:"failures"`
	Refusals int      `json:"refusals"`
	P50      *float64 `json:"p50_ms"`
	P95      *float64 `json:"p95_ms"`
}

// Group says whose calls a row holds.
type Group struct {
	Agent    string `json:"agent,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	Tool     string `json:"tool,omitempty"`
	// Others marks the row for all the groups that came after the list was full.
	Others bool `json:"others,omitzero"`
}

// Row is the figures of one group.
type Row struct {
	Group
	Figures
}

// Builder collects records. The zero value is ready for use.
type Builder struct {
	first, last               time.Time
	total                     tally
	agents, tools, agentTools tallies
	slowest                   []audit.Entry
}

// Add counts a record.
func (b *Builder) Add(e audit.Entry) {
	if b.total.calls == 0 || e.Timestamp.Before(b.first) {
		b.first = e.Timestamp
	}
	if e.Timestamp.After(b.last) {
		b.last = e.Timestamp
	}
	b.total.add(&e)
	b.agents.of(Group{Agent: e.Agent}).add(&e)
	b.tools.of(Group{Upstream: e.Upstream, Tool: e.Tool}).add(&e)
	b.agentTools.of(Group{Agent: e.Agent, Upstream: e.Upstream, Tool: e.Tool}).add(&e)

	rank := len(b.slowest)
	for rank > 0 && b.slowest[rank-1].DurationMS < e.DurationMS {
		rank--
	}
	if rank < slowestKept && audit.Outcome(e.Outcome) != audit.PolicyDenied {
		b.slowest = slices.Insert(b.slowest[:min(len(b.slowest), slowestKept-1)], rank, e)
	}
}

// Summary describes the records so far.
func (b *Builder) Summary() Summary {
	return Summary{b.first, b.last, b.total.figures(), b.agents.rows(), b.tools.rows(), b.agentTools.rows(), slices.Clone(b.slowest)}
}

type tally struct {
	calls, failures, refusals int
	durations                 histogram
}

func (t *tally) add(e *audit.Entry) {
	t.calls++
	outcome := audit.Outcome(e.Outcome)
	if outcome == audit.PolicyDenied {
		t.refusals++
		return
	}
	if outcome != audit.Success {
		t.failures++
	}
	t.durations.add(e.DurationMS)
}

func (t *tally) figures() Figures {
	return Figures{t.calls, t.failures, t.refusals, t.durations.percentile(50), t.durations.percentile(95)}
}

type tallies struct{ byGroup map[Group]*tally }

func (t *tallies) of(g Group) *tally {
	if found := t.byGroup[g]; found != nil {
		return found
	}
	if t.byGroup == nil {
		t.byGroup = map[Group]*tally{}
	} else if len(t.byGroup) >= maxRows {
		g = Group{Others: true}
	}
	if t.byGroup[g] == nil {
		t.byGroup[g] = new(tally)
	}
	return t.byGroup[g]
}

func (t *tallies) rows() (rows []Row) {
	for g, counted := range t.byGroup {
		rows = append(rows, Row{g, counted.figures()})
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Upstream, b.Upstream), cmp.Compare(a.Tool, b.Tool))
	})
	return rows
}
