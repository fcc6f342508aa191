package main

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed tasks.tsv
var tasksFile string

// task is a request and the prefixed name of the one tool that serves it.
type task struct{ tool, request string }

// splitTasks halves the tasks by a rule that their author cannot steer.
func splitTasks(file string) (tuning, heldOut []task, err error) {
	var tasks []task
	for line := range strings.Lines(file) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		tool, request, found := strings.Cut(line, "\t")
		if !found {
			return nil, nil, fmt.Errorf("tasks.tsv: no tab in %q", line)
		}
		tasks = append(tasks, task{tool, request})
	}
	slices.SortFunc(tasks, func(a, b task) int {
		x, y := sha256.Sum256([]byte(a.request)), sha256.Sum256([]byte(b.request))
		return bytes.Compare(x[:], y[:])
	})
	return tasks[:len(tasks)/2], tasks[len(tasks)/2:], nil
}
