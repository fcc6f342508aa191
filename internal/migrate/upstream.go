package migrate

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/config"
	"sluice/internal/profileedit"
)

// upstream is a profile entry that migration writes, in the journal's format.
type upstream struct {
	Key      string   `json:"key"`
	Argv     []string `json:"argv"`
	PassEnv  []string `json:"pass_env,omitempty"`
	PassArgs bool     `json:"pass_args,omitzero"`
	Root     string   `json:"root,omitempty"`

	HTTP bool   `json:"http,omitzero"`
	Cwd  string `json:"cwd,omitempty"`
	// Env gives each of the server's variables the name of one of the broker's.
	Env map[string]string `json:"env,omitempty"`
}

func (u upstream) entry() profileedit.Entry {
	e := profileedit.Entry{
		Key: u.Key, Command: u.Argv[0], Args: u.Argv[1:], PassEnv: u.PassEnv, PassArgs: u.PassArgs, Root: u.Root, Cwd: u.Cwd,
		// As if the agent ran it: no queue, and no timeout but the agent's own.
		PassCwd: new(true), Concurrency: "parallel", CallTimeout: new(time.Duration(0)), IdleTimeout: new(time.Duration(0)),
	}
	if u.HTTP { // Irigate's defaults
		e.PassCwd, e.Concurrency, e.CallTimeout, e.IdleTimeout = nil, "serial", new(30*time.Second), new(300*time.Second)
	}
	for name, from := range u.Env {
		e.Env = append(e.Env, config.Var{Name: name, Value: "${" + from + "}"})
	}
	slices.SortFunc(e.Env, func(a, b config.Var) int { return strings.Compare(a.Name, b.Name) })
	return e
}

// lines shows what is particular to the upstream.
func (u upstream) lines() []string {
	lines := []string{commandLine("", u.Argv, len(u.Argv))}
	show := func(field string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			lines = append(lines, "  "+field+": "+text)
		}
	}
	show("root", u.Root)
	show("cwd", u.Cwd)
	for _, v := range u.entry().Env {
		show("env", v.Name+"="+v.Value)
	}
	show("pass_env", u.PassEnv...)
	if u.PassArgs {
		show("pass_args", "true")
	}
	return lines
}

// profile is a profile's text, which is nil if there is none yet.
type profile struct {
	src  config.Source
	data []byte
}

// trialKey is the key under which an upstream is tried out.
const trialKey = "server-to-migrate"

// try returns the profile as it would be with u added, and u with its defaults.
func (p profile) try(u upstream) (*config.Profile, *config.Upstream, error) {
	u.Key = trialKey
	data, err := profileedit.Add(p.src, p.data, u.entry())
	if err != nil {
		return nil, nil, err
	}
	with, err := config.Parse(p.src, data)
	if err != nil {
		return nil, nil, err
	}
	return with, with.Upstream(trialKey), nil
}

// admit is try for a profile that is known to be good. It returns a reason if u
// would not run there as it is meant to.
func (p profile) admit(u upstream) (effective *config.Upstream, reason string) {
	_, e, err := p.try(u)
	if err != nil {
		// What comes before the field's name speaks of a key that the user never chose.
		problem := err.Error()
		if _, field, ok := strings.Cut(problem, trialKey+"."); ok {
			problem = field
		}
		return nil, "the profile cannot hold it: " + problem
	}
	overridden := slices.ContainsFunc(e.Env, func(v config.Var) bool { return slices.Contains(u.PassEnv, v.Name) })
	if e.Root != u.Root || e.PassArgs != u.PassArgs || e.WSLWindows || overridden {
		return nil, "the profile's `defaults` would change how it runs"
	}
	return e, ""
}

// alike reports whether two upstreams differ in no more than their keys,
// descriptions and pass_env.
func alike(a, b config.Upstream) bool {
	a.Key, a.Description, a.PassEnv = b.Key, b.Description, b.PassEnv
	return reflect.DeepEqual(a, b)
}

// keyOf makes a key of a name, as Irigate does.
func keyOf(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 || words[0][0] <= '9' {
		words = slices.Insert(words, 0, "mcp")
	}
	key := strings.Join(words, "-")
	// Two of them and a number must fit in a key.
	return strings.TrimSuffix(key[:min(len(key), config.MaxNameLength/2-4)], "-")
}

// slot is an upstream that entries can move to.
type slot struct {
	*config.Upstream
	added *upstream // nil if the profile has it already
	// users holds the name of the entry that it serves in each list of servers.
	users map[string]string
}

// keyring gives each moving entry its upstream.
type keyring struct {
	slots []*slot
	byKey map[string]*slot
}

func newKeyring(existing []*config.Upstream) *keyring {
	k := &keyring{byKey: map[string]*slot{}}
	for _, u := range existing {
		if u.Key != trialKey {
			k.add(u, nil)
		}
	}
	return k
}

func (k *keyring) add(u *config.Upstream, added *upstream) *slot {
	s := &slot{u, added, map[string]string{}}
	k.slots, k.byKey[u.Key] = append(k.slots, s), s
	return s
}

// assign finds or makes the upstream for m, and returns its key.
func (k *keyring) assign(m *move) string {
	base := keyOf(m.Name)
	s := k.byKey[base]
	if s == nil || !s.serves(m) {
		if i := slices.IndexFunc(k.slots, func(s *slot) bool { return s.serves(m) }); i >= 0 {
			s = k.slots[i]
		} else {
			m.want.Key = k.free(base, m)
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

func (s *slot) serves(m *move) bool {
	// Two entries in one list are two servers to their user, as for two accounts.
	if user, used := s.users[m.list]; used && user != m.Name || s.Command != m.effective.Command {
		return false
	}
	// With part of a command line, only the name says which server it is.
	if s.PassArgs && !strings.HasPrefix(s.Key+"-", keyOf(m.Name)+"-") {
		return false
	}
	unnamed := func(name string) bool { return !slices.Contains(s.PassEnv, name) }
	return alike(*s.Upstream, *m.effective) && (s.added != nil || !slices.ContainsFunc(m.want.PassEnv, unnamed))
}

// free returns base if no upstream has it, and else tells it apart by its project or agent.
func (k *keyring) free(base string, m *move) string {
	if k.byKey[base] == nil {
		return base
	}
	origin := string(m.Client)
	if m.Project != "" {
		origin = filepath.Base(m.Project)
	}
	base = fmt.Sprintf("%s-%s", base, keyOf(origin))
	key := base
	for n := 2; k.byKey[key] != nil; n++ {
		key = base + "-" + strconv.Itoa(n)
	}
	return key
}

func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
