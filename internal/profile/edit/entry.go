package edit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/internal/profile"
	"sluice/internal/textedit"
)

// ErrExists is wrapped by Add if the key is taken.
var ErrExists = errors.New("the profile already has an upstream")

// Entry is an upstream to write. A field with its zero value is left out, and
// so takes the profile's default.
type Entry struct {
	Key         string
	Description string
	// Remote takes the place of Command and Args.
	Remote      *profile.Remote
	Command     string
	Args        []string
	Cwd         string        // absolute
	Env         []profile.Var // see Reference
	PassEnv     []string
	PassCwd     *bool
	PassArgs    bool
	Root        string // absolute
	Concurrency string // "serial" or "parallel"
	CallTimeout *time.Duration
	IdleTimeout *time.Duration
	DenyTools   []string
	RenamedFrom []string
}

// Reference returns the `env` entry NAME: ${NAME}.
func Reference(name string) profile.Var { return profile.Var{Name: name, Value: "${" + name + "}"} }

func (n Entry) table() *textedit.Value {
	t := textedit.Table()
	put := func(present bool, name string, v *textedit.Value) {
		if present {
			t.With(name, v)
		}
	}
	put(n.Description != "", "description", textedit.Str(n.Description))
	if r := n.Remote; r != nil {
		oauth := oauthTable(r.OAuth)
		put(true, "url", textedit.Str(r.URL))
		put(len(r.Headers) > 0, "headers", mapping(r.Headers))
		put(oauth.Members != nil, "oauth", oauth)
	}
	put(n.Remote == nil, "command", textedit.Str(n.Command))
	put(n.Remote == nil, "args", textedit.List(n.Args)) // even if empty, so that it inherits none from `defaults`
	put(n.Cwd != "", "cwd", textedit.Str(n.Cwd))
	put(n.Root != "", "root", textedit.Str(n.Root))
	put(len(n.Env) > 0, "env", mapping(n.Env))
	put(len(n.PassEnv) > 0, "pass_env", textedit.List(n.PassEnv))
	put(n.PassCwd != nil, "pass_cwd", boolean(n.PassCwd != nil && *n.PassCwd))
	put(n.PassArgs, "pass_args", boolean(true))
	put(n.Concurrency != "", "concurrency", textedit.Str(n.Concurrency))
	put(n.CallTimeout != nil, "call_timeout_seconds", seconds(n.CallTimeout))
	put(n.IdleTimeout != nil, "idle_timeout_seconds", seconds(n.IdleTimeout))
	put(len(n.DenyTools) > 0, "deny_tools", textedit.List(n.DenyTools))
	put(len(n.RenamedFrom) > 0, renamedFrom, textedit.List(n.RenamedFrom))
	return t
}

func mapping(vars []profile.Var) *textedit.Value {
	t := textedit.Table()
	for _, v := range vars {
		t.With(v.Name, textedit.Str(v.Value))
	}
	return t
}

func oauthTable(o profile.OAuth) *textedit.Value {
	t := mapping(slices.DeleteFunc([]profile.Var{
		{Name: "client_id", Value: o.ClientID}, {Name: "client_secret", Value: o.ClientSecret}, {Name: "client_metadata_url", Value: o.ClientMetadataURL},
	}, func(v profile.Var) bool { return v.Value == "" }))
	if len(o.Scopes) > 0 {
		t.With("scopes", textedit.List(o.Scopes))
	}
	if o.CallbackPort != 0 {
		t.With("callback_port", &textedit.Value{Kind: textedit.Number, Text: strconv.Itoa(o.CallbackPort)})
	}
	return t
}

func seconds(d *time.Duration) *textedit.Value {
	if d == nil {
		return nil
	}
	return &textedit.Value{Kind: textedit.Number, Text: strconv.FormatFloat(d.Seconds(), 'f', -1, 64)}
}

func (n Entry) utf8() bool {
	texts := slices.Concat(n.Args, []string{n.Description, n.Command, n.Cwd, n.Root})
	for _, v := range n.Env {
		texts = append(texts, v.Value)
	}
	if n.Remote != nil {
		texts = append(texts, fmt.Sprint(*n.Remote))
	}
	return utf8.ValidString(strings.Join(texts, " "))
}

func errNotUTF8(key string) error {
	return fmt.Errorf("upstream %s holds text that is not UTF-8, which a profile cannot store", key)
}

// Add writes one or more upstreams after the others. If data is empty, or holds
// only comments, it makes a new profile, which keeps no payload log.
func Add(src profile.Source, data []byte, entries ...Entry) ([]byte, error) {
	before, invalid := profile.Parse(src, data)
	taken := byKey(before)
	var keys []string
	for _, n := range entries {
		switch err := src.ValidKey(n.Key); {
		case err != nil:
			return nil, err
		case !n.utf8():
			return nil, errNotUTF8(n.Key)
		case taken[n.Key] != nil:
			return nil, fmt.Errorf("%w %s", ErrExists, n.Key)
		}
		keys = append(keys, n.Key)
	}
	fresh := onlyComments(data)
	e, err := newEditor(src, data, before)
	if err != nil || invalid != nil && !fresh && !lacksOnlyUpstreams(invalid, e.section) {
		return nil, cmp.Or(invalid, err)
	}
	if fresh {
		e.set(&textedit.Value{Kind: textedit.Number, Text: "1"}, "version")
	}
	if fresh && !src.TOML() {
		e.set(textedit.Str("local"), "name")
		e.set(boolean(false), "payload_log")
	}
	for _, n := range entries {
		e.set(n.table(), e.section, n.Key)
	}
	return e.finish(func(p *profile.Profile) bool {
		added := byKey(p)
		return !slices.ContainsFunc(entries, func(n Entry) bool {
			u := added[n.Key]
			return u == nil || u.Command != n.Command || !slices.Equal(u.Args, n.Args)
		})
	}, keys...)
}

// byKey indexes the upstreams of a profile, which may be nil.
func byKey(p *profile.Profile) map[string]*profile.Upstream {
	index := map[string]*profile.Upstream{}
	if p != nil {
		for _, u := range p.Upstreams {
			index[u.Key] = u
		}
	}
	return index
}

func onlyComments(data []byte) bool {
	for line := range strings.Lines(strings.TrimPrefix(string(data), textedit.BOM)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return false
		}
	}
	return true
}

func lacksOnlyUpstreams(err error, section string) bool {
	invalid, ok := errors.AsType[*profile.Error](err)
	return ok && len(invalid.Problems) == 1 && strings.HasPrefix(invalid.Problems[0].Message, "`"+section+"` is required")
}

// Remove takes one or more upstreams out. It restores exactly the bytes from before Add. Comments
// above an upstream stay, as does its qualifier. The last leaves an empty mapping.
func Remove(src profile.Source, data []byte, keys ...string) ([]byte, error) {
	e, _, err := open(src, data, keys[0])
	if err != nil {
		return nil, err
	}
	kept := len(without(e.before, keys).Upstreams)
	for _, key := range keys {
		if e.doc.Root.Get(e.section, key) == nil {
			return nil, e.refuse(key, "the entry comes from an alias")
		}
		e.set(nil, e.section, key)
	}
	changed := e.disown(keys, keys...)
	if err := e.apply(keys[0]); err != nil {
		return nil, err
	}
	if !e.doc.Root.Get(e.section).Present() {
		e.set(textedit.Table(), e.section)
	}
	return e.finish(func(p *profile.Profile) bool { return len(p.Upstreams) == kept }, slices.Concat(keys, changed)...)
}
