package migrate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/profile"
	"sluice/internal/secret"
	"sluice/internal/textedit"
)

// variables says what becomes of one entry's `env` under --secrets.
type variables struct {
	// moved has the text that the profile gets for each variable that leaves the entry.
	moved map[string]string
	// secrets has the values, by secret, that the texts refer to.
	secrets map[string]string
	// inURLs is for the redactor's field of that name.
	inURLs []string
	notes  []string
}

// secretNamer gives each credential the name of a secret.
type secretNamer struct {
	stored *secret.Snapshot
	// values has those that this run has named, and those that it has read from the store.
	values map[string]string
	// reserved has the names that the profile refers to. One that is not set must not get a stranger's value.
	reserved map[string]bool
	err      error // the first failure to read the store
}

func newSecretNamer(store *secret.Store, p *profile.Profile) (*secretNamer, error) {
	stored, err := store.Read()
	n := &secretNamer{stored: stored, values: map[string]string{}, reserved: map[string]bool{}}
	for _, u := range p.Upstreams {
		for _, name := range u.Secrets() {
			n.reserved[name] = true
		}
	}
	return n, err
}

// name returns the variable's own name, or that with a number if it is taken for another value.
func (n *secretNamer) name(v config.Var) string {
	for i, name := 2, v.Name; ; i, name = i+1, v.Name+"_"+strconv.Itoa(i) {
		if value, known := n.value(name); value == v.Value || !known && !n.reserved[name] {
			n.values[name] = v.Value
			return name
		}
	}
}

// value returns that of a secret which this run has named, or which the store has.
func (n *secretNamer) value(name string) (value string, known bool) {
	if _, known = n.values[name]; !known && n.stored.Has(name) && n.err == nil {
		var read map[string]string
		read, n.err = n.stored.Values(name)
		maps.Copy(n.values, read)
	}
	value, known = n.values[name]
	return value, known
}

// classify decides which of an entry's variables move. u is the upstream that it runs already, if any.
func (n *secretNamer) classify(s *config.Server, u *profile.Upstream) variables {
	vars := variables{moved: map[string]string{}, secrets: map[string]string{}}
	for _, v := range s.Env {
		text, name, reason := v.Value, "", whyItStays(s, v)
		if reason == "" && isCredential(s, v) {
			name = n.name(v)
			text = profile.SecretReference(name)
		}
		if reason == "" && u != nil {
			reason = clash(u, profile.Var{Name: v.Name, Value: text})
		}
		switch {
		case reason != "":
			vars.notes = append(vars.notes, v.Name+" stays: "+reason)
			continue
		case name != "":
			vars.secrets[name] = v.Value
			vars.notes = append(vars.notes, v.Name+" goes to secret "+name)
		default:
			vars.notes = append(vars.notes, v.Name+" goes to the profile")
		}
		vars.moved[v.Name] = text
	}
	return vars
}

func whyItStays(s *config.Server, v config.Var) (reason string) {
	env := s.EnvTable()
	value := env.Get(v.Name)
	prefix, _, _ := strings.Cut(v.Name, "_")
	switch {
	case s.Client.Expands(v.Value):
		return "it holds one of the agent's own variables"
	case strings.Contains(v.Value, "${"):
		return "it holds ${, which the profile would take for a reference"
	case s.Merged:
		return "the agent merges the entry with its namesake in another file"
	case env.Kind != textedit.Object || env.Anchored || env.Get("<<") != nil || value.Anchored:
		return "it is shared with other entries through a YAML anchor"
	case value.Kind != textedit.String || slices.Contains(env.Repeated, v.Name) || strings.Contains(v.Value, "\x00"):
		return "it is not one plain string"
	case !profile.VariableName(v.Name):
		return "the profile cannot spell its name"
	case v.Name == "HOME" || slices.Contains([]string{"SLUICE", "MCPGATE", "IRIGATE"}, prefix):
		return "`sluice connect` reads it too"
	case isCredential(s, v) && (profile.CheckSecretValue(v.Value) != nil || !profile.SecretName(v.Name+"_99999")):
		return "a secret cannot have that name or so long a value"
	}
	return ""
}

// clash says why a variable would mean something else in the `env` of the upstream that its entry runs.
func clash(u *profile.Upstream, v profile.Var) (reason string) {
	switch {
	case u.Remote != nil:
		return "upstream " + u.Key + " is remote, and has no `env`"
	case slices.Contains(u.Env, v):
		return ""
	case slices.ContainsFunc(u.Env, func(set profile.Var) bool { return set.Name == v.Name }) || slices.Contains(u.References(), v.Name):
		return "upstream " + u.Key + " sets it or refers to it already"
	case !slices.Contains(u.PassEnv, "*") && !slices.Contains(u.PassEnv, v.Name):
		return "it is not in the `pass_env` of upstream " + u.Key
	}
	return ""
}

// isCredential errs towards yes, since a plain value does no harm in the store.
func isCredential(s *config.Server, v config.Var) bool {
	if v.Value == "" || v.Value == "true" || v.Value == "false" || isPath(v.Value) {
		return false
	}
	return secretPatterns().name.MatchString(v.Name) || looksSecret(v.Value) || repeatsSecret(s, v.Value)
}

// noteArguments adds the reason why a credential among the arguments from kept on does not move.
func (vars *variables) noteArguments(s *config.Server, kept int) {
	for i := kept; i < len(s.Argv); i++ {
		if !s.Client.Expands(s.Argv[i]) && isSecretArgument(s, i) {
			vars.notes = append(vars.notes, "a credential in its arguments stays: the profile expands no secret there, as other users can read a command line")
			return
		}
	}
}

// sorted returns variables as the profile has them.
func sorted(texts map[string]string) (vars []profile.Var) {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		vars = append(vars, profile.Var{Name: name, Value: texts[name]})
	}
	return vars
}

// showVariables masks all but references, since a credential may have been taken for a plain value.
func showVariables(texts map[string]string) (lines []string) {
	for _, v := range sorted(texts) {
		if !strings.HasPrefix(v.Value, "${") {
			v.Value = "***"
		}
		lines = append(lines, "  env: "+v.Name+"="+v.Value)
	}
	return lines
}

// describe adds the variables to an entry's report.
func (vars *variables) describe(e *Entry) {
	e.Notes = append(e.Notes, vars.notes...)
	for _, v := range sorted(vars.moved) {
		e.Old = append(e.Old, "  env: "+v.Name+"=***")
	}
}

// envChange is an entry that loses variables in this run.
type envChange struct {
	*config.Server
	variables
	key string // the upstream that gets them
}

// moveVariables adds the removal of a file's variables to the edits and the record of its
// other changes. It returns the text to back up, which holds none of the secrets.
func moveVariables(v *mover, src *source, r *fileRecord, edits []textedit.Edit) (_ []textedit.Edit, backup []byte, err error) {
	var changes []envChange
	for _, m := range src.moves {
		if m.env.describe(m.report); len(m.env.moved) > 0 {
			changes = append(changes, envChange{m.Server, m.env, m.report.Key})
			r.Variables = append(r.Variables, envRecord{Path: m.Path, Key: m.report.Key, Moved: m.env.moved})
		}
	}
	for _, a := range src.connected {
		if len(a.moved) == 0 {
			continue
		}
		changes = append(changes, a.envChange)
		record := envRecord{Path: a.Path, Key: a.key, Moved: a.moved}
		if a.key != a.upstream.Key {
			edits = append(edits, a.Run(a.argv())...)
			// An entry that the user wrote stays with its copy, since the original may by then have another entry's variables.
			if v.journal.hasMoved(src.Path, a.upstream.Key) {
				record.From = a.upstream.Key
			}
		}
		r.Variables = append(r.Variables, record)
	}
	for _, c := range changes {
		edits = append(edits, c.Unset(slices.Sorted(maps.Keys(c.moved)))...)
	}
	backup, err = v.redactor.redact(src, changes)
	if r.Redacted = string(backup) != string(src.doc.Bytes()); v.Remote {
		r.Secrets = v.redactor.replaced(backup)
	}
	return edits, backup, err
}

// planSecrets settles which secrets the run stores, once every entry's fate is known.
func planSecrets(v *mover, sources []*source) error {
	used := map[string]string{}
	var inURLs []string
	for _, src := range sources {
		for _, m := range src.moves {
			maps.Copy(used, m.env.secrets)
			inURLs = append(inURLs, m.env.inURLs...)
		}
		for _, a := range src.connected {
			maps.Copy(used, a.secrets)
		}
	}
	v.redactor = newRedactor(used, inURLs)
	v.plan.credentials, v.plan.Secrets = v.credentials, slices.Sorted(maps.Keys(used))
	var kept []Credential
	for name, value := range used {
		kept = append(kept, Credential{Secret: name, value: value})
	}
	return v.credentials.Keep(kept...)
}
