package profile

import (
	"bytes"
	"regexp"
	"slices"

	"sluice/internal/policy"
	"sluice/internal/text/suggest"
	"sluice/internal/textedit"
)

// isMisplacedRules reports whether a faulty entry is rules rather than an upstream: a `rules`
// that is indented too little, or a TOML table such as [[targets.KEY.rules]] with a misspelt key.
func (d *decoder) isMisplacedRules(m *textedit.Member) bool {
	fields := m.Value.Fields()
	return d.byEntry[m.Name] != nil && (m.Name == "defaults" || len(fields) == 1 && fields[0].Name == "rules" ||
		m.Value.Kind == textedit.Array && suggest.Nearest(m.Name, []string{"rules"}) != "")
}

// hasUnassignedRules reports whether the text has rules that are not known to be one upstream's own.
// It counts their keys in the text, since a syntax error or a duplicate key keeps them out of the tree.
func (d *decoder) hasUnassignedRules() bool {
	const before = `(?:^|[\s\pZ{,.\["'])`
	keys := regexp.MustCompile(before + `(?:rules["']?\s*[:=]|action["']?\s*[:=][\s\pZ"']*(?:allow|deny|ask))|[\[.]\s*["']?rules["']?\s*\]\]|\.rules\]`)
	written := 0
	for line := range bytes.Lines(bytes.ReplaceAll(d.data, []byte{0}, nil)) { // so that UTF-16 is read too
		if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			written += len(keys.FindAllIndex(line, -1))
		}
	}

	assigned := map[*textedit.Member]bool{} // a set, since an alias repeats a member
	headers := 0
	for _, m := range d.entries {
		list := member(m.Value, "rules")
		if list == nil || d.isMisplacedRules(m) {
			continue
		}
		assigned[list] = true
		for i, rule := range list.Value.Items {
			if action := member(rule, "action"); action != nil && slices.Contains(policy.ActionNames(), action.Value.Text) {
				assigned[action] = true
			}
			if i > 0 && d.src.TOML() && d.startsTable(rule) {
				headers++
			}
		}
	}
	return written > len(assigned)+headers
}

func member(mapping *textedit.Value, name string) *textedit.Member {
	for _, m := range mapping.Fields() {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// startsTable reports whether a TOML value has a [[header]] of its own, which repeats the key of its list.
func (d *decoder) startsTable(v *textedit.Value) bool {
	before := d.data[:min(v.Pos.Offset+2, len(d.data))]
	return bytes.HasPrefix(bytes.TrimSpace(before[bytes.LastIndexByte(before[:v.Pos.Offset], '\n')+1:]), []byte("[["))
}
