package doctor

import (
	"fmt"
	"slices"

	"sluice/internal/policy"
	"sluice/internal/profile"
	"sluice/internal/text/suggest"
	"sluice/internal/tools/tooldoc"
)

// AddUnmatchedRules warns of each glob in a rule that matches no tool, and each argument that none of the rule's
// tools takes. A rule from the defaults need match on only one upstream, so neither is judged unless the tools of
// every enabled upstream that has it are known.
func (r *Report) AddUnmatchedRules(p *profile.Profile) {
	byKey := map[string]*Upstream{}
	for _, d := range r.Upstreams {
		byKey[d.Name] = d
	}
	mayMatch, mayBeTaken := map[string]bool{}, map[ruleArgument]bool{}
	for _, u := range p.Upstreams {
		d := byKey[u.Key]
		if d == nil && u.Disabled {
			continue
		}
		unknown := d == nil || d.tools == nil
		for i, rule := range u.Policy.List {
			for _, glob := range rule.Tools {
				if unknown || len(d.toolsOf(glob)) > 0 {
					mayMatch[glob.Text] = true
				}
			}
			for _, c := range rule.Arguments {
				if unknown || slices.Contains(parameters(d.toolsOf(rule.Tools...)), c.Argument.Parameter()) {
					mayBeTaken[argumentOf(i, rule, c)] = true
				}
			}
		}
	}
	for _, d := range r.Upstreams {
		for i, rule := range p.Upstream(d.Name).Policy.List {
			for _, glob := range rule.Tools {
				if !mayMatch[glob.Text] {
					d.Findings = append(d.Findings, warning(UnknownTool, fmt.Sprintf("%q in rule %d matches no tool", glob.Text, i+1),
						"write the name as `sluice list UPSTREAM` shows it, unless the rule is meant for tools to come"))
				}
			}
			for _, c := range rule.Arguments {
				if tools := d.toolsOf(rule.Tools...); len(tools) > 0 && !mayBeTaken[argumentOf(i, rule, c)] {
					d.Findings = append(d.Findings, unknownArgument(i+1, c.Argument.Parameter(), parameters(tools)))
				}
			}
		}
	}
}

// ruleArgument names an argument of one rule. It is the same in every upstream for a rule from the defaults.
type ruleArgument struct {
	index       int
	tools, name string
}

func argumentOf(index int, rule policy.Rule, c policy.Condition) ruleArgument {
	a := ruleArgument{index: index, name: c.Argument.Name}
	for _, glob := range rule.Tools {
		a.tools += glob.Text + "\n"
	}
	return a
}

// toolsOf returns the tools that match any of the globs or, as in a rule, all of them if there is no glob.
func (d *Upstream) toolsOf(globs ...policy.Glob) []tooldoc.Tool {
	return slices.DeleteFunc(slices.Clone(d.tools), func(t tooldoc.Tool) bool {
		return len(globs) > 0 && !slices.ContainsFunc(globs, func(g policy.Glob) bool { return g.Match(t.Name) })
	})
}

func parameters(tools []tooldoc.Tool) (names []string) {
	for _, t := range tools {
		for _, schema := range append(t.Input().Branches(), t.Input()) {
			for _, property := range schema.Properties() {
				names = append(names, property.Name)
			}
		}
	}
	return names
}

func unknownArgument(rule int, name string, known []string) Finding {
	fix := "take a name from `sluice describe UPSTREAM TOOL`, and write one inside an object as /options/mode"
	if near := suggest.Nearest(name, known); near != "" {
		fix = "write " + tooldoc.Label(near) + " if that was meant"
	}
	return warning(UnknownArgument, fmt.Sprintf("rule %d tests the argument %q, which none of its tools takes", rule, name), fix)
}
