// Package chaos drives a real broker with many clients, of both eras and on all
// four fronts, while servers crash, hang and print junk, calls are cancelled,
// clients disconnect and the profile is reloaded. Meanwhile the daemon gets bursts
// of large results, is frozen, runs out of descriptors and is restarted. Remote
// servers drop connections, forget sessions and go down, and their tokens expire:
//
//	go test ./e2e/chaos -v -calls 200000 -seed 1 -timeout 30m
//
// The seed fixes what each client does, though not how the clients interleave.
// The checks compare three independent records: what the clients saw, what the
// servers received, and the audit log.
package chaos

import (
	"regexp"
	"strings"
)

// Ledger holds the three records of a run.
type Ledger struct {
	Calls    []*Call
	Messages []*Call  // handshakes and notifications, which reach no tool and have no audit line
	Strays   []string // replies that answered no request, or one already answered
	Receipts []Receipt
	Unrun    []Unrun
	Accounts []Account
	Leaks    []string // where a credential was found; see [Ledger.Search]
	Audit    []AuditLine
	// Ended holds the lines of daemon.log that say that the daemon ended a session.
	Ended        []string
	Disturbances []Disturbance
}

// Call is one call as its client saw it.
type Call struct {
	// Token is in the call's arguments, and nowhere else. See [Token].
	Token          string
	Upstream, Tool string
	Shared         bool   // its upstream is
	Remote         bool   // its upstream is
	Fault          Fault  // if it asks for one
	Transport      string // the audit log's name for its front
	Expected       Expected
	// Secret, if set, is the value of its own variable that the call must get back. See [Secret].
	Secret string
	// Size, if set, is the length of the large text that it asks for.
	Size int
	// Dropped is set if the client cancelled the call or disconnected before its answer.
	Dropped bool
	// Requests is 2 if the call was asked for input and sent again with it.
	Requests int

	Span         // from just before it was made until its client had done with it
	Answered, OK bool
	Reply        string   // the whole reply, unless that is a large text
	Received     int      // the length of that text
	Digest       string   // the SHA-256 of the result, if the client got its very bytes
	Progress     []string // the messages that came under its progress token
}

// Expected is the outcome that a call must have.
type Expected int

// The expected outcomes.
const (
	Anything Expected = iota // its upstream may crash, hang or be removed
	Success
	Failure
	Refusal // refused by policy, without reaching a server
)

// Unrun is a call that a remote server got, and did not run.
type Unrun struct {
	Token  string
	Status int // of its answer, or 0 if it dropped the connection
}

// Receipt is one call as a server received it.
type Receipt struct {
	Token   string
	PID     int // or the number of a remote session, whose Start is 0
	Start   int // the number of the process, since a pid may be used again
	Private bool
}

// AuditLine is what the checks need of one line of the audit log.
type AuditLine struct {
	Agent      string `json:"agent"`
	Tool       string `json:"tool"`
	Outcome    string `json:"outcome"`
	ErrorClass string `json:"error_class"`
	Digest     string `json:"result_sha256"`
}

// Token names a call. The session's name is also its agent label, and holds no colon.
func Token(session, call string) string { return "call:" + session + ":" + call + ":" }

var tokenPattern = regexp.MustCompile(`call:[\w.-]+:\w+:`)

// Tokens returns the tokens in a text.
func Tokens(text string) []string { return tokenPattern.FindAllString(text, -1) }

// Secret is the value that a session, or the daemon's starter, has in the variable TOKEN.
func Secret(owner string) string { return "secret:" + owner + ":" }

var secretPattern = regexp.MustCompile(`secret:[\w.-]+:`)

func sessionOf(token string) string { return strings.Split(token, ":")[1] }
