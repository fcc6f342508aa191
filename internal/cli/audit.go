package cli

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/audit"
)

type auditFlags struct {
	filter          audit.Filter
	since, until    string
	lines           int
	follow, summary bool
}

func newAudit() *cobra.Command {
	var flags auditFlags
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print the latest audit records, or a summary of the calls",
		Long: `Print the latest audit records, oldest first. They say who used which tool and how
it ended, and hold no arguments or results. A terminal gets a table; a pipe, or
--json, gets one JSON object to a line.`,
		Example: `  sluice audit --lines 10
  sluice audit -f --agent codex
  sluice audit --outcome policy_denied --since 1d
  sluice audit --summary --since yesterday --until yesterday`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	f := cmd.Flags()
	f.IntVarP(&flags.lines, "lines", "n", 20, "print the last `N` records that match")
	followFlag(cmd, &flags.follow)
	f.StringVar(&flags.filter.Upstream, "upstream", "", "only the upstream with this `key`")
	f.StringVar(&flags.filter.Tool, "tool", "", "only the tool with this `name`")
	f.StringVar(&flags.filter.Agent, "agent", "", "only the agent with this `label`")
	f.StringVar(&flags.filter.Outcome, "outcome", "", "only this `outcome`, such as success, timeout or policy_denied")
	f.StringVar(&flags.filter.Operation, "operation", "", "only this `operation`: call, list, describe, search, resources, read, prompts or prompt")
	f.StringVar(&flags.filter.Transport, "transport", "", "only this `transport`: http, stdio, unix or file_bridge")
	f.StringVar(&flags.since, "since", "", "only from this `time` on: 90m, 1d, yesterday, 2026-01-31, or RFC 3339")
	f.StringVar(&flags.until, "until", "", "only before this `time`, or to the end of this day")
	f.BoolVar(&flags.summary, "summary", false, "count and time all the calls that match, by agent and tool")
	completeUpstreamFlag(cmd)
	for _, c := range auditChoices() {
		_ = cmd.RegisterFlagCompletionFunc(c.flag, cobra.FixedCompletions(c.values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
	return withJSON(cmd)
}

func (f *auditFlags) run(cmd *cobra.Command) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	_, state, err := loadState(cmd, hostSource)
	if err != nil {
		return err
	}
	if f.summary {
		return printSummary(cmd, state.Dir, f.filter)
	}
	asTable := isTerminal(cmd.OutOrStdout()) && !wantsJSON(cmd)
	if f.follow {
		ctx, stop := interruptible(cmd)
		defer stop()
		emit := func(line []byte) error { return printText(cmd, string(line)) }
		if asTable {
			emit = followedRecords(cmd)
		}
		return audit.Follow(ctx, state.Dir, f.lines, f.filter, emit)
	}
	records, err := audit.Tail(state.Dir, f.lines, f.filter)
	if err != nil {
		return err
	}
	if asTable {
		return printRecords(cmd, records)
	}
	return printText(cmd, string(bytes.Join(records, []byte("\n"))))
}

// check refuses a filter that can never match, since empty output would suggest that nothing happened.
func (f *auditFlags) check(cmd *cobra.Command) (err error) {
	switch {
	case f.lines < 0:
		return usagef("--lines cannot be negative")
	case f.summary && (f.follow || cmd.Flag("lines").Changed):
		return usagef("--summary covers every call that matches, so it takes neither --follow nor --lines; narrow it with --since")
	case f.follow && f.until != "":
		return usagef("--follow has no end, so it does not take --until")
	}
	for _, c := range auditChoices() {
		if value := cmd.Flag(c.flag).Value.String(); value != "" && !slices.Contains(c.values, value) {
			return usagef("--%s must be one of %s", c.flag, strings.Join(c.values, ", "))
		}
	}
	if key, tool, ok := strings.Cut(f.filter.Tool, "__"); ok && f.filter.Upstream == "" {
		f.filter.Upstream, f.filter.Tool = key, tool
	}
	if f.filter.Since, f.filter.Until, err = audit.Period(f.since, f.until, time.Now()); err != nil {
		return usagef("%v", err)
	}
	return nil
}

// flagChoices holds the only values that a flag takes.
type flagChoices struct {
	flag   string
	values []string
}

func auditChoices() []flagChoices {
	return []flagChoices{
		oneOf("outcome", audit.Success, audit.UpstreamError, audit.InvalidTool, audit.PolicyDenied, audit.Timeout, audit.Cancelled, audit.Shutdown),
		oneOf("operation", audit.OpCall, audit.OpList, audit.OpDescribe, audit.OpSearch, audit.OpResources, audit.OpRead, audit.OpPrompts, audit.OpPrompt),
		oneOf("transport", audit.TransportHTTP, audit.TransportStdio, audit.TransportUnix, audit.TransportBridge),
	}
}

func oneOf[T ~string](flag string, values ...T) flagChoices {
	c := flagChoices{flag: flag}
	for _, value := range values {
		c.values = append(c.values, string(value))
	}
	return c
}
