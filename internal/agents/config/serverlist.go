package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/textedit"
)

// serverList is one file's list of allowed or of denied servers.
type serverList struct {
	source   string // the setting and its file
	partial  bool   // it applies in only some of the places where the entry runs
	names    []string
	commands [][]string
	urls     []*regexp.Regexp
}

func parseServerList(v *textedit.Value) (list serverList, ok bool) {
	// A policy of VS Code's holds its list as JSON in a string.
	if v.Kind == textedit.String {
		doc, err := textedit.Parse(textedit.JSON, []byte(`{"list":`+v.Text+"\n}"))
		if err != nil {
			return list, false
		}
		v = doc.Root.Get("list")
	}
	for _, item := range v.Items {
		var command []string
		for _, word := range item.Get("serverCommand").Elements() {
			command = append(command, word.Text)
		}
		switch name, url := item.Get("serverName").Scalar(), item.Get("serverUrl").Scalar(); {
		case name != "" && (command != nil || url != ""):
			return list, false
		case command != nil:
			list.commands = append(list.commands, command)
		case url != "":
			pattern, err := urlPattern(url)
			if err != nil {
				return list, false
			}
			list.urls = append(list.urls, pattern)
		case name != "":
			list.names = append(list.names, name)
		default:
			return list, false
		}
	}
	return list, v.Kind == textedit.Array
}

// urlPattern compiles a URL in which * stands for any text. One without a path covers every path.
func urlPattern(url string) (*regexp.Regexp, error) {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(url), `\*`, ".*")
	if _, rest, _ := strings.Cut(url, "://"); !strings.Contains(rest, "/") {
		pattern += "(/.*)?"
	}
	return regexp.Compile("(?i)^" + pattern + "$")
}

func (l serverList) hasURL(url string) bool {
	return url != "" && slices.ContainsFunc(l.urls, func(p *regexp.Regexp) bool { return p.MatchString(url) })
}

// mayHaveURL is hasURL for a deny list. It ignores the query, and takes a variable on either side to match.
func (l serverList) mayHaveURL(url string) bool {
	withoutQuery, _, _ := strings.Cut(url, "?")
	varies := func(p *regexp.Regexp) bool {
		return strings.Contains(withoutQuery, "${") || strings.Contains(p.String(), regexp.QuoteMeta("${"))
	}
	return l.hasURL(url) || l.hasURL(withoutQuery) || url != "" && slices.ContainsFunc(l.urls, varies)
}

// namesJudged returns the names that a rule about names must admit. A server that is blocked
// wherever it runs stays out of the profile, where a shell could call it. One that is blocked
// in only some projects may move, as long as it keeps the name by which they block it.
func (c Change) namesJudged(partial bool) []string {
	switch {
	case c.From.Name == c.To.Name && partial:
		return nil
	case c.From.Name == "":
		return []string{c.To.Name}
	}
	return []string{c.From.Name, c.To.Name}
}

func (l serverList) deny(c Change) Objection {
	for _, command := range l.commands {
		if slices.EqualFunc(command, c.From.Argv, mayEqual) {
			return Objection{Reason: l.source + " blocks its command"}
		}
		// The arguments that Sluice gets may not be settled yet, so the first two words decide.
		if c.To.Argv != nil && slices.EqualFunc(command[:min(2, len(command))], c.To.Argv[:min(2, len(c.To.Argv))], mayEqual) {
			return Objection{Reason: l.source + " blocks a command of Sluice's"}
		}
	}
	if l.mayHaveURL(c.From.URL) || l.hasURL(c.To.URL) {
		return Objection{Reason: l.source + " blocks its URL, or Sluice's"}
	}
	for _, name := range c.namesJudged(l.partial) {
		if slices.Contains(l.names, name) {
			return Objection{Reason: fmt.Sprintf("%s blocks the name %q", l.source, name)}
		}
	}
	return Objection{}
}

// allow follows the agents: once a list has a command, no stdio server passes by its
// name, and once it has a URL, no remote one does.
func (l serverList) allow(c Change) Objection {
	isNew := func(command []string) bool { return slices.Equal(command, c.To.Argv) }
	switch {
	case l.commands != nil && (c.From.Name != "" && c.From.Argv != nil || c.To.Argv != nil && !slices.ContainsFunc(l.commands, isNew)):
		return Objection{Reason: l.source + " allows servers only by their own command"}
	case l.urls != nil && (c.From.URL != "" && (c.From.Name != "" || !l.hasURL(c.From.URL)) || c.To.URL != "" && !l.hasURL(c.To.URL)):
		return Objection{Reason: l.source + " allows remote servers only by their own URL"}
	}
	admitted := l.commands != nil && c.To.Argv != nil || l.urls != nil && c.To.URL != ""
	for _, name := range c.namesJudged(l.partial) {
		if !slices.Contains(l.names, name) && (!admitted || name == c.From.Name) {
			return Objection{Reason: fmt.Sprintf("%s lacks the name %q", l.source, name)}
		}
	}
	return Objection{}
}

// mayEqual reports whether two words could be the same once the agent has filled
// in their variables, whose values in its environment are not known here.
func mayEqual(a, b string) bool {
	aStart, aEnd, aVaries := fixedEnds(a)
	bStart, bEnd, bVaries := fixedEnds(b)
	switch {
	case aVaries && bVaries:
		return true
	case aVaries:
		return strings.HasPrefix(b, aStart) && strings.HasSuffix(b, aEnd)
	case bVaries:
		return strings.HasPrefix(a, bStart) && strings.HasSuffix(a, bEnd)
	}
	return a == b
}

// fixedEnds returns the text before a word's first variable and after its last.
func fixedEnds(word string) (start, end string, varies bool) {
	if rest, ok := strings.CutPrefix(word, "~"); ok {
		word = "${HOME}" + rest
	}
	start, rest, varies := strings.Cut(word, "${")
	return start, rest[strings.LastIndexByte(rest, '}')+1:], varies
}
