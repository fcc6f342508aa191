package main

import "fmt"

const (
	caseRules    = "Small call under rules"
	withoutRules = "No rules"
	withRules    = "100 rules"
)

type rule struct {
	Agents     []string             `json:"agents,omitempty"`
	Transports []string             `json:"transports,omitempty"`
	Tools      []string             `json:"tools,omitempty"`
	Writes     bool                 `json:"writes,omitzero"`
	Arguments  map[string]condition `json:"arguments,omitempty"`
	Action     string               `json:"action"`
}

type condition struct {
	Matches string   `json:"matches,omitzero"`
	Under   []string `json:"under,omitempty"`
}

// manyRules returns 100 rules that a small call passes, so that each is tried. A fifth of them search its argument.
func manyRules() (rules []rule) {
	for i := range 20 {
		rules = append(rules,
			rule{Agents: []string{fmt.Sprint("agent", i)}, Writes: true, Action: "deny"},
			rule{Tools: []string{fmt.Sprint("send_", i, "_*"), fmt.Sprint("*_delete_", i)}, Action: "ask"},
			rule{Transports: []string{"file_bridge"}, Tools: []string{"*"}, Action: "ask_host"},
			rule{Tools: []string{"write_*"}, Arguments: map[string]condition{"path": {Under: []string{"~/src"}}}, Action: "allow"},
			rule{Tools: []string{"echo"}, Arguments: map[string]condition{"text": {Matches: fmt.Sprintf(`(?i)\b(drop|truncate)\s+t%d\b`, i)}}, Action: "deny"})
	}
	return rules
}

func measureRules(bm *benchmark, sv server) error {
	guarded := sluice(withRules, overHTTP, private)
	setUp := guarded.setUp
	guarded.setUp = func(b *testbed, servers []server) (deployment, error) {
		sv := servers[0]
		sv.rules = manyRules()
		return setUp(b, []server{sv})
	}
	return compareSmallCalls(bm, caseRules, sv, []topology{sluice(withoutRules, overHTTP, private), guarded})
}
