package pins

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness/expect"
)

func TestShowCheckAndDoctorTellOfTheLockFile(t *testing.T) {
	e := setUp(t, "")
	expect.OutputLacks(t, e.OK("show", "f", "--json"), `"pin"`)
	e.OK("pin", "f", "--yes")
	tools := strings.Fields(e.OK("tools", "--upstream", "f", "--no-daemon"))
	expect.OutputContains(t, e.OK("show", "f", "--json"), fmt.Sprintf(`"pin":{"definitions":%d}`, len(tools)))
	e.OK("--check")

	const cause = "a merge has left a conflict"
	e.WriteFile(lockFile, strings.Replace(e.ReadFile(lockFile), "\n", "\n<<<<<<< HEAD\n", 1))
	expect.ExitWithNoOutput(t, e.Run("--check"), 2, cause)
	expect.OutputContains(t, e.OK("show", "f"), cause)
	expect.OutputLacks(t, expect.Exit(t, e.Run("doctor"), 1, cause, "f: it is withheld").Stderr, "`command`")
}
