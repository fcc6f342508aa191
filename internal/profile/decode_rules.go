package profile

import "sluice/internal/policy"

// rules decodes the `rules` of the defaults, and then the entry's own.
func (e entry) rules() []policy.Rule {
	for _, level := range []value{e.defaults, e.own} {
		if v := level.field("rules"); v.set() {
			v.fail("rules are not supported yet")
		}
	}
	return nil
}
