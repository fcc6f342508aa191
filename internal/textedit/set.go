package textedit

import (
	"cmp"
	"strings"
)

// setter collects the splices that set values. A splice need not be right for
// every layout, because Apply checks the result.
type setter struct {
	renderer
	root         *Value
	splices      []splice
	tables       []splice // new TOML tables, which follow all else that is added at the end
	step         string   // one level of YAML indentation, once it is known
	throughAlias bool
}

func (s *setter) put(at span, text string) { s.splices = append(s.splices, splice{at, text}) }

func (s *setter) insert(at int, text string) { s.put(span{at, at}, text) }

// object makes the changes below c in an object that exists.
func (s *setter) object(c *change, object *Value) {
	var siblings []*Member
	added := map[*Member][]Edit{} // by the sibling to follow, or nil for the last
	for _, sub := range c.below {
		m := object.member(sub.name())
		e := sub.Edit
		if e.Value = sub.built(); e.Value == nil {
			continue
		}
		switch {
		case m == nil:
			sibling := object.member(e.After)
			if added[sibling] == nil {
				siblings = append(siblings, sibling)
			}
			added[sibling] = append(added[sibling], e)
		case sub.below == nil, m.Value.Kind == Null, s.blockYAML() && m.Value.Kind == Object && m.Value.Members == nil:
			s.replace(m, e)
		case m.Value.Kind == Alias:
			s.throughAlias = true
		case m.Value.Kind == Object:
			s.object(sub, m.Value)
		}
	}
	for _, sibling := range siblings {
		s.addMembers(object, sibling, added[sibling])
	}
}

// replace gives a member that exists the value of e.
func (s *setter) replace(m *Member, e Edit) {
	old := m.Value
	if s.Style == Block && len(old.Items) > 0 && len(e.Value.Items) > 0 {
		s.appendItems(old, e.Value)
		return
	}
	if !s.blockYAML() {
		s.put(old.at, s.valueText(e, old))
		return
	}
	// The span of a YAML value starts at the colon. Comments before its own text stay.
	colon, own := old.at.start, span{min(s.skipBlank(old.at.start), old.at.end), old.at.end}
	text := " " + s.render(e.Value)
	if e.Value.Members != nil && m.first.in == nil {
		indent, _ := s.indent(m.first.start)
		s.insert(s.blockEnd(m.first), s.blockText(e.Value, indent))
		text = ""
	} else if !s.is(colon-1, ':') {
		text = ":" + text // the key stood alone, as in {a}
	}
	switch {
	case own.start > s.lineEnd(colon):
		s.insert(colon, text)
		s.put(s.erased(own), "")
	case text == "" || own.start == own.end:
		s.put(old.at, text)
	default:
		s.put(own, text[1:])
	}
}

// appendItems adds the items of want that old lacks. Those that want lacks go
// with the other deletions.
func (s *setter) appendItems(old, want *Value) {
	_, missing := compareItems(old, want)
	var texts []string
	for _, item := range missing {
		text := s.renderItem(item)
		if old.brackets == nil {
			text = "- " + text
		}
		texts = append(texts, text)
	}
	items := s.itemStatements(old)
	s.addAfter(items[len(items)-1], texts)
}

// compareItems returns the indexes to delete from old and the items to append, to make it want.
func compareItems(old, want *Value) (unwanted []int, missing []*Value) {
	missing = want.Items
	for i, item := range old.Items {
		if len(missing) > 0 && item.Equal(missing[0]) {
			missing = missing[1:]
		} else {
			unwanted = append(unwanted, i)
		}
	}
	return unwanted, missing
}

// addMembers writes new members after sibling or, if that is nil, after the last.
func (s *setter) addMembers(object *Value, sibling *Member, edits []Edit) {
	after, prefix := object.last, object.prefix
	if s.Style == Inline && len(object.Members) > 0 {
		sibling = cmp.Or(sibling, object.Members[len(object.Members)-1])
	}
	if sibling != nil {
		after, prefix = sibling.first, sibling.prefix
	}
	var indent string
	if after != nil {
		indent, _ = s.indent(after.start)
	}
	bracketed := object.brackets != nil || after != nil && after.in != nil
	var texts []string
	for _, e := range edits {
		switch {
		case sibling != nil && after.header:
			all := sibling.statements()
			s.insert(s.lineEnd(all[len(all)-1].end), s.eol+s.eol+indent+s.tableText(e))
		case s.Format == TOML && s.Style == Block && !bracketed && e.Value.Kind == Object && len(e.Path) <= tableDepth:
			s.addTables(e)
		case s.blockYAML() && !bracketed && e.Value.Members != nil:
			texts = append(texts, s.key(e.Path[len(e.Path)-1])+":"+s.blockText(e.Value, indent))
		default:
			texts = append(texts, s.memberText(e, s.src[prefix.start:prefix.end]))
		}
	}
	switch {
	case texts == nil:
	case after != nil:
		s.addAfter(after, texts)
	case bracketed:
		s.insert(object.brackets.open+1, strings.Join(texts, ", "))
	case object != s.root: // a TOML table that only the headers of its children name
		path := edits[0].Path
		s.addTable(s.headerText(path[:len(path)-1]) + s.eol + strings.Join(texts, s.eol))
	case s.Format == JSON: // the file holds no value yet
		s.insert(len(s.src), s.newJSON(edits))
	case s.src == "":
		s.insert(0, strings.Join(texts, s.eol))
		s.tables = append(s.tables, splice{text: s.eol})
	default:
		s.insert(s.beforeBreak(len(s.src)), s.eol+strings.Join(texts, s.eol))
	}
}

// newJSON returns a top-level object with a line for each member, and for each of theirs.
func (s *setter) newJSON(edits []Edit) (text string) {
	object := func(indent string, members []string) string {
		line := s.eol + indent + "  "
		return "{" + line + strings.Join(members, ","+line) + s.eol + indent + "}"
	}
	var members []string
	for _, e := range edits {
		var inner []string
		for _, m := range e.Value.Members {
			inner = append(inner, s.pair(m.Name, m.Value))
		}
		if inner == nil {
			members = append(members, s.pair(e.Path[0], e.Value))
		} else {
			members = append(members, s.key(e.Path[0])+": "+object("  ", inner))
		}
	}
	if _, ownLine := s.indent(len(s.src)); !ownLine {
		text = s.eol
	}
	return text + object("", members) + s.eol
}

// tableDepth is the depth at which the Block style gives a TOML table a header, as in [targets.docs].
const tableDepth = 2

func (s *setter) addTables(e Edit) {
	if len(e.Path) == tableDepth || e.Value.Members == nil {
		s.addTable(s.tableText(e))
		return
	}
	for _, m := range e.Value.Members {
		s.addTable(s.tableText(Edit{Path: []string{e.Path[0], m.Name}, Value: m.Value}))
	}
}

func (s *setter) addTable(text string) {
	end := s.beforeBreak(len(s.src))
	s.tables = append(s.tables, splice{span{end, end}, s.eol + s.eol + text})
}

// addAfter writes statements after one that exists, laid out like it.
func (s *setter) addAfter(last *statement, texts []string) {
	if texts == nil {
		return
	}
	indent, ownLine := s.indent(last.start)
	newLine := s.eol + indent
	if last.in == nil {
		s.insert(s.blockEnd(last), newLine+strings.Join(texts, newLine))
		return
	}
	alone, _ := s.alone(last.span)
	next := s.skipBlank(last.end)
	switch comma := s.is(next, ','); {
	case s.Style == Block && alone && (!comma || next < s.lineEnd(last.end)):
		// The new lines follow the comment on this one, which stays with its statement.
		text := newLine + strings.Join(texts, ","+newLine)
		if comma {
			text += ","
		} else {
			s.insert(last.end, ",")
		}
		s.insert(s.lineEnd(last.end), text)
	case s.Style == Inline && ownLine:
		s.insert(last.end, ","+newLine+strings.Join(texts, ","+newLine))
	default:
		s.insert(last.end, ", "+strings.Join(texts, ", "))
	}
}

// blockText returns an object's members as YAML lines, one level deeper than
// indent. Each line has its line break before it.
func (s *setter) blockText(object *Value, indent string) string {
	indent += s.indentStep()
	var b strings.Builder
	for _, m := range object.Members {
		if m.Value.Members != nil {
			b.WriteString(s.eol + indent + s.key(m.Name) + ":" + s.blockText(m.Value, indent))
		} else {
			b.WriteString(s.eol + indent + s.pair(m.Name, m.Value))
		}
	}
	return b.String()
}

// indentStep returns the indentation of the file's first nested mapping.
func (s *setter) indentStep() string {
	for _, m := range s.root.Members {
		if s.step != "" {
			break
		}
		if v := m.Value; v.Members != nil && v.brackets == nil {
			s.step = strings.Repeat(" ", max(v.Members[0].Key.Pos.Column-m.Key.Pos.Column, 1))
		}
	}
	s.step = cmp.Or(s.step, "  ")
	return s.step
}
