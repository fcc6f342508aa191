package chaos

import (
	"maps"
	"net/http"
	"testing"

	"sluice/e2e/login/oauthserver"
)

const (
	droppedUnknown = "the connection to h was closed before the reply; the outcome is unknown"
	droppedNotRun  = "the connection to h was closed before the reply; the call did not run"
	unreachable    = "cannot reach h; the call did not run"
	noToken        = "cannot refresh the token: h answered HTTP 503; the call did not run"
	throttled      = "h answered HTTP 429; the call did not run"
	failed         = "upstream_error"
	credential     = oauthserver.CredentialPrefix + "1"
)

// remotely makes a story's call a remote one, which its server turned away with those statuses.
func remotely(fault Fault, statuses ...int) func(*Ledger, *Call) {
	return func(l *Ledger, c *Call) {
		if c.Remote, c.Fault = true, fault; fault != "" && fault != DropResumable {
			c.Expected = Failure
		}
		for _, status := range statuses {
			l.Unrun = append(l.Unrun, Unrun{c.Token, status})
		}
	}
}

func both(first, second func(*Ledger, *Call)) func(*Ledger, *Call) {
	return func(l *Ledger, c *Call) {
		first(l, c)
		second(l, c)
	}
}

func TestCheckHoldsRemoteCallsToWhatServersReceived(t *testing.T) {
	denied := func(_ *Ledger, c *Call) { c.Expected = Refusal }
	checkStories(t, map[string]story{
		"dropped unread":                 {reply: droppedUnknown, audited: failed, change: remotely(DropUnread, 0)},
		"dropped unread, and sent again": {reply: droppedUnknown, audited: failed, change: remotely(DropUnread, 0, 0), want: RunsOnce},
		"unknown, but never sent":        {reply: droppedUnknown, audited: failed, change: remotely(DropUnread), want: UnknownWasSent},
		"unknown, but refused":           {reply: droppedUnknown, audited: failed, change: remotely(DropUnread, http.StatusNotFound), want: UnknownWasSent},
		"dropped after it ran":           {reply: droppedUnknown, ran: true, audited: failed, change: remotely(DropAfter)},
		"dropped, with no warning":       {reply: "failed", ran: true, audited: failed, change: remotely(DropAfter), want: RightOutcome},
		"dropped, and audited as well":   {reply: droppedUnknown, ran: true, audited: "success", change: remotely(DropAfter), want: AuditTrue},
		"ran, but said not to have":      {kind: Outage, reply: droppedNotRun, ran: true, audited: failed, change: remotely(""), want: NotSentNeverRan},
		"throttled":                      {reply: throttled, audited: failed, change: remotely(Throttle, http.StatusTooManyRequests)},
		"resumed":                        {ran: true, audited: "success", change: remotely(DropResumable)},
		"not resumed":                    {kind: Expiry, reply: droppedUnknown, ran: true, audited: failed, change: remotely(DropResumable), want: RightOutcome},
		"not resumed in a lost session":  {kind: Forgetting, reply: droppedUnknown, ran: true, audited: failed, change: remotely(DropResumable)},
		"sent to a new session":          {kind: Forgetting, ran: true, audited: "success", change: remotely("", http.StatusNotFound)},
		"failed with its session":        {kind: Forgetting, reply: droppedUnknown, ran: true, audited: failed, change: remotely(""), want: RightOutcome},
		"unreachable in an outage":       {kind: Outage, reply: unreachable, audited: failed, change: remotely("")},
		"unreachable, and not audited":   {kind: Outage, reply: unreachable, change: remotely(""), want: Audited},
		"unreachable after an outage":    {kind: Outage, reply: unreachable, audited: failed, change: both(remotely(""), afterwards), want: RightOutcome},
		"a sandbox in an outage":         {kind: Outage, transport: "file_bridge", reply: "(start_failed)", audited: failed, change: remotely("")},
		"not told why in an outage":      {kind: Outage, transport: "unix", reply: "(start_failed)", audited: failed, change: remotely(""), want: RightOutcome},
		"a local call in an outage":      {kind: Outage, reply: unreachable, audited: failed, want: RightOutcome},
		"unknown at an outage":           {kind: Outage, reply: droppedUnknown, audited: failed, change: remotely("")},
		"no token in its outage":         {kind: TokenOutage, reply: noToken, audited: failed, change: remotely("")},
		"no token at an expiry":          {kind: Expiry, reply: noToken, audited: failed, change: remotely(""), want: RightOutcome},
		"denied":                         {reply: "refused by policy", audited: "policy_denied", change: both(remotely(""), denied)},
		"denied, but sent":               {reply: "refused by policy", audited: "policy_denied", change: both(remotely("", http.StatusNotFound), denied), want: DeniedNeverSent},
	})
}

func TestCheckFindsALostLoginAndALeakedToken(t *testing.T) {
	// In ten seconds three tokens end by themselves, and the run ends one more.
	counted := func(counts oauthserver.Counts) story {
		return story{ran: true, audited: "success", change: func(l *Ledger, _ *Call) { l.Accounts = []Account{{"u", seconds(100, 110), counts, 1}} }}
	}
	searched := func(text string) story {
		return story{ran: true, audited: "success", change: func(l *Ledger, _ *Call) { l.Search("a log", text) }}
	}
	checkStories(t, map[string]story{
		"one login":           counted(oauthserver.Counts{Visits: 1, Logins: 1, Refreshes: 4}),
		"a refresh too many":  counted(oauthserver.Counts{Visits: 1, Logins: 1, Refreshes: 5}).breaking(OneRefresh),
		"a second login":      counted(oauthserver.Counts{Visits: 1, Logins: 2}).breaking(OneLogin),
		"a browser opened":    counted(oauthserver.Counts{Visits: 2, Logins: 1}).breaking(OneLogin),
		"a spent token sent":  counted(oauthserver.Counts{Visits: 1, Logins: 1, Reuses: 1}).breaking(OneLogin),
		"a login revoked":     counted(oauthserver.Counts{Visits: 1, Logins: 1, Revocations: 1}).breaking(OneLogin),
		"told to log in":      {reply: "run `sluice login u`", audited: failed, change: unreliable, want: OneLogin},
		"a clean log":         searched("HTTP 401"),
		"a token in a log":    searched("not valid: " + credential).breaking(NoLeak),
		"a token in an error": {reply: "not valid: " + credential, audited: failed, change: unreliable, want: NoLeak},
	})
}

func (s story) breaking(invariant string) story {
	s.want = invariant
	return s
}

func TestOnlyAFaultThatACallFeltIsCounted(t *testing.T) {
	for fault, reply := range map[Fault]string{
		DropUnread: droppedUnknown, DropAfter: droppedUnknown, DropStream: droppedUnknown, DropResumable: "",
		Throttle: throttled, BadGateway: "HTTP 502; the outcome is unknown",
	} {
		if got := (story{reply: reply, change: remotely(fault)}).ledger().FaultsFelt(); !maps.Equal(got, map[Fault]int{fault: 1}) {
			t.Errorf("%s: counted %v", fault, got)
		}
		if got := (story{reply: unreachable, change: remotely(fault)}).ledger().FaultsFelt(); len(got) > 0 {
			t.Errorf("%s that no call felt: counted %v", fault, got)
		}
	}
}
