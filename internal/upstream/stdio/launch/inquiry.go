package launch

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"sluice/internal/pkgcmd"
	"sluice/internal/profile"
)

// printVersion is a Python program that prints the version of an installed package.
const printVersion = "import importlib.metadata, json, sys; print(json.dumps(importlib.metadata.version(sys.argv[1])))"

// Inquiry asks npm or uv for the version of the one package that a command line runs. It starts no server.
type Inquiry struct {
	Line pkgcmd.Line
	// Newest has uv pass over what it has installed or cached. npm's answer is always the newest.
	Newest bool
}

// Command returns what to run for the answer, with the server's own directory and variables.
func (q Inquiry) Command(l *profile.Launch) (*Command, error) {
	path, err := l.Executable()
	if err != nil {
		return nil, err
	}
	if q.Line.Registry == pkgcmd.PyPI {
		return &Command{path, slices.Concat(l.Args[:1+q.Line.Start], q.uvArguments()), l.Env}, nil
	}
	spec, env := q.Line.Specs[0], parseEnvironment(l.Env)
	args := []string{"npm", "view", "--json"}
	for _, o := range q.Line.Options {
		if o.Name == "--registry" {
			args = append(args, o.Name+"="+o.Value)
		}
	}
	env = env.with(callerConfiguration(parseEnvironment(l.CallerEnv), env, l.Dir))
	return &Command{filepath.Join(filepath.Dir(path), "npm"), append(args, spec.Name+"@"+cmp.Or(spec.Version, "latest"), "version"), env.list()}, nil
}

func (q Inquiry) uvArguments() (args []string) {
	for _, o := range q.Line.Options {
		switch {
		case o.Name == "--from", q.Newest && slices.Contains([]string{"--isolated", "--refresh", "--offline"}, o.Name):
		case o.Value != "":
			args = append(args, o.Name, o.Value)
		default:
			args = append(args, o.Name)
		}
	}
	spec := q.Line.Specs[0]
	if q.Newest {
		args = append(args, "--isolated", "--refresh")
	}
	requirement := spec.Name
	switch {
	case spec.Version == "" || spec.Version == "latest":
	case strings.ContainsAny(spec.Version[:1], "=<>~!"):
		requirement += spec.Version
	default:
		requirement += "==" + spec.Version
	}
	// With -I, Python imports nothing from the directory.
	return append(args, "--from", requirement, "python", "-I", "-c", printVersion, spec.Name)
}

// Version reads the command's output. For a range, npm lists every version that fits.
func (q Inquiry) Version(output []byte) (string, error) {
	versions := make([]string, 1)
	if json.Unmarshal(output, &versions[0]) != nil && json.Unmarshal(output, &versions) != nil ||
		len(versions) == 0 || slices.ContainsFunc(versions, func(v string) bool { return !pkgcmd.IsExact(q.Line.Registry, v) }) {
		return "", errors.New("the answer names no version")
	}
	slices.Reverse(versions) // of two prereleases, the later one wins
	return slices.MaxFunc(versions, func(a, b string) int { return slices.Compare(precedence(a), precedence(b)) }), nil
}

// precedence orders npm's versions by their numbers, with a release after its prereleases.
func precedence(version string) (numbers []int) {
	version, _, _ = strings.Cut(version, "+")
	release, _, early := strings.Cut(version, "-")
	for part := range strings.SplitSeq(release, ".") {
		n, _ := strconv.Atoi(part) // IsExact has checked it
		numbers = append(numbers, n)
	}
	if !early {
		numbers = append(numbers, 1)
	}
	return numbers
}
