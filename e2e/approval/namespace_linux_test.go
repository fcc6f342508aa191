package approval

import (
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

func TestAnotherMountNamespaceWaitsButCannotApprove(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	inside := func(args ...string) *harness.Process {
		return e.Launch(e.Command("unshare", append([]string{"--map-current-user", "--mount", e.Bin}, args...)...))
	}
	call := inside("call", "f", "echo", "text=hi", "--text")
	id := awaitWaiting(t, e, 1)[0].ID
	call.AwaitStderr(id)
	expect.ExitWithNoOutput(t, inside("approve", id).Wait(), 1, "on the host")
	expect.ExitWithNoOutput(t, inside("approve", "--json").Wait(), 1, "on the host")
	expect.Is(t, sent(e, "echo"), 0)
	e.OK("approve", id)
	expect.Is(t, expect.Exit(t, call.Wait(), 0).Stdout, "hi\n")
}
