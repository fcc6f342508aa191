package migrate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/profile"
)

// keyOf makes a key of a name, as Irigate does.
func keyOf(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 || words[0][0] <= '9' {
		words = slices.Insert(words, 0, "mcp")
	}
	key := strings.Join(words, "-")
	// freeKey may join two such names and a number, and the result must fit in a key.
	return strings.TrimSuffix(key[:min(len(key), profile.MaxNameLength/2-4)], "-")
}

// candidate is an upstream that entries can move to.
type candidate struct {
	*profile.Upstream
	added *upstream // nil if the profile has it already
	// users holds the name of the entry that it serves in each list of servers.
	users map[string]string
}

// keyTable assigns an upstream to each entry that moves.
type keyTable struct {
	candidates []*candidate
	byKey      map[string]*candidate
	byLaunch   map[string][]*candidate
	// suffixes holds the last number that freeKey added to each key.
	suffixes map[string]int
}

func newKeyTable(existing []*profile.Upstream) *keyTable {
	k := &keyTable{byKey: map[string]*candidate{}, byLaunch: map[string][]*candidate{}, suffixes: map[string]int{}}
	for _, u := range existing {
		if u.Key != placeholderKey {
			k.add(u, nil)
		}
	}
	return k
}

// launchOf is the same for any two upstreams that one entry could move to.
func launchOf(u *profile.Upstream) string {
	return fmt.Sprint(u.Command, u.Args, u.Root, u.Cwd, u.Env, canonical(u.Remote))
}

func (k *keyTable) add(u *profile.Upstream, added *upstream) *candidate {
	s := &candidate{u, added, map[string]string{}}
	k.candidates, k.byKey[u.Key] = append(k.candidates, s), s
	launch := launchOf(u)
	k.byLaunch[launch] = append(k.byLaunch[launch], s)
	return s
}

// assign finds or makes the upstream for m, and returns its key.
func (k *keyTable) assign(m *move) string {
	base := keyOf(m.Name)
	s := k.byKey[base]
	if s == nil || !s.serves(m) {
		alike := k.byLaunch[launchOf(m.effective)]
		if i := slices.IndexFunc(alike, func(s *candidate) bool { return s.serves(m) }); i >= 0 {
			s = alike[i]
		} else {
			m.want.Key = k.freeKey(base, m)
			m.effective.Key = m.want.Key
			s = k.add(m.effective, &m.want)
		}
	}
	s.users[m.list] = m.Name
	if s.added != nil {
		s.added.PassEnv = sortedSet(s.added.PassEnv, m.want.PassEnv)
	}
	return s.Key
}

func (s *candidate) serves(m *move) bool {
	// Two entries in one list stay two upstreams, since they may be for different accounts.
	if user, used := s.users[m.list]; used && user != m.Name || s.Command != m.effective.Command {
		return false
	}
	// The profile holds only part of such a command line, so the names must match too.
	if s.PassArgs && !strings.HasPrefix(s.Key+"-", keyOf(m.Name)+"-") {
		return false
	}
	wanted, passed := *m.effective, s.PassEnv
	if s.Qualifier != nil && m.review.CanShare() {
		// This is what `share --known` would make of a second upstream, with the table's variables in place of "*".
		wanted.Qualifier, wanted.PassCwd = s.Qualifier, s.PassCwd || wanted.PassCwd && m.review.UsesDirectory
		passed = append([]string{"*"}, passed...)
	}
	unnamed := func(name string) bool { return !slices.Contains(passed, name) }
	if s.IdleTimeout == 0 && m.want.IdleSeconds > 0 {
		wanted.IdleTimeout = 0 // an upstream that never stops serves as well, and a second one would save nothing
	}
	return sameServer(*s.Upstream, wanted) && (s.added != nil || !slices.ContainsFunc(m.want.PassEnv, unnamed))
}

// freeKey returns base if no upstream has it, and otherwise adds the entry's project or agent to it.
func (k *keyTable) freeKey(base string, m *move) string {
	if k.byKey[base] == nil {
		return base
	}
	origin := string(m.Client)
	if m.Project != "" {
		origin = filepath.Base(m.Project)
	}
	base = fmt.Sprintf("%s-%s", base, keyOf(origin))
	key := base
	for k.byKey[key] != nil {
		k.suffixes[base] = max(k.suffixes[base], 1) + 1
		key = base + "-" + strconv.Itoa(k.suffixes[base])
	}
	return key
}

func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
