package cli

import (
	"cmp"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"sluice/internal/control"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/text/termtext"
	"sluice/internal/tools/tooldoc"
)

func newResources() *cobra.Command {
	return newContentList(control.OpResources, "List resources and their templates", func(item jsonrpc.Object) string {
		return cmp.Or(item.Text("uri"), item.Text("uriTemplate"))
	})
}

func newPrompts() *cobra.Command {
	return newContentList(control.OpPrompts, "List prompts, each with its arguments", tooldoc.PromptSignature)
}

// newContentList returns a command that prints a line for each item: its upstream, its label and its first sentence.
func newContentList(op control.Op, short string, label func(jsonrpc.Object) string) *cobra.Command {
	var flags scope
	return flags.forListing(withJSON(&cobra.Command{
		Use:               string(op) + " [UPSTREAM]",
		Short:             short,
		Long:              short + ". With --json, each has its whole definition and its upstream.",
		Example:           "  sluice " + string(op) + "\n  sluice " + string(op) + " docs --json",
		Args:              takes(0, 1),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			listings, err := flags.listings(cmd, &control.Request{Op: op, Upstream: optional(args)})
			if err != nil {
				return err
			}
			items, lines := []jsontext.Value{}, []string(nil)
			for _, l := range listings {
				for _, raw := range l.Items {
					item := jsonrpc.Split(raw)
					items = append(items, item.With(jsonrpc.Set("upstream", jsonrpc.Quote(l.Upstream))))
					fields := []string{l.Upstream, termtext.Line(label(item)), termtext.Line(tooldoc.Parse(raw).Lead())}
					lines = append(lines, strings.TrimSuffix(strings.Join(fields, "\t"), "\t"))
				}
			}
			return printResult(cmd, items, lines...)
		},
	}))
}

func newRead() *cobra.Command {
	var flags resultFlags
	return flags.register(&cobra.Command{
		Use:               "read UPSTREAM URI",
		Short:             "Read a resource",
		Long:              "Read a resource, and print the result as JSON.",
		Example:           "  sluice read docs docs://guide --text",
		Args:              takes(2, 2),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !utf8.ValidString(args[1]) {
				return usagef("the URI is not valid UTF-8")
			}
			return flags.run(cmd, &control.Request{Op: control.OpRead, Upstream: args[0], URI: args[1]}, contentText("contents", func(item []byte) []byte {
				return jsonrpc.Build(jsonrpc.Set("type", jsonrpc.Quote("resource")), jsonrpc.Set("resource", item))
			}))
		},
	})
}

func newPrompt() *cobra.Command {
	var flags resultFlags
	return flags.register(&cobra.Command{
		Use:               "prompt UPSTREAM NAME [key=value | key@=FILE]...",
		Short:             "Get a prompt",
		Long:              "Get a prompt, and print the result as JSON. Every argument of a prompt is text.",
		Example:           "  sluice prompt docs summarize topic=safety --text",
		Args:              takes(2, math.MaxInt),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			pairs, err := readPairs(args[2:], cmd.InOrStdin())
			if err != nil {
				return err
			}
			var arguments []jsonrpc.Edit
			for i, pair := range pairs {
				key, value, _ := strings.Cut(pair, "=")
				if strings.HasSuffix(key, ":") || jsonrpc.Split(jsonrpc.Build(arguments...)).Has(key) {
					return usagef("argument %d: a prompt takes each argument once, as key=value", i+1)
				}
				arguments = append(arguments, jsonrpc.Set(key, jsonrpc.Quote(value)))
			}
			req := &control.Request{Op: control.OpPrompt, Upstream: args[0], Tool: args[1], Arguments: jsonrpc.Build(arguments...)}
			return flags.run(cmd, req, contentText("messages", func(message []byte) []byte { return jsonrpc.Split(message).Get("content") }))
		},
	})
}

// contentText renders for --text the array under field, each of whose items gives a block as a tool's result has them.
func contentText(field string, block func(item []byte) []byte) renderer {
	return func(cmd *cobra.Command, result jsontext.Value) string {
		var blocks [][]byte
		for _, item := range jsonrpc.Elements(jsonrpc.Split(result).Get(field)) {
			if b := block(item); b != nil {
				item = b
			}
			blocks = append(blocks, item)
		}
		return resultText(cmd, jsonrpc.Build(jsonrpc.Set("content", jsonrpc.Array(blocks))))
	}
}
