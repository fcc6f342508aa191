package main

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/e2e/faultserver/wire"
)

type message = wire.Message

// params holds the members of every method's parameters.
type params struct {
	Name            string                    `json:"name"`
	Arguments       jsontext.Value            `json:"arguments"`
	URI             string                    `json:"uri"`
	TaskID          string                    `json:"taskId"`
	Cursor          *string                   `json:"cursor"`
	Level           string                    `json:"level"`
	ProtocolVersion string                    `json:"protocolVersion"`
	Capabilities    jsontext.Value            `json:"capabilities"`
	RequestID       jsontext.Value            `json:"requestId"`
	RequestState    string                    `json:"requestState"`
	InputResponses  map[string]jsontext.Value `json:"inputResponses"`
	Notifications   jsontext.Value            `json:"notifications"`
	ClientInfo      struct {
		Name string `json:"name"`
	} `json:"clientInfo"`
	Argument struct {
		Value string `json:"value"`
	} `json:"argument"`
	Meta struct {
		ProgressToken   jsontext.Value `json:"progressToken"`
		ProtocolVersion string         `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities    jsontext.Value `json:"io.modelcontextprotocol/clientCapabilities"`
		LogLevel        string         `json:"io.modelcontextprotocol/logLevel"`
	} `json:"_meta"`
}

// rpcError is a JSON-RPC error.
type rpcError struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *rpcError) Error() string { return e.Message }

func errorf(code int, format string, args ...any) *rpcError {
	return &rpcError{Code: code, Message: fmt.Sprintf(format, args...)}
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func encode(v any) string {
	data, err := json.Marshal(v, lenient, json.Deterministic(true))
	check(err)
	return string(data)
}

// decode leaves v as it is when there is no value.
func decode(value jsontext.Value, v any) error {
	if value == nil {
		return nil
	}
	if err := json.Unmarshal(value, v, lenient); err != nil {
		return errorf(-32602, "invalid params: %v", err)
	}
	return nil
}

// prepend puts members first in an object.
func prepend(object, members string) string {
	if object == "{}" {
		return "{" + members + "}"
	}
	return "{" + members + "," + strings.TrimPrefix(object, "{")
}

var stdout sync.Mutex

func printLine(line string) {
	end := "\n"
	if *crlf {
		end = "\r\n"
	}
	stdout.Lock()
	defer stdout.Unlock()
	if *noise {
		fmt.Print("[12:00] INFO up", end, end, `{"level":"info","msg":"busy","id":1}`, end)
	}
	_, _ = os.Stdout.WriteString(line + end) // SIGPIPE ends all but a stubborn server
}

func send(members string) { printLine(`{"jsonrpc":"2.0",` + members + `}`) }

func notify(method, params string) { send(`"method":"` + method + `","params":` + params) }
