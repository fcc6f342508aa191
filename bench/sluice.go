package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// profile is written as JSON, which is valid YAML. Fields that it omits keep their defaults.
type profile struct {
	Name       string               `json:"name"`
	Port       jsontext.Value       `json:"port"`
	PayloadLog bool                 `json:"payload_log"`
	Upstreams  map[string]upstream  `json:"upstreams"`
	Qualifiers map[string]qualifier `json:"qualifiers,omitempty"`
}

type upstream struct {
	agentEntry
	Rules       []rule `json:"rules,omitempty"`
	Concurrency string `json:"concurrency,omitzero"`
	Shareable   bool   `json:"shareable,omitzero"`
	Qualifier   string `json:"qualifier,omitzero"`
}

type qualifier struct {
	Tools []string `json:"tools"`
}

// front gives an agent's endpoints to a Sluice whose merged endpoint is at url.
type front func(b *testbed, url string, servers []server) []endpoint

func overHTTP(b *testbed, url string, servers []server) []endpoint {
	return perServer(servers, func(sv server) endpoint { return b.httpEndpoint(url+"/"+sv.key, sv) })
}

func overMergedHTTP(b *testbed, url string, servers []server) []endpoint {
	return merged(b.httpEndpoint(url, servers...))
}

func overConnect(b *testbed, _ string, servers []server) []endpoint {
	return perServer(servers, func(sv server) endpoint {
		return b.stdioEndpoint(b.home, []string{b.path("sluice"), "connect", sv.key}, sv)
	})
}

// sharing says whether sessions share each server's process.
type sharing bool

const (
	private sharing = false
	shared  sharing = true
)

func sluice(name string, f front, mode sharing) topology {
	return topology{subject{name, kindSluice}, func(b *testbed, servers []server) (deployment, error) {
		return deployment{sharing: bool(mode), stop: b.stopSluice, start: func() (func(int) []endpoint, error) {
			url, err := b.startSluice()
			return forAll(f(b, url, servers)), err
		}}, b.writeProfile(servers, mode)
	}}
}

func (b *testbed) writeProfile(servers []server, mode sharing) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	p := profile{Name: "bench", Port: jsontext.Value(ports[0]), Upstreams: map[string]upstream{}, Qualifiers: map[string]qualifier{}}
	for _, sv := range servers {
		u := upstream{agentEntry: sv.entry(""), Rules: sv.rules}
		if mode == shared {
			u.Shareable, u.Qualifier, u.Concurrency = true, sv.key, "parallel"
			p.Qualifiers[sv.key] = qualifier{Tools: []string{sv.probe.tool}}
		}
		p.Upstreams[sv.key] = u
	}
	return b.writeJSON(profileFile, p)
}

// startSluice returns the URL of the merged endpoint.
func (b *testbed) startSluice() (string, error) {
	status, err := b.output(b.path("sluice"), "daemon", "start")
	if err != nil {
		return "", err
	}
	if url := statusField(status, "endpoint"); url != "" {
		return url, nil
	}
	return "", fmt.Errorf("the daemon opened no port:\n%s", status)
}

// statusField returns the value of a key=value line, or "".
func statusField(status, key string) string {
	for line := range strings.Lines(status) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), key+"="); ok {
			return value
		}
	}
	return ""
}

const (
	profileFile = ".config/sluice/config.yaml"
	stateDir    = ".local/state/sluice"
)

// stopSluice stops the daemon and checks that every call was audited, so that figures include that cost.
func (b *testbed) stopSluice() error {
	if _, err := b.output(b.path("sluice"), "stop"); err != nil {
		return err
	}
	logs, err := filepath.Glob(b.path(stateDir + "/*/audit*"))
	audited := 0
	for _, path := range logs {
		data, readErr := os.ReadFile(path)
		audited += bytes.Count(data, []byte(`"operation":"call"`))
		err = errors.Join(err, readErr, os.Remove(path))
	}
	if sent := b.calls.Swap(0); err == nil && int64(audited) != sent {
		err = fmt.Errorf("%d calls were sent, and the audit log has %d", sent, audited)
	}
	return err
}
