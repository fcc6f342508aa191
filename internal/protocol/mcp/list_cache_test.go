package mcp

import (
	"runtime"
	"testing"
	"time"
	"weak"
)

func rawItems(texts ...string) (raw [][]byte) {
	for _, text := range texts {
		raw = append(raw, []byte(text))
	}
	return raw
}

func TestEqualListsShareTheirItemsButNotTheirExpiry(t *testing.T) {
	first := NewList(Tools, rawItems(`{"name":"a"}`, `{"name":"b"}`))
	first.Expires = time.Now()
	runtime.GC()
	second := NewList(Tools, rawItems(`{"name":"a"}`, `{"name":"b"}`))
	if second.Find("a") != first.Find("a") || !second.Expires.IsZero() {
		t.Errorf("the second list has %p for %p, and expires at %v", second.Find("a"), first.Find("a"), second.Expires)
	}
	for name, other := range map[string]*List{
		"kind":   NewList(Prompts, rawItems(`{"name":"a"}`, `{"name":"b"}`)),
		"order":  NewList(Tools, rawItems(`{"name":"b"}`, `{"name":"a"}`)),
		"bounds": NewList(Tools, rawItems(`{"name":"a"}{"name":"b"}`)),
	} {
		if other.Find("a") == first.Find("a") {
			t.Errorf("a list with another %s shares its items", name)
		}
	}
}

func TestAnUnusedListIsFreed(t *testing.T) {
	item := weak.Make(NewList(Tools, rawItems(`{"name":"unused"}`)).Find("unused"))
	if runtime.GC(); item.Value() != nil {
		t.Error("it is still held")
	}
}
