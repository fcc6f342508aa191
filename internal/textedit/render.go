package textedit

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// renderer writes new text in the format and style of a source.
type renderer struct{ *source }

// copied returns the member that an edit copies, or nil.
func (e Edit) copied() *Member {
	if e.From == nil {
		return nil
	}
	last := len(e.Path) - 1
	return e.From.Root.Get(e.Path[:last]...).member(e.Path[last])
}

// valueText is the text that takes the place of an old value.
func (r renderer) valueText(e Edit, old *Value) string {
	if m := e.copied(); m != nil {
		return e.From.src[m.Value.at.start:m.Value.at.end]
	}
	if e.KeepQuotes && old.Kind == String && plainYAML(e.Value.Text) {
		was := r.src[old.at.start:old.at.end]
		bare := strings.TrimLeft(was, " ")
		for _, quote := range []string{"", "'", `"`} {
			if bare == quote+old.Text+quote && old.Text != "" {
				return strings.TrimSuffix(was, bare) + quote + e.Value.Text + quote
			}
		}
	}
	if r.Format == YAML {
		return " " + r.render(e.Value)
	}
	return r.render(e.Value)
}

// memberText is the text of a new member, with prefix before its name.
func (r renderer) memberText(e Edit, prefix string) string {
	if m := e.copied(); m != nil && !m.first.header {
		return e.From.textOf(m)
	}
	return prefix + r.pair(e.Path[len(e.Path)-1], e.Value)
}

// tableText is the text of a new TOML table under its own header.
func (r renderer) tableText(e Edit) string {
	if m := e.copied(); m != nil && m.first.header {
		return e.From.textOf(m)
	}
	lines := []string{r.headerText(e.Path)}
	for _, m := range e.Value.Members {
		lines = append(lines, r.pair(m.Name, m.Value))
	}
	return strings.Join(lines, r.eol)
}

func (r renderer) headerText(path []string) string {
	var names []string
	for _, name := range path {
		names = append(names, r.key(name))
	}
	return "[" + strings.Join(names, ".") + "]"
}

// textOf returns a member as it is written.
func (t *source) textOf(m *Member) string {
	var parts []string
	for _, s := range m.statements() {
		end := s.end
		if s.in == nil {
			end = t.lineEnd(end)
		}
		parts = append(parts, t.src[s.start:end])
	}
	return strings.Join(parts, t.eol)
}

func (r renderer) blockYAML() bool { return r.Style == Block && r.Format == YAML }

// render writes a value on one line.
func (r renderer) render(v *Value) string {
	var parts []string
	switch v.Kind {
	case String:
		if r.blockYAML() && plainYAML(v.Text) {
			return v.Text
		}
		return r.quote(v.Text)
	case Alias:
		return "*" + v.Text
	case Array:
		for _, item := range v.Items {
			parts = append(parts, r.renderItem(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case Object:
		for _, m := range v.Members {
			parts = append(parts, r.pair(m.Name, m.Value))
		}
		if r.Style == Block {
			return "{" + strings.Join(parts, ", ") + "}"
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	default:
		return cmp.Or(v.Text, "null")
	}
}

// renderItem is render for an item of an array, where a string is always quoted.
func (r renderer) renderItem(v *Value) string {
	if v.Kind == String {
		return r.quote(v.Text)
	}
	return r.render(v)
}

func (r renderer) pair(name string, v *Value) string {
	if r.Format == TOML {
		return r.key(name) + " = " + r.render(v)
	}
	return r.key(name) + ": " + r.render(v)
}

const (
	lowercase = "abcdefghijklmnopqrstuvwxyz"
	letters   = lowercase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	bareKey   = letters + "0123456789_-"
)

func madeOf(s, set string) bool { return s != "" && strings.Trim(s, set) == "" }

// plainYAML reports whether s reads as a string without quotes, in YAML 1.1 too.
func plainYAML(s string) bool {
	switch strings.ToLower(s) {
	case "null", "true", "false", "yes", "no", "on", "off", "y", "n":
		return false
	}
	return madeOf(s, bareKey+"./") && madeOf(s[:1], letters+"/")
}

func (r renderer) key(name string) string {
	switch {
	case r.blockYAML():
		return r.render(Str(name))
	case r.Format != JSON && (madeOf(name, lowercase+"_") || r.Style == Block && madeOf(name, bareKey)):
		return name
	}
	return r.quote(name)
}

// quote escapes what is not printable. JSON lacks \U, which only the Block style uses.
func (r renderer) quote(s string) string {
	out := []byte{'"'}
	for _, c := range s {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', byte(c))
		case unicode.IsPrint(c), c > 0xffff && r.Style == Inline:
			out = append(out, string(c)...)
		case c > 0xffff:
			out = fmt.Appendf(out, `\U%08X`, c)
		case r.Style == Block:
			out = fmt.Appendf(out, `\u%04X`, c)
		default:
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return string(append(out, '"'))
}
