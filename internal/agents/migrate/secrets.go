package migrate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"sluice/internal/agents/config"
	"sluice/internal/text/termtext"
)

// A wrong guess that an argument is a secret only keeps it in the agent's file,
// so these patterns prefer false positives.
const secretWord = `(?:token|secret|passw|passphrase|pwd|credential|bearer|cookie|header|authoriz|` +
	`(?:api|access|private|licen[sc]e|app|account|master)[-_]?key|conn(?:ection)?[-_]?str|` +
	`(?:\b|_)(?:keys?|auth|pass|pat|pw|dsn|sig|jwt)(?:\b|_))`

type patterns struct{ name, flag, value, word, run, encoded, variable *regexp.Regexp }

var secretPatterns = sync.OnceValue(func() patterns {
	return patterns{
		name: regexp.MustCompile(`(?i)` + secretWord),
		flag: regexp.MustCompile(`^(?:-[A-Za-z]|--[A-Za-z][\w.-]*|-[a-z]+(?:-[a-z]+)+|-(?:token|password|secret|key|apikey|auth))$`),
		value: regexp.MustCompile(strings.Join([]string{
			`(?i:` + secretWord + `[\w.-]*["']?\s*[:=]\s*\S)`,     // a setting, a header, a query or JSON
			`(?i:(?:^|\s)--?[\w-]*` + secretWord + `[\w-]*\s+\S)`, // a flag inside a shell command
			`(?i:\b(?:bearer|basic)\s+\S)`,
			`(?:^|[\s=])[A-Z][A-Z0-9_]+=\S`,                           // a variable's value
			`://[^/\s]*(?::\S*)?@|^[\w.-]+[:/][^\s@/]+@|^-p.*[^a-z-]`, // a user and password
			`://\S*\?\S*=`,
			`\b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|hf|npm|pypi|ntn|sbp|figd|tvly|pplx|ctx7sk|lin_api)[-_][\w-]{6}`,
			`\b(?:AKIA|ASIA|AIza|eyJ)[\w-]{8}|PRIVATE KEY`,
			`(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)`,
		}, "|")),
		word:     regexp.MustCompile(`(?i)secret|passw|token`),
		run:      regexp.MustCompile(`[A-Za-z0-9+]{16,}`),
		encoded:  regexp.MustCompile(`[\w+/-]{20,}`),
		variable: regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`),
	}
})

// firstKept returns the index of the first word of a server's command line that
// must stay in the agent's file, or their number. Those after it stay as well,
// since `connect` can only append.
func firstKept(s *config.Server) int {
	for i := 1; i < len(s.Argv); i++ {
		arg, before := s.Argv[i], s.Argv[i-1]
		// The profile would take the last two for a reference and a placeholder.
		if s.Client.Expands(arg) || strings.Contains(arg, "${") || strings.HasSuffix(arg, "workspace}") || isSecretArgument(s, i) {
			if i > 1 && secretPatterns().flag.MatchString(before) && before != "-y" {
				return i - 1 // a flag stays with its value
			}
			return i
		}
	}
	return len(s.Argv)
}

// isSecretArgument reports whether word i of a server's command line may be a credential.
func isSecretArgument(s *config.Server, i int) bool {
	return looksSecret(s.Argv[i]) || introducesSecret(s.Argv[0], s.Argv[i-1], s.Argv[i]) || repeatsSecret(s, s.Argv[i])
}

func looksSecret(arg string) bool {
	p := secretPatterns()
	switch {
	case p.flag.MatchString(arg), isPath(arg):
		return false
	case p.value.MatchString(arg):
		return true
	case p.word.MatchString(arg) && !p.variable.MatchString(arg) && !strings.HasPrefix(arg, "@"):
		return true
	}
	return slices.ContainsFunc(p.run.FindAllString(arg, -1), hasDigit) || slices.ContainsFunc(p.encoded.FindAllString(arg, -1), looksRandom)
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

// looksRandom reports whether text changes between capitals, small letters and
// digits more often than names and paths do.
func looksRandom(text string) bool {
	changes := 0
	for i := 1; i < len(text); i++ {
		a, b := rune(text[i-1]), rune(text[i])
		if !strings.ContainsAny(text[i-1:i+1], "_+/-") && (unicode.IsUpper(a) != unicode.IsUpper(b) || unicode.IsDigit(a) != unicode.IsDigit(b)) {
			changes++
		}
	}
	return changes*4 >= len(text)
}

// isPath reports whether arg or its directory exists. That separates a path with a
// random-looking part from base64 that starts with a slash.
func isPath(arg string) bool {
	if !filepath.IsAbs(arg) || strings.ContainsAny(arg, "=@") {
		return false
	}
	_, err := os.Stat(arg)
	if dir := filepath.Dir(arg); err != nil && dir != "/" {
		_, err = os.Stat(dir)
	}
	return err == nil
}

// introducesSecret reports whether flag says that value is a credential.
func introducesSecret(command, flag, value string) bool {
	if !secretPatterns().flag.MatchString(flag) || secretPatterns().flag.MatchString(value) || isPath(value) {
		return false
	}
	switch flag {
	case "-p", "-P": // unless it is a package or a port
		return filepath.Base(command) != "npx" && strings.Trim(value, "0123456789:.") != ""
	case "-u", "--user":
		return strings.Contains(value, ":") && strings.Trim(value, "0123456789:") != ""
	case "-e", "--env":
		return strings.Contains(value, "=")
	}
	return flag == "-k" || flag == "-H" || secretPatterns().name.MatchString(flag)
}

// repeatsSecret reports whether arg holds the value of a credential in the entry's env.
func repeatsSecret(s *config.Server, arg string) bool {
	return slices.ContainsFunc(s.Env, func(v config.Var) bool {
		return len(v.Value) >= 4 && secretPatterns().name.MatchString(v.Name) && strings.Contains(arg, v.Value)
	})
}

// commandLine shows argv, with the words from kept on masked unless they are plain references.
func commandLine(c config.Client, argv []string, kept int) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		// A later word that starts with a dash may be a secret value, so only the first flag is shown.
		flag := i == kept && secretPatterns().flag.MatchString(word)
		if words[i] = "***"; i < kept || flag || c.Reference(word) != "" && strings.HasSuffix(word, "}") {
			words[i] = termtext.Shell(word)
		}
	}
	return strings.Join(words, " ")
}
