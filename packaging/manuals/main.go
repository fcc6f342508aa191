// Command manuals writes the man pages and completion scripts that the packages
// carry. It stands apart so that the binary links no Markdown renderer.
//
//	go run ./packaging/manuals DIRECTORY VERSION
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"sluice/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: manuals DIRECTORY VERSION")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "manuals:", err)
		os.Exit(1)
	}
}

func write(dir, version string) error {
	man, completions := filepath.Join(dir, "man1"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.NewRoot()
	root.DisableAutoGenTag = true
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(completions, "sluice.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_sluice")),
		root.GenFishCompletionFile(filepath.Join(completions, "sluice.fish"), true),
		writePages(man, root, version),
	)
}

// writePages writes a page for cmd, and for each command below it.
func writePages(dir string, cmd *cobra.Command, version string) error {
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
	cmd.Long, cmd.Use = literal(cmd.Long), literal(cmd.Use)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		// Backticks in a flag's help only name its value.
		f.Usage = literal(strings.ReplaceAll(f.Usage, "`", ""))
	})
	var page bytes.Buffer
	zipped := gzip.NewWriter(&page)
	header := &doc.GenManHeader{Source: "Sluice " + version, Manual: "Sluice Manual"}
	if err := errors.Join(doc.GenMan(cmd, header, zipped), zipped.Close()); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, name+".1.gz"), page.Bytes(), 0o644); err != nil {
		return err
	}
	for _, sub := range cmd.Commands() {
		if !sub.IsAvailableCommand() {
			continue
		}
		if err := writePages(dir, sub, version); err != nil {
			return err
		}
	}
	return nil
}

// literal escapes help text, which cobra takes for Markdown: it would drop <x>
// and turn K__T into emphasis. Code, indented or in backticks, needs no escape.
func literal(text string) string {
	escape := strings.NewReplacer(`\`, `\\`, "_", `\_`, "*", `\*`, "<", `\<`)
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line[0] == ' ' || line[0] == '\t' {
			out.WriteString("    " + strings.TrimPrefix(line, "\t"))
			continue
		}
		spans := strings.Split(line, "`")
		for i := 0; i < len(spans); i += 2 {
			spans[i] = escape.Replace(spans[i])
		}
		out.WriteString(strings.Join(spans, "`"))
	}
	return out.String()
}
