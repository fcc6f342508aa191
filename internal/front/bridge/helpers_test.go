package bridge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/internal/control"
	"sluice/internal/sys/nofollow"
)

// roleVariable makes the test binary a daemon or a client that a test can kill.
const roleVariable = "BRIDGE_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "daemon":
		_, err := Serve(os.Args[1], func(context.Context, *control.Request) *control.Response { select {} })
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "client":
		fmt.Println(nil)
		_, _ = Do(context.Background(), os.Args[1], ask("hold"), nil)
	default:
		goleak.VerifyTestMain(m)
	}
}

// spawn starts a role, and returns the function that kills it.
func spawn(t *testing.T, role, dir string) (kill func()) {
	t.Helper()
	cmd := exec.Command(os.Args[0], dir)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the %s did not start: %s", role, line)
	}
	return kill
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !cond(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func ask(query string) *control.Request {
	return &control.Request{Version: control.Version, Op: control.OpSearch, Query: query}
}

func askText(query string) string {
	return fmt.Sprintf(`{"version":%d,"op":"search","query":%q}`, control.Version, query)
}

// rig is a served bridge. Its handler answers with the query, but holds the
// query "hold" until release is closed or the client has gone.
type rig struct {
	*Server
	t                        *testing.T
	dir                      string
	held, cancelled, release chan struct{}
	seen                     chan *control.Request
}

func newRig(t *testing.T) *rig { return rigAt(t, filepath.Join(t.TempDir(), "bridge")) }

func rigAt(t *testing.T, dir string) *rig {
	t.Helper()
	const room = 2 * maxRunning
	r := &rig{
		t: t, dir: dir, seen: make(chan *control.Request, room),
		held: make(chan struct{}, room), cancelled: make(chan struct{}, room), release: make(chan struct{}),
	}
	var err error
	r.Server, err = Serve(dir, r.handle)
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) handle(ctx context.Context, req *control.Request) *control.Response {
	r.seen <- req
	switch req.Query {
	case "panic":
		panic("on purpose")
	case "hold":
		r.held <- struct{}{}
		select {
		case <-r.release:
		case <-r.t.Context().Done():
		case <-ctx.Done():
			r.cancelled <- struct{}{}
		}
	}
	return &control.Response{Note: req.Query, Result: req.Arguments}
}

func (r *rig) path(names ...string) string {
	return filepath.Join(append([]string{r.dir}, names...)...)
}

func (r *rig) answers() bool {
	resp, err := Do(r.t.Context(), r.dir, ask("ping"), nil)
	return err == nil && resp.Note == "ping"
}

func (r *rig) mustAnswer() {
	r.t.Helper()
	if resp, err := Do(r.t.Context(), r.dir, ask("ping"), nil); err != nil || resp.Note != "ping" {
		r.t.Fatalf("got %+v, %v; want the answer ping", resp, err)
	}
}

// drop publishes a request as a script would, with no lock.
func (r *rig) drop(name, content string) {
	r.t.Helper()
	r.plant(name, func(path string) error { return os.WriteFile(path, []byte(content), 0o600) })
}

func (r *rig) plant(name string, create func(path string) error) {
	r.t.Helper()
	draft := r.path(requests, "draft")
	must(r.t, create(draft))
	must(r.t, os.Rename(draft, r.path(requests, name)))
}

// collect waits for the answer to a dropped request, and removes it.
func (r *rig) collect(name string) *control.Response {
	r.t.Helper()
	root, err := nofollow.NoDir.Sub(r.dir)
	must(r.t, err)
	defer root.Close()
	eventually(r.t, "an answer to "+name, func() bool { return root.Has(responses, name) && !root.Has(taken, name) })
	f, err := root.OpenIn(responses, name)
	must(r.t, err)
	defer f.Close()
	resp, err := readResponse(f)
	must(r.t, errors.Join(err, root.Remove(responses, name)))
	return resp
}

type outcome struct {
	resp *control.Response
	err  error
}

func start(ctx context.Context, dir string, req *control.Request) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		resp, err := Do(ctx, dir, req, nil)
		done <- outcome{resp, err}
	}()
	return done
}

// files lists what is in these folders of a bridge, or in all of them.
func files(dir string, subs ...string) (names []string) {
	if len(subs) == 0 {
		subs = []string{requests, taken, responses, dead}
	}
	for _, sub := range subs {
		found, _ := fs.Glob(os.DirFS(dir), sub+"/*")
		names = append(names, found...)
	}
	return names
}
