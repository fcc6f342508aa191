package textedit

import "testing"

func TestKeepQuotes(t *testing.T) {
	for _, c := range []struct {
		format            Format
		text, value, want string
	}{
		{YAML, "a:   old # kept\nb: \"x\"\n", "new", "a:   new # kept\nb: \"x\"\n"},
		{YAML, "a: 'old'\n", "new", "a: 'new'\n"},
		{YAML, "a: old\n", "no", "a: \"no\"\n"},
		{TOML, "a = 'old'\n", "new", "a = 'new'\n"},
		{TOML, "a = 'old'\n", "it's", "a = \"it's\"\n"},
		{JSON, `{"a": "\u006fld"}`, "new", `{"a": "new"}`},
	} {
		doc, err := Parse(c.format, []byte(c.text))
		if err == nil {
			doc, err = doc.Apply([]Edit{{Path: []string{"a"}, Value: Str(c.value), KeepQuotes: true}})
		}
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if got := string(doc.Bytes()); got != c.want {
			t.Errorf("%q became %q, want %q", c.text, got, c.want)
		}
	}
}
