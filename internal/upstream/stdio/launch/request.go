package launch

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/pkgcmd"
	"sluice/internal/sys/privfile"
)

// request is one start of a server through npm.
type request struct {
	*command
	launcher string      // the path of npx or npm
	env      environment // the server's, before npm adds to it
	extra    environment // what only npm gets
	project  *project    // nil if npm must be asked at each start
	key      privfile.Key
}

// newRequest returns nil if the command must run as written.
func newRequest(launcher string, argv []string, dir string, env, extra environment, key privfile.Key) *request {
	c := parseCommand(argv)
	if c == nil || env["PATH"] == "" || !isRealNPM(launcher) {
		return nil
	}
	r := &request{command: c, launcher: launcher, env: env, extra: extra, project: readProject(dir), key: key}
	if r.project == nil || r.project.provides(c.target) || slices.ContainsFunc(c.packages, func(s pkgcmd.Spec) bool { return s.Name == "" || r.project.provides(s.Name) }) {
		r.project = nil
	}
	return r
}

// npmEnv returns the variables with which npm runs.
func (r *request) npmEnv() environment { return r.env.with(r.extra) }

// digest is a keyed hash, since its parts may be credentials.
func (r *request) digest(parts ...[]string) string {
	sum := r.key.Sum(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// name covers what npm's answer depends on, apart from the files that a record
// checks for itself. It leaves out the server's arguments and other variables, and
// all of the directory but its settings, so that one answer serves every caller.
func (r *request) name() string {
	relevant := environment{}
	for variable, value := range r.env {
		name, isSetting := settingOf(variable)
		if isSetting && name != "local_prefix" || slices.Contains([]string{"HOME", "PREFIX", "DESTDIR", "NODE_ENV", "NO_COLOR", "CI"}, variable) {
			relevant[variable] = value
		}
	}
	return r.digest([]string{r.launcher, r.env.node()}, r.own[1:], relevant.list(), r.extra.list(), environment(r.settings(nil)).list())
}

// settings returns the configuration that npm would export, with these files after the project's.
func (r *request) settings(files []string) settings {
	s := readSettings(append([]string{r.project.settingsFile()}, files...), r.npmEnv())
	return settings(environment(s).with(environment(r.flags)))
}

// Command is a program to start.
type Command struct {
	Path string
	Args []string // with argv[0]
	Env  []string
}

// server returns how to run the program that npm has named in env. It goes
// through npm's shell, which adjusts the variables too, and has that replace itself.
func (r *request) server(env environment) *Command {
	shell, script := cmp.Or(env.with(r.extra).settings()[shellSetting], "sh"), env[scriptVariable]
	if slices.Contains([]string{"sh", "dash", "ash"}, filepath.Base(shell)) { // bash, ksh and zsh do it unasked
		script = "exec " + script
	}
	for _, argument := range r.args {
		// npm leaves any other word for the shell to read.
		if argument == "" || strings.ContainsAny(argument, " \t\r\n\"'`\\#$&()*;<>?|~") {
			argument = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
		script += " " + argument
	}
	return &Command{cmp.Or(env.find(shell), shell), []string{shell, "-c", script}, env.list()}
}

// stamp returns a text that changes when a file does, and is empty if there is none.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
