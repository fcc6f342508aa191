package bridge

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// folder is an open directory. Its methods take single names and follow no
// link, so nothing that a sandbox puts there leads out of it. os.Root would
// follow links within the bridge, and take them for the files that they name.
type folder int

// noFolder fails every operation.
const noFolder folder = -1

var errNotRegular = errors.New("not a regular file")

func (d folder) openat(name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(int(d), name, flags|unix.O_CLOEXEC, 0o600)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func (d folder) sub(name string) (folder, error) {
	fd, err := d.openat(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	return folder(fd), err
}

func (d folder) close() { _ = unix.Close(int(d)) }

// in runs f on a subfolder. They are opened for each use, so one that is moved
// out of the bridge is left alone.
func (d folder) in(name string, f func(folder) error) error {
	sub, err := d.sub(name)
	if err != nil {
		return err
	}
	defer sub.close()
	return f(sub)
}

func (d folder) stat(name string) (st unix.Stat_t, err error) {
	err = unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st, err
}

func (d folder) has(sub, name string) bool {
	return d.in(sub, func(d folder) error { _, err := d.stat(name); return err }) == nil
}

// unlink removes anything but a directory that holds something.
func (d folder) unlink(name string) error {
	err := unix.Unlinkat(int(d), name, 0)
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.EPERM) {
		return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR)
	}
	return err
}

func (d folder) remove(sub, name string) error {
	return d.in(sub, func(d folder) error { return d.unlink(name) })
}

func (d folder) move(from, name, to, newName string) error {
	return d.in(from, func(from folder) error {
		return d.in(to, func(to folder) error { return unix.Renameat(int(from), name, int(to), newName) })
	})
}

// list returns nothing for a subfolder that cannot be read.
func (d folder) list(sub string) []string {
	fd, err := d.sub(sub)
	if err != nil {
		return nil
	}
	f := os.NewFile(uintptr(fd), sub)
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return names
}

// file is an open regular file. It is not an os.File, whose first use sets up
// Go's poller, which a command on the bridge would otherwise never need.
type file struct {
	fd   int
	stat unix.Stat_t // when it was opened
}

// open opens a regular file, and refuses anything else without blocking.
func (d folder) open(name string, flags int) (*file, error) {
	fd, err := d.openat(name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENXIO) {
		err = errNotRegular
	}
	if err != nil {
		return nil, err
	}
	f := &file{fd: fd}
	if err = unix.Fstat(fd, &f.stat); err == nil && f.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotRegular
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (d folder) openIn(sub, name string) (f *file, err error) {
	err = d.in(sub, func(d folder) error {
		f, err = d.open(name, unix.O_RDONLY)
		return err
	})
	return f, err
}

// publish makes a file appear whole, and returns it open. If held, it is
// locked from before it appears until it is closed.
func (d folder) publish(name string, held bool, parts ...[]byte) (*file, error) {
	draft := uniqueName() + draftSuffix
	f, err := d.open(draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	if held {
		err = f.lock()
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = f.write(parts[i])
	}
	if err == nil {
		err = unix.Renameat(int(d), draft, int(d), name)
	}
	if err != nil {
		f.close()
		_ = d.unlink(draft)
		return nil, err
	}
	return f, nil
}

func uniqueName() string {
	return strconv.FormatUint(rand.Uint64(), 36) + strconv.FormatUint(rand.Uint64(), 36)
}

func (f *file) close() { _ = unix.Close(f.fd) }

func (f *file) write(data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(f.fd, data)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		data = data[max(n, 0):]
	}
	return nil
}

// read returns as much as the file held when it was opened, however it grows.
func (f *file) read() ([]byte, error) {
	data := make([]byte, f.stat.Size)
	for rest := data; len(rest) > 0; {
		n, err := unix.Read(f.fd, rest)
		if n == 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, err
		}
		rest = rest[max(n, 0):]
	}
	return data, nil
}

func (f *file) lock() error { return unix.Flock(f.fd, unix.LOCK_EX|unix.LOCK_NB) }

// unlock is needed before close only where a forked child may share the file.
func (f *file) unlock() { _ = unix.Flock(f.fd, unix.LOCK_UN) }

// locked reports whether someone else holds the file's lock.
func (f *file) locked() bool {
	if err := unix.Flock(f.fd, unix.LOCK_SH|unix.LOCK_NB); err != nil {
		return errors.Is(err, unix.EWOULDBLOCK)
	}
	f.unlock()
	return false
}

func sameFile(a, b *unix.Stat_t) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

// age is the time since a file was written or moved. Unlike the time of
// modification, its writer cannot choose it.
func age(st *unix.Stat_t) time.Duration { return time.Since(time.Unix(st.Ctim.Unix())) }
