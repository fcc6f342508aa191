package mcp

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"sluice/internal/protocol/jsonrpc"
)

// Kind is one of the lists that a server has.
type Kind int

// The kinds of list. Kinds is their number.
const (
	Tools Kind = iota
	Prompts
	Resources
	Templates
	Kinds
)

var kinds = [Kinds]struct{ method, field, capability, key string }{
	Tools:     {"tools/list", "tools", "tools", "name"},
	Prompts:   {"prompts/list", "prompts", "prompts", "name"},
	Resources: {"resources/list", "resources", "resources", "uri"},
	Templates: {"resources/templates/list", "resourceTemplates", "resources", "uriTemplate"},
}

// Method is the request for the list.
func (k Kind) Method() string { return kinds[k].method }

// Field is the member of that request's result that holds the items.
func (k Kind) Field() string { return kinds[k].field }

// Capability is what a server with such a list declares.
func (k Kind) Capability() string { return kinds[k].capability }

// Changed is the notification that the list has changed.
func (k Kind) Changed() string { return "notifications/" + k.Capability() + "/list_changed" }

// ListedBy returns the list that a request asks for.
func ListedBy(method string) (Kind, bool) {
	for kind := range Kinds {
		if kind.Method() == method {
			return kind, true
		}
	}
	return 0, false
}

// ChangedBy returns the list that a notification is about. A change of Resources covers templates too.
func ChangedBy(method string) (Kind, bool) {
	for kind := range Templates {
		if strings.HasSuffix(method, "/list_changed") && kind.Changed() == method {
			return kind, true
		}
	}
	return 0, false
}

// List is all the pages of one list. It is never changed once it is shared.
type List struct {
	Items []*Item
	// Raw is every item as the server sent it, even those left out of Items.
	Raw [][]byte
	// Problems describes the malformed items.
	Problems []string
	// Digest depends on the items' content, but not on their order.
	Digest [sha256.Size]byte
	// Expires is when a modern server's ttlMs runs out. It is zero if unknown.
	Expires time.Time

	byName   map[string]*Item
	original *List // this keeps it in lists
}

// Item is a tool, prompt, resource or template.
type Item struct {
	Name       string // a resource's URI, or a template's pattern
	Definition jsonrpc.Object
	Sum        Sum
	Hash       uint64 // of the definition's bytes; it differs from one process to the next
	repaired   []byte // Definition as strict clients need it, if that differs

	// The rest is for tools.
	Hints     Hints
	NeedsTask bool
	// AppOnly marks a tool that MCP Apps hides from the model.
	AppOnly bool
	// Unmergeable marks a definition that would make a strict client reject the whole list.
	Unmergeable     bool
	untyped         bool // its inputSchema lacks a root type
	nonObjectOutput bool // its outputSchema does not describe an object
	headerParams    []headerParam
}

// Hints is what a tool's annotations say of it. As an alias it is assignable to policy.Hints, which explains the fields.
type Hints = struct{ ReadOnly, Destructive, Writes bool }

// itemSeed is random, so that a server cannot arrange a collision.
var itemSeed = maphash.MakeSeed()

func indexList(kind Kind, raw [][]byte) *List {
	l := &List{Raw: raw, byName: make(map[string]*Item, len(raw))}
	for i, text := range raw {
		item := &Item{Definition: jsonrpc.Split(text), Hash: maphash.Bytes(itemSeed, text)}
		item.Name = item.Definition.Text(kinds[kind].key)
		switch first := l.byName[item.Name]; {
		case item.Name == "":
			l.Problems = append(l.Problems, fmt.Sprintf("item %d of %s has no %s, and is left out", i+1, kind.Method(), kinds[kind].key))
			continue
		case first != nil:
			if !bytes.Equal(first.Definition.Raw, text) {
				l.Problems = append(l.Problems, fmt.Sprintf("%q is listed twice; the first is used", item.Name))
			}
			continue
		case kind == Tools:
			if problem := item.readTool(); problem != "" {
				l.Problems = append(l.Problems, fmt.Sprintf("tool %q %s", item.Name, problem))
			}
		}
		if repaired := repair(item.Definition, memberTypes[kind]); !item.Unmergeable && !bytes.Equal(repaired, item.Definition.Raw) {
			item.repaired = repaired
			l.Problems = append(l.Problems, fmt.Sprintf("%q in %s has a member that is null or of another type than some clients need, "+
				"for which they drop the whole list; it is mended where upstreams are merged", item.Name, kind.Method()))
		}
		item.Sum = SumOf(text)
		l.Items, l.byName[item.Name] = append(l.Items, item), item
	}
	l.Digest = digestOf(l.Items)
	return l
}

// Find returns the item of that name, or nil.
func (l *List) Find(name string) *Item { return l.byName[name] }

func (t *Item) readTool() (problem string) {
	annotations, input := t.Definition.Object("annotations"), t.Definition.Object("inputSchema")
	t.Hints = Hints{ReadOnly: annotations.True("readOnlyHint"), Destructive: annotations.True("destructiveHint"), Writes: string(annotations.Get("readOnlyHint")) == "false"}
	visibility := jsonrpc.Elements(t.Definition.Object("_meta").Object("ui").Get("visibility"))
	t.AppOnly = visibility != nil && !slices.ContainsFunc(visibility, func(to []byte) bool { return jsonrpc.Text(to) == "model" })
	t.NeedsTask = t.Definition.Object("execution").Text("taskSupport") == "required"
	t.nonObjectOutput = t.Definition.Get("outputSchema") != nil && t.Definition.Object("outputSchema").Text("type") != "object"
	if bytes.Contains(input.Raw, []byte("x-mcp-header")) {
		t.headerParams = findHeaderParams(input, nil)
	}
	switch {
	case t.Definition.Has("description") && !jsonrpc.IsString(t.Definition.Get("description")):
		problem = "has a description that is not a string"
	case t.Definition.Has("inputSchema") && input.Raw == nil:
		problem = "has an inputSchema that is not an object"
	case input.Get("type") == nil:
		t.untyped = true
		return `lacks "type":"object" at the root of its inputSchema, for which some clients drop it or every tool; it is supplied where upstreams are merged`
	case input.Text("type") != "object":
		problem = `has an inputSchema whose root type is not "object"`
	default:
		return ""
	}
	t.Unmergeable = true
	return problem + ", and is left out where upstreams are merged"
}

// View is how a list is shown to one client.
type View struct {
	// Prefix goes before the names of tools and prompts where upstreams are merged.
	Prefix string
	// Adapt is set for a legacy client of a modern server, or of merged upstreams.
	Adapt bool
	// Tasks is set if the client can reach the server's tasks.
	Tasks bool
}

// Shows reports whether a client with this view can use the tool.
func (v View) Shows(t *Item) bool {
	return (v.Tasks || !t.NeedsTask) && (v.Prefix == "" || !t.Unmergeable)
}

// Render returns an item's definition as the client is to see it.
func (v View) Render(kind Kind, item *Item) []byte {
	definition := item.Definition
	if item.repaired != nil && (v.Prefix != "" || v.Adapt) {
		definition = jsonrpc.Split(item.repaired)
	}
	var edits []jsonrpc.Edit
	if v.Prefix != "" && kind <= Prompts {
		edits = append(edits, prependText(definition, "name", v.Prefix))
	}
	if v.Prefix != "" && item.untyped {
		edits = append(edits, jsonrpc.Set("inputSchema", definition.Object("inputSchema").With(jsonrpc.Set("type", []byte(`"object"`)))))
	}
	if item.nonObjectOutput && v.Adapt {
		edits = append(edits, jsonrpc.Drop("outputSchema"))
	}
	if !v.Tasks && kind == Tools && definition.Object("execution").Text("taskSupport") == "optional" {
		edits = append(edits, jsonrpc.Drop("execution"))
	}
	return definition.With(edits...)
}

// MatchesTemplate reports whether uri could be an expansion of an RFC 6570
// template. It lets an expression stand for any text, which is enough to
// choose a server: the server makes the exact match.
func MatchesTemplate(template, uri string) bool {
	literal, template, more := strings.Cut(template, "{")
	uri, ok := strings.CutPrefix(uri, literal)
	if !more {
		return ok && uri == ""
	}
	for ok {
		_, template, _ = strings.Cut(template, "}")
		if literal, template, more = strings.Cut(template, "{"); !more {
			return strings.HasSuffix(uri, literal)
		}
		_, uri, ok = strings.Cut(uri, literal)
	}
	return false
}
