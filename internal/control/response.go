package control

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Response answers a Request. On the socket, any number of responses that hold
// only Progress may come before the one that ends the exchange. A Progress that
// ends with a newline is a starting server's output, or says that the call waits
// for approval. Any other replaces the last.
type Response struct {
	Version  int    `json:"version"`
	Release  string `json:"release,omitzero"`
	Progress string `json:"progress,omitzero"`
	Error    *Error `json:"error,omitzero"`

	// Warning is shown to the user whether or not the request succeeds.
	Warning  string    `json:"warning,omitzero"`
	Note     string    `json:"note,omitzero"`
	Hint     string    `json:"hint,omitzero"`
	Profile  string    `json:"profile,omitzero"`
	Listings []Listing `json:"listings,omitzero"`
	Status   *Status   `json:"status,omitzero"`
	Report   *Report   `json:"report,omitzero"`
	Workers  []Worker  `json:"workers,omitzero"`
	Verdicts []Verdict `json:"verdicts,omitzero"`

	Footprint *Footprint `json:"footprint,omitzero"`

	// Result is the server's CallToolResult, byte for byte.
	Result  jsontext.Value `json:"result,omitzero"`
	IsError bool           `json:"is_error,omitzero"`
}

// Warn adds lines to the Warning.
func (r *Response) Warn(lines ...string) {
	for _, line := range lines {
		if r.Warning != "" {
			r.Warning += "\n"
		}
		r.Warning += line
	}
}

// ServerOutput is the notification that gives a `connect` lines for its stderr, in the member "text".
const ServerOutput = "sluice/output"

// The JSON-RPC codes for a call whose outcome is unknown, and for one that no server ever got.
const (
	CodeLost    = -31004
	CodeNotSent = -31008
)

// FarewellPrefix begins the line of a Farewell, and no message of MCP.
const FarewellPrefix = `{"lines_read":`

// Farewell is a stopping daemon's last line to a `connect`. It says which requests were never started.
type Farewell struct {
	// LinesRead counts the lines after the Request that the daemon has read.
	LinesRead int `json:"lines_read"`
	// NotSent holds the ids of the requests in those lines that it left for the next daemon.
	NotSent []jsontext.Value `json:"not_sent,omitzero"`
}

// Kind classifies an error, and decides the command's exit code.
type Kind string

// The kinds of error.
const (
	KindFailed Kind = "failed" // exit 1
	KindUsage  Kind = "usage"  // exit 2
	KindPolicy Kind = "policy" // exit 3
)

// Error is a request's failure.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// NotSent means that a stopping daemon did nothing, so the request may be sent to the next.
	NotSent bool `json:"not_sent,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Listing is some of one upstream's tools.
type Listing struct {
	Upstream    string `json:"upstream"`
	Description string `json:"description,omitzero"`
	Disabled    bool   `json:"disabled,omitzero"`
	// Tools are the server's definitions, under its own names.
	Tools []jsontext.Value `json:"tools,omitzero"`
	// Items are resources, templates or prompts.
	Items []jsontext.Value `json:"items,omitzero"`
	// Error says why this upstream could not be listed. The others still are.
	Error string `json:"error,omitzero"`
	// Problems describes the definitions that are malformed.
	Problems []string `json:"problems,omitzero"`
	// NeedsLogin is set if Error is for want of a login.
	NeedsLogin bool `json:"needs_login,omitzero"`
	// Withheld describes what the upstream's pin keeps from clients. Only OpInspect fills it.
	Withheld []string `json:"withheld,omitzero"`
}

// Status describes a running daemon. Through a bridge, the host's paths are left out.
type Status struct {
	State      string   `json:"state"`
	Profile    string   `json:"profile"`
	PID        int      `json:"pid"`
	Host       string   `json:"host"`
	Port       int      `json:"port"`
	Endpoint   string   `json:"endpoint"` // empty while no port is open
	ConfigPath string   `json:"config_path"`
	ReportPath string   `json:"runtime_report_path"`
	LogFile    string   `json:"runtime_log_file"` // empty without a payload log
	Version    string   `json:"version"`
	InstanceID string   `json:"instance_id"`
	StartedAt  string   `json:"started_at"`
	Transports []string `json:"transports"`

	Socket     string   `json:"socket"`
	StateDir   string   `json:"state_dir"`
	Bridges    []string `json:"bridges"`
	Strict     bool     `json:"require_qualified_sharing"`
	Foreground bool     `json:"foreground"`
	Sessions   int      `json:"sessions"`
	Workers    int      `json:"workers"`
	Goroutines int      `json:"goroutines"`
	HeapBytes  uint64   `json:"heap_bytes"`
	// Problems holds what the user should fix: a refused edit of the profile,
	// a taken port, a log that cannot be written.
	Problems []string `json:"problems"`
}

// Worker describes one running server process, or one session with a remote server. It is never stored.
type Worker struct {
	Upstream    string `json:"upstream"`
	PID         int    `json:"pid"`
	Mode        string `json:"mode"`  // shared or isolated
	State       string `json:"state"` // starting, busy or idle
	Session     string `json:"session"`
	Agent       string `json:"agent"`
	Directory   string `json:"directory"`
	MemoryBytes uint64 `json:"memory_bytes"` // includes its descendants
	// Purpose is qualification, reload or refresh for a process that serves no session.
	Purpose string `json:"purpose,omitzero"`
}

// Footprint is what `ps` needs for its total and its estimate. It is never stored.
type Footprint struct {
	BrokerBytes uint64 `json:"broker_bytes"`
	// Sessions counts the agents' sessions that are known to be open.
	Sessions int `json:"sessions"`
	// DirectBytes estimates the servers' memory without Sluice, leaving out the Unmeasured upstreams.
	DirectBytes uint64   `json:"direct_bytes"`
	Unmeasured  []string `json:"unmeasured,omitzero"`
}

// Verdict is the outcome of qualifying one upstream.
type Verdict struct {
	Upstream  string  `json:"upstream"`
	Qualified bool    `json:"qualified"`
	Checks    []Check `json:"checks"`
	// Surface is the digest of Tools, as a qualifier pins it.
	Surface string           `json:"surface,omitzero"`
	Tools   []jsontext.Value `json:"tools,omitzero"`
}

// Check is one step of a qualification.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail,omitzero"`
}

// Verbatim returns the options that keep JSON from servers and users unchanged inside a message.
func Verbatim() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// Encode returns the response's JSON in two pieces, after which the caller must write "}". The
// second piece is Result itself, so that a large result is neither copied nor validated again.
func (r *Response) Encode() (head, result []byte, err error) {
	rest := *r
	rest.Result = nil
	if head, err = json.Marshal(&rest, Verbatim()); err != nil {
		return nil, nil, err
	}
	if head = head[:len(head)-1]; r.Result != nil {
		head = append(head, `,"result":`...)
	}
	return head, r.Result, nil
}
