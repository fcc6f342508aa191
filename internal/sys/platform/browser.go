package platform

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Browser returns the command that opens a link: the first in $BROWSER that exists, or else the system's.
// The link is one argument, and no shell sees it.
func Browser(link string) (*exec.Cmd, error) {
	choices := filepath.SplitList(os.Getenv("BROWSER"))
	if runtime.GOOS == "darwin" {
		choices = append(choices, "open")
	} else {
		choices = append(choices, "wslview", "xdg-open")
	}
	for _, choice := range choices {
		// A choice is a program whose path may hold spaces, or else a program with arguments, of which %s is the link.
		for _, words := range [][]string{{choice}, splitWords(choice)} {
			if len(words) == 0 {
				continue
			}
			program, err := exec.LookPath(words[0])
			if err != nil {
				continue
			}
			args := words[1:]
			if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "%s") }); i >= 0 {
				args[i] = strings.Replace(args[i], "%s", link, 1)
			} else {
				args = append(args, link)
			}
			return exec.Command(program, args...), nil
		}
	}
	return nil, errors.New("none was found, and $BROWSER names none that exists")
}

// splitWords splits at the spaces outside quotes, and drops the quotes. It expands nothing.
func splitWords(command string) (words []string) {
	const quoted = `"([^"]*)"|'([^']*)'`
	quotes := regexp.MustCompile(quoted)
	for _, word := range regexp.MustCompile(`(?:`+quoted+`|\S)+`).FindAllString(command, -1) {
		words = append(words, quotes.ReplaceAllString(word, "$1$2"))
	}
	return words
}
