// Package wire holds what the tests' own servers share. Like them, it uses no code of Sluice's.
package wire

import "github.com/go-json-experiment/json/jsontext"

// Message is any JSON-RPC message.
type Message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
}
