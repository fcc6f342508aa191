// Package pin records what servers have listed, and withholds what differs from it.
//
// A [Lock] holds the [Pin] of each upstream that the user has accepted. A [Store]
// holds what has been [Seen], pinned or not, from which the next pin is made.
package pin

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/profile"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

// Package is one version of a package. The zero value stands for a server that has none.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (p Package) String() string {
	if p == (Package{}) {
		return "none"
	}
	return p.Name + " " + p.Version
}

// Snapshot is a server's version and definitions.
type Snapshot struct {
	Package Package `json:"package,omitzero"`
	Surface `json:",inline"`
}

// Pin is a Snapshot that the user has accepted. It is never changed.
type Pin struct {
	Snapshot
	// Fault is set if the lock file cannot be used. The pin then allows nothing.
	Fault error

	tools, instructions accepted
}

// accepted is a set of definitions.
type accepted struct {
	sums  map[mcp.Sum]bool
	masks [][]string // each different set of variables that is masked in one of them
}

// New indexes a snapshot.
func New(s Snapshot) *Pin {
	s.Surface = s.With(Surface{})
	return &Pin{Snapshot: s, tools: accept(s.Tools), instructions: accept(s.Instructions)}
}

func accept(definitions []Definition) accepted {
	a := accepted{sums: make(map[mcp.Sum]bool, len(definitions))}
	for _, d := range definitions {
		a.sums[d.sum()] = true
		if len(d.masked) > 0 && !slices.ContainsFunc(a.masks, func(names []string) bool { return slices.Equal(names, d.masked) }) {
			a.masks = append(a.masks, d.masked)
		}
	}
	return a
}

// Secrets returns the values that a server may repeat in its definitions. It is called only if a pin has any masked.
type Secrets func() []profile.Var

// has masks only what the pin has masked, since another caller's variables may occur in the text by chance.
func (a accepted) has(sum mcp.Sum, value []byte, secrets Secrets) bool {
	return a.sums[sum] || slices.ContainsFunc(a.masks, func(names []string) bool {
		named := slices.DeleteFunc(slices.Clone(secrets()), func(v profile.Var) bool { return !slices.Contains(names, v.Name) })
		return a.sums[define(value, named).sum()]
	})
}

// Allows reports whether a tool is defined as it was pinned.
func (p *Pin) Allows(tool *mcp.Item, secrets Secrets) bool {
	return p.tools.has(tool.Sum, tool.Definition.Raw, secrets)
}

// Handshake returns hello without the instructions that are not pinned, or hello itself if it has none such.
func (p *Pin) Handshake(hello *mcp.Hello, secrets Secrets) *mcp.Hello {
	result := hello.Result.Map(func(name string, value []byte) []byte {
		if isInstructions(name, value) && !p.instructions.has(mcp.SumOf(value), value, secrets) {
			return nil
		}
		return value
	})
	if len(result) == len(hello.Result.Raw) {
		return hello
	}
	allowed := *hello
	allowed.Result = jsonrpc.Split(result)
	return &allowed
}

// Equal reports whether two pins, which may be nil, allow the same.
func (p *Pin) Equal(other *Pin) bool {
	if p == nil || other == nil {
		return p == other
	}
	return fmt.Sprint(p.Fault) == fmt.Sprint(other.Fault) && p.Package == other.Package &&
		sameForms(p.Tools, other.Tools) && sameForms(p.Instructions, other.Instructions)
}

func sameForms(a, b []Definition) bool {
	return slices.EqualFunc(a, b, func(a, b Definition) bool {
		return string(a.text) == string(b.text) && slices.Equal(a.masked, b.masked)
	})
}

// Withheld names what a pin keeps from clients. The zero value is empty.
type Withheld struct {
	Instructions bool
	Tools        []string
}

// Add notes what p withholds of a handshake and a list of tools, which may be nil.
func (w *Withheld) Add(p *Pin, hello *mcp.Hello, tools *mcp.List, secrets Secrets) {
	w.Instructions = w.Instructions || p.Handshake(hello, secrets) != hello
	if tools == nil {
		return
	}
	for _, tool := range tools.Items {
		if !p.Allows(tool, secrets) {
			w.Tools = append(w.Tools, define(tool.Definition.Raw, secrets()).toolName())
		}
	}
}

// Empty reports whether nothing is withheld.
func (w *Withheld) Empty() bool { return !w.Instructions && len(w.Tools) == 0 }

// Describe says in one line what is withheld of an upstream, and what to do about it.
func (w *Withheld) Describe(upstream string) string {
	const most, longest = 10, 80
	var parts []string
	if w.Instructions {
		parts = append(parts, "its instructions")
	}
	names := slices.Compact(slices.Sorted(slices.Values(w.Tools)))
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, fmt.Sprintf("tool %+.*q", longest, name))
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("%d more tools", len(names)-most))
	}
	return fmt.Sprintf("upstream %s differs from its pin, so these are withheld: %s; `sluice diff %[1]s` shows the changes, and `sluice pin %[1]s` accepts them",
		upstream, strings.Join(parts, ", "))
}
