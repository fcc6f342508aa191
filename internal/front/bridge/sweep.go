package bridge

import (
	"strings"
	"time"
)

// How long files are kept for a client that may still want them.
const (
	keepUnlocked = 2 * time.Second  // a client reads its answer long before
	keepUnheld   = 10 * time.Minute // with no lock, only time tells that the client has gone
	keepDead     = time.Hour
)

// bury moves what is not a request to dead/, where its writer can look at it.
func bury(root folder, from, name string) {
	if root.move(from, name, dead, name[:min(len(name), maxNameBytes)]+"."+uniqueName()) != nil {
		_ = root.remove(from, name)
	}
}

// sweep clears what dead clients and daemons left, as it would once later has
// passed. Requests for which running is true are this daemon's own.
func sweep(root folder, running func(name string) bool, later time.Duration) {
	for _, name := range root.list(taken) {
		// One with no answer was a dead daemon's. Its removal tells the client so.
		if !running(name) && (!root.has(responses, name) || !lockedIn(root, taken, name)) {
			_ = root.remove(taken, name)
		}
	}
	expire := func(sub, name string, keep time.Duration) {
		_ = root.in(sub, func(d folder) error {
			if st, err := d.stat(name); err == nil && age(&st)+later > keep {
				_ = d.unlink(name)
			}
			return nil
		})
	}
	for _, name := range root.list(responses) {
		switch {
		case !isHeld(name):
			expire(responses, name, keepUnheld)
		case !root.has(taken, name):
			expire(responses, name, keepUnlocked)
		}
	}
	for _, name := range root.list(requests) {
		if !strings.HasSuffix(name, messageSuffix) && !lockedIn(root, requests, name) {
			expire(requests, name, keepUnheld)
		}
	}
	for _, name := range root.list(dead) {
		expire(dead, name, keepDead)
	}
}

func lockedIn(root folder, sub, name string) bool {
	f, err := root.openIn(sub, name)
	if err != nil {
		return false
	}
	defer f.close()
	return f.locked()
}
