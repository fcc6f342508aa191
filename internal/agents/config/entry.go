package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"sluice/internal/textedit"
)

// entryShape is how an agent spells an entry.
type entryShape struct {
	// stdio and http are the fixed fields of a new entry of that kind, as names and values in turn.
	stdio, http []string
	url         string // the field of an HTTP entry's address; empty if the file has no such entries
	command     string // "command" if empty
	env         string // "env" if empty
	// toggle is "enabled" or "disabled": the field that switches an entry off. If it is empty, either does.
	toggle      string
	nested      string   // an object that may hold the fields that say how to reach the server
	builtIn     []string // the types of entry that are parts of the agent, and no servers
	explicit    bool     // an entry must repeat its name, and say that it is enabled
	oneList     bool     // the command and its arguments are one array
	integerArgs bool     // an unquoted integer, such as a port, is passed on as typed
	ignoresCwd  bool
}

func (e *entryShape) commandField() string { return cmp.Or(e.command, "command") }
func (e *entryShape) envField() string     { return cmp.Or(e.env, "env") }

// begin returns a new entry that has only its fixed fields.
func (e *entryShape) begin(name string, fixed []string) *textedit.Value {
	entry := textedit.Table(fixed...)
	if e.explicit {
		entry.With("name", textedit.Str(name)).With("enabled", &textedit.Value{Kind: textedit.Bool, Text: "true"})
	}
	return entry
}

func (c Client) shape() *entryShape { return &c.agent().entry }

// EnvTable returns the object at EnvPath, or nil.
func (s *Server) EnvTable() *textedit.Value { return s.launch().Get(s.Client.shape().envField()) }

// environment says which of its own variables an agent gives a server, and how an entry asks for more.
// The zero value is an agent that gives them all.
type environment struct {
	// In these patterns, * stands for any text.
	only    []string // if set, it gives just these
	without []string // it keeps these back, in whatever case they are written
	// An entry asks for a variable by naming it in the field list, or else by setting
	// it to reference, in which %s is the name. With neither, it cannot ask.
	list, reference string
}

// Withholds reports whether the agent keeps a variable of its own from a server whose entry does not ask for it.
func (c Client) Withholds(name string) bool {
	env := &c.agent().env
	if env.only != nil {
		return !matchesAny(env.only, name)
	}
	return matchesAny(env.without, strings.ToUpper(name))
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are constants
		return matched
	})
}

// CanHandOn reports whether an entry can ask the agent for a variable that it withholds.
func (c Client) CanHandOn() bool { return c.agent().env.list != "" || c.agent().env.reference != "" }

// EnvPath returns the path of the object in which the entry sets variables.
func (s *Server) EnvPath() []string { return s.Field(s.Client.shape().envField()) }

// Lacks returns those of the variables that the agent would keep from the entry's process.
func (s *Server) Lacks(variables []string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(name string) bool {
		return name == "*" || !s.Client.Withholds(name) || slices.Contains(s.Forwarded, name) ||
			slices.ContainsFunc(s.Env, func(v Var) bool {
				return v.Name == name && (s.Client.CanHandOn() || s.Client.Reference(v.Value) != name)
			})
	})
}

// HandOnAdvice tells a user how an entry asks for a variable. It is empty if none can.
func (c Client) HandOnAdvice(name string) string {
	switch env := &c.agent().env; {
	case env.list != "":
		return fmt.Sprintf("add %q to the entry's `%s`", name, env.list)
	case env.reference != "":
		return fmt.Sprintf("set %s to %q in the entry's `%s`", name, fmt.Sprintf(env.reference, name), c.shape().envField())
	}
	return ""
}

// HandOn returns the edits that make the agent hand on the variables that the
// entry lacks. There are none if it lacks nothing, or cannot ask.
func (s *Server) HandOn(variables []string) []textedit.Edit {
	return s.changeEnv(s.Lacks(variables), nil, nil)
}

// Unset returns the edits that take variables out of the entry, and its table of them with the last.
func (s *Server) Unset(names []string) []textedit.Edit { return s.changeEnv(nil, nil, names) }

// changeEnv returns the edits that ask the agent for some variables, set others, and remove others.
func (s *Server) changeEnv(ask []string, set []Var, remove []string) (edits []textedit.Edit) {
	switch env := &s.Client.agent().env; {
	case len(ask) == 0:
	case env.list != "":
		list := textedit.List(ask)
		list.Items = slices.Concat(s.launch().Get(env.list).Elements(), list.Items)
		edits = append(edits, textedit.Edit{Path: s.Field(env.list), Value: list})
	case env.reference != "":
		for _, name := range ask {
			set = append(slices.Clip(set), Var{name, fmt.Sprintf(env.reference, name)})
		}
	}
	if len(set) == 0 && len(remove) > 0 && len(remove) == len(s.EnvTable().Fields()) {
		return append(edits, textedit.Edit{Path: s.EnvPath()})
	}
	table := textedit.Table()
	for _, v := range set {
		table.With(v.Name, textedit.Str(v.Value))
	}
	if len(set) > 0 && !s.EnvTable().Present() {
		return append(edits, textedit.Edit{Path: s.EnvPath(), Value: table})
	}
	for _, m := range table.Members {
		edits = append(edits, textedit.Edit{Path: append(s.EnvPath(), m.Name), Value: m.Value})
	}
	for _, name := range remove {
		edits = append(edits, textedit.Edit{Path: append(s.EnvPath(), name)})
	}
	return edits
}

// NewEntry returns the edit that adds a stdio entry to one of the client's user files. The
// entry asks for those of the variables that the agent would withhold, if it can.
func (c Client) NewEntry(name string, argv, variables []string) textedit.Edit {
	s := &Server{Client: c, Entry: c.shape().begin(name, c.shape().stdio)}
	for _, field := range slices.Concat(s.Run(argv), s.HandOn(variables)) {
		s.Entry.With(field.Path[0], field.Value)
	}
	return textedit.Edit{Path: []string{c.serversKey(), name}, Value: s.Entry}
}

// HTTPEntry returns the client's entry for a server at url, or nil if its file
// has no such form.
func (c Client) HTTPEntry(name, url string) *textedit.Value {
	shape := c.shape()
	if shape.url == "" {
		return nil
	}
	return shape.begin(name, shape.http).With(shape.url, textedit.Str(url))
}

// Parse reads the contents of one of the client's files, which are nil if it is missing.
// A missing or blank file gives a document to which NewEntry can be applied.
func (c Client) Parse(data []byte) (*textedit.Document, error) {
	if c.Format() == textedit.JSON && strings.Trim(string(data), " \t\r\n"+textedit.BOM) == "" {
		data = []byte("{\n}\n")
	}
	return textedit.Parse(c.Format(), data)
}
