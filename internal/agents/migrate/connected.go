package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/agents/config"
	"sluice/internal/agents/inventory"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
)

// connected is an entry that runs an upstream of the profile already, and whose variables may follow it there.
type connected struct {
	envChange
	connect  *inventory.Connect
	upstream *profile.Upstream
}

// argv returns the entry's command line with its new key.
func (c *connected) argv() []string {
	argv := slices.Clone(c.Argv)
	argv[c.connect.KeyAt] = c.key
	return argv
}

// report replaces the outcome that the entry already uses Sluice.
func (c *connected) report(e *Entry) {
	if len(c.moved) > 0 {
		e.Reason, e.Key, e.Updated = "", c.key, true
	}
	if len(c.moved) > 0 && c.key != c.upstream.Key {
		after := *c.Server
		after.Argv = c.argv()
		e.Old, e.New = showRun(c.Server), showRun(&after)
	}
	c.describe(e)
}

// amender moves the variables of entries that were migrated earlier. Entries with different
// variables cannot go on sharing an upstream, so it may give some of them a copy.
type amender struct {
	*mover
	keys *keyTable
	// others holds, by key, the entries that this run leaves as they are.
	others     map[string][]*config.Server
	amendments []amendment
}

// amendUpstreams changes the profile in memory, so that entries which move later in the run can join the result.
func amendUpstreams(v *mover, sources []*source) (_ []amendment, err error) {
	a := &amender{mover: v, keys: newKeyTable(v.profile.loaded.Upstreams), others: map[string][]*config.Server{}}
	var moving []*connected
	changing := map[string]bool{}
	for _, src := range sources {
		for _, s := range src.servers {
			if c := a.examine(src, s); c != nil {
				if src.connected = append(src.connected, c); len(c.moved) > 0 {
					moving, changing[config.RealPath(src.Path)+pathKey(s.Path)] = append(moving, c), true
				}
			}
		}
	}
	if moving == nil {
		return nil, nil
	}
	var migrated []config.Location
	for _, r := range v.journal.Files {
		migrated = append(migrated, r.location())
	}
	for _, src := range sources {
		migrated = append(migrated, src.Location)
	}
	for _, f := range inventory.Read(v.Machine, migrated...).Files {
		path := config.RealPath(f.Path)
		for _, e := range f.Entries {
			if s := e.Selects(v.Machine, v.profile.loaded); s != nil && !changing[path+pathKey(e.Path)] {
				a.others[s.Key] = append(a.others[s.Key], e.Server)
			}
		}
	}
	chosen, taken := map[string]string{}, map[string]bool{}
	for _, c := range moving {
		group := fmt.Sprintf("%q", []any{c.upstream.Key, sorted(c.moved)})
		if chosen[group] == "" {
			chosen[group] = a.chooseKey(c, taken[c.upstream.Key])
			taken[chosen[group]] = true
		}
		c.key = chosen[group]
	}
	if err := a.apply(); err != nil {
		return nil, err
	}
	a.warnOfLostPins(moving)
	return a.amendments, nil
}

// warnOfLostPins names the entries that go from an upstream with a pin to one without.
func (a *amender) warnOfLostPins(moving []*connected) {
	lock, p := pin.Read(a.Profile), a.profile.loaded
	for _, c := range moving {
		if lock.Of(p, c.upstream) != nil && lock.Of(p, p.Upstream(c.key)) == nil {
			a.plan.Warnings = append(a.plan.Warnings, fmt.Sprintf("%s's entry %q leaves the pinned upstream %s for %s, which has no pin; run `sluice pin %[4]s`",
				c.Client, c.Name, c.upstream.Key, c.key))
		}
	}
}

// examine returns nil unless the entry runs one upstream of this profile.
func (a *amender) examine(src *source, s *config.Server) *connected {
	e := inventory.Entry{Server: s, Connect: inventory.ParseConnect(s.Argv)}
	if e.Connect == nil || e.Selects(a.Machine, a.profile.loaded) == nil || a.keys.byKey[e.Connect.Key] == nil {
		return nil
	}
	u := a.keys.byKey[e.Connect.Key].Upstream
	c := &connected{envChange{Server: s, key: u.Key}, e.Connect, u}
	// Variables can make a server run any code, so an entry that may not run must not supply them.
	reason := s.SkipReason
	switch {
	case a.All && src.Project != "" && s.Client.HidesApprovals():
		reason = approvalUnknown
	case s.Project != "" && s.Project != u.Root:
		reason = "it belongs to a project, and upstream " + u.Key + " does not"
	case reason == "":
		objection := a.rules.Check(config.Change{Client: s.Client, Project: s.Project, From: s.Identity(), To: s.Identity()})
		if !objection.Waivable {
			reason = objection.Reason
		}
	}
	if reason == "" {
		c.variables = a.credentials.namer.classify(s, u)
	} else if len(s.Env) > 0 {
		c.notes = []string{"its variables stay: " + reason}
	}
	c.noteArguments(s, len(s.Argv)-len(e.Connect.Passed))
	return c
}

// chooseKey returns the key of the upstream that is to have an entry's variables. taken says
// that its present upstream has gone to an entry with other ones.
func (a *amender) chooseKey(c *connected, taken bool) string {
	added := maps.Clone(c.moved)
	maps.DeleteFunc(added, func(name, text string) bool {
		return slices.Contains(c.upstream.Env, profile.Var{Name: name, Value: text})
	})
	differs := func(other *config.Server) bool {
		return slices.ContainsFunc(c.Env, func(v config.Var) bool { _, adds := added[v.Name]; return adds && !slices.Contains(other.Env, v) })
	}
	change := amendment{Key: c.upstream.Key, Variables: added}
	if len(added) == 0 && !taken {
		return change.Key
	}
	want := *c.upstream
	want.Env = slices.SortedFunc(slices.Values(slices.Concat(want.Env, sorted(added))), func(a, b profile.Var) int { return cmp.Compare(a.Name, b.Name) })
	for _, alike := range a.keys.byLaunch[launchOf(&want)] {
		if alike.Key != change.Key && sameServer(*alike.Upstream, want) && slices.Equal(alike.PassEnv, want.PassEnv) && !a.amends(alike.Key) {
			return alike.Key
		}
	}
	if taken || slices.ContainsFunc(a.others[change.Key], differs) {
		change.CopyOf, change.Key = change.Key, a.keys.freeKey(change.Key, &move{Server: c.Server})
		want.Key = change.Key
		a.keys.add(&want, nil)
	}
	a.amendments = append(a.amendments, change)
	return change.Key
}

func (a *amender) amends(key string) bool {
	return slices.ContainsFunc(a.amendments, func(change amendment) bool { return change.Key == key })
}

func (a *amender) apply() error {
	if a.amendments == nil {
		return nil
	}
	var changes []edit.Variables
	for _, change := range a.amendments {
		changes = append(changes, edit.Variables{Key: change.Key, CopyOf: change.CopyOf, Set: sorted(change.Variables)})
	}
	data, err := edit.ChangeVariables(a.Profile, a.profile.data, changes...)
	if err == nil {
		a.profile, err = newTrialProfile(a.Profile, data)
	}
	return err
}
