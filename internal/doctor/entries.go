package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/agents/inventory"
	"sluice/internal/profile"
	"sluice/internal/text/suggest"
)

// EntryChecker follows agents' entries to the upstreams that they name. It starts nothing.
type EntryChecker struct {
	Machine config.Machine
	// Own is the profile whose port shows that a URL is Sluice's. It may be nil.
	Own *profile.Profile

	loaded map[string]loadedProfile // by real path
}

type loadedProfile struct {
	profile *profile.Profile
	err     error
}

// Route is the way from an entry to its servers.
type Route struct {
	// Selection is nil unless the entry uses Sluice.
	Selection *inventory.Selection
	// Profile is the path of the one that it uses. It is empty for the built-in one, and if only the agent can tell.
	Profile string
	// Findings do not name the entry, so that those of one cause are equal.
	Findings []Finding
}

// Check finds what keeps an entry from working. One that its agent never runs has no findings.
func (c *EntryChecker) Check(e *inventory.Entry) (r Route) {
	switch {
	case e.Connect != nil:
		r = c.checkConnect(e)
	case e.HTTP != nil && c.Own != nil && e.Selects(c.Machine, c.Own) != nil:
		r = Route{Selection: &e.HTTP.Selection, Profile: c.Own.Source.Path, Findings: checkKeys(e, &e.HTTP.Selection, c.Own)}
		if http := c.Own.HTTP; http != nil && !*http {
			r.Findings = append(r.Findings, Finding{Kind: NoHTTP,
				Problem: "the profile opens no HTTP port", Fix: "set `http: true` in a YAML profile, or make the entry run `sluice connect`"})
		}
	case e.Argv != nil:
		// A bare name may be on the agent's PATH, though it is not on this one.
		if command, ok := e.Resolve(e.Argv[0], c.Machine.Home); ok && filepath.IsAbs(command) && !strings.Contains(command, " ") && c.Machine.Program(command) == "" {
			r.Findings = []Finding{{Kind: CommandNotFound, Problem: "there is no program at " + command, Fix: "correct the entry's command"}}
		}
	}
	if _, err := os.Stat(e.Project); e.Off() || e.Project != "" && err != nil {
		r.Findings = nil
	}
	return r
}

func (c *EntryChecker) checkConnect(e *inventory.Entry) Route {
	r := Route{Selection: &e.Connect.Selection, Findings: c.checkBinary(e)}
	src, err := e.Source(c.Machine)
	if errors.Is(err, inventory.ErrVariable) {
		return r
	}
	r.Profile = src.Path
	var p *profile.Profile
	if err == nil {
		p, err = c.load(src)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.Findings = append(r.Findings, Finding{Kind: ProfileNotFound,
			Problem: "the profile " + src.Path + " does not exist", Fix: "put it back, correct the entry's --config, or delete the entry"})
	case err != nil:
		r.Findings = append(r.Findings, faultyProfile(src))
	default:
		r.Findings = slices.Concat(r.Findings, checkKeys(e, r.Selection, p), c.checkHandedOn(e, p))
	}
	return r
}

func faultyProfile(src profile.Source) Finding {
	return Finding{Kind: ProfileFaulty, Problem: "the profile " + src.Path + " has a fault", Fix: "run `sluice --check` with it as --config, and correct what that names"}
}

// load returns as much of a profile as a new daemon would serve without an earlier copy.
func (c *EntryChecker) load(src profile.Source) (*profile.Profile, error) {
	l, ok := c.loaded[src.Real]
	if ok {
		return l.profile, l.err
	}
	if l.profile, l.err = profile.Load(src); l.err != nil {
		if text, err := profile.Read(src); err == nil {
			l.profile, l.err = profile.Salvage(src, text, nil, l.err)
		}
	}
	if c.loaded == nil {
		c.loaded = map[string]loadedProfile{}
	}
	c.loaded[src.Real] = l
	return l.profile, l.err
}

func (c *EntryChecker) checkBinary(e *inventory.Entry) []Finding {
	binary, ok := e.Resolve(e.Connect.Binary, c.Machine.Home)
	problem, fix := "there is no program at "+binary, "put Sluice back there, or set the entry's command to what `command -v sluice` prints"
	if !strings.Contains(binary, "/") {
		problem, fix = binary+" is not on PATH", "set the entry's command to the whole path of Sluice"
		ok = ok && !slices.ContainsFunc(e.Env, func(v config.Var) bool { return v.Name == "PATH" })
	} else {
		ok = ok && filepath.IsAbs(binary)
	}
	if !ok || c.Machine.Program(binary) != "" {
		return nil
	}
	// A bare name may be on the agent's PATH, though it is not on this one.
	return []Finding{{Kind: BinaryNotFound, Warning: !filepath.IsAbs(binary), Problem: problem, Fix: fix}}
}

func checkKeys(e *inventory.Entry, s *inventory.Selection, p *profile.Profile) (findings []Finding) {
	for _, key := range s.Keys() {
		switch {
		case p.Upstream(p.CurrentKey(key)) != nil || e.Client.Expands(key):
		case p.Refusal(key) != nil:
			findings = append(findings, faultyProfile(p.Source))
		default:
			fix := "add it with `sluice add`, or take it out of the agent's file"
			if near := suggest.Nearest(key, p.Keys()); near != "" {
				fix = "write " + near + " if that was meant; or " + fix
			}
			where := "the profile " + p.Source.Path
			if p.Source.Embedded() {
				where = "the built-in profile"
			}
			findings = append(findings, Finding{Kind: UnknownUpstream, Problem: fmt.Sprintf("%s has no upstream %q", where, key), Fix: fix})
		}
	}
	return findings
}

// current returns a selection with the present keys of any upstreams that have been renamed.
func current(s *inventory.Selection, p *profile.Profile) *inventory.Selection {
	now := &inventory.Selection{Key: p.CurrentKey(s.Key)}
	for _, item := range s.Upstreams {
		key := strings.TrimPrefix(item, "!")
		now.Upstreams = append(now.Upstreams, strings.TrimSuffix(item, key)+p.CurrentKey(key))
	}
	for _, name := range s.Tools {
		key, tool, _ := strings.Cut(name, "__")
		now.Tools = append(now.Tools, p.CurrentKey(key)+"__"+tool)
	}
	return now
}

// checkHandedOn finds the arguments and variables that an upstream needs from an entry, and does not get.
func (c *EntryChecker) checkHandedOn(e *inventory.Entry, p *profile.Profile) (findings []Finding) {
	selection := current(&e.Connect.Selection, p)
	for _, u := range p.Upstreams {
		if u.Disabled || !selection.Includes(u.Key) {
			continue
		}
		switch passes := len(e.Connect.Passed) > 0; {
		case u.Key != selection.Key || passes == u.PassArgs:
		case passes:
			findings = append(findings, Finding{Kind: WrongArguments, upstream: u.Key,
				Problem: u.Key + " takes no arguments from an agent, but is given some after --", Fix: "move them to its `args`, or set `pass_args: true`"})
		default:
			findings = append(findings, Finding{Kind: WrongArguments, upstream: u.Key,
				Problem: u.Key + " has `pass_args`, but is given no arguments", Fix: "add them to the entry after --, or remove `pass_args`"})
		}
		// A name in pass_env is optional, so it is missed only if there is a value to hand on.
		names := slices.Concat(u.References(), slices.DeleteFunc(u.Passed(), func(name string) bool {
			_, set := c.Machine.LookupEnv(name)
			return !set
		}))
		slices.Sort(names)
		for _, name := range e.Lacks(slices.Compact(names)) {
			fix := "run `sluice secret set " + name + "`, and refer to it as ${secret:" + name + "} in the upstream's `env`"
			if u.Remote != nil {
				fix = strings.Replace(fix, "`env`", "`headers`", 1)
			}
			if e.Client.CanHandOn() {
				fix = e.Client.HandOnAdvice(name) + "; or " + fix
			}
			// It is a warning, because the daemon's own value stands in for a reference.
			findings = append(findings, Finding{Kind: WithheldVariable, Warning: true, upstream: u.Key,
				Problem: fmt.Sprintf("%s does not hand on the variable %s", e.Client.Title(), name), Fix: fix})
		}
	}
	return findings
}

// EntryName says which entry a finding is about.
type EntryName struct {
	Agent config.Client `json:"agent"`
	File  string        `json:"file"`
	Name  string        `json:"name"`
}

// AddEntries reports on the entries that use Sluice, or on those that get the upstream key if that is
// set. If strict is not set, an entry of another profile gives only warnings.
func (r *Report) AddEntries(inv *inventory.Inventory, own *profile.Profile, key string, strict bool) {
	checker := EntryChecker{Machine: inv.Machine, Own: own}
	for _, f := range inv.Files {
		if f.Err != nil {
			r.Findings = append(r.Findings, UnreadableFile(f))
		}
	}
	for _, e := range inv.Entries() {
		route := checker.Check(e)
		if route.Selection == nil {
			continue
		}
		ours := e.Selects(inv.Machine, own) != nil
		if key != "" && (!ours || !current(route.Selection, own).Includes(key)) {
			continue
		}
		for _, f := range route.Findings {
			if key != "" && f.upstream != "" && f.upstream != key {
				continue
			}
			if !ours {
				f.upstream, f.Warning = "", f.Warning || !strict
			}
			r.addOnce(f, EntryName{e.Client, e.File.Path, e.Name})
		}
	}
}

// UnreadableFile is the finding about a file that has an Err.
func UnreadableFile(f *inventory.File) Finding {
	return Finding{Kind: FileUnreadable, Warning: true, Problem: fmt.Sprintf("%s: %v", f.Path, f.Err), Fix: "repair the file; until then its entries cannot be checked"}
}

// addOnce adds the entry to the finding with the same cause, if there is one.
func (r *Report) addOnce(f Finding, entry EntryName) {
	list := r.findingsOf(f.upstream)
	i := slices.IndexFunc(*list, f.SameAs)
	if i < 0 {
		i, *list = len(*list), append(*list, f)
	}
	if found := &(*list)[i]; !slices.Contains(found.Entries, entry) {
		found.Entries = append(found.Entries, entry)
	}
}
