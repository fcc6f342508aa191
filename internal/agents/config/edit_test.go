package config

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/textedit"
)

func mustParse(t *testing.T, format textedit.Format, text string) *textedit.Document {
	t.Helper()
	d, err := textedit.Parse(format, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

type editCase struct {
	client        Client
	before, after string
}

// runCases make the entry "a" run `new x`.
var runCases = map[string]editCase{
	"json on one line": {Cursor,
		`{"mcpServers":{"a":{"args":["1"],"command":"old"},"b":{"command":"old"}}}`,
		`{"mcpServers":{"a":{"args":["x"],"command":"new"},"b":{"command":"old"}}}`},
	"json without args, BOM and CRLF": {VSCode,
		"\ufeff{\"servers\": {\r\n\t\"a\": {\r\n\t\t\"command\": \"old\",\r\n\t},\r\n}} // end",
		"\ufeff{\"servers\": {\r\n\t\"a\": {\r\n\t\t\"command\": \"new\",\r\n\t\t\"args\": [\"x\"],\r\n\t},\r\n}} // end"},
	"json with escaped names": {Gemini,
		`{"mcpServers": {"\u0061": {"command" /* c */ : "\u006fld" /* d */ }}}`,
		`{"mcpServers": {"\u0061": {"command" /* c */ : "new", "args": ["x"] /* d */ }}}`},
	"json command array": {OpenCode,
		"{\"mcp\": {\"a\": {\"type\": \"local\", \"command\": [\"old\", // why\n\"1\"]}}}",
		`{"mcp": {"a": {"type": "local", "command": ["new", "x"]}}}`},
	"toml table": {Codex,
		"[ mcp_servers . 'a' ] # h\n  command = 'old' # c\n  args = [\n \"1\", # ]\n]  # d\n",
		"[ mcp_servers . 'a' ] # h\n  command = \"new\" # c\n  args = [\"x\"]  # d\n"},
	"toml without args or last newline": {Codex,
		"[mcp_servers.a]\r\ncommand = \"\"\"old\"\"\" # c",
		"[mcp_servers.a]\r\ncommand = \"new\" # c\r\nargs = [\"x\"]"},
	"toml inline": {Codex,
		"[mcp_servers]\na = { command = \"old\", env = {A=\"}\"} }\n",
		"[mcp_servers]\na = { command = \"new\", args = [\"x\"], env = {A=\"}\"} }\n"},
	"toml dotted": {Codex,
		"mcp_servers.a.command = \"old\"\n[[other]]\nt = 1979-05-27 07:32:00\n[[other]]\n",
		"mcp_servers.a.command = \"new\"\nmcp_servers.a.args = [\"x\"]\n[[other]]\nt = 1979-05-27 07:32:00\n[[other]]\n"},
	"toml dotted inside braces": {Codex,
		"mcp_servers = { a.command = \"old\" }\n",
		"mcp_servers = { a.command = \"new\", a.args = [\"x\"] }\n"},
	"yaml block": {Hermes,
		"é: |\n  ☃\nmcp_servers:\n  a:\n    command: old  # c\n    args:\n    - 'it''s'\n    - two\n      lines\n    # d\n    timeout: 5\n",
		"é: |\n  ☃\nmcp_servers:\n  a:\n    command: \"new\"  # c\n    args: [\"x\"]\n    # d\n    timeout: 5\n"},
	"yaml empty args": {Hermes,
		"\ufeffmcp_servers:\r\n  a:\r\n    args: # none\r\n    command: >-\r\n      old\r\n",
		"\ufeffmcp_servers:\r\n  a:\r\n    args: [\"x\"] # none\r\n    command: \"new\"\r\n"},
	"yaml flow": {Hermes,
		"mcp_servers: {ü: {url: 'u'}, a: {command: !!str old}}",
		"mcp_servers: {ü: {url: 'u'}, a: {command: \"new\", args: [\"x\"]}}"},
}

func serverA(t *testing.T, c Client, d *textedit.Document) *Server {
	t.Helper()
	servers, err := Location{Client: c}.Servers(d)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range servers {
		if s.Name == "a" {
			return s
		}
	}
	t.Fatal("no server a")
	return nil
}

func TestRunIsSplicedAndReversed(t *testing.T) {
	for name, c := range runCases {
		t.Run(name, func(t *testing.T) {
			before := mustParse(t, c.client.Format(), c.before)
			s := serverA(t, c.client, before)
			after, err := before.Apply(s.Run([]string{"new", "x"}))
			if err != nil {
				t.Fatal(err)
			}
			if got := string(after.Bytes()); got != c.after {
				t.Fatalf("got  %q\nwant %q", got, c.after)
			}
			back, err := after.Apply(s.RunAsIn(before))
			if err != nil {
				t.Fatal(err)
			}
			if got := string(back.Bytes()); got != c.before {
				t.Fatalf("reversed to %q\nwant %q", got, c.before)
			}
		})
	}
}

// swapCases replace the entries "a" and "b" with one called "new".
var swapCases = map[string]editCase{
	"json": {Cursor,
		"{\"mcpServers\": {\n  \"a\": {\"command\": \"x\"},\n  \"r\": {\"url\": \"r\"}, // stays\n  \"b\": {\"command\": \"y\"}\n}}",
		"{\"mcpServers\": {\n  \"new\": { \"url\": \"u\" },\n  \"r\": {\"url\": \"r\"} // stays\n  \n}}"},
	"toml": {Codex,
		"[mcp_servers.a]\ncommand = \"x\"\n\n[other]\nk = 1\n\n[mcp_servers.b]\ncommand = \"y\"\n\n[mcp_servers.b.env]\nK = \"v\"\n",
		"\n\n[mcp_servers.new]\nurl = \"u\"\n\n[other]\nk = 1\n"},
	"toml dotted": {Codex,
		"[mcp_servers]\na.command = \"x\"\nb = {command = \"y\"}\na.args = []\n",
		"[mcp_servers]\nnew = { url = \"u\" }\n"},
	"yaml": {Hermes,
		"mcp_servers:\n  a:\n    command: x\n  # about b\n  b:\n    args: [1]\n    command: y\nmodel: m\n",
		"mcp_servers:\n  new: { url: \"u\" }\n  # about b\nmodel: m\n"},
}

func TestEntriesAreSwapped(t *testing.T) {
	for name, c := range swapCases {
		t.Run(name, func(t *testing.T) {
			key := c.client.serversKey()
			after, err := mustParse(t, c.client.Format(), c.before).Apply([]textedit.Edit{
				{Path: []string{key, "new"}, Value: c.client.HTTPEntry("sluice", "u"), After: "a"},
				{Path: []string{key, "a"}},
				{Path: []string{key, "b"}},
			})
			if err != nil {
				t.Fatal(err)
			}
			if got := string(after.Bytes()); got != c.after {
				t.Fatalf("got  %q\nwant %q", got, c.after)
			}
		})
	}
}

func TestAnEditThatWouldSpreadIsRefused(t *testing.T) {
	// Replacing the value would take the anchor that b refers to with it.
	d := mustParse(t, textedit.YAML, "a: &x [1]\nb: *x\n")
	if _, err := d.Apply([]textedit.Edit{{Path: []string{"a"}, Value: textedit.Str("v")}}); !errors.Is(err, textedit.ErrLayout) {
		t.Fatalf("got %v", err)
	}
}

// An edit finds its place by name, so a name that is not unique on the way there stops it.
func TestRepeatedNamesAreNoticed(t *testing.T) {
	for text, repeated := range map[string]bool{
		`{"mcpServers": {"": {"command": "a"}, "": {"command": "b"}}}`:                 true,
		`{"mcpServers": {"a": {"command": "a", "": 1, "": 2}}}`:                        true,
		`{"mcpServers": {}, "mcpServers": {"a": {"command": "a"}}, "x": 1, "x": 2}`:    true,
		`{"projects": {"": {}, "": {"mcpServers": {"a": {"command": "a"}}}}}`:          true,
		`{"projects": {"": {}}, "mcpServers": {"": {"command": "a"}}, "x": 1, "x": 2}`: false,
	} {
		servers, err := Location{Client: ClaudeCode}.Servers(mustParse(t, textedit.JSON, text))
		if got := err != nil || servers[0].SkipReason != ""; got != repeated {
			t.Errorf("%s: refused is %v (%v)", text, got, err)
		}
	}
}

func TestParseErrorsGiveAPlaceAndNoText(t *testing.T) {
	for _, c := range []struct {
		format     textedit.Format
		text, want string
	}{
		{textedit.JSON, "{\n \"k\": hunter2\n}", "line 2, column 7"},
		{textedit.JSON, "{\"k\": \"hunter2\\q\"}", "line 1"},
		{textedit.JSON, strings.Repeat("[", 1<<20), "nests"},
		{textedit.JSON, "\xff\xfe{\x00}\x00", "UTF-8"},
		{textedit.JSON, "[]", "top level"},
		{textedit.TOML, "a = 1\nk = hunter2\n", "line 2"},
		{textedit.TOML, "[a]\n[a]\n", "TOML"},
		{textedit.TOML, "a = " + strings.Repeat("[", 1<<20), "TOML"},
		{textedit.YAML, "a: 1\nk: *hunter2\n", "line 2"},
		{textedit.YAML, "a: 1\n---\nb: 2\n", "more than one document"},
		{textedit.YAML, "a: " + strings.Repeat("[", 1<<16), "YAML"},
	} {
		_, err := textedit.Parse(c.format, []byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

// FuzzSplice edits every movable entry of any text that parses. An edit may be
// refused, but one that is made must read back, and be reversible.
func FuzzSplice(f *testing.F) {
	for _, cases := range []map[string]editCase{runCases, swapCases} {
		for _, c := range cases {
			f.Add(c.before, "a \"word\"\\\n\x7f\u2028😀")
		}
	}
	f.Fuzz(func(t *testing.T, text, word string) {
		if !utf8.ValidString(word) {
			t.Skip()
		}
		for _, c := range []Client{Cursor, VSCode, OpenCode, Codex, Hermes} {
			before, err := textedit.Parse(c.Format(), []byte(text))
			if err != nil {
				continue
			}
			servers, _ := Location{Client: c}.Servers(before)
			for i, s := range servers {
				if s.SkipReason == "" && s.URL() == "" {
					fuzzServer(t, before, i, s, word)
				}
			}
		}
	})
}

func fuzzServer(t *testing.T, before *textedit.Document, i int, s *Server, word string) {
	if gone, err := before.Apply([]textedit.Edit{{Path: s.Path}}); err == nil && gone.Root.Get(s.Path...) != nil {
		t.Fatal("a deleted entry is still there")
	}
	after, err := before.Apply(s.Run([]string{"new", word}))
	if err != nil {
		if before.Format == textedit.YAML {
			return // it has layouts, such as `? key`, that are refused on purpose
		}
		t.Fatal(err)
	}
	servers, err := Location{Client: s.Client}.Servers(after)
	if err != nil || len(servers[i].Argv) != 2 || servers[i].Argv[1] != word {
		t.Fatalf("%q does not read back: %v", after.Bytes(), err)
	}
	back, err := after.Apply(s.RunAsIn(before))
	if err != nil || !back.Root.Equal(before.Root) {
		t.Fatalf("%q cannot be reversed: %v", after.Bytes(), err)
	}
}
