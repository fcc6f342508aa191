package policy

import (
	"fmt"
	"slices"
)

// Hints is what a tool's listing says of it. A field is true only when the
// annotation is present: the specification's defaults do not count.
type Hints struct {
	ReadOnly, Destructive bool
	// Writes is set by readOnlyHint: false.
	Writes bool
}

// Field is the profile field behind a refusal.
type Field string

// The fields that can refuse a tool.
const (
	FieldDeny     Field = "deny_tools"
	FieldAllow    Field = "allow_tools"
	FieldReadOnly Field = "read_only"
)

// Refusal is the error for a tool that may not be called.
type Refusal struct {
	Tool  string
	Field Field
	// Number is that of the entry of `rules` that refused, from 1, or zero.
	Number int
	// Word is the mutation word that FieldReadOnly found. It is empty when the
	// tool was refused for its listing instead.
	Word string
	// Destructive is set if the listing says so, and not only that the tool writes.
	Destructive bool
}

func (r *Refusal) Error() string {
	var cause string
	fix := "add its exact name to read_only_except"
	switch {
	case r.Field == FieldDeny:
		cause, fix = "it is in deny_tools", "remove it from deny_tools"
	case r.Field == FieldAllow:
		cause, fix = "it is not in allow_tools", "add its exact name to allow_tools"
	case r.Word != "":
		cause = fmt.Sprintf("the upstream is read_only and the name has the mutation word %q", r.Word)
	case r.Destructive:
		cause = "the upstream is read_only and the server marks the tool destructive (destructiveHint)"
	default:
		cause = "the upstream is read_only and the server says that the tool writes (readOnlyHint: false)"
	}
	// The name comes from a client, so it is quoted and cut.
	return fmt.Sprintf("tool %.200q is refused by policy: %s; to allow it, %s in the profile", r.Tool, cause, fix)
}

// Call is everything that a decision may depend on.
type Call struct {
	// Agent is the caller's label, and Transport its front, as the audit log names them.
	Agent, Transport string
	Upstream, Tool   string
	// Hints are zero until the tool's listing is known. They can only tighten the decision.
	Hints  Hints
	Listed bool
	// Listing is set when the question is whether to list the tool.
	Listing bool
	// Arguments is a JSON object, or absent.
	Arguments []byte
}

// Decision is what is to happen to a call.
type Decision struct {
	Action Action
	// Rule is the number of the entry of `rules` that decided, from 1, or zero.
	Rule   int
	Reason string
}

// Decide says what is to happen to a call. With Deny, the error is a *Refusal.
func (r Rules) Decide(c Call) (Decision, error) {
	if err := r.checkFields(c); err != nil {
		return Decision{Action: Deny}, err
	}
	return Decision{}, nil
}

func (r Rules) checkFields(c Call) error {
	switch {
	case slices.Contains(r.Deny, c.Tool):
		return &Refusal{Tool: c.Tool, Field: FieldDeny}
	case r.Allow != nil && !slices.Contains(r.Allow, c.Tool):
		return &Refusal{Tool: c.Tool, Field: FieldAllow}
	case !r.ReadOnly || slices.Contains(r.ReadOnlyExcept, c.Tool):
		return nil
	}
	destructive := c.Hints.Destructive && !c.Hints.ReadOnly
	if word, ok := Mutates(c.Tool); ok || destructive || c.Hints.Writes {
		return &Refusal{Tool: c.Tool, Field: FieldReadOnly, Word: word, Destructive: destructive}
	}
	return nil
}
