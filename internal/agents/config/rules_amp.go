package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/textedit"
)

const ampPermissions = "amp.mcpPermissions"

func (r ruleReader) amp() {
	managed := []string{r.system("/etc/ampcode"), r.system("/Library/Application Support/ampcode")}
	always, sometimes := r.directories(Amp, nil)
	projects := inEach(slices.Concat(always, sometimes), Amp.projectFiles()...)
	for _, path := range slices.Concat(inEach(managed, "managed-settings.json"), r.userFiles(Amp), projects) {
		list := r.settings(textedit.JSON, path).Get(ampPermissions)
		if list.Present() && list.Kind != textedit.Array {
			r.fail(unreadable(path, errors.New(ampPermissions+" is not a list")))
		}
		r.add(func(c Change) Objection {
			switch {
			case (c.From.Name != "" || c.From.URL != "") && ampMayReject(list.Elements(), c.From, true):
				return Objection{Reason: ampPermissions + " in " + path + " may block it"}
			case ampMayReject(list.Elements(), c.To, c.From.Name == ""):
				return Objection{Reason: ampPermissions + " in " + path + " may block Sluice"}
			}
			return Objection{}
		})
	}
}

// ampMayReject follows Amp, where the first rule that matches decides. A rule that cannot be
// judged counts if it rejects, and not if it allows. settled says whether id has all its arguments.
func ampMayReject(rules []*textedit.Value, id Identity, settled bool) bool {
	for _, rule := range rules {
		may, must := true, true
		for _, condition := range rule.Get("matches").Fields() {
			matched, sure := ampMatches(condition, id, settled)
			may, must = may && (matched || !sure), must && matched && sure
		}
		if allows := rule.Get("action").Scalar() == "allow"; allows && must || !allows && may {
			return !allows
		}
	}
	return false
}

func ampMatches(condition *textedit.Member, id Identity, settled bool) (matched, sure bool) {
	var texts []string
	switch name := condition.Name; {
	case name == "url" && id.URL != "":
		texts = []string{id.URL}
	case name == "command" && id.Argv != nil: // Amp's examples match both the program and the whole line.
		texts, settled = []string{id.Argv[0], strings.Join(id.Argv, " ")}, true
	case name == "args" && id.Argv != nil:
		texts = []string{strings.Join(id.Argv[1:], " ")}
	default:
		return false, name == "url" || name == "command" || name == "args"
	}
	pattern := condition.Value.Text
	isRegexp := strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/")
	glob, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	if err != nil || isRegexp || condition.Value.Kind != textedit.String {
		return false, false
	}
	return slices.ContainsFunc(texts, glob.MatchString), pattern == "*" || settled && !Amp.Expands(texts[0])
}
