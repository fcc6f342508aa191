package profile

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/textedit"
)

// Context7Qualifier is the built-in qualifier. Only the key "context7" may use it.
const Context7Qualifier = "context7-readonly-v3"

// qualifierSet holds the qualifiers that a profile can name.
type qualifierSet struct {
	names  []string
	byName map[string]*Qualifier
}

func decodeQualifiers(section value) qualifierSet {
	set := qualifierSet{[]string{Context7Qualifier}, map[string]*Qualifier{
		Context7Qualifier: {Name: Context7Qualifier, Tools: []string{"resolve-library-id", "query-docs"}},
	}}
	for _, f := range section.entries() {
		switch {
		case f.Name == Context7Qualifier:
			section.d.fail(f.Key.Pos, section.path, "%s is built in; choose another name", f.Name)
		case !madeOf(f.Name, letters+digits+"-_.") || len(f.Name) > 2*MaxNameLength:
			section.d.fail(f.Key.Pos, section.path, "name %s must be 1 to %d letters, digits, dots, hyphens and underscores", quote(f.Name), 2*MaxNameLength)
		default:
			set.names = append(set.names, f.Name)
			set.byName[f.Name] = decodeQualifier(f.Name, section.child(f.Name, f.Value))
		}
	}
	return set
}

func (s qualifierSet) find(v value, key string) *Qualifier {
	name := v.text()
	q := s.byName[name]
	switch {
	case q == nil && len(v.d.problems) < maxProblems: // the hint costs a pass over all names
		v.fail("no qualifier is named %s; %s", quote(name), hint(name, s.names))
	case q == nil:
		v.fail("no qualifier is named %s", quote(name))
	case name == Context7Qualifier && key != "context7":
		v.fail("%s is for the key context7 only; define your own under `qualifiers`, or let `sluice share` write one", name)
	}
	return q
}

func decodeQualifier(name string, v value) *Qualifier {
	v.only("tools", "surface", "probes")
	surface := v.field("surface")
	q := &Qualifier{Name: name, Tools: v.field("tools").names(), Surface: surface.text()}
	if len(q.Tools) == 0 && q.Surface == "" {
		v.fail("needs `tools`, the tools that the server must have, or a `surface`")
	}
	sum, ok := strings.CutPrefix(q.Surface, "sha256:")
	if sum = strings.TrimPrefix(sum, "v2:"); q.Surface != "" && (!ok || len(sum) != 64 || !madeOf(sum, digits+"abcdef")) {
		surface.fail("must be sha256:v2: and 64 lowercase hex digits, as `sluice share` writes it")
	}
	for _, probe := range v.field("probes").list() {
		probe.only("call", "arguments")
		p := Probe{Call: probe.field("call").text(), Arguments: []byte("{}")}
		if p.Call == "" {
			probe.fail("each probe needs `call`, the name of a tool")
		}
		if arguments := probe.field("arguments"); len(arguments.entries()) > 0 {
			p.Arguments = appendJSON(nil, arguments)
		}
		q.Probes = append(q.Probes, p)
	}
	return q
}

func appendJSON(out []byte, v value) []byte {
	switch v.Kind {
	case textedit.Null:
		return append(out, "null"...)
	case textedit.Bool:
		return strconv.AppendBool(out, v.flag(false))
	case textedit.Number:
		text, err := jsonNumber(v.Text)
		if err != nil {
			v.fail("%v", err)
		}
		return append(out, text...)
	case textedit.Array:
		out = append(out, '[')
		for i, item := range v.list() {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, item)
		}
		return append(out, ']')
	case textedit.Object:
		out = append(out, '{')
		for i, f := range v.Members {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(appendJSONString(out, f.Name), ':')
			out = appendJSON(out, value{f.Value, v.d, v.path})
		}
		return append(out, '}')
	default:
		return appendJSONString(out, v.Text)
	}
}

func appendJSONString(out []byte, s string) []byte {
	out, _ = jsontext.AppendQuote(out, s) // fails on bad UTF-8 only, which Parse refuses
	return out
}

// jsonNumber keeps a number's digits where JSON allows them, so that none is rounded.
func jsonNumber(text string) (string, error) {
	text = strings.TrimPrefix(strings.ReplaceAll(text, "_", ""), "+")
	if raw := jsontext.Value(text); raw.Kind() == '0' && raw.IsValid() {
		return text, nil
	}
	if n, ok := number(text); ok {
		if text = strconv.FormatFloat(n, 'f', -1, 64); jsontext.Value(text).IsValid() {
			return text, nil
		}
	}
	return "", errors.New("JSON has no such number; quote it to send text")
}
