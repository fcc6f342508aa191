package profile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/sys/inherit"
)

// Context is what a worker may inherit from a process: its variables as NAME=value,
// its directory, the arguments after `--`, and its process settings if they are known.
type Context struct {
	Env      []string
	Dir      string
	Args     []string
	Settings *inherit.Settings
}

// LookupEnv finds a variable. Of duplicates the last counts, as in os/exec.
func (c Context) LookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(c.Env) {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// Launch is how to start one worker.
type Launch struct {
	// Remote is nil for a process. Otherwise Args holds only the URL as written, Named the
	// headers and the values of references, and Env the caller's proxy and CA variables, among others.
	Remote *Endpoint

	Args  []string // argv, with argv[0]
	Dir   string
	Env   []string // sorted
	Named []Var    // `env` and the names in `pass_env`, resolved and sorted
	// CallerEnv is all that Env was chosen from. A launcher's configuration comes from it.
	CallerEnv []string
	// Secrets has the values that stood for ${secret:NAME}, by name.
	Secrets Secrets
	// Settings is nil for the broker's own.
	Settings *inherit.Settings
	// Identity covers the command as written, the arguments, Dir and Named.
	// It is an unkeyed hash of secrets: never store or show it as it is.
	Identity [32]byte
	// Portable is Identity without the directory.
	Portable [32]byte

	passesAll bool // `pass_env` has "*"
}

// The errors that Executable wraps.
var (
	ErrCommandNotFound = errors.New("command not found")
	ErrNoDirectory     = errors.New("working directory not found")
)

// Launch works out how to start a worker for caller, which is nil if it has no
// context. workspace is the authorised text for the placeholder. It touches no
// file. A reference that is not set gives a *MissingVariableError.
func (u *Upstream) Launch(caller *Context, broker Context, secrets Secrets, workspace string) (*Launch, error) {
	if u.Remote != nil {
		return remoteLaunch(u, caller, broker, secrets)
	}
	l := &Launch{Args: slices.Concat([]string{u.Command}, u.Args), Dir: broker.Dir, Secrets: secrets, passesAll: slices.Contains(u.PassEnv, "*")}
	if u.Input != nil {
		if workspace == "" {
			return nil, fmt.Errorf("%w is required by upstream %s; give --workspace DIR, or %s=DIR in the URL", ErrWorkspace, u.Key, u.Input.Sources[0])
		}
		l.Args[1+u.Input.ArgIndex] = workspace
	}
	if u.Cwd != "" {
		l.Dir = u.Cwd
	}
	source := broker
	if caller != nil {
		source, l.Settings = *caller, caller.Settings
		if u.PassCwd && filepath.IsAbs(caller.Dir) {
			l.Dir = filepath.Clean(caller.Dir)
		}
		if u.PassArgs {
			l.Args = append(l.Args, caller.Args...)
		}
	}
	var err error
	if l.Named, err = u.namedVariables(source, secrets.Resolver(caller, broker)); err != nil {
		return nil, fmt.Errorf("upstream %s: %w", u.Key, err)
	}
	l.CallerEnv = source.Env
	env := u.environment(source, broker, l)
	for name, text := range env {
		l.Env = append(l.Env, name+"="+text)
	}
	slices.Sort(l.Env)
	if l.Env == nil {
		l.Env = []string{} // os/exec takes nil to mean this process's environment
	}

	l.Portable = digest(nil).list(l.Args).vars(l.Named).sum()
	l.Identity = digest(l.Portable[:]).text(l.Dir).sum()
	l.Args[0] = expandHome(u.Command, env["HOME"])
	return l, nil
}

func (u *Upstream) namedVariables(source Context, resolve func(string) (string, bool)) ([]Var, error) {
	named := map[string]string{}
	for _, name := range u.PassEnv {
		if text, ok := source.LookupEnv(name); ok {
			named[name] = text
		}
	}
	for _, v := range u.Env {
		text, err := expand(v.Value, resolve)
		if err != nil {
			return nil, err
		}
		named[v.Name] = text
	}
	return sortedVars(named), nil
}

func sortedVars(byName map[string]string) []Var {
	var vars []Var
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		vars = append(vars, Var{name, byName[name]})
	}
	return vars
}

func (u *Upstream) environment(source, broker Context, l *Launch) map[string]string {
	env := map[string]string{}
	// Few servers start without these two, so they default to the broker's.
	for _, name := range []string{"HOME", "PATH"} {
		if text, ok := broker.LookupEnv(name); ok {
			env[name] = text
		}
	}
	for _, entry := range source.Env {
		if name, text, ok := strings.Cut(entry, "="); ok && (l.passesAll || inBase(name)) {
			env[name] = text
		}
	}
	if _, ok := env["PWD"]; ok && l.Dir != "" {
		env["PWD"] = l.Dir
	}
	for _, v := range l.Named {
		env[v.Name] = v.Value
	}
	return env
}

// FindsPackagesInDir reports whether the command is a launcher that takes packages,
// or settings that name them, from its directory before any other place.
func (u *Upstream) FindsPackagesInDir() bool {
	switch name := filepath.Base(u.Command); name {
	case "npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun", "deno", "uvx", "uv", "pipx":
		return true
	default:
		return strings.HasPrefix(name, "python") && slices.Contains(u.Args, "-m")
	}
}

// Executable returns the absolute path of the command. A bare name is looked up
// on the worker's own PATH, whose relative entries are ignored, so that a
// project cannot replace a server with a file of its own.
func (l *Launch) Executable() (string, error) {
	if l.Dir != "" && !isDir(l.Dir) {
		return "", fmt.Errorf("%w: %q; create it, or correct `cwd` in the profile", ErrNoDirectory, l.Dir)
	}
	command := l.Args[0]
	if strings.Contains(command, "/") {
		return l.executableAt(command)
	}
	search, ok := Context{Env: l.Env}.LookupEnv("PATH")
	if !ok {
		search = "/usr/local/bin:/usr/bin:/bin"
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, command)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: %q is not on PATH; install it, or give its full path as `command` in the profile", ErrCommandNotFound, command)
}

func (l *Launch) executableAt(path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := filepath.Abs(l.Dir)
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrNoDirectory, err)
		}
		// filepath.Join would remove "..", which changes the path if a link comes before it.
		path = strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(path, "./")
	}
	_, err := exec.LookPath(path)
	switch {
	case errors.Is(err, os.ErrPermission):
		return "", fmt.Errorf("%w: %q is not executable; run chmod +x on it", ErrCommandNotFound, path)
	case err != nil:
		return "", fmt.Errorf("%w: %q; correct `command` in the profile", ErrCommandNotFound, path)
	}
	return path, nil
}
