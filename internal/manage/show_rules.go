package manage

import "sluice/internal/policy"

// ShownRule is one entry of `rules`.
type ShownRule struct {
	// Number is the one by which refusals and the audit log know it.
	Number     int                       `json:"number,omitzero"`
	Agents     []string                  `json:"agents,omitzero"`
	Transports []string                  `json:"transports,omitzero"`
	Tools      []string                  `json:"tools,omitzero"`
	Writes     *bool                     `json:"writes,omitzero"`
	Arguments  map[string]ShownCondition `json:"arguments,omitempty"`
	Action     string                    `json:"action"`
	Reason     string                    `json:"reason,omitzero"`
}

// ShownCondition is what a rule asks of one argument.
type ShownCondition struct {
	Matches *string  `json:"matches,omitzero"`
	Under   []string `json:"under,omitzero"`
}

func showRules(rules []policy.Rule) (shown []ShownRule) {
	for i, r := range rules {
		s := ShownRule{
			Number: i + 1, Agents: r.Agents, Transports: r.Transports, Writes: r.Writes,
			Arguments: map[string]ShownCondition{}, Action: r.Action.String(), Reason: r.Reason,
		}
		for _, glob := range r.Tools {
			s.Tools = append(s.Tools, glob.Text)
		}
		for _, c := range r.Arguments {
			condition := ShownCondition{Under: c.Under}
			if c.Matches != nil {
				condition.Matches = new(c.Matches.String())
			}
			s.Arguments[c.Argument.Name] = condition
		}
		shown = append(shown, s)
	}
	return shown
}
