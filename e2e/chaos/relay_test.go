package chaos

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"sluice/e2e/harness"
)

// relay is the network between Sluice and a remote server, which the run can take down.
type relay struct {
	t               *testing.T
	address, target string
	// down closes the port and every connection, and returns once they are closed.
	down func()
}

func startRelay(t *testing.T, target string) *relay {
	r := &relay{t: t, address: fmt.Sprint("127.0.0.1:", harness.FreePort(t)), target: target}
	r.up()
	t.Cleanup(func() { r.down() })
	return r
}

func (r *relay) up() {
	listener, err := net.Listen("tcp", r.address)
	if err != nil {
		r.t.Error(err)
		r.down = func() {}
		return
	}
	ctx, cut := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.carry(ctx, near) })
		}
	})
	r.down = func() {
		listener.Close()
		cut()
		running.Wait()
	}
}

// carry copies both ways until either side closes, or ctx ends.
func (r *relay) carry(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		r.t.Error(err)
		return
	}
	defer far.Close()
	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1]) // an error ends the connection as its close does
			ended <- struct{}{}
		}()
	}
	select {
	case <-ended:
	case <-ctx.Done():
	}
}
