package cli

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"sluice/internal/control"
	"sluice/internal/text/termtext"
)

type callFlags struct {
	resultFlags
	args, arguments string
	dryRun          bool
}

// resultFlags are those of the commands that print a server's result.
type resultFlags struct {
	scope
	timeout  string
	text     bool
	maxChars int
}

// renderer returns the text to print for a result.
type renderer func(*cobra.Command, jsontext.Value) string

func (r *resultFlags) register(cmd *cobra.Command) *cobra.Command {
	f := cmd.Flags()
	f.BoolVar(&r.text, "text", false, "print only the text, and save images and audio to files")
	f.IntVar(&r.maxChars, "max-chars", 0, "cut the output at `N` characters, and save the whole to a file")
	f.StringVar(&r.timeout, "timeout", "", "give up after this many `seconds`, or a time such as 2m (default: the profile's)")
	r.scope.register(cmd)
	return cmd
}

func newCall() *cobra.Command {
	var flags callFlags
	cmd := &cobra.Command{
		Use:   "call UPSTREAM TOOL [key=value | key:=JSON | key@=FILE]...",
		Short: "Call a tool and print its result",
		Long: `Call a tool, named as UPSTREAM TOOL or UPSTREAM__TOOL, and print its result as JSON.

A key=value is typed by the tool's schema; repeat a key to build an array, and
write opts.limit=5 to build an object. A key@=FILE takes its value from a file.
A key:=JSON is sent as written. All go over the object that --args gives.`,
		Example: `  sluice call example echo text=hello --text
  sluice call github__list_issues repo=cli labels:='["bug"]' --max-chars 4000
  sluice call docs search --args '{"query":"safety"}'
  sluice call browser navigate --args @page.json --session review`,
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: completeTool,
		RunE:              flags.call,
	}
	f := cmd.Flags()
	f.StringVar(&flags.args, "args", "", "the arguments as one `JSON` object, @file, or - for stdin")
	f.StringVar(&flags.arguments, "arguments", "", "the same as --args `JSON`")
	f.BoolVar(&flags.dryRun, "dry-run", false, "say what policy would decide and why, and send nothing")
	flags.register(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown flag") {
			return usagef("%v; a tool's own arguments are written key=value", err)
		}
		return err
	})
	return cmd
}

func (f *callFlags) call(cmd *cobra.Command, args []string) error {
	req, words, err := toolRequest(control.OpCall, args)
	if err != nil {
		return err
	}
	if req.Pairs, err = readPairs(words, cmd.InOrStdin()); err != nil {
		return err
	}
	switch short, long := cmd.Flags().Changed("args"), cmd.Flags().Changed("arguments"); {
	case short && long:
		return usagef("--args and --arguments are one flag; give only one")
	case short || long:
		if req.Arguments, err = readArguments(f.args+f.arguments, cmd.InOrStdin()); err != nil {
			return err
		}
	}
	if f.dryRun {
		return f.decide(cmd, req)
	}
	return f.run(cmd, req, resultText)
}

// decide has an operation of its own, because an older daemon would ignore a flag and make the call.
func (f *callFlags) decide(cmd *cobra.Command, req *control.Request) error {
	req.Op = control.OpDecide
	resp, err := f.ask(cmd, req)
	var d control.Decision
	if resp == nil || json.Unmarshal(resp.Result, &d) != nil {
		return cmp.Or(err, errors.New("the daemon's answer holds no decision; run `sluice daemon restart`"))
	}
	line := d.Action + ": " + d.Why
	if d.Reason != "" {
		line += " (" + d.Reason + ")"
	}
	return cmp.Or(printText(cmd, termtext.Line(line)), err)
}

// run sends a request and prints its result, by asText under --text.
func (r *resultFlags) run(cmd *cobra.Command, req *control.Request, asText renderer) (err error) {
	if req.Progress = isTerminal(cmd.ErrOrStderr()); r.maxChars < 0 {
		return usagef("--max-chars cannot be negative")
	}
	if cmd.Flags().Changed("timeout") {
		if req.TimeoutSeconds, err = parseTimeout(r.timeout); err != nil {
			return err
		}
	}
	resp, err := r.ask(cmd, req)
	if err != nil {
		return withHint(cmd, resp, err)
	}
	render, ext := renderer(jsonText), ".json"
	if r.text {
		render, ext = asText, ".txt"
	}
	if err = printTruncated(cmd, render(cmd, resp.Result), r.maxChars, ext); err == nil && resp.IsError {
		err = errReported
	}
	return withHint(cmd, resp, err)
}

// withHint prints the daemon's hint about the arguments. If the request failed, the
// hint is appended to the error instead, so that it still comes last.
func withHint(cmd *cobra.Command, resp *control.Response, err error) error {
	switch {
	case resp == nil || resp.Hint == "":
	case resp.Error != nil:
		resp.Error.Message += "\n" + resp.Hint
	default:
		warnf(cmd, "%s", resp.Hint)
	}
	return err
}

func parseTimeout(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if d, durationErr := time.ParseDuration(text); durationErr == nil {
		n, err = d.Seconds(), nil
	}
	if err == nil && n > 0 && n <= control.MaxTimeout.Seconds() {
		return n, nil
	}
	return 0, usagef("--timeout takes seconds, or a time such as 2m, above 0 and at most 24h")
}
