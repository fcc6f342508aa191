package audit

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

const (
	echoBacklog = 4096 // lines
	echoGrace   = 500 * time.Millisecond
)

// echoer copies lines to a writer that may block for ever, such as a pipe that
// nobody reads. It drops lines rather than hold up a call.
type echoer struct {
	lines   chan []byte
	done    chan struct{}
	dropped atomic.Int64
}

func startEcho(w io.Writer) *echoer {
	e := &echoer{lines: make(chan []byte, echoBacklog), done: make(chan struct{})}
	go func() {
		defer close(e.done)
		for line := range e.lines {
			_, _ = w.Write(line) // the file is the record; the echo is a courtesy
			if n := e.dropped.Swap(0); n > 0 {
				_, _ = fmt.Fprintf(w, "sluice: %d audit lines were not shown, as this output was blocked; see `sluice audit`\n", n)
			}
		}
	}()
	return e
}

func (e *echoer) send(line []byte) {
	select {
	case e.lines <- bytes.Clone(line):
	default:
		e.dropped.Add(1)
	}
}

func (e *echoer) stop() {
	close(e.lines)
	select {
	case <-e.done:
	case <-time.After(echoGrace):
	}
}
