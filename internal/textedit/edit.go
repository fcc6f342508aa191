package textedit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Edit sets or deletes one member. Setting creates the objects above it that are missing.
type Edit struct {
	Path []string
	// Value is what the member becomes. Nil deletes it.
	Value *Value
	// After names the sibling that a new member follows; the default is the last.
	After string
	// From is a document that has Value at Path. Its spelling and comments are
	// copied, if they fit where they are going.
	From *Document
	// KeepQuotes writes a string that needs no escapes in the quotes, or lack of them, of the string that it replaces.
	// It has no effect on YAML in the Block style.
	KeepQuotes bool
}

// ErrLayout reports text that cannot be spliced without changing something else.
var ErrLayout = errors.New("its layout cannot be edited without changing other settings")

// LayoutError is ErrLayout with the reason for it.
type LayoutError struct{ Reason string }

func (e *LayoutError) Error() string { return ErrLayout.Error() }
func (e *LayoutError) Unwrap() error { return ErrLayout }

// Apply returns the document with the edits made and every other byte kept, or a
// *LayoutError. No edit's path may lie inside another's. The text is parsed once
// after all the settings and once after all the deletions, however many there are.
func (d *Document) Apply(edits []Edit) (*Document, error) {
	root, copied := &change{}, false
	for _, e := range edits {
		root.add(e)
		copied = copied || e.From != nil
	}
	next, err := d.apply(root)
	if err != nil && copied {
		edits = slices.Clone(edits)
		for i := range edits {
			edits[i].From = nil
		}
		return d.Apply(edits)
	}
	return next, err
}

func (d *Document) apply(root *change) (*Document, error) {
	s := setter{renderer: renderer{&d.source}, root: d.Root}
	if s.object(root, d.Root); s.throughAlias {
		return nil, &LayoutError{"the entry is an alias"}
	}
	if d.src == "" && s.splices == nil && s.tables != nil { // a table is the first thing in the file
		s.tables[0].text = strings.TrimLeft(s.tables[0].text, d.eol)
		s.tables = append(s.tables, splice{text: d.eol})
	}
	// Setting comes first, because a new member may be placed after one that is then deleted.
	next, err := d.splice(append(s.splices, s.tables...))
	if err == nil {
		next, err = next.splice(deleter{&next.source}.deletions(root, next.Root))
	}
	switch {
	case err != nil:
		return nil, &LayoutError{"the change would break its syntax or an alias"}
	case !root.isWholeDifference(d.Root, next.Root):
		return nil, &LayoutError{"it uses a rare form of syntax"}
	}
	return next, nil
}

// Rename returns the document with another name for the member at path, or a
// *LayoutError. The member keeps its place and its comments.
func (d *Document) Rename(path []string, name string) (*Document, error) {
	above := slices.Clip(path[:len(path)-1])
	m, to := d.Root.Get(above...).member(path[len(above)]), append(above, name)
	if m == nil || d.Root.Get(to...) != nil {
		return nil, &LayoutError{"the entry is not written there, or the name is taken"}
	}
	var splices []splice
	for _, at := range m.names {
		splices = append(splices, splice{at, renderer{&d.source}.key(name)})
	}
	root := &change{}
	root.add(Edit{Path: path})
	root.add(Edit{Path: to, Value: m.Value})
	next, err := d.splice(splices)
	if err != nil || !root.isWholeDifference(d.Root, next.Root) {
		return nil, &LayoutError{"it uses a rare form of syntax"}
	}
	return next, nil
}

// splice replaces a span with text.
type splice struct {
	span
	text string
}

// splice makes the replacements and parses the result. Deletions may overlap.
func (d *Document) splice(splices []splice) (*Document, error) {
	if len(splices) == 0 {
		return d, nil
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out []byte
	done := 0
	for _, s := range append(splices, splice{span: span{len(d.src), len(d.src)}}) {
		if s.start > done {
			if d.Style == Block && len(out) == 0 && done > 0 {
				done = d.pastBreak(done) // deleting the first lines must not leave a blank one
			}
			out = append(out, d.src[done:max(done, s.start)]...)
		}
		out = append(out, s.text...)
		done = max(done, s.end)
	}
	return d.parse(d.bom + string(out))
}

// change is a node in the tree of the paths that edits touch. Only a leaf has
// more of its Edit than the Path.
type change struct {
	Edit
	below  []*change // in the order of the edits
	byName map[string]*change
}

func (c *change) name() string { return c.Path[len(c.Path)-1] }

func (c *change) add(e Edit) {
	for i, name := range e.Path {
		if c.byName == nil {
			c.byName = map[string]*change{}
		}
		if c.byName[name] == nil {
			c.byName[name] = &change{Edit: Edit{Path: e.Path[:i+1]}}
			c.below = append(c.below, c.byName[name])
		}
		c = c.byName[name]
	}
	c.Edit = e
}

// built returns all that c sets as one value, or nil if it only deletes.
func (c *change) built() *Value {
	object := Table()
	for _, sub := range c.below {
		if v := sub.built(); v != nil {
			object.With(sub.name(), v)
		}
	}
	if object.Members == nil {
		return c.Value
	}
	return object
}

// isWholeDifference reports whether after is before with c made and nothing else changed.
func (c *change) isWholeDifference(before, after *Value) bool {
	if c.Path != nil && c.below == nil {
		return c.Value.Equal(after)
	}
	for name, sub := range c.byName {
		if !sub.isWholeDifference(before.Get(name), after.Get(name)) {
			return false
		}
	}
	for _, m := range slices.Concat(before.Fields(), after.Fields()) {
		if c.byName[m.Name] == nil && !before.Get(m.Name).Equal(after.Get(m.Name)) {
			return false
		}
	}
	return true
}
