package policy

import (
	"errors"
	"strings"
	"testing"
)

func TestMutates(t *testing.T) {
	for tool, want := range map[string]string{
		"create_issue": "create", "deleteRecord": "delete", "run_query": "run", "delete-record": "delete",
		"files.write": "write", "repo/push": "push", "db:drop table": "drop", "batchUpdate": "update",
		"HTTPPost": "post", "sendHTTP": "send", "DELETE_ALL": "delete", "DELETEfile": "delete",
		"SQLexec": "exec", "POSTRequest": "post", "s3put": "put", "delete2": "delete", "DeLeTe": "delete",
		"server_info": "", "get_settings": "", "getSettings": "", "GET_SETTINGS": "", "list_commits": "",
		"get_address": "", "read_output": "", "list_assets": "", "listURLs": "", "postgres_version": "",
		"runtime": "", "検索": "", "": "",
	} {
		if word, ok := Mutates(tool); word != want || ok != (want != "") {
			t.Errorf("Mutates(%q) = %q, %v; want %q", tool, word, ok, want)
		}
	}
}

func TestEveryPromisedWordIsRefused(t *testing.T) {
	for word := range strings.FieldsSeq(`add append apply approve archive assign cancel clear click close commit create
		delete deploy destroy disable drop edit enable exec execute fork insert install invite kill merge modify move
		patch post publish purge push put remove rename replace reset restart revoke run save send set start stop submit
		truncate update upload upsert write`) {
		for _, tool := range []string{word, "x_" + word, word + "Thing", "my" + strings.ToUpper(word[:1]) + word[1:]} {
			if got, _ := Mutates(tool); got != word {
				t.Errorf("Mutates(%q) = %q", tool, got)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	readOnly := Rules{ReadOnly: true, ReadOnlyExcept: []string{"run_query"}}
	destructive := Hints{Destructive: true}
	for _, c := range []struct {
		name  string
		rules Rules
		tool  string
		hints Hints
		rule  Field
		fix   string
	}{
		{"no rules", Rules{}, "delete", destructive, "", ""},
		{"allowed", Rules{Allow: []string{"a"}}, "a", Hints{}, "", ""},
		{"allow is exact", Rules{Allow: []string{"a"}}, "A", Hints{}, FieldAllow, "to allow_tools"},
		{"empty allow", Rules{Allow: []string{}}, "a", Hints{}, FieldAllow, "to allow_tools"},
		{"deny wins", Rules{Allow: []string{"a"}, Deny: []string{"a"}, ReadOnlyExcept: []string{"a"}}, "a", Hints{}, FieldDeny, "from deny_tools"},
		{"allow does not loosen", Rules{ReadOnly: true, Allow: []string{"drop"}}, "drop", Hints{}, FieldReadOnly, "read_only_except"},
		{"hints do not loosen", readOnly, "drop", Hints{ReadOnly: true}, FieldReadOnly, `word "drop"`},
		{"destructive", readOnly, "tidy", destructive, FieldReadOnly, "destructiveHint"},
		{"destructive but read-only", readOnly, "tidy", Hints{ReadOnly: true, Destructive: true}, "", ""},
		{"excepted", readOnly, "run_query", destructive, "", ""},
		{"except is exact", readOnly, "run_Query", Hints{}, FieldReadOnly, "read_only_except"},
	} {
		_, err := c.rules.Decide(Call{Tool: c.tool, Hints: c.hints})
		if c.rule == "" {
			if err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
			continue
		}
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok || refusal.Field != c.rule || !strings.Contains(err.Error(), string(c.rule)) || !strings.Contains(err.Error(), c.fix) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestRefusalKeepsANameAsShortText(t *testing.T) {
	_, err := Rules{Allow: []string{}}.Decide(Call{Tool: "\x1b[2J" + strings.Repeat("x", 1<<20)})
	text := err.Error()
	if len(text) > 500 || strings.Contains(text, "\x1b") {
		t.Errorf("%.600q", text)
	}
}

func TestEmptyRulesDoNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { _, _ = Rules{}.Decide(Call{Tool: "deleteRecord"}) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
