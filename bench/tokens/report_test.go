package main

import (
	"slices"
	"strings"
	"testing"
)

func TestReportHoldsFiguresToTheirTargets(t *testing.T) {
	hit, miss := outcome{rank: 5, search: 10, describe: 20}, outcome{search: 110, describe: 20}
	for _, c := range []struct {
		whole, hits int
		want        string
	}{
		{2000, 9, ""},
		{1100, 9, "95% fewer tokens"},
		{2000, 8, "90% in the top five"},
	} {
		r := report{whole: c.whole, bare: 600, skill: 20, outcomes: append(slices.Repeat([]outcome{hit}, c.hits), miss)}
		var out strings.Builder
		err := r.print(&out)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("got %v, want %q, of\n%s", err, c.want, &out)
		}
	}
}

func TestRankNeedsTheWholeName(t *testing.T) {
	const hits = "k__get_all(a) - Like k__list(b).\nk__get()\n"
	if get, list := rank(hits, "k__get"), rank(hits, "k__list"); get != 2 || list != 0 {
		t.Errorf("ranks %d and %d, want 2 and 0", get, list)
	}
}
