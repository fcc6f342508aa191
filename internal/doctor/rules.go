package doctor

import (
	"fmt"
	"slices"

	"sluice/internal/profile"
)

// AddUnmatchedRules warns of each glob in a rule that matches no tool. One from the defaults need match on only
// one upstream, so a glob is not judged unless the tools of every enabled upstream that has it are known.
func (r *Report) AddUnmatchedRules(p *profile.Profile) {
	byKey := map[string]*Upstream{}
	for _, d := range r.Upstreams {
		byKey[d.Name] = d
	}
	mayMatch := map[string]bool{}
	for _, u := range p.Upstreams {
		for _, rule := range u.Policy.List {
			for _, glob := range rule.Tools {
				d := byKey[u.Key]
				if d == nil && !u.Disabled || d != nil && (d.tools == nil || slices.ContainsFunc(d.tools, glob.Match)) {
					mayMatch[glob.Text] = true
				}
			}
		}
	}
	for _, d := range r.Upstreams {
		for i, rule := range p.Upstream(d.Name).Policy.List {
			for _, glob := range rule.Tools {
				if !mayMatch[glob.Text] {
					d.Findings = append(d.Findings, warning(UnknownTool, fmt.Sprintf("%q in rule %d matches no tool", glob.Text, i+1),
						"write the name as `sluice list UPSTREAM` shows it, with no prefix, unless the rule is meant for tools to come"))
				}
			}
		}
	}
}
