package chaos

import (
	"fmt"
	"slices"
)

// The invariants.
const (
	OneAnswer       = "every call gets exactly one answer"
	OwnAnswer       = "every answer is the call's own"
	RightOutcome    = "every call has the outcome expected of it"
	RunsOnce        = "no call runs twice"
	PrivateState    = "private state never crosses"
	Audited         = "the audit has one line for each call"
	AuditTrue       = "the audit line says what really happened"
	UnknownWasSent  = "no call that was never sent is reported as unknown"
	NotSentNeverRan = "no call that is reported as not sent ever ran"
	NeverDropped    = "a client that reads is never dropped"
	QuietRestart    = "a restart gives no error"
	OwnSecret       = "a server gets its own caller's token"
	DeniedNeverSent = "a denied call never reaches its server"
	OneLogin        = "one login lasts for the whole run"
	OneRefresh      = "one refresh serves every caller"
	NoLeak          = "no credential is in any log, error, cache or report"
)

// Violation is one case in which an invariant did not hold.
type Violation struct{ Invariant, Detail string }

type violations []Violation

func (v *violations) add(invariant, format string, args ...any) {
	*v = append(*v, Violation{invariant, fmt.Sprintf(format, args...)})
}

// Check returns every violation that the ledger shows.
func (l *Ledger) Check() []Violation {
	var v violations
	for _, stray := range l.Strays {
		v.add(OneAnswer, "a client got the extra message %s", stray)
	}
	for _, line := range l.Ended {
		v.add(NeverDropped, "the daemon's log says %s", line)
	}
	for _, m := range l.Messages {
		l.checkFailure(&v, m, 0)
		m.checkCredentials(&v)
	}
	for _, where := range l.Leaks {
		v.add(NoLeak, "there is one in %s", where)
	}
	for _, a := range l.Accounts {
		a.check(&v)
	}
	unrun := l.checkUnrun(&v)
	runs := l.checkReceipts(&v)
	crashes := slices.DeleteFunc(slices.Clone(l.Calls), func(c *Call) bool { return c.Tool != "crash" || runs[c.Token] == 0 })
	for _, c := range l.Calls {
		c.checkAnswer(&v)
		c.checkOutcome(&v, runs[c.Token], unrun[c.Token])
		c.checkCredentials(&v)
		l.checkFailure(&v, c, runs[c.Token])
		l.checkFate(&v, c, runs[c.Token], unrun[c.Token], crashes)
		l.checkSecret(&v, c)
	}
	l.checkAudit(&v, runs)
	return v
}

// IdleCloses counts the HTTP requests that a restart failed by closing their idle connection.
func (l *Ledger) IdleCloses() (count int) {
	for _, c := range slices.Concat(l.Calls, l.Messages) {
		if !c.Dropped && l.metIdleClose(c, 0) {
			count++
		}
	}
	return count
}

// checkReceipts returns how often each call ran.
func (l *Ledger) checkReceipts(v *violations) map[string]int {
	runs := map[string]int{}
	owners := map[[2]int]string{}
	for _, r := range l.Receipts {
		if runs[r.Token]++; runs[r.Token] > 1 {
			v.add(RunsOnce, "%s reached a server again, in process %d", r.Token, r.PID)
		}
		process, session := [2]int{r.PID, r.Start}, sessionOf(r.Token)
		if owner, known := owners[process]; !known {
			owners[process] = session
		} else if r.Private && owner != session {
			v.add(PrivateState, "%s reached process %d, which belongs to %s", r.Token, r.PID, owner)
		}
	}
	return runs
}

// checkUnrun returns, for each call, the statuses with which a remote server turned it away.
func (l *Ledger) checkUnrun(v *violations) map[string][]int {
	statuses := map[string][]int{}
	for _, u := range l.Unrun {
		// Sluice cannot know that such a call did not run, so the second sending might have been a second run.
		if slices.Contains(statuses[u.Token], 0) {
			v.add(RunsOnce, "%s was sent again after its connection had dropped", u.Token)
		}
		statuses[u.Token] = append(statuses[u.Token], u.Status)
	}
	return statuses
}

func (c *Call) String() string {
	return fmt.Sprintf("%s (%s of %s, %v)", c.Token, c.Tool, c.Upstream, c.Span)
}

func (c *Call) checkAnswer(v *violations) {
	if c.OK && c.Received != c.Size {
		v.add(OwnAnswer, "%v asked for %d bytes, and got %d", c, c.Size, c.Received)
	}
	tokens := Tokens(c.Reply)
	if c.Tool == "recall" {
		// The tool recall returns the token of the last call of remember.
		if slices.ContainsFunc(tokens, func(token string) bool { return sessionOf(token) != sessionOf(c.Token) }) {
			v.add(PrivateState, "%v recalled %s", c, tokens)
		}
		return
	}
	// Only these tools succeed without repeating their token.
	lacksToken := c.OK && !slices.Contains([]string{"stdout", "env", "big"}, c.Tool) && len(tokens) == 0
	if lacksToken || slices.ContainsFunc(append(tokens, c.Progress...), func(token string) bool { return token != c.Token }) {
		v.add(OwnAnswer, "%v got %s, after the progress %q", c, c.Reply, c.Progress)
	}
}

func (c *Call) checkOutcome(v *violations, runs int, unrun []int) {
	switch {
	case c.OK && runs == 0:
		v.add(RightOutcome, "%v succeeded, but reached no server", c)
	case c.Expected == Refusal && runs+len(unrun) > 0:
		v.add(DeniedNeverSent, "%v is forbidden, but reached a server", c)
	case c.Expected == Failure && c.OK:
		v.add(RightOutcome, "%v got %s", c, c.Reply)
	}
}

// checkFailure finds the failures that nothing accounts for, and names the invariant that each breaks.
func (l *Ledger) checkFailure(v *violations, c *Call, runs int) {
	if c.OK || c.Dropped || l.mayFail(c, runs) || l.remoteMayFail(c) || c.Fault != "" && c.toldOfFault() {
		return
	}
	cutOff := !c.Answered || c.saysCutOff() || c.saysFrozen()
	switch {
	case !cutOff && c.Expected != Success && c.Fault == "" && !c.says("shutting down"):
	case l.during(c.Span, Restart):
		v.add(QuietRestart, "%v got %s", c, c.Reply)
	case c.Size > 0, c.saysCutOff(), c.saysFrozen():
		v.add(NeverDropped, "%v got %s", c, c.Reply)
	case !c.Answered:
		v.add(OneAnswer, "%v got none: %s", c, c.Reply)
	default:
		v.add(RightOutcome, "%v got %s", c, c.Reply)
	}
}

// checkFate holds what an error says of a call against what the servers received.
func (l *Ledger) checkFate(v *violations, c *Call, runs int, unrun []int, crashes []*Call) {
	if c.saysUnknown() && !c.Dropped && runs == 0 && !slices.Contains(unrun, 0) && !l.unknowable(c, crashes) {
		v.add(UnknownWasSent, "%v reached no server, and got %s", c, c.Reply)
	}
	// Of a call in two requests, only the second is said not to have been sent.
	if c.saysNotSent() && runs >= c.Requests {
		v.add(NotSentNeverRan, "%v reached a server, and got %s", c, c.Reply)
	}
}

func (l *Ledger) checkSecret(v *violations, c *Call) {
	secrets := secretPattern.FindAllString(c.Reply, -1)
	// The successor of a killed daemon has no variables to give until `daemon start` is run again.
	mayLack := !c.OK || c.Secret == "" || c.Transport != "stdio" && c.Transport != "unix" && l.during(c.Span, Kill)
	// Its bridge is closed meanwhile, so a command on the host takes the socket and brings its own.
	viaSocket := c.Transport == "file_bridge" && l.during(c.Span, Kill)
	foreign := func(s string) bool { return s != c.Secret && (!viaSocket || s != Secret(sessionOf(c.Token))) }
	if len(secrets) == 0 && !mayLack || slices.ContainsFunc(secrets, foreign) {
		v.add(OwnSecret, "%v has %s, and got %s", c, c.Secret, c.Reply)
	}
}
