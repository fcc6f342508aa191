package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// symptoms has variables that servers often need without naming them, each with
// words that then appear in their errors.
var symptoms = map[string][]string{
	"DBUS_SESSION_BUS_ADDRESS": {"dbus", "d-bus", "keyring", "secret service"},
	"SSH_AUTH_SOCK":            {"ssh-agent", "ssh agent", "(publickey"},
	"DOCKER_HOST":              {"docker daemon"},
	"KUBECONFIG":               {"kubeconfig"},
}

// Names reports whether the profile names that variable, and it is set.
func (l *Launch) Names(name string) bool {
	return slices.ContainsFunc(l.Named, func(v Var) bool { return v.Name == name })
}

// Withheld returns the names of the caller's variables that a launch does not
// hand on, but for bookkeeping. The caller is nil if it has no context.
func (l *Launch) Withheld(caller *Context) []string {
	if caller == nil || l.Remote != nil {
		return nil
	}
	var names []string
	for _, entry := range caller.Env {
		name, _, _ := strings.Cut(entry, "=")
		if _, given := (Context{Env: l.Env}).LookupEnv(name); !given && VariableName(name) && !isBookkeeping(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Mentioned returns those of the variables that a server's output points to.
func Mentioned(names []string, output string) []string {
	lower := strings.ToLower(output)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return relevance(name, output, lower) < hasSymptom })
}

// LikeliestFirst orders variables by how likely it is that a server with that output failed for want of them.
func LikeliestFirst(names []string, output string) []string {
	lower, rank := strings.ToLower(output), map[string]int{}
	for _, name := range names {
		rank[name] = relevance(name, output, lower)
	}
	return slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(rank[b], rank[a]) })
}

// The ranks that relevance gives.
const (
	unrelated = iota
	oftenNeeded
	sameFamily // the output has the name's first word, such as AWS
	hasSymptom
	namedInOutput
)

func relevance(name, output, lower string) int {
	family, _, _ := strings.Cut(strings.ToLower(name), "_")
	switch {
	case hasWord(output, name):
		return namedInOutput
	case slices.ContainsFunc(symptoms[name], func(words string) bool { return strings.Contains(lower, words) }):
		return hasSymptom
	case len(family) > 2 && hasWord(lower, family):
		return sameFamily
	case symptoms[name] != nil:
		return oftenNeeded
	}
	return unrelated
}

func hasWord(text, word string) bool {
	partOfName := func(i int) bool { return i >= 0 && i < len(text) && madeOf(text[i:i+1], letters+digits+"_") }
	for from := 0; ; from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return false
		}
		if from += i; !partOfName(from-1) && !partOfName(from+len(word)) {
			return true
		}
	}
}

// ShortList joins the first few names, and counts the rest.
func ShortList(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
