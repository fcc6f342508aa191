package socket

import (
	"context"
	"errors"
	"net"
	"sync"

	"sluice/internal/audit"
	"sluice/internal/broker"
	"sluice/internal/broker/view"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// Session is what this front needs of a broker.Session.
type Session interface {
	// Begin is Accept, and returns the request's Run.
	Begin(m *jsonrpc.Message) (run func(broker.Stream))
	AcceptBatch(ctx context.Context, elements [][]byte) func(send func(*jsonrpc.Message) error) []byte
	Take(m *jsonrpc.Message)
	Attach(send func(*jsonrpc.Message)) (detach func())
	Client() mcp.Client
	LogEnd(cause error)
	DropWaitingCalls(cause error)
	Close()
}

// Opener begins a session.
type Opener func(broker.Options) (Session, error)

// SessionsOf returns the Opener of a broker.
func SessionsOf(b *broker.Broker) Opener {
	return func(o broker.Options) (Session, error) {
		s, err := b.Open(o)
		return brokerSession{s}, err
	}
}

type brokerSession struct{ *broker.Session }

func (s brokerSession) Begin(m *jsonrpc.Message) func(broker.Stream) {
	return s.Accept(context.Background(), m, nil).Run
}

// connection is the daemon's end of one `sluice connect`.
type connection struct {
	session   Session
	conn      net.Conn
	out       *jsonrpc.Writer
	running   sync.WaitGroup
	logged    sync.Once
	departure departure
}

func (s *Server) connect(origin broker.Origin, req *control.Request, in *jsonrpc.Reader, out *jsonrpc.Writer, conn net.Conn) {
	resp := s.handle(context.Background(), origin, req, nil)
	if resp.Error != nil {
		respond(out, resp)
		return
	}
	origin.Transport = audit.TransportStdio
	options := broker.Options{
		Origin: origin, Agent: req.Agent,
		Scope: view.Scope{Upstream: req.Upstream, Upstreams: req.Upstreams, Tools: req.Tools, Inputs: req.Inputs},
	}
	if req.Progress {
		options.Stderr = serverOutput{out}
	}
	session, err := s.open(options)
	if err != nil {
		kind := control.KindUsage
		if errors.Is(err, broker.ErrTooManySessions) {
			kind = control.KindFailed
		}
		respond(out, &control.Response{Error: control.Errorf(kind, "%v", err)})
		return
	}
	respond(out, resp)
	c := &connection{session: session, conn: conn, out: out, departure: departure{conn: conn, resends: req.Resends}}
	defer context.AfterFunc(s.leaving, c.departure.leave)()
	detach := session.Attach(func(m *jsonrpc.Message) { _ = c.Send(m) }) // a failure ends the session
	c.read(in)
	c.departure.finish(&c.running, detach, out)
	if s.leaving.Err() != nil { // otherwise the audit log would say that the client cancelled them
		session.DropWaitingCalls(failure.ErrShutdown)
	}
	session.Close()
	c.running.Wait()
}

// serverOutput sends `connect` what a server prints as it starts, and what a call waits for.
type serverOutput struct{ out *jsonrpc.Writer }

func (o serverOutput) Write(text []byte) (int, error) {
	return len(text), o.out.Offer(&jsonrpc.Message{Method: control.ServerOutput, Params: jsonrpc.Build(jsonrpc.Set("text", jsonrpc.Quote(string(text))))})
}

func (c *connection) read(in *jsonrpc.Reader) {
	for {
		line, err := in.Line()
		if long, ok := errors.AsType[*jsonrpc.TooLongError](err); ok {
			c.departure.countLine()
			id, _ := jsonrpc.Salvage(long.Head, long.Tail)
			_ = c.Send(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", long).Reply(id)) // a failure ends the session
			continue
		} else if err != nil || in.Unterminated() { // the client sends a line that was cut short again
			return
		}
		if c.departure.countLine(); jsonrpc.IsBatch(line) {
			c.batch(line)
			continue
		}
		switch m, bad := jsonrpc.Parse(line); {
		case bad != nil:
			_ = c.Send(bad.Reply(m.ID))
		case !m.IsRequest():
			c.session.Take(m)
		case c.departure.begin(m.ID):
			run := c.session.Begin(m)
			c.running.Go(func() { run(c); c.departure.end() })
		}
	}
}

func (c *connection) batch(line []byte) {
	elements, bad := jsonrpc.ParseBatch(line)
	if bad == nil {
		bad = mcp.CheckBatch(c.session.Client().Revision)
	}
	if bad != nil {
		c.Reply(bad.Reply(nil))
		return
	}
	c.departure.begin(nil)
	finish := c.session.AcceptBatch(context.Background(), elements)
	c.running.Go(func() {
		defer c.departure.end()
		if replies := finish(c.Send); replies != nil {
			_ = c.check(c.out.Deliver(replies, []byte("\n")))
		}
	})
}

// Send implements broker.Stream. It never blocks.
func (c *connection) Send(m *jsonrpc.Message) error {
	if m.IsNotification() {
		return c.check(c.out.Offer(m))
	}
	return c.check(c.out.Send(m))
}

// Reply implements broker.Stream.
func (c *connection) Reply(m *jsonrpc.Message) {
	switch {
	case m == nil, c.departure.withholds(m):
	case m.Size() > jsonrpc.LargeMessage:
		head, payload := m.Parts()
		_ = c.check(c.out.Deliver(head, payload, []byte("}\n")))
	default:
		_ = c.Send(m) // a failure ends the session
	}
}

// check closes the connection if a write has failed. `sluice connect` then fails its calls.
func (c *connection) check(err error) error {
	if errors.Is(err, jsonrpc.ErrBacklog) {
		c.logged.Do(func() { c.session.LogEnd(err) })
	}
	if err != nil {
		c.conn.Close()
	}
	return err
}
