package qualify_test

import (
	"strings"
	"testing"

	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/qualify"
)

func TestBothFormsOfSurfaceAreAcceptedAndKeptApart(t *testing.T) {
	tools := mcp.NewList(mcp.Tools, [][]byte{[]byte(`{"name":"a"}`), []byte(`{"name":"b"}`)})
	other := mcp.NewList(mcp.Tools, tools.Raw[:1])
	const old = "sha256:9047e62bcaa189df2959b95b1be736de3a532966e3461f99ddcb0bd12cc90b97"
	current := qualify.Surface(tools)
	for _, surface := range []string{old, current} {
		if !qualify.HasSurface(tools, surface) || qualify.HasSurface(other, surface) {
			t.Errorf("%s does not tell the lists apart", surface)
		}
	}
	// Fillers can give the XOR any value, so it must never be compared with the digits of the current form.
	if !strings.HasPrefix(current, "sha256:v2:") || qualify.HasSurface(tools, strings.Replace(old, "sha256:", "sha256:v2:", 1)) {
		t.Errorf("the forms are mixed up: %s", current)
	}
}
