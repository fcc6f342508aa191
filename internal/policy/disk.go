package policy

import (
	"io/fs"
	"os"
)

// disk is all that `under` asks of the file system.
type disk interface {
	Stat(path string) (fs.FileInfo, error)
	Lstat(path string) (fs.FileInfo, error)
	Readlink(path string) (string, error)
	ReadDir(path string) ([]fs.DirEntry, error)
}

type hostDisk struct{}

func (hostDisk) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (hostDisk) Lstat(path string) (fs.FileInfo, error)     { return os.Lstat(path) }
func (hostDisk) Readlink(path string) (string, error)       { return os.Readlink(path) }
func (hostDisk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
