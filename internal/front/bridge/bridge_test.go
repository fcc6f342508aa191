package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/control"
	"sluice/internal/sys/nofollow"
	"sluice/internal/sys/watch"
)

func TestCallersAtOnceGetTheirOwnAnswersAndLeaveNothing(t *testing.T) {
	r := newRig(t)
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			for j := range 10 {
				query := fmt.Sprint(i, "/", j)
				if resp, err := Do(t.Context(), r.dir, ask(query), nil); err != nil || resp.Note != query {
					t.Errorf("%s got %+v, %v", query, resp, err)
				}
			}
		})
	}
	callers.Wait()
	if left := files(r.dir); len(left) > 0 || len(r.seen) != 500 {
		t.Errorf("500 requests ran %d times and left %v", len(r.seen), left)
	}
}

func TestResultsPassByteForByte(t *testing.T) {
	t.Parallel()
	const odd = `{"n":9007199254740993,"f":1.10,"n":"\u00e9\/<` + "\xff" + `"}`
	const result = `{ "spaced" : ` + odd + ` }`
	dir := t.TempDir()
	s, err := Serve(dir, func(_ context.Context, req *control.Request) *control.Response {
		if string(req.Arguments) != odd {
			t.Errorf("the arguments became %s", req.Arguments)
		}
		return &control.Response{Result: jsontext.Value(result), IsError: true}
	})
	must(t, err)
	defer s.Close()
	resp, err := Do(t.Context(), dir, &control.Request{Version: control.Version, Op: control.OpCall, Arguments: jsontext.Value(odd)}, nil)
	must(t, err)
	if string(resp.Result) != result || !resp.IsError || resp.Version != control.Version || resp.Release == "" {
		t.Errorf("got %+v with the result %s", resp, resp.Result)
	}
}

func TestAnyJSONFileIsARequest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	longest := strings.Repeat("n", maxNameBytes-len(messageSuffix)) + messageSuffix
	for _, name := range []string{"a.json", "a.json", ".json", "two words\n.json", longest} {
		r.drop(name, "\ufeff\r\n"+askText(name)+"\r\n")
		if resp := r.collect(name); resp.Note != name {
			t.Errorf("%q got %+v", name, resp)
		}
	}
	r.drop("notes.txt", askText("not a request"))
	r.mustAnswer()
	if left := files(r.dir); len(left) != 1 || left[0] != "requests/notes.txt" {
		t.Errorf("left %v", left)
	}
}

func TestTheHandlerSeesNoCallerAndOnlyBridgedOperations(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, text := range []string{
		`{"version":1,"op":"adopt"}`, `{"version":1,"op":"connect"}`, `{"version":1}`, `{"op":"status"}`, `null`,
		`{"version":2,"op":"status"}`, `{"version":2,"op":{"new":"shape"}}`, `{"version":1,"op":"status","op":"reload"}`,
	} {
		r.drop("r.json", text)
		if resp := r.collect("r.json"); resp.Error == nil || resp.Version != control.Version || len(r.seen) > 0 {
			t.Fatalf("%s got %+v", text, resp)
		}
	}
	r.drop("r.json", `{"version":1,"op":"call","caller":{"env":["PATH=/planted"],"dir":"/planted"},"later":1}`)
	if req := <-r.seen; req.Caller != nil {
		t.Errorf("the handler was given %+v", req.Caller)
	}
}

func TestASlowCallHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	slow := start(t.Context(), r.dir, ask("hold"))
	<-r.held
	r.mustAnswer()
	close(r.release)
	if got := <-slow; got.err != nil || got.resp.Note != "hold" {
		t.Errorf("got %+v", got)
	}
}

func TestAPanicCostsOneRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	resp, err := Do(t.Context(), r.dir, ask("panic"), nil)
	if err != nil || resp.Error == nil || !strings.Contains(resp.Error.Message, "unknown") {
		t.Errorf("got %+v, %v", resp, err)
	}
	r.mustAnswer()
}

func TestPollingServesWithoutEvents(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, dir: filepath.Join(t.TempDir(), "bridge"), seen: make(chan *control.Request, 2)}
	s, err := serve(r.dir, r.handle, watch.None{}, pollEvery)
	must(t, err)
	defer s.Close()
	r.mustAnswer()
	must(t, os.RemoveAll(r.dir))
	eventually(t, "recovery", r.answers)
}

// nameless is a watcher that, like kqueue, tells only which directory has changed.
type nameless struct {
	watch.Watcher
	events chan watch.Event
}

func (n nameless) Events() <-chan watch.Event { return n.events }

func TestEventsWithoutNamesServeWithoutPolling(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, dir: filepath.Join(t.TempDir(), "bridge"), seen: make(chan *control.Request, 8)}
	watcher := nameless{watch.New(), make(chan watch.Event, 1024)}
	go func() {
		for {
			select {
			case event := <-watcher.Watcher.Events():
				watcher.events <- watch.Event{Dir: event.Dir}
			case <-t.Context().Done():
				return
			}
		}
	}()
	s, err := serve(r.dir, r.handle, watcher, time.Hour)
	must(t, err)
	defer s.Close()
	for range 3 {
		r.mustAnswer()
	}
	must(t, os.RemoveAll(r.dir))
	eventually(t, "recovery", r.answers)
}

func TestAClientThatGoesCancelsItsRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := start(ctx, r.dir, ask("hold"))
	<-r.held
	cancel()
	if got := <-done; !errors.Is(got.err, context.Canceled) {
		t.Errorf("got %+v", got)
	}
	<-r.cancelled

	kill := spawn(t, "client", r.dir)
	<-r.held
	kill()
	<-r.cancelled
	eventually(t, "an empty bridge", func() bool { return len(files(r.dir)) == 0 })
}

func TestADeadClientsRequestIsNotRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.drop("x"+heldSuffix, askText("too late"))
	eventually(t, "an empty bridge", func() bool { return len(files(r.dir)) == 0 })
	if len(r.seen) > 0 {
		t.Error("it ran")
	}
}

func TestSweepKeepsOnlyWhatSomeoneMayWant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Close()
	for _, name := range []string{
		"taken/running.json", "taken/orphan.json", "taken/gone.held.json", "responses/gone.held.json",
		"responses/script.json", "responses/half.tmp", "requests/half.tmp", "dead/bad.json", "taken/paused.held.json", "responses/paused.held.json",
	} {
		must(t, os.WriteFile(r.path(name), nil, 0o600))
	}
	root, err := nofollow.NoDir.Sub(r.dir)
	must(t, err)
	defer root.Close()
	paused, err := root.OpenIn(taken, "paused.held.json")
	must(t, err)
	defer paused.Close()
	must(t, paused.Lock())

	for _, step := range []struct {
		later time.Duration
		want  string
	}{
		{time.Minute, "requests/half.tmp taken/paused.held.json taken/running.json responses/half.tmp responses/paused.held.json responses/script.json dead/bad.json"},
		{keepUnheld + time.Minute, "taken/paused.held.json taken/running.json responses/paused.held.json dead/bad.json"},
		{keepDead + time.Minute, "taken/paused.held.json taken/running.json responses/paused.held.json"},
	} {
		sweep(root, func(name string) bool { return name == "running.json" }, step.later)
		if got := strings.Join(files(r.dir), " "); got != step.want {
			t.Errorf("after %v:\n got %s\nwant %s", step.later, got, step.want)
		}
	}
}

func TestNoDaemon(t *testing.T) {
	t.Parallel()
	stopped, killed, absent := newRig(t), t.TempDir(), filepath.Join(t.TempDir(), "absent")
	stopped.Close()
	spawn(t, "daemon", killed)()
	for _, dir := range []string{stopped.dir, killed, absent, t.TempDir()} {
		if _, err := Do(t.Context(), dir, ask("x"), nil); !errors.Is(err, ErrNoDaemon) || len(files(dir)) > 0 {
			t.Errorf("%s: got %v, and left %v", dir, err, files(dir))
		}
	}
	if _, err := os.Stat(absent); err == nil {
		t.Error("a client made the directory")
	}
}

func TestWhatADeadDaemonTookIsNeverRunAgain(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir()}
	kill := spawn(t, "daemon", r.dir)
	waiting := start(t.Context(), r.dir, ask("once"))
	r.drop("script.json", askText("once"))
	// This client does not look until the next daemon has the lock.
	asleep, err := send(r.dir, []byte(askText("once")))
	must(t, err)
	defer asleep.close()
	eventually(t, "three taken requests", func() bool { return len(files(r.dir, taken)) == 3 })
	kill()
	if got := <-waiting; !errors.Is(got.err, ErrLost) {
		t.Errorf("got %+v", got)
	}

	r = rigAt(t, r.dir)
	if _, err := asleep.await(t.Context(), nil); !errors.Is(err, ErrLost) {
		t.Errorf("under the next daemon, got %v", err)
	}
	r.mustAnswer()
	if len(r.seen) != 1 || len(files(r.dir)) > 0 {
		t.Errorf("%d requests ran, and %v are left", len(r.seen), files(r.dir))
	}
}

func TestCloseAnswersThoseInFlightAndTurnsAwayTheRest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	slow := start(t.Context(), r.dir, ask("hold"))
	<-r.held
	go r.Close()
	<-r.closing
	if _, err := Do(t.Context(), r.dir, ask("late"), nil); !errors.Is(err, ErrNoDaemon) {
		t.Errorf("a newcomer got %v", err)
	}
	if _, err := Serve(r.dir, r.handle); !errors.Is(err, errServed) {
		t.Errorf("a second daemon got %v", err)
	}
	close(r.release)
	if got := <-slow; got.err != nil || got.resp.Note != "hold" {
		t.Errorf("got %+v", got)
	}
	r.Close()
	rigAt(t, r.dir).mustAnswer()
}

func TestStopIsAnsweredAndReturnsOnceTheBridgeIsFree(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for range 20 {
		server := make(chan *Server, 1)
		s, err := Serve(dir, func(context.Context, *control.Request) *control.Response {
			s := <-server
			go s.Close()
			<-s.closing
			return &control.Response{Note: "stopped"}
		})
		must(t, err)
		server <- s
		resp, err := Do(t.Context(), dir, &control.Request{Version: control.Version, Op: control.OpStop}, nil)
		if err != nil || resp.Note != "stopped" {
			t.Fatalf("got %+v, %v", resp, err)
		}
		if _, err := send(dir, nil); !errors.Is(err, ErrNoDaemon) {
			t.Fatalf("after stop, got %v", err)
		}
		s.Close()
	}
}

func TestPastTheLimitInFlightOneRequestIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range maxRunning {
		r.drop(strconv.Itoa(i)+messageSuffix, askText("hold"))
		<-r.held
	}
	resp, err := Do(t.Context(), r.dir, ask("one more"), nil)
	if err != nil || resp.Error == nil || !strings.Contains(resp.Error.Message, "limit") {
		t.Errorf("got %+v, %v", resp, err)
	}
	close(r.release)
	eventually(t, "room again", r.answers)
}

func TestBytesInFlightAreBounded(t *testing.T) {
	s := &Server{running: map[string]int64{}}
	if !s.enter("a", maxRunningBytes) || s.enter("b", 1) {
		t.Fatal("the limit is not where it is said to be")
	}
	if s.leave("a"); !s.enter("b", 1) {
		t.Error("an answered request still counts")
	}
}
