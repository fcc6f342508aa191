package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/control"
	"sluice/internal/profile"
	"sluice/internal/text/suggest"
	"sluice/internal/tools/tooldoc"
)

func (d *Upstream) examineTools(u *profile.Upstream, caller profile.Context, listing control.Listing) {
	for _, name := range u.Secrets() {
		// The server was never started, so the advice for a failed start would mislead.
		if missing := profile.MissingSecret(name).Error(); strings.HasSuffix(listing.Error, missing) {
			problem, fix, _ := strings.Cut(missing, "; ")
			d.Findings = append(d.Findings, Finding{Kind: MissingVariable, Problem: problem, Fix: fix})
			return
		}
	}
	if listing.Error != "" && u.Remote != nil {
		d.Findings = append(d.Findings, remoteFailure(u, listing))
		return
	}
	if listing.Error != "" {
		fix := "correct its `command`, `args` or `env` in the profile"
		if names := unsetVariables(u.Passed(), caller); len(names) > 0 {
			fix = "if it needs " + strings.Join(names, " or ") + ", which this shell lacks, export that; or " + fix
		}
		d.Findings = append(d.Findings, Finding{Kind: StartFailed, Problem: listing.Error, Fix: fix})
		return
	}
	for _, problem := range listing.Problems {
		d.Findings = append(d.Findings, Finding{Kind: MalformedTool, Problem: problem, Fix: "update the server, or report this to its authors"})
	}
	for _, withheld := range listing.Withheld {
		d.Findings = append(d.Findings, splitAdvice(WithheldByPin, withheld, "read `sluice diff "+u.Key+"`"))
	}
	var tools []tooldoc.Tool
	var names []string
	for _, definition := range listing.Tools {
		// A definition without a name is already reported in listing.Problems.
		if t := tooldoc.Parse(definition); t.Name != "" {
			tools, names = append(tools, t), append(names, t.Name)
		}
	}
	if d.tools = tools; u.WSLWindows {
		d.examinePaths(tools)
	}
	d.Findings = slices.Concat(d.Findings, unknownTools(u, names), longNames(u, names))
}

func remoteFailure(u *profile.Upstream, listing control.Listing) Finding {
	if listing.NeedsLogin {
		return splitAdvice(LoginNeeded, listing.Error, "run `sluice login "+u.Key+"`")
	}
	return Finding{Kind: Unreachable, Problem: listing.Error, Fix: "check that the server is up, and its `url` and `headers` in the profile"}
}

func (d *Upstream) examinePaths(tools []tooldoc.Tool) {
	d.Discovered, d.Recommended, d.Unmapped = Pointers{}, Pointers{}, Pointers{}
	maps.Copy(d.Recommended, d.Configured)
	for _, t := range tools {
		name, fields := t.Name, pathFields(t)
		if len(fields) == 0 || name == "*" { // in the profile, "*" would mean every tool
			continue
		}
		d.Discovered[name] = fields
		unmapped := slices.DeleteFunc(slices.Clone(fields), func(pointer string) bool {
			return slices.Contains(d.Recommended[name], pointer) || slices.Contains(d.Configured["*"], pointer)
		})
		if len(unmapped) == 0 {
			continue
		}
		d.Recommended[name] = slices.Concat(d.Recommended[name], unmapped)
		d.Unmapped[name] = append(d.Unmapped[name], unmapped...)
		d.Findings = append(d.Findings, Finding{Kind: UnmappedPath,
			Problem: fmt.Sprintf("tool %s takes a path at %s, which is not converted for Windows", tooldoc.Label(name), firstFew(unmapped)),
			Fix:     "run `sluice doctor --apply` to add it to `wsl_path_arguments`"})
	}
}

// pathFields returns the JSON Pointers of the string arguments whose names say that they hold a path.
func pathFields(t tooldoc.Tool) []string {
	return slices.DeleteFunc(t.StringFields(), func(pointer string) bool {
		return !slices.ContainsFunc([]string{"filepath", "directorypath", "dirpath", "outputpath", "outputdir"},
			func(suffix string) bool { return strings.HasSuffix(strings.ToLower(pointer), suffix) })
	})
}

// unknownTools finds misspelt tool names in the profile. A typo in deny_tools leaves the real tool allowed.
func unknownTools(u *profile.Upstream, names []string) []Finding {
	var findings []Finding
	check := func(field string, written []string) {
		for _, name := range written {
			if slices.Contains(names, name) {
				continue
			}
			fix := "remove it, or take a name from `sluice list " + u.Key + "`"
			if near := suggest.Nearest(name, names); near != "" {
				fix = "write " + tooldoc.Label(near) + " if that was meant"
			}
			findings = append(findings, warning(UnknownTool, fmt.Sprintf("`%s` names %s, which the server does not list", field, tooldoc.Label(name)), fix))
		}
	}
	check("allow_tools", u.Policy.Allow)
	check("deny_tools", u.Policy.Deny)
	check("read_only_except", u.Policy.ReadOnlyExcept)
	check("wsl_path_arguments", slices.DeleteFunc(slices.Sorted(maps.Keys(u.WSLPathArguments)), func(name string) bool { return name == "*" }))
	return findings
}

// firstFew formats the first few names and counts the rest.
func firstFew(names []string) string {
	const most = 5
	var labels []string
	for _, name := range names[:min(len(names), most)] {
		labels = append(labels, tooldoc.Label(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(labels, ", "), len(names)-most)
	}
	return strings.Join(labels, ", ")
}
