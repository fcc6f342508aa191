package tuning

import (
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func read(fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// writev makes one attempt to write the parts to a descriptor that does not block.
func writev(fd uintptr, parts [][]byte) (int, error) {
	vectors := make([]syscall.Iovec, 0, 4)
	for _, part := range parts {
		v := syscall.Iovec{Base: unsafe.SliceData(part)}
		v.SetLen(len(part))
		vectors = append(vectors, v)
	}
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITEV, fd, uintptr(unsafe.Pointer(unsafe.SliceData(vectors))), uintptr(len(vectors)))
	runtime.KeepAlive(vectors)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// Input returns a faster reader of an inherited file, which nobody else may read
// meanwhile. Other processes share the file's mode, so it is left blocking: Go's
// poller waits on an epoll set that holds it, and it is read only when it is ready.
func Input(f *os.File) io.Reader {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return f
	}
	_ = unix.SetNonblock(set, true) // this makes Go's poller watch it, and cannot fail
	waiter, fd := os.NewFile(uintptr(set), f.Name()), f.Fd()
	raw, err := waiter.SyscallConn()
	if err != nil || unix.EpollCtl(set, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN}) != nil {
		waiter.Close()
		return f // epoll refuses a regular file
	}
	return &stream{raw: raw, read: func(set uintptr, p []byte) (int, error) {
		var event unix.EpollEvent
		switch ready, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, set, uintptr(unsafe.Pointer(&event)), 1, 0, 0, 0); {
		case errno != 0:
			return 0, errno
		case ready == 0:
			return 0, syscall.EAGAIN
		}
		return read(fd, p)
	}}
}

// Output returns a faster writer of an inherited pipe or socket, which also stays in blocking mode.
func Output(f *os.File) io.Writer {
	if info, err := f.Stat(); err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return f
	}
	return output{f, f.Fd()}
}

type output struct {
	file *os.File
	fd   uintptr
}

// Write tries once without waiting, and writes the rest in the ordinary way.
func (o output) Write(p []byte) (int, error) {
	const currentOffset = ^uintptr(0)
	v := syscall.Iovec{Base: unsafe.SliceData(p)}
	v.SetLen(len(p))
	done, _, errno := syscall.RawSyscall6(unix.SYS_PWRITEV2, o.fd, uintptr(unsafe.Pointer(&v)), 1, currentOffset, currentOffset, unix.RWF_NOWAIT)
	if errno != 0 {
		done = 0
	} else if int(done) == len(p) {
		return len(p), nil
	}
	n, err := o.file.Write(p[done:])
	return int(done) + n, err
}
