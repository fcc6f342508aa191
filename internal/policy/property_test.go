package policy

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the property tests")
	rounds = flag.Int("rounds", 2000, "how many calls each property test tries")
)

// writer writes arguments in random ways, of which some keep their meaning for some servers.
type writer struct{ *rand.Rand }

func pick[T any](w writer, options ...T) T { return options[w.IntN(len(options))] }

func (w writer) space() string { return pick(w, "", "", "", " ", "\n\t") }

// quote escapes any of a text's characters.
func (w writer) quote(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r >= ' ' && r != '"' && r != '\\' && w.IntN(4) > 0 {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&b, pick(w, `\u%04x`, `\u%04X`), unit)
		}
	}
	return `"` + b.String() + `"`
}

// damaged is quote, but now and then adds what some readers drop or stop at.
func (w writer) damaged(text string) string {
	if w.IntN(8) > 0 {
		return w.quote(text)
	}
	runes := []rune(text)
	at := w.IntN(len(runes) + 1)
	head, tail := strings.TrimSuffix(w.quote(string(runes[:at])), `"`), w.quote(string(runes[at:]))[1:]
	return pick(w, head+"\xff"+tail, head+`\udc00`+tail, w.quote(text+"\x00x"))
}

func (w writer) name(name string) string {
	switch w.IntN(8) {
	case 0:
		name = strings.Map(func(r rune) rune { return pick(w, r, unicode.SimpleFold(r), unicode.ToUpper(r)) }, name)
	case 1:
		name = name[:1] + pick(w, "_", "-") + name[1:]
	}
	return w.damaged(name)
}

// value writes a text at the end of names, with harmless decoys around it.
func (w writer) value(names []string, text string, top bool) string {
	inner := func(text string) string {
		if len(names) == 0 {
			return w.damaged(text)
		}
		members := []string{w.name(names[0]) + w.space() + ":" + w.space() + w.value(names[1:], text, false), `"other":[1,{"sql":"x"}]`}
		if w.IntN(5) == 0 {
			members = append(members, w.name(names[0])+":"+pick(w, "null", w.value(names[1:], "harmless", false)))
		}
		w.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return "{" + w.space() + strings.Join(members, ","+w.space()) + "}"
	}
	out := inner(text)
	for !top && w.IntN(4) == 0 {
		out = pick(w, "["+w.space()+out+"]", "["+inner("harmless")+","+out+"]", "["+out+",null]")
	}
	if !top && w.IntN(8) == 0 {
		out = w.quote(w.space() + out)
	}
	return out
}

// lookUp follows names through decoded JSON as a lenient server does, which parses
// lists and objects that come as text. same says whether two names are one.
func lookUp(v any, names []string, same func(a, b string) bool, parse bool) (texts []string) {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			texts = append(texts, lookUp(element, names, same, parse)...)
		}
	case map[string]any:
		for name, member := range v {
			if len(names) > 0 && same(name, names[0]) {
				texts = append(texts, lookUp(member, names[1:], same, parse)...)
			}
		}
	case string:
		var parsed any
		if parse && json.Unmarshal([]byte(v), &parsed) == nil {
			if _, isText := parsed.(string); !isText {
				texts = lookUp(parsed, names, same, false)
			}
		}
		if len(names) == 0 {
			texts = append(texts, v)
		}
	}
	return texts
}

// readings returns what each of several independent readers takes /task/sql to be.
func readings(arguments string) map[string][]string {
	data, names := []byte(arguments), []string{"task", "sql"}
	exact := func(a, b string) bool { return a == b }
	inC := func(text string) string { text, _, _ = strings.Cut(text, "\x00"); return text }
	repaired := func(text string) string { return strings.ReplaceAll(text, "\ufffd", "") }
	each := func(texts []string, change func(string) string) []string {
		for i := range texts {
			texts[i] = change(texts[i])
		}
		return texts
	}

	var tree any
	var folding struct{ Task struct{ SQL any } }
	var loose struct{ Task struct{ SQL any } }
	_ = json.Unmarshal(data, &tree)
	_ = json.Unmarshal(data, &folding) // a part of another type stays zero
	_ = jsonv2.Unmarshal(data, &loose, jsonv2.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return map[string][]string{
		"map":           lookUp(tree, names, exact, false),
		"struct":        lookUp(folding.Task.SQL, nil, exact, false),
		"no separators": lookUp(loose.Task.SQL, nil, exact, false),
		"first wins":    lookUp(firstMember(firstMember(data, "task"), "sql").decoded(), nil, exact, false),
		"FastMCP":       lookUp(tree, names, exact, true),
		"C":             each(lookUp(tree, names, func(a, b string) bool { return strings.EqualFold(inC(a), b) }, false), inC),
		"repairing":     each(lookUp(tree, names, func(a, b string) bool { return repaired(a) == b }, false), repaired),
	}
}

type rawJSON []byte

func (raw rawJSON) decoded() (v any) {
	_ = json.Unmarshal(raw, &v)
	return v
}

func firstMember(object rawJSON, name string) rawJSON {
	dec := json.NewDecoder(strings.NewReader(string(object)))
	for open, _ := dec.Token(); open == json.Delim('{') && dec.More(); {
		var member json.RawMessage
		if key, _ := dec.Token(); dec.Decode(&member) != nil || key == name {
			return rawJSON(member)
		}
	}
	return nil
}

func TestNoWayOfWritingArgumentsPassesADenyRule(t *testing.T) {
	t.Parallel()
	w, expression := writer{rand.New(rand.NewPCG(*seed, 0))}, `(?i)^drop\b.*s$`
	rule, hits := matching("/task/sql", expression), regexp.MustCompile(expression).MatchString
	caught, passed := map[string]int{}, 0
	for range *rounds {
		text := pick(w, "DROP TABLE users", "drop 😀 é/ſ", "select 1")
		arguments := w.value([]string{"task", "sql"}, text, true)
		if !json.Valid([]byte(arguments)) {
			t.Fatalf("the test wrote %q", arguments)
		}
		got := judge(t, Deny, rule, arguments)
		for reader, texts := range readings(arguments) {
			if slices.ContainsFunc(texts, hits) {
				if caught[reader]++; got == "no" {
					t.Fatalf("seed %d: %q passes, and the reader %q finds %q", *seed, arguments, reader, texts)
				}
			}
		}
		if !hits(text) && got == "match" {
			t.Fatalf("seed %d: %q matches", *seed, arguments)
		}
		if !hits(text) && got == "no" {
			passed++
		}
	}
	for reader := range readings("{}") {
		if caught[reader] < *rounds/20 || passed < *rounds/20 {
			t.Errorf("too few cases count: the reader %q saw %d hits, and %d harmless calls passed", reader, caught[reader], passed)
		}
	}
}

// The oracle is the kernel. Each path is opened for writing, as it is and as Node and Go clean it.
func TestNoWayOfWritingAPathCrossesADirectoryRule(t *testing.T) {
	t.Parallel()
	w, top := writer{rand.New(rand.NewPCG(*seed, 1))}, tree(t)
	names := strings.Fields(".. .. . src src out src-evil alias a b deep file new exit down leak dangling entry shortcut chain loop")
	rule, seen := pathUnder(top+"/src"), map[string]int{}
	for range *rounds {
		path := top + pick(w, "/src", "/out", "/alias")
		for range 1 + w.IntN(4) {
			path += pick(w, "/", "/", "//") + pick(w, names...)
		}
		if strings.Count(path, "..") > 1 {
			continue // it could create a file outside the test's directory
		}
		arguments := `{"path":` + w.quote(path) + `}`
		deny, allow := judge(t, Deny, rule, arguments), judge(t, Allow, rule, arguments)
		for _, reading := range []string{path, filepath.Clean(path)} {
			actual, ok := opened(t, reading)
			if !ok {
				continue
			}
			inside := strings.HasPrefix(actual+"/", top+"/src/")
			if seen[fmt.Sprint(inside, " ", deny)]++; inside && (deny == "no" || allow == "no") || !inside && (deny == "match" || allow == "match") {
				t.Fatalf("seed %d: %s opens %s, with deny %s and allow %s", *seed, path, actual, deny, allow)
			}
		}
	}
	for _, kind := range []string{"true match", "false no", "true unclear", "false unclear"} {
		if seen[kind] < *rounds/200 {
			t.Errorf("too few cases of %q: %v", kind, seen)
		}
	}
}

// opened returns the real path of the file that a path opens, or that it would create.
func opened(t *testing.T, path string) (string, bool) {
	_, err := os.Stat(path)
	if err != nil {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return "", false
		}
		_ = file.Close()
	}
	actual := must(filepath.EvalSymlinks(path))
	if err != nil && os.Remove(actual) != nil {
		t.Fatal("cannot remove", actual)
	}
	return actual, true
}
