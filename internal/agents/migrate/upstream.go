package migrate

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/profile"
	"sluice/internal/profile/edit"
)

// upstream is a profile entry that migration writes, in the journal's format.
type upstream struct {
	Key      string   `json:"key"`
	Argv     []string `json:"argv,omitempty"`
	PassEnv  []string `json:"pass_env,omitempty"`
	PassArgs bool     `json:"pass_args,omitzero"`
	Root     string   `json:"root,omitempty"`
	// IdleSeconds is 0 unless the server is known to lose nothing by being stopped.
	IdleSeconds int      `json:"idle_seconds,omitzero"`
	RenamedFrom []string `json:"renamed_from,omitempty"`

	// Remote takes the place of Argv.
	Remote    *remoteRecord `json:"remote,omitempty"`
	DenyTools []string      `json:"deny_tools,omitempty"`

	HTTP bool   `json:"http,omitzero"`
	Cwd  string `json:"cwd,omitempty"`
	// Env gives each of the server's variables the name of one of the broker's.
	Env map[string]string `json:"env,omitempty"`
	// Moved has the variables that --secrets took from the entry, as the profile has them.
	Moved map[string]string `json:"moved,omitempty"`
}

func (u upstream) entry() edit.Entry {
	e := edit.Entry{
		Key: u.Key, DenyTools: u.DenyTools, PassEnv: u.PassEnv, PassArgs: u.PassArgs, Root: u.Root, Cwd: u.Cwd, RenamedFrom: u.RenamedFrom,
		// These match how the agent ran it: calls are not queued, and only the agent times them out.
		PassCwd: new(true), Concurrency: "parallel", CallTimeout: new(time.Duration(0)), IdleTimeout: new(time.Duration(u.IdleSeconds) * time.Second),
	}
	if u.Remote != nil {
		e.Remote, e.PassCwd = u.Remote.remote(), nil
		return e
	}
	if e.Command, e.Args = u.Argv[0], u.Argv[1:]; u.HTTP { // Irigate's defaults
		e.PassCwd, e.Concurrency, e.CallTimeout, e.IdleTimeout = nil, "serial", new(30*time.Second), new(300*time.Second)
	}
	for name, from := range u.Env {
		e.Env = append(e.Env, profile.Var{Name: name, Value: "${" + from + "}"})
	}
	e.Env = append(e.Env, sorted(u.Moved)...)
	slices.SortFunc(e.Env, func(a, b profile.Var) int { return strings.Compare(a.Name, b.Name) })
	return e
}

// lines returns the fields that differ between migrated upstreams, for a dry run.
func (u upstream) lines() []string {
	lines := []string{commandLine("", u.Argv, len(u.Argv))}
	if u.Remote != nil {
		lines = showRemote(u.Remote.remote())
	}
	show := func(field string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			lines = append(lines, "  "+field+": "+text)
		}
	}
	show("deny_tools", u.DenyTools...)
	show("root", u.Root)
	show("cwd", u.Cwd)
	for _, v := range sorted(u.Env) {
		show("env", v.Name+"=${"+v.Value+"}")
	}
	lines = append(lines, showVariables(u.Moved)...)
	show("pass_env", u.PassEnv...)
	if u.PassArgs {
		show("pass_args", "true")
	}
	if u.IdleSeconds > 0 {
		show("idle_timeout_seconds", strconv.Itoa(u.IdleSeconds))
	}
	return lines
}

// trialProfile is a profile in which upstreams are tried out.
type trialProfile struct {
	src  profile.Source
	data []byte // nil if there is no profile yet
	// loaded has a placeholder upstream too, so that a new profile is valid.
	loaded *profile.Profile
	// settings is the text without its upstreams, so that a trial costs the same however many there are.
	settings []byte
}

// The keys of the placeholder, and of the upstream that is being tried out.
const placeholderKey, trialKey = "placeholder-for-migrate", "server-to-migrate"

func newTrialProfile(src profile.Source, data []byte) (*trialProfile, error) {
	p := &trialProfile{src: src, data: data, settings: data}
	with, err := edit.Add(src, data, upstream{Key: placeholderKey, Argv: []string{"server"}}.entry())
	if err != nil {
		return nil, err
	}
	if p.loaded, err = profile.Parse(src, with); err != nil {
		return nil, err
	}
	// Removal fails if a setting uses an anchor in an upstream, and trials then take the whole text.
	if keys := slices.DeleteFunc(p.loaded.Keys(), func(key string) bool { return key == placeholderKey }); len(keys) > 0 {
		if settings, err := edit.Remove(src, with, keys...); err == nil {
			p.settings = settings
		}
	}
	return p, nil
}

// withDefaults returns u as the profile would load it.
func (p *trialProfile) withDefaults(u upstream) (*profile.Upstream, error) {
	u.Key = trialKey
	data, err := edit.Add(p.src, p.settings, u.entry())
	if err != nil {
		return nil, err
	}
	with, err := profile.Parse(p.src, data)
	if err != nil {
		return nil, err
	}
	return with.Upstream(trialKey), nil
}

// checkUpstream is withDefaults, but returns a reason if u would not run there as it is meant to.
func (p *trialProfile) checkUpstream(u upstream) (effective *profile.Upstream, reason string) {
	e, err := p.withDefaults(u)
	if err != nil {
		// The start of the message names trialKey, which would mean nothing to the user.
		problem := err.Error()
		if _, field, ok := strings.Cut(problem, trialKey+"."); ok {
			problem = field
		}
		return nil, "the profile cannot hold it: " + problem
	}
	overridden := slices.ContainsFunc(e.Env, func(v profile.Var) bool { return slices.Contains(u.PassEnv, v.Name) })
	if e.Root != u.Root || e.PassArgs != u.PassArgs || e.WSLWindows || overridden {
		return nil, "the profile's `defaults` would change how it runs"
	}
	return e, ""
}

// sameServer reports whether two upstreams differ in no more than their present and former keys,
// descriptions and pass_env.
func sameServer(a, b profile.Upstream) bool {
	a.Key, a.RenamedFrom, a.Description, a.PassEnv = b.Key, b.RenamedFrom, b.Description, b.PassEnv
	a.Remote, b.Remote = canonical(a.Remote), canonical(b.Remote)
	return reflect.DeepEqual(a, b)
}
