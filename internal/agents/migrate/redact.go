package migrate

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice/internal/textedit"
)

// distinctLength is the length from which a value that occurs in other text is taken for a copy of the secret.
const distinctLength = 8

const standInPrefix = "sluice-secret-"

// standIn is what a backup has in place of a secret. It is plain text in every format, quoted or not.
func standIn(name string) string { return standInPrefix + name + "-removed" }

// redactor keeps the secrets of a run out of its backups.
type redactor struct {
	values map[string]string
	names  []string // the longest value first, as one may hold another
	// inURLs has stand-ins and the texts that URLs had, in turn. Such a text may be escaped in a way that fills does not list.
	inURLs []string
}

func newRedactor(values map[string]string, inURLs []string) redactor {
	longestFirst := func(a, b string) int { return cmp.Or(len(values[b])-len(values[a]), cmp.Compare(a, b)) }
	return redactor{values, slices.SortedFunc(maps.Keys(values), longestFirst), inURLs}
}

// spellings returns a value as it is, and as a quoted string has it.
func spellings(value string) []string {
	quoted := strconv.Quote(value)
	return []string{value, quoted[1 : len(quoted)-1]}
}

// These follow a secret's name in the stand-in for each way in which a URL may spell it.
const (
	asInQuery    = "-escaped"
	asInRawQuery = "-spaced" // not escaped, so that each + in it is read as a space
	asInPath     = "-path"
	asUser       = "-user"    // a Basic credential, before the host
	asRawUser    = "-decoded" // the same, but not escaped
)

// fills returns stand-ins and their texts in turn: for a secret as it is, and as a URL may spell it.
// Equal texts are all listed, since a backup may have the stand-in of an earlier value for which they differed.
func fills(name, value string) []string {
	pairs := []string{
		standIn(name), value,
		standIn(name + asInQuery), url.QueryEscape(value),
		standIn(name + asInRawQuery), strings.ReplaceAll(value, " ", "+"),
		standIn(name + asInPath), url.PathEscape(value),
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if user, password, found := strings.Cut(string(decoded), ":"); err == nil && found && utf8.Valid(decoded) {
		escaped := strings.TrimSuffix(url.UserPassword(user, password).String(), ":")
		pairs = append(pairs, standIn(name+asUser), escaped, standIn(name+asRawUser), string(decoded))
	}
	return pairs
}

// replaced returns the names of the secrets that a backup has stand-ins for.
func (r redactor) replaced(backup []byte) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.values)), func(name string) bool {
		return !bytes.Contains(backup, []byte(standInPrefix+name+"-"))
	})
}

// replace puts stand-ins for the secrets, but for those that are short or occur in needed.
func (r redactor) replace(data []byte, needed string) []byte {
	var all, pairs []string
	for _, name := range r.names {
		all = append(all, fills(name, r.values[name])...)
	}
	for fill := range slices.Chunk(append(all, r.inURLs...), 2) {
		if text := fill[1]; len(text) >= distinctLength && !strings.Contains(needed, text) {
			for _, spelling := range spellings(text) {
				pairs = append(pairs, spelling, fill[0])
			}
		}
	}
	if pairs == nil {
		return data
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(data)))
}

// redact returns an agent's file without the secrets, wherever they stand in it.
func (r redactor) redact(src *source, changes []envChange) ([]byte, error) {
	// Undoing needs the names and commands, of which a password such as "postgres" may be a part.
	var needed []string
	for _, m := range src.moves {
		needed = slices.Concat(needed, m.Path, m.Argv[:len(m.want.Argv)])
	}
	for _, c := range changes {
		needed = slices.Concat(needed, c.Path, slices.Collect(maps.Keys(c.moved)))
	}
	doc, err := textedit.Parse(src.Client.Format(), r.replace(src.doc.Bytes(), strings.Join(needed, "\x00")))
	if err != nil {
		doc = src.doc // a secret is spelt like a number elsewhere in the file
	}
	// That has kept the quotes as they were, but has missed short values and rare escapes.
	var edits []textedit.Edit
	for _, c := range changes {
		for _, v := range sorted(c.moved) {
			path := append(c.EnvPath(), v.Name)
			if name, isSecret := secretOf(v.Value); isSecret && doc.Root.Get(path...).Scalar() != standIn(name) {
				edits = append(edits, textedit.Edit{Path: path, Value: textedit.Str(standIn(name)), KeepQuotes: true})
			}
		}
	}
	for _, m := range src.moves {
		if m.remote == nil {
			continue
		}
		for _, field := range m.remote.Fields() {
			missed := doc.Root.Get(m.Field(field)...)
			clean := replaceStrings(missed, func(s string) string { return string(r.replace([]byte(s), "")) })
			edits = append(edits, difference(m.Field(field), clean, missed)...)
		}
	}
	if edits != nil {
		if doc, err = doc.Apply(edits); err != nil {
			return nil, err
		}
	}
	return doc.Bytes(), nil
}

// difference returns the edits that turn from into to, either of which may be nil.
// It goes member by member, since a TOML table cannot be replaced whole.
func difference(path []string, to, from *textedit.Value) (edits []textedit.Edit) {
	switch {
	case to.Equal(from):
		return nil
	case to.Fields() == nil || from == nil || from.Members == nil:
		return []textedit.Edit{{Path: path, Value: to}}
	}
	for _, m := range to.Members {
		edits = append(edits, difference(append(slices.Clip(path), m.Name), m.Value, from.Get(m.Name))...)
	}
	for _, m := range from.Members {
		if to.Get(m.Name) == nil {
			edits = append(edits, textedit.Edit{Path: append(slices.Clip(path), m.Name)})
		}
	}
	return edits
}

// secretOf returns the secret that a moved variable refers to. No plain value that moves holds "${".
func secretOf(text string) (name string, ok bool) {
	name, ok = strings.CutPrefix(text, "${secret:")
	return strings.TrimSuffix(name, "}"), ok
}

// held returns the names of the secrets that data holds. A short one counts only as a whole string.
func (r redactor) held(data []byte) (names []string) {
	for _, name := range r.names {
		forms := spellings(r.values[name])
		if len(r.values[name]) < distinctLength {
			forms = []string{`"` + forms[1] + `"`, `'` + forms[0] + `'`, ": " + forms[0] + "\n", ": " + forms[0] + "\r"}
		}
		if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// warnOfCopies names the files that will still hold a secret after the run: Sluice's older
// backups, the agents' files themselves, and the backups that agents and editors keep beside those.
func (r redactor) warnOfCopies(p *Plan) {
	if len(r.names) == 0 {
		return
	}
	written := map[string][]byte{}
	for _, w := range p.writes {
		written[w.Path] = w.New
	}
	check := func(path, advice string) {
		data, changes := written[path]
		if !changes {
			data, _ = textedit.Read(path) // what cannot be read cannot be judged
		}
		if names := r.held(data); names != nil {
			p.Warnings = append(p.Warnings, path+" still holds the value of "+strings.Join(names, ", ")+"; "+advice)
		}
	}
	for _, f := range slices.Concat(p.Files, p.Profiles) {
		check(f.Path, "remove it there by hand, or rotate it")
		for _, path := range filesIn(filepath.Dir(f.Path), filepath.Base(f.Path)) {
			if path != f.Path {
				check(path, "delete this backup, or rotate the secret")
			}
		}
	}
	for _, path := range filesIn(p.Backups, "") {
		check(path, "rotate the secret, or delete this backup, without which --undo cannot restore its file")
	}
	for _, path := range filesIn(textedit.Dir(filepath.Dir(p.stateDir)), "") {
		check(path, "delete this backup, or rotate the secret")
	}
}

func filesIn(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a missing directory has none
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}
