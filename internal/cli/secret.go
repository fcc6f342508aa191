package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/secret"
)

// longestTypedLine is the most that Linux's terminal driver keeps of a line. It drops the rest silently.
const longestTypedLine = 4095

func newSecret() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Keep tokens for your servers",
		Long: `Keep tokens and passwords in one place. The profile refers to one as ${secret:NAME}.
They are encrypted with a key in the system's keychain, or kept in a private file
where there is none. All your profiles share them.`,
		Example: `  sluice secret set GITHUB_TOKEN
  sluice add github --env 'GITHUB_TOKEN=${secret:GITHUB_TOKEN}' -- github-mcp-server stdio`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("the commands are `secret set`, `secret list` and `secret remove`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	set := &cobra.Command{
		Use:   "set NAME",
		Short: "Store a secret, or replace its value",
		Long: `Store a secret, or replace its value. The value comes from a hidden prompt, or from
stdin less one final newline. Servers that use it get the new value at their next call.`,
		Example: "  sluice secret set GITHUB_TOKEN\n  gh auth token | sluice secret set GITHUB_TOKEN",
		Args:    takesSecretName,
		RunE:    withSecrets(setSecret),
	}
	list := withJSON(&cobra.Command{
		Use:     "list",
		Short:   "List the secrets, without their values",
		Long:    "List the secrets, when each was set, and which upstreams of the profile use it. No value is shown.",
		Example: "  sluice secret list --json",
		Args:    takes(0, 0),
		RunE:    withSecrets(listSecrets),
	})
	remove := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete a secret",
		Long:    "Delete a secret. Calls to an upstream that uses it fail until it is set again.",
		Example: "  sluice secret remove GITHUB_TOKEN",
		Args:    takesSecretName,
		RunE:    withSecrets(removeSecret),
	}
	for _, edits := range []*cobra.Command{set, remove} {
		edits.Flags().Bool("dry-run", false, "say what would change, and change nothing")
		edits.ValidArgsFunction = completeSecret
	}
	cmd.AddCommand(set, list, remove)
	return cmd
}

// takesSecretName quotes no argument, since a wrong one is likely to be the value.
func takesSecretName(cmd *cobra.Command, args []string) error {
	switch {
	case cmd.Name() == "set" && (len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "=")):
		return errors.New("a value is never taken from an argument, where other users and your shell's history could see it; " +
			"give only the name, and type or pipe the value")
	case len(args) == 1 && !profile.SecretName(args[0]):
		return errors.New("a secret's name has at most 128 letters, digits, _, . and -, and starts with neither . nor -")
	}
	return takes(1, 1)(cmd, args)
}

func completeSecret(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if _, now, err := readSecrets(); err == nil && len(args) == 0 {
		return now.Names(), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func secretStore() (*secret.Store, error) {
	dir, err := paths.Secrets()
	return secret.Open(dir), err
}

func readSecrets() (*secret.Store, *secret.Snapshot, error) {
	store, err := secretStore()
	if err != nil {
		return nil, nil, err
	}
	now, err := store.Read()
	return store, now, err
}

// secretCommand is what each of the three commands starts from.
type secretCommand struct {
	*cobra.Command
	name   string
	dryRun bool
	store  *secret.Store
	now    *secret.Snapshot
	users  map[string][]string // by secret, the keys of the upstreams that refer to it
}

func withSecrets(run func(secretCommand) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		c := secretCommand{Command: cmd, name: optional(args), users: map[string][]string{}}
		c.dryRun, _ = cmd.Flags().GetBool("dry-run") // `list` has no such flag
		if c.store, c.now, err = readSecrets(); err != nil {
			return err
		}
		// Secrets belong to no profile, so one that is missing or faulty stops nothing.
		if src, err := source(cmd); err == nil {
			if p, err := profile.Load(src); err == nil {
				for _, u := range p.Upstreams {
					for _, name := range u.Secrets() {
						c.users[name] = append(c.users[name], u.Key)
					}
				}
			}
		}
		return run(c)
	}
}

func setSecret(c secretCommand) error {
	value, err := readSecretValue(c.Command, c.name)
	if err != nil {
		return err
	}
	if err := profile.CheckSecretValue(value); err != nil {
		return usagef("%v; nothing was changed", err)
	}
	done, planned := "added ", "would add "
	if c.now.Has(c.name) {
		done, planned = "replaced ", "would replace "
	}
	if c.dryRun {
		return printText(c.Command, planned+c.name)
	}
	chosen, err := c.store.Set(map[string]string{c.name: value})
	if err != nil {
		return err
	}
	noteNewStore(c.Command, c.store, chosen)
	if users := c.users[c.name]; len(users) > 0 {
		notef(c.Command, "Used from the next call to %s.", profile.ShortList(users))
	} else {
		notef(c.Command, "To use it, write ${secret:%s} in an upstream's `env` or `headers`.", c.name)
	}
	return printText(c.Command, done+c.name)
}

// noteNewStore says how a store that has just been made is protected.
func noteNewStore(cmd *cobra.Command, store *secret.Store, chosen secret.Protection) {
	switch chosen {
	case secret.Keychain:
		notef(cmd, "Secrets are kept in %s, encrypted with a key in the system's keychain.", store.Path)
	case secret.PrivateFile:
		cause := "no keychain was found"
		if os.Getenv(secret.Setting) != "" {
			cause = secret.Setting + " asks for no keychain"
		}
		warnf(cmd, "%s, so secrets are kept unencrypted in the private file %s, now and from now on. "+
			"Any program or sandbox that can read your home directory can read them.", cause, store.Path)
	}
}

func readSecretValue(cmd *cobra.Command, name string) (string, error) {
	if isTerminal(cmd.InOrStdin()) {
		return promptHidden(cmd, "Value of "+name+" (hidden): ")
	}
	data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 2*profile.MaxSecretBytes))
	value, cut := strings.CutSuffix(strings.TrimPrefix(string(data), "\uFEFF"), "\n")
	if cut {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, err
}

// promptHidden reads a line without echo, and turns the echo back on even if it is interrupted.
func promptHidden(cmd *cobra.Command, prompt string) (string, error) {
	fd := int(cmd.InOrStdin().(*os.File).Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	fmt.Fprint(cmd.ErrOrStderr(), prompt)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var line []byte
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", errors.Join(context.Canceled, term.Restore(fd, state))
	case err = <-read:
	}
	if len(line) >= longestTypedLine {
		return "", usagef("the terminal may have cut so long a value short; pipe it to this command instead")
	}
	return string(line), err
}

func removeSecret(c secretCommand) error {
	if !c.now.Has(c.name) {
		return usagef("there is no secret %s; `sluice secret list` shows the names", c.name)
	}
	if users := c.users[c.name]; len(users) > 0 {
		warnf(c.Command, "warning: without it, calls to %s fail; `sluice secret set %s` sets it again", profile.ShortList(users), c.name)
	}
	if c.dryRun {
		return printText(c.Command, "would remove "+c.name)
	}
	if err := c.store.Remove(c.name); err != nil {
		return err
	}
	return printText(c.Command, "removed "+c.name)
}

// secretListing is what `secret list --json` prints.
type secretListing struct {
	Path       string            `json:"path"`
	Protection secret.Protection `json:"protection,omitempty"`
	Secrets    []listedSecret    `json:"secrets"`
	// Missing has the names that the profile refers to and the store lacks.
	Missing []string `json:"missing"`
}

type listedSecret struct {
	Name      string    `json:"name"`
	Updated   time.Time `json:"updated"`
	Upstreams []string  `json:"upstreams"`
}

func listSecrets(c secretCommand) error {
	listing := secretListing{Path: c.store.Path, Protection: c.now.Protection()}
	rows := [][]string{{"NAME", "UPDATED", "UPSTREAMS"}}
	for _, name := range c.now.Names() {
		listing.Secrets = append(listing.Secrets, listedSecret{name, c.now.Updated(name), c.users[name]})
		rows = append(rows, []string{name, c.now.Updated(name).Format(time.RFC3339), strings.Join(c.users[name], ",")})
	}
	for name := range c.users {
		if !c.now.Has(name) {
			listing.Missing = append(listing.Missing, name)
		}
	}
	slices.Sort(listing.Missing)
	if wantsJSON(c.Command) {
		return printJSON(c.Command, listing)
	}
	for _, name := range listing.Missing {
		warnf(c.Command, "warning: upstream %s: %v", profile.ShortList(c.users[name]), profile.MissingSecret(name))
	}
	if len(listing.Secrets) == 0 {
		notef(c.Command, "There are no secrets. `sluice secret set NAME` stores one.")
		return nil
	}
	return printText(c.Command, table(rows))
}

// checkSecrets reports the secrets that a profile refers to and the store lacks. It does not ask the keychain.
func checkSecrets(p *profile.Profile) error {
	report := &profile.Error{Path: p.Source.Path}
	var now *secret.Snapshot
	for _, u := range p.Upstreams {
		for _, name := range u.Secrets() {
			if now == nil {
				var err error
				if _, now, err = readSecrets(); err != nil {
					return err
				}
			}
			if !now.Has(name) {
				report.Problems = append(report.Problems, profile.Problem{Message: fmt.Sprintf("upstream %s: %v", u.Key, profile.MissingSecret(name))})
			}
		}
	}
	if len(report.Problems) == 0 {
		return nil
	}
	return report
}
