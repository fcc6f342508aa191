// Package launch starts the server of an `npx` or `npm exec` command line with no
// npm left as its parent.
//
// npm still does the resolving. A helper, which is this program, runs it with
// itself as the script shell, and so learns the program and the variables that npm
// would have started. The helper stores that and replaces itself with the server. It
// is the worker's process throughout, so timeouts and stops need nothing special.
// Later starts rebuild the variables from the record, and run neither helper nor npm.
package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/internal/pkgcmd"
	"sluice/internal/profile"
	"sluice/internal/sys/inherit"
	"sluice/internal/sys/privfile"
)

// Resolver remembers what npm has resolved for the upstreams of one profile.
type Resolver struct {
	Dir string // holds the records
	Key privfile.Key
	// Brief is set in a broker that ends with its one command. It has no time for
	// Renewal, so it resolves a version that is due as it starts the server.
	Brief bool
}

// Handles reports whether an upstream's launcher may be left out.
func Handles(u *profile.Upstream) bool { return isNPM(u.Command) && !u.KeepLauncher && !u.WSLWindows }

// start is a request, with the place of its record and what that holds.
type start struct {
	*request
	file   string // empty if there can be no record
	record *record
}

func (r *Resolver) prepare(u *profile.Upstream, l *profile.Launch) (s start) {
	if !Handles(u) {
		return s
	}
	path, err := l.Executable()
	if err != nil {
		return s
	}
	env := parseEnvironment(l.Env)
	// The helper gets a key of its own, since the broker's also signs session ids.
	s.request = newRequest(path, l.Args, l.Dir, env, callerConfiguration(parseEnvironment(l.CallerEnv), env, l.Dir), r.Key.Sum([]byte("launch")))
	if s.request != nil && s.project != nil {
		s.file = filepath.Join(r.Dir, u.Key+"."+s.name()+".json")
		s.record = load(s.file)
	}
	return s
}

// Command returns what to start in place of written, which is l as the profile has it.
func (r *Resolver) Command(u *profile.Upstream, l *profile.Launch, written *Command) *Command {
	s := r.prepare(u, l)
	if s.record != nil && !s.record.expired() && (!r.Brief || !s.record.due()) {
		if env := s.recall(s.record); env != nil {
			return s.server(env)
		}
	}
	if helper := s.helper(l, false); helper != nil {
		return helper
	}
	if launcher := pkgcmd.LauncherOf(l.Args[0], l.Args[1:]); launcher != pkgcmd.Npx && launcher != pkgcmd.NpmExec {
		return written
	}
	// npm needs its configuration here too, and cannot keep it from the server.
	env := parseEnvironment(written.Env)
	return &Command{written.Path, written.Args, env.with(callerConfiguration(parseEnvironment(l.CallerEnv), env, l.Dir)).list()}
}

// Renewal returns a command that resolves a floating version again and starts no
// server, or nil if that is not due. It counts as the day's attempt however it ends.
func (r *Resolver) Renewal(u *profile.Upstream, l *profile.Launch) *Command {
	s := r.prepare(u, l)
	if r.Brief || s.record == nil || !s.record.due() {
		return nil
	}
	s.record.Checked = time.Now()
	s.record.save(s.file)
	return s.helper(l, true)
}

// Package returns the package that npm last resolved for a launch, which with several is the first.
// It is zero if there is no record.
func (r *Resolver) Package(u *profile.Upstream, l *profile.Launch) Package {
	if s := r.prepare(u, l); s.record != nil {
		return s.record.Package
	}
	return Package{}
}

// Expire has an upstream's floating versions resolved again at their next start, and reports whether it has any.
func (r *Resolver) Expire(upstream string) (floating bool) {
	entries, _ := os.ReadDir(r.Dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), upstream+".") {
			continue
		}
		file := filepath.Join(r.Dir, entry.Name())
		if rec := load(file); rec != nil && rec.Floating {
			rec.Checked, floating = time.Time{}, true
			rec.save(file)
		}
	}
	return floating
}

// helper returns the command that asks npm, or nil if there is none.
func (s start) helper(l *profile.Launch, resolveOnly bool) *Command {
	if s.request == nil {
		return nil
	}
	t := task{File: s.file, Key: s.key, Extra: s.extra, ResolveOnly: resolveOnly}
	if s.record != nil {
		t.Checked = s.record.Checked
	}
	text, err := json.Marshal(t)
	self, selfErr := inherit.Executable()
	if err != nil || selfErr != nil {
		return nil
	}
	return &Command{self, slices.Concat([]string{"sluice", helperCommand, s.launcher}, l.Args), s.env.with(environment{taskVariable: string(text)}).list()}
}
