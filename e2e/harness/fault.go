package harness

import "github.com/go-json-experiment/json/jsontext"

// Identity is the answer of the fault server's whoami tool.
type Identity struct {
	PID          int               `json:"pid"`
	Child        int               `json:"child"` // the pid of its -child
	Cwd          string            `json:"cwd"`
	Argv         []string          `json:"argv"` // without the program
	Env          map[string]string `json:"env"`
	Era          string            `json:"era"`          // "legacy" or "modern"
	Capabilities jsontext.Value    `json:"capabilities"` // the client's, as the server was told them
	Roots        string            `json:"roots"`        // the answer to -roots-on-start
	Level        string            `json:"level"`        // as logging/setLevel left it
}

// WhoAmI asks a fault server that is served under its own names. An error is fatal.
func (c *Client) WhoAmI() Identity {
	c.t.Helper()
	return Decode[Identity](c.t, c.Text("whoami", ""))
}

// AllCapabilities declares everything that a server can ask of a client.
const AllCapabilities = `{"elicitation":{},"sampling":{},"roots":{}}`

// AnswerWith is an [Options.Answer] that puts word in each kind of answer: as
// the elicited name, the sampled text, and the root file:///word.
func AnswerWith(word string) func(Message) string {
	return func(request Message) string {
		switch request.Method {
		case "elicitation/create":
			return `{"action":"accept","content":{"name":` + Quote(word) + `}}`
		case "sampling/createMessage":
			return `{"role":"assistant","model":"none","content":{"type":"text","text":` + Quote(word) + `}}`
		case "roots/list":
			return `{"roots":[{"uri":` + Quote("file:///"+word) + `}]}`
		}
		return "{}"
	}
}
