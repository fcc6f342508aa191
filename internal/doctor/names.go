package doctor

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/config"
)

// A clientLimit is how many characters of a server's and a tool's name, taken
// together, a client has room for: its limit, less what it adds itself.
type clientLimit struct {
	client string
	room   int
}

// clientLimits gives the tightest first.
func clientLimits() []clientLimit {
	return []clientLimit{
		{"Gemini CLI", 63 - len("mcp_"+"_")},
		{"Cursor", 60},
		{"Hermes", 64},
		{"VS Code", 64},
		{"Claude Code", 128 - len("mcp__"+"__")},
		{"Codex", 128 - len("mcp__"+"__")},
	}
}

// mergedExtra is what /mcp adds, under the entry that `migrate --http` writes.
const mergedExtra = len("sluice" + "__")

func longNames(u *config.Upstream, names []string) []Finding {
	room := clientLimits()[0].room - len(u.Key)
	var always, merged []string
	for _, name := range names {
		switch {
		case u.Policy.CheckName(name) != nil: // no client sees it
		case len(name) > room:
			always = append(always, name)
		case len(name)+mergedExtra > room:
			merged = append(merged, name)
		}
	}
	var findings []Finding
	if len(always) > 0 {
		fix := "use such tools through `sluice call`, or leave them out with `deny_tools`"
		if left := clientLimits()[0].room - longest(always); left > 0 {
			fix = fmt.Sprintf("give the agent's entry a name of at most %d characters, or leave such tools out with `deny_tools`", left)
		}
		findings = append(findings, Finding{NameTooLong, true,
			fmt.Sprintf("with the server's name in front, %s will cut or drop %s", affected(len(u.Key)+longest(always)), some(always)), fix})
	}
	if len(merged) > 0 {
		findings = append(findings, Finding{NameTooLong, true,
			fmt.Sprintf("where all upstreams are merged, %s will cut or drop %s", affected(len(u.Key)+mergedExtra+longest(merged)), some(merged)),
			"give it an entry of its own, with `sluice connect " + u.Key + "`, or a shorter key"})
	}
	return findings
}

func longest(names []string) int {
	return len(slices.MaxFunc(names, func(a, b string) int { return len(a) - len(b) }))
}

func affected(length int) string {
	var clients []string
	for _, limit := range clientLimits() {
		if length > limit.room {
			clients = append(clients, limit.client)
		}
	}
	return strings.Join(clients, ", ")
}
