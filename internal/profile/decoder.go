package profile

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/internal/textedit"
)

// decoder turns a parsed document into a Profile. It records a problem and carries on with the
// default, so that one run reports them all.
type decoder struct {
	*findings
	src    Source
	result *Profile // nil if a problem kept the fields from being read
	// entries are the upstreams as written, and unsound has the keys of those whose very structure is at fault.
	entries []*textedit.Member
	unsound map[string]bool
}

// A value is a part of the profile, with its path for messages. Its Value is nil
// if it is absent, and each accessor then returns the default.
type value struct {
	*textedit.Value
	d    *decoder
	path string // such as upstreams.docs.args
}

func (v value) set() bool { return v.Value != nil }

func (v value) fail(format string, args ...any) { v.d.fail(v.Pos, v.path, format, args...) }

// child returns the value n, which stands under name.
func (v value) child(name string, n *textedit.Value) value {
	if len(name) > MaxNameLength || strings.Trim(name, letters+digits+"_-") != "" {
		name = quote(name)
	}
	if v.path != "" {
		name = v.path + "." + name
	}
	return value{n, v.d, name}
}

// get returns a field's value, or nil if it is absent or null and so takes its
// default. YAML reads a lone ~ as null, but in a directory field it means home.
func (v value) get(name string) *textedit.Value {
	for _, f := range v.Fields() {
		if f.Name == name && (f.Value.Present() || f.Value.Text == "~" && (name == "cwd" || name == "root")) {
			return f.Value
		}
	}
	return nil
}

func (v value) field(name string) value {
	if n := v.get(name); n != nil {
		return v.child(name, n)
	}
	return value{d: v.d}
}

// entries returns the fields of a mapping whose keys the user chooses.
func (v value) entries() []*textedit.Member {
	if !v.set() || v.Kind == textedit.Null {
		return nil
	}
	if v.Kind != textedit.Object {
		v.fail("must be a mapping of names to values")
	}
	return v.Members
}

// only reports each field of a mapping that is not among names.
func (v value) only(names ...string) {
	for _, f := range v.entries() {
		switch {
		case slices.Contains(names, f.Name):
		case v.path == "" && slices.Contains(UpstreamFields(v.d.src), f.Name):
			v.d.fail(f.Key.Pos, v.path, "unknown field %s at the top level; put it under one upstream, or under `defaults` for all", quote(f.Name))
		default:
			v.d.fail(f.Key.Pos, v.path, "unknown field %s; %s", quote(f.Name), hint(f.Name, names))
		}
	}
}

// text returns any scalar as it was typed.
func (v value) text() string {
	switch {
	case !v.set():
		return ""
	case v.Kind == textedit.Array:
		v.fail("must be one value, not a list")
	case v.Kind == textedit.Object:
		v.fail("must be text, not a mapping; quote text that starts with { or holds a colon")
	case strings.ContainsRune(v.Text, 0):
		v.fail("must not hold a NUL character")
	default:
		return v.Text
	}
	return ""
}

// list returns a list's items: nil if it is absent, but not if it is empty.
func (v value) list() []value {
	if !v.set() {
		return nil
	}
	if v.Kind != textedit.Array {
		v.fail(`must be a list, such as ["a", "b"]`)
	}
	items := make([]value, len(v.Items))
	for i, item := range v.Items {
		items[i] = value{item, v.d, v.path}
	}
	return items
}

// names returns a list of non-empty texts: nil if it is absent, but not if it is empty.
func (v value) names() []string {
	if !v.set() {
		return nil
	}
	names := []string{}
	for _, item := range v.list() {
		if item.Kind < textedit.Array && item.Text == "" {
			item.fail("an entry is empty")
		}
		// Such a name matches no tool, so a deny list would silently let the tool through.
		if i := strings.IndexFunc(item.Text, invisible); i >= 0 {
			r, _ := utf8.DecodeRuneInString(item.Text[i:])
			item.fail("this name holds %s", describeInvisible(r))
		}
		names = append(names, item.text())
	}
	return names
}

// choice returns one of options. The first is the default.
func (v value) choice(options ...string) string {
	text := v.text()
	if slices.Contains(options, text) {
		return text
	}
	if text != "" {
		v.fail("%s is not supported; %s", quote(text), hint(text, options))
	}
	return options[0]
}

// flag takes the booleans of YAML 1.1 too, since Irigate's parser does.
func (v value) flag(fallback bool) bool {
	if !v.set() {
		return fallback
	}
	switch strings.ToLower(v.Text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	v.fail("must be true or false")
	return fallback
}

func (v value) integer(fallback, high int) int {
	if !v.set() {
		return fallback
	}
	n, ok := number(v.Text)
	if !ok || n < 1 || n > float64(high) || n != float64(int(n)) {
		v.fail("must be a whole number from 1 to %d", high)
		return fallback
	}
	return int(n)
}

// duration reads a count of units from 0 to high, which may have a fraction.
func (v value) duration(fallback, unit time.Duration, high int) time.Duration {
	if !v.set() {
		return fallback
	}
	n, ok := number(v.Text)
	if !ok || !(n >= 0 && n <= float64(high)) {
		v.fail("must be a number from 0 to %d, without a unit", high)
		return fallback
	}
	if n == 0 {
		return 0
	}
	return max(time.Duration(n*float64(unit)), 1) // a tiny value must not round to 0, which means no timeout
}

// number reads decimal first, so that 0300 is not octal.
func number(text string) (float64, bool) {
	if n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseInt(text, 0, 64)
	return float64(n), err == nil
}

// filePath returns an absolute path, or "" if there is none.
func (v value) filePath() string {
	path := expandHome(v.text(), os.Getenv("HOME"))
	switch {
	case path == "":
		return ""
	case holdsReference(path):
		v.fail("variables are not expanded here; use ~ or a path relative to the profile")
	case path[0] == '~':
		v.fail("cannot expand this ~; write ~/… for your own home, or the whole path")
	case !filepath.IsAbs(path):
		return filepath.Join(filepath.Dir(v.d.src.file()), path)
	}
	return filepath.Clean(path)
}
