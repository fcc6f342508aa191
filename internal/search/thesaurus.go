package search

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed thesaurus.txt
var thesaurusText string

// synonym is another way to say a word or phrase.
type synonym struct {
	stems  []string
	weight float64
}

// thesaurus maps a word's stem, or a phrase's stems joined by spaces, to its synonyms.
var thesaurus = sync.OnceValue(func() map[string][]synonym {
	synonyms := map[string][]synonym{}
	for line := range strings.Lines(thesaurusText) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		left, right, oneWay := strings.Cut(line, ">")
		from := phrases(left)
		to, weight := from, weightSynonym
		if oneWay {
			to, weight = phrases(right), weightRelated
		}
		for _, phrase := range from {
			key := strings.Join(phrase, " ")
			for _, other := range to {
				// Half of a phrase is no synonym, so only a one-way line leads to one.
				if oneWay || len(other) == 1 {
					synonyms[key] = append(synonyms[key], synonym{other, weight})
				}
			}
		}
	}
	return synonyms
})

func phrases(list string) (stems [][]string) {
	for phrase := range strings.SplitSeq(list, ",") {
		words := strings.Fields(phrase)
		for i, word := range words {
			words[i] = stem(word)
		}
		stems = append(stems, words)
	}
	return stems
}
