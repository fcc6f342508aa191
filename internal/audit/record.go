// Package audit writes and reads the two logs of calls: the audit log, which
// holds metadata only, and the payload log, which holds arguments and results.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"sluice/internal/sys/tuning"
	"sluice/internal/text/termtext"
)

// Operation is what a client asked for.
type Operation string

// The operations that are recorded.
const (
	OpCall     Operation = "call"
	OpList     Operation = "list"
	OpDescribe Operation = "describe"
	OpSearch   Operation = "search"

	OpResources Operation = "resources"
	OpRead      Operation = "read"
	OpPrompts   Operation = "prompts"
	OpPrompt    Operation = "prompt"
)

// Transport is the front by which a request came.
type Transport string

// The transports.
const (
	TransportHTTP   Transport = "http"
	TransportStdio  Transport = "stdio"
	TransportUnix   Transport = "unix"
	TransportBridge Transport = "file_bridge"
)

// Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	Success       Outcome = "success"
	UpstreamError Outcome = "upstream_error"
	InvalidTool   Outcome = "invalid_tool"
	PolicyDenied  Outcome = "policy_denied"
	Timeout       Outcome = "timeout"
	Cancelled     Outcome = "cancelled"
	Shutdown      Outcome = "shutdown"
)

// Approval is what came of asking a person whether a call may be made.
type Approval string

// The ends of a question. The client is the calling agent's program, and the host is `sluice approve`.
const (
	ClientAllowed Approval = "client_allowed"
	ClientRefused Approval = "client_refused"
	HostAllowed   Approval = "host_allowed"
	HostRefused   Approval = "host_refused"
	Unanswered    Approval = "unanswered"
)

// Record is one line of the audit log. Empty strings are written as null.
type Record struct {
	Time                  time.Time // zero means now
	Operation             Operation
	Upstream, Tool, Agent string
	Transport             Transport
	Duration              time.Duration
	Outcome               Outcome
	ErrorClass            string
	// Rule is the number of the rule that decided a call. It and Approval are left out if they are zero.
	Rule     int
	Approval Approval
	// Result is never written: only its length and SHA-256 are.
	Result []byte
}

const (
	// lineStart opens every line of both logs, and carries their format's version.
	lineStart = `{"version":1,"timestamp":"`
	// maxName is how many bytes of a name are kept. Names come from clients.
	maxName = 256
)

func (r *Record) appendLine(b []byte) []byte {
	b = appendStart(b, r.Time)
	b = appendName(b, "operation", string(r.Operation))
	b = appendName(b, "upstream", r.Upstream)
	b = appendName(b, "tool", r.Tool)
	b = appendName(b, "agent", r.Agent)
	b = appendName(b, "transport", string(r.Transport))
	b = appendDuration(b, r.Duration)
	b = appendName(b, "outcome", string(r.Outcome))
	b = appendName(b, "error_class", r.ErrorClass)
	if r.Rule > 0 {
		b = strconv.AppendInt(append(b, `,"rule":`...), int64(r.Rule), 10)
	}
	if r.Approval != "" {
		b = appendName(b, "approval", string(r.Approval))
	}
	if len(r.Result) == 0 {
		b = append(b, `,"result_bytes":null,"result_sha256":null`...)
	} else {
		sum := hash(r.Result)
		b = strconv.AppendInt(append(b, `,"result_bytes":`...), int64(len(r.Result)), 10)
		b = append(hex.AppendEncode(append(b, `,"result_sha256":"`...), sum[:]), '"')
	}
	// mcpgate's names for the upstream and the outcome.
	b = appendName(b, "target", r.Upstream)
	b = appendName(b, "status", string(r.Outcome))
	return append(b, "}\n"...)
}

func hash(result []byte) (sum [sha256.Size]byte) {
	h := sha256.New()
	for piece := range tuning.Pieces(result) {
		h.Write(piece)
	}
	h.Sum(sum[:0])
	return sum
}

func appendStart(b []byte, t time.Time) []byte {
	if t.IsZero() {
		t = time.Now()
	}
	// The width is fixed, so that timestamps sort as text.
	b = t.UTC().AppendFormat(append(b, lineStart...), "2006-01-02T15:04:05.000000Z")
	return append(b, '"')
}

func appendDuration(b []byte, d time.Duration) []byte {
	return strconv.AppendFloat(append(b, `,"duration_ms":`...), float64(d.Microseconds())/1000, 'f', 3, 64)
}

func appendName(b []byte, key, name string) []byte {
	b = append(append(append(b, `,"`...), key...), `":`...)
	return appendString(b, name)
}

// appendString quotes a name, cut to maxName. It escapes more than a JSON
// encoder does, because these lines are shown on terminals.
func appendString(b []byte, name string) []byte {
	if name == "" {
		return append(b, "null"...)
	}
	b = append(b, '"')
	for i, r := range name {
		if i >= maxName {
			b = append(b, "…"...)
			break
		}
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case ' ' <= r && r <= '~':
			b = append(b, byte(r))
		case needsEscape(r):
			b = appendEscape(b, r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}

// needsEscape reports whether a terminal would act on r, or a reader split a line at it.
func needsEscape(r rune) bool {
	return termtext.Unsafe(r) || r == '\u2028' || r == '\u2029'
}

func appendEscape(b []byte, r rune) []byte { return fmt.Appendf(b, `\u%04x`, r) }
