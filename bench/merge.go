package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
)

// partOf returns the part that measures a case.
func partOf(name string) string {
	cases := map[string][]string{
		partCalls:   {caseThroughput, caseRules},
		partRemote:  {caseRemoteCall, caseRemoteFleet},
		partLoad:    {caseBystander, caseBase64, caseSearch, caseMigrate},
		partWorking: {caseWorking, caseFirstCall},
	}
	for _, load := range []string{loadSmall, loadResult, loadArgument} {
		cases[partCalls], cases[partCLI] = append(cases[partCalls], load), append(cases[partCLI], cliCase(load))
	}
	for _, agents := range fleetSizes {
		cases[partFleets] = append(cases[partFleets], fleetCase(agents))
	}
	for _, d := range dimensions() {
		cases[partGrowth] = append(cases[partGrowth], d.title())
	}
	for run := range throughputRuns {
		cases[partLoad] = append(cases[partLoad], throughputRun(run))
	}
	for part, names := range cases {
		if slices.Contains(names, name) {
			return part
		}
	}
	return ""
}

// parts returns the parts that have figures.
func (r *results) parts() (parts []string) {
	for _, f := range r.Figures {
		if part := partOf(f.Case); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return parts
}

// readEarlier returns the results that out already has, which may be none.
func readEarlier(out string) (*results, error) {
	r, err := readResults(filepath.Join(out, assetsDir, resultsName))
	if errors.Is(err, fs.ErrNotExist) {
		return &results{}, nil
	}
	return r, err
}

// merge adds the parts of old that this run did not measure, each with the setting of its own run.
// A part is replaced whole, so that no ratio mixes two runs.
func (r *results) merge(old *results) {
	measured := r.parts()
	replaced := func(part string) bool { return slices.Contains(measured, part) }
	if len(old.Setting.Parts) == 0 {
		old.Setting.Parts = old.parts() // it was never merged, so one run measured them all
	}
	r.Setting.Parts = measured
	for _, s := range append(old.Earlier, old.Setting) {
		kept := slices.DeleteFunc(slices.Clone(s.Parts), replaced)
		s.Superseded = s.Superseded || len(kept) < len(s.Parts)
		if s.Parts = kept; len(kept) > 0 {
			r.Earlier = append(r.Earlier, s)
		}
	}
	r.Figures = append(slices.DeleteFunc(old.Figures, func(f *figure) bool { return replaced(partOf(f.Case)) }), r.Figures...)
	r.Failures = append(slices.DeleteFunc(old.Failures, func(f failure) bool { return replaced(partOf(f.Case)) }), r.Failures...)
}
