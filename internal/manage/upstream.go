package manage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/agents/migrate"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/textedit"
)

// Add writes a new upstream or, with replace, gives one that exists another command or URL.
func (p *Plan) Add(n edit.Entry, replace bool) error {
	if n.Remote != nil {
		n.Remote = new(*n.Remote)
		if err := storeCredentials(p, n.Key, n.Remote); err != nil {
			return err
		}
	}
	if before, err := p.Upstream(n.Key); replace && err == nil {
		if n.Remote != nil && before.Remote != nil {
			if err := p.setProfile(edit.Set(p.Source, p.text, n.Key, leavingOrigin(p, before, n.Remote.URL)...)); err != nil {
				return err
			}
		}
		if err := p.setProfile(edit.Replace(p.Source, p.text, n)); err != nil {
			return err
		}
		if p.ChangesProfile() {
			p.did("replaced %s", n.Key)
		}
		p.follow(before)
		return nil
	}
	if err := p.setProfile(edit.Add(p.Source, p.text, n)); errors.Is(err, edit.ErrExists) {
		return fmt.Errorf("%w; --replace changes its command or URL", err)
	} else if err != nil {
		return err
	}
	p.did("added %s", n.Key)
	warnOfUnsetSecrets(p, p.Profile.Upstream(n.Key), nil)
	if u := p.Profile.Renamed(n.Key); u != nil {
		p.warn("%s was once the key of %s; restart any agent that has run since before that rename, or it may reach the new server", n.Key, u.Key)
	}
	return nil
}

// Set changes an upstream's fields.
func (p *Plan) Set(key string, settings []edit.Setting) error {
	before, err := p.Upstream(key)
	if err == nil {
		settings, err = withoutCredentials(p, before, settings)
	}
	if err != nil {
		return err
	}
	all := settings
	if i := slices.IndexFunc(settings, func(s edit.Setting) bool { return s.Path[0] == "url" && s.Value != nil }); i >= 0 {
		all = append(leavingOrigin(p, before, settings[i].Value.Text), settings...)
	}
	if err = p.setProfile(edit.Set(p.Source, p.text, key, all...)); err != nil || !p.ChangesProfile() {
		return err
	}
	for _, s := range settings {
		if field := strings.Join(s.Path, "."); s.Value == nil {
			p.did("unset %s of %s", field, key)
		} else if slices.Contains([]string{"env", "url", "headers", "oauth"}, s.Path[0]) || s.Value.Kind >= textedit.Array { // which may hold a secret
			p.did("set %s of %s", field, key)
		} else {
			p.did("set %s of %s to %s", field, key, s.Value.Text)
		}
	}
	p.follow(before)
	return nil
}

// Enable switches an upstream on or off.
func (p *Plan) Enable(key string, on bool) error {
	u, err := p.Upstream(key)
	if err != nil {
		return err
	}
	state := map[bool]string{true: "enabled", false: "disabled"}[on]
	if u.Disabled != on {
		p.note("%s is already %s.", key, state)
		return nil
	}
	p.did("%s %s", state, key)
	return p.setProfile(edit.Enable(p.Source, p.text, key, on))
}

// follow does for the agents' entries what a change to an upstream requires.
func (p *Plan) follow(before *profile.Upstream) {
	u := p.Profile.Upstream(before.Key)
	warnOfUnsetSecrets(p, u, before.Secrets())
	needsMore := slices.ContainsFunc(variables(u), func(name string) bool { return !slices.Contains(variables(before), name) })
	confined := installable(before) == nil && installable(u) != nil
	if !needsMore && !confined {
		return
	}
	if err := p.agents.read().Err(); err != nil {
		p.warn("these files were not checked: %v", err)
	}
	for _, e := range p.users(u.Key) {
		if confined {
			p.warn("%s may no longer reach %s, which now needs a project, arguments or a workspace", describe(e), u.Key)
		}
		if needsMore {
			p.handOn(e, u)
		}
	}
}

// Rename gives an upstream another key. The agents' entries keep their names.
func (p *Plan) Rename(key, to string) error {
	u, err := p.Upstream(key)
	if err != nil {
		return err
	}
	text, err := edit.Rename(p.Source, p.text, key, to)
	if err != nil {
		return err
	}
	p.did("renamed %s to %s", key, to)
	if err := p.retargetAll(u.Key, to); err != nil {
		return err
	}
	p.warn("where upstreams are merged, and in a shell, %s__TOOL is now %s__TOOL; permission rules that name the old form no longer apply", key, to)
	return p.setProfile(text, nil)
}

// Remove takes an upstream out of the profile and of every agent.
func (p *Plan) Remove(key string) error {
	if _, err := p.Upstream(key); err != nil {
		return err
	}
	text, err := edit.Remove(p.Source, p.text, key)
	if err != nil {
		return err
	}
	p.did("removed %s", key)
	p.removesKey = true
	if err := p.retargetAll(key, ""); err != nil {
		return err
	}
	return p.setProfile(text, nil)
}

// retargetAll gives an upstream another key, or with "" none, in the agents' files, the lock file and migration's journal.
func (p *Plan) retargetAll(key, to string) error {
	if err := p.agents.read().Err(); err != nil {
		return fmt.Errorf("%w\nThere is no telling whether it uses %s; repair it, and try again.", err, key) //nolint:staticcheck // a report of several lines
	}
	for _, e := range p.agents.read().Entries() {
		p.retarget(e, func(old string) string {
			if p.current(old) == key {
				return to
			}
			return old
		})
	}
	p.OldKey, p.NewKey = key, to
	w, err := migrate.Rekey(p.StateRoot, p.Source.Path, key, to)
	p.records = append(p.records, w)
	return errors.Join(err, p.movePin(key, to))
}

// movePin gives an upstream's pin, if it has one, to another key. With "" it removes it.
func (p *Plan) movePin(key, to string) error {
	pinned := cmp.Or(pin.Read(p.Source).KeyOf(p.Profile, p.Profile.Upstream(key)), key)
	var w textedit.Write
	var err error
	if to == "" {
		w, err = pin.Remove(p.Source, pinned)
	} else if pinned != to {
		w, err = pin.Rename(p.Source, pinned, to)
	}
	if w.Changes() {
		p.records = append(p.records, w)
		p.did("%s the pin of %s", choose(to == "", "removed", "moved"), key)
	}
	return err
}
