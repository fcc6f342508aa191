package e2e

import (
	"testing"

	"sluice/e2e/harness"
)

// filteredServer puts a shell filter before the fault server. The cases see each
// $line with its $id, and may answer it with refuse.
func filteredServer(e *harness.Env, flags, cases string) {
	e.WriteFile("server", e.Expand(`
		exec 3>&1
		refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"no"}}\n' "$id" >&3; }
		while IFS= read -r line; do
			id=${line#*'"id":'}; id=${id%%,*}
			case $line in `+cases+` esac
			printf '%s\n' "$line"
		done | {{fault}} `+flags))
}

func TestReadOnlyDoesNotJudgeByAListThatIsOutOfDate(t *testing.T) {
	e := dormantEnv(t, `f: {command: /bin/sh, args: [{{work}}/server], protocol: legacy, read_only: true}`)
	filteredServer(e, "", `*'"tools/list"'*) if [ -e {{work}}/broken ]; then refuse; continue; fi;;`)
	e.OK("call", "f", "pid")
	e.WriteFile("broken", "")
	e.OK("call", "f", "stdout", `text={"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	for range 2 {
		expectRefusal(t, "a call", e.Run("call", "f", "pid").Outcome(), "read_only")
	}
}

func TestRefusedSubscriptionLeavesTheOthers(t *testing.T) {
	e := servingEnv(t, `f: {command: /bin/sh, args: [{{work}}/server], `+sharedFields+`}`)
	filteredServer(e, "-era modern", `*fault://refused*) refuse; continue;;`)
	c := e.HTTP("/mcp/f", harness.Options{})
	c.Listen("fault://note")
	expectRefusal(t, "another's subscription", e.HTTP("/mcp/f", harness.Options{}).Request("resources/subscribe", `{"uri":"fault://refused"}`).Outcome())
	c.Text("touch", "")
	c.Await("notifications/resources/updated")
}
