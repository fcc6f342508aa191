package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Hints is what a tool's listing says of it. A field is true only when the
// annotation is present: the specification's defaults do not count.
type Hints struct {
	ReadOnly, Destructive bool
	// Writes is set by readOnlyHint: false.
	Writes bool
}

// Call is everything that a decision may depend on, apart from the file system.
type Call struct {
	// Agent is the caller's label, and Transport its front, as the audit log names them.
	Agent, Transport string
	Upstream, Tool   string
	// Hints are zero until the tool's listing is known, which Listed says.
	Hints  Hints
	Listed bool
	// Listing is set when the question is whether to list the tool. The answer
	// is then Deny only if no arguments could get a call through.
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
	// Provisional means that the answer depends on hints that are not known yet. The
	// action is then Allow, but the call must be decided again, with Listed, before it is sent.
	Provisional bool

	matched *Rule
	refusal *Refusal
}

// Why says in words what led to the decision. It quotes neither the arguments
// nor a rule's patterns and directories, as a sandbox may be told.
func (d Decision) Why() string {
	switch {
	case d.Provisional:
		return "it depends on whether the tool writes, which only the server's list can tell"
	case d.matched == nil && d.refusal != nil:
		return d.refusal.cause()
	case d.matched == nil:
		return "no rule matches"
	}
	rule, by := d.matched, []string(nil)
	add := func(set bool, name string) {
		if set {
			by = append(by, name)
		}
	}
	add(rule.Agents != nil, "agents")
	add(rule.Transports != nil, "transports")
	add(rule.Tools != nil, "tools")
	add(rule.Writes != nil, "writes")
	for _, condition := range rule.Arguments {
		by = append(by, fmt.Sprintf("argument %q", condition.Argument.Name))
	}
	if by == nil {
		return fmt.Sprintf("rule %d has no conditions, and no earlier rule matches", d.Rule)
	}
	return fmt.Sprintf("rule %d is the first that matches, by %s", d.Rule, strings.Join(by, ", "))
}

// Decide says what is to happen to a call. With Deny, the error is a *Refusal.
func (r Rules) Decide(c Call) (Decision, error) {
	if refusal := r.checkFields(&c); refusal != nil {
		return Decision{Action: Deny, refusal: refusal}, refusal
	}
	if len(r.List) == 0 {
		return Decision{}, nil
	}
	d := r.firstMatch(&c, hostDisk{})
	if d.refusal != nil {
		return d, d.refusal
	}
	return d, nil
}

// checkFields applies the fields that come before `rules`, which no rule can loosen.
func (r Rules) checkFields(c *Call) *Refusal {
	switch {
	case slices.Contains(r.Deny, c.Tool):
		return &Refusal{Tool: c.Tool, Field: FieldDeny}
	case r.Allow != nil && !slices.Contains(r.Allow, c.Tool):
		return &Refusal{Tool: c.Tool, Field: FieldAllow}
	case !r.ReadOnly:
		return nil
	}
	if writes, _ := r.writes(c); !writes {
		return nil
	}
	word, _ := Mutates(c.Tool)
	return &Refusal{Tool: c.Tool, Field: FieldReadOnly, Word: word, Destructive: c.Hints.Destructive && !c.Hints.ReadOnly}
}

// writes reports whether read_only would refuse the tool, and whether its listing can no longer change that.
func (r Rules) writes(c *Call) (writes, certain bool) {
	if slices.Contains(r.ReadOnlyExcept, c.Tool) {
		return false, true
	}
	_, writes = Mutates(c.Tool)
	writes = writes || c.Hints.Writes || c.Hints.Destructive && !c.Hints.ReadOnly
	return writes, writes || c.Listed
}

func (r Rules) firstMatch(c *Call, files disk) Decision {
	args := arguments{text: c.Arguments, files: files}
	var writes, certain, checked bool
	for i := range r.List {
		rule := &r.List[i]
		if !rule.covers(c) {
			continue
		}
		if rule.Writes != nil && !checked {
			writes, certain = r.writes(c)
			checked = true
		}
		if rule.Writes != nil && certain && writes != *rule.Writes {
			continue
		}
		matches, unclear := rule.Action != Deny || rule.Arguments == nil, error(nil) // a list assumes the luckiest arguments
		if !c.Listing {
			matches, unclear = args.satisfy(rule)
		}
		switch {
		case !matches && unclear == nil:
		case rule.Writes != nil && !certain:
			return Decision{Provisional: true}
		default:
			return decision(c.Tool, i+1, rule, unclear)
		}
	}
	return Decision{}
}

// decision is that of a rule which matches, or which cannot tell whether it does.
func decision(tool string, number int, rule *Rule, unclear error) Decision {
	if rule.Action != Deny && unclear == nil {
		return Decision{Action: rule.Action, Rule: number, Reason: rule.Reason, matched: rule}
	}
	d := Decision{Action: Deny, Rule: number, refusal: &Refusal{Tool: tool, Field: FieldRules, Number: number}}
	if rule.Action == Deny {
		d.Reason, d.refusal.Reason = rule.Reason, rule.Reason
	}
	if unclear != nil {
		d.refusal.Unclear = unclear.Error()
	} else {
		d.matched = rule
	}
	return d
}
