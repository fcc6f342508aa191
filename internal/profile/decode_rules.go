package profile

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/internal/policy"
	"sluice/internal/textedit"
)

// maxReasonBytes bounds a rule's `reason`, which is part of each refusal.
const maxReasonBytes = 500

// rules returns the rules of the defaults, and then the entry's own.
func (e entry) rules() []policy.Rule {
	var rules []policy.Rule
	for _, level := range []value{e.defaults, e.own} {
		list := level.field("rules")
		if list.set() && list.Kind != textedit.Array {
			list.fail("must be a list of rules, such as [{tools: [x], action: deny}]; in TOML, start each with [[%s]]", list.path)
			rules = append(rules, policy.Rule{Action: policy.Deny})
			continue
		}
		for _, item := range list.list() {
			rules = append(rules, decodeRule(item))
		}
	}
	return rules
}

// decodeRule returns a rule that denies everything in place of a faulty one.
func decodeRule(v value) policy.Rule {
	if v.Kind != textedit.Object {
		v.fail("each rule is a mapping, such as {tools: [x], action: deny}")
		return policy.Rule{Action: policy.Deny}
	}
	problems := v.d.blamed
	v.onlyWithValues("agents", "transports", "tools", "writes", "arguments", "action", "reason")
	rule := policy.Rule{
		Agents:     eachOf(v.field("agents"), agentLabel),
		Transports: eachOf(v.field("transports"), func(item value) string { return item.choice("http", "stdio", "unix", "file_bridge") }),
		Tools:      eachOf(v.field("tools"), toolGlob),
		Arguments:  conditions(v.field("arguments")),
		Reason:     ruleReason(v.field("reason")),
	}
	if writes := v.field("writes"); writes.set() {
		rule.Writes = new(writes.flag(false))
	}
	actions := policy.ActionNames()
	rule.Action = policy.Action(slices.Index(actions, v.field("action").choice(actions...)))
	if action := v.field("action"); v.d.blamed == problems && (!action.set() || action.Text == "") {
		v.fail("a rule needs an `action`, one of %s", strings.Join(actions, ", "))
	}
	if v.d.blamed > problems {
		return policy.Rule{Action: policy.Deny}
	}
	return rule
}

// onlyWithValues is only for a mapping in which a field without a value must not count
// as absent, since a rule that loses a condition matches more than was meant.
func (v value) onlyWithValues(names ...string) {
	v.only(names...)
	for _, f := range v.Fields() {
		if !f.Value.Present() && slices.Contains(names, f.Name) {
			v.d.fail(f.Key.Pos, v.path, "`%s` has no value; give it one, or remove it", f.Name)
		}
	}
}

// eachOf decodes the entries of a condition's list. It returns nil if the list is absent.
func eachOf[T any](list value, decode func(value) T) []T {
	if list.set() && list.Kind == textedit.Array && len(list.Items) == 0 {
		list.fail("is empty, so the rule could never match; add an entry, or remove this field to match everything")
	}
	list.names() // reports entries that are empty or hold invisible characters
	var all []T
	for _, item := range list.list() {
		all = append(all, decode(item))
	}
	return all
}

func agentLabel(v value) string {
	label := v.text()
	if label != "" && !madeOf(label, letters+digits+"._-") {
		v.fail("an agent's label has only letters, digits, dots, underscores and hyphens; leave out `agents` to match every agent")
	}
	return label
}

func toolGlob(v value) policy.Glob {
	glob, err := policy.ParseGlob(v.text())
	if err != nil {
		v.fail("%v", err)
	}
	return glob
}

// notePrefixes lets rules name a tool as `sluice tools` prints it. Otherwise such a rule would silently deny nothing.
func notePrefixes(u *Upstream) {
	for _, rule := range u.Policy.List {
		for i := range rule.Tools {
			glob := &rule.Tools[i]
			if key, _, found := strings.Cut(glob.Text, "__"); found && (key == u.Key || slices.Contains(u.RenamedFrom, key)) {
				glob.Prefix = key + "__"
			}
		}
	}
}

// ruleReason joins the lines of a reason, so that a refusal stays one line.
func ruleReason(v value) string {
	text := strings.Join(strings.Fields(v.text()), " ")
	if len(text) > maxReasonBytes || strings.ContainsFunc(text, unicode.IsControl) {
		v.fail("must be plain text of at most %d bytes", maxReasonBytes)
	}
	return text
}

func conditions(mapping value) []policy.Condition {
	if mapping.set() && mapping.Kind == textedit.Object && len(mapping.Members) == 0 {
		mapping.fail("is empty; name an argument, as in {sql: {matches: drop}}, or remove this field")
	}
	var all []policy.Condition
	for _, f := range mapping.entries() {
		tests := mapping.child(f.Name, f.Value)
		pointer, err := policy.ParsePointer(f.Name)
		if err != nil {
			mapping.d.fail(f.Key.Pos, tests.path, "%v", err)
		}
		if i := strings.IndexFunc(f.Name, invisible); i >= 0 {
			r, _ := utf8.DecodeRuneInString(f.Name[i:])
			mapping.d.fail(f.Key.Pos, mapping.path, "this name holds %s", describeInvisible(r))
		}
		if len(tests.Members) == 0 {
			mapping.d.fail(f.Key.Pos, tests.path, "needs `matches` or `under`, as in {matches: '^main$'} or {under: [~/src]}")
			continue
		}
		tests.onlyWithValues("matches", "under")
		all = append(all, policy.Condition{Argument: pointer, Matches: rulePattern(tests.field("matches")), Under: eachOf(tests.field("under"), ruleDirectory)})
	}
	return all
}

func rulePattern(v value) *policy.Pattern {
	if !v.set() {
		return nil
	}
	text := v.text()
	pattern, err := policy.ParsePattern(text)
	switch fault, isSyntax := errors.AsType[*syntax.Error](err); {
	case v.Kind >= textedit.Array: // already reported
	case isSyntax: // its own message quotes the expression, which may name a secret
		v.fail("is not a regular expression in RE2's syntax, which has no lookaround or backreferences: %s", fault.Code)
	case err != nil:
		v.fail("is not a regular expression in RE2's syntax")
	case text == "":
		v.fail("is empty; write ^ to match any value, or ^$ for an empty one")
	case strings.Contains(text, "\b"):
		v.fail(`holds a backspace, which is what \b means in double quotes; put the expression in single quotes`)
	case strings.HasSuffix(text, "\n"):
		v.fail(`ends with a line break, as a block after | or > does; write |- instead, or \n in single quotes to match one`)
	}
	return pattern
}

func ruleDirectory(v value) string {
	if strings.ContainsAny(v.text(), "*?") || strings.HasPrefix(v.text(), "$") {
		v.fail("wildcards and variables are not expanded here; name a directory such as ~/src, which covers all beneath it")
		return ""
	}
	return v.filePath()
}
