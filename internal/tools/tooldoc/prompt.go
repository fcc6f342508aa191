package tooldoc

import (
	"strings"

	"sluice/internal/protocol/jsonrpc"
)

// PromptSignature returns a prompt's name and arguments, with ? after each optional one.
func PromptSignature(prompt jsonrpc.Object) string {
	var names []string
	for _, element := range jsonrpc.Elements(prompt.Get("arguments")) {
		argument := jsonrpc.Split(element)
		if names = append(names, argument.Text("name")); !argument.True("required") {
			names[len(names)-1] += "?"
		}
	}
	return prompt.Text("name") + "(" + strings.Join(names, ", ") + ")"
}
