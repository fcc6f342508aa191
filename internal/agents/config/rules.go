package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/textedit"
)

// Identity is what an agent's rules see of an entry. It has an Argv or a URL.
type Identity struct {
	Name string
	Argv []string
	URL  string
}

// Identity returns what the agent's rules see of the entry.
func (s *Server) Identity() Identity { return Identity{s.Name, s.Argv, s.URL()} }

// Change is the replacement of an entry. If the entry is new, From has no Name,
// and its Argv or URL is that of the server which the entry leads to, if any.
type Change struct {
	Client   Client
	Project  string // empty for an entry that applies everywhere
	From, To Identity
}

// Objection says why a change would escape or trip a rule. It is zero if it would not.
type Objection struct {
	Reason string
	// Waivable is set if the change only loses a protection that is the user's to give up.
	Waivable bool
}

// Rules reads the settings by which agents allow, block or confine servers. It
// reads each file once, and needs only its Machine to be set.
type Rules struct {
	Machine
	files  settingsCache
	scopes map[scope]*ruleSet
	// projects holds, for each client and directory, the projects below it that the client has recorded.
	projects map[Client]map[string][]string
}

// scope is the entries of one client in one project, or outside any.
type scope struct {
	client  Client
	project string
}

// ruleSet is the rules that apply to a scope.
type ruleSet struct {
	rules []rule
	err   error // the first file that could not be read
}

// rule returns its objection to a change.
type rule func(Change) Objection

// Check returns the gravest objection that the agent's rules have to a change.
// A rule that cannot be read objects to every change.
func (r *Rules) Check(c Change) (objection Objection) {
	set := r.ruleSet(scope{c.Client, c.Project})
	if set.err != nil {
		return Objection{Reason: set.err.Error()}
	}
	for _, check := range set.rules {
		if o := check(c); o.Reason != "" && !o.Waivable {
			return o
		} else if objection.Reason == "" {
			objection = o
		}
	}
	return objection
}

func (r *Rules) ruleSet(s scope) *ruleSet {
	if set := r.scopes[s]; set != nil {
		return set
	}
	read := ruleReader{Rules: r, ruleSet: &ruleSet{}, project: s.project}
	switch s.client {
	case ClaudeCode:
		read.claude()
	case Codex:
		read.codex()
	case Gemini:
		read.gemini()
	case Hermes:
		read.add(hermesScreening)
	case VSCode:
		read.vscode()
	case Other: // Claude Code takes a file of any name with --mcp-config.
		read.claude()
	case Copilot:
		read.managedCopilot()
	case Amp:
		read.amp()
	case Goose:
		read.add(gooseScreening)
	default: // The others keep no rule about commands in a file.
	}
	if r.scopes == nil {
		r.scopes = map[scope]*ruleSet{}
	}
	r.scopes[s] = read.ruleSet
	return read.ruleSet
}

// ruleReader collects the rules of one scope.
type ruleReader struct {
	*Rules
	*ruleSet
	project string
}

func (r ruleReader) add(check rule) { r.rules = append(r.rules, check) }

func (r ruleReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r ruleReader) settings(format textedit.Format, path string) *textedit.Value {
	root, err := r.files.load(format, path)
	r.fail(err)
	return root
}

// directories returns where the client may find a project's settings while it runs the
// scope's servers: wherever it runs them, and in only some of the places where it does.
// recorded has a member for each project that the client knows.
func (r ruleReader) directories(c Client, recorded *textedit.Value) (always, sometimes []string) {
	if r.projects == nil {
		r.projects = map[Client]map[string][]string{}
	}
	if r.projects[c] == nil {
		dirs := upToRepository(r.Dir)
		for _, m := range recorded.Fields() {
			dirs = append(dirs, m.Name)
		}
		slices.Sort(dirs)
		below := map[string][]string{}
		for _, dir := range slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return !filepath.IsAbs(dir) }) {
			for _, up := range append(ancestors(dir)[1:], "") {
				below[up] = append(below[up], dir)
			}
		}
		r.projects[c] = below
	}
	if r.project != "" {
		always = upToRepository(r.project)
	}
	return always, r.projects[c][r.project]
}

// managedPreferences objects if a macOS configuration profile sets one of the keys.
// Their values are not decoded, but both forms of property list spell keys in ASCII.
func (r ruleReader) managedPreferences(domain string, keys ...string) {
	top := r.system("/Library/Managed Preferences")
	dirs := []string{top}
	if user, _ := r.LookupEnv("USER"); user != "" {
		dirs = append(dirs, filepath.Join(top, user))
	}
	for _, dir := range append(dirs, filepath.Join(top, filepath.Base(r.Home))) {
		path := filepath.Join(dir, domain+".plist")
		data, err := textedit.Read(path)
		if err != nil {
			r.fail(fmt.Errorf("the agent's rules cannot be read: %w", err))
		}
		for _, key := range keys {
			if bytes.Contains(data, []byte(key)) {
				r.fail(unreadable(path, fmt.Errorf("it sets %s, and Sluice does not decode property lists", key)))
			}
		}
	}
}

// hermesScreening stands for the checks that Hermes makes of commands that it knows by name.
func hermesScreening(c Change) Objection {
	if c.From.Argv == nil {
		return Objection{}
	}
	switch name := strings.ToLower(filepath.Base(c.From.Argv[0])); name {
	case "sh", "bash", "zsh", "dash", "fish", "cmd", "cmd.exe", "powershell", "powershell.exe", "pwsh", "pwsh.exe":
		return Objection{Reason: "Hermes screens shell commands before it runs them, which the broker would not"}
	case "npx", "npx.cmd", "uvx", "uvx.cmd", "pipx":
		return Objection{"Hermes checks what " + name + " runs for known malware, which the broker would not", true}
	}
	return Objection{}
}

// gooseScreening stands for Goose's check of packages, which goes by the end of the command's name.
func gooseScreening(c Change) Objection {
	for _, name := range []string{"npx", "uvx"} {
		if c.From.Argv != nil && strings.HasSuffix(c.From.Argv[0], name) {
			return Objection{"Goose checks what " + name + " runs for known malware, which the broker would not", true}
		}
	}
	return Objection{}
}
