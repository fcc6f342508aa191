package search

import (
	"cmp"
	"slices"
	"strings"
)

// coverageBonus is how much a score grows when the query accounts for the
// tool's whole name. It puts get_issue ahead of get_issue_comments.
const coverageBonus = 0.2

// Find returns the positions of at most limit tools, best first and ties in
// catalog order. A tool that matches no word is left out.
func (x *Index) Find(query string, limit int) []int {
	query = query[:min(len(query), maxQueryBytes)]
	scores := make([]float64, len(x.tools))
	matched := make([]bool, len(x.tools))
	best := make([]float64, len(x.tools))
	covered := map[*term]float64{}
	for _, c := range x.concepts(query) {
		clear(best)
		ceiling := c.rarity()
		for _, r := range c.readings {
			covered[r.term] = max(covered[r.term], r.weight)
			for _, p := range r.term.postings {
				best[p.tool] = max(best[p.tool], r.weight*min(r.term.rarity, ceiling)*p.strength)
			}
		}
		for i, score := range best {
			scores[i] += score
			matched[i] = matched[i] || score > 0 && !c.hint
		}
	}

	asName := strings.Join(split(query), "")
	var found []int
	for i, e := range x.tools {
		scores[i] *= 1 + coverageBonus*e.coverage(covered)
		if asName != "" && (asName == e.name || asName == e.fullName) {
			scores[i], matched[i] = scores[i]+1e6, true
		}
		if matched[i] {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return found[:max(0, min(len(found), limit))]
}

// coverage is the share of the name that the query accounts for, by rarity.
func (e entry) coverage(covered map[*term]float64) float64 {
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
