package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/go-json-experiment/json"
)

// agentFile is the list of servers that most agents keep.
type agentFile struct {
	Servers map[string]agentEntry `json:"mcpServers"`
}

// migrated runs whatever `sluice migrate` puts in an agent's file. Nobody starts
// the daemon, and at each start the agents are in ten directories that it has never seen.
func migrated(name string) way {
	const file, directories = ".cursor/mcp.json", 10
	return way{subject{name, kindSluice}, func(b *box, servers []server) (route, error) {
		if err := b.writeJSON(file, agentFile{entries(servers, "")}); err != nil {
			return route{}, err
		}
		if _, err := b.output(b.path("sluice"), "migrate", b.path(file)); err != nil {
			return route{}, err
		}
		data, err := os.ReadFile(b.path(file))
		var after agentFile
		if err := errors.Join(err, json.Unmarshal(data, &after)); err != nil {
			return route{}, err
		}
		for _, sv := range servers {
			if after.Servers[sv.key].Command != b.path("sluice") {
				return route{}, fmt.Errorf("migrate did not move %s", sv.key)
			}
		}
		return route{stop: b.stopSluice, start: func() (func(int) []link, error) {
			parent, err := os.MkdirTemp(b.home, "projects")
			dir := func(agent int) string { return filepath.Join(parent, strconv.Itoa(agent%directories)) }
			for i := 0; i < directories && err == nil; i++ {
				err = os.Mkdir(dir(i), 0o700)
			}
			return func(agent int) []link {
				return each(servers, func(sv server) link {
					entry := after.Servers[sv.key]
					return b.stdioLink(dir(agent), append([]string{entry.Command}, entry.Args...), sv)
				})
			}, err
		}}, nil
	}}
}
