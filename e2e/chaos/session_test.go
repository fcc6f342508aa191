package chaos

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"sluice/e2e/harness"
)

// session makes calls, and notes what becomes of them.
type session struct {
	run    *run
	way    harness.Way
	name   string
	secret string // the value that its servers must get
	caller *harness.Caller

	mu    sync.Mutex // guards plans
	plans []*plan
}

// plan is a call, with every choice about it.
type plan struct {
	*Call
	index      int           // in its session; also its progress token, so that different clients use the same tokens
	text, more string        // of the arguments
	dropAfter  time.Duration // how long the client waits before it drops the call
	pending    *harness.Pending
}

// noDaemon is the way of a command that runs its servers itself.
var noDaemon = harness.Way{Transport: "no-daemon"}

// open begins a session. It tries again if the handshake fails, and the checks judge each failure.
func (r *run) open(way harness.Way, name string) *session {
	r.sessions.Add(1)
	s := &session{run: r, way: way, name: name, secret: starterSecret}
	if way == harness.BySocket || way == noDaemon || way.Transport == "stdio" {
		s.secret = Secret(name)
	}
	for deadline := time.Now().Add(harness.Timeout); ; time.Sleep(200 * time.Millisecond) {
		s.caller = r.env.WithEnv("TOKEN="+Secret(name)).ViaWith(way, name, harness.Options{
			NoHandshake: true, Capabilities: capabilities,
			// The answer comes back in the result, which shows who was asked what.
			Answer: func(m harness.Message) string {
				return fmt.Sprintf(`{"action":"accept","content":{"name":%s}}`, harness.Quote(answerTo(name, m)))
			},
		})
		if s.caller.MCP == nil || s.handshake() || time.Now().After(deadline) {
			return s
		}
		s.caller.MCP.Close()
	}
}

const capabilities = `{"elicitation":{}}`

func (s *session) handshake() bool {
	method, params := "server/discover", ""
	if s.way.Revision == harness.Legacy {
		method, params = "initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"chaos","version":"1"}}`, harness.Legacy, capabilities)
	}
	began := time.Now()
	reply := s.caller.MCP.Request(method, params)
	outcome := reply.Outcome()
	if process := s.caller.MCP.Process; outcome.Lost && process != nil { // a `connect` that is refused says why, and exits
		outcome = process.Wait().Outcome()
		outcome.OK = false
	}
	if s.note(method, began, outcome); outcome.OK && method == "initialize" {
		s.notify("notifications/initialized", "{}")
	}
	return outcome.OK
}

func (s *session) notify(method, params string) {
	mcp, began := s.caller.MCP, time.Now()
	if mcp.Process != nil {
		mcp.Notify(method, params)
		return
	}
	reply := mcp.StartRaw(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)).Wait()
	s.note(method, began, harness.Outcome{OK: reply.Status == http.StatusAccepted && len(reply.Raw) == 0, Lost: reply.Lost != nil, All: reply.String()})
}

// note records a message that is not a call.
func (s *session) note(method string, began time.Time, o harness.Outcome) {
	c := &Call{
		Token: Token(s.name, "none"), Tool: method, Transport: s.way.Transport, Expected: Success,
		Span: Span{began, time.Now()}, Answered: !o.Lost, OK: o.OK, Reply: o.All,
	}
	s.run.record(func(l *Ledger) { l.Messages = append(l.Messages, c) })
}

// answerTo answers an elicitation with its own text, and marks one that belongs to another session.
func answerTo(session string, request harness.Message) string {
	question := request.Get("params", "message")
	if tokens := Tokens(question); len(tokens) != 1 || sessionOf(tokens[0]) != session {
		return Token(session, "askedWrongly")
	}
	return question
}

func (s *session) newPlan(u upstream, tool string) *plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := Token(s.name, fmt.Sprint(len(s.plans)))
	p := &plan{Call: &Call{Token: token, Upstream: u.key, Shared: u.shared, Remote: u.remote(), Tool: tool, Transport: s.way.Transport, Requests: 1}, index: len(s.plans), text: token}
	if u.reliable {
		p.Expected = Success
	}
	if u == keyed && tool == "env" {
		p.Secret, p.more = s.secret, `,"name":"TOKEN"`
	}
	s.plans = append(s.plans, p)
	return p
}

func (p *plan) arguments() string {
	return fmt.Sprintf(`{"token":%q,"text":%s%s}`, p.Token, harness.Quote(p.text), p.more)
}

func (p *plan) params() string {
	return harness.CallParams(p.Upstream+"__"+p.Tool, p.arguments(), fmt.Sprintf(`"_meta":{"progressToken":%d}`, p.index))
}

func (p *plan) setOutcome(o harness.Outcome) {
	p.Answered, p.OK, p.Reply = !o.Lost, o.OK, o.All
	if p.Size > 0 && o.OK {
		p.Reply, p.Received = "", len(o.Text)
	}
}

func (p *plan) setReply(m harness.Message) {
	if m.Result != nil {
		p.Digest = fmt.Sprintf("%x", sha256.Sum256(m.Result))
	}
	// To parse a large result again would take longer than all that Sluice does with it.
	if _, rest, found := bytes.Cut(m.Result, []byte(`"text":"x`)); found && p.Size > 0 {
		text, _, _ := bytes.Cut(rest, []byte(`"`))
		p.Answered, p.OK, p.Received = true, true, 1+bytes.Count(text, []byte("x"))
		return
	}
	p.setOutcome(m.Outcome())
}

// perform returns once the call is answered or dropped.
func (s *session) perform(p *plan) {
	if p.Tool == "elicit" && s.way.Transport == "http" {
		if s.run.answering.TryRLock() {
			defer s.run.answering.RUnlock()
		} else {
			p.Tool = "echo"
		}
	}
	if p.Tool == "elicit" && s.way.Revision == harness.Modern {
		p.Requests = 2
	}
	switch p.From = time.Now(); {
	case s.caller.MCP == nil:
		s.byCommand(p)
	case p.Dropped:
		s.start(p)
		s.cancelLater(p)
	case p.Size > 0:
		p.setReply(s.caller.MCP.Start("tools/call", p.params()).Wait())
	default:
		p.setReply(s.caller.MCP.Request("tools/call", p.params()))
	}
	p.To = time.Now()
}

func (s *session) byCommand(p *plan) {
	args := []string{"call", p.Upstream, p.Tool, "--args", p.arguments()}
	if s.way == noDaemon {
		args = append(args, "--no-daemon")
	}
	command := s.caller.Launch(args...)
	if p.Dropped {
		time.Sleep(p.dropAfter)
		command.Signal(os.Interrupt)
	}
	outcome := command.Wait().Outcome()
	// An interrupted command prints an error of its own, which is not an answer from the broker.
	outcome.Lost = outcome.Lost || p.Dropped && !outcome.OK
	p.setOutcome(outcome)
}

func (s *session) start(p *plan) {
	p.From = time.Now()
	p.pending = s.caller.MCP.Start("tools/call", p.params())
}

func (s *session) cancelLater(p *plan) {
	select {
	case <-p.pending.Done():
	case <-time.After(p.dropAfter):
		if s.way == harness.LegacyHTTP {
			s.notify("notifications/cancelled", `{"requestId":`+p.pending.ID+`}`)
		} else {
			p.pending.Cancel()
		}
	}
}

func (s *session) disconnect() {
	if mcp := s.caller.MCP; mcp.Process != nil {
		mcp.Process.Signal(os.Kill)
	} else {
		mcp.Vanish()
	}
}

// close ends the session, and adds all that it saw to the ledger.
func (s *session) close() {
	var strays []string
	var stderr string
	if mcp := s.caller.MCP; mcp != nil {
		if mcp.Close(); mcp.Process != nil {
			stderr = mcp.Process.Stderr()
		}
		for _, p := range s.plans {
			if p.pending != nil {
				p.setReply(p.pending.Wait())
				// HTTP may end a cancelled request with no body, or refuse it because its session has ended.
				p.Answered = p.OK || p.Answered && strings.Contains(p.Reply, "call:")
				if p.To.IsZero() {
					p.To = time.Now()
				}
			}
		}
		for _, m := range mcp.Received("notifications/progress") {
			if i, err := strconv.Atoi(m.Get("params", "progressToken")); err != nil || i >= len(s.plans) {
				strays = append(strays, m.String())
			} else if message := m.Get("params", "message"); message != "asking" {
				s.plans[i].Progress = append(s.plans[i].Progress, message)
			}
		}
		for _, m := range mcp.Received("") {
			strays = append(strays, m.String())
		}
	}
	s.run.record(func(l *Ledger) {
		l.Search("what the connect of "+s.name+" printed", stderr)
		l.Strays = append(l.Strays, strays...)
		for _, p := range s.plans {
			l.Calls = append(l.Calls, p.Call)
		}
	})
}
