package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"sluice/internal/audit"
	"sluice/internal/audit/summary"
	"sluice/internal/text/termtext"
)

func recordHeader() []string {
	return []string{"TIME", "AGENT", "OPERATION", "TOOL", "DURATION", "OUTCOME"}
}

func recordRow(e audit.Entry) []string {
	outcome := e.Outcome
	var details []string
	if e.ErrorClass != "" && !strings.HasPrefix(outcome, e.ErrorClass) {
		details = append(details, e.ErrorClass)
	}
	if e.Rule > 0 {
		details = append(details, "rule "+strconv.Itoa(e.Rule))
	}
	if e.Approval != "" {
		details = append(details, e.Approval)
	}
	if details != nil {
		outcome += " (" + strings.Join(details, ", ") + ")"
	}
	return []string{localTime(e.Timestamp), e.Agent, e.Operation, auditedTool(e.Upstream, e.Tool), milliseconds(&e.DurationMS), outcome}
}

func lineRow(line []byte) []string {
	e, _ := audit.Parse(line) // a damaged record shows what could be read of it
	return recordRow(e)
}

func printRecords(cmd *cobra.Command, records [][]byte) error {
	if len(records) == 0 {
		notef(cmd, "No audit record matches.")
		return nil
	}
	rows := [][]string{recordHeader()}
	for _, line := range records {
		rows = append(rows, lineRow(line))
	}
	return printText(cmd, table(rows))
}

// followedRecords returns a printer of rows. Later rows are not known yet, so a column widens when one needs it.
func followedRecords(cmd *cobra.Command) func(line []byte) error {
	widths := []int{len(time.DateTime), 11, 9, 24, 8, 0}
	pending := [][]string{recordHeader()}
	return func(line []byte) error {
		rows := append(pending, lineRow(line))
		pending = nil
		for _, row := range rows {
			for i, cell := range row {
				row[i] = cmp.Or(termtext.Line(cell), "-")
				widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
			}
		}
		var lines []string
		for _, row := range rows {
			for i, cell := range row[:len(row)-1] {
				row[i] = fmt.Sprintf("%-*s", widths[i], cell)
			}
			lines = append(lines, strings.Join(row, "  "))
		}
		return printLines(cmd, lines)
	}
}

func printSummary(cmd *cobra.Command, dir string, filter audit.Filter) error {
	// A description of a tool would otherwise count as a very quick call of it.
	filter.Operation = cmp.Or(filter.Operation, string(audit.OpCall))
	var builder summary.Builder
	if err := audit.Scan(dir, filter, builder.Add); err != nil {
		return err
	}
	s := builder.Summary()
	if wantsJSON(cmd) {
		return printJSON(cmd, s)
	}
	if s.Total.Calls == 0 {
		notef(cmd, "No audit record matches.")
		return nil
	}
	agent := func(g summary.Group) []string { return []string{g.Agent} }
	tool := func(g summary.Group) []string { return []string{auditedTool(g.Upstream, g.Tool)} }
	both := func(g summary.Group) []string { return append(agent(g), tool(g)...) }
	parts := []string{
		table([][]string{
			slices.Concat([]string{"FROM", "TO"}, figuresHeader()),
			slices.Concat([]string{localTime(s.First), localTime(s.Last)}, figuresRow(s.Total)),
		}),
		groupTable(s.Agents, agent, "AGENT"),
		groupTable(s.Tools, tool, "TOOL"),
	}
	if len(s.Agents) > 1 {
		parts = append(parts, groupTable(s.AgentTools, both, "AGENT", "TOOL"))
	}
	if len(s.Slowest) > 0 {
		rows := [][]string{recordHeader()}
		for _, e := range s.Slowest {
			rows = append(rows, recordRow(e))
		}
		parts = append(parts, "Slowest calls:\n"+table(rows))
	}
	return printLines(cmd, parts)
}

func groupTable(groups []summary.Row, names func(summary.Group) []string, titles ...string) string {
	rows := [][]string{slices.Concat(titles, figuresHeader())}
	for _, g := range groups {
		row := slices.Concat(names(g.Group), figuresRow(g.Figures))
		if g.Others {
			row[0] = "(others)"
		}
		rows = append(rows, row)
	}
	return table(rows)
}

func figuresHeader() []string { return []string{"CALLS", "FAILURES", "REFUSALS", "P50", "P95"} }

func figuresRow(f summary.Figures) []string {
	return []string{strconv.Itoa(f.Calls), strconv.Itoa(f.Failures), strconv.Itoa(f.Refusals), milliseconds(f.P50), milliseconds(f.P95)}
}

func auditedTool(upstream, tool string) string {
	if upstream == "" || tool == "" {
		return upstream + tool
	}
	return upstream + "__" + tool
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func milliseconds(ms *float64) string {
	switch {
	case ms == nil:
		return ""
	case *ms < 10:
		return fmt.Sprintf("%.2fms", *ms)
	case *ms < 1000:
		return fmt.Sprintf("%.0fms", *ms)
	}
	return fmt.Sprintf("%.1fs", *ms/1000)
}
