package search

import (
	"maps"
	"slices"
)

const (
	// What a word's nearness to a topic, from -1 to 1, adds to a score.
	weightToolTopic     = 2
	weightUpstreamTopic = 1
	// weightKnown scales that for a word of the catalog, which has scored as itself.
	weightKnown = 0.6
	// nearEnough makes a match of a tool that has none of the query's words.
	nearEnough = 0.25
)

// findTopics gives each tool and upstream the mean direction of its telling words.
func (x *Index) findTopics() {
	// In a fixed order, or rounding would break ties differently each time.
	for _, stemmed := range slices.Sorted(maps.Keys(x.terms)) {
		if t, v := x.terms[stemmed], meaning(stemmed); v != nil {
			for _, p := range t.postings {
				x.tools[p.tool].topic.add(v, t.rarity*p.strength*p.strength)
			}
		}
	}
	for i := range x.tools {
		e := &x.tools[i]
		e.topic.normalize()
		x.upstreams[e.upstream].add(&e.topic, 1)
	}
	for i := range x.upstreams {
		x.upstreams[i].normalize()
	}
}

// scoreTopics adds how near each word is to what a tool is about, so that
// "umbrella" counts for a tool that speaks only of rain.
func (x *Index) scoreTopics(r ranking, words []string) {
	nearUpstream := make([]float64, len(x.upstreams))
	for _, word := range words {
		stemmed, weight := stem(word), 1.0
		v := meaning(stemmed)
		if v == nil || isFiller(word) {
			continue
		}
		if x.terms[stemmed] != nil {
			weight = weightKnown
		}
		for u := range x.upstreams {
			nearUpstream[u] = v.dot(&x.upstreams[u])
		}
		for i := range x.tools {
			e := &x.tools[i]
			near := v.dot(&e.topic)
			r.scores[i] += weight * (weightToolTopic*near + weightUpstreamTopic*nearUpstream[e.upstream])
			r.matched[i] = r.matched[i] || near > nearEnough
		}
	}
}
