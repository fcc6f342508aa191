package audit

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"
)

// Records are only nearly in order of time: several processes write them, and clocks get corrected. Reading
// a file backward therefore ends only after oldRun records in a row that are more than disorder too old.
const (
	disorder = time.Minute
	oldRun   = 1000
)

// Filter selects records. A field that is empty selects all.
type Filter struct {
	Upstream, Tool, Agent, Outcome, Operation, Transport string
	// Since is the first instant that is selected, and Until the first that no longer is.
	Since, Until time.Time
}

// Subject holds the fields of a record that a Filter looks at.
type Subject struct {
	Timestamp time.Time `json:"timestamp"`
	Upstream  string    `json:"upstream"`
	Tool      string    `json:"tool"`
	Agent     string    `json:"agent"`
	Outcome   string    `json:"outcome"`
	Operation string    `json:"operation"`
	Transport string    `json:"transport"`
}

// Entry is a record as it is read back.
type Entry struct {
	Subject
	DurationMS float64 `json:"duration_ms"`
	ErrorClass string  `json:"error_class"`
	Rule       int     `json:"rule,omitzero"`
	Approval   string  `json:"approval,omitzero"`
}

// Parse reads a line that Tail or Follow has given.
func Parse(line []byte) (e Entry, err error) {
	err = json.Unmarshal(line, &e)
	return e, err
}

// pick returns the record on a line if the filter selects it, and else nil.
func (f Filter) pick(line []byte) []byte {
	if f.rulesOut(line) {
		return nil
	}
	var s Subject
	if line = lastRecord(line); json.Unmarshal(line, &s) == nil && f.selects(&s) {
		return bytes.Clone(line)
	}
	return nil
}

// lastRecord drops the half of a record that another process may have left in front of a whole one.
func lastRecord(line []byte) []byte { return line[max(0, bytes.LastIndex(line, []byte(lineStart))):] }

func (f Filter) selects(s *Subject) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return !s.Timestamp.Before(f.Since) && (f.Until.IsZero() || s.Timestamp.Before(f.Until)) &&
		is(f.Upstream, s.Upstream) && is(f.Tool, s.Tool) && is(f.Agent, s.Agent) &&
		is(f.Outcome, s.Outcome) && is(f.Operation, s.Operation) && is(f.Transport, s.Transport)
}

// rulesOut rejects most lines without parsing them. A line with no escapes holds its values literally.
func (f Filter) rulesOut(line []byte) bool {
	for _, want := range [...]string{f.Upstream, f.Tool, f.Agent, f.Outcome, f.Operation, f.Transport} {
		if !bytes.Contains(line, []byte(want)) {
			return bytes.IndexByte(line, '\\') < 0
		}
	}
	return false
}

// longBefore reports whether a time is too far before Since for disorder to explain it.
func (f Filter) longBefore(t time.Time) bool {
	return !f.Since.IsZero() && t.Add(disorder).Before(f.Since)
}

// timeOf returns the time of the last record on a line.
func timeOf(line []byte) (t time.Time, ok bool) {
	for {
		_, rest, found := bytes.Cut(line, []byte(`"timestamp":"`))
		if !found {
			return t, ok
		}
		stamp, _, _ := bytes.Cut(rest, []byte(`"`))
		line, ok = rest, t.UnmarshalText(stamp) == nil
	}
}
