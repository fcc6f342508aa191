package chaos

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/e2e/faultserver/wire"
	"sluice/e2e/harness"
)

// remoteServer speaks Streamable HTTP in one era. It has those of the fault
// server's tools that the run calls, and commits the [Fault] that a call names.
type remoteServer struct {
	upstream
	record func(func(*Ledger))

	// revised changes the definition of revisedTool.
	revised  atomic.Bool
	sessions sync.Map // of *remoteSession, by id
	// rests holds what is left of each stream that can be resumed, by the id of its last event.
	rests sync.Map
}

// remoteSession is a legacy session. A modern request gets one of its own.
type remoteSession struct {
	number    int
	forgotten chan struct{}
	memory    atomic.Value // a string
}

var lastRemoteSession atomic.Int64

func newRemoteSession() *remoteSession {
	s := &remoteSession{number: int(lastRemoteSession.Add(1)), forgotten: make(chan struct{})}
	s.memory.Store("")
	return s
}

const sessionHeader = "Mcp-Session-Id"

func (s *remoteServer) forget(id any) {
	if session, known := s.sessions.LoadAndDelete(id); known {
		close(session.(*remoteSession).forgotten)
	}
}

// forgetAll does what a restart of the server would do to its sessions.
func (s *remoteServer) forgetAll() {
	var ids []any // gathered first, so that the sessions that replace these stay
	for id := range s.sessions.Range {
		ids = append(ids, id)
	}
	for _, id := range ids {
		s.forget(id)
	}
}

// exchange is one HTTP request to a remoteServer.
type exchange struct {
	wire.Message
	server  *remoteServer
	session *remoteSession
	w       http.ResponseWriter
	request *http.Request
}

func (s *remoteServer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	x := &exchange{server: s, w: w, request: request}
	if request.Method == http.MethodPost && json.UnmarshalRead(request.Body, &x.Message) != nil {
		http.Error(w, "not JSON", http.StatusBadRequest)
	} else if s.revision == harness.Modern {
		x.serveModern()
	} else {
		x.serveLegacy()
	}
}

const (
	remoteInfo         = `{"name":"remote","version":"1"}`
	remoteCapabilities = `"capabilities":{"tools":{}}`
	modernCaching      = `"ttlMs":60000,"cacheScope":"private"`
)

func (x *exchange) serveModern() {
	switch x.session = newRemoteSession(); {
	case x.request.Method != http.MethodPost:
		x.w.WriteHeader(http.StatusMethodNotAllowed)
	case x.request.Header.Get("Mcp-Protocol-Version") != harness.Modern:
		x.send(http.StatusBadRequest, x.reply(`"error":{"code":-32022,"message":"unsupported protocol version","data":{"supported":["`+harness.Modern+`"]}}`))
	case x.Method == "server/discover":
		x.send(http.StatusOK, x.result(`"supportedVersions":["`+harness.Modern+`"],`+remoteCapabilities+","+modernCaching))
	default:
		x.serveMessage()
	}
}

func (x *exchange) serveLegacy() {
	id := x.request.Header.Get(sessionHeader)
	session, known := x.server.sessions.Load(id)
	switch x.session, _ = session.(*remoteSession); {
	case x.Method == "initialize":
		id = rand.Text()
		x.server.sessions.Store(id, newRemoteSession())
		x.w.Header().Set(sessionHeader, id)
		x.send(http.StatusOK, x.result(`"protocolVersion":"`+harness.Legacy+`","serverInfo":`+remoteInfo+","+remoteCapabilities))
	case id == "":
		http.Error(x.w, "initialize must come first", http.StatusBadRequest)
	case !known:
		x.noteUnrun(http.StatusNotFound)
		x.refuse(http.StatusNotFound)
	case x.request.Method == http.MethodDelete:
		x.server.forget(id)
	case x.request.Method == http.MethodGet:
		x.serveStream()
	default:
		x.serveMessage()
	}
}

// serveStream resumes a call's stream, or else holds the session's own open.
func (x *exchange) serveStream() {
	if rest, found := x.server.rests.Load(x.request.Header.Get("Last-Event-ID")); found {
		x.event("", rest.(string))
		return
	}
	x.event("", "")
	select {
	case <-x.session.forgotten:
	case <-x.request.Context().Done():
	}
}

func (x *exchange) serveMessage() {
	switch {
	case x.ID == nil || x.Method == "":
		x.w.WriteHeader(http.StatusAccepted)
	case x.Method == "tools/call":
		x.serveCall()
	case x.Method == "tools/list":
		var tools []string
		for name := range strings.FieldsSeq("echo fail error sleep progress remember recall big") {
			tools = append(tools, fmt.Sprintf(`{"name":%q,"description":"One of the fault server's tools.","inputSchema":{"type":"object"}}`, name))
		}
		tools = append(tools, revisedDefinition(x.server.revised.Load()))
		x.send(http.StatusOK, x.result(`"tools":[`+strings.Join(tools, ",")+`],`+modernCaching))
	default:
		x.send(http.StatusOK, x.reply(`"error":{"code":-32601,"message":"method not found"}`))
	}
}

type callParams struct {
	Name      string `json:"name"`
	Arguments struct {
		Token string `json:"token"`
		Text  string `json:"text"`
		Fault Fault  `json:"fault"`
		MS    int    `json:"ms"`
		Bytes int    `json:"bytes"`
	} `json:"arguments"`
	Meta struct {
		ProgressToken jsontext.Value `json:"progressToken"`
	} `json:"_meta"`
}

// noteUnrun records a call that the server has got and will not run. The status is 0 if it does not answer.
func (x *exchange) noteUnrun(status int) {
	if tokens := Tokens(string(x.Params)); len(tokens) > 0 {
		x.server.record(func(l *Ledger) { l.Unrun = append(l.Unrun, Unrun{tokens[0], status}) })
	}
}

func (x *exchange) serveCall() {
	var p callParams
	if json.Unmarshal(x.Params, &p) != nil {
		x.send(http.StatusOK, x.reply(`"error":{"code":-32602,"message":"invalid params"}`))
		return
	}
	switch p.Arguments.Fault {
	case DropUnread:
		x.noteUnrun(0)
		dropConnection()
	case Throttle:
		x.noteUnrun(http.StatusTooManyRequests)
		x.refuse(http.StatusTooManyRequests)
		return
	}
	reply := x.run(p)
	switch p.Arguments.Fault {
	case DropAfter:
		dropConnection()
	case BadGateway:
		x.refuse(http.StatusBadGateway)
	case DropStream:
		x.progress("", p)
		fmt.Fprint(x.w, "data: ", reply[:len(reply)/2])
		x.flush()
		dropConnection()
	case DropResumable:
		id := rand.Text()
		x.server.rests.Store(id, reply)
		x.progress(id, p)
		dropConnection()
	default:
		if p.Name != "progress" {
			x.send(http.StatusOK, reply)
			return
		}
		x.progress("", p)
		x.event("", reply)
	}
}

func dropConnection() { panic(http.ErrAbortHandler) }

// run records that the call ran, and returns its reply.
func (x *exchange) run(p callParams) string {
	receipt := Receipt{Token: p.Arguments.Token, PID: x.session.number, Private: !x.server.shared}
	x.server.record(func(l *Ledger) { l.Receipts = append(l.Receipts, receipt) })
	text, more := p.Arguments.Text, ""
	switch p.Name {
	case "error":
		return x.reply(`"error":{"code":-32603,"message":` + harness.Quote(text) + `}`)
	case "fail":
		more = `,"isError":true`
	case "sleep":
		time.Sleep(time.Duration(p.Arguments.MS) * time.Millisecond)
	case "remember":
		x.session.memory.Store(text)
	case "recall":
		text = x.session.memory.Load().(string)
	case "big":
		text = strings.Repeat("x", p.Arguments.Bytes)
	}
	return x.result(`"content":[{"type":"text","text":"` + text + `"}]` + more) // neither a token nor x needs escaping
}

func (x *exchange) reply(member string) string {
	return `{"jsonrpc":"2.0","id":` + cmp.Or(string(x.ID), "null") + "," + member + "}"
}

func (x *exchange) result(members string) string {
	if x.server.revision == harness.Modern {
		members += `,"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":` + remoteInfo + "}"
	}
	return x.reply(`"result":{` + members + "}")
}

func (x *exchange) send(status int, message string) {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, message) // Sluice may have given the call up
}

func (x *exchange) refuse(status int) {
	http.Error(x.w, "cannot serve "+x.request.Header.Get("Authorization"), status)
}

// progress sends an event, which is empty if the call has asked for no progress.
func (x *exchange) progress(id string, p callParams) {
	var message string
	if token := p.Meta.ProgressToken; token != nil {
		message = fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":%q}}`, token, p.Arguments.Text)
	}
	x.event(id, message)
}

func (x *exchange) event(id, message string) {
	if x.w.Header().Set("Content-Type", "text/event-stream"); id != "" {
		fmt.Fprintln(x.w, "id:", id)
	}
	fmt.Fprintf(x.w, "data: %s\n\n", message)
	x.flush()
}

func (x *exchange) flush() { x.w.(http.Flusher).Flush() }
