package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"sluice/e2e/harness"
	"sluice/internal/control"
)

// schedule returns the disturbances of a run, in order. The slow kinds are repeated less often.
func schedule(calls int, random *rand.Rand) []Kind {
	var kinds []Kind
	for _, kind := range allKinds {
		every := 20_000
		switch kind {
		case LongFreeze, Kill:
			every = 60_000
		case Expiry, TokenOutage, Outage, Forgetting:
			every = 30_000
		}
		kinds = append(kinds, slices.Repeat([]Kind{kind}, max(1, calls/every))...)
	}
	kinds = append(kinds, Restart)
	random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	return kinds
}

// witness is a session that is idle when a disturbance begins. The other clients
// are wherever chance has put them, but witnesses call on every front at the moments that matter.
type witness struct{ *session }

func (w witness) call(u upstream, tool string) { w.perform(w.newPlan(u, tool)) }

// disturber carries out one disturbance.
type disturber struct {
	*run
	Disturbance
	name      string
	number    int
	pid       int
	witnesses []witness
	calls     sync.WaitGroup // of witnesses
}

func (r *run) disturb(kind Kind, number int) {
	d := &disturber{run: r, Disturbance: Disturbance{Kind: kind}, name: fmt.Sprint("witness", number), number: number, pid: r.env.Broker().PID}
	d.witnesses = harness.AtOnce(len(harness.Ways), func(i int) witness {
		w := witness{r.open(harness.Ways[i], fmt.Sprintf("%s.%v", d.name, harness.Ways[i]))}
		w.call(keyed, "env")
		return w
	})
	if kind == Restart || kind == Kill || kind == Shortage {
		r.answering.Lock()
		defer r.answering.Unlock()
	}
	d.From, d.Unauthorized = time.Now(), -r.unauthorized()
	for _, remote := range r.remotes { // so that a refresh meets the disturbance
		remote.expireTokens()
	}
	remotes := remoteDisturber{d}
	map[Kind]func(){
		Burst: d.burst, ShortFreeze: d.shortFreeze, LongFreeze: d.longFreeze, Kill: d.kill, Shortage: d.shortage, Restart: d.restart,
		Expiry: remotes.callRemotes, TokenOutage: remotes.tokenOutage, Outage: remotes.outage, Forgetting: remotes.forgetting,
	}[kind]()
	d.To, d.Unauthorized = time.Now(), d.Unauthorized+r.unauthorized()
	d.calls.Wait()
	for _, w := range d.witnesses {
		d.calls.Go(func() {
			w.call(keyed, "env")
			w.close()
		})
	}
	d.calls.Wait()
	r.record(func(l *Ledger) { l.Disturbances = append(l.Disturbances, d.Disturbance) })
}

// unauthorized counts the requests that remote servers have answered with status 401.
func (r *run) unauthorized() (count int) {
	for _, remote := range r.remotes {
		count += remote.oauth.Counts().Unauthorized
	}
	return count
}

// burst has one `connect` ask private servers for more at once than the daemon holds for a client.
// The race detector makes that much too slow, so under it the results stay within that bound.
func (d *disturber) burst() {
	heavy := 22 << 20
	if harness.Race() {
		heavy = 2 << 20
	}
	for _, w := range d.witnesses {
		size, sources := heavy/16, []upstream{modern, sharedParallel, remoteModernShared}
		if w.way == harness.MCPWays[2] {
			size, sources = heavy, []upstream{modern, modern, privateSerial, privateSerial, reconfigured, keyed, remoteLegacy}
		}
		for i, u := range sources {
			p := w.newPlan(u, "big")
			p.Size = size + i
			p.more = fmt.Sprint(`,"bytes":`, p.Size)
			d.calls.Go(func() { w.perform(p) })
		}
	}
	d.calls.Wait()
}

// callAll has each witness make several calls at once. It returns a function
// that waits for those whose clients give up on a frozen daemon, which are all but HTTP's.
func (d *disturber) callAll() (await func()) {
	var bounded sync.WaitGroup
	for _, w := range d.witnesses {
		for _, u := range []upstream{keyed, sharedSerial, sharedParallel, remoteLegacy} {
			call := sync.OnceFunc(func() { w.call(u, "echo") })
			if d.calls.Go(call); w.way.Transport != "http" {
				bounded.Go(call)
			}
		}
	}
	return bounded.Wait
}

func (d *disturber) signal(sig syscall.Signal) {
	if err := syscall.Kill(d.pid, sig); err != nil {
		d.t.Errorf("%s: %v", d.Kind, err)
	}
}

// freeze returns once the daemon has stopped.
func (d *disturber) freeze() {
	d.signal(syscall.SIGSTOP)
	if !harness.Within(harness.Timeout, func() bool { return suspended(d.pid) }) {
		d.t.Error("the daemon was not suspended")
	}
	d.Frozen.From = time.Now()
}

func (d *disturber) thaw() {
	d.Frozen.To = time.Now()
	d.signal(syscall.SIGCONT)
	d.command("status")
}

func (d *disturber) shortFreeze() {
	d.freeze()
	d.callAll()
	time.Sleep(control.PingAfter + 2*control.WatchStep) // so that pings are under way
	d.thaw()
}

func (d *disturber) longFreeze() {
	d.freeze()
	d.callAll()()
	d.thaw()
	d.forgetUnprovable()
}

func (d *disturber) kill() {
	// A process that is killed between a refresh and its answer takes the only valid token with it.
	betweenRefreshes(d.t, d.env, d.freeze)
	d.callAll()
	time.Sleep(control.PingAfter) // so that some clients give up before the daemon is killed
	d.replace()
	d.command("daemon", "start") // a killed daemon cannot hand on its variables
	d.Frozen.To = time.Now()
	d.forgetUnprovable()
}

func (d *disturber) forgetUnprovable() {
	if !tellsUnread {
		d.Frozen = Span{}
	}
}

func (d *disturber) replace() {
	if d.command("daemon", "restart"); d.env.Broker().PID == d.pid {
		d.t.Errorf("%s: the daemon is still process %d", d.Kind, d.pid)
	}
}

// restart keeps the witnesses calling, one call at a time, until the old daemon has gone.
func (d *disturber) restart() {
	done := make(chan struct{})
	defer close(done)
	for _, w := range d.witnesses {
		d.calls.Go(func() {
			for {
				w.call(keyed, "env")
				w.call(remoteLegacyShared, "echo")
				select {
				case <-done:
					return
				case <-time.After(50 * time.Millisecond):
				}
			}
		})
	}
	// The old daemon must stay until it has stored the new token.
	time.AfterFunc(500*time.Millisecond, remoteDisturber{d}.holdRefresh(remoteModernShared))
	d.replace()
}

// shortage has callers with tokens of their own arrive while the daemon has one descriptor
// left, which is enough to accept them but not to identify them, and then while it has none.
func (d *disturber) shortage() {
	defer d.restoreDescriptors()
	// First a new token arrives when the daemon cannot store it, and another process needs one.
	remotes := remoteDisturber{d}
	release := remotes.holdRefresh(remoteModernShared)
	d.limitDescriptors(0) // so that it cannot even use one that it frees
	release()
	d.calls.Go(func() { remotes.callWithoutDaemon(remoteModernShared) })
	time.Sleep(300 * time.Millisecond)
	for _, free := range []int{1, 0} {
		d.leaveDescriptors(free)
		for _, way := range harness.Ways {
			d.calls.Go(func() {
				w := witness{d.open(way, fmt.Sprintf("%s.%v.new%d", d.name, way, free))}
				w.call(keyed, "env")
				w.close()
			})
		}
		d.holdShortage(free, time.After(500*time.Millisecond))
	}
	// These sessions are open already, so they are answered, though their servers cannot be started.
	answered := make(chan time.Time, 1)
	d.calls.Go(func() {
		for _, w := range d.witnesses {
			if w.way.Transport == "stdio" {
				w.call(modern, "echo")
				w.call(remoteModern, "echo")
			}
		}
		answered <- time.Now()
	})
	d.holdShortage(0, answered)
}

// holdShortage keeps taking away the descriptors that the daemon frees.
func (d *disturber) holdShortage(free int, until <-chan time.Time) {
	for {
		select {
		case <-until:
			return
		case <-time.After(10 * time.Millisecond):
			d.leaveDescriptors(free)
		}
	}
}
