package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	legacy = "legacy"
	modern = "modern"

	modernRevision = "2026-07-28"
	serverInfo     = `{"name":"faultserver","version":"1"}`
)

// handshakeMembers returns the members that both eras' handshakes have.
func handshakeMembers() string {
	more := ""
	if *extended {
		more = `,"tasks":{"requests":{"tools":{"call":{}}}},"experimental":{"fault":{}},` +
			`"extensions":{"example.com/fault":{},"codex/connection-lease":{}}`
	}
	instructions := "A server that misbehaves on request."
	if *instructionsFile != "" {
		text, err := os.ReadFile(strings.TrimPrefix(*instructionsFile, "unseen:"))
		check(err)
		instructions = string(text)
	}
	return `"instructions":` + encode(instructions) + `,"capabilities":{"logging":{},"completions":{},` +
		`"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true}` + more + `}`
}

type server struct {
	child int
	// Set by the first request, before any other is handled.
	era          string
	capabilities jsontext.Value
	clientName   string

	mu         sync.Mutex
	running    map[string]context.CancelFunc // by request id
	asked      map[string]chan message       // by the id of our own request
	lastAsk    int
	listens    map[string]filter // by request id
	subscribed map[string]bool
	level      string
	roots      string // the answer to -roots-on-start
	added      []string
	count      int
	memory     string
}

func newServer(child int) *server {
	return &server{
		child:   child,
		running: map[string]context.CancelFunc{}, asked: map[string]chan message{},
		listens: map[string]filter{}, subscribed: map[string]bool{},
	}
}

// locked returns f's value, worked out under the server's lock.
func locked[T any](s *server, f func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f()
}

func (s *server) update(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// request is one request being handled.
type request struct {
	*server
	message
	params
	ctx context.Context
}

// receive handles one line. Steps that depend on the order of messages are done
// before it returns, and the rest run in a goroutine.
func (s *server) receive(line string) {
	r := &request{server: s}
	if decode(jsontext.Value(line), &r.message) != nil {
		send(`"id":null,"error":{"code":-32700,"message":"parse error"}`)
		return
	}
	err := decode(r.Params, &r.params)
	switch id := string(r.ID); {
	case r.Method == "":
		if waiter := locked(s, func() chan message { defer delete(s.asked, id); return s.asked[id] }); waiter != nil {
			waiter <- r.message
		}
	case r.ID == nil:
		r.notified()
	case err != nil:
		r.respond("", err)
	case r.Method == "initialize":
		r.respond(r.initialize())
	case (r.Method == "resources/subscribe" || r.Method == "subscriptions/listen") && exists(*hangSubscribe):
	case s.era == legacy && (r.Method == "resources/subscribe" || r.Method == "resources/unsubscribe") && r.checkEra() == nil:
		r.respond(r.handle()) // not in a goroutine, so that the later of the two wins
	default:
		if err := r.checkEra(); err != nil {
			r.respond("", err)
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		r.ctx = ctx
		s.update(func() { s.running[id] = cancel })
		if r.Method == "subscriptions/listen" && s.era == modern {
			r.listen()
			return
		}
		go func() {
			result, err := r.handle()
			s.update(func() { delete(s.running, id) })
			r.respond(result, err)
		}()
	}
}

func (r *request) notified() {
	switch {
	case r.Method == "notifications/cancelled":
		r.update(func() {
			id := string(r.RequestID)
			if cancel := r.running[id]; cancel != nil {
				cancel()
			}
			delete(r.listens, id)
		})
	case r.Method == "notifications/initialized" && *rootsOnStart:
		answer := r.askLegacy("roots/list", "{}")
		go func() {
			m := <-answer
			r.update(func() { r.roots = string(m.Result) + string(m.Error) })
		}()
	}
}

// errNoReply is returned by a handler whose request must get no reply.
var errNoReply = errors.New("no reply")

func (r *request) respond(result string, err error) {
	var failure *rpcError
	switch {
	case errors.As(err, &failure):
		send(`"id":` + string(r.ID) + `,"error":` + encode(failure))
	case err == nil:
		if r.era == modern && !strings.HasPrefix(result, `{"resultType"`) {
			result = prepend(result, `"resultType":"complete"`)
		}
		if r.era == modern && !strings.Contains(result, `"_meta":`) {
			result = prepend(result, `"_meta":{"io.modelcontextprotocol/serverInfo":`+serverInfo+`}`)
		}
		send(`"id":` + string(r.ID) + `,"result":` + result)
	}
}

func (r *request) initialize() (string, error) {
	switch {
	case *eraFlag == modern:
		return "", unsupported(r.ProtocolVersion)
	case r.era != "":
		return "", errorf(-32600, "this process is already speaking the %s era", r.era)
	}
	r.era, r.capabilities, r.clientName = legacy, r.Capabilities, r.ClientInfo.Name
	version := cmp.Or(*revision, min(r.ProtocolVersion, "2025-11-25"))
	return fmt.Sprintf(`{"protocolVersion":%s,"serverInfo":%s,%s}`, encode(version), serverInfo, handshakeMembers()), nil
}

func unsupported(requested string) error {
	err := errorf(-32022, "unsupported protocol version")
	err.Data = fmt.Appendf(nil, `{"supported":[%q],"requested":%s}`, modernRevision, encode(requested))
	return err
}

// checkEra checks a request against the era of the process, which the first modern request sets.
func (r *request) checkEra() error {
	switch {
	case r.era == legacy && r.Meta.ProtocolVersion != "":
		return errorf(-32600, "a modern request reached a legacy process")
	case r.era == legacy:
		return nil
	case *eraFlag == legacy && *early == "exit":
		os.Exit(1)
	case *eraFlag == legacy && *early == "ignore":
		return errNoReply
	case *eraFlag == legacy:
		return errorf(-32601, "initialize must come first")
	case r.Meta.ProtocolVersion == "" || r.Meta.Capabilities == nil:
		return errorf(-32602, "_meta lacks the protocol version or the client's capabilities")
	case r.Meta.ProtocolVersion != modernRevision:
		return unsupported(r.Meta.ProtocolVersion)
	case r.era == "":
		r.era = modern
	}
	return nil
}

func (r *request) handle() (string, error) {
	switch r.era + " " + r.Method {
	case "modern server/discover":
		return r.cacheable(fmt.Sprintf(`"supportedVersions":[%q],%s`, modernRevision, handshakeMembers())), nil
	case "legacy ping":
		return "{}", nil
	case "legacy logging/setLevel":
		r.update(func() { r.level = r.Level })
		return "{}", nil
	case "legacy resources/subscribe", "legacy resources/unsubscribe":
		r.update(func() { r.subscribed[r.URI] = r.Method == "resources/subscribe" })
		return "{}", nil
	}
	switch r.Method {
	case "tools/call":
		return r.callTool()
	case "tools/list":
		return r.listTools()
	case "resources/list":
		return r.list("resources", "note", `{"name":%[1]q,"uri":"`+*scheme+`://%[1]s"}`), nil
	case "resources/templates/list":
		return r.cacheable(`"resourceTemplates":[{"name":"item","uriTemplate":"` + *scheme + `://items/{id}"}]`), nil
	case "resources/read":
		return r.read()
	case "prompts/list":
		return r.list("prompts", "greet", `{"name":%q,"arguments":[{"name":"name"}]}`), nil
	case "prompts/get":
		return r.prompt()
	case "completion/complete":
		names := slices.DeleteFunc([]string{"earth", "europa", "mars"}, func(name string) bool {
			return !strings.HasPrefix(name, r.Argument.Value)
		})
		return `{"completion":{"values":` + encode(names) + `}}`, nil
	case "tasks/get":
		status := "working"
		if exists(r.TaskID) {
			status = "completed"
		}
		return fmt.Sprintf(`{"taskId":%s,"status":%q,"ttl":null}`, encode(r.TaskID), status), nil
	case "tasks/result":
		return r.elicit("", func(answer string) (string, error) { return `{"answer":` + answer + `}`, nil })
	case "fault/echo":
		return `{"params":` + encode(string(r.Params)) + `}`, nil
	}
	return "", errorf(-32601, "method not found: %s", r.Method)
}
