package audit

import (
	"os"
	"time"

	"sluice/internal/sys/privfile"
)

// recheckAfter is how long a writer trusts that its file is still in place.
// Looking on every write would double the system calls of a record.
const recheckAfter = time.Second

// appender adds whole lines to one open file.
type appender struct {
	file    *os.File
	size    int64 // as last seen, plus what we wrote since
	torn    bool  // the file ends in the middle of a line
	checked time.Time
}

func openAppender(dir, path string) (*appender, error) {
	if err := privfile.Dir(dir); err != nil {
		return nil, err
	}
	torn := isTorn(path) // first, so that one free descriptor is enough
	file, err := privfile.OpenAppend(path)
	if err != nil {
		return nil, err
	}
	a := &appender{file: file}
	a.torn = a.inPlace() && a.size > 0 && torn
	return a, nil
}

// isTorn reports whether the file is seen to end in a line that nobody is still writing.
func isTorn(path string) bool {
	before, err := os.Stat(path)
	if err != nil || !before.Mode().IsRegular() || before.Size() == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	if _, err := file.ReadAt(last[:], before.Size()-1); err != nil || last[0] == '\n' {
		return false
	}
	// Linux shows another process's write page by page. Setting the mode waits for that write to end.
	_ = file.Chmod(before.Mode()) // if it fails, the worst outcome is a blank line
	after, err := file.Stat()
	return err == nil && after.Size() == before.Size()
}

// inPlace reports whether the file still has its name, and refreshes its size.
func (a *appender) inPlace() bool {
	a.checked = time.Now()
	info, err := a.file.Stat()
	if err != nil {
		return false
	}
	a.size = info.Size()
	return isAt(info, a.file.Name())
}

func isAt(info os.FileInfo, path string) bool {
	named, err := os.Stat(path)
	return err == nil && os.SameFile(info, named)
}

// lost reports whether the file has been moved or deleted. It checks at most once in recheckAfter.
func (a *appender) lost() bool {
	return time.Since(a.checked) > recheckAfter && !a.inPlace()
}

// write appends a line in one system call, so that the lines of several
// processes do not mix.
func (a *appender) write(line []byte) error {
	if a.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := a.file.Write(line)
	if n > 0 {
		a.size += int64(n)
		a.torn = line[n-1] != '\n'
	}
	return err
}

// close may be called on nil. Nothing is buffered, so it has no loss to report.
func (a *appender) close() {
	if a != nil {
		_ = a.file.Close()
	}
}
