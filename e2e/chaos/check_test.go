package chaos

import (
	"slices"
	"testing"
)

func brokenInvariants(l *Ledger) []string {
	var invariants []string
	for _, v := range l.Check() {
		invariants = append(invariants, v.Invariant)
	}
	return slices.Compact(slices.Sorted(slices.Values(invariants)))
}

func TestCheckFindsEachBreach(t *testing.T) {
	a1, a2, a3, b1, b2 := Token("a", "1"), Token("a", "2"), Token("a", "3"), Token("b", "1"), Token("b", "2")
	valid := func() *Ledger {
		return &Ledger{
			Calls: []*Call{
				{Token: a1, Tool: "remember", Expected: Success, Requests: 1, Answered: true, OK: true, Reply: a1, Progress: []string{a1}},
				{Token: a2, Tool: "recall", Expected: Success, Requests: 1, Answered: true, OK: true, Reply: a1},
				{Token: a3, Tool: "sleep", Expected: Success, Requests: 1, Dropped: true},
				{Token: b1, Tool: "remember", Expected: Success, Requests: 1, Answered: true, OK: true, Reply: b1},
				{Token: b2, Tool: "env", Expected: Refusal, Requests: 1, Answered: true},
			},
			Receipts: []Receipt{{a1, 1, 1, true}, {a2, 1, 1, true}, {b1, 2, 1, true}},
			Audit: []AuditLine{
				{Agent: "a", Tool: "remember", Outcome: "success"}, {Agent: "a", Tool: "recall", Outcome: "success"}, {Agent: "b", Tool: "remember", Outcome: "success"}, {Agent: "b", Tool: "env", Outcome: "policy_denied"},
			},
		}
	}
	if got := valid().Check(); len(got) > 0 {
		t.Fatalf("a valid ledger: %v", got)
	}
	for name, test := range map[string]struct {
		tamper func(l *Ledger)
		want   string
	}{
		"no answer":              {func(l *Ledger) { l.Calls[2].Dropped = false }, OneAnswer},
		"a second answer":        {func(l *Ledger) { l.Strays = []string{"{}"} }, OneAnswer},
		"another's answer":       {func(l *Ledger) { l.Calls[0].Reply = b1 }, OwnAnswer},
		"another's error":        {func(l *Ledger) { l.Calls[4].Reply = "failed: " + a1 }, OwnAnswer},
		"an empty answer":        {func(l *Ledger) { l.Calls[0].Reply = "" }, OwnAnswer},
		"another's progress":     {func(l *Ledger) { l.Calls[0].Progress = []string{a2} }, OwnAnswer},
		"a needless failure":     {func(l *Ledger) { l.Calls[0].OK, l.Audit[0].Outcome = false, "upstream_error" }, RightOutcome},
		"an unexpected success":  {func(l *Ledger) { l.Calls[0].Expected = Failure }, RightOutcome},
		"an invented success":    {func(l *Ledger) { l.Receipts = l.Receipts[1:] }, RightOutcome},
		"a forbidden call sent":  {func(l *Ledger) { l.Receipts = append(l.Receipts, Receipt{b2, 2, 1, true}) }, DeniedNeverSent},
		"a retry":                {func(l *Ledger) { l.Receipts = append(l.Receipts, Receipt{a1, 3, 1, true}) }, RunsOnce},
		"one worker for two":     {func(l *Ledger) { l.Receipts[2].PID = 1 }, PrivateState},
		"another's state":        {func(l *Ledger) { l.Calls[1].Reply = b1 }, PrivateState},
		"a missing line":         {func(l *Ledger) { l.Audit = l.Audit[:3] }, Audited},
		"a second line":          {func(l *Ledger) { l.Audit = append(l.Audit, l.Audit[0]) }, Audited},
		"a line for nobody":      {func(l *Ledger) { l.Audit = append(l.Audit, AuditLine{Agent: "c", Tool: "echo", Outcome: "success"}) }, Audited},
		"a wrong outcome":        {func(l *Ledger) { l.Audit[0].Outcome = "timeout" }, AuditTrue},
		"a dropped call omitted": {func(l *Ledger) { l.Receipts = append(l.Receipts, Receipt{a3, 1, 1, true}) }, Audited},
	} {
		l := valid()
		test.tamper(l)
		if got := brokenInvariants(l); !slices.Equal(got, []string{test.want}) {
			t.Errorf("%s: broke %q, want only %q", name, got, test.want)
		}
	}
}
