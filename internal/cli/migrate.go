package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/agents/config"
	"sluice/internal/agents/migrate"
	"sluice/internal/auth"
	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/secret"
	"sluice/internal/text/termtext"
	"sluice/internal/textedit"
)

type migration struct {
	all, dryRun, http, secrets, remote, undo bool

	machine   config.Machine
	stateRoot string
	store     *secret.Store
}

func newMigrate() *cobra.Command {
	var m migration
	cmd := &cobra.Command{
		Use:   "migrate [FILE...]",
		Short: "Move your agents' servers into the profile, or back",
		Long: `Move the local servers of Claude Code, Codex, Copilot CLI, Cursor and the other agents
that "sluice agents --help" names into the profile. Each entry keeps its name and runs
"sluice connect", so tool names and permission rules stay as they are. Every byte
outside the entries that move stays, and so do secrets unless you give --secrets.

--remote also moves the entries that have a URL or run mcp-remote. Their credentials go
to the secret store, and one "sluice login" then serves every agent.

With no FILE it finds your own files and the current project's, and asks which to
migrate. Either all of them change or none does; a failure exits 2.`,
		Example: `  sluice migrate --all --dry-run
  sluice migrate ~/.cursor/mcp.json
  sluice migrate --all --secrets --remote
  sluice migrate --undo --all`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := m.run(cmd, paths); err != nil {
				return usagef("%v", err) // Irigate's exit code for every failure
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.BoolVar(&m.all, "all", false, "every file that is found or, with --undo, that was migrated")
	f.BoolVar(&m.dryRun, "dry-run", false, "show what would change, with secrets masked")
	f.BoolVar(&m.http, "http", false, "merge each agent's servers into one HTTP entry; tool names change")
	f.BoolVar(&m.secrets, "secrets", false, "also move each entry's env: credentials to the secret store, the rest to the profile")
	f.BoolVar(&m.remote, "remote", false, "also move remote servers, with their credentials to the secret store")
	f.BoolVar(&m.undo, "undo", false, "put the entries back, and keep later edits")
	return cmd
}

func (m *migration) run(cmd *cobra.Command, files []string) (err error) {
	switch {
	case m.all && len(files) > 0:
		return errors.New("give either a file or --all, not both")
	case m.secrets && m.http && !m.undo:
		return errors.New("give either --secrets or --http; after --http, write ${secret:NAME} in the profile and run `sluice secret set NAME`")
	case m.remote && m.http && !m.undo:
		return errors.New("give either --remote or --http")
	case !m.all && len(files) == 0 && !isTerminal(cmd.InOrStdin()):
		return errors.New("there is no terminal to ask which files; name a file, or give --all")
	}
	if m.machine, err = config.ThisMachine(currentDir()); err != nil {
		return err
	}
	if m.stateRoot, err = paths.StateRoot(); err != nil {
		return err
	}
	if m.store, err = secretStore(); err != nil {
		return err
	}
	prepare := m.prepareMove
	if m.undo {
		prepare = m.prepareUndo
	}
	// The user chooses the files before the lock is taken, and they are read under it.
	var tx *textedit.Transaction
	var plan *migrate.Plan
	makePlan, err := prepare(cmd, files)
	if err == nil && !m.dryRun {
		if tx, err = textedit.Begin(m.stateRoot); err == nil {
			defer tx.Close()
		}
	}
	if err == nil {
		plan, err = makePlan()
	}
	if err != nil {
		return fmt.Errorf("%w\nNo file was changed.", err) //nolint:staticcheck // a report of several lines
	}
	m.warn(cmd, plan)
	for _, f := range plan.Profiles {
		if !m.dryRun { // now, while the profile is there to say where its cache is
			dropCachedLists(profile.Source{Path: f.Path, Real: config.RealPath(f.Path)}, f.Dropped...)
		}
	}
	if m.dryRun {
		err = printLines(cmd, migrationDiff(plan))
	} else if err = plan.Commit(tx); err == nil {
		stopRemovedProfiles(cmd, plan)
		m.forgetLogins(cmd, plan)
		err = printLines(cmd, m.results(plan))
	} else if !errors.Is(err, textedit.ErrHalfDone) {
		err = fmt.Errorf("%w\nEvery file is as it was.", err) //nolint:staticcheck // a report of several lines
	}
	noteNewStore(cmd, m.store, plan.NewStore)
	if err == nil {
		m.summarise(cmd, plan)
	}
	return err
}

// planner reads the chosen files and plans the change to them.
type planner func() (*migrate.Plan, error)

func (m *migration) prepareMove(cmd *cobra.Command, paths []string) (planner, error) {
	o := migrate.Options{Machine: m.machine, StateRoot: m.stateRoot, HTTP: m.http, All: m.all, Named: len(paths) > 0}
	o.Secrets, o.Remote, o.Store = m.secrets, m.remote, m.store
	var err error
	if o.Profile, err = editableSource(cmd); err != nil {
		return nil, err
	}
	if o.Executable, err = ownPath(); err != nil {
		return nil, err
	}
	var files []config.Location
	for _, path := range paths {
		l, err := m.machine.Identify(path)
		if err != nil {
			return nil, err
		}
		files = append(files, l)
	}
	if len(paths) == 0 {
		if files = m.machine.Discover(); len(files) == 0 {
			return nil, errors.New("found no agent's configuration in your home directory or this project; name a file")
		}
		if files, err = m.pick(cmd, files); err != nil {
			return nil, err
		}
	}
	return func() (*migrate.Plan, error) { return migrate.Move(o, files) }, nil
}

// ownPath returns the path that the user ran, without resolving links, because a
// package manager's link still works after an upgrade and its target does not.
func ownPath() (string, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return os.Executable()
	}
	return filepath.Abs(path)
}

func (m *migration) prepareUndo(cmd *cobra.Command, paths []string) (planner, error) {
	var profile string
	if cmd.Flag("config").Changed {
		src, err := editableSource(cmd)
		if err != nil {
			return nil, err
		}
		profile = src.Path
	}
	migrated, err := migrate.Migrated(m.stateRoot, profile)
	if err != nil {
		return nil, err
	}
	byPath := map[string]config.Location{}
	for _, l := range migrated {
		byPath[config.RealPath(l.Path)] = l
	}
	var files []config.Location
	for _, path := range paths {
		abs, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		if l, ok := byPath[config.RealPath(abs)]; ok {
			files = append(files, l)
		} else if _, err := os.Stat(path); err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 && len(migrated) > 0 {
		if files, err = m.pick(cmd, migrated); err != nil {
			return nil, err
		}
	}
	return func() (*migrate.Plan, error) { return migrate.Undo(m.machine, m.stateRoot, m.store, files) }, nil
}

// pick asks which of the files to take, unless the answer is --all.
func (m *migration) pick(cmd *cobra.Command, files []config.Location) ([]config.Location, error) {
	if m.all {
		return files, nil
	}
	var rows [][]string
	for i, l := range files {
		rows = append(rows, []string{strconv.Itoa(i+1) + ".", string(l.Client), l.Path})
	}
	answer := readAnswer(cmd, table(rows)+`Which files? Give numbers, such as 1,3, or "all":`)
	var chosen []config.Location
	for _, word := range strings.Fields(strings.ReplaceAll(answer, ",", " ")) {
		if word == "all" {
			return files, nil
		}
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(files) {
			return nil, fmt.Errorf("%q is not a number from 1 to %d", termtext.Line(word), len(files))
		}
		chosen = append(chosen, files[n-1])
	}
	if chosen == nil {
		return nil, errors.New("no file was chosen")
	}
	return chosen, nil
}

// forgetLogins deletes those of the upstreams that an undo has removed.
func (m *migration) forgetLogins(cmd *cobra.Command, plan *migrate.Plan) {
	for _, f := range plan.Profiles {
		logins := auth.Open(m.store, profile.Source{Path: f.Path, Real: config.RealPath(f.Path)})
		for _, key := range f.Dropped {
			if err := moveLogin(logins, key, ""); err != nil {
				warnf(cmd, "warning: %v", err)
			}
		}
	}
}

// stopRemovedProfiles stops the daemon of a profile that is gone, since `stop` can no longer find it.
func stopRemovedProfiles(cmd *cobra.Command, plan *migrate.Plan) {
	for _, f := range plan.Profiles {
		if !f.Removed {
			continue
		}
		src := profile.Source{Path: f.Path, Real: config.RealPath(f.Path)}
		_, err := client.Do(cmd.Context(), src, &control.Request{Op: control.OpStop}, client.Options{SocketOnly: true})
		if err != nil && !errors.Is(err, client.ErrNotRunning) {
			warnf(cmd, "warning: the daemon of %s may still be running: %v", f.Path, err)
		}
	}
}
