package mcp

import (
	"bytes"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"weak"
)

// lists has the lists that are in use, so that twenty workers of one server index and hold its tools once.
var lists sync.Map // listKey to weak.Pointer[List]

type listKey struct {
	kind Kind
	hash uint64
}

// NewList indexes a server's items, leaving out those with a missing or repeated name.
// Lists of the same bytes share everything but Expires.
func NewList(kind Kind, raw [][]byte) *List {
	var h maphash.Hash
	h.SetSeed(itemSeed)
	for _, text := range raw {
		h.Write(text)
	}
	key := listKey{kind, h.Sum64()}

	var original *List
	if known, ok := lists.Load(key); ok {
		original = known.(weak.Pointer[List]).Value()
	}
	if original == nil || !slices.EqualFunc(original.Raw, raw, bytes.Equal) {
		original = indexList(kind, raw)
		pointer := weak.Make(original)
		lists.Store(key, pointer)
		runtime.AddCleanup(original, func(key listKey) { lists.CompareAndDelete(key, pointer) }, key)
	}
	list := *original
	list.original = original
	return &list
}
