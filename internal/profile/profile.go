// Package profile finds, validates and loads a profile, and works out the
// context in which each of its servers runs.
package profile

import (
	"net"
	"slices"
	"strconv"
	"time"

	"sluice/internal/policy"
)

// Profile is a validated profile. It is never changed after loading.
type Profile struct {
	Source Source
	Name   string
	Host   string
	Port   int
	// HTTP is nil if the profile does not say, and the command that starts the broker decides.
	HTTP            *bool
	Bridges         []string // absolute
	AllowOtherUsers bool
	PayloadLog      bool
	MaxWorkers      int
	ReportPath      string      // absolute, or empty for the default
	LogPath         string      // absolute, or empty for the default
	Upstreams       []*Upstream // in profile order
	// Damage is nil unless the profile was salvaged from a faulty file.
	Damage *Damage
}

// Source says where a profile comes from. The zero value is the embedded one.
type Source struct {
	Path string // absolute, as the user named it
	Real string // with symbolic links resolved
}

// Embedded reports whether the source is the built-in profile.
func (s Source) Embedded() bool { return s.Path == "" }

// Upstream returns the upstream with that key, or nil.
func (p *Profile) Upstream(key string) *Upstream {
	for _, u := range p.Upstreams {
		if u.Key == key {
			return u
		}
	}
	return nil
}

// Renamed returns the upstream that once had that key, or nil. Another may have the key now.
func (p *Profile) Renamed(key string) *Upstream {
	for _, u := range p.Upstreams {
		if slices.Contains(u.RenamedFrom, key) {
			return u
		}
	}
	return nil
}

// CurrentKey returns the key of the upstream that a client's key leads to, or else the same key.
func (p *Profile) CurrentKey(key string) string {
	if u := p.Renamed(key); u != nil && p.Upstream(key) == nil && p.Refusal(key) == nil {
		return u.Key
	}
	return key
}

// Keys returns the upstreams' keys, in profile order.
func (p *Profile) Keys() []string {
	keys := make([]string, len(p.Upstreams))
	for i, u := range p.Upstreams {
		keys[i] = u.Key
	}
	return keys
}

// Address is the host and port of the HTTP front.
func (p *Profile) Address() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Port)) }

// Endpoint is the URL of all upstreams merged.
func (p *Profile) Endpoint() string { return "http://" + p.Address() + "/mcp" }

// Protocol is an upstream's `protocol` field.
type Protocol string

// The values of `protocol`.
const (
	ProtocolAuto   Protocol = "auto"
	ProtocolLegacy Protocol = "legacy"
	ProtocolModern Protocol = "modern"
)

// Upstream is one server in a profile, with `defaults` applied.
type Upstream struct {
	Key         string
	Description string
	Disabled    bool // `enabled: false`
	// RenamedFrom holds its former keys, by which clients that were set up before a rename still find it.
	RenamedFrom []string

	// Remote is nil for a server that runs as a command. Otherwise the fields from Command to WSLPathArguments are zero, but for Root and
	// PassEnv, which then names the references that callers bring, so that the broker need not have them.
	Remote   *Remote
	Command  string
	Args     []string
	Cwd      string // absolute, or empty
	Env      []Var  // sorted by name; values may hold ${NAME}
	PassEnv  []string
	PassCwd  bool
	PassArgs bool
	Root     string          // absolute, or empty
	Input    *WorkspaceInput // nil without `inputs.workspace`

	WSLWindows bool
	// WSLPathArguments maps a tool name, or "*", to JSON Pointers.
	WSLPathArguments map[string][]string

	Qualifier *Qualifier // nil unless `shareable`
	Protocol  Protocol
	Parallel  bool
	Eager     bool // `start: eager`
	// KeepLauncher is `launcher: keep`: npx runs as written, and stays as the server's parent.
	KeepLauncher bool
	NoCache      bool // `cache: false`

	CallTimeout    time.Duration // 0: the client decides
	IdleTimeout    time.Duration // 0: as long as its `connect` lives
	StartupTimeout time.Duration
	// AgentTimesStart is set where the profile leaves timing out to the client
	// and names no startup timeout. A `connect` then waits as long as its agent does.
	AgentTimesStart  bool
	FailureThreshold int
	CrashThreshold   int

	Policy policy.Rules
}

// DefaultIdleTimeout applies where `idle_timeout_seconds` is absent, and where
// it is 0 for a worker that no `connect` holds.
const DefaultIdleTimeout = 300 * time.Second

// Var is an environment variable.
type Var struct{ Name, Value string }

// WorkspaceInput is an upstream's `inputs.workspace`.
type WorkspaceInput struct {
	// Sources are the placeholder's alternatives in order, such as
	// "filesystem.workspace" and "workspace".
	Sources      []string
	AllowedRoots []string // as written
	ArgIndex     int      // the placeholder's place in Args
}

// Qualifier is the test that a server must pass to be shared.
type Qualifier struct {
	Name    string
	Tools   []string
	Surface string // "sha256:…", or empty
	Probes  []Probe
}

// Probe is a harmless call whose result must not depend on earlier calls.
type Probe struct {
	Call      string
	Arguments []byte // a JSON object
}
