package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/auth"
	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/httpenv"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/sys/platform"
	"sluice/internal/text/termtext"
)

func newLogin() *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login UPSTREAM",
		Short: "Log in to a remote server, for all your agents",
		Long: `Log in to a remote server with OAuth. It prints a link and opens it in $BROWSER or the
system's browser. Every agent then uses that one login, with no restart, and Sluice keeps
it fresh. Run it again when a call says that it needs more scope, or to change accounts.`,
		Example:           "  sluice login tracker\n  sluice login tracker --no-browser    over SSH",
		Args:              takes(1, 1),
		ValidArgsFunction: completeUpstream,
		RunE:              withAccount(func(c accountCommand) error { return c.login(noBrowser) }),
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "open nothing, and read from stdin the address at which your browser ends")
	return cmd
}

func newLogout() *cobra.Command {
	return &cobra.Command{
		Use:               "logout UPSTREAM",
		Short:             "Revoke and forget the login to a remote server",
		Long:              "Revoke an upstream's tokens and forget them. Its sessions end, and its cached lists are dropped.",
		Example:           "  sluice logout tracker",
		Args:              takes(1, 1),
		ValidArgsFunction: completeUpstream,
		RunE:              withAccount(accountCommand.logout),
	}
}

// accountCommand is what both commands start from.
type accountCommand struct {
	*cobra.Command
	source   profile.Source
	upstream *profile.Upstream
	store    *secret.Store
	logins   *auth.Logins
}

func withAccount(run func(accountCommand) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := loadProfile(cmd)
		if err != nil {
			return err
		}
		u := p.Upstream(args[0])
		if u == nil {
			return usagef("there is no upstream %q; `sluice upstreams` lists them, and `sluice add KEY URL` adds one", args[0])
		}
		store, err := secretStore()
		if err != nil {
			return err
		}
		return run(accountCommand{cmd, p.Source, u, store, auth.Open(store, p.Source)})
	}
}

func (c accountCommand) login(noBrowser bool) error {
	key := c.upstream.Key
	if c.upstream.Remote == nil {
		return usagef("upstream %s runs as a command, and only one with a `url` has a login; `sluice secret set` stores a token for it", key)
	}
	endpoint, err := c.endpoint()
	if err != nil {
		return fmt.Errorf("upstream %s: %w", key, err)
	}
	ctx, stop := interruptible(c.Command)
	defer stop()
	err = c.logins.Login(ctx, c.upstream, endpoint, httpenv.From(os.Environ()), terminalUser{c.Command, c.store, noBrowser})
	switch {
	case errors.Is(err, auth.ErrNotNeeded):
		return printText(c.Command, key+" needs no login")
	case err != nil && ctx.Err() != nil:
		return context.Canceled
	case err != nil:
		return fmt.Errorf("cannot log in to %s: %w", key, err)
	}
	stop()
	c.warnIfUntold(c.tellBroker(control.OpLogin))
	return printText(c.Command, "logged in to "+key)
}

// endpoint fills in the upstream's references as a call from this shell would.
func (c accountCommand) endpoint() (*profile.Endpoint, error) {
	now, err := c.store.Read()
	if err != nil {
		return nil, err
	}
	secrets, err := now.Values(c.upstream.Secrets()...)
	if err != nil {
		return nil, err
	}
	return c.upstream.Remote.Resolve(profile.Secrets(secrets).Resolver(nil, profile.Context{Env: os.Environ()}))
}

func (c accountCommand) logout() error {
	key := c.upstream.Key
	// Sessions are ended while the token can still say so to the server, and again for any that opened meanwhile.
	var untold error
	stored := c.logins.Has(key)
	if stored {
		untold = c.tellBroker(control.OpLogout)
	}
	outcome, err := c.logins.Logout(c.Context(), c.upstream, httpenv.From(os.Environ()))
	if err != nil {
		return fmt.Errorf("cannot log out of %s: %w", key, err)
	}
	if stored && untold == nil {
		untold = c.tellBroker(control.OpLogout)
	}
	c.warnIfUntold(untold)
	if !outcome.LoggedIn {
		return printText(c.Command, "not logged in to "+key)
	}
	if outcome.NotRevoked != nil {
		warnf(c.Command, "warning: the tokens are forgotten but not revoked: %v; remove Sluice in your account's settings there", outcome.NotRevoked)
	}
	return printText(c.Command, "logged out of "+key)
}

// tellBroker has the broker drop what belongs to the upstream's former account.
func (c accountCommand) tellBroker(op control.Op) error {
	req := &control.Request{Op: op, Upstream: c.upstream.Key}
	_, err := send(c.Command, req, client.Options{SocketOnly: true})
	if errors.Is(err, client.ErrNotRunning) {
		_, err = runOnce(c.Command, c.source, req)
	}
	return err
}

func (c accountCommand) warnIfUntold(err error) {
	if err != nil {
		warnf(c.Command, "warning: the broker may still have the former sessions and lists (%v); run `sluice daemon restart`", err)
	}
}

// terminalUser is the person who runs `login`.
type terminalUser struct {
	cmd       *cobra.Command
	store     *secret.Store
	noBrowser bool
}

func (u terminalUser) StoreMade(chosen secret.Protection) { noteNewStore(u.cmd, u.store, chosen) }

func (u terminalUser) Visit(ctx context.Context, link string, paste func(string) error) error {
	notef(u.cmd, "Open this link to log in:\n\n  %s\n", termtext.Line(link))
	if u.noBrowser {
		return u.readAddress(paste)
	}
	browser, err := platform.Browser(link)
	if err == nil {
		notef(u.cmd, "Waiting for the browser.")
		platform.Detach(browser) // an interrupt must not close the user's windows
		err = browser.Run()
	}
	if err != nil && ctx.Err() == nil {
		notef(u.cmd, "Cannot open a browser: %v. Open the link yourself. If your browser is on another machine, run this again with --no-browser.", err)
	}
	return nil
}

// readAddress returns nil at the end of the input, since the redirect may still come through a forwarded port.
func (u terminalUser) readAddress(paste func(string) error) error {
	notef(u.cmd, "The browser ends on a page that may not load. Paste that page's address here:")
	for lines := bufio.NewScanner(u.cmd.InOrStdin()); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		err := paste(lines.Text())
		if err == nil || !isTerminal(u.cmd.InOrStdin()) {
			return err
		}
		notef(u.cmd, "Not taken: %v. Paste the address again:", err)
	}
	notef(u.cmd, "The input ended with no address. Waiting for the browser to reach this machine; interrupt to give up.")
	return nil
}
