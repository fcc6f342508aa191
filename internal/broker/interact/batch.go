package interact

import (
	"sync"

	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
)

// Batch is the one stream of all the requests in a batch. It keeps their replies, to be sent together.
type Batch struct {
	// Forward takes what comes before the replies, one message at a time.
	Forward func(*jsonrpc.Message) error

	mu      sync.Mutex // guards the rest, and calls of Forward
	replies [][]byte
	size    int
}

// Send passes on a notification or a question.
func (b *Batch) Send(m *jsonrpc.Message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Forward(m)
}

// Reply keeps a reply, unless it is nil.
func (b *Batch) Reply(m *jsonrpc.Message) {
	if m == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size+m.Size() > jsonrpc.MaxMessage {
		m = failure.OverLimit.Errorf("the request was served, but the batch's replies pass %d MiB", jsonrpc.MaxMessage>>20).Reply(m.ID)
	}
	b.replies, b.size = append(b.replies, m.Bytes()), b.size+m.Size()
}

// Replies returns the array of replies, or nil for none.
func (b *Batch) Replies() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.replies) == 0 {
		return nil
	}
	return jsonrpc.Array(b.replies)
}
