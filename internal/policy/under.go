package policy

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
)

// place is where a path leads. Files are compared by identity and not by name,
// which settles case, Unicode forms and bind mounts just as the file system does.
type place struct {
	// existing are the files from / down to the last one on the path that exists.
	existing []fs.FileInfo
	// missing are the names below that one.
	missing []string
	// linkToDirectory marks the place of a link that ends the path and leads to a directory.
	linkToDirectory bool
}

// under reports whether p is dir or lies beneath it. Of dir.existing it needs only the last.
func (p *place) under(dir *place) (bool, error) {
	last := dir.existing[len(dir.existing)-1]
	if len(dir.missing) == 0 {
		return slices.ContainsFunc(p.existing, func(file fs.FileInfo) bool { return os.SameFile(file, last) }), nil
	}
	if len(p.missing) < len(dir.missing) || !os.SameFile(p.existing[len(p.existing)-1], last) {
		return false, nil
	}
	names := p.missing[:len(dir.missing)]
	if slices.Equal(names, dir.missing) {
		return true, nil
	}
	// Until the directory exists, nothing tells whether its file system takes these for one name.
	if slices.EqualFunc(names, dir.missing, func(a, b string) bool { return strings.EqualFold(composed(a), composed(b)) }) {
		return false, errOtherName
	}
	return false, nil
}

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

// locate returns each place that a server may act on if it is given a path.
// The first is where the operating system would open it.
func locate(files disk, text string) ([]*place, error) {
	switch {
	case !strings.HasPrefix(text, "/"):
		return nil, errRelative
	case len(text) > maxPathBytes:
		return nil, errUnreachable
	case strings.Contains(text, `\`) || holdsVariable(text):
		return nil, errExpandable
	}
	// Servers also trim a path, or decode it as part of a URL.
	spellings := []string{text, strings.TrimRight(strings.TrimSpace(text), `"'`)}
	if decoded, err := url.PathUnescape(text); err == nil {
		spellings = append(spellings, decoded)
	}
	var places []*place
	for _, spelling := range slices.Compact(spellings) {
		readings := []string{spelling}
		// Node and Go drop "link/.." from the text, whereas the kernel goes to the parent of the link's target.
		if strings.Contains(spelling, "/..") {
			readings = append(readings, path.Clean(spelling))
		}
		for _, reading := range readings {
			found, err := resolve(files, reading)
			if err != nil {
				return nil, err
			}
			places = append(places, found...)
		}
	}
	return places, nil
}

// holdsVariable looks for ${name}, $(command) and $NAME. Names such as
// routes/$id.tsx and Outer$Inner.class are common, and are not taken for variables.
func holdsVariable(text string) bool {
	for {
		var found bool
		if _, text, found = strings.Cut(text, "$"); !found {
			return false
		}
		rest := strings.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
		isName := len(rest) < len(text) && text[0] >= 'A' && (rest == "" || rest[0] < 'a' || rest[0] > 'z')
		if isName || strings.HasPrefix(text, "{") || strings.HasPrefix(text, "(") {
			return true
		}
	}
}

// within reports whether a path's places lie under any of dirs, and fails if they disagree.
func (a *arguments) within(places []*place, dirs []string, allows bool) (bool, error) {
	var first bool
	for i, p := range places {
		inside, err := a.underAny(p, dirs)
		switch {
		case err != nil:
			return false, err
		case i == 0:
			first = inside
		case inside == first:
		case p.linkToDirectory && (first || allows):
			// Such a link is another name for the directory, as ~/src often is.
		default:
			return false, errTwoPlaces
		}
	}
	return first, nil
}

func (a *arguments) underAny(p *place, dirs []string) (bool, error) {
	var first error
	for _, name := range dirs {
		inside, err := false, error(errDirectory)
		if dir := a.directory(name); dir != nil {
			inside, err = p.under(dir)
		}
		if inside {
			return true, nil
		}
		if first == nil {
			first = err
		}
	}
	return false, first
}

// directory returns where a rule's directory is now, or nil if that cannot be told.
func (a *arguments) directory(name string) *place {
	dir, known := a.directories[name]
	if known {
		return dir
	}
	if info, err := a.files.Stat(name); err == nil {
		dir = &place{existing: []fs.FileInfo{info}}
	} else if places, err := resolve(a.files, name); err == nil {
		dir = places[0]
	}
	if a.directories == nil {
		a.directories = map[string]*place{}
	}
	a.directories[name] = dir
	return dir
}
