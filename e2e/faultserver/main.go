// Faultserver is a stdio MCP server that misbehaves on request. It works on raw
// JSON lines, shares no code with Sluice, and handles calls concurrently.
//
// Flags:
//
//	-era legacy|modern|both  the eras that it speaks (default legacy). A process keeps the
//	                         era of its first request, and refuses a second initialize.
//	-revision R              the only legacy revision that it offers (default: the client's)
//	-ledger FILE             append each start and message received; see harness.Ledger
//	-early error|exit|ignore what a legacy server does with a request before initialize
//	-start-delay DURATION    be slow to start
//	-start-after FILE        read nothing until FILE exists
//	-answer-after FILE       record what arrives, but answer nothing until FILE exists
//	-fail-start TEXT         print TEXT on stderr and exit 1
//	-fail-while FILE         … but only while FILE exists
//	-say TEXT                print TEXT on stderr at start, with $NAME expanded
//	-lock FILE               hold a lock on FILE, or print "locked" and exit 1
//	-mute                    never answer
//	-hang-subscribe FILE     never answer a subscribe or listen that arrives while FILE exists
//	-noise                   print a log line, a blank and a JSON log before each message
//	-crlf                    end lines with CRLF
//	-stderr-bytes N          write N bytes with no newline to stderr at start
//	-stubborn                ignore EOF and TERM
//	-child group|setsid      start a child that ignores EOF and TERM, in this process group or its own session
//	-strict-arguments        refuse calls whose arguments are null or absent
//	-page N                  list N tools a page; the first cursor is the empty string
//	-cursor-loop             give the first page and one cursor for ever
//	-list-error CODE         answer tools/list with that error
//	-odd-tools               add b__c, any_of (a root anyOf), no_type and one with no name
//	-tools A,B               add tools that answer with their own name
//	-tools-file FILE         add such tools from raw definitions, one a line, read at each use
//	-instructions-file FILE  give the text in FILE as its instructions
//	-bare                    list no built-in tool, though they can still be called
//	-client-tool             add a tool named for the legacy client's name
//	-announce-on-list        say that the tools have changed whenever they are listed
//	-ttl-ms N                the ttlMs of modern lists
//	-scheme S                the scheme of its resources and template (default fault)
//	-extended                also declare tasks, extensions and experimental
//	-roots-on-start          ask for roots right after a legacy handshake
//
// Given as unseen:FILE, the file of -tools-file, -instructions-file or -start-after can change without dropping Sluice's cache.
//
// Other arguments are ignored, and shown by whoami. Tools, with their arguments:
//
//	echo text             the text
//	raw                   the call's params, byte for byte, as text
//	reply json            a result that is exactly this JSON text (plus the era's fields)
//	odd                   9007199254740993, 1.10, unknown fields and an unknown content type
//	fail text             an isError result
//	error code text       a JSON-RPC error
//	pid                   the process id
//	whoami                {pid, child, cwd, argv, env, era, capabilities, roots, level} as text
//	env name              a variable's value
//	count                 1, 2, 3… in this process
//	remember text         keeps text in this process; recall returns it
//	wait file text        returns text once file exists; with no file, waits to be cancelled
//	sleep ms text         returns text after a while
//	progress steps text   that many notifications, each with text as its message; then text
//	log level text        a log message, if the client's level admits it
//	elicit, sample, roots asks the client as its era requires; returns the answer as JSON text
//	ask name json         the same, for the method name with those params
//	change text           adds a tool, prompt and resource (fault://text), and notifies
//	touch uri             tells subscribers that a resource changed
//	big bytes             a text of that many bytes
//	flood steps bytes     that many progress notifications, each with a message of that size
//	stdout text, stderr text   prints a raw line there
//	crash code file       appends a line to file, if given, then exits without a reply
//
// With a progress token, wait, sleep, elicit, sample and roots first report
// progress, which tells a test that the call has arrived.
//
// Some arguments are left out of the schemas. The tool error takes json as the
// error's data, and succeeds instead once file exists. Given file, the tool stdout
// replies at once, and prints when file exists.
//
// Reading fault://ask, or getting the prompt ask, elicits; neither is listed.
// tasks/get says "working" until the file that taskId names exists, and tasks/result elicits.
//
// There is a resource fault://note, a template fault://items/{id}, and a prompt
// greet whose argument name can be completed. The method fault/echo returns its
// params.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

var (
	eraFlag          = flag.String("era", legacy, "")
	revision         = flag.String("revision", "", "")
	ledgerPath       = flag.String("ledger", "", "")
	early            = flag.String("early", "error", "")
	startDelay       = flag.Duration("start-delay", 0, "")
	startAfter       = flag.String("start-after", "", "")
	answerAfter      = flag.String("answer-after", "", "")
	failStart        = flag.String("fail-start", "", "")
	failWhile        = flag.String("fail-while", "", "")
	say              = flag.String("say", "", "")
	lock             = flag.String("lock", "", "")
	clientTool       = flag.Bool("client-tool", false, "")
	announceOnList   = flag.Bool("announce-on-list", false, "")
	mute             = flag.Bool("mute", false, "")
	hangSubscribe    = flag.String("hang-subscribe", "", "")
	noise            = flag.Bool("noise", false, "")
	crlf             = flag.Bool("crlf", false, "")
	stderrBytes      = flag.Int("stderr-bytes", 0, "")
	stubborn         = flag.Bool("stubborn", false, "")
	child            = flag.String("child", "", "")
	strictArguments  = flag.Bool("strict-arguments", false, "")
	pageSize         = flag.Int("page", 0, "")
	cursorLoop       = flag.Bool("cursor-loop", false, "")
	listError        = flag.Int("list-error", 0, "")
	oddTools         = flag.Bool("odd-tools", false, "")
	extraTools       = flag.String("tools", "", "")
	toolsFile        = flag.String("tools-file", "", "")
	instructionsFile = flag.String("instructions-file", "", "")
	bare             = flag.Bool("bare", false, "")
	ttlMS            = flag.Int("ttl-ms", 0, "")
	scheme           = flag.String("scheme", "fault", "")
	extended         = flag.Bool("extended", false, "")
	rootsOnStart     = flag.Bool("roots-on-start", false, "")
)

func main() {
	flag.Parse()
	*toolsFile, *startAfter = strings.TrimPrefix(*toolsFile, "unseen:"), strings.TrimPrefix(*startAfter, "unseen:")
	if *stubborn {
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	}
	record := openLedger()
	record("start", "")
	if *failWhile == "" && *failStart != "" || exists(*failWhile) {
		fmt.Fprintln(os.Stderr, *failStart)
		os.Exit(1)
	}
	if *lock != "" {
		held := openAppend(*lock)
		defer held.Close()
		if syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
			fmt.Fprintln(os.Stderr, "locked")
			os.Exit(1) //nolint:gocritic // the lock ends with the process
		}
	}
	if *say != "" {
		fmt.Fprintln(os.Stderr, os.ExpandEnv(*say))
	}
	fmt.Fprint(os.Stderr, strings.Repeat("e", *stderrBytes))
	s := newServer(startChild())
	time.Sleep(*startDelay)
	if *startAfter != "" {
		awaitFile(*startAfter)
	}

	receive := s.receive
	if *answerAfter != "" {
		held := make(chan string, 1<<10)
		receive = func(line string) { held <- line }
		go func() {
			awaitFile(*answerAfter)
			for line := range held {
				s.receive(line)
			}
		}()
	}
	for lines := bufio.NewReaderSize(os.Stdin, 1<<16); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		record("message", strings.TrimSuffix(line, "\n"))
		if !*mute {
			receive(line)
		}
	}
	if *stubborn {
		// This outlasts any test, but still ends if a test dies before it cleans up.
		time.Sleep(10 * time.Minute)
	}
}

const pollInterval = 5 * time.Millisecond

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func awaitFile(path string) {
	for !exists(path) {
		time.Sleep(pollInterval)
	}
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "faultserver:", err)
		os.Exit(70)
	}
}

func openAppend(path string) *os.File {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(err)
	return f
}

// openLedger returns a function that records an event in one write, so that
// many servers can share a file.
func openLedger() func(event, line string) {
	if *ledgerPath == "" {
		return func(string, string) {}
	}
	f := openAppend(*ledgerPath)
	return func(event, line string) {
		_, err := fmt.Fprintf(f, `{"pid":%d,"event":%q,"line":%s}`+"\n", os.Getpid(), event, encode(line))
		check(err)
	}
}

// startChild returns the pid of the -child, once the child has begun to ignore signals.
func startChild() int {
	if *child == "" {
		return 0
	}
	self, err := os.Executable()
	check(err)
	cmd := exec.Command(self, "-stubborn", "-stderr-bytes", "1", "stubborn-child")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: *child == "setsid"}
	// Like a real wrapper's child, it keeps the server's output open.
	cmd.Stdout = os.Stdout
	ready, err := cmd.StderrPipe()
	check(err)
	check(cmd.Start())
	_, err = ready.Read(make([]byte, 1))
	check(err)
	return cmd.Process.Pid
}
