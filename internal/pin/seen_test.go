package pin

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/internal/profile"
)

// observer records what one upstream lists.
type observer struct {
	Store
	prof *profile.Profile
}

func newObserver(t *testing.T) observer {
	return observer{Store{Dir: t.TempDir() + "/seen"}, testProfile(t)}
}

// see records tools, each written as a name and a digit that stands for its description. The place is "CLIENT DIRECTORY VERSION".
func (o observer) see(source Source, place, tools string) {
	var definitions []string
	for tool := range strings.FieldsSeq(tools) {
		definitions = append(definitions, fmt.Sprintf(`{"name":%q,"description":%q}`, tool[:len(tool)-1], tool[len(tool)-1:]))
	}
	words := strings.Fields(place)
	s := Observation{Source: source, Client: Client{Name: words[0]}, Package: Package{"p", words[2]}, Hello: hello(`{}`), Tools: list(definitions...)}
	copy(s.Identity[:], words[1])
	o.Record(o.prof, o.prof.Upstreams[0], s)
}

func (o observer) load() *Seen { return o.Load(o.prof, o.prof.Upstreams[0]) }

func short(s Surface) string {
	var tools []string
	for _, d := range s.With(Surface{}).Tools {
		tools = append(tools, d.toolName()+string(d.text[len(`{"description":"`)]))
	}
	return strings.Join(tools, " ")
}

func (o observer) expect(t *testing.T, found, lastChange string) {
	t.Helper()
	r, last := o.load().Review(nil, false), ""
	if r.Last != nil {
		last = short(r.Last.Before.Surface) + " > " + short(r.Last.After.Surface)
	}
	if got := short(r.Found.Surface); got != found || last != lastChange {
		t.Errorf("found %q with the last change %q, want %q with %q", got, last, found, lastChange)
	}
}

func TestVariantsAddUpAndAChangeReplacesWhatItLost(t *testing.T) {
	o := newObserver(t)
	o.see(FromStart, "shell here 1", "a1 b1")
	o.see(FromStart, "agent here 1", "a1 b1 c1")
	o.see(FromStart, "shell there 1", "a1 b1 d1")
	o.expect(t, "a1 b1 c1 d1", "")

	o.see(FromStart, "shell here 1", "a2 b1")
	o.see(FromCatalog, "agent here 1", "a1 b1 c1") // a stale list
	o.expect(t, "a2 b1 c1 d1", "a1 b1 > a2 b1")

	// A context that does still have the old form brings it back.
	o.see(FromStart, "shell there 1", "a1 b1 d1")
	o.expect(t, "a1 a2 b1 c1 d1", "a1 b1 > a2 b1")
}

func TestUpgradeIsNoticedFromANewContext(t *testing.T) {
	o := newObserver(t)
	o.see(FromStart, "agent here 1", "a1 b1")
	o.see(FromStart, "shell there 2", "a2 b1")
	o.expect(t, "a2 b1", "a1 b1 > a2 b1")

	// A context that is late to an upgrade does not hide the next.
	o.see(FromStart, "shell there 3", "a3 b1")
	o.see(FromStart, "agent here 3", "a3 b1")
	o.expect(t, "a3 b1", "a2 b1 > a3 b1")

	o.see(FromRunning, "agent here 3", "a3 b1 c1")
	o.expect(t, "a3 b1 c1", "a2 b1 > a3 b1")

	o.see(FromStart, "shell there 4", "other1")
	o.expect(t, "other1", "a3 b1 > other1")
}

func TestWhatIsSeenIsBounded(t *testing.T) {
	o := newObserver(t)
	o.see(FromStart, "agent here 1", "a1")
	for i := range mostVariants + 5 {
		o.see(FromStart, fmt.Sprint("shell d", i, " 1"), "b1")
		o.see(FromRunning, "shell d0 1", fmt.Sprint("b1 c", i, "1"))
	}
	if s := o.load(); len(s.Variants) > mostVariants || !strings.HasPrefix(short(s.Review(nil, false).Found.Surface), "a1 b1 ") {
		t.Errorf("%d variants are kept, with %s", len(s.Variants), short(s.Review(nil, false).Found.Surface))
	}
}

func TestDamagedRecordCountsAsNone(t *testing.T) {
	o := newObserver(t)
	o.see(FromStart, "shell here 1", "a1")
	for _, text := range []string{"{", `{"version":1,"variants":[null],"definitions":{}}`, `{"version":1,"after":{},"definitions":{}}`} {
		if err := os.WriteFile(o.path("a"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		o.see(FromStart, "shell here 1", "b1")
		o.expect(t, "b1", "")
	}
}

func TestDiffShowsEachChangeOfAText(t *testing.T) {
	snapshot := func(description string) Snapshot {
		return Snapshot{Surface: surfaceOf(hello(`{}`), list(`{"name":"a\u001b","description":"`+description+`"}`), nil)}
	}
	got := Diff(snapshot(`one\ntwo\\n\nthree`), snapshot(`one\nt\u200bwo\\n`+"\xff"+`\nthree`), nil)
	if len(got) != 1 || got[0].Title() != `tool "a\x1b" changed` || !strings.Contains(strings.Join(got[0].Lines, "\n"), `t\u200bwo\\n\xff\n`) {
		t.Errorf("got %q", got)
	}
	got = Diff(snapshot(`one\ntwo\\n\nthree`), snapshot(`one\nTWO\\n\nthree`), nil)
	if want := "   \"description\": \"one\\n\n-    two\\\\n\\n\n+    TWO\\\\n\\n\n     three\","; !strings.Contains(strings.Join(got[0].Lines, "\n"), want) {
		t.Errorf("got %q", got)
	}
}

func TestDiffLines(t *testing.T) {
	got := diffLines(strings.Fields("a b c d e f g h i j k l m n"), strings.Fields("A A b c e f g h i j k l m n o"))
	if want := "@@ -1,7 +1,7 @@|-a|+A|+A| b| c|-d| e| f| g|@@ -12,3 +12,4 @@| l| m| n|+o"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}
