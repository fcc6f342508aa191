package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/daemon"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/version"
)

// serveFlags are the flags of `serve`, which `sluice` without a command also takes.
type serveFlags struct{ check, strict bool }

func newServe() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker in the foreground",
		Long: `Run the broker in the foreground until it is interrupted, with the audit log on
stderr. It takes the place of a daemon that started itself.`,
		Example: "  sluice serve --config work.yaml\n  sluice serve --check",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra's own --version would print "serve" in place of the program's name.
			if asked, _ := cmd.Flags().GetBool("version"); asked {
				return printLines(cmd, []string{cmd.Root().DisplayName() + " version " + version.Release})
			}
			return flags.run(cmd)
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *serveFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.check, "check", false, "validate the profile and its variables, and start nothing")
	cmd.Flags().Bool("version", false, "print the version")
	strictFlag(cmd, &f.strict)
}

func strictFlag(cmd *cobra.Command, strict *bool) {
	cmd.Flags().BoolVar(strict, "require-qualified-sharing", false, "refuse a shareable server that fails its checks, rather than isolate it")
}

func (f *serveFlags) run(cmd *cobra.Command) error {
	src, err := source(cmd)
	if err != nil {
		return err
	}
	if f.check {
		return checkProfile(cmd, src)
	}
	return daemon.Serve(cmd.Context(), daemon.Options{
		Source: src, Foreground: true, Strict: f.strict, Bridge: paths.BridgeDir(), Stderr: cmd.ErrOrStderr(),
	})
}

func checkProfile(cmd *cobra.Command, src profile.Source) error {
	p, err := profile.Load(src)
	if err != nil {
		return err
	}
	if err := p.CheckEnvironment(os.LookupEnv); err != nil {
		return err
	}
	if err := checkSecrets(p); err != nil {
		return err
	}
	if err := pin.Read(src).Fault(); err != nil {
		return usagef("%v", err)
	}
	state, err := paths.StateFiles(p)
	if err != nil {
		return err
	}
	return printLines(cmd, []string{
		"profile=" + p.Name,
		"listen=" + p.Address(),
		"upstreams=" + strings.Join(p.Keys(), ","),
		"environment=" + cmp.Or(strings.Join(p.References(), ","), "none"),
		"runtime_report=" + state.Report,
		"logs=" + state.PayloadDir,
	})
}
