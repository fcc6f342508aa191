package chaos

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"sluice/e2e/harness"
)

// client is one agent, which opens session after session until it has made its share of the calls.
type client struct {
	*run
	way           harness.Way
	number        int
	random        *rand.Rand
	callsLeft     int
	sessionLength int
}

var junkLines = []string{
	`[12:00] WARN something`, `{"jsonrpc":"2.0","id":987654321,"result":{}}`, `{"jsonrpc":"2.0",`, `[]`,
	`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"nobody","progress":1}}`,
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (c *client) plan(s *session, abandoned bool) (p *plan) {
	switch u, roll := pick(c.random, upstreams...), c.random.IntN(1000); {
	case abandoned || roll < 30:
		p = s.newPlan(u, "sleep")
		p.Dropped, p.more = true, fmt.Sprint(`,"ms":`, c.random.IntN(40))
		p.dropAfter = time.Duration(c.random.IntN(30_000)) * time.Microsecond
	case roll < 40:
		p = s.newPlan(pick(c.random, crashing, crashingShared), pick(c.random, "crash", "wait"))
	case roll < 60:
		p = s.newPlan(privateSerial, "env")
		p.Expected = Refusal
	case roll < 90:
		p = s.newPlan(u, pick(c.random, "fail", "error"))
		p.Expected = Failure
	case roll < 120 && !u.remote():
		p = s.newPlan(u, "stdout")
		p.text = pick(c.random, junkLines...)
	case roll >= 120 && roll < 140 && c.way.Revision != "":
		// A modern server would receive this call again with the answer, which would count as running twice.
		p = s.newPlan(privateSerial, "elicit")
	case roll < 240:
		p = s.newPlan(u, "progress")
	case roll < 440:
		p = s.newPlan(pick(c.random, privateSerial, modern, reconfigured, crashing, remoteLegacy), pick(c.random, "remember", "recall"))
	case roll < 490:
		p = s.newPlan(keyed, "env")
	case roll < 510:
		p = s.newPlan(pick(c.random, sharedParallel, remoteLegacy, remoteModernShared), "echo")
		if p.more = `,"sql":"select 1"`; roll < 505 {
			p.Expected, p.more = Refusal, `,"sql":`+pick(c.random, `"DROP TABLE t"`, `"\u0064rop table t"`, `["select 1","drop table t"]`)
		}
	case roll < 540:
		p = s.newPlan(pick(c.random, remoteUpstreams...), "echo")
		p.setFault(pick(c.random, allFaults...))
	case roll < 550:
		p = s.newPlan(pick(c.random, pinned...), revisedTool)
		p.Expected = Refusal
	default:
		p = s.newPlan(u, "echo")
	}
	return p
}

func (p *plan) setFault(fault Fault) {
	if fault == DropResumable && p.Upstream != remoteLegacy.key && p.Upstream != remoteLegacyShared.key {
		fault = DropStream
	}
	if p.Fault, p.more = fault, fmt.Sprintf(`,"fault":%q`, fault); fault != DropResumable {
		p.Expected = Failure
	}
}

func (c *client) execute() {
	for n := 0; c.callsLeft > 0; n++ {
		c.session(fmt.Sprintf("%v.%d.%d", c.way, c.number, n), min(c.callsLeft, 1+c.random.IntN(2*c.sessionLength)))
	}
}

// session makes its calls in bursts. It may disconnect in the middle of the last burst.
func (c *client) session(name string, length int) {
	c.callsLeft -= length
	s := c.open(c.way, name)
	defer s.close()
	disconnects := s.caller.MCP != nil && c.random.IntN(2) == 0
	for len(s.plans) < length {
		for c.made.Load() >= c.allowed.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		size := min(1+c.random.IntN(6), length-len(s.plans))
		abandoned := disconnects && len(s.plans)+size == length
		var burst sync.WaitGroup
		for range size {
			if p := c.plan(s, abandoned); abandoned {
				s.start(p)
			} else {
				burst.Go(func() { s.perform(p) })
			}
		}
		burst.Wait()
		c.made.Add(int64(size))
	}
	if disconnects {
		time.Sleep(s.plans[length-1].dropAfter)
		s.disconnect()
	}
}
