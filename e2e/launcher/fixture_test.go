//go:build servers

package launcher

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

//go:embed testdata/server.js
var serverSource string

// manifest is a package.json, and with Dist a registry's entry for it.
type manifest struct {
	Name    string            `json:"name"`
	Version string            `json:"version"`
	Type    string            `json:"type,omitempty"`
	Bin     map[string]string `json:"bin"`
	Scripts map[string]string `json:"scripts,omitempty"`
	Dist    map[string]string `json:"dist,omitempty"`
}

func plain(version string) manifest {
	return manifest{Name: "plain", Version: version, Bin: map[string]string{"plain-server": "server.js"}}
}

func encode(value any) string {
	text, _ := json.Marshal(value) // the tests' own values always encode
	return string(text)
}

// registry is an npm registry on loopback.
type registry struct {
	*httptest.Server

	mu       sync.Mutex
	versions map[string][]manifest // the last is the latest
	tarballs map[string][]byte
	token    string // if set, every request needs it
}

func (r *registry) publish(m manifest) {
	files := map[string]string{"package.json": encode(m)}
	for _, file := range m.Bin {
		files[file] = serverSource
	}
	r.publishFiles(m, files)
}

func (r *registry) publishFiles(m manifest, files map[string]string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for name, text := range files { // writes to memory cannot fail
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(text))})
		_, _ = archive.Write([]byte(text))
	}
	_, _ = archive.Close(), zipped.Close()
	path := "/" + m.Name + "/-/" + m.Version + ".tgz"
	sum := sha512.Sum512(packed.Bytes())
	m.Dist = map[string]string{"tarball": r.URL + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions[m.Name], r.tarballs[path] = append(r.versions[m.Name], m), packed.Bytes()
}

func (r *registry) requireToken(token string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.token = token
}

func (r *registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch all := r.versions[req.URL.Path[1:]]; {
	case r.token != "" && req.Header.Get("Authorization") != "Bearer "+r.token:
		w.WriteHeader(http.StatusUnauthorized)
	case r.tarballs[req.URL.Path] != nil:
		_, _ = w.Write(r.tarballs[req.URL.Path])
	case all == nil:
		http.NotFound(w, req)
	default:
		byVersion := map[string]manifest{}
		for _, m := range all {
			byVersion[m.Version] = m
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name":%q,"dist-tags":{"latest":%q},"versions":%s}`, all[0].Name, all[len(all)-1].Version, encode(byVersion))
	}
}

// fixture is a home with real npm, whose only registry is the test's, and a profile with the upstream s.
type fixture struct {
	*harness.Env
	t        *testing.T
	registry *registry
	argv     []string
}

// asMigrated are the fields with which a server inherits what it would from its agent.
const asMigrated = `pass_env: ["*"]`

func setUp(t *testing.T, fields string, argv ...string) *fixture {
	t.Parallel()
	r := &registry{versions: map[string][]manifest{}, tarballs: map[string][]byte{}}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	r.publish(plain("1.0.0"))
	e := harness.New(t)
	e = e.WithEnv("PATH="+filepath.Dir(harness.Tool(t, "npx"))+":/usr/bin:/bin", "npm_config_registry="+r.URL, "npm_config_prefix="+e.Path("~/global"))
	e.WriteFile("~/.npmrc", quietNPM+"registry=http://127.0.0.1:"+fmt.Sprint(harness.FreePort(t))+"/\n")
	e.Profile(fmt.Sprintf("name: test\nqualifiers: {basic: {tools: [echo]}}\nupstreams:\n  s: {command: %s, args: %s, protocol: legacy, %s}\n", argv[0], encode(argv[1:]), fields))
	return &fixture{e, t, r, argv}
}

// quietNPM keeps npm from asking for anything but packages, and from trying again.
const quietNPM = "audit=false\nfund=false\nupdate-notifier=false\nfetch-retries=0\n"

// on returns a copy that runs commands with another directory or other variables.
func (f *fixture) on(e *harness.Env) *fixture { return &fixture{e, f.t, f.registry, f.argv} }

func (f *fixture) addSettings(lines string) { f.WriteFile("~/.npmrc", f.ReadFile("~/.npmrc")+lines) }

// started is what a server says of itself.
type started struct {
	Argv    []string          `json:"argv"`
	Dir     string            `json:"dir"`
	Env     map[string]string `json:"env"`
	Parent  int               `json:"parent"`
	Version string            `json:"version"`
}

func (f *fixture) ask(c *harness.Client) started {
	f.t.Helper()
	defer c.Close()
	return harness.Decode[started](f.t, c.Text("self", "{}"))
}

func (f *fixture) direct() started {
	f.t.Helper()
	return f.ask(f.Stdio(harness.Options{}, harness.Tool(f.t, f.argv[0]), f.argv[1:]...))
}

// brokered starts the server through Sluice, and checks that the daemon is its parent and how often npm ran.
func (f *fixture) brokered(npmRuns int) started {
	f.t.Helper()
	before := f.npmRuns()
	got := f.ask(f.Connect(harness.Options{}, "s"))
	expect.Equal(f.t, "the server's parent", got.Parent, f.Broker().PID)
	expect.Equal(f.t, "the runs of npm", f.npmRuns()-before, npmRuns)
	return got
}

// npmRuns counts npm's logs, of which each run writes one. It keeps only ten, so tests stay below that.
func (f *fixture) npmRuns() int { return len(f.Find("*-debug-0.log")) }

// same compares all that a server can tell, but for the variable that marks its tree.
func (f *fixture) same(when string, got, want started) {
	f.t.Helper()
	expect.Equal(f.t, "argv "+when, got.Argv, want.Argv)
	expect.Equal(f.t, "the directory "+when, got.Dir, want.Dir)
	expect.Equal(f.t, "the version "+when, got.Version, want.Version)
	names := slices.Concat(slices.Collect(maps.Keys(got.Env)), slices.Collect(maps.Keys(want.Env)))
	for _, name := range harness.Distinct(names) {
		value, set := got.Env[name]
		if wanted, wantSet := want.Env[name]; name != "SLUICE_TREE" && (value != wanted || set != wantSet) {
			f.t.Errorf("%s %s is %q (set: %v), and directly %q (set: %v)", name, when, value, set, wanted, wantSet)
		}
	}
}

// compare checks a start that asks npm, and one that does not, against a direct one.
func (f *fixture) compare() started {
	f.t.Helper()
	first, second, want := f.brokered(1), f.brokered(0), f.direct()
	f.same("at first", first, want)
	f.same("once remembered", second, want)
	return want
}

// records returns the paths of what Sluice has remembered.
func (f *fixture) records() []string {
	return slices.DeleteFunc(f.Find("s.*.json"), func(path string) bool { return !strings.Contains(path, "/packages/") })
}

func (f *fixture) remove(name string) {
	if err := os.RemoveAll(f.Path(name)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) writeProgram(name, text string) string {
	path := f.WriteFile(name, text)
	if err := os.Chmod(path, 0o755); err != nil {
		f.t.Fatal(err)
	}
	return path
}
