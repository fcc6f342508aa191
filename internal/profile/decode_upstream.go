package profile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"sluice/internal/policy"
	"sluice/internal/textedit"
)

// tomlIdleTimeout is mcpgate's default.
const tomlIdleTimeout = 15 * time.Minute

func newUpstream(key string) *Upstream {
	return &Upstream{
		Key: key, Protocol: ProtocolAuto,
		CallTimeout: 30 * time.Second, IdleTimeout: DefaultIdleTimeout, StartupTimeout: time.Minute,
		FailureThreshold: 5, CrashThreshold: 2,
	}
}

// UpstreamFields returns the names of the fields that an upstream may have.
func UpstreamFields(src Source) []string {
	names := []string{
		"command", "args", "description", "transport", "cwd", "env", "pass_env", "pass_cwd", "pass_args", "root",
		"inputs", "execution", "wsl_path_arguments", "shareable", "qualifier", "protocol", "concurrency", "start", "cache", "launcher",
		"call_timeout_seconds", "idle_timeout_seconds", "startup_timeout_seconds", "failure_threshold",
		"crash_threshold", "read_only", "read_only_except", "allow_tools", "deny_tools", "enabled", "renamed_from",
		"url", "headers", "oauth", "rules",
	}
	if src.TOML() {
		names = append(names, "idle_timeout_minutes")
	}
	return names
}

// entry is an upstream's own fields, with `defaults` for those that it lacks.
type entry struct{ own, defaults value }

func (e entry) field(name string) value {
	if v := e.own.field(name); v.set() || e.isRemote() && slices.Contains(processFields, name) {
		return v
	}
	return e.defaults.field(name)
}

func (e entry) isRemote() bool { return e.own.get("url") != nil }

// upstream decodes the entry and checks its fields against one another.
func (e entry) upstream(key *textedit.Member, qualifiers qualifierSet) *Upstream {
	e.own.only(UpstreamFields(e.own.d.src)...)
	u := e.fields(key.Name)
	u.RenamedFrom = e.own.field("renamed_from").names()
	for _, former := range u.RenamedFrom {
		if err := e.own.d.src.ValidKey(former); err != nil {
			e.own.field("renamed_from").fail("%v", err)
		}
	}
	notePrefixes(u)
	shareable := e.field("shareable").flag(false)
	if e.isRemote() {
		// Any server on HTTP has to take requests side by side.
		u.Parallel = u.Parallel || !e.field("concurrency").set()
		u.Remote, u.Env, u.PassEnv = e.remote(), nil, passedNames(e.own.field("pass_env"))
	} else {
		e.checkProcess(u, key)
		u.PassCwd = e.field("pass_cwd").flag(u.Cwd == "" && !shareable && !e.own.d.src.TOML())
	}
	if shareable {
		e.share(u, qualifiers)
	} else if v := e.own.field("qualifier"); v.set() {
		v.fail("needs `shareable: true`")
	}
	return u
}

// checkProcess checks the fields of an entry that has no `url`.
func (e entry) checkProcess(u *Upstream, key *textedit.Member) {
	if command := e.field("command"); command.set() {
		checkCommand(u, command)
	} else if e.own.Kind == textedit.Object || e.own.Kind == textedit.Null {
		e.own.d.fail(key.Key.Pos, e.own.path, "`command` is required, or `url` for a remote server")
	}
	for _, name := range remoteFields {
		if v := e.own.field(name); v.set() {
			v.fail("is for a remote server, and needs a `url`")
		}
	}
	if !u.WSLWindows {
		if v := e.own.field("wsl_path_arguments"); v.set() && len(v.Members) > 0 {
			v.fail("needs `execution: wsl-windows`")
		}
		u.WSLPathArguments = nil
	}
	e.bindPlaceholder(u)
}

// fields decodes the fields that can be checked on their own.
func (e entry) fields(key string) *Upstream {
	u := newUpstream(key)
	u.Description = e.field("description").text()
	u.Disabled = !e.field("enabled").flag(true)
	if !e.isRemote() {
		e.field("transport").choice("stdio")
	}
	u.Command = e.field("command").text()
	u.Args = arguments(e.field("args"))
	u.Cwd = e.field("cwd").filePath()
	u.Root = e.field("root").filePath()
	u.Env = variables(e.defaults.field("env"), e.own.field("env"))
	u.PassEnv = passedNames(e.field("pass_env"))
	u.PassArgs = e.field("pass_args").flag(false)
	u.Input = workspaceInput(e.field("inputs"))
	u.WSLWindows = e.field("execution").choice("native", "wsl-windows") == "wsl-windows"
	u.WSLPathArguments = pathArguments(e.field("wsl_path_arguments"))
	u.Protocol = Protocol(e.field("protocol").choice(string(ProtocolAuto), string(ProtocolLegacy), string(ProtocolModern)))
	u.Parallel = e.field("concurrency").choice("serial", "parallel") == "parallel"
	u.Eager = e.field("start").choice("lazy", "eager") == "eager"
	u.KeepLauncher = e.field("launcher").choice("auto", "keep") == "keep"
	u.NoCache = !e.field("cache").flag(true)
	u.FailureThreshold = e.field("failure_threshold").integer(u.FailureThreshold, 100)
	u.CrashThreshold = e.field("crash_threshold").integer(u.CrashThreshold, 100)
	u.Policy = policy.Rules{
		ReadOnly:       e.field("read_only").flag(false),
		ReadOnlyExcept: e.field("read_only_except").names(),
		Allow:          e.field("allow_tools").names(),
		Deny:           e.field("deny_tools").names(),
		List:           e.rules(),
	}
	e.timeouts(u)
	return u
}

func (e entry) timeouts(u *Upstream) {
	u.CallTimeout = e.field("call_timeout_seconds").duration(u.CallTimeout, time.Second, 3600)
	startup := e.field("startup_timeout_seconds")
	if u.StartupTimeout = startup.duration(u.StartupTimeout, time.Second, 3600); u.StartupTimeout == 0 {
		startup.fail("must be more than 0")
	}
	u.AgentTimesStart = u.CallTimeout == 0 && !startup.set()
	if e.own.d.src.TOML() {
		u.IdleTimeout = tomlIdleTimeout
	}
	// An upstream's own timeout wins over the default, whatever their units.
	for _, level := range []value{e.defaults, e.own} {
		seconds, minutes := level.field("idle_timeout_seconds"), level.field("idle_timeout_minutes")
		if seconds.set() && minutes.set() {
			minutes.fail("idle_timeout_seconds is set too; keep one")
		}
		u.IdleTimeout = seconds.duration(u.IdleTimeout, time.Second, 86400)
		u.IdleTimeout = minutes.duration(u.IdleTimeout, time.Minute, 365*24*60)
	}
}

func checkCommand(u *Upstream, v value) {
	switch {
	case v.Kind >= textedit.Array: // already reported
	case v.Text == "":
		v.fail("must name an executable")
	case holdsReference(u.Command):
		v.fail("variables are not expanded here; use ~ or a command on PATH")
	case strings.ContainsFunc(u.Command, unicode.IsSpace):
		path := expandHome(u.Command, os.Getenv("HOME"))
		if !filepath.IsAbs(path) {
			path = filepath.Join(cmp.Or(u.Cwd, u.Root, filepath.Dir(v.d.src.file())), path)
		}
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			v.fail("holds a space but names no existing file; give the executable alone, and its arguments in `args`")
		}
	}
}

func (e entry) share(u *Upstream, qualifiers qualifierSet) {
	shareable := e.field("shareable")
	if u.Input != nil {
		shareable.fail("an upstream with `inputs` cannot be shared")
	}
	if slices.Contains(u.PassEnv, "*") {
		shareable.fail(`an upstream with pass_env "*" cannot be shared; list the variables that it needs`)
	}
	name := e.field("qualifier")
	if !name.set() {
		shareable.fail("needs a `qualifier`; remove this field and run `sluice share` on the upstream to write both")
		return
	}
	u.Qualifier = qualifiers.find(name, u.Key)
}

func arguments(list value) []string {
	var args []string
	for _, item := range list.list() {
		arg := item.text()
		if item.Kind == textedit.Null && arg == "" {
			item.fail(`an entry is empty; write "" for an empty argument`)
		}
		if holdsReference(arg) {
			item.fail("variables are not expanded in arguments, where other users could read them; use `env` or `pass_args`")
		}
		args = append(args, arg)
	}
	return args
}

// variables merges `env` mappings by name; later ones win. Its messages quote
// no name, because a typing mistake can make a secret value parse as a name.
func variables(levels ...value) []Var {
	merged := map[string]string{}
	for _, level := range levels {
		for _, f := range level.entries() {
			if !VariableName(f.Name) {
				level.d.fail(f.Key.Pos, level.path, "a variable's name holds only letters, digits, _, . and -, and its value stands apart from it")
				continue
			}
			v := level.child(f.Name, f.Value)
			merged[f.Name] = v.text()
			if !wellFormed(merged[f.Name]) {
				v.fail(malformedReference + "; hand over any other such value with `pass_env`")
			}
		}
	}
	return sortedVars(merged)
}

func passedNames(list value) []string {
	var names []string
	for _, item := range list.list() {
		name := item.text()
		if name != "*" && !VariableName(name) {
			item.fail(`each entry is a variable's name, or "*" alone`)
		}
		names = append(names, name)
	}
	return names
}

func pathArguments(tools value) map[string][]string {
	entries := tools.entries()
	if len(entries) == 0 {
		return nil
	}
	pointers := make(map[string][]string, len(entries))
	for _, f := range entries {
		list := tools.child(f.Name, f.Value)
		if f.Name == "" {
			list.fail(`needs a tool's name, or "*"`)
		}
		for _, item := range list.list() {
			pointer := item.text()
			if escapes := strings.Count(pointer, "~0") + strings.Count(pointer, "~1"); !strings.HasPrefix(pointer, "/") || escapes != strings.Count(pointer, "~") {
				item.fail("each entry is a JSON Pointer into the arguments, such as /filePath, with ~0 for ~ and ~1 for /")
			}
			pointers[f.Name] = append(pointers[f.Name], pointer)
		}
	}
	return pointers
}
