package daemon

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"sluice/internal/pin"
	"sluice/internal/profile/paths"
	"sluice/internal/sys/platform"
	"sluice/internal/sys/privfile"
	"sluice/internal/sys/tuning"
	"sluice/internal/sys/watch"
)

const (
	// settleTime lets an editor finish saving.
	settleTime = 100 * time.Millisecond
	// pollEvery is how often files are checked, in case an event was missed.
	pollEvery = 2 * time.Second
	// idleExit is how long a background daemon runs with nothing to do.
	idleExit = 30 * time.Minute
)

// monitor watches the profile, its lock file and the daemon's own files until the daemon is told to stop.
func (d *daemon) monitor(reloads <-chan os.Signal) {
	var settled <-chan time.Time
	watcher := watch.New()
	defer watcher.Close()
	files := d.watchFiles(watcher)
	tick, tidy := time.NewTicker(pollEvery), time.After(time.Minute)
	defer tick.Stop()
	for {
		select {
		case <-d.running.Done():
			return
		case <-tidy:
			d.broker.Upstreams.PruneCache()
			tidy = time.After(24 * time.Hour)
		case event := <-watcher.Events():
			if restartsSettling(event, files, settled != nil) {
				settled = time.After(settleTime)
			}
		case <-reloads:
			_ = d.reloader.reload(true) // `status` reports it
		case <-settled:
			settled = nil
			d.restoreFiles()
			_ = d.reloader.reload(false)
			files = d.watchFiles(watcher)
		case <-tick.C:
			if d.restoreFiles(); settled == nil && d.reloader.changed() {
				settled = time.After(settleTime)
			}
			files = d.watchFiles(watcher)
			tuning.Adjust()
			d.exitIfIdle()
		}
	}
}

// watchFiles watches the files as they now are, and returns their paths.
func (d *daemon) watchFiles(watcher watch.Watcher) []string {
	files := []string{d.lock.run.Socket, d.lock.run.Lock}
	if !d.Source.Embedded() {
		files = append(files, d.Source.Path, d.reloader.pinStamp.Load().path)
		if target, err := platform.RealPath(d.Source.Path); err == nil {
			files = append(files, target)
		}
	}
	for _, file := range files {
		watcher.AddFile(file)
	}
	return files
}

// restartsSettling reports whether the wait before the files are checked begins anew. An event
// without a name never prolongs it, or a busy directory would put off a reload for ever.
func restartsSettling(event watch.Event, files []string, waiting bool) bool {
	return slices.ContainsFunc(files, event.MayConcern) && (event.Name != "" || !waiting)
}

// restoreFiles recreates what the daemon needs after its state directory was deleted.
func (d *daemon) restoreFiles() {
	err := d.lock.restore(d.socket)
	if errors.Is(err, errTaken) {
		d.stderr.logf("the lock was deleted, and another daemon has taken it")
		d.stop()
		return
	}
	_, noWork := os.Stat(d.state.Work)
	if _, noKey := os.Stat(d.state.Key); err == nil && (noWork != nil || noKey != nil) {
		_, err = paths.Claim(d.broker.Settings().Profile)
		err = errors.Join(err, privfile.Dir(d.state.Work), d.key.Save(d.state.Key))
		d.audit.Check()
	}
	if err != nil {
		err = fmt.Errorf("cannot restore the state directory: %w", err)
	}
	_ = d.problems.set("state", err)
}

func (d *daemon) exitIfIdle() {
	open := d.fronts.status()
	if d.Foreground || open.http || len(open.bridges) > 0 || d.socket.Clients() > 0 || d.broker.Upstreams.Pool.Size() > 0 {
		d.lastBusy.Store(time.Now().Unix())
	} else if time.Since(time.Unix(d.lastBusy.Load(), 0)) > idleExit {
		d.stderr.logf("stopping after %v with nothing to do", idleExit)
		d.stop()
	}
}

// repin switches the broker to other pins. The reloader's lock is held.
func (d *daemon) repin(pins pin.Lock) {
	if err := pins.Fault(); err != nil {
		d.stderr.logf("every upstream is withheld, since %v", err)
	}
	settings := d.broker.Settings()
	settings.Pins = pins
	d.broker.Apply(settings)
}
