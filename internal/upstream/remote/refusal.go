package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
	"sluice/internal/upstream/conn"
)

// maxRefusal is how much is read of the body of a response that reports a failure.
const maxRefusal = 256 << 10

// refusal is a response whose status is not a success.
type refusal struct {
	status     int
	retryAfter string
	// reply is the JSON-RPC error in the body, if there is one.
	reply *jsonrpc.Message
	// mine is set if reply has the request's id.
	mine bool
	body []byte // in lower case
}

// readRefusal reads and closes the response to the request with that id.
func readRefusal(response *http.Response, id []byte) *refusal {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status alone will do
	r := &refusal{status: response.StatusCode, retryAfter: response.Header.Get("Retry-After"), body: bytes.ToLower(body)}
	if m, _ := jsonrpc.ParseLenient(body); m != nil && m.Error != nil {
		r.reply, r.mine = m, m.ID != nil && idKey(m.ID) == idKey(id)
	}
	return r
}

// forgotSession reports whether a server that was sent a session's id no longer
// knows it. That should be a 404, but servers modelled on the TypeScript SDK's examples answer 400.
func (r *refusal) forgotSession() bool {
	says := func(text string) bool { return bytes.Contains(r.body, []byte(text)) }
	switch {
	case r.status != http.StatusNotFound && r.status != http.StatusBadRequest:
		return false
	case r.mine: // it may be the answer of a call that ran, about a session of the tool's own
		const codeSessionNotFound = -32001 // the TypeScript SDK's
		code := r.reply.Failure().Code
		return says("no valid session id") || says("session") && (code == jsonrpc.CodeInvalidRequest || code == codeSessionNotFound && r.status == http.StatusNotFound)
	}
	return r.status == http.StatusNotFound || says("session")
}

// modern reports whether the body is an error that only a modern server sends.
func (r *refusal) modern() bool {
	if r.reply == nil {
		return false
	}
	code := r.reply.Failure().Code
	return code == mcp.CodeHeaderMismatch || code == mcp.CodeMissingCapability || code == mcp.CodeUnsupported
}

// mayBeOldServer reports whether this is how a server that has only HTTP+SSE refuses a POST.
func (r *refusal) mayBeOldServer() bool {
	return !r.modern() && (r.status == http.StatusBadRequest || r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed)
}

// relayable reports whether the body is the server's reply, for the client to see.
// One about credentials never is, since it may quote them.
func (r *refusal) relayable() bool {
	return (r.mine || r.modern()) && r.status != http.StatusUnauthorized && r.status != http.StatusForbidden
}

// failure words the refusal by its status, and shows nothing of the body but an error's code.
func (r *refusal) failure(e *endpoint) *conn.ExchangeError {
	text, declined := e.answered(r.status), false
	if r.reply != nil {
		text += fmt.Sprintf(" with error %d", r.reply.Failure().Code)
	}
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		text += "; check the upstream's `headers`, and that the account has access"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		text, declined = text+"; check `url` in the profile", true
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		if seconds, err := strconv.ParseUint(r.retryAfter, 10, 32); err == nil {
			text += fmt.Sprintf(", and asks for a pause of %d s", seconds)
		}
	case http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusBadGateway, http.StatusGatewayTimeout:
	default:
		declined = r.status <= http.StatusNotImplemented
	}
	// A gateway may give up, with 408 or any 5xx, on a request that the server behind it goes on to run.
	return &conn.ExchangeError{Cause: errors.New(text), Sent: r.status/100 != 4 || r.status == http.StatusRequestTimeout, Declined: declined}
}

// unreadable is the failure of a request whose answer came, but is not a reply.
func unreadable(format string, args ...any) *conn.ExchangeError {
	return &conn.ExchangeError{Cause: fmt.Errorf("%w: %s", conn.ErrUnreadable, fmt.Sprintf(format, args...)), Sent: true, Declined: true}
}
