package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/daemon"
	"sluice/internal/profile"
	"sluice/internal/text/termtext"
	"sluice/internal/tools/tooldoc"
)

// completionTimeout keeps a busy daemon from freezing the shell.
const completionTimeout = 2 * time.Second

// addCompletion adds cobra's completion command and makes it refuse an unknown shell.
// By default it would print its help, which `source <(…)` would then run.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Short, cmd.Args = "Print a shell's completion script", cobra.ArbitraryArgs
	cmd.Example = "  source <(sluice completion bash)"
	cmd.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
}

func completeUpstreamFlag(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("upstream", completeUpstream) // this fails only if the flag does not exist
}

func completeUpstream(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var words []string
	if len(args) == 0 {
		defer setCompletionTimeout(cmd)()
		_, listings, _ := upstreams(cmd) // completion has no way to show an error
		for _, l := range listings {
			words = appendCandidate(words, typed, l.Upstream, l.Description)
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// completeField completes UPSTREAM and then each FIELD=.
func completeField(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeUpstream(cmd, args, typed)
	}
	src, _ := hostSource(cmd) // without a profile, the fields are YAML's
	var words []string
	for _, field := range profile.UpstreamFields(src) {
		if strings.HasPrefix(field, typed) {
			words = append(words, field+"=")
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// completeTool completes UPSTREAM TOOL and UPSTREAM__TOOL.
func completeTool(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	key, _, joined := strings.Cut(typed, "__")
	prefix := key + "__"
	switch {
	case len(args) == 0 && !joined:
		return completeUpstream(cmd, args, typed)
	case len(args) == 1 && !strings.Contains(args[0], "__"):
		key, prefix = args[0], ""
	case len(args) > 0:
		return nil, cobra.ShellCompDirectiveDefault // a value is often a path
	}
	defer setCompletionTimeout(cmd)()
	var words []string
	for _, tool := range eachTool(cachedTools(cmd, key), func(_ string, def []byte) tooldoc.Tool { return tooldoc.Parse(def) }) {
		words = appendCandidate(words, typed, prefix+tool.Name, tool.Lead())
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// cachedTools returns an upstream's tools from the catalog cache, without starting a server or a daemon.
func cachedTools(cmd *cobra.Command, key string) []control.Listing {
	req := &control.Request{Op: control.OpList, Upstream: key, Cached: true, Caller: caller()}
	resp, err := send(cmd, req, client.Options{})
	if errors.Is(err, client.ErrNotRunning) {
		if src, sourceErr := hostSource(cmd); sourceErr == nil {
			resp, err = daemon.RunOnce(cmd.Context(), src, req, nil)
		}
	}
	if err != nil {
		return nil
	}
	return resp.Listings
}

func setCompletionTimeout(cmd *cobra.Command) context.CancelFunc {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	cmd.SetContext(ctx)
	return cancel
}

// appendCandidate adds name if it completes what was typed. It skips a name that needs
// quoting, because servers choose the names and some shells' completion scripts expand them.
func appendCandidate(words []string, typed, name, description string) []string {
	if !strings.HasPrefix(name, typed) || termtext.Shell(name) != name {
		return words
	}
	if description = termtext.Line(description); description != "" {
		name += "\t" + description
	}
	return append(words, name)
}
