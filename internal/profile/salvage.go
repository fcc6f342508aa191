package profile

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/text/suggest"
	"sluice/internal/textedit"
)

// Damage says what a profile that was salvaged from a faulty file lacks.
type Damage struct {
	// Fault is everything that is wrong with the file.
	Fault *Error
	// Outdated is set if the profile is the last good one, and not the file's.
	Outdated bool

	refused map[string]string // the cause, by key
}

// Refusal says why the upstream with that key does not serve, if a fault in
// the file is the reason, and otherwise returns nil. It names no directory, as
// a sandbox may be told.
func (p *Profile) Refusal(key string) error {
	if p.Damage == nil || key == "" || p.Upstream(key) != nil {
		return nil
	}
	cause, ok := p.Damage.refused[key]
	if !ok && !p.Damage.Outdated {
		return nil
	} else if !ok {
		cause = "the profile is faulty, and the last good one does not have it: " + p.Damage.summary(p.Damage.Fault.Problems)
	}
	return fmt.Errorf("upstream %s is refused, as %s\n`sluice --check` lists what to mend in the profile", label(key), cause)
}

// Summary says in one line what does not serve.
func (d *Damage) Summary() string {
	const most = 10
	keys := slices.Sorted(maps.Keys(d.refused))
	for i, key := range keys {
		keys[i] = label(key)
	}
	if len(keys) > most {
		keys = append(keys[:most], fmt.Sprintf("and %d more", len(keys)-most))
	}
	switch list := strings.Join(keys, ", "); {
	case !d.Outdated:
		return "the profile is faulty, so these upstreams are refused: " + list
	case list != "":
		return "the profile is faulty, so the last good one serves, without these upstreams: " + list
	}
	return "the profile is faulty, so the last good one serves"
}

func (d *Damage) summary(problems []Problem) string {
	return (&Error{Path: filepath.Base(d.Fault.Path), Problems: problems[:min(len(problems), maxCauses)]}).Error()
}

// label quotes a key only if it is not a valid one.
func label(key string) string {
	if validKey(key, letters, "") != nil {
		return quote(key)
	}
	return key
}

// Salvage returns what can safely serve of a profile whose text was refused
// with fault. If only entries are at fault, that is the other entries.
// Otherwise it is the upstreams of lastGood, an earlier text, that have no
// policy, unless the text has rules that could be meant for any of them. With
// nothing left to serve, it returns fault.
func Salvage(src Source, text, lastGood []byte, fault error) (*Profile, error) {
	damage := &Damage{refused: map[string]string{}}
	if !errors.As(fault, &damage.Fault) {
		return nil, fault
	}
	now := decode(src, text)
	if (now.wide || slices.ContainsFunc(now.entries, now.isMisplacedRules)) && now.hasUnassignedRules() {
		return nil, fault
	}
	serving := now
	if damage.Outdated = now.wide; damage.Outdated {
		if serving = decode(src, lastGood); serving.wide {
			return nil, fault
		}
	}
	for key, problems := range serving.byEntry {
		damage.refused[key] = "its entry is faulty: " + damage.summary(problems)
	}
	if damage.Outdated {
		guarded, cause := now.mayHavePolicy(), damage.summary(damage.Fault.Problems)
		for _, u := range serving.result.Upstreams {
			switch {
			case serving.byEntry[u.Key] != nil:
				damage.refused[u.Key] = "the profile is faulty, and its entry already was: " + cause
			case u.Policy.Restricts() || guarded[u.Key]:
				damage.refused[u.Key] = "the profile is faulty, and its policy cannot be known: " + cause
			}
		}
	}
	p := serving.result
	p.Damage = damage
	p.Upstreams = slices.DeleteFunc(p.Upstreams, func(u *Upstream) bool { return damage.refused[u.Key] != "" })
	if len(p.Upstreams) == 0 {
		return nil, fault
	}
	return p, nil
}

// mayHavePolicy returns the keys of the entries that have a policy, or a fault
// of their own that could hide one. Each is checked alone, because a fault
// elsewhere, such as a misspelt `defaults`, makes sound entries look incomplete.
func (d *decoder) mayHavePolicy() map[string]bool {
	keys := map[string]bool{}
	for key := range d.unsound {
		keys[key] = true
	}
	if d.result != nil {
		for _, u := range d.result.Upstreams {
			keys[u.Key] = keys[u.Key] || u.Policy.Restricts() || u.Disabled
		}
	}
	alone := &decoder{src: d.src, findings: newFindings(d.data)}
	for _, m := range d.entries {
		alone.owner = &m.Name
		own := value{Value: m.Value, d: alone}
		own.only(UpstreamFields(alone.src)...)
		entry{own: own, defaults: value{d: alone}}.fields(m.Name)
		keys[m.Name] = keys[m.Name] || alone.byEntry[m.Name] != nil
	}
	return keys
}

// blameIndentation widens the faults that wrong indentation may have caused, since
// the entries that lost those lines still look sound, though without their policy.
func (d *decoder) blameIndentation() {
	var previous *string
	for _, m := range d.entries {
		problems := d.byEntry[m.Name]
		switch {
		case problems != nil && (m.Name == "defaults" || m.Value.Kind == textedit.Object && (value{Value: m.Value}).get("defaults") != nil):
			d.wide = true
		case problems != nil && previous != nil && d.looksLikeField(m):
			d.owner = previous
			d.blame(problems[0])
			d.unsound[*previous] = true
		default:
			previous = &m.Name
		}
	}
	d.owner = nil
}

// blameDefaults widens a fault in `defaults` that shows only once they are applied, if it spares no entry.
func (d *decoder) blameDefaults() {
	inDefaults := func(p Problem) bool { return strings.HasPrefix(p.Message, "defaults.") }
	spared := func(m *textedit.Member) bool { return !slices.ContainsFunc(d.byEntry[m.Name], inDefaults) }
	d.wide = d.wide || len(d.entries) > 0 && !slices.ContainsFunc(d.entries, spared)
}

// looksLikeField reports whether a faulty entry is more likely a field of the entry above it.
func (d *decoder) looksLikeField(m *textedit.Member) bool {
	fields := UpstreamFields(d.src)
	return slices.Contains(fields, m.Name) || m.Value.Kind != textedit.Object && suggest.Nearest(m.Name, fields) != ""
}
