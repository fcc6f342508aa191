package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// readAnswer asks a question on stderr, and returns the answer in lower case. The end of input gives "".
// It reads no further than one line, so that a pipe can hold the answers to several questions.
func readAnswer(cmd *cobra.Command, question string) string {
	fmt.Fprint(cmd.ErrOrStderr(), question, " ")
	var line []byte
	var next [1]byte
	for next[0] != '\n' {
		if _, err := io.ReadFull(cmd.InOrStdin(), next[:]); err != nil {
			break
		}
		line = append(line, next[0])
	}
	if next[0] != '\n' || !isTerminal(cmd.InOrStdin()) { // no terminal has echoed a line break
		notef(cmd, "")
	}
	return strings.ToLower(strings.TrimSpace(string(line)))
}

// agrees asks a question whose default is no.
func agrees(cmd *cobra.Command, question string) bool {
	answer := readAnswer(cmd, question+" [y/N]")
	return answer == "y" || answer == "yes"
}
