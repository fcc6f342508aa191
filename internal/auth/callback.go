package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const callbackPath = "/callback"

// callback receives the redirect that ends a login, from the browser or as the user pastes it.
type callback struct {
	redirect string
	state    string
	answers  chan url.Values
	server   *http.Server
}

// listen uses the profile's port, or else that of the former redirect if it is free, or else any.
func listen(configured int, former string) (*callback, error) {
	host, port := "127.0.0.1", "0"
	if configured != 0 {
		host, port = "localhost", strconv.Itoa(configured) // as other agents spell it, so that one registration serves all
	} else if u, err := url.Parse(former); err == nil && u.Hostname() == host {
		port = u.Port()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil && configured == 0 {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w; free that port, or change `oauth.callback_port`", err)
	}
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	c := &callback{redirect: "http://" + host + ":" + port + callbackPath, state: rand.Text(), answers: make(chan url.Values, 1)}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: requestTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	listeners := []net.Listener{listener}
	if host == "localhost" { // a browser may try IPv6 first
		if second, err := net.Listen("tcp", "[::1]:"+port); err == nil {
			listeners = append(listeners, second)
		}
	}
	for _, l := range listeners {
		go func() { _ = c.server.Serve(l) }() // it ends with close
	}
	return c, nil
}

// close lets the browser's page be sent first.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		_ = c.server.Close()
	}
}

func (c *callback) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if req.URL.Path != callbackPath {
		http.NotFound(w, req)
	} else if err := c.accept(req.URL.Query()); err != nil {
		http.Error(w, "Sluice ignored this page: "+err.Error()+".", http.StatusBadRequest)
	} else {
		fmt.Fprintln(w, "Sluice has the answer. Close this page, and see the terminal for the outcome.")
	}
}

// paste takes the address at which the browser ended.
func (c *callback) paste(address string) error {
	u, err := url.Parse(strings.Trim(address, " \t\r\n\"'<>\uFEFF"))
	if err != nil || !u.Query().Has("code") && !u.Query().Has("error") {
		return fmt.Errorf("that is not the address at which the browser ends, which starts with %s and holds a code", c.redirect)
	}
	return c.accept(u.Query())
}

// accept keeps the first answer to this login. Any web page can reach the port, so others must not end the wait.
func (c *callback) accept(answer url.Values) error {
	if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(c.state)) != 1 {
		return errors.New("its `state` is that of another login")
	}
	select {
	case c.answers <- answer:
	default:
	}
	return nil
}
