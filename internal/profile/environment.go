package profile

import (
	"fmt"
	"slices"
	"strings"
)

// MissingVariableError reports a ${NAME} or ${secret:NAME} that nobody has set.
type MissingVariableError struct{ Name string }

func (e *MissingVariableError) Error() string {
	if name, ok := strings.CutPrefix(e.Name, secretPrefix); ok {
		return fmt.Sprintf("secret %s is not set; run `sluice secret set %[1]s`", name)
	}
	return fmt.Sprintf("variable %s is not set; export it where sluice is called, or export it and run `sluice daemon start`", e.Name)
}

// cutReference splits text around its first ${NAME} or ${secret:NAME}. A secret's name keeps its prefix.
func cutReference(text string) (before, name, after string, found bool) {
	for from := 0; ; {
		i := strings.Index(text[from:], "${")
		if i < 0 {
			return text, "", "", false
		}
		from += i + len("${")
		rest, isSecret := strings.CutPrefix(text[from:], secretPrefix)
		rest = strings.TrimLeft(rest, letters+digits+"_.-")
		name := text[from : len(text)-len(rest)]
		if (identifier(name) || isSecret && SecretName(name[len(secretPrefix):])) && strings.HasPrefix(rest, "}") {
			return text[:from-len("${")], name, rest[1:], true
		}
	}
}

func holdsReference(text string) bool {
	_, _, _, found := cutReference(text)
	return found
}

func references(text string) []string {
	var names []string
	for {
		_, name, after, found := cutReference(text)
		if !found {
			return names
		}
		names, text = append(names, name), after
	}
}

// wellFormed reports whether each ${ in text starts a reference.
func wellFormed(text string) bool { return strings.Count(text, "${") == len(references(text)) }

// expand fills in references, once: a value is never searched for more.
func expand(text string, getenv func(string) (string, bool)) (string, error) {
	var out strings.Builder
	for {
		before, name, after, found := cutReference(text)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		filled, ok := getenv(name)
		if !ok {
			return "", &MissingVariableError{Name: name}
		}
		out.WriteString(filled)
		text = after
	}
}

// References returns the names of the variables that the entry refers to, sorted.
func (u *Upstream) References() []string {
	return slices.DeleteFunc(u.allReferences(), func(name string) bool { return strings.HasPrefix(name, secretPrefix) })
}

// Secrets is References for secrets.
func (u *Upstream) Secrets() []string {
	var names []string
	for _, reference := range u.allReferences() {
		if name, ok := strings.CutPrefix(reference, secretPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

func (u *Upstream) allReferences() []string {
	var names []string
	for _, v := range u.Env {
		names = append(names, references(v.Value)...)
	}
	if u.Remote != nil {
		for _, text := range u.Remote.texts() {
			names = append(names, references(text)...)
		}
	}
	if u.Input != nil {
		for _, root := range u.Input.AllowedRoots {
			names = append(names, references(root)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Passed returns the names in `pass_env` whose value comes from the caller. That leaves out those that `env` sets.
func (u *Upstream) Passed() []string {
	return slices.DeleteFunc(slices.Clone(u.PassEnv), func(name string) bool {
		return name == "*" || slices.ContainsFunc(u.Env, func(v Var) bool { return v.Name == name })
	})
}

// Unset returns the names in `pass_env` that a launch has no value for.
func (u *Upstream) Unset(l *Launch) []string {
	return slices.DeleteFunc(slices.Clone(u.PassEnv), func(name string) bool { return name == "*" || l.Names(name) })
}

// References returns the names that the profile refers to as ${NAME}, sorted.
func (p *Profile) References() []string {
	var names []string
	for _, u := range p.Upstreams {
		names = append(names, u.References()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckEnvironment reports, as an *Error, every variable that is not set and
// every allowed root that its variables make unusable.
func (p *Profile) CheckEnvironment(getenv func(string) (string, bool)) error {
	report := &Error{Path: p.Source.Path}
	fail := func(u *Upstream, format string, args ...any) {
		if len(report.Problems) == maxProblems {
			report.Omitted++
			return
		}
		report.Problems = append(report.Problems, Problem{Message: "upstream " + u.Key + ": " + fmt.Sprintf(format, args...)})
	}
	unset := func(name string) bool { _, ok := getenv(name); return !ok }
	for _, u := range p.Upstreams {
		if u.Disabled {
			continue
		}
		for _, name := range u.References() {
			if fromCallers := u.Remote != nil && slices.Contains(u.PassEnv, name); unset(name) && !fromCallers {
				fail(u, "variable %s is not set; export it, or remove ${%[1]s} from the profile", name)
			}
		}
		if u.Input == nil {
			continue
		}
		for i, root := range u.Input.AllowedRoots {
			if _, err := expandRoot(root, getenv); err != nil && !slices.ContainsFunc(references(root), unset) {
				fail(u, "entry %d of allowed_roots: %v", i+1, err)
			}
		}
	}
	if len(report.Problems) == 0 {
		return nil
	}
	return report
}

// BaseEnvironment returns the NAME=value entries of env that every worker gets.
func BaseEnvironment(env []string) []string {
	base := []string{} // os/exec takes nil to mean this process's environment
	for _, entry := range env {
		if name, _, ok := strings.Cut(entry, "="); ok && inBase(name) {
			base = append(base, entry)
		}
	}
	return base
}

// inBase lists whole names, because a prefix would also match secrets, such as
// XDG_ACTIVATION_TOKEN or an LC_ variable that is used to pass one through ssh.
func inBase(name string) bool {
	switch name {
	case "HOME", "USER", "LOGNAME", "SHELL", "PATH",
		"TERM", "COLORTERM", "TERMINFO", "NO_COLOR",
		"LANG", "LANGUAGE", "TZ", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION",
		"LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE",
		"LC_TIME", "__CF_USER_TEXT_ENCODING",
		"TMPDIR", "TMP", "TEMP",
		"XDG_BIN_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_CURRENT_DESKTOP",
		"XDG_DATA_DIRS", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE", "XDG_STATE_HOME",
		"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
		"WSL_DISTRO_NAME", "WSL_INTEROP", "WSLENV", "WSL2_GUI_APPS_ENABLED":
		return true
	}
	return false
}
