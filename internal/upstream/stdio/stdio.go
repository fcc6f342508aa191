// Package stdio is the transport to a server that runs as a child process.
package stdio

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/sys/inherit"
	"sluice/internal/sys/proc"
	"sluice/internal/sys/tuning"
	"sluice/internal/sys/wsl"
	"sluice/internal/upstream/catalog"
	"sluice/internal/upstream/conn"
	"sluice/internal/upstream/stdio/launch"
)

// Launcher starts servers as child processes, and sees that none outlives it.
type Launcher struct {
	supervisor *proc.Supervisor
	settings   inherit.Starter
	resolver   launch.Resolver
}

// NewLauncher returns a Launcher. It starts nothing.
func NewLauncher(resolver launch.Resolver) *Launcher {
	return &Launcher{supervisor: proc.NewSupervisor(), resolver: resolver}
}

// Close ends the watchdog. Every transport must have been closed.
func (l *Launcher) Close() { l.supervisor.Close() }

// Problem says which of their callers' process settings servers have had to go without, or is nil.
func (l *Launcher) Problem() error { return l.settings.Problem() }

// Fingerprint returns a text that changes whenever the server's program does,
// and the files that its arguments name.
// They leave out the paths, which in a worktree differ for the same files.
func (l *Launcher) Fingerprint(how *profile.Launch) (program string, files catalog.Files, err error) {
	path, err := how.Executable()
	if err != nil {
		return "", nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	files = catalog.Files{}
	for index, argument := range how.Args[1:] {
		if name, value, ok := strings.Cut(argument, "="); ok && strings.HasPrefix(name, "-") {
			argument = value
		}
		if !filepath.IsAbs(argument) {
			argument = filepath.Join(how.Dir, argument)
		}
		if file, err := os.Stat(argument); err == nil && file.Mode().IsRegular() {
			files[index] = catalog.FileStamp{Sum: sum(argument, file), Modified: file.ModTime()}
		}
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), files, nil
}

// sum goes by the content of a small file, so that its copies in two worktrees are alike.
func sum(path string, info os.FileInfo) string {
	const small = 256 << 10
	if info.Size() > 0 && info.Size() <= small { // files under /proc claim to be empty, and some never end
		if content, err := os.ReadFile(path); err == nil {
			return fmt.Sprintf("%x", sha256.Sum256(content))
		}
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// Dial starts a server, whose stderr goes to log.
func (l *Launcher) Dial(u *profile.Upstream, how *profile.Launch, log io.Writer) (conn.Transport, error) {
	path, err := how.Executable()
	if err != nil {
		return nil, err
	}
	env := how.Env
	if u.WSLWindows {
		socket, err := wsl.Interop()
		if err != nil {
			return nil, err
		}
		env = append(slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, "WSL_INTEROP=") }), "WSL_INTEROP="+socket)
	}
	t, err := l.start(l.resolver.Command(u, how, &launch.Command{Path: path, Args: how.Args, Env: env}), how, log)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// start runs a command in the directory, and with the process settings, of how.
func (l *Launcher) start(command *launch.Command, how *profile.Launch, log io.Writer) (*transport, error) {
	path, args, err := l.settings.Command(how.Settings, command.Path, command.Args)
	if err != nil {
		return nil, fmt.Errorf("cannot give the server its caller's umask, niceness and limits: %w", err)
	}
	p, err := l.supervisor.Start(proc.Spec{Path: path, Args: args, Dir: how.Dir, Env: command.Env})
	if err != nil {
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	t := &transport{process: p, in: jsonrpc.NewReader(tuning.Stream(p.Stdout), jsonrpc.MaxMessage), out: jsonrpc.NewWriter(p.Stdin), logged: make(chan struct{})}
	t.out.Broken = func() { go p.Stop() }
	go func() {
		defer close(t.logged)
		defer p.Stderr.Close()
		// The wrapper hides WriteTo, which would take a larger buffer for each idle server.
		_, _ = io.CopyBuffer(log, struct{ io.Reader }{p.Stderr}, make([]byte, 4<<10))
	}()
	go func() {
		// A descendant may keep the pipes open after the server itself has gone.
		<-p.Done()
		deadline := time.Now().Add(250 * time.Millisecond)
		_ = p.Stdout.SetReadDeadline(deadline) // fails only once it is closed
		_ = p.Stderr.SetReadDeadline(deadline)
	}()
	return t, nil
}

type transport struct {
	process *proc.Process
	in      *jsonrpc.Reader
	out     *jsonrpc.Writer
	logged  chan struct{} // closed when all of stderr has been copied
}

func (t *transport) Send(m *jsonrpc.Message, busy bool) error {
	switch {
	case m.IsNotification() && m.Method != mcp.Cancelled:
		return t.out.Offer(m)
	case busy:
		return t.out.Gather(m)
	}
	return t.out.Send(m)
}

func (t *transport) Receive() ([]byte, error) {
	line, err := t.in.Line()
	if err != nil && !errors.As(err, new(*jsonrpc.TooLongError)) {
		t.process.Stdout.Close()
	}
	return line, err
}

func (t *transport) Ending(wait time.Duration) string {
	select {
	case <-t.process.Done():
		return "ended (" + t.process.Status() + ")"
	case <-time.After(wait):
		return "closed its output"
	}
}

func (t *transport) Close() {
	t.process.Stop()
	<-t.logged
}

func (t *transport) Kill() {
	t.process.Kill()
	<-t.logged
}

func (t *transport) Process() (pid int, memory uint64) { return t.process.PID, t.process.Memory() }
