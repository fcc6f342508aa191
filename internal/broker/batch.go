package broker

import (
	"context"
	"sync"

	"sluice/internal/broker/interact"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// AcceptBatch is Accept for the elements of a batch. The function that it
// returns runs them side by side, gives send what comes before their replies,
// one message at a time, and returns the array of replies, or nil for none.
func (s *Session) AcceptBatch(ctx context.Context, elements [][]byte) func(send func(*jsonrpc.Message) error) []byte {
	out := new(interact.Batch)
	var requests []*Request
	for _, element := range elements {
		switch m, err := jsonrpc.Parse(element); {
		case err != nil:
			out.Reply(err.Reply(m.ID))
		case !m.IsRequest():
			s.Take(m)
		case m.Method == mcp.Initialize || IsModern(m, nil):
			out.Reply(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "this request cannot be part of a batch").Reply(m.ID))
		default:
			requests = append(requests, s.Accept(ctx, m, nil))
		}
	}
	return func(send func(*jsonrpc.Message) error) []byte {
		out.Forward = send
		var wg sync.WaitGroup
		for _, r := range requests {
			wg.Go(func() { r.Run(out) })
		}
		wg.Wait()
		return out.Replies()
	}
}
