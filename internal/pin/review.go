package pin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice/internal/text/termtext"
	"sluice/internal/tools/tooldoc"
)

// Review is what `pin` and `diff` learn of an upstream.
type Review struct {
	// Found is what the server lists: all that a new pin would allow.
	Found Snapshot `json:"found"`
	// Origins says, by id, where a definition comes from if the command line is not shown it.
	Origins map[string]string `json:"origins,omitempty"`
	// Last is the server's last change, or nil.
	Last *Change `json:"last,omitzero"`
	// Notes are for the user, such as why no version is held.
	Notes []string `json:"notes,omitempty"`
}

// Change is a difference between two lists of a server, and when it was noticed.
type Change struct {
	Before Snapshot  `json:"before"`
	After  Snapshot  `json:"after"`
	Time   time.Time `json:"time"`
}

// Review gathers observations that have just been made, of which the first is the command line's.
// Unless onlyThose is set, it adds all that has been seen and still counts.
func (s *Seen) Review(observations []Observation, onlyThose bool) *Review {
	r := &Review{Origins: map[string]string{}}
	origins := map[string][]string{}
	add := func(surface Surface, client Client, later bool) {
		origin := "listed to " + cmp.Or(client.Name, "Sluice")
		if later {
			origin += " after a change while it ran"
		}
		for _, d := range slices.Concat(surface.Instructions, surface.Tools) {
			origins[d.id()] = append(origins[d.id()], origin)
		}
		r.Found.Instructions, r.Found.Tools = append(r.Found.Instructions, surface.Instructions...), append(r.Found.Tools, surface.Tools...)
	}
	var usual []Definition
	for i, observation := range observations {
		surface := observation.Surface()
		if add(surface, observation.Client, observation.Source == FromRunning); i == 0 {
			usual = slices.Concat(surface.Instructions, surface.Tools)
		}
	}
	for _, v := range s.Variants {
		if !onlyThose {
			add(s.surface(v, v.Outdated), v.Client, v.Later)
		}
	}
	for _, d := range usual {
		delete(origins, d.id())
	}
	for id, all := range origins {
		const most = 3
		slices.Sort(all)
		all = slices.Compact(all)
		r.Origins[id] = strings.Join(all[:min(len(all), most)], ", ")
	}
	r.Found.Surface = r.Found.With(Surface{})
	if s.After != nil {
		r.Last = &Change{Snapshot{s.Before.Package, s.surface(s.Before, nil)}, Snapshot{s.After.Package, s.surface(s.After, nil)}, s.After.Time}
	}
	return r
}

// Summary says what a first pin of an upstream would allow, with a line for each tool.
func (r *Review) Summary(upstream string) (lines []string) {
	remarks := func(d Definition) (text string) {
		if origin := r.Origins[d.id()]; origin != "" {
			text += " (" + termtext.Visible(origin) + ")"
		}
		if termtext.Visible(string(d.text)) != string(d.text) {
			text += " (has invisible characters)"
		}
		return text
	}
	if r.Found.Package != (Package{}) {
		lines = append(lines, upstream+": package "+termtext.Visible(r.Found.Package.String()))
	}
	for _, d := range r.Found.Instructions {
		lines = append(lines, upstream+": instructions"+remarks(d))
		for _, line := range d.readable() {
			lines = append(lines, "  "+line)
		}
	}
	lines = append(lines, upstream+": tools")
	for _, d := range r.Found.Tools {
		lines = append(lines, "  "+termtext.Visible(tooldoc.Line(d.text))+remarks(d))
	}
	return lines
}
