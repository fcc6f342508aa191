package bridge

import "golang.org/x/sys/unix"

// passThrough opens a directory on the way to another, even if it cannot be listed.
const passThrough = unix.O_PATH
