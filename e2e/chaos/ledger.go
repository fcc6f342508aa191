// Package chaos drives a real broker with many clients, of both eras and on all
// four fronts, while servers crash, hang and babble, calls are cancelled,
// clients vanish and the profile is reloaded:
//
//	go test ./e2e/chaos -v -calls 200000 -seed 1 -timeout 30m
//
// The seed fixes what each client does, though not how the clients interleave.
// The verdict comes from three records that the broker cannot reconcile among
// themselves: what the clients saw, what the servers received, and the audit log.
package chaos

import (
	"regexp"
	"strings"
)

// Ledger is the evidence of a run.
type Ledger struct {
	Calls    []*Call
	Strays   []string // replies that answered no request, or one already answered
	Receipts []Receipt
	Audit    []AuditLine
}

// Call is one call as its client saw it.
type Call struct {
	// Token is in the call's arguments, and nowhere else. See [Token].
	Token          string
	Upstream, Tool string
	Promise        Promise
	// Dropped is set if the client cancelled the call or left before its answer.
	Dropped bool
	// Requests is 2 if the call was asked for input and sent again with it.
	Requests int

	Answered, OK bool
	Reply        string   // all of it
	Progress     []string // the messages that came under its progress token
}

// Promise is what a call is owed, beyond an answer that is nobody else's.
type Promise int

// The promises.
const (
	Anything Promise = iota // its upstream may crash, hang or be removed
	Success
	Failure
	Refusal // a failure that no server hears of
)

// Receipt is one call as a server received it.
type Receipt struct {
	Token   string
	PID     int
	Life    int // tells apart the processes that had one pid
	Private bool
}

// AuditLine is what the checks need of one line of the audit log.
type AuditLine struct {
	Agent   string `json:"agent"`
	Tool    string `json:"tool"`
	Outcome string `json:"outcome"`
}

// Token names a call. The session's name is also its agent label, and holds no colon.
func Token(session, call string) string { return "call:" + session + ":" + call + ":" }

var tokenPattern = regexp.MustCompile(`call:[\w.-]+:\w+:`)

// Tokens returns the tokens in a text.
func Tokens(text string) []string { return tokenPattern.FindAllString(text, -1) }

func sessionOf(token string) string { return strings.Split(token, ":")[1] }
