package pin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/text/termtext"
)

// Difference is one thing in which two snapshots differ.
type Difference struct {
	// Subject is "package", "instructions" or "tool".
	Subject string `json:"subject"`
	Name    string `json:"name,omitzero"` // of the tool
	// Change is "added", "removed" or "changed".
	Change string `json:"change"`
	// Origin says where the new form comes from, if the command line is not shown it.
	Origin string `json:"origin,omitzero"`
	// Lines is a unified diff, with invisible characters made visible.
	Lines []string `json:"lines"`
}

// Title says what differs and how, in one line.
func (d Difference) Title() string {
	title := d.Subject
	if d.Subject == "tool" {
		title += fmt.Sprintf(" %+q", d.Name)
	}
	if title += " " + d.Change; d.Origin != "" {
		title += " (" + termtext.Visible(d.Origin) + ")"
	}
	return title
}

// Diff compares two snapshots. Origins is that of the Review which found after, or nil.
func Diff(before, after Snapshot, origins map[string]string) []Difference {
	var all []Difference
	if before.Package != after.Package {
		lines := []string{"-" + termtext.Visible(before.Package.String()), "+" + termtext.Visible(after.Package.String())}
		all = append(all, Difference{Subject: "package", Change: "changed", Lines: lines})
	}
	all = append(all, diffForms(Difference{Subject: "instructions"}, before.Instructions, after.Instructions, origins)...)
	was, is, both := before.byName(), after.byName(), before.With(after.Surface).byName()
	for _, name := range slices.Sorted(maps.Keys(both)) {
		all = append(all, diffForms(Difference{Subject: "tool", Name: name}, was[name], is[name], origins)...)
	}
	return all
}

// diffForms compares the forms that one tool, or the instructions, had with those that it has.
// Each new form is shown against the old one that is nearest to it.
func diffForms(subject Difference, was, is []Definition, origins map[string]string) (all []Difference) {
	among := func(forms []Definition) func(Definition) bool {
		return func(d Definition) bool {
			return slices.ContainsFunc(forms, func(other Definition) bool { return other.sum() == d.sum() })
		}
	}
	gone := slices.DeleteFunc(slices.Clone(was), among(is))
	for _, form := range slices.DeleteFunc(slices.Clone(is), among(was)) {
		d, nearest := subject, -1
		d.Change, d.Origin, d.Lines = "added", origins[form.id()], diffLines(nil, form.readable())
		for i, old := range was {
			if lines := diffLines(old.readable(), form.readable()); nearest < 0 || len(lines) < len(d.Lines) {
				d.Change, d.Lines, nearest = "changed", lines, i
			}
		}
		if all = append(all, d); nearest >= 0 {
			gone = slices.DeleteFunc(gone, among(was[nearest:nearest+1]))
		}
	}
	for _, form := range gone {
		d := subject
		d.Change, d.Lines = "removed", diffLines(form.readable(), nil)
		all = append(all, d)
	}
	return all
}

// diffLines lays out the hunks itself, since the library's package for that compiles a pattern at every command's start.
func diffLines(before, after []string) (lines []string) {
	const context = 3
	add := func(mark string, texts []string) {
		for _, text := range texts {
			lines = append(lines, mark+text)
		}
	}
	for edits := lcs.DiffLines(before, after); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*context {
			n++
		}
		first, last := edits[0], edits[n-1]
		lead, trail := min(context, first.Start), min(context, len(before)-last.End)
		at := first.Start - lead
		if len(before) > 0 && len(after) > 0 { // otherwise the one hunk is the whole text
			lines = append(lines, fmt.Sprintf("@@ -%d,%d +%d,%d @@", at+1, last.End+trail-at, first.ReplStart-lead+1, last.ReplEnd+trail-first.ReplStart+lead))
		}
		for _, e := range edits[:n] {
			add(" ", before[at:e.Start])
			add("-", before[e.Start:e.End])
			add("+", after[e.ReplStart:e.ReplEnd])
			at = e.End
		}
		add(" ", before[at:at+trail])
		edits = edits[n:]
	}
	return lines
}

// readable lays a definition out in lines. A text is also broken after each \n in it, so that a diff shows which line of it changed.
func (d Definition) readable() []string {
	value := jsontext.Value(slices.Clone(d.text))
	if isPlain(value) {
		_ = value.Indent(jsontext.WithIndent("  ")) // it is valid
	}
	var text strings.Builder
	for line := range strings.SplitSeq(string(value), "\n") {
		indent := line[:len(line)-len(strings.TrimLeft(line, " "))]
		// An escaped backslash is passed over, since an n may follow it.
		_, _ = strings.NewReplacer(`\\`, `\\`, `\n`, `\n`+"\n  "+indent).WriteString(&text, termtext.Visible(line)+"\n")
	}
	if len(d.masked) > 0 {
		fmt.Fprintf(&text, "masked: %+q\n", d.masked)
	}
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}
