// Package skill writes the Agent Skill that teaches an agent to use MCP tools
// from a shell, and puts it where agents look for skills.
package skill

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"sluice/internal/text/termtext"
)

// The Agent Skills specification's limit on a name, and how much of an upstream's description a skill quotes.
const (
	maxName                = 64
	maxUpstreamDescription = 600
)

// Upstream is the one server that a skill is about.
type Upstream struct{ Key, Description string }

// Options says which skill is wanted.
type Options struct {
	// Program is the command that the agent should run. It defaults to "sluice".
	Program string
	// Config is a profile to name with --config, or "".
	Config string
	// Upstream is nil for the general skill.
	Upstream *Upstream
}

// Name returns the skill's name, which is also that of its directory.
func Name(o Options) string {
	if o.Upstream == nil {
		return "sluice"
	}
	words := strings.FieldsFunc(strings.ToLower(o.Upstream.Key), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	name := "sluice-" + strings.Join(words, "-")
	if len(words) == 0 || len(name) > maxName {
		sum := sha256.Sum256([]byte(o.Upstream.Key))
		name = fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), maxName-9)], "-"), sum[:4])
	}
	return name
}

// Text returns the whole SKILL.md.
func Text(o Options) string {
	head := "---\nname: " + Name(o) + "\ndescription: " + yamlString(description(o)) + "\nmetadata:\n"
	tail := "---\n" + body(o)
	return head + checksumLine(o, head+tail) + tail
}

const checksumPrefix = "  sluice: v1-"

// checksumLine returns the metadata line that lets Install recognise a file that it may
// replace: one that Sluice wrote for the same upstream and that nobody has edited since.
func checksumLine(o Options, text string) string {
	if o.Upstream != nil {
		text += o.Upstream.Key
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s%x\n", checksumPrefix, sum[:4])
}

func description(o Options) string {
	if o.Upstream == nil {
		return "Find and call the user's MCP tools from a shell. Use when a task needs an outside service, data source or browser that you have no tool for."
	}
	text := fmt.Sprintf("Find and call the tools of the MCP server %.200s from a shell. Use when a task involves that server", termtext.Line(o.Upstream.Key))
	if about := strings.TrimSpace(termtext.Line(o.Upstream.Description)); about != "" {
		return fmt.Sprintf("%s: %.*s", text, maxUpstreamDescription, about)
	}
	return text + "."
}

// yamlString quotes s, and escapes what some loaders interpret even inside quotes: the
// front matter's "---", markup and backticks.
func yamlString(s string) string {
	return strings.NewReplacer("--", `-\x2d`, "<", `\x3c`, ">", `\x3e`, "`", `\x60`).Replace(strconv.Quote(s))
}

// shellWord quotes a word for an indented code block. Each backtick is escaped,
// because Claude Code runs !`command` anywhere in a skill.
func shellWord(word string) string {
	pieces := strings.Split(word, "`")
	for i, piece := range pieces {
		if piece != "" {
			pieces[i] = termtext.Shell(piece)
		}
	}
	return strings.ReplaceAll(strings.Join(pieces, "\\`"), "\n", "\n    ")
}

func body(o Options) string {
	run := shellWord(cmp.Or(o.Program, "sluice"))
	if o.Config != "" {
		run += " --config " + shellWord(o.Config)
	}
	list, tool := "list [SERVER]", "SERVER__TOOL"
	if o.Upstream != nil {
		key := shellWord(o.Upstream.Key)
		list, tool = "list "+key, key+" TOOL"
	}
	return fmt.Sprintf(`Search with a verb and its object, such as "create issue". Describe the tool if its signature is not enough, then call it:

    %[1]s search WORDS
    %[1]s describe %[3]s
    %[1]s call %[3]s key=value key:=JSON --text

Leave names and values out of a search. If nothing fits, try other words, or see every tool:

    %[1]s %[2]s

- In a signature, ? marks an optional parameter, and one with no type is a string.
- Repeat a key to build an array. --args takes a whole JSON object, @file or -.
- --text prints only the text and saves images to files. --max-chars N cuts a long result and says where the whole is.
- For stateful work, such as a browser, pass one --session NAME of your own on every call.
- Exit 3 is a refusal by the user's policy: do not work around it. After other errors, read the hint on stderr.
- A call that says it is waiting for approval waits for the user: tell them, and never approve it yourself.
- In a sandbox, set SLUICE_BRIDGE_DIR to the bridge directory in the workspace. If none is served, ask the user to run "sluice daemon start" on the host with that variable set.
`, run, list, tool)
}
