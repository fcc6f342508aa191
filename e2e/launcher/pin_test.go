//go:build servers

package launcher

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

const lockFile = "~/.config/sluice/config.yaml.lock"

func (f *fixture) version(flags ...string) string {
	f.t.Helper()
	return harness.Decode[started](f.t, f.OK(append([]string{"call", "s", "self", "--text"}, flags...)...)).Version
}

func TestPinHoldsTheVersionThatWasResolved(t *testing.T) {
	f := setUp(t, asMigrated, "npx", "-y", "plain@latest")
	expect.Is(t, f.version(), "1.0.0")
	f.registry.publish(plain("1.1.0"))
	f.age()
	expect.OutputContains(t, f.OK("pin", "s", "--yes"), "package plain 1.0.0")

	// None of what renews a floating version does so now, or even installs the new one.
	f.OK("daemon", "stop")
	expect.Is(t, f.version(), "1.0.0")
	expect.Is(t, f.version("--no-daemon"), "1.0.0")
	expect.OutputContains(t, f.OK("list", "s", "--refresh"), "v1.0.0")
	f.OK("restart", "s")
	expect.Is(t, f.version(), "1.0.0")
	for _, path := range f.Find("package.json") {
		expect.OutputLacks(t, f.ReadFile(path), "1.1.0")
	}

	// So it is on a machine that has only the profile and the lock file.
	f.OK("daemon", "stop")
	f.remove("~/.local/state")
	f.remove("~/.npm")
	c := f.Connect(harness.Options{}, "s")
	expect.Equal(t, "the tools", c.Tools(), []string{"self", "echo", "v1.0.0"})

	pinned := f.ReadFile(lockFile)
	declined := expect.Exit(t, f.Run("pin", "s", "--update"), 1, "not confirmed")
	expect.OutputContains(t, declined.Stdout, "-plain 1.0.0\n+plain 1.1.0", `tool "v1.0.0" removed`, `tool "v1.1.0" added`)
	expect.OutputContains(t, f.OK("pin", "s"), "s=unchanged")
	expect.Is(t, f.ReadFile(lockFile), pinned)
	expect.Is(t, f.version(), "1.0.0")

	f.OK("pin", "s", "--update", "--yes")
	c.Await("notifications/tools/list_changed")
	expect.Equal(t, "the tools", c.Tools(), []string{"self", "echo", "v1.1.0"})
	expect.Is(t, f.version(), "1.1.0")
	expect.OutputLacks(t, f.OK("status")+f.ReadFile(lockFile), "problem", "1.0.0")
	expect.ExitWithNoOutput(t, f.Run("diff", "s"), 0, "as it was pinned")

	f.registry.requireToken("which nobody has")
	expect.Exit(t, f.Run("pin", "s", "--update", "--yes"), 1, "cannot learn the version", "401")
}

func TestPinHoldsARangeWhereNPMStays(t *testing.T) {
	f := setUp(t, asMigrated+", launcher: keep", "npm", "exec", "--yes", "--package=plain@^1.0.0", "--", "plain-server")
	f.OK("pin", "s", "--yes")
	for _, version := range []string{"1.10.0", "1.9.0", "2.0.0"} {
		f.registry.publish(plain(version))
	}
	f.remove("~/.npm")
	got := f.ask(f.Connect(harness.Options{}, "s"))
	expect.Is(t, got.Version, "1.0.0")
	expect.Is(t, got.Parent != f.Broker().PID, true)
	expect.OutputContains(t, f.OK("pin", "s", "--update", "--yes"), "+plain 1.10.0")
}

func TestPinOutranksAnotherVersionInTheProfile(t *testing.T) {
	f := setUp(t, asMigrated, "npx", "-y", "plain@1.0.0")
	f.registry.publish(plain("1.1.0"))
	f.OK("pin", "s", "--yes")
	profile := strings.TrimSuffix(lockFile, ".lock")
	f.WriteFile(profile, strings.Replace(f.ReadFile(profile), "1.0.0", "1.1.0", 1))
	expect.Is(t, f.version(), "1.0.0")
	expect.OutputContains(t, f.Run("status").Stdout, "asks for version 1.1.0, and starts at the pinned 1.0.0")
	f.OK("pin", "s", "--update", "--yes")
	expect.Is(t, f.version(), "1.1.0")
}

func TestPinSaysThatAProjectsOwnPackageIsNotHeld(t *testing.T) {
	f := setUp(t, asMigrated, "npx", "-y", "plain")
	own := plain("0.1.0")
	own.Bin = map[string]string{"plain": "server.js"}
	f.WriteFile("package.json", encode(own))
	f.writeProgram("server.js", serverSource)
	expect.Exit(t, f.Run("pin", "s", "--update", "--yes"), 0, "not its version", "comes from the project")
	expect.Is(t, f.version(), "0.1.0")
}

// publishInstalled publishes a real server's own program, from a part of .tools.
// It finds its dependencies there too, through a link above npm's cache.
func (f *fixture) publishInstalled(part, name string) (version string) {
	dir := filepath.Join(harness.Repo(), ".tools", part, "node_modules", name)
	m := harness.Decode[manifest](f.t, f.ReadFile(dir+"/package.json"))
	m.Scripts = nil
	files := map[string]string{"package.json": encode(m)}
	scripts, _ := filepath.Glob(dir + "/dist/*.js") // the pattern is valid
	for _, path := range scripts {
		files["dist/"+filepath.Base(path)] = f.ReadFile(path)
	}
	f.registry.publishFiles(m, files)
	return m.Version
}

func TestUpgradeOfARealServerIsCaughtShownAndAccepted(t *testing.T) {
	const name = "@modelcontextprotocol/server-memory"
	f := setUp(t, asMigrated, "npx", "-y", name+"@latest")
	harness.Symlink(t, filepath.Join(harness.Repo(), ".tools/servers/node_modules"), f.Path("~/node_modules"))
	earlier := f.publishInstalled("earlier-servers", name)
	expect.OutputContains(t, f.OK("pin", "s", "--yes"), "package "+name+" "+earlier, "read_graph")
	pinned := f.ReadFile(lockFile)
	later := f.publishInstalled("servers", name)

	// The pin keeps the upgrade out.
	f.OK("list", "s", "--refresh")
	f.OK("call", "s", "read_graph")
	expect.OutputLacks(t, f.OK("describe", "s", "read_graph", "--json"), "readOnlyHint")

	// Where it gets in all the same, here by a lock file that holds no version, its changed tools are withheld.
	f.WriteFile(lockFile, pinned[:strings.Index(pinned, `"package"`)]+pinned[strings.Index(pinned, `"tools"`):])
	f.OK("restart", "s")
	expect.ExitWithNoOutput(t, f.Run("call", "s", "read_graph"), 3, "withheld")
	expect.OutputContains(t, f.Run("status").Stdout, `tool "read_graph"`)
	expect.OutputContains(t, f.OK("diff", "s"), `tool "read_graph" changed`, `+    "readOnlyHint": true`)

	f.WriteFile(lockFile, pinned)
	shown := expect.Exit(t, f.WithStdin("y\n").Run("pin", "s", "--update"), 0, "Accept these changes").Stdout
	expect.OutputContains(t, shown, fmt.Sprintf("-%s %s\n+%[1]s %[3]s", name, earlier, later), `tool "read_graph" changed`, `+    "readOnlyHint": true`)
	f.OK("call", "s", "read_graph")
	expect.OutputContains(t, f.OK("describe", "s", "read_graph", "--json"), "readOnlyHint")
	expect.OutputLacks(t, f.OK("status"), "problem")
}

const pythonServer = `
import json, sys
def main():
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}},
        "tools/list": {"tools": [{"name": "self", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps({"version": VERSION})}]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}), flush=True)
`

// publishWheel puts a version of the Python package plain-server in the directory ~/wheels.
func (f *fixture) publishWheel(version string) {
	var packed bytes.Buffer
	archive, info := zip.NewWriter(&packed), "plain_server-"+version+".dist-info/"
	for name, text := range map[string]string{
		"plain_server.py":         fmt.Sprintf("VERSION = %q\n%s", version, pythonServer),
		info + "METADATA":         "Metadata-Version: 2.1\nName: plain-server\nVersion: " + version + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\nplain-server = plain_server:main\n",
		info + "RECORD":           "",
	} {
		file, _ := archive.Create(name) // writes to memory cannot fail
		_, _ = file.Write([]byte(text))
	}
	_ = archive.Close()
	f.WriteFile("~/wheels/plain_server-"+version+"-py3-none-any.whl", packed.String())
}

func TestPinHoldsAVersionOfUvx(t *testing.T) {
	t.Parallel()
	for _, words := range []string{"plain-server", "-q --from plain_server<2 plain-server"} {
		t.Run(words, func(t *testing.T) {
			f := setUp(t, asMigrated, append([]string{"uvx"}, strings.Fields(words)...)...)
			f.WriteFile("~/.config/uv/uv.toml", fmt.Sprintf("no-index = true\nfind-links = [%q]\npython-downloads = \"never\"\n", f.Path("~/wheels")))
			f.publishWheel("1.0")
			expect.OutputContains(t, f.OK("pin", "s", "--yes"), "package plain-server 1.0")
			f.publishWheel("1.1")
			f.remove("~/.cache/uv")
			expect.Is(t, f.version(), "1.0")
			expect.OutputContains(t, f.OK("pin", "s", "--update", "--yes"), "+plain-server 1.1")
			expect.Is(t, f.version(), "1.1")
		})
	}
}
