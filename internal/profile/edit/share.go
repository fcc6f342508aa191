package edit

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"sluice/internal/profile"
	"sluice/internal/textedit"
)

// Sharing is what Share writes.
type Sharing struct {
	Tools   []string
	Surface string // "sha256:…"
	// PassEnv takes the place of "*" in `pass_env`. Names already there stay.
	PassEnv []string
	// PassCwd is what `pass_cwd` must come to. If it is nil, the entry is left to decide.
	PassCwd *bool
}

// Share marks an upstream as shareable under a qualifier that pins its tools.
// If it has a qualifier of its own, that one is updated and keeps its
// probes. Otherwise the qualifier is named KEY-v1, or the next that is free.
func Share(src profile.Source, data []byte, key string, s Sharing) ([]byte, error) {
	e, u, err := open(src, data, key)
	if err != nil {
		return nil, err
	}
	want := *u
	if slices.Contains(u.PassEnv, "*") {
		named := slices.DeleteFunc(slices.Clone(u.PassEnv), func(name string) bool { return name == "*" })
		want.PassEnv = append([]string(nil), union(named, s.PassEnv)...) // nil if empty, as Parse gives it
		e.set(textedit.List(want.PassEnv), e.section, key, "pass_env")
	}
	if s.PassCwd != nil {
		e.set(boolean(*s.PassCwd), e.section, key, "pass_cwd")
	}
	want.Qualifier = &profile.Qualifier{Tools: append([]string{}, s.Tools...), Surface: s.Surface}

	if q := u.Qualifier; e.ownsQualifier(u) {
		want.Qualifier.Name, want.Qualifier.Probes = q.Name, q.Probes
		if !slices.Equal(q.Tools, s.Tools) {
			e.set(textedit.List(s.Tools), "qualifiers", q.Name, "tools")
		}
		e.set(textedit.Str(s.Surface), "qualifiers", q.Name, "surface")
	} else {
		if q != nil && len(q.Probes) > 0 {
			return nil, e.refuse(key, fmt.Sprintf("other upstreams use its qualifier %s, and a new one would lack the probes", q.Name))
		}
		name := e.freeQualifierName(key)
		want.Qualifier.Name = name
		e.set(boolean(true), e.section, key, "shareable")
		e.set(textedit.Str(name), e.section, key, "qualifier")
		e.set(textedit.Table().With("tools", textedit.List(s.Tools)).With("surface", textedit.Str(s.Surface)), "qualifiers", name)
	}
	return e.finish(func(p *profile.Profile) bool {
		got := p.Upstream(key)
		if got == nil {
			return false
		}
		if want.PassCwd = got.PassCwd; s.PassCwd != nil { // its default follows `shareable`
			want.PassCwd = *s.PassCwd
		}
		return reflect.DeepEqual(*got, want)
	}, key)
}

// Unshare reverses Share for an upstream that was written as n. A qualifier that is not its own stays.
func Unshare(src profile.Source, data []byte, n Entry) ([]byte, error) {
	e, u, err := open(src, data, n.Key)
	if err != nil {
		return nil, err
	}
	original := n.table()
	for _, field := range []string{"shareable", "qualifier", "pass_env", "pass_cwd"} {
		e.set(original.Get(field), e.section, n.Key, field)
	}
	if e.ownsQualifier(u) && len(e.doc.Root.Get("qualifiers").Fields()) == 1 {
		e.set(nil, "qualifiers")
	} else if e.ownsQualifier(u) {
		e.set(nil, "qualifiers", u.Qualifier.Name)
	}
	return e.finish(func(p *profile.Profile) bool { return p.Upstream(n.Key) != nil && p.Upstream(n.Key).Qualifier == nil }, n.Key)
}

func (e *editor) ownsQualifier(u *profile.Upstream) bool {
	if u.Qualifier == nil || u.Qualifier.Name == profile.Context7Qualifier {
		return false
	}
	return !slices.ContainsFunc(e.before.Upstreams, func(other *profile.Upstream) bool {
		return other != u && other.Qualifier == u.Qualifier
	})
}

func (e *editor) freeQualifierName(key string) string {
	for n := 1; ; n++ {
		if name := key + "-v" + strconv.Itoa(n); e.doc.Root.Get("qualifiers", name) == nil {
			return name
		}
	}
}
