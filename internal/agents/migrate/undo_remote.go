package migrate

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/textedit"
)

// readSecrets returns the stand-ins of a record's secrets and their present values, in turn.
func (u *undoer) readSecrets(r *fileRecord) (pairs []string, err error) {
	if r.Secrets == nil {
		return nil, nil
	}
	stored, err := u.secrets.Read()
	if err != nil {
		return nil, err
	}
	values, err := stored.Values(slices.DeleteFunc(slices.Clone(r.Secrets), func(name string) bool { return !stored.Has(name) })...)
	for name, value := range values {
		pairs = append(pairs, fills(name, value)...)
	}
	return pairs, err
}

// filledBackups returns a backup with the secrets put in as they are, and as a quoted string has them.
func filledBackups(backup []byte, pairs []string) (plain, quoted []byte) {
	escaped := slices.Clone(pairs)
	for i, text := range pairs {
		escaped[i] = spellings(text)[1]
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(backup))), []byte(strings.NewReplacer(escaped...).Replace(string(backup)))
}

// restoreRemote gives an entry, under whatever name it has now, the fields by which it reached a remote server.
func (r *restorer) restoreRemote(m moveRecord, was *config.Server) (edits []textedit.Edit) {
	users := r.users(m, was)
	for _, is := range users {
		for _, field := range m.Fields {
			original := replaceStrings(r.then.doc.Root.Get(was.Field(field)...), r.fill.Replace)
			for _, edit := range difference(is.Field(field), original, r.now.doc.Root.Get(is.Field(field)...)) {
				if edit.After = m.Fields[0]; edit.Value.Equal(r.then.doc.Root.Get(edit.Path...)) && edit.Value != nil {
					edit.From = r.then.doc
				}
				edits = append(edits, edit)
			}
			if holds(original, standInPrefix) {
				r.warnings = append(r.warnings, fmt.Sprintf("%q of %q in %s has %s… in place of a secret that you have removed; write the value there", field, is.Name, r.file.Path, standInPrefix))
			}
		}
		r.report(is, Entry{Old: showRun(is), New: showServer(was)})
	}
	// One that is remote already was never written, or has been put back by hand.
	if is := r.now.find(m.Path); users == nil && (is == nil || is.URL() == "" && !config.IsWrapper(is.Argv)) {
		r.report(was, Entry{Reason: repurposed})
	}
	return edits
}

// replaceStrings returns a copy of a value, in which every string at any depth has been replaced.
func replaceStrings(v *textedit.Value, replace func(string) string) *textedit.Value {
	if v == nil {
		return nil
	}
	copied := &textedit.Value{Kind: v.Kind, Text: v.Text}
	if v.Kind == textedit.String {
		copied.Text = replace(v.Text)
	}
	for _, item := range v.Items {
		copied.Items = append(copied.Items, replaceStrings(item, replace))
	}
	for _, m := range v.Members {
		copied.With(m.Name, replaceStrings(m.Value, replace))
	}
	return copied
}

// holds reports whether any string in a value contains text.
func holds(v *textedit.Value, text string) (found bool) {
	replaceStrings(v, func(s string) string {
		found = found || strings.Contains(s, text)
		return s
	})
	return found
}
