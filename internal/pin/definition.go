package pin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// deepestIndented bounds the nesting of a definition that is laid out in lines, whose indentation grows with its square.
const deepestIndented = 64

// Definition is a tool or a server's instructions, in a form that may be stored.
type Definition struct {
	text   []byte   // canonical JSON
	masked []string // the variables whose values were taken out of text, sorted
}

// define returns the Definition of a JSON value that a server has sent.
func define(value []byte, secrets []profile.Var) Definition {
	canonical := mcp.Canonical(value)
	if text, names := mask(canonical, secrets); len(names) > 0 {
		return Definition{mcp.Canonical(text), names}
	}
	return Definition{text: bytes.Clone(canonical)} // without its spare room
}

// sum is that of the mcp.Item, unless something is masked.
func (d Definition) sum() mcp.Sum {
	if len(d.masked) == 0 {
		return sha256.Sum256(d.text)
	}
	return sha256.Sum256(fmt.Appendf(nil, "masked %q %s", d.masked, d.text))
}

// id names a definition among those that have been seen.
func (d Definition) id() string {
	sum := d.sum()
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

func (d Definition) toolName() string { return jsonrpc.Split(d.text).Text("name") }

// storedDefinition is a Definition in a file.
type storedDefinition struct {
	Definition jsontext.Value `json:"definition,omitzero"`
	// Quoted takes the place of a definition that JSON tools would refuse or alter, as a Go string literal.
	Quoted string   `json:"quoted,omitzero"`
	Masked []string `json:"masked,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (d Definition) MarshalJSON() ([]byte, error) {
	if isPlain(d.text) {
		return json.Marshal(storedDefinition{Definition: d.text, Masked: d.masked})
	}
	return json.Marshal(storedDefinition{Quoted: strconv.QuoteToASCII(string(d.text)), Masked: d.masked})
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Definition) UnmarshalJSON(data []byte) error {
	var stored storedDefinition
	if err := json.Unmarshal(data, &stored, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if (stored.Definition == nil) == (stored.Quoted == "") {
		return errors.New(`it needs either "definition" or "quoted"`)
	}
	if stored.Quoted != "" {
		text, err := strconv.Unquote(stored.Quoted)
		if stored.Definition = []byte(text); err != nil {
			return errors.New(`"quoted" is not a quoted string`)
		}
	}
	*d = Definition{bytes.Clone(mcp.Canonical(stored.Definition)), slices.Sorted(slices.Values(stored.Masked))}
	return nil
}

// isPlain reports whether a value is strict JSON of a moderate depth.
func isPlain(value []byte) bool {
	for d := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		if _, err := d.ReadToken(); err != nil || d.StackDepth() > deepestIndented {
			return false
		} else if d.StackDepth() == 0 {
			return true
		}
	}
}

// Surface is what a server tells a model. It may hold several forms of one tool, as clients are shown different ones.
type Surface struct {
	Instructions []Definition `json:"instructions,omitempty"`
	Tools        []Definition `json:"tools"`
}

// surfaceOf masks the secrets in a handshake and a list of tools.
func surfaceOf(hello *mcp.Hello, tools *mcp.List, secrets []profile.Var) (s Surface) {
	for _, member := range hello.Result.Members {
		if isInstructions(string(member.Name), member.Value) {
			s.Instructions = append(s.Instructions, define(member.Value, secrets))
		}
	}
	for _, tool := range tools.Items {
		s.Tools = append(s.Tools, define(tool.Definition.Raw, secrets))
	}
	return s
}

// isInstructions reports whether some client would take a member of a handshake for instructions, and find any there.
func isInstructions(name string, value []byte) bool {
	return mcp.FoldName(name) == "instructions" && !jsonrpc.Absent(value) && string(value) != `""`
}

// With returns the definitions of both surfaces, each once, in the order of a lock file.
func (s Surface) With(other Surface) Surface {
	return Surface{ordered(slices.Concat(s.Instructions, other.Instructions)), ordered(slices.Concat(s.Tools, other.Tools))}
}

func ordered(all []Definition) []Definition {
	compare := func(a, b Definition) int {
		return cmp.Or(bytes.Compare(a.text, b.text), slices.Compare(a.masked, b.masked))
	}
	names := map[string]string{}
	for _, d := range all {
		names[string(d.text)] = d.toolName()
	}
	slices.SortFunc(all, func(a, b Definition) int {
		return cmp.Or(strings.Compare(names[string(a.text)], names[string(b.text)]), compare(a, b))
	})
	return slices.CompactFunc(all, func(a, b Definition) bool { return compare(a, b) == 0 })
}

// byName groups the forms of each tool.
func (s Surface) byName() map[string][]Definition {
	tools := map[string][]Definition{}
	for _, d := range s.Tools {
		tools[d.toolName()] = append(tools[d.toolName()], d)
	}
	return tools
}
