// Package doctor finds what will keep a profile's servers from working, and
// says how to fix it. It starts nothing itself: the caller supplies the tools.
package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/connectlog"
	"sluice/internal/control"
	"sluice/internal/pin"
	"sluice/internal/profile"
	"sluice/internal/tools/tooldoc"
)

// Status sums up an upstream or a profile. The values are those that Irigate prints, so scripts keep working.
type Status string

// The statuses. An upstream without problems is Healthy if it has WSL paths to map, and else NotApplicable.
const (
	NotApplicable Status = "not-applicable"
	Healthy       Status = "healthy"
	Repaired      Status = "repaired"
	RepairNeeded  Status = "repair-needed"
)

// Kind names a sort of finding, for scripts.
type Kind string

// The kinds of finding.
const (
	CommandNotFound   Kind = "command-not-found"
	DirectoryNotFound Kind = "directory-not-found"
	MissingVariable   Kind = "missing-variable"
	StartFailed       Kind = "start-failed"
	Unreachable       Kind = "unreachable"
	LoginNeeded       Kind = "login-needed"
	WithheldByPin     Kind = "withheld-by-pin"
	LockFaulty        Kind = "lock-faulty"
	UnusedPin         Kind = "unused-pin"
	MalformedTool     Kind = "malformed-tool"
	UnmappedPath      Kind = "unmapped-path"
	NameTooLong       Kind = "name-too-long"
	UnknownTool       Kind = "unknown-tool"
	UnknownArgument   Kind = "unknown-argument"
	NotInspected      Kind = "not-inspected"
	ConnectFailed     Kind = "connect-failed"

	// These are about agents' entries.
	BinaryNotFound   Kind = "binary-not-found"
	ProfileNotFound  Kind = "profile-not-found"
	ProfileFaulty    Kind = "profile-faulty"
	UnknownUpstream  Kind = "unknown-upstream"
	WrongArguments   Kind = "wrong-arguments"
	NoHTTP           Kind = "no-http"
	WithheldVariable Kind = "withheld-variable"
	FileUnreadable   Kind = "file-unreadable"
)

// Finding is one problem and its fix.
type Finding struct {
	Kind Kind `json:"kind"`
	// Warning is set if the server works despite the problem.
	Warning bool   `json:"warning"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Entries are those in agents' files that have the problem.
	Entries []EntryName `json:"entries,omitempty"`
	// Failures says which `connect`s have failed for this cause, and when.
	Failures []string `json:"failures,omitempty"`

	upstream string // the key under which an entry's finding belongs, if any
}

// SameAs reports whether two findings say the same, whichever entries they are about.
func (f Finding) SameAs(other Finding) bool {
	return f.Kind == other.Kind && f.Warning == other.Warning && f.Problem == other.Problem && f.Fix == other.Fix
}

func warning(kind Kind, problem, fix string) Finding {
	return Finding{Kind: kind, Warning: true, Problem: problem, Fix: fix}
}

// NeedRepair reports whether any of the findings is more than a warning.
func NeedRepair(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return !f.Warning })
}

// Pointers maps a tool's name to JSON Pointers into its arguments.
type Pointers map[string][]string

// Upstream is the diagnosis of one upstream.
type Upstream struct {
	Name        string    `json:"name"`
	Status      Status    `json:"status"`
	Discovered  Pointers  `json:"discovered"`
	Configured  Pointers  `json:"configured"`
	Recommended Pointers  `json:"recommended"`
	Findings    []Finding `json:"findings"`
	// Unmapped is what Recommended has and Configured lacks.
	Unmapped Pointers `json:"-"`

	tools []tooldoc.Tool // nil if none are known
}

// Report is the diagnosis of a profile, as `doctor --json` prints it.
type Report struct {
	Profile    string      `json:"profile"`
	ConfigPath string      `json:"config_path"`
	Status     Status      `json:"status"`
	Upstreams  []*Upstream `json:"upstreams"`
	Backup     *string     `json:"backup"`
	Notes      []string    `json:"notes,omitempty"`
	// Findings holds those that are about none of the Upstreams.
	Findings []Finding `json:"findings,omitempty"`
}

// findingsOf returns the list of an upstream, or the report's own if it has no such upstream.
func (r *Report) findingsOf(key string) *[]Finding {
	if i := slices.IndexFunc(r.Upstreams, func(d *Upstream) bool { return d.Name == key }); i >= 0 {
		return &r.Upstreams[i].Findings
	}
	return &r.Findings
}

// AddFailedConnects reports what agents have met. Each is only a warning, as its cause may have been
// fixed since. If the report has that cause already, the failure is noted there instead.
func (r *Report) AddFailedConnects(failures []connectlog.Failure, p *profile.Profile) {
	for _, f := range failures {
		// No agent can get through to a server that has been removed or renamed, so its warning would never clear.
		if f.Stage == connectlog.Server && f.Upstream != "" && p.Upstream(f.Upstream) == nil {
			continue
		}
		known := r.explanation(f)
		if known == nil {
			list := r.findingsOf(f.Upstream)
			*list = append(*list, warning(ConnectFailed, f.String(),
				"correct that, in the profile or in the agent's entry; this warning goes once the agent gets through, or after a week"))
			continue
		}
		known.Failures = append(known.Failures, f.Summary())
	}
}

// AddLock reports a lock file that cannot be used, and pins that no upstream has.
func (r *Report) AddLock(lock pin.Lock, p *profile.Profile) {
	if err := lock.Fault(); err != nil {
		faulty := splitAdvice(LockFaulty, err.Error(), "repair or restore the lock file")
		r.Findings = append(r.Findings, faulty)
		// A server that was withheld for it has not failed, so the advice for a failed start would mislead.
		for _, d := range r.Upstreams {
			for i := range d.Findings {
				if f := &d.Findings[i]; strings.Contains(f.Problem, faulty.Problem) {
					f.Kind, f.Problem, f.Fix = LockFaulty, "it is withheld, since the lock file cannot be used", faulty.Fix
				}
			}
		}
	}
	for _, key := range lock.Unused(p) {
		r.Findings = append(r.Findings, warning(UnusedPin, fmt.Sprintf("the lock file pins %q, which is not in the profile", key), "remove the pin with `sluice unpin`"))
	}
}

// splitAdvice makes a finding of a message of the form "problem; fix". One with no fix gets the usual.
func splitAdvice(kind Kind, message, usual string) Finding {
	if cut := strings.LastIndex(message, "; "); cut >= 0 {
		return Finding{Kind: kind, Problem: message[:cut], Fix: message[cut+len("; "):]}
	}
	return Finding{Kind: kind, Problem: message, Fix: usual}
}

// explanation returns the finding that gives a failure's cause, or nil.
func (r *Report) explanation(f connectlog.Failure) *Finding {
	list := *r.findingsOf(f.Upstream)
	for i, known := range list {
		sameEntry := f.Stage == connectlog.Session && slices.ContainsFunc(known.Entries, func(e EntryName) bool { return string(e.Agent) == f.Agent })
		switch {
		case strings.Contains(f.Cause, known.Problem),
			known.Kind == ConnectFailed && strings.HasSuffix(known.Problem, ": "+f.Cause),
			known.Kind == UnknownUpstream && sameEntry && strings.HasSuffix(known.Problem, fmt.Sprintf(" %q", f.Upstream)),
			known.Kind == WrongArguments && sameEntry:
			return &list[i]
		}
	}
	return nil
}

// Conclude sets the statuses, once every finding is in. The report's is the one that most needs attention.
func (r *Report) Conclude() {
	for _, d := range r.Upstreams {
		if NeedRepair(d.Findings) {
			d.Status = RepairNeeded
		}
	}
	r.Status = NotApplicable
	for _, status := range []Status{Healthy, Repaired, RepairNeeded} {
		if slices.ContainsFunc(r.Upstreams, func(d *Upstream) bool { return d.Status == status }) {
			r.Status = status
		}
	}
	if NeedRepair(r.Findings) {
		r.Status = RepairNeeded
	}
}

// Inspector starts a server as a caller would, and lists its tools.
type Inspector func(u *profile.Upstream, caller profile.Context) control.Listing

// Examine diagnoses one upstream. hasWorkspace says whether inspect can supply a workspace.
func Examine(u *profile.Upstream, caller profile.Context, hasWorkspace bool, inspect Inspector) *Upstream {
	d := &Upstream{Name: u.Key, Status: NotApplicable, Configured: u.WSLPathArguments, Recommended: u.WSLPathArguments}
	if u.WSLWindows {
		d.Status = Healthy
	}
	if u.Root != "" && !u.VisibleTo(&caller, "") {
		caller.Dir = u.Root
	}
	unset := unsetVariables(u.References(), caller)
	switch d.Findings = Launchable(u, caller); {
	case u.Remote != nil && len(unset) > 0 && !slices.ContainsFunc(unset, func(name string) bool { return !slices.Contains(u.PassEnv, name) }):
		d.Findings = []Finding{warning(NotInspected, "its tools were not checked, as it takes "+strings.Join(unset, ", ")+" from the agent", "export that here, or check it in the agent")}
	case len(d.Findings) > 0:
	case u.PassArgs:
		d.Findings = []Finding{warning(NotInspected, "its tools were not checked, as some of its arguments come from the agent", "check it in the agent that runs it")}
	case u.Input != nil && !hasWorkspace:
		d.Findings = []Finding{warning(NotInspected, "its tools were not checked, as it needs a workspace", "run `sluice doctor --workspace DIR`")}
	default:
		d.examineTools(u, caller, inspect(u, caller))
	}
	if NeedRepair(d.Findings) {
		d.Status = RepairNeeded
	}
	return d
}

// MarkRepaired records that Unmapped has been written to the profile.
func (d *Upstream) MarkRepaired() {
	d.Findings = slices.DeleteFunc(d.Findings, func(f Finding) bool { return f.Kind == UnmappedPath })
	if !NeedRepair(d.Findings) {
		d.Status = Repaired
	}
}

// Launchable returns what keeps caller from starting the server. It starts nothing.
func Launchable(u *profile.Upstream, caller profile.Context) []Finding {
	var findings []Finding
	// Missing variables get empty values, so that the command can still be looked up.
	var broker profile.Context
	for _, name := range unsetVariables(u.References(), caller) {
		findings = append(findings, Finding{Kind: MissingVariable,
			Problem: fmt.Sprintf("variable %s is not set", name),
			Fix:     fmt.Sprintf("export it, or remove ${%s} from the profile", name)})
		broker.Env = append(broker.Env, name+"=")
	}
	if u.Remote != nil {
		return findings
	}
	broker.Dir = caller.Dir
	secrets := profile.Secrets{}
	for _, name := range u.Secrets() {
		secrets[name] = "" // starting the server shows whether it is set
	}
	launch, err := u.Launch(&caller, broker, secrets, "/")
	if err == nil {
		_, err = launch.Executable()
	}
	if err != nil {
		kind := CommandNotFound
		if errors.Is(err, profile.ErrNoDirectory) {
			kind = DirectoryNotFound
		}
		findings = append(findings, splitAdvice(kind, err.Error(), "run it from a directory that exists"))
	}
	return findings
}

func unsetVariables(names []string, caller profile.Context) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, set := caller.LookupEnv(name)
		return set || name == "*"
	})
}
