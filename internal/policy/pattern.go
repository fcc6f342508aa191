package policy

import (
	"math"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
)

// Pattern is a regular expression, which may match anywhere in a value.
type Pattern struct {
	expression *regexp.Regexp
	// words are folded texts of which each match holds one, or nil if there are no such.
	// Looking for them first is far faster than running the expression.
	words []folded
}

// folded is a text without its case.
type folded struct {
	text string
	// pairs has a bit set for each pair of neighbouring bytes, so a text has all the bits of any word in it.
	pairs uint64
}

func newFolded(text string) folded {
	f := folded{text: fold(text)}
	for i := 1; i < len(f.text) && f.pairs != math.MaxUint64; i++ {
		f.pairs |= 1 << ((f.text[i-1]*13 + f.text[i]) % 64)
	}
	return f
}

// subject is a text that patterns are tried on.
type subject struct {
	text   string
	folded folded // filled in by the first pattern that needs it
}

// ParsePattern compiles an expression in RE2's syntax. Its error is a *syntax.Error.
func ParsePattern(text string) (*Pattern, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	expression, err := regexp.Compile(text)
	p := &Pattern{expression: expression}
	for _, word := range requiredWords(tree) {
		p.words = append(p.words, newFolded(word))
	}
	return p, err
}

// String returns the expression as the profile writes it.
func (p *Pattern) String() string { return p.expression.String() }

func (p *Pattern) match(s *subject) bool {
	if p.words != nil && s.folded.text == "" {
		s.folded = newFolded(s.text)
	}
	for _, word := range p.words {
		if word.pairs&^s.folded.pairs == 0 && strings.Contains(s.folded.text, word.text) {
			return p.expression.MatchString(s.text)
		}
	}
	return p.words == nil && p.expression.MatchString(s.text)
}

// mentions reports whether the expression spells out a word, but for its first letter, which may be [Tt].
func (p *Pattern) mentions(word string) bool {
	return strings.Contains(fold(p.String()), fold(word[1:]))
}

// requiredWords returns texts of which every match holds at least one, or nil.
func requiredWords(tree *syntax.Regexp) []string {
	var words []string
	switch tree.Op {
	case syntax.OpLiteral:
		return []string{string(tree.Rune)}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredWords(tree.Sub[0])
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			more := requiredWords(sub)
			if more == nil {
				return nil
			}
			words = append(words, more...)
		}
	case syntax.OpConcat: // any part's words would do, and the longest are the rarest
		for _, sub := range tree.Sub {
			if other := requiredWords(sub); shortest(other) > shortest(words) {
				words = other
			}
		}
	default:
	}
	return words
}

func shortest(words []string) int {
	least := 0
	for i, word := range words {
		if i == 0 || len(word) < least {
			least = len(word)
		}
	}
	return least
}

// fold gives the same text for all that (?i) takes to be equal.
func fold(text string) string { return strings.Map(foldRune, text) }

// foldRune returns the least of the runes that are one letter in different cases.
func foldRune(r rune) rune {
	if r <= unicode.MaxASCII {
		return rune(upperASCII(byte(r)))
	}
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	return least
}

func upperASCII(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - 'a' + 'A'
	}
	return c
}
