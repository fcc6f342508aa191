// Package policy decides which tools may be called. It does no I/O.
package policy

// Rules is one upstream's policy. The zero value allows everything.
type Rules struct {
	ReadOnly       bool
	ReadOnlyExcept []string
	// Allow is nil when there is no allowlist. An empty, non-nil list allows nothing.
	Allow []string
	Deny  []string
}

// Restricts reports whether the rules can refuse any tool.
func (r Rules) Restricts() bool {
	return r.ReadOnly || r.Allow != nil || len(r.Deny) > 0
}
