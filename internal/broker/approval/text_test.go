package approval

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestArgumentsAreShownAsTheServerReadsThem(t *testing.T) {
	for arguments, want := range map[string]string{
		``:     "It has no arguments.",
		`null`: "It has no arguments.",
		`{ "a" : [ 1.10, 9007199254740993, {"b": null} ] }`: `"a": [1.10,9007199254740993,{"b":null}]`,
		`{"s\u0071l":"\u0044ROP \/ é 漢"}`:                   `"sql": "DROP / é 漢"`,
		`{"a":1,"a":2}`:                                     "\"a\": 1\n\"a\": 2",
		`{"a\n\"b\": 1":"x\n\"c\": 2"}`:                     `"a\n\"b\": 1": "x\n\"c\": 2"`,
		`{"a":"\\u200b"}`:                                   `"a": "\\u200b"`,
		"{\"a\":\"\xff\\ud800\"}":                           "\"a\": \"\ufffd\ufffd\"",
		"{\"a\":\"\x7f\u009b\u00a0\u00ad\u200b\u2028\u202e\u2800\u3164\ufe0f\ufeff\U000e0041\"}": `"a": "\u007f\u009b\u00a0\u00ad\u200b\u2028\u202e\u2800\u3164\ufe0f\ufeff\U000e0041"`,
	} {
		text, cut := Call{Arguments: []byte(arguments)}.describe(formLimit)
		if _, got, _ := strings.Cut(text, "\n\n"); got != want || cut {
			t.Errorf("%s is shown as\n%s\nwant\n%s", arguments, got, want)
		}
	}
}

func TestWhatIsCutIsSaidAndHidesNoShortArgument(t *testing.T) {
	long := strings.Repeat("é", formLimit)
	text, cut := Call{Tool: "\x1b" + long, Arguments: fmt.Appendf(nil, `{"a":%q,"b":%[1]q,"path":"/etc/passwd"}`, long)}.describe(formLimit)
	if !cut || strings.Count(text, "more bytes of this argument are not shown") != 2 || !strings.HasSuffix(text, `"path": "/etc/passwd"`) ||
		len(text) > formLimit+600 || !utf8.ValidString(text) || strings.Contains(text, "\x1b") {
		t.Errorf("cut is %v, with %d bytes:\n%s", cut, len(text), text)
	}

	text, cut = Call{Arguments: []byte("{" + strings.Repeat(`"a":1,`, 199) + `"a":1}`)}.describe(formLimit)
	if !cut || strings.Count(text, `"a": 1`) != 128 || !strings.HasSuffix(text, "72 more arguments are not shown]") {
		t.Errorf("cut is %v:\n%s", cut, text)
	}
}

func TestArgumentsTooManyToSplitAreNotTakenForNone(t *testing.T) {
	call := Call{Arguments: []byte("{" + strings.Repeat(`"a":1,`, 1<<16) + `"path":"/etc/passwd"}`)}
	if text, cut := call.describe(formLimit); !cut || !strings.Contains(text, `{"a":1,`) || !strings.Contains(text, "[CUT: ") {
		t.Errorf("cut is %v:\n%.300s", cut, text)
	}
	if text, cut := call.describe(wholeLimit); cut || !strings.HasSuffix(text, `"path":"/etc/passwd"}`) {
		t.Errorf("cut is %v:\n%.300s", cut, text)
	}
}
