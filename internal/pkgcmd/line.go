package pkgcmd

import (
	"path/filepath"
	"slices"
	"strings"
)

// Line is a launcher's command line, taken apart. Its indexes count the words after the program.
type Line struct {
	Launcher Launcher
	Registry Registry
	// Start is the index of the first word after the launcher's name, such as `npm exec`.
	Start   int
	Options []Option
	// Specs are the packages. There is at least one.
	Specs []Spec
	// Target is the index of the word that says what to run: the package or, after --package, a program.
	Target int
	// Args are the program's own arguments.
	Args []string
	// LateOptions is set if some of Options come after the target, where `npm exec` still takes them.
	LateOptions bool
}

// Option is one of the launcher's options. A switch has no value.
type Option struct{ Name, Value string }

// Spec is a package as a command line asks for it.
type Spec struct {
	// Name is empty unless the package comes from the registry. For PyPI it is normalised.
	Name string
	// Version is as written: empty, a tag, a range or an exact version.
	Version string
	Index   int
	prefix  string // what comes before it in its word, such as "--package="
}

// syntax is one launcher's way to say which package to run.
type syntax struct {
	launcher Launcher
	registry Registry
	// prefixes are the words that start it, of which the first is the program.
	prefixes []string
	// switches take no value, and valued options take one.
	switches, valued string
	// from lists the options that name the package apart from its program.
	from string
}

const (
	npmSwitches = "-y --yes --yes=true --no --yes=false -q --quiet -s --silent --prefer-online --prefer-offline --offline --ignore-scripts --no-audit --no-fund"
	// redirecting lists the options with which a name may stand for other code than usual.
	redirecting = "--registry --ignore-scripts --no --yes=false"
)

var syntaxes = []syntax{
	{Npx, NPM, []string{"npx"}, npmSwitches, "--loglevel --registry", "-p --package"},
	{NpmExec, NPM, []string{"npm exec", "npm x"}, npmSwitches, "--loglevel --registry", "--package"},
	{PnpmDlx, NPM, []string{"pnpm dlx", "pnpx"}, "-s --silent", "", "--package"},
	{Bunx, NPM, []string{"bunx", "bun x"}, "-y --bun --silent", "", "-p --package"},
	{Uvx, PyPI, []string{"uvx", "uv tool run"}, "-q --quiet --isolated --offline --refresh --no-cache --native-tls", "-p --python", "--from"},
}

func syntaxOf(command string, args []string) (s syntax, start int) {
	for _, s := range syntaxes {
		for _, prefix := range s.prefixes {
			words := strings.Fields(prefix)
			if n := len(words) - 1; filepath.Base(command) == words[0] && len(args) >= n && slices.Equal(args[:n], words[1:]) {
				return s, n
			}
		}
	}
	return syntax{}, 0
}

// LauncherOf returns the launcher that a command line starts, or "".
func LauncherOf(command string, args []string) Launcher {
	s, _ := syntaxOf(command, args)
	return s.launcher
}

// Read takes a command line apart. It reports false unless it knows the launcher and each of its options.
func Read(command string, args []string) (Line, bool) {
	s, i := syntaxOf(command, args)
	l := Line{Launcher: s.launcher, Registry: s.registry, Start: i}
	optionsEnded := false
	for ; i < len(args) && strings.HasPrefix(args[i], "-") && !optionsEnded; i++ {
		if optionsEnded = args[i] == "--"; optionsEnded {
			continue
		}
		if listed(s.switches, args[i]) {
			l.Options = append(l.Options, Option{Name: args[i]})
			continue
		}
		name, value, joined := strings.Cut(args[i], "=")
		if !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		if value == "" || value[0] == '-' || !listed(s.valued, name) && !listed(s.from, name) {
			return Line{}, false
		}
		if l.Options = append(l.Options, Option{name, value}); listed(s.from, name) {
			l.addSpec(value, i, strings.TrimSuffix(args[i], value))
		}
	}
	if s.launcher == "" || i == len(args) {
		return Line{}, false
	}
	if l.Target, l.Args = i, args[i+1:]; len(l.Specs) == 0 {
		l.addSpec(args[i], i, "")
	}
	if s.launcher == NpmExec && !optionsEnded && !l.takeLateOptions() {
		return Line{}, false
	}
	return l, true
}

func (l *Line) addSpec(text string, index int, prefix string) {
	split, spec := splitNPM, Spec{Index: index, prefix: prefix}
	if l.Registry == PyPI {
		split = splitPyPI
	}
	if name, version, ok := split(text); ok {
		spec.Name, spec.Version = name, version
	}
	l.Specs = append(l.Specs, spec)
}

// takeLateOptions allows for `npm exec` taking every option before "--" as its own, even after the package.
func (l *Line) takeLateOptions() (known bool) {
	words := l.Args
	l.Args = nil
	for i, word := range words {
		switch {
		case word == "--":
			l.Args = append(l.Args, words[i+1:]...)
			return true
		case !strings.HasPrefix(word, "-"):
			l.Args = append(l.Args, word)
		case listed(npmSwitches, word):
			l.Options, l.LateOptions = append(l.Options, Option{Name: word}), true
		default:
			return false
		}
	}
	return true
}

// Sole returns the package of a line that has only one, and that from the registry.
func (l Line) Sole() (Spec, bool) {
	if len(l.Specs) != 1 || l.Specs[0].Name == "" {
		return Spec{}, false
	}
	return l.Specs[0], true
}

// Hold returns the arguments with which a command runs exactly that version of its package.
// It reports false unless that is the one package which the command runs.
func Hold(command string, args []string, name, version string) ([]string, bool) {
	l, _ := Read(command, args)
	spec, ok := l.Sole()
	if !ok || spec.Name != name || !IsExact(l.Registry, version) {
		return nil, false
	}
	held := slices.Clone(args)
	switch {
	case l.Registry == NPM:
		held[spec.Index] = spec.prefix + name + "@" + version
	case spec.Index != l.Target:
		held[spec.Index] = spec.prefix + name + "==" + version
	default: // uvx takes the program's name from this word, so that keeps its spelling
		held[spec.Index] = args[spec.Index][:strings.IndexAny(args[spec.Index]+"@", "@=<>~!")] + "@" + version
	}
	return held, true
}
