package platform

import (
	"slices"
	"testing"
)

func TestBrowserReadsTheVariableAsOtherProgramsDo(t *testing.T) {
	const link = `https://auth.example/?a='b c'&d=%s`
	for value, want := range map[string][]string{
		"true":                              {link},
		"absent::true --new":                {"--new", link},
		`true "%s" --profile`:               {link, "--profile"},
		"true --open=%s:false":              {"--open=" + link},
		`'true' --dir="My Work" --url='%s'`: {"--dir=My Work", "--url=" + link},
	} {
		t.Setenv("BROWSER", value)
		if cmd, err := Browser(link); err != nil || !slices.Equal(cmd.Args[1:], want) {
			t.Errorf("%q gives %q (%v)", value, cmd, err)
		}
	}
}
