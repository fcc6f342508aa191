// Package layout tests which packages may import which, and how far a type's methods are spread.
package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// layoutRows lists the packages under internal/. Each imports only from rows above its own.
var layoutRows = []string{
	"sys/platform",
	"sys/tuning sys/nofollow sys/watch sys/inherit",
	"version text/suggest text/termtext protocol/jsonrpc sys/proc sys/ipc sys/privfile sys/wsl pkgcmd",
	"policy secret textedit known connectlog",
	"control profile protocol/mcp audit tools/tooldoc",
	"httpenv",
	"auth pin example profile/paths profile/edit upstream/conn upstream/catalog upstream/stdio/launch tools/search tools/toolargs skill agents/config",
	"audit/summary service agents/inventory",
	"profile/lastgood upstream/stdio upstream/remote upstream/conntest upstream/pool upstream/qualify agents/migrate doctor",
	"failure manage",
	"upstream",
	"broker/view broker/interact broker/notify broker/order",
	"broker/approval",
	"broker",
	"broker/ops",
	"front/mcphttp front/socket front/bridge",
	"client",
	"daemon",
	"cli",
}

// layoutTestOnly holds the import paths, with all below them, that the binary must not link.
var layoutTestOnly = []string{
	"testing",
	"net/http/httptest",
	"sluice/e2e",
	"sluice/bench",
	"sluice/internal/upstream/conntest",
	"github.com/modelcontextprotocol/go-sdk/mcp",
	"github.com/rogpeppe/go-internal",
	"github.com/tiktoken-go/tokenizer",
	"go.uber.org/goleak",
	"pgregory.net/rapid",
}

// layoutImports maps each package that pattern needs, on Linux or macOS, to its direct imports.
func layoutImports(t *testing.T, pattern string) map[string][]string {
	t.Helper()
	harness.TrackSources("cmd", "internal")
	imports := map[string][]string{}
	for _, system := range []string{"linux", "darwin"} {
		cmd := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, pattern)
		cmd.Dir, cmd.Env, cmd.Stderr = harness.Repo(), append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("go list for %s: %v", system, err)
		}
		for line := range strings.Lines(string(out)) {
			words := strings.Fields(line)
			imports[words[0]] = append(imports[words[0]], words[1:]...)
		}
	}
	return imports
}

func TestPackagesImportOnlyFromRowsAbove(t *testing.T) {
	t.Parallel()
	const prefix = "sluice/internal/"
	imports, row := layoutImports(t, "./internal/..."), map[string]int{}
	for i, names := range layoutRows {
		for name := range strings.FieldsSeq(names) {
			row[prefix+name] = i + 1
			if _, exists := imports[prefix+name]; !exists {
				t.Errorf("layoutRows names %s, which does not exist", name)
			}
		}
	}
	for pkg, list := range imports {
		if strings.HasPrefix(pkg, prefix) && row[pkg] == 0 {
			t.Errorf("%s is in no row; add it to layoutRows", pkg)
			continue
		}
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(list))) {
			if row[imported] > 0 && row[imported] >= row[pkg] {
				t.Errorf("%s (row %d) imports %s (row %d)", pkg, row[pkg], imported, row[imported])
			}
		}
	}
}

func TestBinaryLinksNoTestLibrary(t *testing.T) {
	t.Parallel()
	for pkg, list := range layoutImports(t, "./cmd/sluice") {
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(list))) {
			if slices.ContainsFunc(layoutTestOnly, func(path string) bool { return strings.HasPrefix(imported+"/", path+"/") }) {
				t.Errorf("%s imports %s, which is for tests only", pkg, imported)
			}
		}
	}
}

func TestOnlySysImportsTheOperatingSystem(t *testing.T) {
	t.Parallel()
	for pkg, list := range layoutImports(t, "./cmd/sluice") {
		if !strings.HasPrefix(pkg, "sluice/") || strings.HasPrefix(pkg, "sluice/internal/sys/") {
			continue
		}
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(list))) {
			if imported == "syscall" || strings.HasPrefix(imported, "golang.org/x/sys/") {
				t.Errorf("%s imports %s; give what it needs a portable name under internal/sys", pkg, imported)
			}
		}
	}
}
