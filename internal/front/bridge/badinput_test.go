package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/control"
	"sluice/internal/sys/nofollow"
)

// bystander makes a directory that looks like a bridge's folder, and fails the
// test if anything in it has changed by the end.
func bystander(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "outside.json"), []byte(askText("outside")), 0o644))
	describe := func() (all string) {
		must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				all += fmt.Sprintln(path, info.Mode(), info.Size(), info.ModTime())
			}
			return err
		}))
		return all
	}
	before := describe()
	t.Cleanup(func() {
		if after := describe(); after != before {
			t.Errorf("outside the bridge,\n%sbecame\n%s", before, after)
		}
	})
	return dir
}

func TestWhatIsNotARequestIsRefusedAndMovedToDead(t *testing.T) {
	t.Parallel()
	outside := bystander(t)
	text := func(content string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(content), 0o600) }
	}
	r := newRig(t)
	for i, c := range []struct {
		name, want string
		create     func(path string) error
	}{
		{"empty", "not valid JSON", text("")},
		{"cut", "not valid JSON", text(`{"version":1,"op":"call","arguments":{"secret":`)},
		{"two", "not valid JSON", text(askText("a") + askText("b"))},
		{"deep", "not valid JSON", text(`{"version":1,"op":"call","arguments":` + strings.Repeat("[", 1<<20))},
		{"array", "wrong type", text(`["secret"]`)},
		{"type", "wrong type", text(`{"version":1,"op":"call","limit":"secret"}`)},
		{strings.Repeat("n", 250), "file name", text(askText("long"))},
		{"huge", "64 MiB", func(path string) error { return errors.Join(text("")(path), os.Truncate(path, maxRequestBytes+1)) }},
		{"link", "not a regular file", func(path string) error { return os.Symlink(filepath.Join(outside, "outside.json"), path) }},
		{"inner link", "not a regular file", func(path string) error { return os.Symlink("../"+ignoreFile, path) }},
		{"fifo", "not a regular file", func(path string) error { return syscall.Mkfifo(path, 0o600) }},
		{"directory", "not a regular file", func(path string) error { return os.MkdirAll(filepath.Join(path, "inner"), 0o700) }},
	} {
		r.plant(c.name+messageSuffix, c.create)
		resp := r.collect(c.name + messageSuffix)
		if resp.Error == nil || resp.Error.Kind != control.KindUsage || !strings.Contains(resp.Error.Message, c.want) || strings.Contains(resp.Error.Message, "secret") {
			t.Errorf("%s: got %v, want %q", c.name, resp.Error, c.want)
		}
		if got := files(r.dir, dead); len(got) != i+1 {
			t.Fatalf("%s: dead/ holds %v", c.name, got)
		}
	}
	if len(r.seen) > 0 {
		t.Errorf("%+v reached the handler", <-r.seen)
	}
	r.mustAnswer()
}

func TestTheClientSendsNothingPastTheLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var refused *control.Error
	if _, err := deliver(t.Context(), r.dir, make([]byte, maxRequestBytes+1), ask(""), nil); !errors.As(err, &refused) || len(files(r.dir)) > 0 {
		t.Errorf("got %v, and left %v", err, files(r.dir))
	}
}

func TestThingsInTheWayOfARequestAreNotFollowed(t *testing.T) {
	t.Parallel()
	outside := bystander(t)
	r := newRig(t)
	must(t, os.Symlink(filepath.Join(outside, "outside.json"), r.path(responses, "a.json")))
	must(t, os.MkdirAll(r.path(taken, "a.json", "inner"), 0o700))
	r.drop("a.json", askText("a"))
	if resp := r.collect("a.json"); resp.Note != "a" {
		t.Errorf("got %+v", resp)
	}
}

func TestPartsSwappedForLinksAreReplaced(t *testing.T) {
	t.Parallel()
	for _, name := range []string{requests, taken, responses, dead, lockFile} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := bystander(t)
			if name == lockFile {
				target = filepath.Join(target, "new")
			}
			r := newRig(t)
			r.drop("slow.json", askText("hold"))
			<-r.held
			eventually(t, "the swap", func() bool { return os.RemoveAll(r.path(name)) == nil && os.Symlink(target, r.path(name)) == nil })
			close(r.release)
			if name != requests {
				r.drop("bad.json", "{")
			}
			eventually(t, "recovery", func() bool {
				info, err := os.Lstat(r.path(name))
				return err == nil && info.Mode()&fs.ModeSymlink == 0 && r.answers()
			})
			for r.Close(); len(r.seen) > 0; {
				if req := <-r.seen; req.Query == "outside" {
					t.Error("a file outside the bridge was run")
				}
			}
		})
	}
}

func TestABridgeOrAncestorSwappedForALinkIsLetGo(t *testing.T) {
	t.Parallel()
	for _, swapped := range []string{"a", "a/bridge"} {
		t.Run(swapped, func(t *testing.T) {
			t.Parallel()
			outside, project := bystander(t), t.TempDir()
			must(t, os.WriteFile(filepath.Join(project, ".git"), []byte("gitdir: elsewhere"), 0o600))
			r := rigAt(t, filepath.Join(project, "a", "bridge"))
			lock, err := nofollow.NoDir.Open(r.path(lockFile), os.O_RDONLY)
			must(t, err)
			defer lock.Close()
			path := filepath.Join(project, swapped)
			eventually(t, "the swap", func() bool { return os.RemoveAll(path) == nil && os.Symlink(outside, path) == nil })
			eventually(t, "the lock's release", func() bool { return !lock.Locked() })
			must(t, os.Remove(path))
			eventually(t, "recovery", r.answers)
		})
	}
}

func TestGitIgnoresTheBridgeAndCleanDoesNotEndIt(t *testing.T) {
	t.Parallel()
	project := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = project, []string{"HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	git("init", "-q")
	r := rigAt(t, filepath.Join(project, "tmp", "bridge"))
	for range 2 {
		r.drop("notes.txt", "")
		if status := git("status", "--porcelain", "--untracked-files=all"); status != "" {
			t.Errorf("git sees %s", status)
		}
		if removed := git("clean", "-xfd"); !strings.Contains(removed, "tmp/") {
			t.Fatalf("git clean said %q", removed)
		}
		eventually(t, "recovery", r.answers)
	}
	for _, sub := range []string{".", requests, taken, responses, dead} {
		if info, err := os.Stat(r.path(sub)); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v", sub, info, err)
		}
	}
}

func TestADeletedProjectDoesNotComeBack(t *testing.T) {
	t.Parallel()
	project := filepath.Join(t.TempDir(), "project")
	must(t, os.Mkdir(filepath.Join(filepath.Dir(project), ".git"), 0o700)) // a sandbox's placeholder, and no repository
	s, err := newDirectory(filepath.Join(project, "bridge"))
	must(t, err)
	must(t, s.establish())
	defer s.release()
	must(t, os.RemoveAll(project))
	if err := s.establish(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestServeRefusesADirectoryThatIsNotItsToUse(t *testing.T) {
	t.Parallel()
	base, outside := t.TempDir(), bystander(t)
	must(t, os.Symlink(outside, filepath.Join(base, "link")))
	must(t, os.WriteFile(filepath.Join(base, "file"), nil, 0o600))
	must(t, os.MkdirAll(filepath.Join(base, "repository", ".git"), 0o700))
	must(t, os.WriteFile(filepath.Join(base, "repository", ".git", "HEAD"), nil, 0o600))
	must(t, os.Mkdir(filepath.Join(base, "shared"), 0o700))
	must(t, os.Chmod(filepath.Join(base, "shared"), 0o777|fs.ModeSticky))
	cases := map[string]string{"link": "is a link", "file": "not a directory", "repository": "is a repository", "shared": "other users"}
	if os.Geteuid() == 0 { // only root can make such a directory
		must(t, os.Mkdir(filepath.Join(base, "foreign"), 0o700))
		must(t, os.Chown(filepath.Join(base, "foreign"), 12345, 12345))
		cases["foreign"] = "another user"
	}
	for name, want := range cases {
		if _, err := Serve(filepath.Join(base, name), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		askText("x"), "\ufeff" + askText("x"), "", "null", "[]", `{"version":2,"op":7}`, `{"version":1,"op":"adopt"}`,
		`{"version":1,"op":"call","caller":{"env":["A=b"],"dir":"/"},"Op":"reload","inputs":{"workspace":"/w"}}`,
		`{"version":1,"op":"call","arguments":{"a": 1.10,"a":"\ud800` + "\xff" + `"},"pairs":["k=v"],"timeout_seconds":1e3}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		req, refused := decodeRequest(data)
		if refused == nil {
			refused = validate(req)
		}
		resp := control.Response{Error: refused}
		if refused == nil {
			valid := jsontext.Value(bytes.TrimPrefix(data, []byte("\ufeff"))).IsValid(control.Verbatim())
			if !valid || req.Caller != nil || !req.Op.Bridged() || req.Version != control.Version || !bytes.Contains(data, req.Arguments) {
				t.Fatalf("admitted %+v", req)
			}
			resp.Result = req.Arguments
		} else if len(refused.Message) > 200 {
			t.Fatalf("the refusal quotes the request: %s", refused.Message)
		}
		parts, err := encodeResponse(resp)
		must(t, err)
		var got control.Response
		must(t, json.Unmarshal(bytes.Join(parts, nil), &got, control.Verbatim()))
		if !bytes.Equal(got.Result, resp.Result) || (got.Error == nil) != (refused == nil) {
			t.Fatalf("%+v became %+v", resp, got)
		}
	})
}
