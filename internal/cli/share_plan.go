package cli

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/control"
	"sluice/internal/known"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
	"sluice/internal/profile/paths"
	"sluice/internal/sys/privfile"
	"sluice/internal/tools/tooldoc"
	"sluice/internal/upstream/qualify"
)

// sharePlan is how one upstream is to be shared.
type sharePlan struct {
	upstream     *profile.Upstream
	review       *known.Match // nil if the server is not in the table
	caller       *control.Caller
	passEnv      []string
	perDirectory bool
	verdict      control.Verdict
}

func newSharePlan(u *profile.Upstream, moreVariables []string) *sharePlan {
	s := &sharePlan{upstream: u, caller: caller(), passEnv: u.PassEnv}
	l := known.Launch{Command: u.Command, Args: u.Args, Variables: slices.Clone(u.PassEnv), Dir: cmp.Or(u.Cwd, u.Root, currentDir()), Path: os.Getenv("PATH")}
	for _, v := range u.Env {
		if l.Variables = append(l.Variables, v.Name); v.Name == "PATH" {
			l.Path = v.Value
		}
	}
	if s.review = known.Find(l); slices.Contains(u.PassEnv, "*") {
		s.replaceStar(moreVariables)
	}
	return s
}

// replaceStar names the variables that take the place of "*".
func (s *sharePlan) replaceStar(more []string) {
	u := s.upstream
	names := slices.DeleteFunc(slices.Concat(u.PassEnv, more), func(name string) bool { return name == "*" })
	if s.review != nil {
		names = append(names, strings.Fields(s.review.Variables)...)
	}
	// Each name splits the processes by its value, so nothing is guessed where the table has them all.
	if !s.review.CanShare() {
		base, prefix := profile.BaseEnvironment(s.caller.Env), strings.ToUpper(strings.ReplaceAll(u.Key, "-", "_"))+"_"
		for _, entry := range s.caller.Env {
			if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, prefix) && !slices.Contains(base, entry) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	s.passEnv = slices.Compact(names)
}

// check runs the checks in the directory that the shared server will have.
func (s *sharePlan) check(cmd *cobra.Command, src profile.Source) error {
	if !s.perDirectory {
		s.caller.Dir = ""
	}
	resp, err := runOnce(cmd, src, &control.Request{Op: control.OpQualify, Upstream: s.upstream.Key, Trial: true, TrialEnv: s.passEnv, Caller: s.caller})
	if err == nil {
		s.verdict = resp.Verdicts[0]
	}
	return err
}

func (s *sharePlan) noteOutcome(cmd *cobra.Command) {
	noteChecks(cmd, s.verdict)
	if !slices.Equal(s.passEnv, s.upstream.PassEnv) {
		notef(cmd, "%s: a shared server cannot get every variable of each caller, so pass_env becomes [%s]; `sluice share %[1]s --pass-env NAME` adds one", s.upstream.Key, strings.Join(s.passEnv, ", "))
	}
}

func (s *sharePlan) toolNames() (names []string) {
	for _, def := range s.verdict.Tools {
		names = append(names, tooldoc.Parse(def).Name)
	}
	return names
}

// processes says how many there will be.
func (s *sharePlan) processes() string {
	text := "one process for all directories"
	if s.upstream.Remote != nil {
		text = "one remote session for all callers"
	}
	if s.perDirectory {
		text = "one process for each directory"
	}
	if len(s.passEnv) > 0 || len(s.upstream.References()) > 0 || s.upstream.PassArgs {
		text += ", and another wherever a caller's named variables or arguments differ"
	}
	return text
}

// writeSharing edits the profile once for all the plans, which have passed their checks.
func writeSharing(cmd *cobra.Command, src profile.Source, plans []*sharePlan) error {
	backup, err := editProfile(src, func(data []byte) (_ []byte, err error) {
		for _, s := range plans {
			sharing := edit.Sharing{Tools: s.toolNames(), Surface: s.verdict.Surface, PassEnv: s.passEnv}
			if s.upstream.PassCwd {
				sharing.PassCwd = &s.perDirectory
			}
			if data, err = edit.Share(src, data, s.upstream.Key, sharing); err != nil {
				return nil, err
			}
		}
		rememberPasses(src, data, plans)
		return data, nil
	})
	if err != nil {
		return err
	}
	notef(cmd, "Wrote to %s. The old text is in %s", src.Path, backup)
	var lines []string
	for _, s := range plans {
		lines = append(lines, s.upstream.Key+"=qualified")
	}
	return printLines(cmd, lines)
}

// rememberPasses stores the verdicts for the entries as data has them, before a daemon
// can see those. If it cannot, the checks merely run again at the first use.
func rememberPasses(src profile.Source, data []byte, plans []*sharePlan) {
	after, err := profile.Parse(src, data)
	if err != nil {
		return
	}
	state, err := paths.StateFiles(after)
	if err != nil {
		return
	}
	key, err := privfile.LoadKey(state.Key)
	if err != nil {
		return
	}
	verdicts := qualify.NewStore(state.Verdicts, key)
	for _, s := range plans {
		u := after.Upstream(s.upstream.Key)
		if u.Command != s.upstream.Command || !slices.Equal(u.Args, s.upstream.Args) || !slices.Equal(u.Env, s.upstream.Env) || !reflect.DeepEqual(u.Remote, s.upstream.Remote) {
			continue // it was edited while the checks ran
		}
		launch, err := u.Launch((*profile.Context)(s.caller), profile.Context{Dir: state.Work}, nil, "")
		if err != nil { // it needs a stored secret, so the pass is kept for the entry and not for this caller
			launch = new(profile.Launch)
		}
		verdicts.ForgetFailures(u.Key)
		verdicts.Put(verdicts.Names(u, u.ProcessDigest(), launch), s.verdict)
	}
}
