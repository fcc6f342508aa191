package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/sys/tuning"
	"sluice/internal/upstream/conn"
)

// At most maxLarge messages of more than largeSize bytes are read from one server at a time.
const largeSize, maxLarge = 1 << 20, 4

// reading takes the messages out of one response, and passes them on.
type reading struct {
	t   *transport
	ctx context.Context
	// x is the exchange that the response belongs to. It is nil for a stream that belongs to the session.
	x       *exchange
	large   bool // it holds one of the transport's slots for large messages
	garbled bool // something in it was not a message
}

// grow waits, if need be, until a message may take size bytes.
func (r *reading) grow(size int) error {
	if size <= largeSize || r.large {
		return nil
	}
	select {
	case r.t.large <- struct{}{}:
		r.large = true
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r *reading) shrink() {
	if r.large {
		r.large = false
		<-r.t.large
	}
}

// body reads a response that is one JSON value.
func (r *reading) body(response *http.Response) error {
	defer r.shrink()
	if response.ContentLength > jsonrpc.MaxMessage {
		return new(jsonrpc.TooLongError)
	}
	var text []byte
	for size := max(int(response.ContentLength)+1, 512); ; size = min(4*size, jsonrpc.MaxMessage+1) {
		if err := r.grow(size); err != nil {
			return err
		}
		for text = tuning.Grow(text, size); len(text) < size; {
			n, err := response.Body.Read(text[len(text):size])
			switch text = text[:len(text)+n]; {
			case len(text) > jsonrpc.MaxMessage:
				return new(jsonrpc.TooLongError)
			case errors.Is(err, io.EOF):
				r.message(bytes.TrimPrefix(text, []byte(byteOrderMark)))
				return nil
			case err != nil:
				return err
			}
		}
	}
}

// events reads a stream until it ends, or until the exchange has its reply.
func (r *reading) events(in *eventReader) error {
	defer r.shrink()
	for in.skipLong = r.x == nil; r.x == nil || !r.x.answered.Load(); r.shrink() {
		e, err := in.next()
		switch long, tooLong := errors.AsType[*jsonrpc.TooLongError](err); {
		case tooLong && in.skipLong:
			r.broken(long.Head, long.Tail, long.Error())
		case err != nil:
			return err
		case e.name == "":
			r.message(e.data)
		}
	}
	return nil
}

// message passes on a message, or those of a batch.
func (r *reading) message(text []byte) {
	texts := [][]byte{text}
	if jsonrpc.IsBatch(text) {
		if elements, failure := jsonrpc.ParseBatch(text); failure == nil {
			texts = elements
		}
	}
	for _, text := range texts {
		if m, _ := jsonrpc.ParseLenient(text); m != nil {
			r.route(m)
		} else {
			r.broken(text, text, "it is not valid JSON-RPC")
		}
	}
}

func (r *reading) route(m *jsonrpc.Message) {
	switch {
	case m.Method != "" && r.x != nil:
		r.t.deliver(r.ctx, conn.Delivery{Request: r.x.id, Message: m})
	case m.Method != "":
		r.t.deliver(r.ctx, conn.Delivery{Message: m})
	case r.x != nil && (m.ID == nil || idKey(m.ID) == r.x.key): // an error with no id can only be about this request
		r.x.answer(m)
	default:
		if other := r.t.find(m.ID); other != nil {
			other.answer(m)
			time.AfterFunc(drainTimeout, other.stop) // its own response may be about to end, which would save the connection
		}
	}
}

// broken fails the call, or refuses the question, whose id can be found in a message that cannot be read.
func (r *reading) broken(head, tail []byte, why string) {
	r.garbled = true
	id, hasMethod := jsonrpc.Salvage(head, tail)
	switch x := r.t.find(id); {
	case id != nil && hasMethod:
		_ = r.t.Send(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%s", why).Reply(id), false) // if it cannot be sent, the server waits in vain
	case x != nil:
		x.fail(unreadable("%s", why))
		x.stop()
	case r.x == nil:
		fmt.Fprintf(r.t.log, "sluice: dropped an event from the server: %s\n", why)
	}
}
