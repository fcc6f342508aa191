package cli

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/control"
	"sluice/internal/doctor"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/text/termtext"
)

type doctorFlags struct {
	apply      bool
	workspaces []string
}

func newDoctor() *cobra.Command {
	var flags doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor [UPSTREAM]",
		Short: "Find what keeps servers from working, and say how to fix it",
		Long: `Start each server briefly, read its tools, and call none. Reports commands that are
not found, missing variables, servers that do not start or cannot be reached, missing
logins, malformed tools, what a pin withholds, names too long for some client, and
paths that a Windows server under WSL would get unconverted.
--apply writes the mappings for those paths into the profile.

It also follows each agent's entry: the path of Sluice, the profile, the key, and
the variables that the agent does not hand on. It warns of agents that have failed
to connect in the last week, and says why.

Exits 1 if anything needs repair. Warnings do not count. With nothing wrong, the
status is healthy; a pipe and --json get not-applicable, but for a Windows server.`,
		Example:           "  sluice doctor\n  sluice doctor --apply\n  sluice doctor filesystem --workspace . --json",
		Args:              takes(0, 1),
		ValidArgsFunction: completeUpstream,
		RunE:              func(cmd *cobra.Command, args []string) error { return flags.run(cmd, optional(args)) },
	}
	cmd.Flags().BoolVar(&flags.apply, "apply", false, "add the missing WSL path mappings to the profile")
	workspaceFlag(cmd, &flags.workspaces)
	return withJSON(cmd)
}

func (f *doctorFlags) run(cmd *cobra.Command, key string) error {
	failures := failedConnects(cmd, key)
	prof, err := loadProfile(cmd)
	if err == nil && key != "" && prof.Upstream(key) == nil {
		err = profile.NoUpstream(key, prof.Keys())
	}
	if err != nil {
		for _, failure := range failures {
			if failure.Cause == err.Error() {
				warnf(cmd, "%s, for the reason below", failure.Summary())
			} else {
				warnf(cmd, "%s", failure)
			}
		}
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(prof.Upstreams), func(u *profile.Upstream) bool { return u.Disabled })
	if key != "" {
		chosen = []*profile.Upstream{prof.Upstream(key)}
	}
	report := doctor.Report{Profile: prof.Name, ConfigPath: prof.Source.Path, Notes: doctor.SystemNotes(runtime.GOOS)}
	if report.Upstreams, err = f.examine(cmd, prof.Source, chosen); err != nil {
		return err
	}
	// Without a home directory there are no agents' files to check.
	if inv, err := agentInventory(cmd); err == nil {
		report.AddEntries(inv, prof, key, !cmd.Flag("config").Changed)
	}
	report.AddFailedConnects(failures, prof)
	report.AddUnmatchedRules(prof)
	report.AddLock(pin.Read(prof.Source), prof)
	if f.apply {
		if err := repair(prof.Source, &report); err != nil {
			return err
		}
	}
	var failed error
	if report.Conclude(); report.Status == doctor.RepairNeeded {
		failed = errReported
	}
	if wantsJSON(cmd) {
		return cmp.Or(printJSON(cmd, report), failed)
	}
	return cmp.Or(printDiagnosis(cmd, report), failed)
}

func (f *doctorFlags) examine(cmd *cobra.Command, src profile.Source, upstreams []*profile.Upstream) ([]*doctor.Upstream, error) {
	given, err := inputs(f.workspaces)
	if err != nil {
		return nil, err
	}
	who := caller()
	var diagnoses []*doctor.Upstream
	for _, u := range upstreams {
		own := inputsOf(u, given)
		var fatal error
		inspect := func(u *profile.Upstream, as profile.Context) control.Listing {
			resp, err := runOnce(cmd, src, &control.Request{
				Op: control.OpInspect, Agent: "doctor", Upstream: u.Key, Inputs: own, Refresh: true,
				Caller: &control.Caller{Env: as.Env, Dir: as.Dir},
			})
			if err == nil {
				return resp.Listings[0]
			}
			// Only the server's own failure is a finding.
			if refusal, ok := errors.AsType[*control.Error](err); !ok || refusal.Kind != control.KindFailed || errors.Is(err, context.Canceled) {
				fatal = err
			}
			return control.Listing{Error: err.Error()}
		}
		diagnoses = append(diagnoses, doctor.Examine(u, profile.Context{Env: who.Env, Dir: who.Dir}, own != nil, inspect))
		if fatal != nil {
			return nil, fatal
		}
	}
	return diagnoses, nil
}

// inputsOf returns the one input that u would use, as the broker refuses any other.
func inputsOf(u *profile.Upstream, given map[string]string) map[string]string {
	if source := u.InputSource(given); source != "" {
		return map[string]string{source: given[source]}
	}
	return nil
}

func repair(src profile.Source, report *doctor.Report) error {
	unmapped := slices.DeleteFunc(slices.Clone(report.Upstreams), func(d *doctor.Upstream) bool { return len(d.Unmapped) == 0 })
	if len(unmapped) == 0 {
		return nil
	}
	backup, err := editProfile(src, func(data []byte) (_ []byte, err error) {
		for _, d := range unmapped {
			if data, err = edit.AddPathArguments(src, data, d.Name, d.Unmapped); err != nil {
				return nil, err
			}
		}
		return data, nil
	})
	if err != nil {
		return err
	}
	report.Backup = &backup
	for _, d := range unmapped {
		d.MarkRepaired()
	}
	return nil
}

// printDiagnosis keeps stdout to the key=value lines that scripts read.
func printDiagnosis(cmd *cobra.Command, report doctor.Report) error {
	status := func(s doctor.Status, findings []doctor.Finding) string {
		switch {
		case s != doctor.NotApplicable || !isTerminal(cmd.OutOrStdout()):
			return string(s)
		case slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Kind == doctor.NotInspected }):
			return string(doctor.NotInspected)
		}
		return string(doctor.Healthy)
	}
	lines := []string{"profile=" + report.Profile, "status=" + status(report.Status, nil)}
	for _, d := range report.Upstreams {
		lines = append(lines, d.Name+"="+status(d.Status, d.Findings))
	}
	if report.Backup != nil {
		lines = append(lines, "backup="+*report.Backup)
	}
	err := printLines(cmd, lines)
	var findings findingList
	findings.add(report.Profile, report.Findings)
	for _, d := range report.Upstreams {
		findings.add(d.Name, d.Findings)
	}
	if findings.print(cmd); findings == nil && report.Backup == nil {
		notef(cmd, "No problems found.")
	}
	for _, note := range report.Notes {
		notef(cmd, "%s", note)
	}
	return err
}

// findingList holds each finding once, with all the subjects that have it.
type findingList []sharedFinding

type sharedFinding struct {
	doctor.Finding
	subjects []string
}

func (l *findingList) add(subject string, findings []doctor.Finding) {
	for _, f := range findings {
		i := slices.IndexFunc(*l, func(known sharedFinding) bool { return known.SameAs(f) })
		if i < 0 {
			*l = append(*l, sharedFinding{f, []string{subject}})
			continue
		}
		known := &(*l)[i]
		known.Entries, known.Failures = union(known.Entries, f.Entries), union(known.Failures, f.Failures)
		known.subjects = union(known.subjects, []string{subject})
	}
}

func union[T comparable](a, b []T) []T {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(item T) bool { return slices.Contains(a, item) }))
}

func (l *findingList) print(cmd *cobra.Command) {
	for _, f := range *l {
		if f.Warning {
			f.Problem = "warning: " + f.Problem
		}
		notef(cmd, "%s: %s", strings.Join(f.subjects, ", "), f.Problem)
		for _, e := range f.Entries {
			notef(cmd, "  entry: %q in %s", e.Name, termtext.Line(e.File))
		}
		for _, failure := range f.Failures {
			notef(cmd, "  %s", failure)
		}
		notef(cmd, "  fix: %s", f.Fix)
	}
}
