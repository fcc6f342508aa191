package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func globs(texts ...string) []Glob {
	var all []Glob
	for _, text := range texts {
		all = append(all, must(ParseGlob(text)))
	}
	return all
}

func matching(argument, expression string) []Condition {
	return []Condition{{Argument: must(ParsePointer(argument)), Matches: must(ParsePattern(expression))}}
}

func pathUnder(dirs ...string) []Condition {
	return []Condition{{Argument: must(ParsePointer("path")), Under: dirs}}
}

// verdict returns the action and the rule's number, such as "deny 2", with "unclear" for an argument that could not be judged.
func verdict(t testing.TB, rules Rules, c Call) string {
	t.Helper()
	d, err := rules.Decide(c)
	refusal, refused := errors.AsType[*Refusal](err)
	if refused != (d.Action == Deny) || refused != (err != nil) || refused && refusal.Number != d.Rule {
		t.Fatalf("the decision %+v comes with the error %v", d, err)
	}
	switch {
	case d.Provisional:
		return "later"
	case refused && refusal.Unclear != "":
		return fmt.Sprint("unclear ", d.Rule)
	}
	return fmt.Sprint(d.Action, " ", d.Rule)
}

// judge returns "match", "no" or "unclear" for one rule with these conditions.
func judge(t testing.TB, action Action, conditions []Condition, arguments string) string {
	t.Helper()
	switch got := verdict(t, Rules{List: []Rule{{Action: action, Arguments: conditions}}}, Call{Tool: "t", Arguments: []byte(arguments)}); got {
	case "allow 0":
		return "no"
	case "unclear 1":
		return "unclear"
	case action.String() + " 1":
		return "match"
	default:
		return got
	}
}

func TestTheFirstMatchDecides(t *testing.T) {
	rules := Rules{Deny: []string{"secret"}, List: []Rule{
		{Agents: []string{"codex"}, Writes: new(true), Action: Deny},
		{Tools: globs("query"), Arguments: matching("sql", `(?i)\bdrop\b`), Action: Deny},
		{Transports: []string{"file_bridge"}, Tools: globs("send_*", "mail"), Action: AskHost},
		{Tools: globs("secret", "send_draft"), Action: Allow},
		{Writes: new(true), Action: Ask},
	}}
	for _, c := range []struct{ agent, transport, tool, arguments, want string }{
		{"codex", "stdio", "send_draft", "", "deny 1"},
		{"codex", "stdio", "query", `{"sql":"select 1"}`, "allow 0"},
		{"Codex", "stdio", "send_draft", "", "allow 4"},
		{"cli", "unix", "query", `{"sql":"DROP TABLE users"}`, "deny 2"},
		{"cli", "unix", "other", `{"sql":"DROP TABLE users","sql":1}`, "allow 0"},
		{"cli", "file_bridge", "send_draft", "", "ask_host 3"},
		{"cli", "file_bridge", "mail", "", "ask_host 3"},
		{"cli", "http", "send_mail", "", "ask 5"},
		{"cli", "http", "secret", "", "deny 0"},
	} {
		if got := verdict(t, rules, Call{Agent: c.agent, Transport: c.transport, Tool: c.tool, Arguments: []byte(c.arguments), Listed: true}); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	if got := verdict(t, Rules{ReadOnly: true, List: []Rule{{Action: Allow}}}, Call{Tool: "drop"}); got != "deny 0" {
		t.Errorf("a rule loosens read_only: %s", got)
	}
}

func TestWritesWaitsForHintsOnlyWhenTheyMatter(t *testing.T) {
	allowReads := []Rule{{Writes: new(false), Action: Allow}, {Action: Deny}}
	allowWrites := []Rule{{Writes: new(true), Action: Allow}, {Action: Deny}}
	denyReads := []Rule{{Writes: new(false), Action: Deny}}
	elsewhere := []Rule{{Writes: new(true), Arguments: matching("a", "x"), Action: Allow}, {Action: Deny}}
	for i, c := range []struct {
		list []Rule
		call Call
		want string
	}{
		{allowReads, Call{Tool: "tidy"}, "later"},
		{allowReads, Call{Tool: "tidy", Listed: true}, "allow 1"},
		{allowReads, Call{Tool: "tidy", Listed: true, Hints: Hints{Destructive: true}}, "deny 2"},
		{allowReads, Call{Tool: "tidy", Listed: true, Hints: Hints{Destructive: true, ReadOnly: true}}, "allow 1"},
		{allowReads, Call{Tool: "delete"}, "deny 2"},
		{allowReads, Call{Tool: "delete", Listed: true, Hints: Hints{ReadOnly: true}}, "deny 2"},
		{allowReads, Call{Tool: "run_query"}, "allow 1"},
		{allowWrites, Call{Tool: "tidy"}, "later"},
		{allowWrites, Call{Tool: "tidy", Listing: true}, "later"},
		{allowWrites, Call{Tool: "tidy", Listed: true, Hints: Hints{Writes: true}}, "allow 1"},
		{allowWrites, Call{Tool: "tidy", Listed: true}, "deny 2"},
		{denyReads, Call{Tool: "tidy"}, "later"},
		{elsewhere, Call{Tool: "tidy", Arguments: []byte(`{"a":"y"}`)}, "deny 2"},
		{elsewhere, Call{Tool: "tidy", Arguments: []byte(`{"A":"y"}`)}, "later"},
	} {
		rules := Rules{List: c.list, ReadOnlyExcept: []string{"run_query"}}
		if got := verdict(t, rules, c.call); got != c.want || !rules.NeedsHints() {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
	if (Rules{List: []Rule{{Action: Deny}}}).NeedsHints() {
		t.Error("rules without `writes` need hints")
	}
}

func TestAToolIsListedUnlessEveryCallIsDenied(t *testing.T) {
	some := matching("a", "x")
	for i, c := range []struct {
		list   []Rule
		listed bool
	}{
		{[]Rule{{Action: Deny}}, false},
		{[]Rule{{Action: Deny, Agents: []string{"other"}}}, true},
		{[]Rule{{Action: Deny, Arguments: some}}, true},
		{[]Rule{{Action: Deny, Arguments: some}, {Action: Deny}}, false},
		{[]Rule{{Action: Allow, Arguments: some}, {Action: Deny}}, true},
		{[]Rule{{Action: AskHost, Arguments: some}, {Action: Deny}}, true},
		{[]Rule{{Action: Allow, Arguments: some, Transports: []string{"http"}}, {Action: Deny}}, false},
		{[]Rule{{Action: Ask}, {Action: Deny}}, true},
	} {
		if _, err := (Rules{List: c.list}).Decide(Call{Agent: "me", Transport: "unix", Tool: "t", Listing: true, Listed: true}); (err == nil) != c.listed {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

func TestGlobs(t *testing.T) {
	for pattern, names := range map[string][2]string{
		"query":    {"query", "Query query2 aquery"},
		"*":        {"a a/b", ""},
		"write_*":  {"write_ write_a/b", "write rewrite_a"},
		"ab*ba":    {"abba ab/ba", "aba"},
		"*_file*":  {"a_file a/b_files", "file"},
		"get_?":    {"get_a get_é get_/", "get_ get_ab"},
		"a/*/[xy]": {"a/b/c/x", "a/x a/b/z"},
		"[!a]b":    {"bb !b", "ab"},
		`a\*b`:     {"a*b", "axb"},
	} {
		for i, list := range names {
			for name := range strings.FieldsSeq(list) {
				if got := globs(pattern)[0].Match(name); got != (i == 0) {
					t.Errorf("%s on %s: got %v", pattern, name, got)
				}
			}
		}
	}
	for _, pattern := range []string{"a[", `a\`, "{read,write}_file", "a|b", "^write_.*"} {
		if _, err := ParseGlob(pattern); err == nil {
			t.Errorf("%s is accepted", pattern)
		}
	}
}

func TestHowArgumentsAreRead(t *testing.T) {
	for _, c := range []struct{ pointer, expression, arguments, deny, allow string }{
		{"sql", "^drop$", `{"sql":"drop"}`, "match", "match"},
		{"sql", "^drop$", `{ "s\u0071l" : "\u0064rop" }`, "match", "match"},
		{"sql", "^drop$", `{"sql":"select"}`, "no", "no"},
		{"sql", "^", ``, "no", "no"},
		{"sql", "^", `null`, "no", "no"},
		{"sql", "^", `{"sql":null}`, "no", "no"},
		{"sql", "^$", `{"sql":""}`, "match", "match"},
		{"sql", "^drop$", `{"sql":"ok","x":1,"x":2,"X":"\ud800\u0000"}`, "no", "no"},

		{"sql", "drop", `{"sql":"drop","sql":"ok"}`, "unclear", "unclear"},
		{"sql", "drop", `{"sql":null,"SQL":"ok"}`, "unclear", "unclear"},
		{"sql", "drop", `{"Sql":"ok"}`, "unclear", "unclear"},
		{"sql", "drop", `{"ſql":"drop"}`, "unclear", "unclear"},
		{"kind", "drop", `{"\u212aind":"drop"}`, "unclear", "unclear"},
		{"kind", "drop", `{"kınd":"drop"}`, "unclear", "unclear"},
		{"sql", "drop", `{"sql\u0000_x":"drop"}`, "unclear", "unclear"},
		{"sql", "drop", "{\"s\xffql\":\"drop\"}", "unclear", "unclear"},
		{"file_path", "x", `{"filePath":"x"}`, "unclear", "no"},
		{"file_path", "x", `{"filePath":"y"}`, "no", "no"},
		{"file_path", "x", `{"file_path":"x","filePath":"y"}`, "unclear", "unclear"},

		{"sql", "drop", "{\"sql\":\"dr\xffop\"}", "unclear", "unclear"},
		{"sql", "drop", `{"sql":"dr\ud800op"}`, "unclear", "unclear"},
		{"sql", "^drop$", `{"sql":"drop\u0000 not"}`, "unclear", "unclear"},
		{"sql", "😀", `{"sql":"\ud83d\ude00"}`, "match", "match"},
		{"sql", "drop", `{"sql":{"text":"drop"}}`, "unclear", "unclear"},

		{"a", "x", `{"a":["x","x"]}`, "match", "match"},
		{"a", "x", `{"a":["x","y"]}`, "match", "no"},
		{"a", "x", `{"a":[ [["x"]], "y"]}`, "match", "no"},
		{"a", "x", `{"a":[]}`, "no", "no"},
		{"a", "x", `{"a":["x",[]]}`, "match", "no"},
		{"a", "x", `{"a":["x",null]}`, "match", "no"},
		{"a", "x", `{"a":["x",{}]}`, "unclear", "unclear"},
		{"a", "x", `{"a":[[[[[[[[["x"]]]]]]]]]}`, "unclear", "unclear"},

		{"/o/m", "x", `{"o":{"m":"x"},"m":"y"}`, "match", "match"},
		{"/o/m", "x", `{"o":{"M":"x"}}`, "unclear", "unclear"},
		{"/o/m", "x", `{"o":{"m":"y"},"O":{"m":"x"}}`, "unclear", "unclear"},
		{"/o/m", "x", `{"o":[{"m":"x"},{"m":"x"}]}`, "match", "match"},
		{"/o/m", "x", `{"o":[{"m":"x"},{}]}`, "match", "no"},
		{"/o/m", "x", `{"o":"x"}`, "no", "no"},
		{"/o/m", "x", `{"o":" {\"m\":\"x\"}"}`, "unclear", "unclear"},
		{"/o/1", "x", `{"o":["y","x"]}`, "match", "match"},
		{"/o/1", "x", `{"o":["x"]}`, "no", "no"},
		{"/o/0", "x", `{"o":{"0":"x"}}`, "match", "match"},
		{"/o/0", "x", `{"o":"x"}`, "unclear", "unclear"},
		{"/a~1b/~01", "x", `{"a/b":{"~1":"x"}}`, "match", "match"},
		{"a/b", "x", `{"a/b":"x"}`, "match", "match"},

		{"n", "^1000$", `{"n":1000}`, "match", "match"},
		{"n", `^-0\.5$`, `{"n":-0.5}`, "match", "match"},
		{"n", "^1000$", `{"n":1e3}`, "unclear", "unclear"},
		{"n", "^1000$", `{"n":1000.0}`, "unclear", "unclear"},
		{"n", `^\d{4}`, `{"n":1000.0}`, "match", "match"},
		{"n", `^\d{4}`, `{"n":10.50}`, "no", "no"},
		{"n", `^\d\d(\.\d+)?$`, `{"n":10.00}`, "match", "match"},
		{"n", `^10\.5$`, `{"n":10.50}`, "unclear", "unclear"},
		{"n", `^10\.0$`, `{"n":10.00}`, "unclear", "unclear"},
		{"n", `^x`, `{"n":1.0e10}`, "unclear", "unclear"},
		{"n", `^x`, `{"n":-0.0}`, "unclear", "unclear"},
		{"force", "^true$", `{"force":1.0}`, "unclear", "no"},
		{"n", "^0$", `{"n":-0}`, "unclear", "unclear"},
		{"n", "^1$", `{"n":9007199254740993}`, "unclear", "unclear"},
		{"n", "^1000$", `{"n":" 01_000"}`, "unclear", "no"},
		{"n", "^1000$", `{"n":"01001"}`, "no", "no"},
		{"force", "^true$", `{"force":true}`, "match", "match"},
		{"force", "^true$", `{"force":false}`, "no", "no"},
		{"force", "^true$", `{"force":"Yes"}`, "unclear", "no"},
		{"force", "^[Tt]rue$", `{"force":1}`, "unclear", "no"},
		{"n", "[a-z]", `{"n":1}`, "no", "no"},

		{"a", "^x$", `{"a":"[\"\\u0078\"]"}`, "unclear", "no"},
		{"a", "^x$", `{"a":"\n[NaN, [\"x\"]] "}`, "unclear", "no"},
		{"a", "^x$", `{"a":"{\"k\":\"x\"}"}`, "unclear", "no"},
		{"a", "^7$", `{"a":"[7]"}`, "unclear", "no"},
		{"a", "^x$", `{"a":"{\"k\":[\"y\", 1, null]}"}`, "no", "no"},
		{"a", "^x$", `{"a":"[see \"x\"]"}`, "no", "no"},
		{"a", "x", `{"a":"[\"x\",\"y\"]"}`, "match", "unclear"},
		{"a", "x", `{"a":"{\"x\":\"y\"}"}`, "match", "match"},
	} {
		conditions := matching(c.pointer, c.expression)
		deny, ask, allow := judge(t, Deny, conditions, c.arguments), judge(t, Ask, conditions, c.arguments), judge(t, Allow, conditions, c.arguments)
		if deny != c.deny || ask != c.deny || allow != c.allow {
			t.Errorf("%s ~ %s on %s: deny %s, ask %s, allow %s; want %s and %s", c.pointer, c.expression, c.arguments, deny, ask, allow, c.deny, c.allow)
		}
	}
}

func TestAnUnclearArgumentCountsOnlyWhereItCouldDecide(t *testing.T) {
	both := append(matching("a", "x"), matching("b", "x")...)
	for arguments, want := range map[string]string{`{"A":"x","b":"y"}`: "no", `{"A":"x","b":"x"}`: "unclear", `{"a":"x","b":"x"}`: "match", `{"a":"x"}`: "no"} {
		if got := judge(t, Deny, both, arguments); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
	rules := Rules{List: []Rule{{Arguments: both[1:], Action: Allow}, {Arguments: both[:1], Action: Deny}}}
	if got := verdict(t, rules, Call{Arguments: []byte(`{"A":"x","b":"x"}`)}); got != "allow 1" {
		t.Errorf("a later rule refuses: %s", got)
	}
}

func TestWhatIsTooLargeToReadIsRefused(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[string]string{
		"{" + strings.Repeat(`"b":0,`, 1<<17) + `"a":"x"}`:                 "unclear",
		`{"a":[` + strings.Repeat(`0,`, maxValues-1) + `"x"]}`:             "match",
		`{"a":[` + strings.Repeat(`0,`, maxValues) + `"x"]}`:               "unclear",
		`{"a":[` + strings.Repeat(`null,`, maxCommas+1) + `"x"]}`:          "unclear",
		`{"a":"[` + strings.Repeat(`true,`, maxConversions+1) + `\"x\"]"}`: "unclear",
	} {
		if got := judge(t, Deny, matching("a", "^x$"), arguments); got != want {
			t.Errorf("%.20s (%d bytes): got %s, want %s", arguments, len(arguments), got, want)
		}
	}
}

func TestMessagesGiveTheRuleAndNoValue(t *testing.T) {
	rules := Rules{List: []Rule{
		{Tools: globs("query"), Arguments: matching("sql", "hunter"), Action: Deny, Reason: "no schema changes"},
		{Tools: globs("write"), Arguments: pathUnder("/hunter"), Action: Allow, Reason: "it is ours"},
		{Agents: []string{"me"}, Action: Ask},
		{Action: Deny},
	}}
	for _, c := range []struct{ agent, tool, arguments, message, why string }{
		{"", "query", `{"sql":"hunter2"}`, "rule 1 denies the call: no schema changes", `rule 1 is the first that matches, by tools, argument "sql"`},
		{"", "query", `{"sql\u0000hunter":"hunter2"}`, `rule 1 (no schema changes) cannot judge the call, as the argument "sql" is given twice`, "rule 1 ("},
		{"", "write", `{"path":"hunter2"}`, `rule 2 cannot judge the call, as the argument "path" is not an absolute path`, "not an absolute path"},
		{"me", "other", ``, "<nil>", "rule 3 is the first that matches, by agents"},
		{"", "other", ``, "rule 4 denies the call; to allow it", "rule 4 has no conditions"},
	} {
		d, err := rules.Decide(Call{Agent: c.agent, Tool: c.tool, Arguments: []byte(c.arguments)})
		if message := fmt.Sprint(err); !strings.Contains(message, c.message) || !strings.Contains(d.Why(), c.why) || strings.Contains(message+d.Why(), "hunter") {
			t.Errorf("%s: %s\n%s", c.arguments, message, d.Why())
		}
	}
}

func TestLookingForWordsFirstChangesNoMatch(t *testing.T) {
	t.Parallel()
	parts := []string{"a", "k", "K", "s", "ſ", "é", "σ", "ab", "(?i)", "(?i:sk)", "(a|ks)", "(a|)", "|", "b?", "a*", "(ab)+", "(ka){0,2}", "[ks]", "[Kk]", `\b`, "^", "$", "."}
	rapid.Check(t, func(t *rapid.T) {
		expression := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 4).Draw(t, "expression"), "")
		pattern, plain := must(ParsePattern(expression)), regexp.MustCompile(expression)
		for _, text := range rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aAbkK\u212asSſéÉσςΣ ")), 0, 5, -1), 50, 50).Draw(t, "texts") {
			if got := pattern.match(&subject{text: text}); got != plain.MatchString(text) {
				t.Fatalf("%s on %q: got %v", expression, text, got)
			}
		}
	})
}
