package chaos

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"sluice/e2e/harness"
	"sluice/e2e/login/oauthserver"
)

// remote is all that stands behind the URL of one upstream.
type remote struct {
	server  *remoteServer
	oauth   *oauthserver.Server
	network *relay
	account Account
}

func startRemote(t *testing.T, u upstream, record func(func(*Ledger))) *remote {
	r := &remote{server: &remoteServer{upstream: u, record: record}, account: Account{Upstream: u.key}}
	r.oauth = oauthserver.Start(t, oauthserver.Options{Lifetime: tokenLifetime, MCP: r.server})
	direct := strings.TrimSuffix(strings.TrimPrefix(r.oauth.URL, "http://"), "/mcp")
	r.network = startRelay(t, direct)
	r.oauth.URL = strings.Replace(r.oauth.URL, direct, r.network.address, 1)
	return r
}

func (r *remote) logIn(t *testing.T, env *harness.Env) harness.Result {
	r.account.From = time.Now()
	return oauthserver.Login(t, env, r.account.Upstream)
}

func (r *remote) expireTokens() {
	r.account.Expiries++
	r.oauth.Expire()
}

func (r *remote) finalAccount() Account {
	r.account.Counts = r.oauth.Counts()
	r.account.To = time.Now()
	return r.account
}

// betweenRefreshes runs f while no process is refreshing a token, by holding the logins' locks.
func betweenRefreshes(t *testing.T, env *harness.Env, f func()) {
	locks := slices.DeleteFunc(env.Find("*.lock"), func(path string) bool { return filepath.Base(filepath.Dir(path)) != "logins" })
	if len(locks) != len(remoteUpstreams) {
		t.Errorf("the logins have the locks %q", locks)
	}
	for _, path := range locks {
		lock := flock.New(path)
		if err := lock.Lock(); err != nil {
			t.Error(err)
		}
		defer lock.Close()
	}
	f()
}

// remoteDisturber carries out a disturbance of the remote servers.
type remoteDisturber struct{ *disturber }

// holdRefresh returns once a refresh has spent the stored token. Its answer is kept back until release is called.
func (d remoteDisturber) holdRefresh(u upstream) (release func()) {
	r, before := d.remotes[u.key], 0
	betweenRefreshes(d.t, d.env, func() {
		release = r.oauth.HoldRefreshes()
		r.expireTokens()
		before = r.oauth.Counts().Refreshes
	})
	d.calls.Go(func() { d.witnesses[len(d.witnesses)-1].call(u, "echo") })
	if !harness.Within(harness.Timeout, func() bool { return r.oauth.Counts().Refreshes > before }) {
		d.t.Errorf("%s: the token of %s was not refreshed", d.Kind, u.key)
	}
	return release
}

// callWithoutDaemon makes a call in a process of its own, which shares only the stored login with the daemon.
func (d remoteDisturber) callWithoutDaemon(u upstream) {
	w := witness{d.open(noDaemon, fmt.Sprintf("%s.%v", d.name, noDaemon))}
	w.call(u, "echo")
	w.close()
}

// callRemotes has every witness, and three commands without a daemon, call each remote upstream at once.
func (d remoteDisturber) callRemotes() {
	callers := slices.Clone(d.witnesses)
	for i := range 3 {
		w := witness{d.open(noDaemon, fmt.Sprintf("%s.%v.%d", d.name, noDaemon, i))}
		defer w.close()
		callers = append(callers, w)
	}
	var calls sync.WaitGroup
	for _, w := range callers {
		targets := remoteUpstreams
		if w.caller.MCP == nil { // a command costs a process for each call, so all of them call one upstream
			targets = targets[d.number%len(targets):][:1]
		}
		for _, u := range targets {
			calls.Go(func() { w.call(u, "echo") })
		}
	}
	calls.Wait()
}

func (d remoteDisturber) tokenOutage() {
	for _, r := range d.remotes {
		r.oauth.SetUnavailable(true)
		defer r.oauth.SetUnavailable(false)
		r.expireTokens()
	}
	d.callRemotes()
}

func (d remoteDisturber) outage() {
	for _, r := range d.remotes {
		r.network.down()
		defer r.network.up()
	}
	d.callRemotes()
}

func (d remoteDisturber) forgetting() {
	for _, w := range d.witnesses {
		d.calls.Go(func() { w.call(remoteLegacy, "remember") }) // so that each has a session to lose
	}
	d.calls.Wait()
	for _, r := range d.remotes {
		r.server.forgetAll()
	}
	d.callRemotes()
}
