// Package policy decides which tools may be called. It does no I/O.
package policy

// Rules is one upstream's policy. The zero value allows everything.
type Rules struct {
	ReadOnly       bool
	ReadOnlyExcept []string
	// Allow is nil when there is no allowlist. An empty, non-nil list allows nothing.
	Allow []string
	Deny  []string
	// List is `rules`: those of the defaults, and then the upstream's own.
	List []Rule
}

// Rule is one entry of `rules`.
type Rule struct {
	Action Action
	Reason string
}

// Action is what a rule decides. The zero value allows.
type Action int

// The actions.
const (
	Allow Action = iota
	Deny
	Ask
	AskHost
)

// NeedsHints reports whether a tool's listing can change a decision.
func (r Rules) NeedsHints() bool { return r.ReadOnly }

// Restricts reports whether the rules can refuse any tool.
func (r Rules) Restricts() bool {
	return r.ReadOnly || r.Allow != nil || len(r.Deny) > 0 || len(r.List) > 0
}
