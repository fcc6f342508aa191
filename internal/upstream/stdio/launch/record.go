package launch

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// scriptVariable holds the program that npm runs, as a word for the shell.
const scriptVariable = "npm_lifecycle_script"

// record is what is remembered of npm's answer.
type record struct {
	Format   int     `json:"version"`
	Package  Package `json:"package"`
	Floating bool    `json:"floating"`
	// Checked is when npm was last asked. It is zero once the user wants it asked again.
	Checked time.Time `json:"checked"`

	// PathBefore and PathAfter are npm's entries of PATH, around those for the directory.
	PathBefore string `json:"path_before"`
	PathAfter  string `json:"path_after"`
	// Variables are npm's own. Exported names those that repeat a setting, with the form that each takes.
	Variables environment     `json:"variables"`
	Exported  map[string]form `json:"exported"`

	// The record holds while these stay the same: the digest of the settings in the files, and each file's stamp.
	SettingsFiles []string          `json:"settings_files"`
	Settings      string            `json:"settings"`
	Stamps        map[string]string `json:"stamps"`
}

// ownVariables are the only ones whose values are stored. They describe npm, node and their directories.
var ownVariables = [...]string{
	"COLOR", "NODE", "NODE_ENV", "UV_USE_IO_URING", "__CF_USER_TEXT_ENCODING",
	"npm_command", "npm_execpath", "npm_node_execpath", "npm_lifecycle_event", scriptVariable,
	"npm_config_cache", "npm_config_global_prefix", "npm_config_globalconfig", "npm_config_init_module", "npm_config_node_gyp",
	"npm_config_noproxy", "npm_config_npm_version", "npm_config_prefix", "npm_config_user_agent", "npm_config_userconfig",
}

// form is how npm rewrites a setting as it exports it.
type form string

const (
	asText  form = "text"
	asUnset form = "unset" // false and null
	asPath  form = "path"
	asURL   form = "url"
)

// exported returns the value of a variable that repeats a setting.
func (r *request) exported(variable string, f form, s settings) (string, bool) {
	name, _ := settingOf(variable) // NODE_OPTIONS has no prefix
	value, ok := s[name]
	switch f {
	case asUnset:
		return "", value == "false" || value == "null"
	case asPath:
		return absolute(value, r.env["HOME"], r.project.dir), ok
	case asURL:
		return value + "/", ok
	default:
		return value, ok
	}
}

// rebuild returns the variables that npm would give the server.
func (r *request) rebuild(rec *record, s settings) environment {
	env := r.env.with(rec.Variables).with(r.project.variables)
	for variable, f := range rec.Exported {
		env[variable], _ = r.exported(variable, f, s)
	}
	env["EDITOR"] = cmp.Or(r.npmEnv().settings()["editor"], s["editor"], r.env["EDITOR"], r.env["VISUAL"], "vi")
	env["PATH"] = strings.Join(slices.Concat([]string{rec.PathBefore}, r.project.programDirs(), []string{rec.PathAfter, r.env["PATH"]}), ":")
	return env
}

// recall returns the server's variables by a record, or nil if that no longer holds.
func (r *request) recall(rec *record) environment {
	if rec == nil || r.project.provides(programIn(rec.Variables[scriptVariable])) {
		return nil
	}
	for path, was := range rec.Stamps {
		if stamp(path) != was {
			return nil
		}
	}
	s := r.settings(rec.SettingsFiles)
	if r.digest(environment(s).list()) != rec.Settings {
		return nil
	}
	return r.rebuild(rec, s)
}

// programIn returns the name in npm's script, which newer versions quote.
func programIn(script string) string { return strings.Trim(script, `"'`) }

// newRecord makes a record of the variables that npm gave the server. It returns
// nil unless they can be rebuilt exactly from what may be stored.
func (r *request) newRecord(given environment) *record {
	script := given.with(r.extra)
	rec := &record{
		Format: formatVersion, Floating: r.floating(), Checked: time.Now(),
		Variables: environment{}, Exported: map[string]form{}, SettingsFiles: settingsFiles(script), Stamps: map[string]string{},
	}
	s := r.settings(rec.SettingsFiles)
	rec.Settings = r.digest(environment(s).list())
	// A shim that stands in for node may choose another in the next directory.
	if r.needsNPM(s) || given["npm_node_execpath"] != r.env.node() {
		return nil
	}
	added := strings.TrimSuffix(given["PATH"], ":"+r.env["PATH"])
	rec.PathBefore, rec.PathAfter, _ = strings.Cut(added, ":"+strings.Join(r.project.programDirs(), ":")+":")
	for variable, value := range given {
		// npm sets its own whatever the caller has, so the next caller needs them too.
		if before, had := r.env[variable]; !had || before != value || setsAlways(variable) {
			r.classify(rec, variable, value, s)
		}
	}
	if !r.noteFiles(rec, script) || !maps.Equal(r.recall(rec), given) {
		return nil
	}
	return rec
}

func setsAlways(variable string) bool {
	return variable == "COLOR" || variable == "NODE" || variable == "NODE_OPTIONS" ||
		strings.HasPrefix(variable, "npm_") && !strings.HasPrefix(variable, settingPrefix)
}

// needsNPM reports whether a setting asks for the registry at each start, changes what
// the command line means, or puts npm's own files where the directory decides.
func (r *request) needsNPM(s settings) bool {
	all := environment(s).with(environment(r.npmEnv().settings()))
	set := func(name string) bool { return all[name] != "" && all[name] != "false" }
	relative := func(name string) bool {
		return set(name) && absolute(all[name], "/", "/a") != absolute(all[name], "/", "/b")
	}
	return r.floating() && set("prefer_online") || all["package"] != r.flags["package"] ||
		slices.ContainsFunc([]string{"workspace", "workspaces", "global", "location"}, set) ||
		slices.ContainsFunc([]string{"cache", "prefix", "userconfig", "globalconfig"}, relative)
}

// classify adds a variable to the record, if it is of a kind that the record has a place for.
func (r *request) classify(rec *record, variable, value string, s settings) {
	name, isSetting := settingOf(variable)
	if isSetting || variable == "NODE_OPTIONS" {
		for _, f := range []form{asText, asUnset, asPath, asURL} {
			if got, ok := r.exported(variable, f, s); ok && got == value {
				rec.Exported[variable] = f
				return
			}
		}
	}
	if _, configured := s[name]; (!isSetting || !configured) && slices.Contains(ownVariables[:], variable) {
		rec.Variables[variable] = value
	}
}

// noteFiles finds the package, and stamps the files whose change could change npm's
// answer. It reports whether the package lies in npm's cache or among the global ones.
// The lock file is left out, since under some settings each run of npx rewrites it.
func (r *request) noteFiles(rec *record, script environment) bool {
	prefix, program := script[settingPrefix+"global_prefix"], programIn(script[scriptVariable])
	modules, global := filepath.Dir(rec.PathBefore), filepath.Join(prefix, "bin")
	switch {
	case rec.PathBefore == global:
		modules = filepath.Join(prefix, "lib", "node_modules")
	case filepath.Base(filepath.Join(modules, "../..")) != "_npx":
		return false
	}
	files := []string{
		script["npm_node_execpath"], filepath.Join(script["npm_execpath"], "../../package.json"),
		filepath.Join(rec.PathBefore, program),
		filepath.Join(global, program), filepath.Join(global, r.target), // a global one would win
	}
	for _, s := range slices.Backward(r.packages) {
		file := filepath.Join(modules, s.Name, "package.json")
		p, ok := readPackage(file)
		if !ok {
			return false
		}
		rec.Package, files = p, append(files, file)
	}
	for _, file := range files {
		rec.Stamps[file] = stamp(file)
	}
	return true
}
