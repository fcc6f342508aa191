// Package daemon wires a broker to its fronts and its files, and keeps it
// running: the lock, reloads, the report and shutdown.
package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"time"

	"sluice/internal/audit"
	"sluice/internal/broker"
	"sluice/internal/client"
	"sluice/internal/connectlog"
	"sluice/internal/control"
	"sluice/internal/front/bridge"
	"sluice/internal/front/mcphttp"
	"sluice/internal/front/socket"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/sys/platform"
	"sluice/internal/sys/privfile"
	"sluice/internal/sys/tuning"
	"sluice/internal/upstream"
	"sluice/internal/upstream/stdio/launch"
)

// Options says how a broker was started.
type Options struct {
	Source             profile.Source
	Foreground, Strict bool
	// Bridge is a directory that a foreground broker serves besides the profile's.
	Bridge string
	// Ready, if set, is closed once the socket listens, or is given the reason why it never will.
	Ready  *os.File
	Stderr io.Writer
	// Port, if set, is the HTTP listener of the daemon that this one replaces.
	Port net.Listener
	// AwaitAdoption holds back every request until OpAdopt has brought the settings of that daemon.
	AwaitAdoption bool
}

type daemon struct {
	Options
	stderr   *asyncWriter
	logFile  *logFile // what stderr writes to
	instance string
	started  time.Time
	state    paths.State
	key      privfile.Key
	audit    *audit.Log
	launcher *launcher
	broker   *broker.Broker
	socket   *socket.Server
	lock     *instanceLock
	fronts   fronts
	reloader reloader
	problems problems
	lastBusy atomic.Int64 // in Unix seconds
	// startedOutdated is set while the name and the paths in use are the last good profile's, and not the file's.
	startedOutdated bool
	replaced        atomic.Bool // whoever stopped this daemon is about to start the next

	// adoption ends when the daemon has its settings.
	adoption context.Context
	adopted  context.CancelFunc

	// running ends when the daemon is told to stop.
	running context.Context
	stop    context.CancelFunc
}

// Serve runs a broker until it is stopped. In the background, it returns at
// once if another daemon has the profile.
func Serve(ctx context.Context, o Options) error {
	tuning.ForDaemon()
	out := &logFile{out: o.Stderr}
	d := &daemon{Options: o, stderr: newAsyncWriter(out), logFile: out, instance: strings.ToLower(rand.Text()), started: time.Now()}
	defer d.stderr.close()
	log.SetOutput(d.stderr)
	d.running, d.stop = context.WithCancel(ctx)
	defer d.stop()
	force, cancel := context.WithCancel(context.Background())
	defer cancel()

	signals, reloads := make(chan os.Signal, 4), make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, platform.SignalTerminate)
	signal.Notify(reloads, platform.SignalReload)
	// Taking SIGPIPE keeps a closed stderr from ending the broker.
	signal.Notify(make(chan os.Signal, 1), platform.SignalBrokenPipe)
	defer signal.Stop(signals)
	go func() {
		for {
			select {
			case <-force.Done():
				return
			case <-signals:
				if d.running.Err() != nil { // a second signal does not wait for calls
					cancel()
				}
				d.stop()
			}
		}
	}()

	err := d.open()
	if o.Ready != nil {
		if err != nil && !errors.Is(err, errTaken) {
			fmt.Fprintln(o.Ready, err)
		}
		o.Ready.Close()
	}
	if errors.Is(err, errTaken) && !o.Foreground {
		return nil
	} else if err != nil {
		return err
	}
	finishReports := startReports(d.broker, d.state.Report, &d.problems, d.stderr)
	d.monitor(reloads)
	d.close(force, finishReports)
	return nil
}

func (d *daemon) open() error {
	d.fronts = fronts{serveHTTP: d.serveHTTP, serveBridge: d.serveBridge, extra: map[string]bool{}, bridges: map[string]*bridge.Server{}}
	d.reloader = reloader{source: d.Source, running: d.running, apply: d.applyProfile, repin: d.repin, problems: &d.problems, stderr: d.stderr}
	// Any command but `connect` has refused a faulty profile before it starts a background daemon.
	prof, err := d.reloader.load(!d.Foreground)
	if err != nil {
		return err
	}
	if d.Foreground {
		if err := prof.CheckEnvironment(os.LookupEnv); err != nil {
			return err
		}
		handover, err := client.BeginHandover(d.running, d.Source)
		if err != nil {
			return err
		}
		defer handover.Release()
		if err := d.takeOver(handover); err != nil {
			return err
		}
	}
	if d.lock, err = lockInstance(d.Source); err != nil {
		return err
	}
	if d.state, err = paths.Claim(prof); err == nil {
		d.key, err = privfile.LoadKey(d.state.Key)
	}
	if err != nil {
		d.lock.release()
		return err
	}
	if !d.Foreground {
		d.logFile.path.Store(&d.state.Log)
	}
	privfile.DropDrafts(d.state.Report, d.state.Ended) // a killed daemon may have left some
	if d.reloader.keepCopy(prof); prof.Damage != nil {
		d.stderr.logf("%s\n%v", prof.Damage.Summary(), prof.Damage.Fault)
		d.startedOutdated = prof.Damage.Outdated
	}
	var echo io.Writer
	settings := broker.Settings{Settings: upstream.Settings{Profile: prof, Pins: d.reloader.pins, Strict: d.Strict, Context: profile.Context{Env: profile.BaseEnvironment(os.Environ()), Dir: d.state.Work}}}
	if dir, err := platform.Getwd(); d.Foreground {
		if settings.Context.Env, echo = os.Environ(), d.stderr; err == nil {
			settings.Context.Dir = dir
		}
	}
	settings.Connects = connectlog.Log(paths.ConnectLog(d.Source))
	if prof.PayloadLog {
		settings.Payloads = audit.OpenPayloads(d.state.PayloadDir)
	}
	d.audit, d.launcher = audit.Open(d.state.Dir, echo), newLauncher(d.Source, d.state, launch.Resolver{Dir: d.state.Packages, Key: d.key})
	d.broker = broker.New(settings, d.launcher, d.state, d.key, d.audit, d.stderr)
	d.socket = socket.New(socket.SessionsOf(d.broker), d.handle)
	d.socket.Port = d.fronts.listener
	d.lastBusy.Store(time.Now().Unix())

	// In the background, a port or a bridge that cannot be opened is only reported.
	err = d.openFronts()
	if !d.Foreground || err == nil {
		err = d.lock.listen(d.socket)
	}
	if err != nil {
		d.stop()
		d.close(d.running, startReports(d.broker, d.state.Report, &d.problems, d.stderr))
		return err
	}
	where := d.lock.run.Socket
	if d.Foreground && d.fronts.status().http {
		where = prof.Endpoint() + " and " + where
	}
	d.stderr.logf("profile %s: listening on %s", prof.Name, where)
	return nil
}

// adoptionTimeout is how long a daemon waits for the settings that it was promised.
const adoptionTimeout = 2 * time.Second

// openFronts opens the port and the bridges, now or when the daemon has been adopted.
func (d *daemon) openFronts() error {
	open := func() error {
		d.reloader.mu.Lock() // a request on the first bridge may start a reload
		defer d.reloader.mu.Unlock()
		return d.fronts.update(d.broker.Settings().Profile)
	}
	d.fronts.inherited = d.Port
	d.adoption, d.adopted = context.WithTimeout(d.running, adoptionTimeout)
	if !d.AwaitAdoption {
		d.adopted()
		return open()
	}
	context.AfterFunc(d.adoption, func() {
		if errors.Is(d.adoption.Err(), context.DeadlineExceeded) {
			_ = open() // `status` reports it
		}
	})
	return nil
}

func (d *daemon) serveHTTP(listener net.Listener) *mcphttp.Server {
	// In the background the port may open long after the start. In the foreground, one line says that all is ready.
	if !d.Foreground {
		d.stderr.logf("listening on http://%s/mcp", listener.Addr())
	}
	return mcphttp.Serve(listener, d.broker, d.key, d.state.Ended, d.stderr)
}

func (d *daemon) serveBridge(dir string) (*bridge.Server, error) {
	project, err := bridge.Project(dir)
	if err != nil {
		return nil, err
	}
	origin := broker.Origin{Transport: audit.TransportBridge, Sandbox: dir, Project: project}
	server, err := bridge.Serve(dir, func(ctx context.Context, req *control.Request) *control.Response {
		return d.handle(ctx, origin, req, bridge.Progress(ctx))
	})
	if err == nil && d.broker.Settings().Context.Outside(origin.Project, "").Dir == "" {
		d.stderr.logf("warning: servers start in %s, where the sandbox behind the bridge can plant code for them; "+
			"for its calls only npx, uvx and their like start elsewhere. `sluice daemon start` keeps them all out", origin.Project)
	}
	return server, err
}

// takeOver has a background daemon make way, and takes on its port and its bridges.
func (d *daemon) takeOver(h *client.Handover) error {
	switch {
	case h.Frozen:
		return fmt.Errorf("%w; `sluice stop` ends it", control.ErrFrozen)
	case h.Old != nil && h.Old.Foreground:
		return errTaken
	case h.Old != nil:
		d.stderr.logf("taking the place of the daemon (pid %d), which first finishes its calls", h.Old.PID)
		if err := h.Stop(d.running); err != nil {
			return err
		}
		d.fronts.want(h.Old.Bridges...)
		if h.Port != nil {
			d.Port, _ = net.FileListener(h.Port) // without it, the port is opened anew
			h.Port.Close()
		}
	}
	d.fronts.want(d.Bridge)
	return nil
}
