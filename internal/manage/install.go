package manage

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/agents/inventory"
	"sluice/internal/profile"
	"sluice/internal/textedit"
)

// Agents is a choice of agents: those that are named or, with All, every one that is found.
type Agents struct {
	Named []config.Client
	All   bool
}

// ParseAgents reads agents' names, or "all".
func ParseAgents(names []string) (chosen Agents, err error) {
	if len(names) == 0 {
		return chosen, errors.New("name at least one agent, or all")
	}
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "all" {
			chosen.All = true
		} else if c, err := config.ParseClient(name); err != nil {
			return chosen, err
		} else if !slices.Contains(chosen.Named, c) {
			chosen.Named = append(chosen.Named, c)
		}
	}
	return chosen, nil
}

func (a Agents) includes(c config.Client) bool { return a.All || slices.Contains(a.Named, c) }

// userFiles returns the user files of the chosen agents, unless one cannot be read.
func (a Agents) userFiles(inv *inventory.Inventory) ([]*inventory.File, error) {
	files := slices.DeleteFunc(slices.Clone(inv.Files), func(f *inventory.File) bool { return f.Project != "" || !a.includes(f.Client) })
	return files, (&inventory.Inventory{Files: files}).Err()
}

// Install gives agents a `connect` entry for each upstream, named after its key.
func (p *Plan) Install(keys []string, to Agents) error {
	files, err := to.userFiles(p.agents.read())
	if err != nil {
		return err
	}
	found := p.Machine.Agents()
	clients := slices.DeleteFunc(config.Clients(), func(c config.Client) bool {
		return !slices.Contains(to.Named, c) && (!to.All || !slices.Contains(found, c))
	})
	if len(clients) == 0 {
		return errors.New("found no agent on this machine; name one, as in --to codex")
	}
	var problems []error
	for _, key := range distinct(keys) {
		u, err := p.Upstream(key)
		if err == nil {
			err = installable(u)
		}
		if err != nil {
			return err
		}
		for _, c := range clients {
			problems = append(problems, p.install(u, c, files, slices.Contains(to.Named, c)))
		}
	}
	return errors.Join(problems...)
}

func distinct(words []string) (once []string) {
	for _, word := range words {
		if !slices.Contains(once, word) {
			once = append(once, word)
		}
	}
	return once
}

func installable(u *profile.Upstream) error {
	const advice = "write its `sluice connect` entry in the agent's file by hand"
	switch {
	case u.Root != "":
		return fmt.Errorf("upstream %s has `root`, so it belongs to one project and not in a user file; %s", u.Key, advice)
	case u.PassArgs:
		return fmt.Errorf("upstream %s has `pass_args`, so each entry must bring its arguments; %s", u.Key, advice)
	case u.Input != nil:
		return fmt.Errorf("upstream %s has `inputs`, so each entry must bring its --workspace; %s", u.Key, advice)
	}
	return nil
}

func (p *Plan) install(u *profile.Upstream, c config.Client, files []*inventory.File, named bool) error {
	target := &inventory.File{Location: p.Machine.UserFile(c)}
	var existing, namesake *inventory.Entry
	for _, f := range files {
		if f.Client != c {
			continue
		}
		if config.RealPath(f.Path) == config.RealPath(target.Path) {
			target = f
		}
		for _, e := range f.Entries {
			switch s := p.selects(e); {
			case e.Project != "":
			case s != nil && s.Key == u.Key:
				existing = e
			case e.Name == u.Key:
				namesake = e
			case s != nil && s.Includes(u.Key):
				p.warn("%s also gets the tools of %s through %s", c, u.Key, describe(e))
			}
		}
	}
	switch {
	case existing != nil:
		p.repair(existing, u)
		return nil
	case namesake != nil:
		return fmt.Errorf("%s is a different entry; remove it, or move it to the profile with `sluice migrate`", describe(namesake))
	case c.Expands(p.Executable) || c.Expands(p.Source.Path):
		return fmt.Errorf("%s would take part of the path of Sluice or of the profile for a variable; move it", c.Title())
	}
	argv := inventory.ConnectArgv(p.Executable, u.Key, p.Source.Path, c)
	// The server's own command or URL is judged too, since Sluice would hide it from a rule that blocks it.
	server := config.Identity{Argv: append([]string{u.Command}, u.Args...)}
	if u.Remote != nil {
		server = config.Identity{URL: u.Remote.URL}
	}
	switch o := p.agents.rules.Check(config.Change{Client: c, From: server, To: config.Identity{Name: u.Key, Argv: argv}}); {
	case o.Reason == "":
	case !named && o.Waivable:
		p.warn("%s is not installed in %s: %s; to install it anyway, name that agent", u.Key, c, o.Reason)
		return nil
	case !named:
		p.warn("%s is not installed in %s: %s", u.Key, c, o.Reason)
		return nil
	case o.Waivable:
		p.warn("%s in %s loses a protection: %s", u.Key, c, o.Reason)
	default:
		return fmt.Errorf("%s cannot be installed in %s: %s", u.Key, c, o.Reason)
	}
	entry := c.NewEntry(u.Key, argv, variables(u))
	if target.Doc != nil && target.Doc.Root.Get(entry.Path...) != nil {
		return fmt.Errorf("%s uses the name %s for a setting of its own; rename the upstream", target.Path, u.Key)
	}
	p.agents.edit(target, entry)
	p.did("installed %s in %s (%s)", u.Key, c, target.Path)
	p.warnOfWithheld(&config.Server{Client: c}, u)
	p.warnOfVariablesElsewhere(u)
	return nil
}

// warnOfVariablesElsewhere names those that migration left in another agent's entry, and that a new entry therefore lacks.
func (p *Plan) warnOfVariablesElsewhere(u *profile.Upstream) {
	for _, e := range p.users(u.Key) {
		var names []string
		for _, v := range e.Env {
			if slices.Contains(variables(u), v.Name) && e.Client.Reference(v.Value) != v.Name {
				names = append(names, v.Name)
			}
		}
		if names == nil {
			continue
		}
		fix := "export that where the other agents start"
		if u.Remote == nil {
			fix = "`sluice migrate --secrets` gives it to every agent"
		}
		p.warn("%s gets %s from %s, which a new entry does not copy; %s", u.Key, strings.Join(names, ", "), describe(e), fix)
	}
}

// repair brings up to date an entry that already connects to u.
func (p *Plan) repair(e *inventory.Entry, u *profile.Upstream) {
	before := len(p.Changes)
	if p.handOn(e, u); e.Connect != nil && filepath.IsAbs(e.Connect.Binary) && p.Machine.Program(e.Connect.Binary) == "" {
		if argv := append([]string{p.Executable}, e.Argv[1:]...); p.mayBecome(e, config.Identity{Name: e.Name, Argv: argv}) {
			p.agents.edit(e.File, e.Run(argv)...)
			p.did("pointed %s at %s", describe(e), p.Executable)
		}
	}
	if e.Off() {
		p.warn("%s is switched off; allow it in the agent", describe(e))
	} else if len(p.Changes) == before {
		p.note("%s already connects to %s.", describe(e), u.Key)
	}
}

// variables returns those that an upstream takes from the `connect` that an agent runs.
func variables(u *profile.Upstream) []string {
	return distinct(slices.Concat(u.References(), u.Passed()))
}

// handOn has a `connect` entry ask its agent for the variables that u needs.
func (p *Plan) handOn(e *inventory.Entry, u *profile.Upstream) {
	if e.Connect == nil {
		return
	}
	if edits := e.HandOn(variables(u)); edits != nil {
		p.agents.edit(e.File, edits...)
		p.did("had %s hand on %s", describe(e), strings.Join(e.Lacks(variables(u)), ", "))
		p.warnOfProject(e)
	}
	p.warnOfWithheld(e.Server, u)
}

func (p *Plan) warnOfWithheld(s *config.Server, u *profile.Upstream) {
	if lacking := s.Lacks(variables(u)); len(lacking) > 0 && !s.Client.CanHandOn() {
		p.warn("%s will not hand on %s to %s; set that in its entry, or use a secret in the profile", s.Client, strings.Join(lacking, ", "), u.Key)
	}
}

// Uninstall removes, from agents' user files, the entries that connect to these upstreams, or with no
// keys every entry that uses the profile. Neither the upstreams nor the profile need exist any more.
func (p *Plan) Uninstall(keys []string, from Agents) error {
	if p.Profile == nil && p.text != nil {
		return p.invalid
	}
	if _, err := from.userFiles(p.agents.read()); err != nil {
		return err
	}
	used := map[string]bool{}
	for _, e := range p.agents.read().Entries() {
		s := p.selects(e)
		if s == nil {
			continue
		}
		// An entry that was set up before a rename still has the old key as its name.
		named := slices.ContainsFunc(keys, func(key string) bool { return s.Key != "" && p.current(key) == s.Key })
		used[s.Key] = s.Key != ""
		switch {
		case !from.includes(e.Client):
		case len(keys) > 0 && !named:
			if i := slices.IndexFunc(keys, s.Includes); i >= 0 && s.Key == "" {
				p.warn("%s still gets the tools of %s, merged with others; change its selection by hand", describe(e), keys[i])
			}
		case e.File.Project != "":
			p.warn("%s is in a project's file, and stays; use `sluice migrate --undo`, or remove it by hand", describe(e))
		default:
			p.removeEntry(e)
		}
	}
	for _, key := range keys {
		if _, err := p.Upstream(p.current(key)); err != nil && !used[key] {
			return err
		}
	}
	return nil
}

func (p *Plan) removeEntry(e *inventory.Entry) {
	p.agents.edit(e.File, textedit.Edit{Path: e.Path}).losesEntry = true
	p.did("removed %s", describe(e))
	if p.warnOfProject(e); e.Merged {
		p.warn("%s merges the entry %q with one in another file, which may now be incomplete", e.Client, e.Name)
	}
}
