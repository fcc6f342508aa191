// Package pkgcmd reads the command lines that fetch and run a package, such as
// `npx -y NAME@VERSION ARGS`. It touches no file, and declines what it does not
// fully understand.
package pkgcmd

import (
	"path/filepath"
	"slices"
	"strings"
)

// Launcher is a program that fetches and runs a package.
type Launcher string

// The launchers that Parse knows.
const (
	Npx     Launcher = "npx"
	NpmExec Launcher = "npm exec"
	PnpmDlx Launcher = "pnpm dlx"
	Bunx    Launcher = "bunx"
	Uvx     Launcher = "uvx"
)

// Registry is where a package comes from.
type Registry string

// The registries.
const (
	NPM  Registry = "npm"
	PyPI Registry = "PyPI"
)

// Command is a command line that runs one package of a registry.
type Command struct {
	Launcher Launcher
	Registry Registry
	// Package is the name, which for PyPI is normalised.
	Package string
	// Version is as written: empty, a tag, a range or an exact version.
	Version string
	// SpecIndex is the index of the argument that names the package, perhaps after "--package=".
	SpecIndex int
	// Bin is the program to run. It is empty if the launcher chooses.
	Bin string
	// Args are the program's own arguments.
	Args []string
}

// Latest reports whether the command asks for whichever version is newest.
func (c Command) Latest() bool { return c.Version == "" || c.Version == "latest" }

// Exact reports whether the command asks for one version only.
func (c Command) Exact() bool { return IsExact(c.Registry, c.Version) }

// IsExact reports whether a version, as a command line has it, is no tag or range.
func IsExact(registry Registry, version string) bool {
	release, _, _ := strings.Cut(strings.ReplaceAll(version, "+", "-"), "-")
	numbers := strings.Split(release, ".")
	if registry == PyPI {
		return release != "" && isDigit(release[0]) && only(version, alphanumeric+".+!") && !isArchive(version)
	}
	return len(numbers) == 3 && only(version, alphanumeric+".+-") && !isArchive(version) &&
		!slices.ContainsFunc(numbers, func(n string) bool { return !only(n, digits) })
}

// Parse reads a command line. It reports false unless a known launcher runs
// exactly one package of its registry, with no option that could change which.
func Parse(command string, args []string) (Command, bool) {
	l, ok := Read(command, args)
	spec, sole := l.Sole()
	if !ok || !sole || slices.ContainsFunc(l.Options, func(o Option) bool { return listed(redirecting, o.Name) }) {
		return Command{}, false
	}
	c := Command{Launcher: l.Launcher, Registry: l.Registry, Package: spec.Name, Version: spec.Version, SpecIndex: spec.Index, Args: l.Args}
	if spec.Index != l.Target {
		c.Bin = args[l.Target]
	}
	return c, true
}

const (
	digits       = "0123456789"
	alphanumeric = digits + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// splitNPM declines paths, tarballs, URLs, Git repositories and aliases.
func splitNPM(spec string) (name, version string, ok bool) {
	name = spec
	if i := strings.LastIndexByte(spec, '@'); i > 0 {
		name, version = spec[:i], spec[i+1:]
	}
	bare := name
	if scoped, found := strings.CutPrefix(name, "@"); found {
		var scope string
		if scope, bare, _ = strings.Cut(scoped, "/"); !isName(scope) {
			return "", "", false
		}
	}
	return name, version, isName(bare) && !isArchive(spec) && !strings.HasPrefix(version, ".") &&
		(version == "" || only(version, alphanumeric+".-_+^~<>=*| "))
}

// splitPyPI declines extras too, since they can change what the program does.
func splitPyPI(spec string) (name, version string, ok bool) {
	name = spec
	if i := strings.IndexAny(spec, "@=<>~!"); i >= 0 {
		name, version = spec[:i], strings.TrimPrefix(strings.TrimPrefix(spec[i:], "@"), "==")
	}
	ok = isName(name) && !isArchive(spec) && !strings.ContainsAny(version, "/:;@")
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_.", r) })
	return strings.Join(words, "-"), version, ok
}

func isArchive(spec string) bool {
	return listed(".tgz .tar .gz .whl .zip", strings.ToLower(filepath.Ext(spec)))
}

func isName(s string) bool           { return only(s, alphanumeric+"-_.") && only(s[:1], alphanumeric) }
func isDigit(b byte) bool            { return '0' <= b && b <= '9' }
func only(s, allowed string) bool    { return s != "" && strings.Trim(s, allowed) == "" }
func listed(words, word string) bool { return slices.Contains(strings.Fields(words), word) }
