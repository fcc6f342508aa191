package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// setting says what was measured, where and when.
type setting struct {
	Date        string   `json:"date"`
	Commit      string   `json:"commit"`
	Binary      string   `json:"binary,omitzero"` // the name and version of one that was given, and not built at Commit
	Processor   string   `json:"processor"`
	Cores       int      `json:"cores"`
	MemoryBytes float64  `json:"memory_bytes"`
	Load        string   `json:"load_before"` // the average over a minute
	Software    []string `json:"software"`
	Quick       bool     `json:"quick"`
	Seconds     int      `json:"seconds"`
	// Parts is set by -merge, and names the parts whose figures come from this run.
	Parts      []string `json:"parts,omitempty"`
	Superseded bool     `json:"superseded,omitzero"` // Seconds also covers parts that were measured again later
}

func loadAverage() string {
	data, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(data), " ")
	return cmp.Or(load, unknown)
}

func describe(bm *benchmark, load string) setting {
	s := setting{
		Date:        time.Now().UTC().Format(time.DateOnly),
		Commit:      describeCommit(bm),
		Processor:   cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH),
		Cores:       runtime.NumCPU(),
		MemoryBytes: kilobytes("/proc/meminfo", "MemTotal") * 1024,
		Load:        load,
		Software:    []string{runtime.Version()},
		Quick:       bm.quick,
	}
	if bm.sluice != "" {
		s.Binary = fmt.Sprintf("`%s` (%s)", filepath.Base(bm.sluice), commandOutput(bm, bm.built("sluice"), "--version"))
	}
	if bm.parts[partFleets] || bm.parts[partWorking] {
		s.Software = append(s.Software, "Node "+commandOutput(bm, bm.installed("node"), "--version")+" for the servers")
	}
	if bm.parts[partWorking] {
		s.Software = append(s.Software, "npm "+packageVersion(bm, "node/lib", "npm"))
	}
	if bm.parts[partRemote] {
		s.Software = append(s.Software, "mcp-remote "+packageVersion(bm, "peers", "mcp-remote"))
	}
	if bm.parts[partPeers] {
		s.Software = append(s.Software, "Node "+commandOutput(bm, bm.installed("peers-node"), "--version")+" for the peers")
		for _, name := range []string{"mcp-proxy", "supergateway", "mcporter"} {
			s.Software = append(s.Software, name+" "+packageVersion(bm, "peers", name))
		}
		if bm.tbxark != "" {
			s.Software = append(s.Software, tbxark.Name+" "+commandOutput(bm, bm.tbxark, "-version"))
		}
	}
	return s
}

// describeCommit does not count the benchmark's own output as a change, since a merged run follows one that rewrote it.
func describeCommit(bm *benchmark) string {
	commit := commandOutput(bm, "git", "describe", "--always")
	changed := exec.Command("git", "-C", bm.repo, "diff", "--quiet", "HEAD", "--", ":!docs/"+pageName, ":!docs/"+assetsDir)
	if commit != unknown && changed.Run() != nil {
		commit += "-dirty"
	}
	return commit
}

const unknown = "unknown"

// commandOutput returns what a command prints, or "unknown": a missing tool such as git must not fail the run.
func commandOutput(bm *benchmark, argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = bm.repo
	out, _ := cmd.Output()
	return cmp.Or(strings.TrimSpace(string(out)), unknown)
}

func packageVersion(bm *benchmark, prefix, name string) string {
	var manifest struct {
		Version string `json:"version"`
	}
	data, _ := os.ReadFile(filepath.Join(bm.repo, ".tools", prefix, "node_modules", name, "package.json"))
	if json.Unmarshal(data, &manifest) != nil {
		return unknown
	}
	return manifest.Version
}

// settingText describes each run from which a figure comes.
func settingText(r *results) string {
	if len(r.Earlier) == 0 {
		return r.Setting.String() + "\n"
	}
	var runs []string
	for _, s := range append(slices.Clone(r.Earlier), r.Setting) {
		runs = append(runs, "**`"+strings.Join(s.Parts, "`, `")+"`:** "+strings.ReplaceAll(s.String(), "\n\n", " ")+"\n")
	}
	return strings.Join(runs, "\n")
}

func (s setting) String() string {
	took := (time.Duration(s.Seconds) * time.Second).String()
	if s.Superseded {
		took = "a run of " + took + " that had other parts too"
	}
	text := fmt.Sprintf("Measured on %s at commit `%s`, in %s, on Linux with %d cores (%s) and %s of memory. "+
		"The load average beforehand was %s.\n\nVersions: %s.",
		s.Date, s.Commit, took, s.Cores, s.Processor, unitBytes.format(s.MemoryBytes),
		s.Load, strings.Join(s.Software, ", "))
	if s.Binary != "" {
		text += "\n\n**Sluice was not built from that commit, but given: " + s.Binary + ".**"
	}
	if s.Quick {
		text += "\n\n**This was a quick run, with too few rounds to quote.**"
	}
	return text
}
