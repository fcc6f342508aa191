package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/internal/agents/config"
	"sluice/internal/auth"
	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/manage"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/text/termtext"
	"sluice/internal/textedit"
)

// withDryRun gives a command the flag --dry-run.
func withDryRun(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("dry-run", false, "say what would change, and write nothing")
	return cmd
}

func isDryRun(cmd *cobra.Command) bool {
	flag := cmd.Flag("dry-run")
	return flag != nil && flag.Value.String() == "true"
}

// planChange reads the files and makes an operation's edits in memory. A refusal exits 2.
func planChange(cmd *cobra.Command, operation func(*manage.Plan) error) (plan *manage.Plan, writes []textedit.Write, err error) {
	var o manage.Options
	if o.Source, err = editableSource(cmd); err != nil {
		return nil, nil, err
	}
	var problems [4]error
	o.Machine, problems[0] = config.ThisMachine(currentDir())
	o.StateRoot, problems[1] = paths.StateRoot()
	o.Executable, problems[2] = ownPath()
	o.Store, problems[3] = secretStore()
	if err = errors.Join(problems[:]...); err == nil {
		plan, err = manage.Open(o)
	}
	if err != nil {
		return nil, nil, err
	}
	if err = operation(plan); err == nil {
		writes, err = plan.Writes()
	}
	if err != nil {
		return nil, nil, usagef("%v", err)
	}
	return plan, writes, nil
}

// commitChange is planChange under the lock, followed by the writes.
func commitChange(cmd *cobra.Command, operation func(*manage.Plan) error) (*manage.Plan, error) {
	tx, _, err := beginEdit()
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	plan, writes, err := planChange(cmd, operation)
	if err != nil {
		return nil, err
	}
	made, err := plan.Commit(tx, writes)
	if noteNewStore(cmd, plan.Store, made); err != nil && !errors.Is(err, textedit.ErrHalfDone) {
		err = fmt.Errorf("%w\nEvery file is as it was.", err) //nolint:staticcheck // a report of several lines
	}
	return plan, err
}

// change runs an operation as one transaction, or with --dry-run only plans it, and says what changed.
func change(cmd *cobra.Command, operation func(*manage.Plan) error) (plan *manage.Plan, err error) {
	tense := ""
	if isDryRun(cmd) {
		tense = "would have "
		plan, _, err = planChange(cmd, operation)
	} else {
		plan, err = commitChange(cmd, operation)
	}
	if err != nil {
		return nil, err
	}
	// The login goes before anything is printed, since a closed pipe would end this command.
	if plan.OldKey != "" && !isDryRun(cmd) {
		err = moveLogin(auth.Open(plan.Store, plan.Source), plan.OldKey, plan.NewKey)
		dropCachedLists(plan.Source, plan.OldKey, cmp.Or(plan.NewKey, plan.OldKey))
	}
	var lines []string
	for _, line := range plan.Changes {
		lines = append(lines, tense+termtext.Line(line))
	}
	if plan.ChangesProfile() {
		lines = append(lines, "profile="+plan.Source.Path)
	}
	if err := printLines(cmd, lines); err != nil {
		return nil, err
	}
	for _, text := range plan.Notes {
		notef(cmd, "%s", text)
	}
	for _, text := range plan.Warnings {
		warnf(cmd, "warning: %s", text)
	}
	switch {
	case isDryRun(cmd):
		notef(cmd, "This was a dry run; no file was changed.")
		return plan, nil
	case len(lines) == 0:
		notef(cmd, "No file was changed.")
	case plan.ChangesAgents():
		notef(cmd, "An agent that is running reads its changed entries when it next starts.")
	}
	if plan.ChangesProfile() {
		awaitReload(cmd, plan.Source)
	}
	return plan, err
}

// moveLogin gives an upstream's login, if it has one, to another key. With "" it forgets it.
func moveLogin(logins *auth.Logins, from, to string) error {
	if to == "" {
		if err := logins.Forget(from); err != nil {
			return fmt.Errorf("the login of %s was not deleted: %w", from, err)
		}
	} else if err := logins.Rename(from, to); err != nil {
		return fmt.Errorf("the login of %s did not follow it: %w; run `sluice login %s`", from, err, to)
	}
	return nil
}

// runChange is change for a command that has nothing more to say.
func runChange(cmd *cobra.Command, operation func(*manage.Plan) error) error {
	_, err := change(cmd, operation)
	return err
}

// awaitReload has a running daemon take up the profile now, so that an agent's next call meets the change.
func awaitReload(cmd *cobra.Command, src profile.Source) {
	resp, err := client.Do(cmd.Context(), src, &control.Request{Op: control.OpStatus}, client.Options{SocketOnly: true})
	if err == nil && resp.Status != nil {
		for _, problem := range resp.Status.Problems {
			warnf(cmd, "warning: %s", problem)
		}
	}
}
