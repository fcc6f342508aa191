package interact

import (
	"math"
	"strconv"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// Progress keeps a call's progress rising across its wait for approval and its rounds, each of which a server counts from the start.
type Progress struct{ offset, last float64 }

// Step returns a notification of Sluice's own, from which the server's progress will go on.
func (p *Progress) Step(message string) *jsonrpc.Message {
	p.last++
	p.offset = p.last
	params := jsonrpc.Build(jsonrpc.Set("progress", jsonrpc.Int(int(p.last))), jsonrpc.Set("message", jsonrpc.Quote(message)))
	return &jsonrpc.Message{Method: mcp.Progress, Params: params, Body: jsonrpc.Split(params)}
}

func (p *Progress) continued(m *jsonrpc.Message) *jsonrpc.Message {
	if m.Method != mcp.Progress {
		return m
	}
	number := func(name string) (float64, error) { return strconv.ParseFloat(string(m.Body.Get(name)), 64) }
	now, err := number("progress")
	if err != nil {
		return m
	}
	if now+p.offset <= p.last && p.offset > 0 { // this round began at 0
		p.offset = p.last - now + 1
	}
	if p.last = now + p.offset; p.offset == 0 || math.IsInf(p.last, 0) {
		return m
	}
	edits := []jsonrpc.Edit{jsonrpc.Set("progress", strconv.AppendFloat(nil, p.last, 'f', -1, 64))}
	if total, err := number("total"); err == nil && !math.IsInf(total+p.offset, 0) {
		edits = append(edits, jsonrpc.Set("total", strconv.AppendFloat(nil, total+p.offset, 'f', -1, 64)))
	}
	params := m.Body.With(edits...)
	return &jsonrpc.Message{Method: m.Method, Params: params, Body: jsonrpc.Split(params)}
}
