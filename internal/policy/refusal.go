package policy

import "fmt"

// Field is the profile field behind a refusal.
type Field string

// The fields that can refuse a tool.
const (
	FieldDeny     Field = "deny_tools"
	FieldAllow    Field = "allow_tools"
	FieldReadOnly Field = "read_only"
	FieldRules    Field = "rules"
)

// Refusal is the error for a call that may not be made. It holds nothing from the call's arguments.
type Refusal struct {
	Tool  string
	Field Field
	// Number is that of the entry of `rules` that refused, from 1, or zero.
	Number int
	// Reason is the `reason` of a rule that denies.
	Reason string
	// Unclear says which argument the rule could not judge, and why, if that is the cause.
	Unclear string
	// Word is the mutation word that FieldReadOnly found. It is empty when the
	// tool was refused for its listing instead.
	Word string
	// Destructive is set if the listing says so, and not only that the tool writes.
	Destructive bool
}

func (r *Refusal) Error() string {
	// The name comes from a client, so it is quoted and cut.
	return fmt.Sprintf("tool %.200q is refused by policy: %s", r.Tool, r.cause())
}

func (r *Refusal) cause() string {
	var cause string
	fix := "add its exact name to read_only_except"
	switch {
	case r.Unclear != "" && r.Reason != "":
		return fmt.Sprintf("rule %d (%s) cannot judge the call, as %s", r.Number, r.Reason, r.Unclear)
	case r.Unclear != "":
		return fmt.Sprintf("rule %d cannot judge the call, as %s", r.Number, r.Unclear)
	case r.Reason != "":
		return fmt.Sprintf("rule %d denies the call: %s", r.Number, r.Reason)
	case r.Field == FieldRules:
		cause, fix = fmt.Sprintf("rule %d denies the call", r.Number), "change `rules`"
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
	return fmt.Sprintf("%s; to allow it, %s in the profile", cause, fix)
}
