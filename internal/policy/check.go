package policy

import (
	"fmt"
	"slices"
)

// Hints is what a tool's listing says of it. A field is true only when the
// annotation is present and true: the specification's defaults do not count.
type Hints struct{ ReadOnly, Destructive bool }

// Rule is the profile field behind a refusal.
type Rule string

// The rules that can refuse a tool.
const (
	RuleDeny     Rule = "deny_tools"
	RuleAllow    Rule = "allow_tools"
	RuleReadOnly Rule = "read_only"
)

// Refusal is the error for a tool that may not be called.
type Refusal struct {
	Tool string
	Rule Rule
	// Word is the mutation word that RuleReadOnly found. It is empty when the
	// tool was refused for its listing instead.
	Word string
}

func (r *Refusal) Error() string {
	var cause string
	fix := "add its exact name to read_only_except"
	switch {
	case r.Rule == RuleDeny:
		cause, fix = "it is in deny_tools", "remove it from deny_tools"
	case r.Rule == RuleAllow:
		cause, fix = "it is not in allow_tools", "add its exact name to allow_tools"
	case r.Word != "":
		cause = fmt.Sprintf("the upstream is read_only and the name has the mutation word %q", r.Word)
	default:
		cause = "the upstream is read_only and the server marks the tool destructive (destructiveHint)"
	}
	// The name comes from a client, so it is quoted and cut.
	return fmt.Sprintf("tool %.200q is refused by policy: %s; to allow it, %s in the profile", r.Tool, cause, fix)
}

// CheckName applies the rules that need no listing, so that a refusal starts
// no server. Its error is a *Refusal.
func (r Rules) CheckName(tool string) error {
	return r.Check(tool, Hints{})
}

// Check applies every rule. Hints can only tighten the result. Its error is a *Refusal.
func (r Rules) Check(tool string, h Hints) error {
	if slices.Contains(r.Deny, tool) {
		return &Refusal{Tool: tool, Rule: RuleDeny}
	}
	if r.Allow != nil && !slices.Contains(r.Allow, tool) {
		return &Refusal{Tool: tool, Rule: RuleAllow}
	}
	if !r.ReadOnly || slices.Contains(r.ReadOnlyExcept, tool) {
		return nil
	}
	if word, ok := Mutates(tool); ok || h.Destructive && !h.ReadOnly {
		return &Refusal{Tool: tool, Rule: RuleReadOnly, Word: word}
	}
	return nil
}
