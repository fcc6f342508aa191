package policy

import (
	"errors"
	"path"
	"strings"
)

// Glob is a pattern for a tool's whole name.
type Glob struct {
	// Text is as the profile writes it.
	Text string
	// Prefix is the upstream's KEY__, if Text begins with it. The glob then also covers a name that lacks it.
	Prefix string
	// head and tail are the plain text at its two ends, which settles most names.
	head, tail string
	// middle is the rest, in the syntax of path.Match.
	middle string
}

// ParseGlob reads a pattern with *, ? and [a-z].
func ParseGlob(text string) (Glob, error) {
	if _, err := path.Match(text, ""); err != nil {
		return Glob{}, errors.New("is not a valid glob; close each [ ], or put \\ before it")
	}
	if strings.ContainsAny(text, "{|^$") && !strings.ContainsAny(text, `[\`) {
		return Glob{}, errors.New("a glob has only *, ? and [a-z]; list alternatives as separate entries")
	}
	first, last := strings.IndexAny(text, `*?[\`), strings.LastIndexAny(text, `*?]`)
	if first < 0 {
		return Glob{Text: text, head: text}, nil
	}
	if strings.Contains(text, `\`) {
		last = len(text) - 1
	}
	// A shell writes a negated class as [!a], and path.Match as [^a].
	middle := strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^").Replace(text[first : last+1])
	return Glob{Text: text, head: text[:first], middle: hideSlashes(middle), tail: text[last+1:]}, nil
}

// Match reports whether the pattern covers a name.
func (g *Glob) Match(name string) bool {
	return g.match(name) || g.Prefix != "" && g.match(g.Prefix+name)
}

func (g *Glob) match(name string) bool {
	if g.middle == "" {
		return name == g.head
	}
	if len(name) < len(g.head)+len(g.tail) || !strings.HasPrefix(name, g.head) || !strings.HasSuffix(name, g.tail) {
		return false
	}
	if g.middle == "*" {
		return true
	}
	matched, _ := path.Match(g.middle, hideSlashes(name[len(g.head):len(name)-len(g.tail)]))
	return matched
}

// hideSlashes lets a wildcard cover a slash, which is an ordinary character in a tool's name.
func hideSlashes(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
