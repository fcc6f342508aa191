package chaos

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Kind is a kind of disturbance.
type Kind string

// The kinds.
const (
	Burst       Kind = "bursts of large results"
	ShortFreeze Kind = "short freezes" // which no client may give up on
	LongFreeze  Kind = "long freezes"  // which last until clients have given up
	Kill        Kind = "freezes ended by a restart"
	Shortage    Kind = "shortages of descriptors"
	Restart     Kind = "restarts"

	Expiry      Kind = "early ends of every token"
	TokenOutage Kind = "outages of the token endpoints"
	Outage      Kind = "outages of the remote servers" // which close their ports and every connection
	Forgetting  Kind = "losses of every remote session"
)

// Span is a stretch of time.
type Span struct{ From, To time.Time }

func (s Span) String() string {
	return s.From.Format("15:04:05.000") + " to " + s.To.Format("15:04:05.000")
}

func (s Span) overlaps(other Span) bool { return s.From.Before(other.To) && other.From.Before(s.To) }

func (s Span) within(other Span) bool { return !s.From.Before(other.From) && !s.To.After(other.To) }

// lag is how long the daemon may still be busy with a call that is over for its client.
const lag = 5 * time.Second

func (s Span) lagging() Span { return Span{s.From, s.To.Add(lag)} }

// Disturbance is something that the run did to the daemon or to the remote servers.
type Disturbance struct {
	Kind Kind
	Span
	// Frozen is the part of a freeze in which the daemon certainly read nothing, and a client can prove it.
	Frozen Span
	// Unauthorized counts the requests that remote servers answered with status 401 meanwhile.
	Unauthorized int
}

func (l *Ledger) during(s Span, kinds ...Kind) bool {
	return slices.ContainsFunc(l.Disturbances, func(d Disturbance) bool { return slices.Contains(kinds, d.Kind) && d.overlaps(s) })
}

// Felt counts the disturbances of each kind that left their mark on a call. One that left none proves nothing.
func (l *Ledger) Felt() map[Kind]int {
	counts := map[Kind]int{}
	for _, d := range l.Disturbances {
		if slices.ContainsFunc(l.Calls, func(c *Call) bool { return d.overlaps(c.Span) && l.felt(c, d) }) {
			counts[d.Kind]++
		}
	}
	return counts
}

func (l *Ledger) felt(c *Call, d Disturbance) bool {
	switch d.Kind {
	case Burst:
		return c.OK && c.Size > 0
	case ShortFreeze:
		return c.OK && c.From.Before(d.Frozen.To) && c.To.After(d.Frozen.To)
	case LongFreeze, Kill:
		return c.saysFrozen()
	case Shortage:
		return c.saysShortage()
	case Expiry:
		return c.OK && c.Remote && d.Unauthorized > 0
	case TokenOutage:
		return c.saysNoToken()
	case Outage:
		return c.saysUnreachable()
	case Forgetting:
		return c.OK && slices.Contains(l.Unrun, Unrun{c.Token, http.StatusNotFound})
	}
	return c.OK
}

// An agent has only the words of an error to go by, so the checks go by them too.
func (c *Call) says(words ...string) bool {
	return !c.OK && slices.ContainsFunc(words, func(w string) bool { return strings.Contains(c.Reply, w) })
}

func (c *Call) saysFrozen() bool   { return c.says("the daemon does not answer") }
func (c *Call) saysCutOff() bool   { return c.says("went away before it answered") }
func (c *Call) saysShortage() bool { return c.says("out of file descriptors", "too many open files") }
func (c *Call) saysUnknown() bool  { return c.says("outcome is unknown") }

func (c *Call) saysLogIn() bool       { return c.says("sluice login") }
func (c *Call) saysNoToken() bool     { return c.says("cannot refresh the token") }
func (c *Call) saysUnreachable() bool { return c.says("cannot reach", "keeps closing connections") }
func (c *Call) saysDropped() bool     { return c.says("the connection to") }

func (c *Call) saysNotSent() bool {
	return c.says("request was not sent:", "nothing was done", "before the call was sent", "before it was sent", "did not run")
}

// The functions below hold every exception that a disturbance makes to an
// invariant. docs/security.md gives each of them as a limit of the product.

// mayFail reports whether a disturbance accounts for the way in which a call failed.
func (l *Ledger) mayFail(c *Call, runs int) bool {
	switch {
	case !c.Answered:
		return l.mayGoUnanswered(c, runs)
	case c.saysFrozen():
		return l.during(c.Span, LongFreeze, Kill)
	case c.saysShortage(): // a server that could not be started is not tried again at once
		return l.during(Span{c.From.Add(-lag), c.To}, Shortage)
	case c.Requests > 1 && l.during(c.Span, Restart, LongFreeze): // its question ends with the session that asked it
		return true
	}
	return l.during(c.Span, Kill) && (c.saysCutOff() || c.says("no daemon serves the bridge"))
}

// remoteMayFail reports whether a disturbance accounts for the error that the broker gave for a remote server.
func (l *Ledger) remoteMayFail(c *Call) bool {
	// A call may join a refresh or a handshake that began before it.
	recently := Span{c.From.Add(-lag), c.To}
	switch {
	case !c.Remote:
		return false
	case c.saysNoToken():
		return l.during(recently, TokenOutage)
	case c.saysUnreachable(), c.Transport == "file_bridge" && c.says("(start_failed)"): // a sandbox is not told why
		return l.during(recently, Outage)
	case c.saysDropped(): // to resume a stream takes its session, a token and a descriptor
		return l.during(recently, Outage) || c.Fault == DropResumable && l.during(c.Span, Forgetting, TokenOutage, Shortage)
	}
	return false
}

// mayGoUnanswered is true only over HTTP, where no process of Sluice's is left to answer for a closed connection.
func (l *Ledger) mayGoUnanswered(c *Call, runs int) bool {
	return c.Transport == "http" && (l.during(c.Span, Kill) || l.metIdleClose(c, runs))
}

// metIdleClose reports whether a request was written to an idle connection just as the old daemon closed it.
func (l *Ledger) metIdleClose(c *Call, runs int) bool {
	return c.Transport == "http" && !c.Answered && runs == 0 && l.during(c.Span, Restart) &&
		c.says("server closed idle connection", "connection reset", "broken pipe", "closed network connection", "no reply: EOF")
}

// unknowable reports whether nobody could tell that a call had not reached its server.
func (l *Ledger) unknowable(c *Call, crashes []*Call) bool {
	for _, d := range l.Disturbances {
		if d.Kind != LongFreeze && d.Kind != Kill || !d.overlaps(c.Span) || !c.saysFrozen() && !c.saysCutOff() {
			continue
		}
		// The daemon may have had the call. Once it is dead, nothing says how many of a `connect`'s lines it had read.
		if !c.within(d.Frozen) || d.Kind == Kill && c.Transport == "stdio" && c.saysCutOff() {
			return true
		}
	}
	// The call was written to a connection that the other end had just closed.
	if c.Remote && c.saysDropped() && l.during(c.Span, Outage) {
		return true
	}
	// The call was written to a server that crashed before it read that far.
	return slices.ContainsFunc(crashes, func(crash *Call) bool {
		return crash.Upstream == c.Upstream && (c.Shared || sessionOf(crash.Token) == sessionOf(c.Token)) && crash.lagging().overlaps(c.Span)
	})
}
