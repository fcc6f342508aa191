package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/pin"
)

// diffReport is the JSON of `diff`.
type diffReport struct {
	Upstream string `json:"upstream"`
	Pinned   bool   `json:"pinned"`
	// Noticed is when the last change of an upstream without a pin was seen.
	Noticed     time.Time        `json:"noticed,omitzero"`
	Differences []pin.Difference `json:"differences"`
}

func newDiff() *cobra.Command {
	var flags reviewer
	cmd := withJSON(&cobra.Command{
		Use:   "diff UPSTREAM [-- ARGS...]",
		Short: "Show how a server's tools and instructions have changed",
		Long: `Start a server, and show how what it lists to any client differs from its pin. For one
that is not pinned, show its last change. Invisible characters are written as \u200b.

A pinned server runs at its pinned version; ` + "`sluice pin UPSTREAM --update`" + ` shows the newest.`,
		Example:           "  sluice diff docs",
		Args:              func(cmd *cobra.Command, args []string) error { return takes(1, 1)(cmd, flags.beforeDash(cmd, args)) },
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			key := args[0]
			prof, lock, err := loadPins(cmd)
			if err != nil {
				return err
			}
			review, err := flags.review(cmd, prof, key)
			if err != nil {
				return err
			}
			report := diffReport{Upstream: key}
			switch p := lock.Of(prof, prof.Upstream(key)); {
			case p != nil:
				if report.Pinned, report.Differences = true, pin.Diff(p.Snapshot, review.Found, review.Origins); len(report.Differences) == 0 {
					notef(cmd, "%s is as it was pinned.", key)
				} else {
					defer notef(cmd, "`sluice pin %s` accepts these changes.", key)
				}
			case review.Last == nil:
				notef(cmd, "%s is not pinned, and no change of it has been seen.", key)
			default:
				report.Noticed, report.Differences = review.Last.Time.Truncate(time.Second), pin.Diff(review.Last.Before, review.Last.After, nil)
				notef(cmd, "%s is not pinned. Its last change was seen at %s:", key, review.Last.Time.Local().Format(time.DateTime))
			}
			return printResult(cmd, report, differenceLines(key, report.Differences)...)
		},
	})
	workspaceFlag(cmd, &flags.workspaces)
	return cmd
}

func differenceLines(key string, differences []pin.Difference) (lines []string) {
	for i, d := range differences {
		if i > 0 {
			lines = append(lines, "")
		}
		lines = append(append(lines, key+": "+d.Title()), d.Lines...)
	}
	return lines
}
