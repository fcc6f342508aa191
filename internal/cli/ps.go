package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/profile"
)

type psFlags struct{ workers, watch bool }

func newPS() *cobra.Command {
	var flags psFlags
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "Show each upstream's processes, memory and use",
		Long: `Show a row for each upstream and agent. CALLS and FAILURES are that agent's; the
other columns are the whole upstream's, repeated on each of its rows. With no broker
running, show the report that the last one left.

Servers that the broker runs to qualify them, to try an edit or to refresh the cache
are counted too. On a terminal the table ends with the total, and with an estimate of
what the same sessions would take without Sluice.`,
		Example: "  sluice ps --watch\n  sluice ps --workers\n  sluice ps --json | jq .summary",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	cmd.Flags().BoolVar(&flags.workers, "workers", false, "show a row for each process")
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "show it again every second")
	return withJSON(cmd)
}

func (f psFlags) run(cmd *cobra.Command) error {
	if !f.watch {
		return f.show(cmd)
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	cmd.SetContext(ctx)
	for tick := time.Tick(time.Second); ; {
		if isTerminal(cmd.OutOrStdout()) {
			fmt.Fprint(cmd.OutOrStdout(), "\x1b[H\x1b[2J")
		}
		// The daemon may be restarting, so keep watching when it is not running.
		if err := f.show(cmd); errors.Is(err, client.ErrNotRunning) {
			warnf(cmd, "%v", err)
		} else if err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}

func (f psFlags) show(cmd *cobra.Command) error {
	resp, err := send(cmd, &control.Request{Op: control.OpReport}, client.Options{})
	if errors.Is(err, client.ErrNotRunning) && !f.workers {
		resp = new(control.Response)
		resp.Report, err = storedReport(cmd)
	}
	if err != nil {
		return err
	}
	var closing []string
	if isTerminal(cmd.OutOrStdout()) && resp.Footprint != nil {
		closing = totals(resp.Workers, resp.Footprint)
	}
	if f.workers {
		return printResult(cmd, resp.Workers, slices.Insert(closing, 0, workerTable(resp.Workers))...)
	}
	return printResult(cmd, resp.Report, slices.Insert(closing, 0, usageTable(resp.Report, resp.Workers, time.Now()))...)
}

func totals(workers []control.Worker, f *control.Footprint) []string {
	var servers uint64
	for _, w := range workers {
		servers += w.MemoryBytes
	}
	size := func(n uint64) string { return cmp.Or(megabytes(n), "0MB") }
	estimate := "Estimate without Sluice: " + size(f.DirectBytes)
	if f.Sessions > 0 {
		estimate += ", for " + counted(f.Sessions, "open session") + " with a copy of every server each"
	}
	if len(f.Unmeasured) > 0 {
		estimate += "; it leaves out those not yet measured: " + profile.ShortList(f.Unmeasured)
	}
	return []string{
		fmt.Sprintf("Total: %s (%s in %s, %s in the broker)", size(servers+f.BrokerBytes), size(servers), counted(len(workers), "server"), size(f.BrokerBytes)),
		estimate,
	}
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func storedReport(cmd *cobra.Command) (*control.Report, error) {
	_, state, err := loadState(cmd, hostSource)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(state.Report)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no report at %s, and %w", state.Report, client.ErrNotRunning)
	} else if err != nil {
		return nil, err
	}
	var report control.Report
	if err := json.Unmarshal(data, &report); err != nil || report.SchemaVersion != control.ReportVersion {
		return nil, fmt.Errorf("%s is not a runtime report of version %d; `sluice daemon start` writes a new one", state.Report, control.ReportVersion)
	}
	notef(cmd, "No broker is running. This is the report that the last one left.")
	return &report, nil
}

func usageTable(report *control.Report, workers []control.Worker, now time.Time) string {
	memory := map[string]uint64{}
	for _, w := range workers {
		memory[w.Upstream] += w.MemoryBytes
	}
	rows := [][]string{{"UPSTREAM", "MODE", "INSTANCES", "STATE", "IDLE_FOR", "IDLE_TIMEOUT", "AGENT", "CALLS", "FAILURES", "MEMORY"}}
	agents := slices.Sorted(maps.Keys(report.Agents))
	for _, key := range slices.Sorted(maps.Keys(report.Upstreams)) {
		u, before := report.Upstreams[key], len(rows)
		add := func(agent string, use control.Usage) {
			rows = append(rows, []string{
				key, u.EffectiveMode, strconv.Itoa(u.LiveInstances), u.ActivityState, idleFor(u, now), shortDuration(u.IdleTimeoutSeconds),
				agent, strconv.Itoa(use.Calls), strconv.Itoa(use.Failures), megabytes(memory[key]),
			})
		}
		for _, agent := range agents {
			if use, ok := report.Agents[agent][key]; ok {
				add(agent, use)
			}
		}
		if len(rows) == before {
			add("", control.Usage{})
		}
	}
	return table(rows)
}

func workerTable(workers []control.Worker) string {
	rows := [][]string{{"UPSTREAM", "PID", "MODE", "STATE", "MEMORY", "SESSION", "AGENT", "DIRECTORY"}}
	for _, w := range workers {
		var pid string
		if w.PID != 0 { // a remote server has none
			pid = strconv.Itoa(w.PID)
		}
		rows = append(rows, []string{w.Upstream, pid, cmp.Or(w.Purpose, w.Mode), w.State, megabytes(w.MemoryBytes), w.Session, w.Agent, w.Directory})
	}
	return table(rows)
}

func idleFor(u control.UpstreamReport, now time.Time) string {
	if u.ActivityState != "idle" || u.IdleSince == nil {
		return ""
	}
	since, err := time.Parse(time.RFC3339, *u.IdleSince)
	if err != nil {
		return ""
	}
	return shortDuration(now.Sub(since).Seconds())
}

// shortDuration gives 42s, 5m00s or 1h05m.
func shortDuration(seconds float64) string {
	switch s := max(int(seconds), 0); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	}
}

func megabytes(n uint64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%.1fMB", float64(n)/1e6)
}
