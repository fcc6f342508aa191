package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"sluice/internal/sys/tuning"
)

const (
	// coverageBonus is how much a score grows when the query accounts for the
	// tool's whole name. It puts get_issue ahead of get_issue_comments.
	coverageBonus = 0.2
	// sameUpstreamWeight is the fraction of a word's best score in an upstream that all its tools
	// get, since a query often identifies a server by words that only its other tools have.
	sameUpstreamWeight = 0.25
	// wrongEffectFactor scales a tool that reads when a change is wanted, or the reverse.
	wrongEffectFactor = 0.7
	// namedUpstreamBoost scales the tools of an upstream that the query names.
	namedUpstreamBoost = 1.5
	// secondMatchWeight is how much the weaker of two reasons for a match adds.
	secondMatchWeight = 0.3
	// exactNameBonus puts a tool first when the query is its name.
	exactNameBonus = 1e6
)

// Find returns the positions of at most limit tools, best first and ties in
// catalog order. A tool that no word matches or suggests is left out.
func (x *Index) Find(query string, limit int) []int {
	if limit = min(limit, len(x.tools)); limit < 1 {
		return nil
	}
	query = query[:min(len(query), maxQueryBytes)]
	words := split(query)
	space := newScratch(len(x.tools))
	defer scratches.Put(space)
	scores, matched, covered := x.scoreWords(query, space)
	space.pacer.Step()
	named := x.named(covered)

	asName, wanted := strings.Join(words, ""), queryEffect(words)
	var found []int
	keepBest := func() {
		slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
		found = found[:min(len(found), limit)]
	}
	toBeat := math.Inf(-1) // limit earlier tools have at least this score
	for i := range x.tools {
		e := &x.tools[i]
		exact := asName != "" && (asName == e.name || asName == e.fullName)
		// Coverage is the costly part, so it is worked out only if all of it would be enough.
		if !exact && (!matched[i] || e.adjust(scores[i], 1, wanted, named) <= toBeat) {
			continue
		}
		if scores[i] = e.adjust(scores[i], e.coverage(covered), wanted, named); exact {
			scores[i] += exactNameBonus
		}
		if scores[i] <= toBeat {
			continue
		}
		if found = append(found, i); len(found) == 2*limit {
			keepBest()
			toBeat = scores[found[limit-1]]
		}
	}
	keepBest()
	return found
}

// adjust scales the score of a tool's words by what is known of the query as a whole.
func (e *entry) adjust(score, coverage float64, wanted effect, named []bool) float64 {
	score *= 1 + coverageBonus*coverage
	if wanted != unknownEffect && e.effect != unknownEffect && wanted != e.effect {
		score *= wrongEffectFactor
	}
	if named[e.upstream] {
		score *= namedUpstreamBoost
	}
	return score
}

// scratch is what a search notes of each tool. It is reused, since garbage costs the daemon's other callers time.
type scratch struct {
	scores, direct, suggested []float64
	matched                   []bool
	pacer                     tuning.Pacer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch(tools int) *scratch {
	s := scratches.Get().(*scratch)
	*s = scratch{zeroed(s.scores, tools), zeroed(s.direct, tools), zeroed(s.suggested, tools), zeroed(s.matched, tools), tuning.Pacer{}}
	return s
}

func zeroed[T any](old []T, length int) []T {
	s := slices.Grow(old[:0], length)[:length]
	clear(s)
	return s
}

// scoreWords returns each tool's score and whether it matches, and the weight that each term has in the query.
func (x *Index) scoreWords(query string, space *scratch) (scores []float64, matched []bool, covered map[*term]float64) {
	scores, matched, covered = space.scores, space.matched, map[*term]float64{}
	direct, suggested := space.direct, space.suggested
	bestInUpstream := make([]float64, x.upstreams)
	for _, c := range x.concepts(query) {
		space.pacer.Step()
		for _, v := range c.variants {
			covered[v.term] = max(covered[v.term], v.weight)
		}
		x.scoreVariants(direct, c.variants)
		x.scoreCues(suggested, c.cues, c.cueWeight)
		clear(bestInUpstream)
		for i := range x.tools {
			best := max(direct[i], suggested[i])
			scores[i] += combine(direct[i], suggested[i])
			if u := x.tools[i].upstream; best > 0 && !c.rankOnly {
				bestInUpstream[u], matched[i] = max(bestInUpstream[u], best), true
			}
		}
		for i := range x.tools {
			scores[i] += sameUpstreamWeight * bestInUpstream[x.tools[i].upstream]
		}
	}
	return scores, matched, covered
}

// scoreVariants gives each tool the score of its best variant. A variant's IDF is capped at that of
// all the variants together, so that a rare synonym cannot outrank the common word that was typed.
func (x *Index) scoreVariants(scores []float64, variants []variant) {
	var maxWeight float64
	for _, v := range variants {
		maxWeight = max(maxWeight, v.weight)
	}
	clear(scores)
	for _, v := range variants {
		for _, p := range v.term.postings {
			scores[p.tool] = max(scores[p.tool], p.strength*v.weight/maxWeight)
		}
	}
	ceiling := x.idf(docFrequency(scores))
	clear(scores)
	for _, v := range variants {
		for _, p := range v.term.postings {
			scores[p.tool] = max(scores[p.tool], p.strength*v.weight*min(v.term.idf, ceiling))
		}
	}
}

// scoreCues scores the tools that a word suggests. The more tools it suggests, the lower each scores.
func (x *Index) scoreCues(scores []float64, cues []cue, weight float64) {
	clear(scores)
	for _, c := range cues {
		for _, s := range x.subjectTools[c.subject] {
			scores[s.tool] = combine(scores[s.tool], s.strength*c.weight())
		}
	}
	weight *= x.idf(docFrequency(scores))
	for i := range scores {
		scores[i] *= weight
	}
}

// combine merges the scores of two reasons for one match.
func combine(a, b float64) float64 { return max(a, b) + secondMatchWeight*min(a, b) }

// docFrequency counts the tools that match, with weak matches counting as a fraction.
func docFrequency(strengths []float64) (count float64) {
	for _, s := range strengths {
		count += min(1, s/fullStrength)
	}
	return count
}

// named reports for each upstream whether the query has a word of its name, as typed.
func (x *Index) named(covered map[*term]float64) []bool {
	named := make([]bool, x.upstreams)
	for t, weight := range covered {
		for _, p := range t.postings {
			if weight == 1 && p.counts[fieldUpstream] > 0 {
				named[x.tools[p.tool].upstream] = true
			}
		}
	}
	return named
}

// coverage returns the fraction of the tool's name that the query matches, weighted by IDF.
func (e *entry) coverage(covered map[*term]float64) float64 {
	var part, whole float64
	for _, t := range e.nameTerms {
		part += covered[t] * t.idf
		whole += t.idf
	}
	if whole == 0 {
		return 0
	}
	return part / whole
}
