//go:build agents

package differential

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/e2e/faultserver/wire"
)

// serveArgument makes the test binary a server that declares every extension. The next
// argument is the eras that it speaks: legacy or both.
const serveArgument = "serve-extended"

const (
	modernRevision = "2026-07-28"
	serverInfo     = `{"name":"extended","title":"Extended","version":"1","websiteUrl":"https://example.com/"}`
	instructions   = "Inspect a kiwi before you eat it."

	handshake = `"instructions":"` + instructions + `","capabilities":{"logging":{},"completions":{},
		"tools":{"listChanged":true},"prompts":{},"resources":{"subscribe":true},
		"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}},
		"experimental":{"codex/sandbox-state-meta":{},"claude/channel":{},"claude/channel/permission":{},"example.com/unknown":{"level":2}},
		"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]},
			"io.modelcontextprotocol/tasks":{},"example.com/unknown":{"level":3}},
		"example.com/capability":{"level":4}}`

	toolList = `"tools":[
		{"name":"inspect","title":"Inspect","description":"Inspects a fruit.",
			"inputSchema":{"type":"object","properties":{"fruit":{"type":"string"}},"required":["fruit"]},
			"outputSchema":{"type":"object","properties":{"ripe":{"type":"boolean"}}},
			"annotations":{"readOnlyHint":true},"execution":{"taskSupport":"forbidden"},
			"_meta":{"ui":{"resourceUri":"ui://extended/view"},"example.com/unknown":1},"example.com/member":true},
		{"name":"refresh","description":"Only the app calls this.","inputSchema":{"type":"object"},"_meta":{"ui":{"visibility":["app"]}}},
		{"name":"ripen","description":"Runs only as a task.","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]`

	callResult = `"content":[{"type":"text","text":"ripe","annotations":{"priority":0.5},"_meta":{"example.com/unknown":1}}],
		"structuredContent":{"ripe":true},"example.com/member":true`
)

// cacheable holds the members of each result that the modern era lets a client keep.
var cacheable = map[string]string{
	"server/discover":          `"supportedVersions":["` + modernRevision + `"],` + handshake,
	"tools/list":               toolList,
	"prompts/list":             `"prompts":[{"name":"peel","_meta":{"example.com/unknown":1}}]`,
	"resources/list":           `"resources":[{"name":"view","uri":"ui://extended/view","mimeType":"text/html;profile=mcp-app"}]`,
	"resources/templates/list": `"resourceTemplates":[]`,
	"resources/read":           `"contents":[{"uri":"ui://extended/view","mimeType":"text/html;profile=mcp-app","text":"<p>kiwi</p>"}]`,
}

type message wire.Message

// params holds the members of a request that the server or the comparison reads.
type params struct {
	Name          string         `json:"name"`
	Revision      string         `json:"protocolVersion"`
	Notifications jsontext.Value `json:"notifications"`
	ProgressToken jsontext.Value `json:"progressToken"`
	Meta          struct {
		Revision      string         `json:"io.modelcontextprotocol/protocolVersion"`
		ProgressToken jsontext.Value `json:"progressToken"`
	} `json:"_meta"`
}

func (m message) params() (p params) {
	_ = json.Unmarshal(m.Params, &p) // many messages have none
	return p
}

func serveExtended(eras string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m message
		if json.Unmarshal(lines.Bytes(), &m) == nil && m.ID != nil && m.Method != "" {
			answer(eras, m)
		}
	}
}

func answer(eras string, m message) {
	p := m.params()
	modern := p.Meta.Revision != ""
	var members []string
	switch {
	case modern && eras == "legacy":
		send(`"id":%s,"error":{"code":-32601,"message":"method not found"}`, m.ID)
		return
	case m.Method == "subscriptions/listen":
		send(`"method":"notifications/subscriptions/acknowledged","params":{"notifications":%s,`+
			`"_meta":{"io.modelcontextprotocol/subscriptionId":%s}}`, p.Notifications, m.ID)
		return
	case m.Method == "initialize":
		members = append(members, fmt.Sprintf(`"protocolVersion":%q,"serverInfo":%s,%s`, p.Revision, serverInfo, handshake))
	case m.Method == "tools/call":
		if token := p.Meta.ProgressToken; token != nil {
			send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1,"_meta":{"example.com/unknown":1}}`, token)
		}
		if !modern {
			send(`"method":"notifications/claude/channel","params":{"content":"A kiwi fell.","meta":{"tree":"north"}}`)
		}
		members = append(members, callResult)
	case cacheable[m.Method] != "":
		members = append(members, cacheable[m.Method])
		if modern {
			members = append(members, `"ttlMs":0,"cacheScope":"private"`)
		}
	case m.Method != "ping" && m.Method != "logging/setLevel":
		send(`"id":%s,"error":{"code":-32601,"message":"method not found"}`, m.ID)
		return
	}
	meta := `"example.com/unknown":1`
	if modern {
		members = append(members, `"resultType":"complete"`)
		meta += `,"io.modelcontextprotocol/serverInfo":` + serverInfo
	}
	send(`"id":%s,"result":{%s}`, m.ID, strings.Join(append(members, `"_meta":{`+meta+`}`), ","))
}

func send(members string, args ...any) {
	line := jsontext.Value(`{"jsonrpc":"2.0",` + fmt.Sprintf(members, args...) + `}`)
	if err := line.Compact(); err != nil {
		panic(err)
	}
	fmt.Println(line)
}
