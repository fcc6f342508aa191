package chaos

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"
)

const (
	frozenUnknown = "the daemon does not answer, and the outcome is unknown"
	frozenNotSent = "the request was not sent: the daemon does not answer, and nothing was done"
	cutOff        = "the daemon went away before it answered, so the outcome is unknown"
	serverLost    = "the server exited before it replied; the outcome is unknown"
	starved       = "the daemon is out of file descriptors, so nothing was done"
	idleClosed    = "no reply: http: server closed idle connection"
)

func seconds(from, to int64) Span { return Span{time.Unix(from, 0), time.Unix(to, 0)} }

// story is a ledger of one call, which lasts from second 102 to 108. A disturbance lasts from 100 to 110.
type story struct {
	kind      Kind
	transport string
	reply     string // of a failure; the call succeeds if it is empty
	ran       bool
	audited   string // the outcome in its audit line, if it has one
	change    func(l *Ledger, c *Call)
	want      string // the invariant that is broken, if any
}

func (s story) ledger() *Ledger {
	token := Token("a", "1")
	c := &Call{
		Token: token, Upstream: "u", Tool: "echo", Transport: s.transport, Expected: Success, Requests: 1,
		Span: seconds(102, 108), Answered: s.reply != idleClosed, OK: s.reply == "", Reply: s.reply,
	}
	if c.OK {
		c.Reply = token
	}
	l := &Ledger{Calls: []*Call{c}, Disturbances: []Disturbance{{Kind: s.kind, Span: seconds(100, 110), Frozen: seconds(101, 109)}}}
	if s.ran {
		l.Receipts = []Receipt{{token, 1, 1, true}}
	}
	if s.audited != "" {
		l.Audit = []AuditLine{{Agent: "a", Tool: "echo", Outcome: s.audited}}
	}
	if s.change != nil {
		s.change(l, c)
	}
	return l
}

func checkStories(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		if got := brokenInvariants(s.ledger()); !slices.Equal(got, slices.DeleteFunc([]string{s.want}, func(w string) bool { return w == "" })) {
			t.Errorf("%s: broke %q, want %q", name, got, s.want)
		}
	}
}

func early(_ *Ledger, c *Call)      { c.Span = seconds(99, 108) }
func afterwards(_ *Ledger, c *Call) { c.Span = seconds(120, 121) }
func unreliable(_ *Ledger, c *Call) { c.Expected = Anything }

func crashIn(session string) func(*Ledger, *Call) {
	return func(l *Ledger, c *Call) {
		crash := &Call{Token: Token(session, "2"), Upstream: "u", Tool: "crash", Requests: 1, Span: c.Span, Answered: true, Reply: serverLost}
		c.Expected, l.Calls = Anything, append(l.Calls, crash)
		l.Receipts = append(l.Receipts, Receipt{crash.Token, 2, 2, true})
		l.Audit = append(l.Audit, AuditLine{Agent: session, Tool: "crash", Outcome: "upstream_error"})
	}
}

func TestCheckHoldsErrorsToWhatServersReceived(t *testing.T) {
	checkStories(t, map[string]story{
		"not sent, truly":                     {kind: LongFreeze, reply: frozenNotSent},
		"not sent, but ran":                   {kind: LongFreeze, reply: frozenNotSent, ran: true, audited: "success", want: NotSentNeverRan},
		"refused, but ran":                    {kind: Shortage, reply: starved, ran: true, audited: "success", want: NotSentNeverRan},
		"unknown, and ran":                    {kind: LongFreeze, reply: frozenUnknown, ran: true, audited: "cancelled"},
		"unknown, made before the freeze":     {kind: LongFreeze, reply: frozenUnknown, change: early},
		"unknown, made during the freeze":     {kind: LongFreeze, reply: frozenUnknown, want: UnknownWasSent},
		"unknown, given up on before a kill":  {kind: Kill, transport: "stdio", reply: frozenUnknown, want: UnknownWasSent},
		"unknown, a connect's line at a kill": {kind: Kill, transport: "stdio", reply: cutOff},
		"unknown, a command at a kill":        {kind: Kill, transport: "unix", reply: cutOff, want: UnknownWasSent},
		"unknown, with no crash":              {reply: serverLost, audited: "upstream_error", change: unreliable, want: UnknownWasSent},
		"unknown, at its server's crash":      {reply: serverLost, audited: "upstream_error", change: crashIn("a")},
		"unknown, at another server's crash":  {reply: serverLost, audited: "upstream_error", change: crashIn("b"), want: UnknownWasSent},
	})
}

func TestCheckAllowsOnlyTheFailuresThatADisturbanceExplains(t *testing.T) {
	checkStories(t, map[string]story{
		"dropped in a burst":           {kind: Burst, reply: cutOff, ran: true, audited: "cancelled", change: unreliable, want: NeverDropped},
		"a large result refused":       {kind: Burst, reply: "dropped", ran: true, audited: "upstream_error", change: func(_ *Ledger, c *Call) { c.Size = 9 }, want: NeverDropped},
		"a large result cut short":     {kind: Burst, ran: true, audited: "success", change: func(_ *Ledger, c *Call) { c.Size, c.Received = 9, 8 }, want: OwnAnswer},
		"a session ended":              {ran: true, audited: "success", change: func(l *Ledger, _ *Call) { l.Ended = []string{"ended"} }, want: NeverDropped},
		"given up in a short freeze":   {kind: ShortFreeze, reply: frozenNotSent, audited: "cancelled", want: NeverDropped},
		"given up after a freeze":      {kind: LongFreeze, reply: frozenNotSent, audited: "cancelled", change: afterwards, want: NeverDropped},
		"refused in a shortage":        {kind: Shortage, reply: starved},
		"misinformed in a shortage":    {kind: Shortage, reply: "a sandbox", audited: "upstream_error", want: RightOutcome},
		"refused after a shortage":     {kind: Shortage, reply: starved, audited: "upstream_error", change: afterwards, want: RightOutcome},
		"refused in a restart":         {kind: Restart, reply: "shutting down", audited: "shutdown", change: unreliable, want: QuietRestart},
		"an idle connection closed":    {kind: Restart, transport: "http", reply: idleClosed},
		"a busy connection closed":     {kind: Restart, transport: "http", reply: idleClosed, ran: true, audited: "success", want: QuietRestart},
		"a connect ended by a restart": {kind: Restart, transport: "stdio", reply: idleClosed, want: QuietRestart},
		"a handshake refused in a restart": {kind: Restart, ran: true, audited: "success", want: QuietRestart, change: func(l *Ledger, c *Call) {
			l.Messages = []*Call{{Tool: "initialize", Expected: Success, Span: c.Span, Answered: true, Reply: "no"}}
		}},
	})
}

func TestCheckHoldsTheAuditToWhatHappened(t *testing.T) {
	digests := func(got, written string) func(*Ledger, *Call) {
		return func(l *Ledger, c *Call) { c.Digest, l.Audit[0].Digest = got, written }
	}
	left := func(l *Ledger, _ *Call) {
		l.Audit = append(l.Audit, AuditLine{Agent: "a", Tool: "echo", Outcome: "shutdown", ErrorClass: "not_sent"})
	}
	checkStories(t, map[string]story{
		"its own result":              {ran: true, audited: "success", change: digests("1", "1")},
		"another result":              {ran: true, audited: "success", change: digests("1", "2"), want: AuditTrue},
		"a success that never ran":    {kind: LongFreeze, reply: frozenNotSent, audited: "success", want: AuditTrue},
		"a timeout as a cancellation": {reply: "call_timeout_seconds", ran: true, audited: "cancelled", change: unreliable, want: AuditTrue},
		"left for the next daemon":    {kind: Restart, ran: true, audited: "success", change: left},
		"left with no restart":        {ran: true, audited: "success", change: left, want: Audited},
		"lost with a killed daemon":   {kind: Kill, reply: cutOff, ran: true},
		"answered before the kill":    {kind: Kill, ran: true, want: Audited},
		"lost in a freeze":            {kind: LongFreeze, reply: frozenUnknown, ran: true, want: Audited},
	})
}

func TestCheckFindsAnotherCallersToken(t *testing.T) {
	got := func(secret string) func(*Ledger, *Call) {
		return func(_ *Ledger, c *Call) { c.Secret, c.Reply = Secret("a"), c.Reply+secret }
	}
	checkStories(t, map[string]story{
		"its own":          {kind: Shortage, ran: true, audited: "success", change: got(Secret("a"))},
		"the starter's":    {kind: Shortage, ran: true, audited: "success", change: got(starterSecret), want: OwnSecret},
		"none":             {kind: Restart, transport: "http", ran: true, audited: "success", change: got(""), want: OwnSecret},
		"none at a kill":   {kind: Kill, transport: "http", ran: true, audited: "success", change: got("")},
		"another's, there": {kind: Kill, transport: "http", ran: true, audited: "success", change: got(Secret("b")), want: OwnSecret},
	})
	// A bridge's caller is meant to get the starter's token.
	bridged := func(secret string) func(*Ledger, *Call) {
		return func(l *Ledger, c *Call) { got(secret)(l, c); c.Secret = starterSecret }
	}
	checkStories(t, map[string]story{
		"its own, by the socket at a kill": {kind: Kill, transport: "file_bridge", ran: true, audited: "success", change: bridged(Secret("a"))},
		"its own, at a restart":            {kind: Restart, transport: "file_bridge", ran: true, audited: "success", change: bridged(Secret("a")), want: OwnSecret},
		"another's, at a kill":             {kind: Kill, transport: "file_bridge", ran: true, audited: "success", change: bridged(Secret("b")), want: OwnSecret},
	})
}

func TestOnlyADisturbanceThatACallFeltIsCounted(t *testing.T) {
	for kind, felt := range map[Kind]story{
		Burst:       {change: func(_ *Ledger, c *Call) { c.Size = 1 }},
		ShortFreeze: {change: func(_ *Ledger, c *Call) { c.Span = seconds(102, 110) }},
		LongFreeze:  {reply: frozenNotSent},
		Kill:        {reply: frozenNotSent},
		Shortage:    {reply: starved},
		Restart:     {},
		Expiry:      {change: func(l *Ledger, c *Call) { c.Remote, l.Disturbances[0].Unauthorized = true, 1 }},
		TokenOutage: {reply: noToken},
		Outage:      {reply: unreachable},
		Forgetting:  {change: remotely("", http.StatusNotFound)},
	} {
		felt.kind = kind
		if got := felt.ledger().Felt(); !maps.Equal(got, map[Kind]int{kind: 1}) {
			t.Errorf("%s: counted %v", kind, got)
		}
		if got := (story{kind: kind, reply: "another error"}).ledger().Felt(); len(got) > 0 {
			t.Errorf("%s that no call felt: counted %v", kind, got)
		}
	}
}
