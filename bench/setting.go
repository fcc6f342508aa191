package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// setting says what was measured, where and when.
type setting struct {
	Date        string   `json:"date"`
	Commit      string   `json:"commit"`
	Processor   string   `json:"processor"`
	Cores       int      `json:"cores"`
	MemoryBytes float64  `json:"memory_bytes"`
	Load        string   `json:"load_before"` // the average over a minute
	Software    []string `json:"software"`
	Quick       bool     `json:"quick"`
	Seconds     int      `json:"seconds"`
}

func loadAverage() string {
	data, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(data), " ")
	return cmp.Or(load, unknown)
}

func (l *lab) describe(load string) setting {
	s := setting{
		Date:        time.Now().UTC().Format(time.DateOnly),
		Commit:      l.ask("git", "describe", "--always", "--dirty"),
		Processor:   cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH),
		Cores:       runtime.NumCPU(),
		MemoryBytes: kilobytes("/proc/meminfo", "MemTotal") * 1024,
		Load:        load,
		Software:    []string{runtime.Version()},
		Quick:       l.quick,
	}
	if l.parts[partFleets] {
		s.Software = append(s.Software, "Node "+l.ask(l.installed("node"), "--version")+" for the servers")
	}
	if l.parts[partPeers] {
		s.Software = append(s.Software, "Node "+l.ask(l.installed("peers-node"), "--version")+" for the peers")
		for _, name := range []string{"mcp-proxy", "supergateway", "mcporter"} {
			s.Software = append(s.Software, name+" "+l.peerVersion(name))
		}
		if l.tbxark != "" {
			s.Software = append(s.Software, tbxark.Name+" "+l.ask(l.tbxark, "-version"))
		}
	}
	return s
}

const unknown = "unknown"

// ask does not fail: a run is still worth having without git, say.
func (l *lab) ask(argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = l.repo
	out, _ := cmd.Output()
	return cmp.Or(strings.TrimSpace(string(out)), unknown)
}

func (l *lab) peerVersion(name string) string {
	var manifest struct {
		Version string `json:"version"`
	}
	data, _ := os.ReadFile(filepath.Join(l.repo, ".tools/peers/node_modules", name, "package.json"))
	if json.Unmarshal(data, &manifest) != nil {
		return unknown
	}
	return manifest.Version
}

func (s setting) String() string {
	text := fmt.Sprintf("Measured on %s at commit `%s`, in %v, on Linux with %d cores (%s) and %s of memory. "+
		"The load average beforehand was %s.\n\nVersions: %s.",
		s.Date, s.Commit, time.Duration(s.Seconds)*time.Second, s.Cores, s.Processor, unitBytes.format(s.MemoryBytes),
		s.Load, strings.Join(s.Software, ", "))
	if s.Quick {
		text += "\n\n**This was a quick run, with too few rounds to quote.**"
	}
	return text
}
