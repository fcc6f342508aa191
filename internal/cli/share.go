package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/control"
	"sluice/internal/known"
	"sluice/internal/policy"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/tools/tooldoc"
)

type shareFlags struct {
	yes, known, anyDirectory bool
	passEnv                  []string
}

func newShare() *cobra.Command {
	var flags shareFlags
	cmd := &cobra.Command{
		Use:   "share {UPSTREAM | --known}",
		Short: "Test a server, and let all sessions use one process of it",
		Long: `Show a server's tools, run the checks, and after asking write a qualifier that pins
those tools into the profile. The checks call no tool unless a qualifier has probes,
and cannot prove that a server keeps no state, so read the tools first.

There is one process for all directories or, with pass_cwd, one for each. On a
terminal it asks which you want; --any-directory chooses the first.

--known shares every upstream that Sluice's model-reviewed table of popular servers
allows, each after the same checks.

A shared server cannot have pass_env "*". It keeps the variables that its entry
names, those in --pass-env, and those that the table lists for it or else those of
this shell that are named after it (DOCS_TOKEN for docs). The checks run with no others.`,
		Example: "  sluice share --known\n  sluice share docs --any-directory\n  sluice share search --pass-env BRAVE_API_KEY --yes",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case !flags.known:
				return takes(1, 1)(cmd, args)
			case len(args) > 0 || flags.anyDirectory || len(flags.passEnv) > 0:
				return errors.New("--known takes no upstream, --any-directory or --pass-env; use those with `sluice share UPSTREAM`")
			}
			return nil
		},
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			prof, err := loadProfile(cmd)
			switch {
			case err != nil:
				return err
			case prof.Source.Embedded():
				return usagef("there is no profile to write to; `sluice add` or `sluice migrate` makes one")
			case flags.known:
				return flags.shareKnown(cmd, prof)
			}
			return flags.shareOne(cmd, prof, args[0])
		},
	}
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.known, "known", false, "share every server that is known to allow it")
	cmd.Flags().BoolVar(&flags.anyDirectory, "any-directory", false, "run one process for all directories, outside any of them")
	cmd.Flags().StringSliceVar(&flags.passEnv, "pass-env", nil, "more variables' `names` to keep in place of pass_env \"*\"")
	return cmd
}

func (f *shareFlags) shareOne(cmd *cobra.Command, prof *profile.Profile, key string) error {
	u := prof.Upstream(key)
	switch {
	case u == nil:
		return profile.NoUpstream(key, prof.Keys())
	case u.Input != nil:
		return usagef("%s takes a workspace from each session, so it cannot be shared", key)
	case len(f.passEnv) > 0 && !slices.Contains(u.PassEnv, "*"):
		return usagef(`--pass-env replaces pass_env "*", which %s does not have; name its variables in the profile`, key)
	}
	s := newSharePlan(u, f.passEnv)
	noteReview(cmd, key, s.review)
	if err := f.chooseDirectory(cmd, prof.Source, s); err != nil {
		return err
	}
	if err := s.check(cmd, prof.Source); err != nil {
		return err
	}
	noteTools(cmd, s.verdict, !s.review.CanShare())
	s.noteOutcome(cmd)
	if !s.verdict.Qualified {
		return fmt.Errorf("%s failed a check, so the profile is unchanged", key)
	}
	notef(cmd, "%s: there will be %s.", key, s.processes())
	if s.perDirectory && (s.review == nil || !s.review.UsesDirectory) {
		notef(cmd, "If it does not use its directory, --any-directory gives one for all.")
	} else if !s.perDirectory && u.PassCwd {
		notef(cmd, "It will no longer run in its caller's directory. For one process in each, set `pass_cwd: true`.")
	}
	if err := f.confirm(cmd, "Share "+key+" among all sessions?"); err != nil {
		return err
	}
	return writeSharing(cmd, prof.Source, []*sharePlan{s})
}

// noteReview says what the table of known servers has on a server.
func noteReview(cmd *cobra.Command, key string, m *known.Match) {
	if m == nil {
		return
	}
	reason := fmt.Sprintf("%s %s %s", m.Package, m.Version, m.Why)
	switch {
	case m.CanShare():
		notef(cmd, "%s is known to keep no state: %s.", key, reason)
	case m.State == known.InMemory:
		warnf(cmd, "warning: %s is known to keep state: %s. If you share it, every session will see and change that state.", key, reason)
	case m.State == known.OnDisk:
		warnf(cmd, "warning: %s is known to keep state, on disk, and should not be shared: %s.", key, reason)
	case m.State == known.Unsure:
		warnf(cmd, "warning: %s may keep state, and should not be shared: %s.", key, reason)
	case !m.Shareable:
		warnf(cmd, "warning: %s should not be shared: %s.", key, reason)
	}
	if m.Doubt != "" {
		notef(cmd, "%s: the review of %s may not hold, since %s.", key, m.Package, m.Doubt)
	}
}

// chooseDirectory comes before the checks, so that they run where the server will.
func (f *shareFlags) chooseDirectory(cmd *cobra.Command, src profile.Source, s *sharePlan) (err error) {
	usesDirectory := s.review != nil && s.review.UsesDirectory
	switch {
	case !s.upstream.PassCwd:
	case f.anyDirectory:
		if usesDirectory {
			warnf(cmd, "warning: %s uses its directory, and will no longer have its caller's.", s.upstream.Key)
		}
	case usesDirectory:
		s.perDirectory = true
	case !f.yes && isTerminal(cmd.InOrStdin()):
		s.perDirectory = !agrees(cmd, "Run one process of "+s.upstream.Key+" for all directories, and not one for each? It would not see its caller's project.")
	default:
		s.perDirectory, err = keepsDirectory(src, s.upstream.Key)
	}
	return err
}

// keepsDirectory reports whether `pass_cwd` is written in the profile, since its default changes with sharing.
func keepsDirectory(src profile.Source, key string) (bool, error) {
	data, err := profile.Read(src)
	if err != nil {
		return false, err
	}
	if data, err = edit.Share(src, data, key, edit.Sharing{Surface: "sha256:" + strings.Repeat("0", 64)}); err != nil {
		return false, usagef("%v", err)
	}
	after, err := profile.Parse(src, data)
	return err == nil && after.Upstream(key).PassCwd, err
}

// noteTools shows the tools and, if guess is set, warns of those that look stateful.
func noteTools(cmd *cobra.Command, v control.Verdict, guess bool) {
	var stateful []string
	for _, def := range v.Tools {
		notef(cmd, "  %s", tooldoc.Line(def))
		if tool := tooldoc.Parse(def); guess && looksStateful(tool) {
			stateful = append(stateful, tooldoc.Label(tool.Name))
		}
	}
	if len(stateful) > 0 {
		warnf(cmd, "warning: these tools look stateful: %s.\nIf %s keeps what they do in memory, every session will see it.", strings.Join(stateful, ", "), v.Upstream)
	}
}

// looksStateful prefers a needless warning to a missed one, so it ignores a
// server's claim that a tool is read-only.
func looksStateful(tool tooldoc.Tool) bool {
	_, mutates := policy.Mutates(tool.Name)
	name := strings.ToLower(tool.Name)
	return mutates || tool.Destructive || slices.ContainsFunc([]string{
		"browser", "connect", "count", "current", "history", "login", "memory", "navigate",
		"open", "recall", "remember", "select", "session", "state", "switch", "thinking", "toggle", "transaction",
	}, func(word string) bool { return strings.Contains(name, word) })
}

func (f *shareFlags) confirm(cmd *cobra.Command, question string) error {
	if !f.yes && !agrees(cmd, question) {
		return errors.New("not confirmed, so the profile is unchanged; --yes skips the question")
	}
	return nil
}
