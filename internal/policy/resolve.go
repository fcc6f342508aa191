package policy

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// maxLinks is how many links Linux follows in one path.
	maxLinks = 40
	// maxOtherPlaces bounds how often a path may enter and leave directories that do not exist.
	maxOtherPlaces = 8
)

// resolver follows a path as the kernel does, and carries on past names that do not exist yet.
type resolver struct {
	files disk
	at    place
	dir   string // the path of the last of at.existing, with no links, or "" for /
	// others are the places that a server may act on along the way.
	others []*place
}

// resolve returns where an absolute path leads, and then any other place that it names.
func resolve(files disk, path string) ([]*place, error) {
	root, err := files.Lstat("/")
	if err != nil {
		return nil, errUnreachable
	}
	r := &resolver{files: files, at: place{existing: append(make([]fs.FileInfo, 0, 8), root)}}
	var lastLink *place
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		link, err := r.step(name)
		if err != nil {
			return nil, err
		}
		if len(r.others) > maxOtherPlaces {
			return nil, errTwoPlaces
		}
		if link == nil {
			continue
		}
		if lastLink == nil && strings.Trim(path, "/") == "" { // removing or replacing the file acts on the link itself
			lastLink = &place{existing: append(slices.Clone(r.at.existing), link)}
			r.others = append(r.others, lastLink)
		}
		target, err := files.Readlink(r.dir + "/" + name)
		if links++; err != nil || links > maxLinks {
			return nil, errUnreachable
		}
		if path = target + "/" + path; strings.HasPrefix(target, "/") {
			r.at.existing, r.dir = r.at.existing[:1], ""
		}
	}
	if lastLink != nil {
		lastLink.linkToDirectory = len(r.at.missing) == 0 && r.last().IsDir()
	}
	return append([]*place{&r.at}, r.others...), nil
}

func (r *resolver) last() fs.FileInfo { return r.at.existing[len(r.at.existing)-1] }

// step moves by one name, unless that is a link, which it returns.
func (r *resolver) step(name string) (link fs.FileInfo, err error) {
	switch {
	case name == "" || name == ".":
		return nil, nil
	case name == "..":
		r.up()
		return nil, nil
	case r.dir == "/dev/fd" || r.dir == "/.vol": // macOS opens these by descriptor and by inode
		return nil, errPerProcess
	case len(r.at.missing) > 0 || !r.last().IsDir():
		return nil, r.addMissing(name)
	}
	path := r.dir + "/" + name
	switch info, err := r.files.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if err := r.checkSpelling(name); err != nil {
			return nil, err
		}
		return nil, r.addMissing(name)
	case err != nil:
		return nil, errUnreachable
	case info.Mode()&fs.ModeSymlink == 0:
		r.at.existing, r.dir = append(r.at.existing, info), path
		return nil, nil
	case strings.HasPrefix(path, "/proc/"):
		return nil, errPerProcess
	default:
		return info, nil
	}
}

func (r *resolver) up() {
	switch at := &r.at; {
	case len(at.missing) > 0: // a server that makes missing directories would make this one
		r.others = append(r.others, &place{existing: slices.Clone(at.existing), missing: slices.Clone(at.missing)})
		at.missing = at.missing[:len(at.missing)-1]
	case r.dir != "":
		at.existing, r.dir = at.existing[:len(at.existing)-1], r.dir[:strings.LastIndexByte(r.dir, '/')]
	}
}

func (r *resolver) addMissing(name string) error {
	if strings.ContainsAny(name, "*?") {
		return errExpandable
	}
	r.at.missing = append(r.at.missing, name)
	return nil
}

// checkSpelling fails if a missing name is another Unicode form of one that exists.
// The reference filesystem server opens that file instead, even on Linux.
func (r *resolver) checkSpelling(name string) error {
	// Of ASCII, only these three characters have a second form, such as the Kelvin sign.
	if !strings.ContainsFunc(name, func(c rune) bool { return c > unicode.MaxASCII || c == 'K' || c == ';' || c == '`' }) {
		return nil
	}
	entries, err := r.files.ReadDir(r.dir + "/")
	if err != nil {
		return errUnreachable
	}
	name = composed(name)
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return composed(entry.Name()) == name }) {
		return errOtherName
	}
	return nil
}

// composed returns a name in Unicode's normal form C.
func composed(name string) string { return norm.NFC.String(name) }
