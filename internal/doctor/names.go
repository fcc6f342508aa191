package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/policy"
	"sluice/internal/profile"
)

type clientLimit struct {
	client string
	// maxLength is the longest that a server's and a tool's name may be together: the
	// client's limit, less the prefix and separator that it adds.
	maxLength int
	// server is the length to which the client first truncates the server's name, or 0 if it does not.
	server int
}

// clientLimits has the tightest first.
var clientLimits = []clientLimit{
	{client: "Hermes", maxLength: 64 - len("mcp__"+"__")},
	{client: "Gemini CLI", maxLength: 63 - len("mcp_"+"_")},
	{client: "Cursor", maxLength: 59}, // its message says 60, but it drops a name of that length too
	{client: "VS Code", maxLength: 64 - len("mcp_"+"_"), server: 18 - len("mcp_"+"_")},
	{client: "Claude Code", maxLength: 128 - len("mcp__"+"__")},
	{client: "Codex", maxLength: 128 - len("mcp__"+"__")},
}

// mergedEntry is the name of the entry that `migrate --http` writes.
const mergedEntry = "sluice"

func longNames(u *profile.Upstream, names []string) []Finding {
	maxLength := clientLimits[0].maxLength - len(u.Key)
	var always, merged []string
	for _, name := range names {
		switch {
		case hidden(u.Policy, name): // policy hides it from every client
		case len(name) > maxLength:
			always = append(always, name)
		case len(mergedEntry+"__"+name) > maxLength:
			merged = append(merged, name)
		}
	}
	var findings []Finding
	if len(always) > 0 {
		fix := "use such tools through `sluice call`, or leave them out with `deny_tools`"
		if left := clientLimits[0].maxLength - longest(always); left > 0 {
			fix = fmt.Sprintf("give the agent's entry a name of at most %d characters, or leave such tools out with `deny_tools`", left)
		}
		findings = append(findings, warning(NameTooLong,
			fmt.Sprintf("with the server's name in front, %s will cut or drop %s", affectedClients(u.Key, longest(always)), firstFew(always)), fix))
	}
	if len(merged) > 0 {
		findings = append(findings, warning(NameTooLong,
			fmt.Sprintf("where all upstreams are merged, %s will cut or drop %s", affectedClients(mergedEntry, len(u.Key+"__")+longest(merged)), firstFew(merged)),
			"give it an entry of its own, with `sluice connect "+u.Key+"`, or a shorter key"))
	}
	return findings
}

func longest(names []string) int {
	return len(slices.MaxFunc(names, func(a, b string) int { return len(a) - len(b) }))
}

func affectedClients(server string, tool int) string {
	var clients []string
	for _, limit := range clientLimits {
		if min(len(server), cmp.Or(limit.server, len(server)))+tool > limit.maxLength {
			clients = append(clients, limit.client)
		}
	}
	return strings.Join(clients, ", ")
}

func hidden(rules policy.Rules, tool string) bool {
	_, err := rules.Decide(policy.Call{Tool: tool, Listing: true})
	return err != nil
}
