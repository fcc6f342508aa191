package pin

import (
	"maps"
	"slices"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

const (
	mostVariants = 48
	// keepFor is how long a variant counts after it was last seen. The catalog keeps its lists as long.
	keepFor = 60 * 24 * time.Hour
	// renewAfter spaces out the writes that only say that a variant has been seen again.
	renewAfter = 24 * time.Hour
)

// Client is a client as a server was told of it, which is enough to ask the server for that client's list again.
type Client struct {
	Name         string       `json:"name,omitzero"`
	Revision     mcp.Revision `json:"revision"`
	Capabilities string       `json:"capabilities,omitzero"` // JSON
}

// ClientOf leaves out what is too long to store, since a client may send anything.
func ClientOf(c mcp.Client) Client {
	const longest = 2 << 10
	stored := Client{Revision: c.Revision}
	if name := c.Name(); len(name) <= longest {
		stored.Name = name
	}
	if capabilities := mcp.Canonical(c.Capabilities.With()); len(capabilities) <= longest && isPlain(capabilities) {
		stored.Capabilities = string(capabilities)
	}
	return stored
}

// MCP returns the client to present to a server.
func (c Client) MCP() mcp.Client {
	client := mcp.Client{Revision: c.Revision, Capabilities: mcp.Capabilities{Object: jsonrpc.Split([]byte(c.Capabilities))}}
	if c.Name != "" {
		client.Info = jsonrpc.Split(mcp.Self()).With(jsonrpc.Set("name", jsonrpc.Quote(c.Name)), jsonrpc.Drop("title"))
	}
	return client
}

// variant is what a server listed to one client, in one directory and with one set of variables.
type variant struct {
	Client Client `json:"client"`
	// Context is a keyed hash of the worker's identity, and Program one of its entry in the profile, executable and package.
	Context string  `json:"context"`
	Program string  `json:"program"`
	Package Package `json:"package,omitzero"`
	// Later marks a list to which a running server changed.
	Later bool      `json:"later,omitzero"`
	Time  time.Time `json:"time"`
	// These three hold sorted ids of definitions. The Outdated are those that another variant has since lost.
	Instructions []string `json:"instructions,omitempty"`
	Tools        []string `json:"tools,omitempty"`
	Outdated     []string `json:"outdated,omitempty"`
}

func (v *variant) ids() []string { return slices.Concat(v.Instructions, v.Tools) }

func (v *variant) sameLists(other *variant) bool {
	return slices.Equal(v.Instructions, other.Instructions) && slices.Equal(v.Tools, other.Tools)
}

// lostIn returns the ids that a later variant lacks.
func (v *variant) lostIn(later *variant) []string { return without(v.ids(), later.ids()) }

func without(ids, unwanted []string) []string {
	unwanted = slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(unwanted, id)
		return found
	})
}

// Seen is every variant of one upstream's lists that still counts, and their last change.
type Seen struct {
	Version  int        `json:"version"`
	Variants []*variant `json:"variants"` // oldest first
	// Before and After are the two sides of the last change, or nil.
	Before      *variant              `json:"before,omitzero"`
	After       *variant              `json:"after,omitzero"`
	Definitions map[string]Definition `json:"definitions"` // by id
}

// newest returns the last variant that matches, or nil.
func (s *Seen) newest(match func(*variant) bool) *variant {
	for _, v := range slices.Backward(s.Variants) {
		if match(v) {
			return v
		}
	}
	return nil
}

// add records a variant, and reports whether that told anything new.
func (s *Seen) add(v *variant, source Source) bool {
	own := s.newest(func(o *variant) bool { return !o.Later && o.Client == v.Client && o.Context == v.Context })
	same := s.newest(func(o *variant) bool { return o.Client == v.Client && o.sameLists(v) })
	stands := func(o *variant) bool {
		return o != nil && o.sameLists(v) && len(o.Outdated) == 0 && o.Program == v.Program && time.Since(o.Time).Abs() < renewAfter
	}
	switch {
	case source == FromCatalog && (own != nil || same != nil): // the catalog may be behind what a start has shown
		return false
	case source == FromRunning && (stands(same) || stands(own)), source == FromStart && stands(own):
		return false
	case source == FromRunning:
		// Some servers add tools in every session, which must not hide an upgrade.
		if v.Later = true; own != nil && same == nil && (s.After == nil || s.After.Later || len(own.lostIn(v)) > 0) {
			s.Before, s.After = own, v
		}
		s.Variants = slices.DeleteFunc(s.Variants, func(o *variant) bool { return o == same && o.Later })
	case source == FromStart && own != nil:
		s.Variants = slices.DeleteFunc(s.Variants, func(o *variant) bool { return o == own })
		s.noteChange(own, v)
	case source == FromStart:
		if before := s.predecessor(v); before != nil {
			s.noteChange(before, v)
		}
	}
	s.Variants = append(s.Variants, v)
	return true
}

// predecessor returns the variant that one from a new context follows, or nil. Lists
// may differ between contexts, so that takes a sign that the server is no longer the same.
func (s *Seen) predecessor(v *variant) *variant {
	if o := s.newest(func(o *variant) bool { return !o.Later && o.Client == v.Client }); o != nil {
		if o.Program == v.Program {
			return nil
		}
		return o
	}
	if o := s.newest(func(o *variant) bool { return !o.Later }); o != nil && o.Package != v.Package && o.Package.Version != "" && v.Package.Version != "" {
		return o
	}
	return nil
}

// noteChange takes what a server no longer lists out of the other variants too, so that the next
// pin does not allow a return to it. A variant that does still have it shows that at its next start.
func (s *Seen) noteChange(before, after *variant) {
	if before.sameLists(after) {
		return
	}
	// Each context meets an upgrade in its turn, perhaps after a newer one has been noted.
	if lost := before.lostIn(after); s.After == nil || len(lost) == 0 || len(without(lost, before.Outdated)) > 0 {
		s.Before, s.After = before, after
	}
	s.outdate(before.lostIn(after))
	names := s.surface(after, nil).byName()
	if !slices.ContainsFunc(s.surface(before, nil).Tools, func(d Definition) bool { return names[d.toolName()] != nil }) {
		// With no tool in common, the key belongs to another server now.
		for _, o := range s.Variants {
			if o.Program != after.Program {
				o.Outdated = o.ids()
			}
		}
	}
}

func (s *Seen) outdate(lost []string) {
	for _, o := range s.Variants {
		o.Outdated = without(o.ids(), without(without(o.ids(), o.Outdated), lost))
	}
}

// tidy drops the variants that are too old or too many, and the definitions that none has.
func (s *Seen) tidy(most int) {
	s.Variants = slices.DeleteFunc(s.Variants, func(v *variant) bool { return time.Since(v.Time) > keepFor })
	for len(s.Variants) > most {
		repeated := func(v *variant) bool {
			return s.newest(func(o *variant) bool { return o.Client == v.Client && o.sameLists(v) }) != v
		}
		i := slices.IndexFunc(s.Variants, repeated)
		if i < 0 { // a server that keeps changing its list must not push out what it starts with
			i = max(0, slices.IndexFunc(s.Variants[:len(s.Variants)-1], func(v *variant) bool { return v.Later }))
		}
		s.Variants = slices.Delete(s.Variants, i, i+1)
	}
	used := map[string]bool{}
	for _, v := range append([]*variant{s.Before, s.After}, s.Variants...) {
		if v != nil {
			for _, id := range v.ids() {
				used[id] = true
			}
		}
	}
	maps.DeleteFunc(s.Definitions, func(id string, _ Definition) bool { return !used[id] })
}

func (s *Seen) surface(v *variant, leaveOut []string) Surface {
	definitions := func(ids []string) (all []Definition) {
		for _, id := range without(ids, leaveOut) {
			if d, ok := s.Definitions[id]; ok {
				all = append(all, d)
			}
		}
		return all
	}
	return Surface{definitions(v.Instructions), definitions(v.Tools)}
}

// Clients returns each client that the server has listed to, the most recent first.
func (s *Seen) Clients() (clients []Client) {
	for _, v := range slices.Backward(s.Variants) {
		if !slices.Contains(clients, v.Client) {
			clients = append(clients, v.Client)
		}
	}
	return clients
}

// AddWithheld notes what a pin withholds of the lists with which the server has started at the pinned version.
func (s *Seen) AddWithheld(w *Withheld, p *Pin) {
	for _, v := range s.Variants {
		if v.Later || p.Package != (Package{}) && v.Package != p.Package {
			continue
		}
		surface := s.surface(v, v.Outdated)
		w.Instructions = w.Instructions || slices.ContainsFunc(surface.Instructions, func(d Definition) bool { return !p.instructions.sums[d.sum()] })
		for _, d := range surface.Tools {
			if !p.tools.sums[d.sum()] {
				w.Tools = append(w.Tools, d.toolName())
			}
		}
	}
}
