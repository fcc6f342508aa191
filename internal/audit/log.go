package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"sluice/internal/sys/platform"
	"sluice/internal/sys/tuning"
)

// FileName is the current audit file in the state directory.
const FileName = "audit.jsonl"

const (
	rollSize = 32 << 20
	// A rolled file is numbered, so that its order survives a change of clock.
	rolledPrefix = "audit-%08d-"
	stampLayout  = "20060102T150405.000000Z"
)

// Log is the audit log. Goroutines may share a Log, and processes a directory.
type Log struct {
	*queue
	rollSize int64
	echo     io.Writer

	mu    sync.Mutex
	open  *batch // that new lines may join, or nil
	spare []byte // the buffer of a batch that has been written
}

// batch is the lines of calls that ended together, which share one system call.
type batch struct {
	lines []byte
	done  chan struct{}
}

// Open opens the audit log in dir. A failure shows in Problem, and every write
// tries again. If echo is not nil, each line is also copied to it; it must not block.
func Open(dir string, echo io.Writer) *Log {
	l := &Log{queue: newQueue("audit log", dir), rollSize: rollSize, echo: cmp.Or(echo, io.Discard)}
	l.do(l.reopen, false)
	return l
}

// Write records r, and returns once the line is in the file. It does nothing after Close.
func (l *Log) Write(r Record) {
	var buffer [512]byte
	line := r.appendLine(buffer[:0])
	l.mu.Lock()
	if joined := l.open; joined != nil {
		joined.lines = append(joined.lines, line...)
		l.mu.Unlock()
		<-joined.done
		return
	}
	b := &batch{lines: append(l.spare, line...), done: make(chan struct{})}
	l.spare = nil
	l.open = b
	l.mu.Unlock()
	defer close(b.done)
	defer l.seal(b) // in case the log is closed or blocked
	l.do(func() error {
		tuning.Yield()
		lines := l.seal(b)
		err := l.write(lines)
		for line := range bytes.Lines(lines) {
			_, _ = l.echo.Write(line) // only the file is the record
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.spare = lines[:0]
		return err
	}, true)
}

// seal returns a batch's lines, and lets no more join it.
func (l *Log) seal(b *batch) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == b {
		l.open = nil
	}
	return b.lines
}

func (l *Log) write(line []byte) error {
	var rollErr error
	if l.out != nil && l.out.size >= l.rollSize {
		// A file that cannot be rolled still takes the line.
		rollErr = l.roll()
	}
	if l.out == nil || l.out.lost() {
		if err := l.reopen(); err != nil {
			return err
		}
	}
	return errors.Join(l.out.write(line), rollErr)
}

func (l *Log) reopen() (err error) {
	l.out.close()
	l.out, err = openAppender(l.dir, filepath.Join(l.dir, FileName))
	return err
}

// roll gives the full file a name of its own, and closes it.
func (l *Log) roll() error {
	// The lock keeps a second process from renaming the file that replaces this
	// one. Whoever holds it is rolling, so there is nothing to wait for.
	if !platform.TryLock(l.out.file) {
		return nil
	}
	if l.out.inPlace() {
		if err := l.renameFull(); err != nil {
			platform.Unlock(l.out.file)
			return err
		}
	}
	l.out.close()
	l.out = nil
	return nil
}

func (l *Log) renameFull() error {
	if l.out.size < l.rollSize { // someone has truncated it
		return nil
	}
	rolled, err := rolledFiles(l.dir)
	if err != nil {
		return err
	}
	last := 0
	if len(rolled) > 0 {
		last, _ = rolledNumber(filepath.Base(rolled[len(rolled)-1]))
	}
	name := fmt.Sprintf(rolledPrefix+"%s.jsonl", last+1, time.Now().UTC().Format(stampLayout))
	return os.Rename(l.out.file.Name(), filepath.Join(l.dir, name))
}

func rolledNumber(name string) (number int, ok bool) {
	_, err := fmt.Sscanf(name, rolledPrefix, &number)
	return number, err == nil && strings.HasSuffix(name, ".jsonl")
}

// rolledFiles returns the paths of the full audit files, oldest first.
func rolledFiles(dir string) ([]string, error) {
	return listFiles(dir, func(name string) bool {
		_, ok := rolledNumber(name)
		return ok
	})
}

// listFiles returns the paths of the regular files in dir that match, sorted.
func listFiles(dir string, match func(name string) bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if entry.Type().IsRegular() && match(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, nil
}

// Check opens the file anew if it was deleted, or rolled by another process.
// Write by itself notices that only after a second.
func (l *Log) Check() {
	l.do(func() error {
		if l.out == nil || !l.out.inPlace() {
			return l.reopen()
		}
		return *l.failure.Load()
	}, false)
}
