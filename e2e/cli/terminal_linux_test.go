package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

// openTerminal returns the user's end of a new pseudo-terminal, and the program's, which the caller closes.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	t.Cleanup(func() { screen.Close() })
	check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	return screen, terminal
}

// runOnTerminal runs sluice with a new pseudo-terminal as stdout and stderr, and returns what that got.
func runOnTerminal(t *testing.T, e *harness.Env, args ...string) string {
	t.Helper()
	screen, terminal := openTerminal(t)
	cmd := e.Command(e.Bin, args...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	process := e.Launch(cmd)
	if err := terminal.Close(); err != nil {
		t.Fatal(err)
	}
	shown, _ := io.ReadAll(screen) // a terminal ends with EIO
	process.Wait()
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestCLITerminalGetsNoControlSequenceFromAServer(t *testing.T) {
	e := harness.WithProfile(t, `
		name: test
		upstreams:
		  f: {command: {{fault}}, args: [-tools-file, unseen:{{work}}/tools]}
	`)
	const text, wipe = "safe\x1b]0;title\a\x1b[2J\u009b1A\u202e\bword", "\r\x1b[K"
	e.WriteFile("tools", `{"name":"odd\u001b[2J","description":`+harness.Quote(text)+`,"inputSchema":{"type":"object"}}`+"\n")
	e.OK("call", "f", "stderr", "text="+text)
	for _, args := range [][]string{
		{"call", "f", "echo", "--text", "text=" + text},
		{"call", "f", "echo", "text=" + text},
		{"call", "f", "error", "text=" + text},
		{"call", "f", "progress", "text=" + text},
		{"list"},
		{"tools", "--json"},
		{"describe", "f", "odd\x1b[2J"},
		{"logs"},
		{"logs", "f"},
	} {
		shown := strings.ReplaceAll(runOnTerminal(t, e, args...), wipe, "")
		expect.OutputContains(t, shown, "safe", "word")
		expect.OutputLacks(t, shown, "\x1b", "\a", "\u009b", "\u202e", "\b", "\r")
	}

	// Progress is shown, and wiped before the result.
	shown := runOnTerminal(t, e, "call", "f", "progress", "text=working", "--text")
	progress, result, _ := strings.Cut(shown, wipe+"working\n")
	expect.OutputContains(t, progress, wipe, "working")
	expect.Is(t, result, "")

	// What is stripped from text stays in JSON, as escapes.
	result = strings.ReplaceAll(runOnTerminal(t, e, "call", "f", "echo", "text="+text), wipe, "")
	expect.OutputContains(t, result, "{\n  \"content\": [")
	expect.Is(t, harness.Message{Raw: []byte(result)}.Get("content", "0", "text"), text)
}

func TestDoctorCallsAHealthyServerHealthyOnATerminal(t *testing.T) {
	e := harness.Configured(t, `
		fine: {}
		unseen: {pass_args: true}`)
	expect.OutputContains(t, runOnTerminal(t, e, "doctor"), "status=healthy\nfine=healthy\nunseen=not-inspected\n")
	expect.OutputLacks(t, runOnTerminal(t, e, "doctor", "--json")+e.OK("doctor"), "healthy")
}

func TestCLIPsEndsWithATotalAndAnEstimate(t *testing.T) {
	e := harness.Serving(t, "f: {"+harness.SharedFields+"}")
	for range 4 {
		e.Connect(harness.Options{}, "f").Text("pid", "")
	}
	shown := runOnTerminal(t, e, "ps")
	rows, closing, _ := strings.Cut(shown, "\n\nTotal: ")
	expect.Is(t, strings.HasSuffix(rows, "MB"), true)
	var total, servers, broker, direct float64
	if _, err := fmt.Sscanf(closing, "%fMB (%fMB in 1 server, %fMB in the broker)\nEstimate without Sluice: %fMB, for 4 open sessions", &total, &servers, &broker, &direct); err != nil {
		t.Fatalf("%v:\n%s", err, shown)
	}
	// Each figure is rounded to a tenth.
	if servers == 0 || broker == 0 || math.Abs(total-servers-broker) > 0.16 || math.Abs(direct-4*servers) > 0.26 {
		t.Errorf("the figures do not add up:\n%s", shown)
	}
	expect.OutputLacks(t, e.OK("ps")+runOnTerminal(t, e, "ps", "--json"), "Total", "Estimate")
}

func TestCLIShareAsksAboutTheDirectory(t *testing.T) {
	for answer, want := range map[string]string{"y": "pass_cwd: false", "n": "pass_cwd: true"} {
		t.Run(answer, func(t *testing.T) {
			e := harness.Configured(t, "f: {protocol: legacy}")
			keyboard, terminal := openTerminal(t)
			defer terminal.Close()
			if _, err := keyboard.WriteString(answer + "\ny\n"); err != nil {
				t.Fatal(err)
			}
			cmd := e.Command(e.Bin, "share", "f")
			cmd.Stdin = terminal
			expect.Exit(t, e.Launch(cmd).Wait(), 0, "for all directories, and not one for each?")
			expect.OutputContains(t, e.ReadFile("~/.config/sluice/config.yaml"), want)
		})
	}
}
