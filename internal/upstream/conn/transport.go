package conn

import (
	"io"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// Transport carries messages to and from one server. It is also a Stream or an Exchanger.
type Transport interface {
	// Send queues a message, and never blocks. After jsonrpc.ErrBacklog later
	// messages may still go through; any other error is final. If the server
	// is busy with other calls, the message may wait a moment to share a write.
	Send(m *jsonrpc.Message, busy bool) error
	// Ending says how the server ended, as words that follow "the server". It
	// may wait that long to find out.
	Ending(wait time.Duration) string
	// Close ends the server, and returns when it has gone. It may be called again.
	Close()
	// Kill is Close with no time for the server to clean up.
	Kill()
	// Process returns the server's pid and memory in bytes, or zeros if it is not local.
	Process() (pid int, memory uint64)
}

// Stream is a Transport on which all messages share one path, as over stdio.
type Stream interface {
	Transport
	// Receive waits for the text of the next message. After a
	// *jsonrpc.TooLongError more may follow; any other error is final.
	Receive() ([]byte, error)
}

// Exchanger is a Transport on which each request travels by itself and may fail
// by itself, as over HTTP.
type Exchanger interface {
	Transport
	// Exchange is Send for a request. Headers is nil unless the request is modern, and the Exchanger may add to it.
	// Judged is that of Request.
	Exchange(m *jsonrpc.Message, headers mcp.Headers, judged bool) error
	// Next waits for a message or for a request's failure. It reports false once the transport has ended.
	Next() (Delivery, bool)
}

// Delivery is what an Exchanger has received. It has a Message or an Err.
type Delivery struct {
	// Request is the id of the request whose exchange it came in, or nil.
	Request []byte
	Message *jsonrpc.Message
	Err     *ExchangeError
}

// Dialer opens a new transport to a server, whose diagnostic output goes to log.
type Dialer func(log io.Writer) (Transport, error)
