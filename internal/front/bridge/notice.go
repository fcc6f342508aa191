package bridge

import (
	"context"
	"strings"
	"sync/atomic"

	"sluice/internal/control"
	"sluice/internal/sys/nofollow"
)

// notice is the file that tells a client what its request waits for.
type notice struct {
	directory *directory
	name      string
	written   atomic.Bool
}

type noticeKey struct{}

// Progress returns the function by which a Handler, given its context, tells the client what a request
// waits for. As on the socket, such a text ends with a newline. Any other is not worth a file, and is dropped.
func Progress(ctx context.Context) func(text string) {
	return ctx.Value(noticeKey{}).(*notice).write
}

func (n *notice) write(text string) {
	if !strings.HasSuffix(text, "\n") {
		return
	}
	n.written.Store(true)
	// The request does not depend on its notice.
	_ = n.directory.use(func(root nofollow.Dir) error { return publish(root, n.name, &control.Response{Progress: text}) })
}

func (n *notice) remove() {
	if n.written.Load() {
		_ = n.directory.use(func(root nofollow.Dir) error { return root.Remove(responses, n.name) }) // a sweep removes what is left
	}
}
