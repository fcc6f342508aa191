package search

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// coverageBonus is how much a score grows when the query accounts for the
	// tool's whole name. It puts get_issue ahead of get_issue_comments.
	coverageBonus = 0.1
	// siblingShare of a word's best score in an upstream goes to all its tools,
	// since a request often says which server it means in other tools' words.
	siblingShare = 0.25
	// wrongEffect scales a tool that reads when a change is wanted, or the reverse.
	wrongEffect = 0.6
	// namedBonus puts a tool first when the query is its name.
	namedBonus = 1e6
)

// ranking is each tool's standing for one query.
type ranking struct {
	scores  []float64
	matched []bool
}

// Find returns the positions of at most limit tools, best first and ties in
// catalog order. A tool that matches no word, and is near none, is left out.
func (x *Index) Find(query string, limit int) []int {
	query = query[:min(len(query), maxQueryBytes)]
	words := split(query)
	r := ranking{make([]float64, len(x.tools)), make([]bool, len(x.tools))}
	covered := x.scoreWords(r, query)
	x.scoreTopics(r, words[:min(len(words), maxQueryWords)])

	asName, wanted := strings.Join(words, ""), queryEffect(words)
	var found []int
	for i := range x.tools {
		e := &x.tools[i]
		r.scores[i] *= 1 + coverageBonus*e.coverage(covered)
		if wanted != unclear && e.effect != unclear && wanted != e.effect {
			r.scores[i] *= wrongEffect
		}
		if asName != "" && (asName == e.name || asName == e.fullName) {
			r.scores[i], r.matched[i] = r.scores[i]+namedBonus, true
		}
		if r.matched[i] {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(r.scores[b], r.scores[a]) })
	return found[:max(0, min(len(found), limit))]
}

// scoreWords adds each concept's best reading, and returns how surely the query has each term.
func (x *Index) scoreWords(r ranking, query string) (covered map[*term]float64) {
	covered = map[*term]float64{}
	best, bestSibling := make([]float64, len(x.tools)), make([]float64, len(x.upstreams))
	for _, c := range x.concepts(query) {
		clear(best)
		clear(bestSibling)
		ceiling := c.rarity()
		for _, reading := range c.readings {
			covered[reading.term] = max(covered[reading.term], reading.weight)
			for _, p := range reading.term.postings {
				score := reading.weight * min(reading.term.rarity, ceiling) * p.strength
				best[p.tool] = max(best[p.tool], score)
				if u := x.tools[p.tool].upstream; !c.hint {
					bestSibling[u], r.matched[p.tool] = max(bestSibling[u], score), true
				}
			}
		}
		for i, score := range best {
			r.scores[i] += score + siblingShare*bestSibling[x.tools[i].upstream]
		}
	}
	return covered
}

// coverage is the share of the name that the query accounts for, by rarity.
func (e *entry) coverage(covered map[*term]float64) float64 {
	var part, whole float64
	for _, t := range e.nameTerms {
		part += covered[t] * t.rarity
		whole += t.rarity
	}
	if whole == 0 {
		return 0
	}
	return part / whole
}
