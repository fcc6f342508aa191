package config

import (
	"os"
	"path/filepath"
)

// Repository returns the top of the repository around dir, or dir if it is in none.
func Repository(dir string) string {
	for up := dir; filepath.IsAbs(up) && up != "/"; up = filepath.Dir(up) {
		if _, err := os.Lstat(filepath.Join(up, ".git")); err != nil {
			continue
		}
		// A directory that all users share is nobody's project. Codex's sandbox keeps an empty .git in /tmp.
		if info, err := os.Stat(up); err == nil && info.Mode()&os.ModeSticky == 0 {
			return up
		}
	}
	return dir
}
