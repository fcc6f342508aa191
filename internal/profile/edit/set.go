package edit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice/internal/profile"
	"sluice/internal/text/suggest"
	"sluice/internal/textedit"
)

// Setting gives one of an upstream's fields a value.
type Setting struct {
	// Path is the field and, for one that is a mapping, perhaps a name in it.
	Path []string
	// Value is nil to unset the field, which then takes its default.
	Value *textedit.Value
}

// The fields whose values are not text.
var (
	flagFields    = []string{"enabled", "pass_cwd", "pass_args", "shareable", "cache", "read_only"}
	listFields    = []string{"args", "pass_env", "read_only_except", "allow_tools", "deny_tools", "renamed_from"}
	mappingFields = []string{"env", "inputs", "wsl_path_arguments", "headers", "oauth"}
	numberEndings = []string{"_seconds", "_minutes", "_threshold", "_port"}
)

// ParseSetting reads FIELD=VALUE or FIELD.NAME=VALUE. An empty value unsets. A list is
// items between commas, or is written as in YAML, as is a whole mapping. Its errors quote no value.
func ParseSetting(src profile.Source, text string) (Setting, error) {
	name, value, ok := strings.Cut(text, "=")
	s := Setting{Path: strings.SplitN(name, ".", 2)}
	field, fields := s.Path[0], profile.UpstreamFields(src)
	switch whole := len(s.Path) == 1; {
	case !ok:
		return s, errors.New("write each setting as FIELD=VALUE, or as FIELD= to unset it")
	case !utf8.ValidString(text):
		return s, errors.New("a setting holds text that is not UTF-8, which a profile cannot store")
	case !slices.Contains(fields, field):
		if near := suggest.Nearest(field[:min(len(field), profile.MaxNameLength)], fields); near != "" {
			return s, fmt.Errorf("an upstream has no field %.40q; did you mean %s?", field, near)
		}
		return s, fmt.Errorf("an upstream has no field %.40q; the fields are %s", field, strings.Join(fields, ", "))
	case !whole && !slices.Contains(mappingFields, field):
		return s, fmt.Errorf("%s has no parts; write %[1]s=VALUE", field)
	case value == "":
	case field == "rules":
		if s.Value = typedFlowValue(value); s.Value == nil || s.Value.Kind != textedit.Array {
			return s, errors.New("rules takes a list, such as [{tools: [drop_table], action: deny}]")
		}
	case slices.Contains(listFields, field), !whole && field == "wsl_path_arguments", name == "oauth.scopes":
		if s.Value = flowValue(value); value[0] != '[' {
			s.Value = textedit.List(strings.Split(value, ","))
		} else if s.Value == nil {
			return s, fmt.Errorf(`%s takes a list, such as a,b or ["a", "b"]`, name)
		}
	case slices.Contains(mappingFields, field) && (whole || field == "inputs"):
		if s.Value = flowValue(value); s.Value == nil || s.Value.Kind != textedit.Object {
			return s, fmt.Errorf("%s takes a mapping, such as {NAME: VALUE}; set one name with %[1]s.NAME=VALUE", field)
		}
	case field == "oauth":
		s.Value = scalar(name, value)
	default:
		s.Value = scalar(field, value)
	}
	return s, nil
}

// typedFlowValue reads a YAML list or mapping, or returns nil.
func typedFlowValue(text string) *textedit.Value {
	doc, err := textedit.ParseSyntax(textedit.YAML, []byte(text), 0)
	if err != nil || text[0] != '[' && text[0] != '{' {
		return nil
	}
	return doc.Root
}

// flowValue is typedFlowValue with the numbers and booleans as text, as
// which a profile reads them, so that they are valid in TOML too.
func flowValue(text string) *textedit.Value {
	root := typedFlowValue(text)
	if root == nil {
		return nil
	}
	var asText func(*textedit.Value)
	asText = func(v *textedit.Value) {
		if v.Kind < textedit.Array {
			v.Kind = textedit.String
		}
		for _, item := range v.Items {
			asText(item)
		}
		for _, m := range v.Members {
			asText(m.Value)
		}
	}
	if asText(root); root.Get("workspace", "required").Scalar() == "true" {
		root.Get("workspace", "required").Kind = textedit.Bool
	}
	if port := root.Get("callback_port"); port != nil {
		*port = *scalar("callback_port", port.Text)
	}
	return root
}

// scalar leaves a value of the wrong form as text, for the profile's own check to refuse.
func scalar(field, text string) *textedit.Value {
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case slices.Contains(flagFields, field) && (text == "true" || text == "false"):
		return boolean(text == "true")
	case err == nil && n >= 0 && n < 1e15 && slices.ContainsFunc(numberEndings, func(end string) bool { return strings.HasSuffix(field, end) }):
		return &textedit.Value{Kind: textedit.Number, Text: strconv.FormatFloat(n, 'f', -1, 64)}
	}
	return textedit.Str(text)
}

// Set makes the settings in order. Only their result has to be valid.
func Set(src profile.Source, data []byte, key string, settings ...Setting) ([]byte, error) {
	e, u, err := open(src, data, key)
	if err != nil {
		return nil, err
	}
	kept := slices.Clone(u.Env)
	for _, s := range settings {
		if s.Path[0] == "env" {
			kept = slices.DeleteFunc(kept, func(v profile.Var) bool { return len(s.Path) == 1 || v.Name == s.Path[1] })
		}
		if err := e.setField(key, s); err != nil {
			return nil, err
		}
	}
	// A new `env` would hide one that the entry takes from a merge key.
	return e.finish(func(p *profile.Profile) bool {
		return !slices.ContainsFunc(kept, func(v profile.Var) bool { return !slices.Contains(p.Upstream(key).Env, v) })
	}, key)
}

func (e *editor) setField(key string, s Setting) error {
	entry := e.doc.Root.Get(e.section, key)
	for _, header := range entry.Get("headers").Fields() { // whose names are the same in any case
		if len(s.Path) > 1 && s.Path[0] == "headers" && strings.EqualFold(header.Name, s.Path[1]) {
			s.Path = []string{"headers", header.Name}
		}
	}
	path := append([]string{e.section, key}, s.Path...)
	old, mapping := entry.Get(s.Path...), entry.Get(s.Path[0])
	switch {
	case entry == nil || entry.Kind == textedit.Alias || len(s.Path) > 1 && mapping != nil && mapping.Kind == textedit.Alias:
		return e.refuse(key, "the entry comes from an alias")
	case s.Value == nil && old == nil && entry.Get("<<") != nil:
		return e.refuse(key, "the field may come from a merge key")
	case old.Equal(s.Value):
		return nil
	case s.Value == nil && len(s.Path) > 1 && len(mapping.Members) == 1:
		path = path[:len(path)-1]
	case s.Value != nil && old != nil && (old.Kind == textedit.Object || e.src.TOML() && s.Path[0] == "rules"):
		// It may be written as tables of its own, which have no one place for a new value.
		e.set(nil, path...)
		if err := e.apply(key); err != nil {
			return err
		}
	}
	e.set(s.Value, path...)
	return e.apply(key)
}

// Enable switches an upstream on or off. Switching it on again restores the earlier text.
func Enable(src profile.Source, data []byte, key string, on bool) ([]byte, error) {
	isSo := func(text []byte) bool {
		p, err := profile.Parse(src, text)
		return err == nil && p.Upstream(key) != nil && p.Upstream(key).Disabled != on
	}
	if isSo(data) {
		return data, nil
	}
	if unset, err := Set(src, data, key, Setting{Path: []string{"enabled"}}); err == nil && isSo(unset) {
		return unset, nil
	}
	return Set(src, data, key, Setting{[]string{"enabled"}, boolean(on)})
}

// Replace gives an upstream the command and arguments or the URL of n, and whatever else n sets. Its other
// fields, variables and headers stay, and so does its policy, but for those that suit only the other kind of server.
func Replace(src profile.Source, data []byte, n Entry) ([]byte, error) {
	if !n.utf8() {
		return nil, errNotUTF8(n.Key)
	}
	e, u, err := open(src, data, n.Key)
	if err != nil {
		return nil, err
	}
	var settings []Setting
	if (u.Remote == nil) != (n.Remote == nil) {
		for _, field := range e.doc.Root.Get(e.section, n.Key).Fields() {
			if slices.Contains(profile.KindFields(), field.Name) {
				settings = append(settings, Setting{Path: []string{field.Name}})
			}
		}
	}
	for _, field := range n.table().Members {
		if field.Value.Members == nil {
			settings = append(settings, Setting{[]string{field.Name}, field.Value})
		}
		for _, m := range field.Value.Members {
			settings = append(settings, Setting{[]string{field.Name, m.Name}, m.Value})
		}
	}
	return Set(src, data, n.Key, settings...)
}
