package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/text/termtext"
)

const (
	maxName = 200
	// minShown is how much of each value is shown, however many there are.
	minShown = 64
)

// describe returns the call as plain text, with a line for each argument and about limit bytes of them in all.
// Only the longest values are cut, so that one cannot push the others out of sight.
func (c Call) describe(limit int) (text string, cut bool) {
	var b strings.Builder
	fmt.Fprintf(&b, "agent %s wants to call %s of %s, and %s asks for approval.\n", c.Agent, name(c.Tool), c.Upstream, c.rule())
	lines, left := argumentLines(c.Arguments, limit/minShown)
	if len(lines) == 0 {
		return b.String() + "\nIt has no arguments.", false
	}
	each := fairShare(lines, limit)
	for _, line := range lines {
		shown := prefix(line, each)
		if b.WriteString("\n" + termtext.Visible(shown)); len(shown) < len(line) {
			cut = true
			fmt.Fprintf(&b, "\n[CUT: %d more bytes of this argument are not shown]", len(line)-len(shown))
		}
	}
	if left > 0 {
		cut = true
		fmt.Fprintf(&b, "\n[CUT: %d more arguments are not shown]", left)
	}
	return b.String(), cut
}

// argumentLines returns a line for each of the first arguments, and how many are left.
func argumentLines(arguments []byte, most int) (lines []string, left int) {
	object := jsonrpc.Split(arguments)
	if object.Raw == nil && !jsonrpc.Absent(arguments) { // it has too many members to be split
		return []string{"All arguments: " + decoded(arguments)}, 0
	}
	for _, member := range object.Members[:min(len(object.Members), most)] {
		lines = append(lines, string(jsonrpc.Quote(string(member.Name)))+": "+decoded(member.Value))
	}
	return lines, len(object.Members) - len(lines)
}

// decoded returns JSON on one line, and without the escapes that would disguise ordinary letters.
func decoded(value []byte) string {
	text, err := jsontext.AppendFormat(nil, value, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(false))
	if err != nil {
		return string(value)
	}
	return string(text)
}

// fairShare returns the length to which lines must be cut to fit in limit.
func fairShare(lines []string, limit int) int {
	for i, line := range slices.SortedFunc(slices.Values(lines), func(a, b string) int { return cmp.Compare(len(a), len(b)) }) {
		if share := limit / (len(lines) - i); len(line) > share {
			return share
		}
		limit -= len(line)
	}
	return wholeLimit
}

// prefix returns at most n bytes of text, in whole characters.
func prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

func shorten(tool string) string {
	if len(tool) > maxName {
		return prefix(tool, maxName) + "…"
	}
	return tool
}

// name quotes a tool's name, which comes from a client.
func name(tool string) string { return termtext.Visible(string(jsonrpc.Quote(shorten(tool)))) }
