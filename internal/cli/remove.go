package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"sluice/internal/manage"
	"sluice/internal/text/termtext"
)

func newRename() *cobra.Command {
	return withDryRun(&cobra.Command{
		Use:   "rename UPSTREAM NEW",
		Short: "Give a server another key",
		Long: `Change a server's key, in the profile and in the agents' entries. The entries keep
their names, so permission rules hold, and running agents follow. The server is
restarted, and merged names change from UPSTREAM__TOOL to NEW__TOOL.`,
		Example:           "  sluice rename github work-github",
		Args:              takes(2, 2),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runChange(cmd, func(plan *manage.Plan) error { return plan.Rename(args[0], args[1]) })
		},
	})
}

func newRemove() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "remove UPSTREAM",
		Short: "Remove a server from the profile and every agent",
		Long: `Remove a server from the profile, and its entries from the agents' files, after
asking. Its login and its pin go too. Copies of the files as they were are kept in
.backups, under Sluice's state.`,
		Example:           "  sluice remove github --yes",
		Args:              takes(1, 1),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			remove := func(plan *manage.Plan) error { return plan.Remove(args[0]) }
			if yes || isDryRun(cmd) {
				return runChange(cmd, remove)
			}
			// The question is asked before the lock is taken, so that it holds up no other command.
			asked, _, err := planChange(cmd, remove)
			if err != nil {
				return err
			}
			notef(cmd, "If you go on, Sluice will have:")
			for _, line := range asked.Changes {
				notef(cmd, "  %s", termtext.Line(line))
			}
			if !agrees(cmd, "Remove "+args[0]+"?") {
				return errors.New("not confirmed, so no file was changed; --yes skips the question")
			}
			return runChange(cmd, func(plan *manage.Plan) error {
				if err := remove(plan); err != nil || slices.Equal(plan.Changes, asked.Changes) {
					return err
				}
				return errors.New("the agents' entries changed while you were asked; run the command again")
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return withDryRun(cmd)
}
