package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/agents/migrate"
	"sluice/internal/doctor"
	"sluice/internal/manage"
	"sluice/internal/profile"
	"sluice/internal/profile/edit"
)

type addFlags struct {
	description, cwd          string
	env, passEnv, headers, to []string
	parallel, replace         bool
}

func newAdd() *cobra.Command {
	var flags addFlags
	cmd := &cobra.Command{
		Use:   "add UPSTREAM {URL | -- COMMAND [ARGS...]}",
		Short: "Add a server to the profile, and with --to to agents",
		Long: `Add a server to the profile, or create the profile if there is none. The rest
of the file stays as it is. Nothing is started, and a running broker takes up the
change by itself.

A command gets only a small base environment. Name the variables that it needs
with --env NAME, which keeps their values out of the profile.

A credential in a URL or a --header goes to the secret store. A remote server that
uses OAuth needs "sluice login" instead.`,
		Example: `  sluice add memory --to all -- npx -y @modelcontextprotocol/server-memory
  sluice add github --env GITHUB_TOKEN --env LOG_LEVEL=info -- github-mcp-server stdio
  sluice add tracker https://mcp.example.com/mcp --to all
  sluice add wiki https://wiki.example.com/mcp --header 'Authorization: Bearer ${secret:WIKI}'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) >= 2 && isURL(args[1]) {
				return checkRemoteFlags(cmd, args)
			}
			if cmd.Flag("header").Changed {
				return errors.New("--header is for a remote server, whose URL starts with https:// or http://")
			}
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("the form is `%s UPSTREAM -- COMMAND [ARGS...]`, or `%[1]s UPSTREAM URL`", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0], args[1], args[2:]) },
	}
	f := cmd.Flags()
	f.StringVar(&flags.description, "description", "", "`text` that says what the server is for")
	f.StringVar(&flags.cwd, "cwd", "", "the `directory` that the server always runs in")
	f.StringArrayVar(&flags.env, "env", nil, "a variable that it needs: `NAME` to take it from the caller, or NAME=value; repeatable")
	f.StringSliceVar(&flags.passEnv, "pass-env", nil, "variables' `names` to hand on only if they are set")
	f.StringArrayVarP(&flags.headers, "header", "H", nil, "a `header` to send to a remote server, as 'Name: value'; repeatable")
	f.BoolVar(&flags.parallel, "parallel", false, "let one process take several calls at a time")
	f.BoolVar(&flags.replace, "replace", false, "if it exists, change its command or URL and the fields given here, and keep the rest")
	agentsFlag(cmd, &flags.to, "to", "the `agents` that get it")
	return withDryRun(cmd)
}

// isURL takes any scheme, so that the profile refuses ws:// instead of running it as a command.
func isURL(word string) bool {
	scheme, _, found := strings.Cut(word, "://")
	return found && scheme != "" && !strings.ContainsAny(scheme, "/ ")
}

func checkRemoteFlags(cmd *cobra.Command, args []string) error {
	if len(args) > 2 {
		return errors.New("a URL takes no arguments; give flags before any --, and quote a header as --header 'Name: value'")
	}
	for _, flag := range []string{"env", "pass-env", "cwd"} {
		if cmd.Flag(flag).Changed {
			return fmt.Errorf("--%s is for a command; send a remote server what it needs with --header 'Name: ${VARIABLE}'", flag)
		}
	}
	return nil
}

func (f *addFlags) run(cmd *cobra.Command, key, command string, args []string) error {
	entry, err := f.entry(key, command, args)
	if err != nil {
		return err
	}
	plan, err := change(cmd, func(plan *manage.Plan) error {
		if err := plan.Add(entry, f.replace); err != nil || !cmd.Flag("to").Changed {
			return err
		}
		return install(plan, []string{key}, f.to)
	})
	if err != nil {
		return err
	}
	if u := plan.Profile.Upstream(key); u != nil {
		who := caller()
		for _, finding := range doctor.Launchable(u, profile.Context{Env: who.Env, Dir: who.Dir}) {
			warnf(cmd, "warning: %s; %s", finding.Problem, finding.Fix)
		}
		if u.Remote != nil {
			noteLogin(cmd, u)
		}
	}
	if f.to == nil && !f.replace && !isDryRun(cmd) {
		notef(cmd, "`%s list %s` shows its tools, and `%[1]s install %[2]s --to all` gives it to your agents.", cmd.Root().Name(), key)
	}
	return nil
}

// noteLogin asks no server, so it cannot tell one that is open from one that needs a login.
func noteLogin(cmd *cobra.Command, u *profile.Upstream) {
	if obstacle := migrate.LoginObstacle(u.Remote); obstacle != "" {
		warnf(cmd, "warning: a login to %s will probably fail: %s", u.Key, obstacle)
	} else if !migrate.HasCredential(u.Remote) && !isDryRun(cmd) {
		notef(cmd, "If its server needs a login, run `%s login %s%s`.", cmd.Root().Name(), u.Key, configFlag(cmd))
	}
}

// remote quotes no header in its errors, as one may be a credential.
func (f *addFlags) remote(address string) (*profile.Remote, error) {
	r := &profile.Remote{URL: address}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case !ok || name == "" || strings.ContainsAny(name, " ="):
			return nil, usagef("write each header as --header 'Name: value'")
		case value == "" || strings.EqualFold(value, "Bearer"):
			return nil, usagef("a --header has no value; if it names a variable, export that, or put the header in single quotes and write ${NAME}")
		case strings.ContainsAny(value, "\r\n"):
			return nil, usagef("a --header must not hold a line break")
		case slices.ContainsFunc(r.Headers, func(h profile.Var) bool { return strings.EqualFold(h.Name, name) }):
			return nil, usagef("a --header is given twice")
		}
		r.Headers = append(r.Headers, profile.Var{Name: name, Value: value})
	}
	return r, nil
}

func (f *addFlags) entry(key, command string, args []string) (edit.Entry, error) {
	entry := edit.Entry{Key: key, Description: f.description, Command: command, Args: args, PassEnv: f.passEnv}
	if f.parallel {
		entry.Concurrency = "parallel"
	}
	if isURL(command) {
		var err error
		entry.Remote, err = f.remote(command)
		entry.Command = ""
		return entry, err
	}
	for _, variable := range f.env {
		v := edit.Reference(variable)
		if name, text, ok := strings.Cut(variable, "="); ok {
			v = profile.Var{Name: name, Value: text}
		}
		entry.Env = append(entry.Env, v)
	}
	var cwdErr, commandErr error
	entry.Cwd, cwdErr = absolute("cwd", f.cwd)
	entry.Command, commandErr = absolute("command", command)
	return entry, errors.Join(cwdErr, commandErr)
}

// absolute resolves a field's value if that is a relative path, because the server will start in another directory.
func absolute(field, value string) (string, error) {
	relative := (field == "cwd" || field == "root") && value != "" && value[0] != '~'
	if field == "command" && strings.Contains(value, "/") {
		_, err := os.Stat(value)
		relative = err == nil
	}
	if relative {
		return filepath.Abs(value)
	}
	return value, nil
}
