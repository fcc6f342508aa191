package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/textedit"
)

// Server is one entry in an agent's file.
type Server struct {
	Client  Client
	Name    string
	Path    []string // of the entry in its document
	Project string   // the directory that it is confined to, if any
	Entry   *textedit.Value

	Argv []string // the command and its arguments; nil unless it is a stdio entry
	Cwd  string   // as written, if the client honours it
	Env  []Var
	// Forwarded names the variables that the agent hands on by request: from its own
	// environment (Codex's env_vars), or from its store of secrets (Goose's env_keys).
	Forwarded []string

	// SkipReason says why the entry must stay as it is, or is empty.
	SkipReason string
	// Merged is set if the agent combines the entry with one of the same name in
	// another file, so that neither can be removed alone.
	Merged bool
}

// Var is a variable that an entry sets.
type Var struct{ Name, Value string }

const switchedOff = "it is switched off"

// Servers returns the entries of a document, without looking at any other file.
func (l Location) Servers(d *textedit.Document) ([]*Server, error) {
	key := l.Client.serversKey()
	servers, err := l.Client.section(d, []string{key}, l.Project)
	if err == nil && l.Client == OpenCode {
		return l.withNested(d, servers)
	}
	if err != nil || l.Client != ClaudeCode || l.Project != "" {
		return servers, err
	}
	for _, project := range d.Root.Get("projects").Fields() {
		more, err := l.Client.section(d, []string{"projects", project.Name, key}, project.Name)
		if err != nil {
			return nil, err
		}
		servers = append(servers, more...)
	}
	return servers, nil
}

func (c Client) section(d *textedit.Document, path []string, project string) ([]*Server, error) {
	list := d.Root
	for _, name := range path {
		if list != nil && slices.Contains(list.Repeated, name) {
			return nil, fmt.Errorf("%q appears twice; remove one", name)
		}
		list = list.Get(name)
	}
	switch {
	case !list.Present():
		return nil, nil
	case list.Kind != textedit.Object:
		return nil, fmt.Errorf("%q is not an object of named servers", strings.Join(path, "."))
	case list.Repeated != nil:
		return nil, fmt.Errorf("the server %q appears twice; remove one", list.Repeated[0])
	}
	var servers []*Server
	for _, m := range list.Members {
		if slices.Contains(c.shape().builtIn, m.Value.Get("type").Scalar()) {
			continue
		}
		s := &Server{Client: c, Name: m.Name, Path: append(slices.Clip(path), m.Name), Project: project, Entry: m.Value}
		s.SkipReason = s.read()
		servers = append(servers, s)
	}
	return servers, nil
}

// read fills in the server from its entry, and returns any reason to skip it.
func (s *Server) read() string {
	e := s.launch()
	command, args := e.Get(s.Client.shape().commandField()), e.Get("args")
	s.readContext()
	switch kind := e.Get("type").Scalar(); {
	case e.Kind == textedit.Alias || e.Get("<<") != nil || e.Anchored || s.Name == "<<" || usesAnchor(command) || usesAnchor(args):
		return "it shares text with other entries through a YAML anchor"
	case e.Kind != textedit.Object:
		return "it is not a server entry"
	case e.Repeated != nil:
		return fmt.Sprintf("its field %q appears twice", e.Repeated[0])
	case s.URL() != "":
		return s.whereItRuns()
	case kind != "" && kind != "stdio" && kind != "local":
		return "it is a remote server with no URL"
	case !command.Present() && s.off():
		return switchedOff
	case !command.Present():
		return "it has no command"
	}
	if s.Argv = s.readArgv(command, args); s.Argv == nil {
		return "its command or arguments are not plain strings"
	}
	return s.whereItRuns()
}

// whereItRuns returns a reason unless the agent itself uses the server, here and unconfined.
func (s *Server) whereItRuns() string {
	e := s.launch()
	switch place := e.Get("environment_id").Scalar() + e.Get("experimental_environment").Scalar(); {
	case s.off():
		return switchedOff
	case e.Get("sandboxEnabled").Scalar() == "true":
		return "the agent runs it in a sandbox, which the broker would not"
	case e.Get("dev", "debug") != nil:
		return "the agent attaches a debugger to its process"
	case place != "" && place != "local" || e.Get("remote").Scalar() == "true":
		return "the agent runs it on another machine"
	}
	return ""
}

func usesAnchor(v *textedit.Value) bool {
	return v != nil && (v.Anchored || v.Kind == textedit.Alias || slices.ContainsFunc(v.Items, usesAnchor) ||
		slices.ContainsFunc(v.Members, func(m *textedit.Member) bool { return usesAnchor(m.Value) }))
}

func (s *Server) readArgv(command, args *textedit.Value) []string {
	words := []*textedit.Value{command}
	switch {
	case s.Client.shape().oneList:
		words = command.Items
	case args.Present() && args.Kind != textedit.Array:
		return nil
	case args != nil:
		words = append(words, args.Items...)
	}
	var argv []string
	for _, w := range words {
		n, err := strconv.Atoi(w.Text)
		if w.Kind != textedit.String && (!s.Client.shape().integerArgs || err != nil || strconv.Itoa(n) != w.Text) {
			return nil
		}
		argv = append(argv, w.Text)
	}
	if len(argv) == 0 || argv[0] == "" {
		return nil
	}
	return argv
}

func (s *Server) readContext() {
	for _, m := range s.launch().Get(s.Client.shape().envField()).Fields() {
		if m.Value.Present() && m.Name != "<<" {
			s.Env = append(s.Env, Var{m.Name, m.Value.Scalar()})
		}
	}
	for _, item := range s.launch().Get(cmp.Or(s.Client.agent().env.list, "env_vars")).Elements() {
		s.Forwarded = append(s.Forwarded, item.Scalar()+item.Get("name").Scalar())
	}
	if !s.Client.shape().ignoresCwd {
		s.Cwd = s.launch().Get("cwd").Scalar()
	}
}

func (s *Server) off() bool {
	toggle := s.Client.shape().toggle
	notEnabled := slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(s.Entry.Get("enabled").Scalar()))
	return toggle != "disabled" && notEnabled || toggle != "enabled" && s.Entry.Get("disabled").Scalar() == "true"
}

// Off reports whether the entry is switched off, in its own fields or, after a review, in the agent's other files.
func (s *Server) Off() bool { return s.SkipReason == switchedOff || s.off() }

func (s *Server) urlField() string {
	for _, name := range []string{cmp.Or(s.Client.shape().url, "url"), "httpUrl"} {
		if s.launch().Get(name).Present() {
			return name
		}
	}
	return "url"
}

// URL returns the address of a remote entry, or "".
func (s *Server) URL() string { return s.launch().Get(s.urlField()).Scalar() }

// SetURL returns the edit that gives a remote entry another address.
func (s *Server) SetURL(url string) textedit.Edit {
	return textedit.Edit{Path: s.Field(s.urlField()), Value: textedit.Str(url)}
}

// Setting returns the name of a field that does more than say how to start the
// server, such as a tool filter or a timeout, or "" if the entry has none.
func (s *Server) Setting() string {
	launch := []string{"type", "command", "args", "env", "environment", "env_vars", "cwd", "enabled", "disabled", "description"}
	shape := s.Client.shape()
	launch = append(launch, shape.commandField(), shape.envField(), shape.nested)
	if shape.explicit {
		launch = append(launch, "name")
	}
	for _, m := range s.Entry.Members {
		if !slices.Contains(launch, m.Name) {
			return m.Name
		}
	}
	return ""
}

// Resolve fills in a path that starts at the home or project directory, in any
// of the client's spellings. It fails if the client would expand more of it.
func (s *Server) Resolve(path, home string) (resolved string, ok bool) {
	first, rest, _ := strings.Cut(path, "/")
	switch {
	case s.Client.Expands("/" + rest):
		return "", false
	case first == "~" || s.Client.Reference(first) == "HOME" || first == "${userHome}" && s.Client.knows(editor):
		return home + path[len(first):], true
	case first == "${workspaceFolder}" && s.Client.knows(editor) && s.Project != "":
		return s.Project + path[len(first):], true
	}
	return path, !s.Client.Expands(path)
}

// launch returns the object whose fields say how to reach the server.
func (s *Server) launch() *textedit.Value {
	if nested := s.Client.shape().nested; nested != "" && s.Entry.Get(nested).Fields() != nil {
		return s.Entry.Get(nested)
	}
	return s.Entry
}

// Field returns the path of one of the fields that say how to reach the server.
func (s *Server) Field(name string) []string {
	if s.launch() != s.Entry {
		return append(slices.Clip(s.Path), s.Client.shape().nested, name)
	}
	return append(slices.Clip(s.Path), name)
}

// Run returns the edits that make the entry run argv, and change nothing else.
func (s *Server) Run(argv []string) []textedit.Edit {
	command := s.Client.shape().commandField()
	if s.Client.shape().oneList {
		return []textedit.Edit{{Path: s.Field(command), Value: textedit.List(argv)}}
	}
	return []textedit.Edit{
		{Path: s.Field(command), Value: textedit.Str(argv[0])},
		{Path: s.Field("args"), Value: textedit.List(argv[1:]), After: command},
	}
}

// RunAsIn returns the edits that give the entry the command and arguments that
// it has in an earlier document, spelled as they are there.
func (s *Server) RunAsIn(earlier *textedit.Document) []textedit.Edit {
	edits := s.Run([]string{""})
	for i := range edits {
		edits[i].Value, edits[i].From = earlier.Root.Get(edits[i].Path...), earlier
	}
	return edits
}
