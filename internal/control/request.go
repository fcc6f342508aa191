// Package control defines the messages between a sluice command and the daemon.
// The socket and the file bridge carry the same ones. Fields may be added
// within a Version, so readers ignore those that they do not know.
package control

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/sys/inherit"
)

// Version is the version of these messages. Peers that differ in it refuse each other.
const Version = 1

// The largest TimeoutSeconds that a Request may have, and the default for its Limit.
const (
	MaxTimeout   = 24 * time.Hour
	DefaultLimit = 5
)

// Op names what a Request asks for.
type Op string

// Operations that are available through both the socket and a bridge.
const (
	OpUpstreams Op = "upstreams" // fills Profile and Listings, without tools; starts nothing
	OpList      Op = "list"      // fills Listings, for Upstream or for all
	OpDescribe  Op = "describe"  // fills Listings with the one tool
	OpSearch    Op = "search"    // fills Listings with one tool each, best first
	OpCall      Op = "call"      // fills Result, and Hint if the arguments look wrong
	OpResources Op = "resources" // fills the Items of Listings with resources and templates, for Upstream or for all
	OpPrompts   Op = "prompts"   // the same with prompts
	OpRead      Op = "read"      // fills Result for URI
	OpPrompt    Op = "prompt"    // fills Result for the prompt that Tool names, with Arguments
	OpStatus    Op = "status"    // fills Status
	OpStop      Op = "stop"      // fills Note; on the socket, the connection stays open until the daemon exits
)

// Operations that are available only through the socket.
const (
	OpConnect Op = "connect" // after one Response, the connection carries MCP
	OpAdopt   Op = "adopt"   // `daemon start` hands over Caller.Env, Bridge and Strict; fills Status
	OpReload  Op = "reload"  // fills Note, or Error with why the profile was refused
	OpRestart Op = "restart" // stops the workers of Upstream, or only Session's; fills Note
	OpReport  Op = "report"  // fills Report and Workers
	OpStderr  Op = "stderr"  // fills Note with the end of Upstream's stderr
	OpQualify Op = "qualify" // fills Verdicts, for Upstream or for all that ask to be shared
	OpInspect Op = "inspect" // like OpList, but ignores policy and fills Problems
	OpLogin   Op = "login"   // says that Upstream has a new login; drops its cached lists, and its sessions once their calls are done
	OpLogout  Op = "logout"  // the same for a logout, but the sessions have ended when it is answered
	OpPort    Op = "port"    // is answered with the HTTP listener's descriptor, for the next daemon
)

// OpPing asks only for a sign of life. Any answer will do, so it works with a daemon that does not know it.
const OpPing Op = "ping"

// Bridged reports whether a bridge offers the operation.
func (o Op) Bridged() bool {
	switch o {
	case OpUpstreams, OpList, OpDescribe, OpSearch, OpCall, OpDecide, OpResources, OpPrompts, OpRead, OpPrompt, OpStatus, OpStop:
		return true
	}
	return false
}

// Request is what a command sends: one line on the socket, one file on a bridge.
type Request struct {
	Version int    `json:"version"`
	Op      Op     `json:"op"`
	Agent   string `json:"agent,omitzero"`
	Session string `json:"session,omitzero"`

	Upstream string `json:"upstream,omitzero"`
	// Tool is the server's own name for the tool or, if Upstream is empty, UPSTREAM__TOOL.
	Tool string `json:"tool,omitzero"`
	URI  string `json:"uri,omitzero"`
	// Upstreams and Tools are the selectors of a plain `connect`, as in a URL.
	Upstreams string `json:"upstreams,omitzero"`
	Tools     string `json:"tools,omitzero"`
	// Inputs maps "workspace" or "K.workspace" to an absolute directory.
	Inputs map[string]string `json:"inputs,omitzero"`

	// Arguments is a JSON object. Pairs are key=value and key:=JSON words that override
	// its members. The daemon converts them to JSON, because it has the tool's schema.
	Arguments      jsontext.Value `json:"arguments,omitzero"`
	Pairs          []string       `json:"pairs,omitzero"`
	TimeoutSeconds float64        `json:"timeout_seconds,omitzero"`

	// Progress asks for a call's progress, which only a terminal shows. With OpConnect it asks for ServerOutput.
	Progress bool `json:"progress,omitzero"`

	Query   string `json:"query,omitzero"`
	Limit   int    `json:"limit,omitzero"`
	Refresh bool   `json:"refresh,omitzero"`
	// Cached makes OpList answer only from the catalog cache, for shell completion.
	Cached bool `json:"cached,omitzero"`

	Bridge string `json:"bridge,omitzero"`
	Strict bool   `json:"strict,omitzero"`
	// Trial makes OpQualify test Upstream as if it were shareable. An upstream without a
	// qualifier is tested with one that pins its current tools.
	Trial bool `json:"trial,omitzero"`
	// TrialEnv replaces `pass_env` in a Trial, unless it is nil. No other process may set it.
	TrialEnv []string `json:"-"`

	// Resends says that the client sends to the next daemon what a stopping one has not
	// started. Such a daemon then starts nothing more for it, and gives a `connect` a Farewell.
	Resends bool `json:"resends,omitzero"`
	// Replace tells OpStop that the client is about to start the next daemon.
	Replace bool `json:"replace,omitzero"`

	// Caller is ignored if the request comes through a bridge or from another mount namespace.
	Caller *Caller `json:"caller,omitzero"`
}

// Caller is the environment, directory and settings of the sluice process, with which its servers are started.
type Caller struct {
	Env []string `json:"env"`
	Dir string   `json:"dir"`
	// Args is what followed "--" in `connect K`.
	Args []string `json:"args,omitzero"`
	// Settings is nil if the servers are to have the daemon's.
	Settings *inherit.Settings `json:"settings,omitzero"`
}
