package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// column is one measure of one case.
type column struct {
	title   string
	in      string
	measure measure
}

// section is the text between one pair of the page's markers.
type section struct{ name, text string }

// sections returns the sections in the order for a terminal. One that was not measured has no text.
func (r *results) sections() []section {
	return []section{
		{"calls", r.latencyTable(func(load string) string { return load })},
		{"throughput", r.subjectTable("", measuresOf(caseThroughput, callsPerSecond, serverProcesses))},
		{"rules", r.subjectTable(caseRules, measuresOf(caseRules, p50, p99))},
		{"remote", joinTables(
			r.subjectTable(caseRemoteCall, measuresOf(caseRemoteCall, p50, p99)),
			r.subjectTable(caseRemoteFleet, measuresOf(caseRemoteFleet, timeToTools, processesInUse, memoryInUse)))},
		{"cli", r.latencyTable(cliCase)},
		{"fleets", r.fleetTables()},
		{"working", r.workingTables()},
		{"growth", r.growthTable()},
		{"load", r.loadTables()},
		{"setting", settingText(r)},
		{"targets", r.targetTable()},
	}
}

func measuresOf(in string, measures ...measure) []column {
	columns := make([]column, len(measures))
	for i, m := range measures {
		columns[i] = column{m.Name, in, m}
	}
	return columns
}

func casesOf(columns []column) []string {
	cases := make([]string, len(columns))
	for i, c := range columns {
		cases[i] = c.in
	}
	return cases
}

// subjectTable has a row for each subject, and below it why any peer failed.
func (r *results) subjectTable(corner string, columns []column) string {
	subjects := r.subjects(casesOf(columns)...)
	if len(subjects) == 0 {
		return ""
	}
	rows := [][]string{{corner}}
	for _, c := range columns {
		rows[0] = append(rows[0], c.title)
	}
	for _, s := range subjects {
		row := []string{s.Name}
		for _, c := range columns {
			row = append(row, r.cell(c, s))
		}
		rows = append(rows, row)
	}
	text := table(rows)
	for _, f := range r.Failures {
		for _, c := range columns {
			if c.in == f.Case {
				text += fmt.Sprintf("\n%s failed (%s): `%s`\n", f.Subject.Name, f.Case, strings.ReplaceAll(f.Reason, "`", "'"))
				break
			}
		}
	}
	return text
}

// fewestForP99 is the fewest calls for which a 99th percentile means anything.
const fewestForP99 = 100

func (r *results) cell(c column, s subject) string {
	f := r.find(c.in, s.Name, c.measure)
	switch {
	case r.failed(c.in, s):
		return "failed"
	case f == nil, c.measure == p99 && r.find(c.in, s.Name, callsTimed).Median < fewestForP99:
		return "–"
	}
	return f.String()
}

func (r *results) latencyTable(caseOf func(load string) string) string {
	var columns []column
	for _, load := range []string{loadSmall, loadResult, loadArgument} {
		columns = append(columns, column{load + ", p50", caseOf(load), p50}, column{"p99", caseOf(load), p99})
	}
	return r.subjectTable("", columns)
}

func (r *results) fleetTables() string {
	var tables []string
	for _, agents := range slices.Backward(fleetSizes) {
		columns := measuresOf(fleetCase(agents), timeToTools, processesListed, memoryListed, timeToResult, processesInUse, memoryInUse)
		if text := r.subjectTable(fleetCase(agents), columns); text != "" {
			tables = append(tables, text)
		}
	}
	return strings.Join(tables, "\n")
}

func (r *results) workingTables() string {
	var columns []column
	for _, agents := range workingSizes {
		columns = append(columns, measuresOf(caseWorking, workingProcesses(agents), workingMemory(agents))...)
	}
	return joinTables(r.subjectTable(caseWorking, columns), r.subjectTable("A first call", measuresOf(caseFirstCall, timeToResult)))
}

// joinTables leaves out those that were not measured.
func joinTables(tables ...string) string {
	return strings.Join(slices.DeleteFunc(tables, func(text string) bool { return text == "" }), "\n")
}

func (r *results) growthTable() string {
	rows := [][]string{{"", "Time, usual", "Time, ten times", "Memory added, usual", "Memory added, ten times"}}
	for _, d := range dimensions() {
		row := []string{d.title()}
		for _, c := range measuresOf(d.title(), jobTime, ownMemory) {
			for _, s := range r.subjects(d.title()) {
				row = append(row, r.cell(c, s))
			}
		}
		if len(row) == 1 {
			return ""
		}
		rows = append(rows, row)
	}
	return table(rows)
}

func (r *results) loadTables() string {
	var runs []column
	for run := range throughputRuns {
		runs = append(runs, column{fmt.Sprint("Run ", run+1), throughputRun(run), callsPerSecond})
	}
	return joinTables(
		r.subjectTable("Small calls", measuresOf(caseBystander, p50, p99, jobsPerSecond, daemonCores, clientCores, serverCores)),
		r.subjectTable(caseBase64, measuresOf(caseBase64, p50, p99)),
		r.subjectTable("Calls a second, 20 clients", runs),
		r.subjectTable(caseSearch, measuresOf(caseSearch, daemonCPU)),
		r.subjectTable(caseMigrate, measuresOf(caseMigrate, migrateCPU, undoCPU)),
	)
}

func (r *results) targetTable() string {
	rows := [][]string{{"Measure", "Target", "Sluice", "Result", "Best peer"}}
	for _, v := range r.Verdicts {
		result := "**miss**"
		if v.Pass {
			result = "pass"
		} else if v.Noisy {
			result = "**too noisy**"
		}
		rows = append(rows, []string{v.Name, v.Target, v.Shown, result, cmp.Or(v.BestPeer, "–")})
	}
	return table(rows)
}
