package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/agents/migrate"
	"sluice/internal/profile"
	"sluice/internal/text/termtext"
)

func changedFiles(files []*migrate.File) []*migrate.File {
	return slices.DeleteFunc(slices.Clone(files), func(f *migrate.File) bool { return !f.Changed })
}

// warn says what the user should know before any file changes.
func (m *migration) warn(cmd *cobra.Command, plan *migrate.Plan) {
	warnings := slices.Clone(plan.Warnings)
	if changed := changedFiles(plan.Files); !m.undo && len(changed) > 0 {
		for _, f := range changed {
			if f.Project != "" {
				warnings = append(warnings, f.Path+" is a project's file. If it is committed, keep this change out of the commit: teammates may not have Sluice, or your profile")
			}
		}
		if m.http {
			warnings = append(warnings,
				"tool names change to UPSTREAM__TOOL on one server, so permission rules and approvals that name the old servers or tools no longer apply",
				"the broker must be running for these agents to have tools: `"+cmd.Root().Name()+" daemon start"+configFlag(cmd)+"`")
		}
	}
	for _, text := range warnings {
		warnf(cmd, "warning: %s", text)
	}
}

// configFlag repeats --config, for a command that is suggested.
func configFlag(cmd *cobra.Command) string {
	if flag := cmd.Flag("config"); flag.Changed {
		return " --config " + termtext.Shell(flag.Value.String())
	}
	return ""
}

// results returns the lines that scripts read. For a move they are the same as Irigate's.
func (m *migration) results(plan *migrate.Plan) []string {
	verb := "migrated "
	if m.undo {
		verb = "restored "
	}
	var lines []string
	for _, f := range changedFiles(plan.Files) {
		lines = append(lines, verb+f.Path)
	}
	if !m.undo {
		lines = append(lines, "profile="+plan.Profiles[0].Path, "upstreams="+strconv.Itoa(plan.Upstreams))
	}
	return lines
}

// migrationDiff compares entries, not lines: the text around a change, even on
// its own line, may be a secret.
func migrationDiff(plan *migrate.Plan) []string {
	var lines []string
	for _, f := range changedFiles(slices.Concat(plan.Files, plan.Profiles)) {
		lines = append(lines, "--- "+f.Path, "+++ "+f.Path)
		for _, e := range f.Entries {
			if e.Reason != "" {
				continue
			}
			lines = append(lines, "@@ "+termtext.Line(e.Name)+" @@")
			for _, line := range e.Old {
				lines = append(lines, "-"+termtext.Line(line))
			}
			for _, line := range e.New {
				lines = append(lines, "+"+termtext.Line(line))
			}
		}
	}
	return lines
}

// summarise says what moved, what did not and why, and what to do next.
func (m *migration) summarise(cmd *cobra.Command, plan *migrate.Plan) {
	for _, f := range plan.Files {
		notef(cmd, "%s (%s)", f.Path, f.Client)
		if len(f.Entries) == 0 && !m.undo {
			notef(cmd, "  no servers")
		}
		for _, e := range f.Entries {
			notef(cmd, "  %s", termtext.Line(e.Name+": "+m.outcome(e)))
			for _, note := range e.Notes {
				notef(cmd, "    %s", termtext.Line(note))
			}
		}
	}
	for _, f := range plan.Profiles {
		for _, e := range f.Entries {
			if e.Reason != "" {
				notef(cmd, "Upstream %s stays in %s: %s.", e.Name, f.Path, e.Reason)
			}
		}
		if f.Removed && !m.dryRun {
			notef(cmd, "Removed %s, which held nothing else.", f.Path)
		}
	}
	for _, entry := range plan.Dependents {
		warnf(cmd, "warning: %s still needs Sluice", termtext.Line(entry))
	}
	if len(plan.Secrets) > 0 && !m.dryRun {
		notef(cmd, "In the store: %s. `%s secret set NAME` rotates one for every agent.", profile.ShortList(plan.Secrets), cmd.Root().Name())
	}
	selection := "--all"
	if !m.all {
		var paths []string
		for _, f := range changedFiles(plan.Files) {
			paths = append(paths, termtext.Shell(f.Path))
		}
		selection = strings.Join(paths, " ")
	}
	switch changed := changedFiles(slices.Concat(plan.Files, plan.Profiles)); {
	case len(changed) == 0 && m.undo:
		notef(cmd, "Nothing to undo; no file was changed.")
	case len(changed) == 0:
		notef(cmd, "Nothing to move; no file was changed.")
	case m.dryRun:
		notef(cmd, "This was a dry run; no file was changed.")
	case m.undo:
		notef(cmd, "Restart the agents. The backups, which may hold secrets, are still in %s.", plan.Backups)
	default:
		notef(cmd, "Restart the agents. Backups are in %s.\nTo undo: %s migrate --undo %s%s", plan.Backups, cmd.Root().Name(), selection, configFlag(cmd))
		offerSharing(cmd, plan)
	}
	noteLogins(cmd, plan)
}

// noteLogins asks no server, so it cannot tell one that is open from one that needs a login.
func noteLogins(cmd *cobra.Command, plan *migrate.Plan) {
	keys := movedKeys(plan, func(e *migrate.Entry) bool { return e.MayNeedLogin })
	if len(keys) == 0 {
		return
	}
	notef(cmd, "An agent's own logins do not move. Each of these needs one, unless its server is open to all; `%s doctor` finds out:", cmd.Root().Name())
	for _, key := range keys {
		notef(cmd, "  %s login %s%s", cmd.Root().Name(), key, configFlag(cmd))
	}
}

// movedKeys returns the upstreams of the moved entries that are wanted, each once.
func movedKeys(plan *migrate.Plan, wanted func(*migrate.Entry) bool) (keys []string) {
	for _, f := range plan.Files {
		for _, e := range f.Entries {
			if wanted(e) && e.Reason == "" && !slices.Contains(keys, e.Key) {
				keys = append(keys, e.Key)
			}
		}
	}
	return keys
}

func offerSharing(cmd *cobra.Command, plan *migrate.Plan) {
	if keys := movedKeys(plan, func(e *migrate.Entry) bool { return e.Shareable }); len(keys) > 0 {
		notef(cmd, "Agents can share a process of %s, which saves more memory: %s share --known%s", strings.Join(keys, ", "), cmd.Root().Name(), configFlag(cmd))
	}
}

func (m *migration) outcome(e *migrate.Entry) string {
	var done string
	switch {
	case e.Reason != "":
		return "left alone: " + e.Reason
	case m.undo && e.New == nil:
		done = "removed"
	case m.undo:
		done = "put back"
	case e.Updated:
		done = "updated, with its variables in upstream " + e.Key
	case e.Key == "":
		done = "pointed at the broker"
	default:
		done = "moved to upstream " + e.Key
	}
	if m.dryRun {
		return "would be " + done
	}
	return done
}
