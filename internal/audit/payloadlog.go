package audit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	payloadFiles    = 10
	payloadFileSize = 16 << 20
	runIDLength     = 8
)

// PayloadLog holds the arguments and results of calls. It is safe for concurrent use.
type PayloadLog struct {
	dir      string
	run      string // in the name of every file of this start
	fileSize int64

	mu      sync.Mutex // guards the rest
	out     *appender  // nil while no file can be opened
	problem error
	closed  bool
}

// OpenPayloads starts a new file in dir, and another whenever one is full. It
// keeps the newest ten. A failure shows in Problem, and every write tries again.
func OpenPayloads(dir string) *PayloadLog {
	l := &PayloadLog{dir: dir, run: strings.ToLower(rand.Text()[:runIDLength]), fileSize: payloadFileSize}
	l.problem = l.startFile()
	return l
}

// Write records p. It does nothing after Close.
func (l *PayloadLog) Write(p Payload) {
	line := p.line()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.out == nil || l.out.size >= l.fileSize || l.out.lost() {
		if l.problem = l.startFile(); l.problem != nil {
			return
		}
	}
	l.problem = l.out.write(line)
}

func (l *PayloadLog) startFile() (err error) {
	l.out.close()
	name := fmt.Sprintf("calls-%s-%s.jsonl", time.Now().UTC().Format(stampLayout), l.run)
	if l.out, err = openAppender(l.dir, filepath.Join(l.dir, name)); err != nil {
		return err
	}
	// The lock marks the file as in use, so that short runs beside a daemon do not prune its log.
	_ = syscall.Flock(int(l.out.file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	prunePayloads(l.dir)
	return nil
}

// prunePayloads removes the oldest files that nobody is writing. What it cannot
// remove now, it meets again at the next file.
func prunePayloads(dir string) {
	paths, _ := listFiles(dir, isPayloadFile)
	excess := len(paths) - payloadFiles
	for _, path := range paths {
		if excess > 0 && removeUnused(path) {
			excess--
		}
	}
}

func removeUnused(path string) (gone bool) {
	file, err := os.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return false
	}
	err = os.Remove(path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// payloadRun returns the run in a payload file's name, or "" for any other
// name. The directory is the user's choice, and may hold anything.
func payloadRun(name string) string {
	rest, prefixed := strings.CutPrefix(name, "calls-")
	rest, suffixed := strings.CutSuffix(rest, ".jsonl")
	stamp, run, _ := strings.Cut(rest, "-")
	if _, err := time.Parse(stampLayout, stamp); err != nil || !prefixed || !suffixed || len(run) != runIDLength {
		return ""
	}
	return run
}

func isPayloadFile(name string) bool { return payloadRun(name) != "" }

// Path returns the file being written, or "" if there is none.
func (l *PayloadLog) Path() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.out == nil {
		return ""
	}
	return l.out.file.Name()
}

// Problem returns why the log cannot be written, or nil once it can again.
func (l *PayloadLog) Problem() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return describeProblem("payload log", l.dir, l.problem)
}

// Close closes the file.
func (l *PayloadLog) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.close()
	l.out, l.closed = nil, true
}
