package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	emptyProgram = "Empty Go program"
	sluiceSocket = "Sluice, socket"
	sluiceBridge = "Sluice, file bridge"
)

func cliCase(load string) string { return load + ", from a shell" }

// shell is a command that makes one call.
type shell struct {
	subject
	start func(b *testbed, servers []server) error
	argv  func(b *testbed, to server, c call) ([]string, error)
	check func(c call, stdout []byte) error
	stop  func(b *testbed) error
}

// measureCLI times whole processes, each making one call of a server that is running.
func measureCLI(bm *benchmark) error {
	servers, err := bm.fastServers(1, 3)
	if err != nil {
		return err
	}
	for _, load := range workloads() {
		shells := []shell{sluiceShell(sluiceSocket, false), sluiceShell(sluiceBridge, true)}
		rounds, round := 7, batch{1, fullOrQuick(bm, 200*time.Millisecond, 60*time.Millisecond)}
		if load.name == loadSmall {
			shells = append([]shell{emptyShell}, shells...)
			rounds, round = 41, batch{1, shortRound}
		}
		if bm.parts[partPeers] {
			shells = append(shells, mcporterShell)
		}
		var candidates []candidate
		for _, sh := range shells {
			candidates = append(candidates, candidate{sh.subject, func(b *testbed) (trial, error) {
				if err := sh.start(b, servers); err != nil {
					return trial{}, err
				}
				timed := func() (time.Duration, error) { return sh.run(b, servers[0], load.next()) }
				return latency(batch{2, round.time}, round, timed, func() error { return sh.stop(b) })
			}})
		}
		if err := bm.compare(cliCase(load.name), fullOrQuick(bm, rounds, 5), candidates); err != nil {
			return err
		}
	}
	return nil
}

// run times one call. Stdout goes to a file, as reading a pipe would add the benchmark's own work to the time.
func (sh shell) run(b *testbed, to server, c call) (time.Duration, error) {
	argv, err := sh.argv(b, to, c)
	if err != nil {
		return 0, err
	}
	stdout, err := os.CreateTemp(b.home, "stdout")
	if err != nil {
		return 0, err
	}
	defer os.Remove(stdout.Name())
	defer stdout.Close()
	cmd := b.command(argv...)
	cmd.Stdout = stdout
	b.calls.Add(1)

	start := time.Now()
	err = cmd.Run()
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	printed, err := os.ReadFile(stdout.Name())
	return took, errors.Join(err, sh.check(c, printed))
}

// pairs returns a call's arguments as key=value words. If the text argument is too
// long for a command line, it returns that text as long instead.
func pairs(c call) (words []string, long string, err error) {
	var args struct {
		Text  string `json:"text"`
		Bytes int    `json:"bytes"`
	}
	if err := json.Unmarshal([]byte(c.arguments), &args); err != nil || len(args.Text) > 1000 {
		return nil, args.Text, err
	}
	words = []string{"text=" + args.Text}
	if args.Bytes > 0 {
		words = append(words, fmt.Sprint("bytes=", args.Bytes))
	}
	return words, "", nil
}

var emptyShell = shell{
	subject: subject{emptyProgram, kindBaseline},
	start:   func(*testbed, []server) error { return nil },
	argv:    func(b *testbed, _ server, _ call) ([]string, error) { return []string{b.built("empty")}, nil },
	check:   func(call, []byte) error { return nil },
	stop:    func(*testbed) error { return nil },
}

func sluiceShell(name string, bridged bool) shell {
	return shell{
		subject: subject{name, kindSluice},
		start: func(b *testbed, servers []server) error {
			if bridged {
				b.env = append(b.env, "SLUICE_BRIDGE_DIR="+b.path("bridge"))
			}
			if err := b.writeProfile(servers, private); err != nil {
				return err
			}
			_, err := b.startSluice()
			return err
		},
		argv: func(b *testbed, to server, c call) ([]string, error) {
			words, long, err := pairs(c)
			if long != "" {
				words, err = []string{"--args", "@arguments"}, os.WriteFile(b.path("arguments"), []byte(c.arguments), 0o600)
			}
			return append([]string{b.path("sluice"), "call", to.key, c.tool}, words...), err
		},
		check: call.checkResult,
		stop:  (*testbed).stopSluice,
	}
}

var mcporterShell = shell{
	subject: subject{"mcporter", kindPeer},
	start: func(b *testbed, servers []server) error {
		return errors.Join(writeMcporter(b, servers), startMcporter(b))
	},
	argv: func(b *testbed, to server, c call) ([]string, error) {
		words, long, err := pairs(c)
		if long != "" {
			words, err = []string{"text=@text"}, os.WriteFile(b.path("text"), []byte(long), 0o600)
		}
		return append(npmPeer(b, "mcporter", "call", to.key+"."+c.tool, "--output", "text"), words...), err
	},
	check: func(c call, stdout []byte) error { return c.checkText(strings.TrimSuffix(string(stdout), "\n")) },
	stop:  func(*testbed) error { return nil },
}
