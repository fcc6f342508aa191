package launch

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"sluice/internal/pkgcmd"
)

const (
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// oldestNPM is the first major version whose way of running a command is known here.
	oldestNPM = 9
)

// command is a command line of `npx` or `npm exec`.
type command struct {
	// own is the launcher's part of argv, which ends with target, and args is the server's.
	own, args []string
	target    string        // a package, or with --package a program
	packages  []pkgcmd.Spec // never empty
	flags     settings      // what the options set
}

func isNPM(program string) bool {
	name := filepath.Base(program)
	return name == "npx" || name == "npm"
}

// parseCommand returns nil unless it understands every word that is meant for npm.
func parseCommand(argv []string) *command {
	line, ok := pkgcmd.Read(argv[0], argv[1:])
	if !ok || !isNPM(argv[0]) || line.LateOptions {
		return nil
	}
	c := &command{own: argv[:line.Target+2], target: argv[line.Target+1], args: line.Args, packages: line.Specs, flags: settings{}}
	// npm reads these words as the value of a switch that comes before them.
	if slices.Contains([]string{"", "true", "false", "null"}, c.target) || line.Specs[0].Index != line.Target && !isProgramName(c.target) {
		return nil
	}
	for _, option := range line.Options {
		c.set(option)
	}
	return c
}

// set notes the setting that an option stands for.
func (c *command) set(o pkgcmd.Option) {
	switch o.Name {
	case "-y", "--yes", "--yes=true":
		c.flags["yes"] = "true"
	case "--no", "--yes=false":
		c.flags["yes"] = "false"
	case "--no-audit", "--no-fund":
		c.flags[strings.TrimPrefix(o.Name, "--no-")] = "false"
	case "-q", "--quiet":
		c.flags["loglevel"] = "warn"
	case "-s", "--silent":
		c.flags["loglevel"] = "silent"
	case "-p", "--package":
		c.flags.add("package", o.Value)
	default:
		c.flags[settingName(o.Name[2:])] = cmp.Or(o.Value, "true")
	}
}

// isProgramName reports whether a shell takes word as one name to look up on PATH.
func isProgramName(word string) bool {
	return word != "" && word[0] != '.' && word[0] != '-' && strings.Trim(word, alphanumeric+"._-") == ""
}

func (c *command) floating() bool {
	return slices.ContainsFunc(c.packages, func(s pkgcmd.Spec) bool { return !pkgcmd.IsExact(pkgcmd.NPM, s.Version) })
}

// isRealNPM reports whether path leads to a recent npm's own script. A wrapper of
// the same name may do anything, so it must not be run for an answer.
func isRealNPM(path string) bool {
	script, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.Base(script) != filepath.Base(path)+"-cli.js" {
		return false
	}
	npm, ok := readPackage(filepath.Join(script, "../../package.json"))
	major, _, _ := strings.Cut(npm.Version, ".")
	number, _ := strconv.Atoi(major)
	return ok && npm.Name == "npm" && number >= oldestNPM
}

// Package is one version of a package.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func readPackage(path string) (p Package, ok bool) {
	text, err := readText(path)
	ok = err == nil && json.Unmarshal([]byte(text), &p) == nil && p.Version != ""
	return p, ok
}
