package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"sluice/internal/control"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/textedit"
)

type pinFlags struct {
	reviewer
	all, yes bool
}

// reviewer starts servers for `pin` and `diff`.
type reviewer struct {
	control.PinQuery
	workspaces []string
	passed     []string // what follows "--", for a server with pass_args
}

// beforeDash returns the command's own arguments, and keeps the rest for the server.
func (r *reviewer) beforeDash(cmd *cobra.Command, args []string) []string {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, r.passed = args[:dash], args[dash:]
	}
	return args
}

func newPin() *cobra.Command {
	flags := pinFlags{reviewer: reviewer{PinQuery: control.PinQuery{Pin: true}}}
	cmd := &cobra.Command{
		Use:   "pin {UPSTREAM [-- ARGS...] | --all}",
		Short: "Hold a server at its version, and withhold tools that change",
		Long: `Start a server, show what it lists, and after asking write its instructions, its tools
and its package's version to a lock file beside the profile. From then on it starts at
that version, and a tool that is new or changed is withheld and refused.

Servers list other tools to other clients, so the pin also takes in what agents have been
shown, or have had withheld. For a server that is already pinned, this accepts its changes.

--update runs the newest version that the command allows, in order to list its tools.
A server with pass_args needs the arguments that an agent gives it, after "--".`,
		Example: "  sluice pin docs\n  sluice pin --all --yes\n  sluice pin docs --update",
		Args: func(cmd *cobra.Command, args []string) error {
			if flags.all {
				return takes(0, 0)(cmd, args)
			}
			return takes(1, 1)(cmd, flags.beforeDash(cmd, args))
		},
		ValidArgsFunction: completeUpstream,
		RunE:              flags.run,
	}
	cmd.Flags().BoolVar(&flags.all, "all", false, "pin every enabled upstream")
	cmd.Flags().BoolVar(&flags.Update, "update", false, "try the newest version")
	cmd.Flags().BoolVar(&flags.Fresh, "fresh", false, "accept only what the server lists now, and nothing that was seen earlier")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	workspaceFlag(cmd, &flags.workspaces)
	return cmd
}

// loadPins returns the profile and its pins. A lock file that cannot be used exits 2, as a faulty profile does.
func loadPins(cmd *cobra.Command) (*profile.Profile, pin.Lock, error) {
	prof, err := loadProfile(cmd)
	if err != nil {
		return nil, pin.Lock{}, err
	}
	lock := pin.Read(prof.Source)
	if err := lock.Fault(); err != nil {
		return nil, lock, usagef("%v", err)
	}
	return prof, lock, nil
}

func (f *pinFlags) run(cmd *cobra.Command, args []string) error {
	keys := f.beforeDash(cmd, args)
	prof, lock, err := loadPins(cmd)
	switch {
	case err != nil:
		return err
	case prof.Source.Embedded():
		return usagef("there is no profile to keep a lock file beside; `sluice add` or `sluice migrate` makes one")
	case f.all:
		keys = slices.DeleteFunc(prof.Keys(), func(key string) bool {
			switch u := prof.Upstream(key); {
			case u.Disabled:
			case u.PassArgs:
				notef(cmd, "%s is left out, since it takes arguments from its agent; `sluice pin %[1]s -- ARGS` pins it.", key)
			case !u.VisibleTo((*profile.Context)(caller()), ""):
				notef(cmd, "%s is left out, since it serves only %s; pin it from there.", key, u.Root)
			default:
				return false
			}
			return true
		})
	}
	var (
		accepted = map[string]*pin.Pin{}
		lines    []string
		failed   error
	)
	for _, key := range keys {
		next, outcome, err := f.propose(cmd, prof, lock, key)
		switch {
		case err != nil && (!f.all || errors.Is(err, context.Canceled)):
			return err
		case err != nil:
			warnf(cmd, "%v", err)
			failed = errReported
			continue
		}
		accepted[key], lines = next, append(lines, key+"="+outcome)
	}
	if len(accepted) == 0 {
		return failed
	}
	err = editPins(prof.Source, func(pins map[string]*pin.Pin) {
		for key := range accepted {
			delete(pins, lock.KeyOf(prof, prof.Upstream(key)))
		}
		maps.Copy(pins, accepted)
	})
	if err != nil {
		return err
	}
	if state, err := paths.StateFiles(prof); err == nil && f.Fresh {
		for key, p := range accepted {
			pin.Store{Dir: state.Seen}.KeepOnly(prof, prof.Upstream(key), p.Surface)
		}
	}
	awaitReload(cmd, prof.Source)
	return cmp.Or(printLines(cmd, append(lines, "lock="+pin.Path(prof.Source))), failed)
}

// propose shows what a new pin of one upstream would allow, and returns that pin if the user accepts it.
func (f *pinFlags) propose(cmd *cobra.Command, prof *profile.Profile, lock pin.Lock, key string) (_ *pin.Pin, outcome string, err error) {
	review, err := f.review(cmd, prof, key)
	if err != nil {
		return nil, "", err
	}
	old, next := lock.Of(prof, prof.Upstream(key)), pin.New(review.Found)
	question := "Pin " + key + " as it is?"
	switch {
	case old.Equal(next):
		return old, "unchanged", nil
	case old == nil:
		err = printLines(cmd, review.Summary(key))
	default:
		question = "Accept these changes of " + key + "?"
		err = printLines(cmd, differenceLines(key, pin.Diff(old.Snapshot, next.Snapshot, review.Origins)))
	}
	if err == nil && !f.yes && !agrees(cmd, question) {
		err = fmt.Errorf("not confirmed, so nothing was changed for %s; --yes skips the question", key)
	}
	return next, "pinned", err
}

// review starts a server in this process, so that no version which is only being tried ever serves an agent.
func (r *reviewer) review(cmd *cobra.Command, prof *profile.Profile, key string) (*pin.Review, error) {
	u := prof.Upstream(key)
	switch {
	case u == nil:
		return nil, profile.NoUpstream(key, prof.Keys())
	case u.PassArgs && len(r.passed) == 0:
		return nil, usagef("%s takes arguments from its agent; give them as in `%s %[1]s -- ARGS`", key, cmd.CommandPath())
	case !u.PassArgs && len(r.passed) > 0:
		return nil, usagef("%s has no `pass_args`, so it takes no arguments after --", key)
	}
	given, err := inputs(r.workspaces)
	if err != nil {
		return nil, err
	}
	req := &control.Request{Op: control.OpPin, Upstream: key, Inputs: inputsOf(u, given), Caller: caller()}
	req.Caller.Args = r.passed
	req.Arguments, _ = json.Marshal(r.PinQuery) // its fields are plain
	ctx, stop := interruptible(cmd)             // so that an interrupt is not taken for one server's failure
	defer stop()
	resp, err := runOnce(cmd, prof.Source, req)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	review := new(pin.Review)
	if err := json.Unmarshal(resp.Result, review); err != nil {
		return nil, err
	}
	for _, note := range review.Notes {
		notef(cmd, "%s", note)
	}
	return review, nil
}

// editPins changes the lock file in one transaction.
func editPins(src profile.Source, change func(map[string]*pin.Pin)) error {
	tx, _, err := beginEdit()
	if err != nil {
		return err
	}
	defer tx.Close()
	write, err := pin.Edit(src, change)
	if err != nil {
		return err
	}
	return tx.Commit([]textedit.Write{write})
}

func newUnpin() *cobra.Command {
	return &cobra.Command{
		Use:               "unpin UPSTREAM",
		Short:             "Remove a server's pin",
		Long:              "Remove a server from the lock file. Nothing of it is withheld any more, and its next start takes\nwhichever version its command asks for.",
		Example:           "  sluice unpin docs",
		Args:              takes(1, 1),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			prof, lock, err := loadPins(cmd)
			if err != nil {
				return err
			}
			key := args[0]
			switch u := prof.Upstream(key); {
			case slices.Contains(lock.Unused(prof), key):
			case u == nil:
				return profile.NoUpstream(key, prof.Keys())
			case lock.Of(prof, u) == nil:
				notef(cmd, "%s is not pinned, so no file was changed.", key)
				return nil
			default:
				key = lock.KeyOf(prof, u)
			}
			if err := editPins(prof.Source, func(pins map[string]*pin.Pin) { delete(pins, key) }); err != nil {
				return err
			}
			awaitReload(cmd, prof.Source)
			return printText(cmd, args[0]+"=unpinned")
		},
	}
}
