package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/profile/paths"
)

func newApprove() *cobra.Command {
	var deny, show bool
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Answer the calls that wait for approval",
		Long: `Show each call that a rule has made wait for you, and ask whether it may go on.
With an ID, allow that call. An answer holds for that one call, with its arguments.

It works only on the host: not in a sandbox, through a bridge or over HTTP.`,
		Example: `  sluice approve
  sluice approve --json
  sluice approve k3x7qa
  sluice approve --deny k3x7qa`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case paths.BridgeDir() != "": // on macOS, it is the only sign of a sandbox that allows sockets
				return errors.New("a bridge does not offer approve; run it on the host, without SLUICE_BRIDGE_DIR")
			case deny && show:
				return usagef("--show answers nothing, so it does not go with --deny")
			case len(args) == 0 && (deny || show):
				return usagef("give the call's ID; `sluice approve` shows those that wait")
			case len(args) == 0:
				return reviewWaiting(cmd)
			case show:
				return showWaiting(cmd, args[0])
			case wantsJSON(cmd):
				return usagef("--json only lists, so it takes an ID only with --show")
			}
			return answerWaiting(cmd, control.Answer{ID: args[0], Allow: !deny})
		},
	}
	cmd.Flags().BoolVar(&deny, "deny", false, "refuse the call with this ID")
	cmd.Flags().BoolVar(&show, "show", false, "print the call with this ID and its whole arguments, and answer nothing")
	return withJSON(cmd)
}

// listWaiting returns every waiting call or, unless only is nil, that one.
func listWaiting(cmd *cobra.Command, only *control.Answer) (calls []control.Waiting, err error) {
	resp, err := sendApproval(cmd, control.OpWaiting, only)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(resp.Result, &calls, control.Verbatim()) != nil || only != nil && len(calls) != 1 {
		return nil, errors.New("the daemon's answer does not list the waiting calls; run `sluice daemon restart`")
	}
	return calls, nil
}

func sendApproval(cmd *cobra.Command, op control.Op, answer *control.Answer) (resp *control.Response, err error) {
	req := &control.Request{Op: op}
	if answer != nil {
		if req.Arguments, err = json.Marshal(answer); err != nil {
			return nil, usagef("%q is not the id of a call", answer.ID)
		}
	}
	resp, err = send(cmd, req, client.Options{SocketOnly: true})
	if errors.Is(err, control.ErrSandboxed) { // whose own advice, to use a bridge, does not help here
		return nil, fmt.Errorf("%w; run `sluice approve` on the host", control.ErrSandboxed)
	} else if answer != nil && errors.Is(err, client.ErrNotRunning) {
		return nil, errors.New("no daemon is running for this profile, so no call is waiting")
	}
	return resp, err
}

func showWaiting(cmd *cobra.Command, id string) error {
	calls, err := listWaiting(cmd, &control.Answer{ID: id})
	if err != nil {
		return err
	}
	return printResult(cmd, calls, waitingText(calls[0]))
}

func answerWaiting(cmd *cobra.Command, answer control.Answer) error {
	resp, err := sendApproval(cmd, control.OpApprove, &answer)
	if err != nil {
		return err
	}
	return printText(cmd, resp.Note)
}

func waitingText(w control.Waiting) string {
	return fmt.Sprintf("%s (by %s, %v left): %s", w.ID, w.Transport, max(0, time.Until(w.Expires)).Round(time.Second), w.Text)
}

// reviewWaiting asks about each call in turn. Only a plain yes or no is an answer, so with no input it just lists them.
func reviewWaiting(cmd *cobra.Command) error {
	calls, err := listWaiting(cmd, nil)
	switch {
	case err != nil && !errors.Is(err, client.ErrNotRunning):
		return err
	case wantsJSON(cmd):
		return printJSON(cmd, calls)
	case len(calls) == 0:
		notef(cmd, "No call is waiting for approval.")
	}
	var failed error
	for _, w := range calls {
		if err := printText(cmd, waitingText(w)+"\n\n"); err != nil {
			return err
		}
		if w.Cut {
			notef(cmd, "`sluice approve --show %s` prints what was cut.", w.ID)
		}
		switch word := readAnswer(cmd, "Allow "+w.ID+"? [y/n, or Enter to leave it waiting]"); word {
		case "y", "yes", "n", "no":
			if err := answerWaiting(cmd, control.Answer{ID: w.ID, Allow: word[0] == 'y'}); err != nil {
				warnf(cmd, "%v", err)
				failed = errReported
			}
		default:
			notef(cmd, "It still waits: `sluice approve %s` allows it, and `sluice approve --deny %[1]s` refuses it.", w.ID)
		}
	}
	return failed
}
