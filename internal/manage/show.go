package manage

import (
	"sluice/internal/agents/migrate"
	"sluice/internal/pin"
	"sluice/internal/profile"
)

// Shown is an upstream as it takes effect, under the profile's names for its fields, with secrets masked.
type Shown struct {
	Key         string   `json:"key"`
	Description string   `json:"description,omitzero"`
	Enabled     bool     `json:"enabled"`
	RenamedFrom []string `json:"renamed_from,omitzero"`
	// One of these two is nil.
	*ShownProcess
	*ShownRemote

	PassEnv          []string    `json:"pass_env"`
	Root             string      `json:"root,omitzero"`
	Protocol         string      `json:"protocol"`
	Concurrency      string      `json:"concurrency"`
	Start            string      `json:"start"`
	Cache            bool        `json:"cache"`
	CallTimeout      float64     `json:"call_timeout_seconds"`
	StartupTimeout   float64     `json:"startup_timeout_seconds"`
	IdleTimeout      float64     `json:"idle_timeout_seconds"`
	ReadOnly         bool        `json:"read_only"`
	ReadOnlyExcept   []string    `json:"read_only_except,omitzero"`
	AllowTools       []string    `json:"allow_tools,omitzero"` // absent if all are allowed
	DenyTools        []string    `json:"deny_tools,omitzero"`
	Rules            []ShownRule `json:"rules,omitzero"`
	Shareable        bool        `json:"shareable"`
	Qualifier        string      `json:"qualifier,omitzero"`
	FailureThreshold int         `json:"failure_threshold"`
	CrashThreshold   int         `json:"crash_threshold"`
	// Pin is absent if the lock file has none for it.
	Pin *ShownPin `json:"pin,omitzero"`
	// Agents are those that have an entry with its tools.
	Agents []string `json:"agents"`
}

// ShownProcess is the fields of a server that runs as a command.
type ShownProcess struct {
	Command          string              `json:"command"`
	Args             []string            `json:"args"`
	Launcher         string              `json:"launcher,omitzero"`
	Env              map[string]string   `json:"env"`
	Cwd              string              `json:"cwd,omitzero"`
	PassCwd          bool                `json:"pass_cwd"`
	PassArgs         bool                `json:"pass_args"`
	AllowedRoots     []string            `json:"allowed_roots,omitzero"`
	Execution        string              `json:"execution"`
	WSLPathArguments map[string][]string `json:"wsl_path_arguments,omitzero"`
}

// ShownRemote is the fields of a server that has a URL.
type ShownRemote struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	OAuth   ShownOAuth        `json:"oauth,omitzero"`
}

// ShownPin sums up an upstream's pin.
type ShownPin struct {
	Package pin.Package `json:"package,omitzero"`
	// Definitions counts the accepted forms of tools, of which one tool may have several.
	Definitions int `json:"definitions"`
	// Fault says why the lock file cannot be used.
	Fault string `json:"fault,omitzero"`
}

// ShownOAuth is an upstream's `oauth`.
type ShownOAuth struct {
	ClientID          string   `json:"client_id,omitzero"`
	ClientSecret      string   `json:"client_secret,omitzero"`
	ClientMetadataURL string   `json:"client_metadata_url,omitzero"`
	Scopes            []string `json:"scopes,omitzero"`
	CallbackPort      int      `json:"callback_port,omitzero"`
}

// Show describes an upstream.
func Show(p *Plan, key string) (*Shown, error) {
	u, err := p.Upstream(key)
	if err != nil {
		return nil, err
	}
	s := &Shown{
		Key: key, Description: u.Description, Enabled: !u.Disabled, RenamedFrom: u.RenamedFrom,
		PassEnv: u.PassEnv, Root: u.Root, Protocol: string(u.Protocol),
		Concurrency: choose(u.Parallel, "parallel", "serial"), Start: choose(u.Eager, "eager", "lazy"), Cache: !u.NoCache,
		CallTimeout: u.CallTimeout.Seconds(), StartupTimeout: u.StartupTimeout.Seconds(), IdleTimeout: u.IdleTimeout.Seconds(),
		ReadOnly: u.Policy.ReadOnly, ReadOnlyExcept: u.Policy.ReadOnlyExcept, AllowTools: u.Policy.Allow, DenyTools: u.Policy.Deny,
		Rules: showRules(u.Policy.List), Shareable: u.Qualifier != nil, FailureThreshold: u.FailureThreshold, CrashThreshold: u.CrashThreshold,
	}
	if r := u.Remote; r != nil {
		s.ShownRemote = &ShownRemote{migrate.MaskedURL(r.URL), masked(r.Headers), ShownOAuth(r.OAuth)}
		s.OAuth.ClientSecret = migrate.MaskedValue(r.OAuth.ClientSecret)
	} else {
		s.ShownProcess = showProcess(u)
	}
	if u.Qualifier != nil {
		s.Qualifier = u.Qualifier.Name
	}
	if pinned := pin.Read(p.Source).Of(p.Profile, u); pinned != nil {
		s.Pin = &ShownPin{Package: pinned.Package, Definitions: len(pinned.Tools)}
		if pinned.Fault != nil {
			s.Pin.Fault = pinned.Fault.Error()
		}
	}
	for _, e := range p.users(key) {
		s.Agents = append(s.Agents, string(e.Client))
	}
	s.Agents = distinct(s.Agents)
	return s, nil
}

func showProcess(u *profile.Upstream) *ShownProcess {
	s := &ShownProcess{
		Command: u.Command, Args: migrate.MaskedArgs(u), Launcher: choose(u.KeepLauncher, "keep", ""), Env: masked(u.Env),
		Cwd: u.Cwd, PassCwd: u.PassCwd, PassArgs: u.PassArgs,
		Execution: choose(u.WSLWindows, "wsl-windows", "native"), WSLPathArguments: u.WSLPathArguments,
	}
	if u.Input != nil {
		s.AllowedRoots = u.Input.AllowedRoots
	}
	return s
}

func choose(on bool, yes, no string) string {
	if on {
		return yes
	}
	return no
}

func masked(vars []profile.Var) map[string]string {
	byName := map[string]string{}
	for _, v := range vars {
		byName[v.Name] = migrate.MaskedValue(v.Value)
	}
	return byName
}
