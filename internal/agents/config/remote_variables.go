package config

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice/internal/profile"
	"sluice/internal/textedit"
)

// variables says how a remote entry's variables reach the broker, which gets them from `sluice connect`.
type variables struct {
	// Needed names those that the server's fields refer to.
	Needed []string
	// computed holds what only the agent can fill in, such as ${input:token}, under the names that carry the results.
	computed []Var
	// inlined names those of the entry's own that have been replaced by their values.
	inlined []string
}

var expression = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{[^}]*\}|\{(?:env|file):[^}]*\}|\$[A-Za-z_]\w*`)
})

// translate rewrites the forms that are filled in as the profile's references.
func (r *remoteReader) translate(field, text string, forms syntax) string {
	return expression().ReplaceAllStringFunc(text, func(found string) string {
		form, name := bare, found[1:]
		switch {
		case found[0] == '{':
			form, name = envOrFile, strings.TrimPrefix(found[1:len(found)-1], "env:")
		case found[1] == '{':
			form, name = braced, strings.TrimPrefix(found[2:len(found)-1], "env:")
		}
		switch {
		case forms&form == 0 && form == braced:
			r.refuse("it holds ${, which the agent sends as it is and the profile would take for a reference")
			return found
		case forms&form == 0:
			return found
		case r.entry.Client.knows(form) && r.entry.Client.Reference(found) == "":
			return r.compute(field, name, found)
		}
		return r.reference(name)
	})
}

// reference returns what stands for a variable. One that the entry itself sets for mcp-remote
// or for Goose gives its value, so that a credential in it can go to the store.
func (r *remoteReader) reference(name string) string {
	s := r.entry
	env := s.EnvTable()
	if v := env.Get(name); v != nil && v.Kind == textedit.String && (s.URL() == "" || s.Client == Goose) &&
		!s.Merged && !usesAnchor(env) && !s.Client.Expands(v.Text) && !strings.Contains(v.Text, "${") {
		r.inlined = withName(r.inlined, name)
		return v.Text
	}
	if !profile.VariableName(name) || strings.Contains(name, ":") {
		r.refuse("the profile cannot spell the name of one of its variables")
	}
	r.Needed = withName(r.Needed, name)
	return "${" + name + "}"
}

// compute leaves an expression to the agent, which puts the result in a variable.
func (r *remoteReader) compute(field, inner, written string) string {
	name, _, hasDefault := strings.Cut(inner, ":-")
	if !hasDefault {
		name = UpperName(r.entry.Name, field)
	}
	taken := func(v Var) bool { return v.Name == name && v.Value != written }
	for slices.ContainsFunc(r.computed, taken) || slices.ContainsFunc(r.entry.Env, taken) {
		name += "_"
	}
	if v := (Var{name, written}); !slices.Contains(r.computed, v) {
		r.computed = append(r.computed, v)
	}
	r.Needed = withName(r.Needed, name)
	return "${" + name + "}"
}

func withName(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// UpperName joins names into one that suits a variable or a secret, such as GITHUB_API_KEY.
func UpperName(names ...string) string {
	words := strings.FieldsFunc(strings.ToUpper(strings.Join(names, " ")), func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') })
	if len(words) == 0 || words[0][0] <= '9' {
		words = slices.Insert(words, 0, "MCP")
	}
	name := strings.Join(words, "_")
	return name[:min(len(name), 100)] // which leaves room for a number in a secret's name
}

// lacking returns the variables that the agent would keep from a command unless the entry asked for them.
func (r *Remote) lacking() []string {
	return slices.DeleteFunc(r.entry.Lacks(r.Needed), func(name string) bool {
		return slices.ContainsFunc(r.computed, func(v Var) bool { return v.Name == name })
	})
}

func (r *Remote) variableEdits() []textedit.Edit {
	return r.entry.changeEnv(r.lacking(), r.computed, r.inlined)
}
