// Package policy decides which tools may be called. Its only I/O is in disk.go, for the condition `under`.
package policy

import "slices"

// Rules is one upstream's policy. The zero value allows everything. It holds no
// state, so two values that were read from the same text are deeply equal.
type Rules struct {
	ReadOnly       bool
	ReadOnlyExcept []string
	// Allow is nil when there is no allowlist. An empty, non-nil list allows nothing.
	Allow []string
	Deny  []string
	// List is `rules`: those of the defaults, and then the upstream's own.
	List []Rule
}

// NeedsHints reports whether a tool's listing can change a decision.
func (r Rules) NeedsHints() bool {
	for i := range r.List {
		if r.List[i].Writes != nil {
			return true
		}
	}
	return r.ReadOnly
}

// AsksClient reports whether a rule may put a form to the caller's client.
func (r Rules) AsksClient() bool {
	for i := range r.List {
		if r.List[i].Action == Ask {
			return true
		}
	}
	return false
}

// Restricts reports whether the rules can refuse any tool.
func (r Rules) Restricts() bool {
	return r.ReadOnly || r.Allow != nil || len(r.Deny) > 0 || len(r.List) > 0
}

// Rule is one entry of `rules`. A condition that is nil holds for every call.
type Rule struct {
	Agents, Transports []string
	Tools              []Glob
	Writes             *bool
	Arguments          []Condition

	Action Action
	Reason string
}

// covers checks the conditions on the caller and on the tool's name.
func (r *Rule) covers(c *Call) bool {
	if r.Agents != nil && !slices.Contains(r.Agents, c.Agent) || r.Transports != nil && !slices.Contains(r.Transports, c.Transport) {
		return false
	}
	for i := range r.Tools {
		if r.Tools[i].Match(c.Tool) {
			return true
		}
	}
	return r.Tools == nil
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

// ActionNames returns the actions as a profile writes them, each at the index of its Action.
func ActionNames() []string { return []string{"allow", "deny", "ask", "ask_host"} }

func (a Action) String() string { return ActionNames()[a] }
