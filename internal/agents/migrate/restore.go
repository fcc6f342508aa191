package migrate

import (
	"slices"
	"strings"

	"sluice/internal/agents/config"
	"sluice/internal/textedit"
)

// version is an agent's file at one time.
type version struct {
	doc     *textedit.Document
	servers []*config.Server
	serverIndex
	// connecting holds the entries that run `connect`, by their list's path with the key added.
	connecting map[string][]*config.Server
}

func parse(l config.Location, data []byte) (v version, err error) {
	if v.doc, err = textedit.Parse(l.Client.Format(), data); err == nil {
		v.servers, err = l.Servers(v.doc)
	}
	v.serverIndex, v.connecting = indexServers(v.servers), map[string][]*config.Server{}
	for _, s := range v.servers {
		if c, ok := connectionOf(s); ok {
			at := pathKey(sibling(s.Path, c.key))
			v.connecting[at] = append(v.connecting[at], s)
		}
	}
	return v, err
}

// restorer puts one run's entries back into a file that may have been edited since.
type restorer struct {
	record    *fileRecord
	file      *File
	then, now version // before the run, and at present
	// fill puts the secrets of remote servers in place of their stand-ins.
	fill     *strings.Replacer
	warnings []string
}

func (r *restorer) report(s *config.Server, e Entry) {
	e.Name = entryName(r.file.Location, s)
	// An entry's variables and its command are put back one after the other, and reported together.
	if first := r.file.restored[e.Name]; first != nil && e.Reason == "" && e.New != nil {
		first.Old, first.New = append(e.Old, first.Old...), append(e.New, first.New...)
		return
	}
	r.file.Entries = append(r.file.Entries, &e)
}

func (r *restorer) edits() []textedit.Edit {
	var edits []textedit.Edit
	merged := map[*config.Server][]string{} // the keys that each HTTP entry got
	for _, m := range r.record.Moves {
		was := r.then.find(m.Path)
		switch is := r.now.find(m.Path); {
		case was != nil && m.Fields != nil:
			edits = append(edits, r.restoreRemote(m, was)...)
		case was == nil || is != nil && slices.Equal(is.Argv, was.Argv):
			// The run was killed before it wrote this entry, or it has been put back by hand.
		case m.Into == "":
			edits = append(edits, r.restoreCommand(m, was)...)
		case is != nil:
			r.report(was, Entry{Reason: "another entry has taken its name"})
		case r.now.doc.Root.Get(m.Path[:len(m.Path)-1]...).Fields() == nil:
			r.report(was, Entry{Reason: "you have removed or emptied its list of servers"})
		default:
			r.report(was, Entry{New: showRun(was)})
			edits = append(edits, textedit.Edit{Path: m.Path, Value: was.Entry, After: m.Into, From: r.then.doc})
		}
		if into := r.now.find(sibling(m.Path, m.Into)); m.Into != "" && into != nil {
			merged[into] = append(append(merged[into], m.Former...), m.Key)
		}
	}
	for _, s := range r.now.servers {
		if keys := merged[s]; keys != nil {
			edits = append(edits, r.removeKeys(s, keys)...)
		}
	}
	return edits
}

// repurposed is the reason for an entry that no longer runs the upstream that it was moved to.
const repurposed = "you have removed it, or given it another command or upstream"

// users finds an entry that was moved, under whatever name it has now.
func (r *restorer) users(m moveRecord, was *config.Server) (users []*config.Server) {
	if is := r.now.find(m.Path); is != nil {
		// While the entry has its own name, any other was added since, and never had this server.
		if c, _ := connectionOf(is); c.key == m.Key || slices.Contains(m.Former, c.key) {
			return []*config.Server{is}
		}
	}
	for _, is := range r.now.connecting[pathKey(sibling(m.Path, m.Key))] {
		if is.Name == was.Name || r.then.find(is.Path) == nil { // or else it was a separate entry before the run too
			users = append(users, is)
		}
	}
	return users
}

// restoreCommand restores the command of an entry. Its other fields never
// moved, and the arguments after "--" stay as they are now.
func (r *restorer) restoreCommand(m moveRecord, was *config.Server) []textedit.Edit {
	var edits []textedit.Edit
	for _, is := range r.users(m, was) {
		c, _ := connectionOf(is)
		after := *is
		after.Argv = slices.Concat(was.Argv[:min(m.Words, len(was.Argv))], c.passed)
		if is.Name == was.Name && slices.Equal(after.Argv, was.Argv) {
			edits = append(edits, is.RunAsIn(r.then.doc)...)
		} else {
			edits = append(edits, is.Run(after.Argv)...)
		}
		r.report(is, Entry{Old: showRun(is), New: []string{commandLine(is.Client, after.Argv, m.Words)}})
	}
	if edits == nil {
		r.report(was, Entry{Reason: repurposed})
	}
	return edits
}

// removeKeys takes keys out of an HTTP entry, and removes one that is left with none.
func (r *restorer) removeKeys(s *config.Server, keys []string) []textedit.Edit {
	from, ok := selectorOf(s.URL())
	if !ok {
		r.report(s, Entry{Reason: "you have changed its selection; remove it if you no longer need it"})
		return nil
	}
	var earlier selector
	if was := r.then.find(s.Path); was != nil {
		earlier, _ = selectorOf(was.URL())
	}
	to := from
	to.keys = slices.DeleteFunc(slices.Clone(from.keys), func(key string) bool {
		return slices.Contains(keys, key) && !slices.Contains(earlier.keys, key)
	})
	switch len(to.keys) {
	case len(from.keys):
		return nil
	case 0:
		r.report(s, Entry{Old: from.show()})
		return []textedit.Edit{{Path: s.Path}}
	}
	r.report(s, Entry{Old: from.show(), New: to.show()})
	return []textedit.Edit{s.SetURL(to.url())}
}
