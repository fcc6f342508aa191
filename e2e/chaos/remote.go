package chaos

import (
	"strings"
	"time"

	"sluice/e2e/login/oauthserver"
)

// Fault is what a call asks its remote server to do wrong.
type Fault string

// The faults. An answer with an error status quotes the request's token, as careless servers' do.
const (
	DropUnread    Fault = "connections dropped before the call ran"
	DropAfter     Fault = "connections dropped after the call ran"
	DropStream    Fault = "streams dropped for good"
	DropResumable Fault = "streams dropped and resumed" // only in the legacy era
	Throttle      Fault = "refusals with status 429"
	BadGateway    Fault = "answers with status 502 after the call ran"
)

var allFaults = []Fault{DropUnread, DropAfter, DropStream, DropResumable, Throttle, BadGateway}

// tokenLifetime is short, so that refreshes meet every disturbance.
const tokenLifetime = 3 * time.Second

// Account is what the authorization server of one upstream saw.
type Account struct {
	Upstream string
	Span     // from before the login until the end of the run
	oauthserver.Counts
	Expiries int // how often the run ended its tokens early
}

// Search notes a leak if a text that Sluice wrote holds a token, a code or a client's secret.
func (l *Ledger) Search(where, text string) {
	if holdsCredential(text) {
		l.Leaks = append(l.Leaks, where)
	}
}

func holdsCredential(text string) bool { return strings.Contains(text, oauthserver.CredentialPrefix) }

func (a Account) check(v *violations) {
	if a.Visits != 1 || a.Logins != 1 || a.Reuses > 0 || a.Revocations > 0 {
		v.add(OneLogin, "the authorization server of %s counted %+v", a.Upstream, a.Counts)
	}
	// A token may be replaced in the last tenth of its life.
	if most := a.Expiries + int(a.To.Sub(a.From)/(tokenLifetime*9/10)); a.Refreshes > most {
		v.add(OneRefresh, "%s was refreshed %d times, though at most %d tokens ended", a.Upstream, a.Refreshes, most)
	}
}

func (c *Call) checkCredentials(v *violations) {
	if c.saysLogIn() {
		v.add(OneLogin, "%v got %s", c, c.Reply)
	}
	if holdsCredential(c.Reply) {
		v.add(NoLeak, "%v got %s", c, c.Reply)
	}
}

// FaultsFelt counts the calls that ended as their faults should make them end.
func (l *Ledger) FaultsFelt() map[Fault]int {
	counts := map[Fault]int{}
	for _, c := range l.Calls {
		if c.Fault != "" && c.toldOfFault() {
			counts[c.Fault]++
		}
	}
	return counts
}

// toldOfFault reports whether the client learnt all that Sluice can know after the call's fault.
func (c *Call) toldOfFault() bool {
	switch c.Fault {
	case DropResumable:
		return c.OK
	case Throttle:
		return c.says("HTTP 429") && c.saysNotSent()
	case BadGateway:
		return c.says("HTTP 502") && c.saysUnknown()
	}
	return c.saysDropped() && c.saysUnknown()
}
