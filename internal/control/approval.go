package control

import "time"

// The operations for rules. Only OpDecide is available through a bridge.
const (
	OpDecide  Op = "decide"  // like OpCall, but sends nothing; fills Result with a Decision, and Error too for a refusal
	OpWaiting Op = "waiting" // fills Result with an array of Waiting, oldest first, or only that of the Answer in Arguments
	OpApprove Op = "approve" // gives the Answer in Arguments to its call; fills Note
)

// Decision is what policy would do with a call.
type Decision struct {
	// Action is allow, deny, ask or ask_host.
	Action string `json:"action"`
	// Rule is the number of the rule that decides, or zero if none does.
	Rule   int    `json:"rule,omitzero"`
	Reason string `json:"reason,omitzero"`
	// Why says in words what led to the decision.
	Why string `json:"why"`
}

// Waiting is a call that waits for the host's approval. It is never stored.
type Waiting struct {
	ID        string    `json:"id"`
	Upstream  string    `json:"upstream"`
	Tool      string    `json:"tool"`
	Agent     string    `json:"agent"`
	Transport string    `json:"transport"`
	Rule      int       `json:"rule"`
	Reason    string    `json:"reason"`
	Expires   time.Time `json:"expires"`
	// Text describes the call and its arguments to a person, and is safe on a terminal.
	Text string `json:"text"`
	// Cut is set if Text leaves out a part of the arguments.
	Cut bool `json:"cut"`
}

// Answer names a waiting call and, for OpApprove, says whether it may go on.
type Answer struct {
	ID    string `json:"id"`
	Allow bool   `json:"allow"`
}
