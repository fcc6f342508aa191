package main

import (
	"slices"
	"strings"
	"testing"
)

func TestNoTaskSetAsideIsTunedOn(t *testing.T) {
	tuning, heldOut, err := splitTasks()
	if err != nil || len(heldOut) < 50 {
		t.Fatalf("%d tasks set aside (%v)", len(heldOut), err)
	}
	for i, held := range heldOut {
		if slices.ContainsFunc(tuning, func(other task) bool { return strings.EqualFold(other.request, held.request) }) {
			t.Errorf("task %d of those set aside is also one for tuning", i)
		}
	}
}
