package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/protocol/jsonrpc"
)

// tree makes a directory with src, its neighbours, and links between them.
func tree(t testing.TB) string {
	t.Helper()
	top := must(filepath.EvalSymlinks(t.TempDir()))
	for _, name := range []string{"src/a/b/file", "src/file", "src-evil/file", "out/deep/file", "out/file"} {
		path := filepath.Join(top, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o600) != nil {
			t.Fatal("cannot make", path)
		}
	}
	for link, target := range map[string]string{
		"src/exit": "../out/deep", "src/down": "a/b", "src/leak": top + "/out/file", "src/dangling": "../out/new", "src/loop": "loop",
		"src/caf\u00e9": "../out", "src/\u212a": "../out",
		"alias": "src", "out/entry": top + "/src/a", "out/shortcut": "../src/file", "out/dangling": "../src/new", "out/chain": "../alias/a",
	} {
		if err := os.Symlink(target, filepath.Join(top, link)); err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func pathArgument(path string) string { return `{"path":` + string(jsonrpc.Quote(path)) + `}` }

func TestUnder(t *testing.T) {
	top := tree(t)
	for want, paths := range map[string][]string{
		"match": {
			"@/src", "@/src/", "@/src/file", "/@//src/./file", "@/src/new", "@/src/new/deeper/x", "@/src/file/x", "@/out/../src/file", "/../..@/src",
			"@/src/new/../file", "@/src/down/file", "@/src/down/../x", "@/alias", "@/alias/new", "@/out/entry/new", "@/out/chain/b/file",
			"@/src/routes/$id.tsx", "@/src/Outer$Inner.class", "@/src/[id]/a b%20c 100%", "@/src/~", "@/src/日本語", "@/src/..x", "@/src/a$",
		},
		"no": {"/", "@", "@/src-evil/file", "@/srcx", "@/src/..", "@/src/../out/file", "@/src/exit/file", "@/src/exit/new/x", "@/out/new"},
		"unclear": {
			"", "src/file", "./x", "~", "~/x", "~root/x", "file://@/src/file", " @/src/file", `C:\src`, "$HOME/x",
			"@/src/$HOME/x", "@/src/${x}", "@/src/$(x)", `@/src/..\out`, "@/sr?/file", "@/src/new/*", "@/src/%2e%2e/out/file", "@/%73rc/file", "@/src ",
			"@/src/exit/../file", "@/out/entry/../file", "@/src/new/../../out/file", "@/out/new/../../src/file",
			"@/src/leak", "@/src/dangling", "@/out/dangling", "@/out/shortcut", "@/src/loop/x",
			"@/src/" + strings.Repeat("x", 300), "@/src" + strings.Repeat("/x", 3000), "/dev/fd/0/x",
		},
	} {
		for _, dir := range []string{"/src", "/alias"} {
			for _, path := range paths {
				for _, action := range []Action{Allow, Deny} {
					if got := judge(t, action, pathUnder(top+"/none", top+dir), pathArgument(strings.ReplaceAll(path, "@", top))); got != want {
						t.Errorf("%s under %s, %.80q: got %s, want %s", action, dir, path, got, want)
					}
				}
			}
		}
	}
}

func TestUnderOtherCases(t *testing.T) {
	top := tree(t)
	for _, c := range []struct{ dir, arguments, deny, allow string }{
		{"/src", `{"path":"@/src/exit"}`, "unclear", "no"},
		{"/src", `{"path":["@/src/a","@/out"]}`, "match", "no"},
		{"/src", `{"path":["@/src/a","x"]}`, "unclear", "unclear"},
		{"/src", `{"path":"[\"@/src/a\"]"}`, "unclear", "unclear"},
		{"/src", `{"path":3}`, "unclear", "unclear"},
		{"/src/file", `{"path":"@/alias/file"}`, "match", "match"},
		{"/src/new/dir", `{"path":"@/alias/new/dir/x"}`, "match", "match"},
		{"/src/new/dir", `{"path":"@/src/new"}`, "no", "no"},
		{"/src/new/dir", `{"path":"@/out/new/dir"}`, "no", "no"},
		{"/src/new/dir", `{"path":"@/src/NEW/dir"}`, "unclear", "unclear"},
		{"/src/new/\u00e9", `{"path":"@/src/new/e\u0301"}`, "unclear", "unclear"},
		{"/src/dangling", `{"path":"@/out/new/x"}`, "match", "match"},
		{"/src/loop", `{"path":"@/out/file"}`, "unclear", "unclear"},
	} {
		conditions, arguments := pathUnder(top+c.dir), strings.ReplaceAll(c.arguments, "@", top)
		if deny, allow := judge(t, Deny, conditions, arguments), judge(t, Allow, conditions, arguments); deny != c.deny || allow != c.allow {
			t.Errorf("%+v: deny %s, allow %s", c, deny, allow)
		}
	}

	if got := judge(t, Allow, pathUnder("/"), pathArgument(top+"/out/new")); got != "match" {
		t.Errorf("under /: %s", got)
	}

	// A Mac follows these links itself, and on Linux some servers do.
	for _, name := range []string{"cafe\u0301", "K"} {
		if got := judge(t, Allow, pathUnder(top+"/src"), pathArgument(top+"/src/"+name+"/file")); got == "match" {
			t.Errorf("%+q is taken for a new directory", name)
		}
	}

	both := pathUnder(top + "/src")
	both[0].Matches = must(ParsePattern(`\.go$`))
	for arguments, want := range map[string]string{`{"path":"@/src/x.go"}`: "match", `{"path":["@/src/x.c","@/out/x.go"]}`: "no"} {
		if got := judge(t, Deny, both, strings.ReplaceAll(arguments, "@", top)); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}

// oddDisk ignores case below top, may not enter "private", and counts its calls.
type oddDisk struct {
	hostDisk
	top   string
	calls *int
}

func (d oddDisk) Lstat(path string) (fs.FileInfo, error) {
	*d.calls++
	if strings.HasSuffix(path, "/private") {
		return nil, fs.ErrPermission
	}
	if rest, below := strings.CutPrefix(path, d.top); below {
		path = d.top + strings.ToLower(rest)
	}
	return os.Lstat(path)
}

func TestUnderOnOtherFileSystems(t *testing.T) {
	top := tree(t)
	decide := func(path string, rules int) (Decision, int) {
		var list []Rule
		for range rules {
			list = append(list, Rule{Arguments: pathUnder(top + "/src"), Action: Deny})
		}
		files := oddDisk{top: top, calls: new(0)}
		return Rules{List: list}.firstMatch(&Call{Arguments: []byte(pathArgument(top + path))}, files), *files.calls
	}
	if d, _ := decide("/SRC/New", 1); d.matched == nil {
		t.Errorf("another case passes: %s", d.Why())
	}
	if d, _ := decide("/out/private/x", 1); !strings.Contains(d.Why(), string(errUnreachable)) {
		t.Errorf("a closed directory: %s", d.Why())
	}
	_, once := decide("/out/file", 1)
	if _, calls := decide("/out/file", 50); calls != once {
		t.Errorf("50 rules take %d calls, and one takes %d", calls, once)
	}
}
