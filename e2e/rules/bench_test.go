package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// BenchmarkHundredRules alternates calls through `connect` to an upstream with 100 rules
// and to one with none, and reports the ratio of the median times.
func BenchmarkHundredRules(b *testing.B) {
	var rules []string
	for i := range 20 {
		rules = append(rules,
			fmt.Sprintf(`{agents: [agent%d, codex], writes: true, action: deny}`, i),
			fmt.Sprintf(`{transports: [stdio], tools: ["send%d_*", "*_mail"], action: ask_host}`, i),
			fmt.Sprintf(`{tools: [query], arguments: {sql: {matches: '(?i)\b(drop|truncate)\s+t%d\b'}}, action: deny}`, i),
			fmt.Sprintf(`{tools: ["read%d_*"], arguments: {path: {under: [~/src]}}, action: allow}`, i),
			`{writes: true, action: ask}`)
	}
	for _, tool := range []string{"lookup", "query", "read19_file"} {
		b.Run(tool, func(b *testing.B) {
			e := harness.New(b)
			e.Upstreams(fmt.Sprintf("none: {args: [-tools, %s]}\nmany: {args: [-tools, %[1]s], rules: [%s]}", tool, strings.Join(rules, ", ")))
			arguments := `{"sql":"select name from users where id = 7","path":` + harness.Quote(e.WriteFile("~/src/app/main.go", "")) + `}`
			clients, times := [2]*harness.Client{e.Connect(harness.Options{}, "none"), e.Connect(harness.Options{}, "many")}, [2][]time.Duration{}
			for b.Loop() {
				for i, c := range clients {
					began := time.Now()
					c.Text(tool, arguments)
					times[i] = append(times[i], time.Since(began))
				}
			}
			median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
			b.ReportMetric(median(0)/1e3, "µs/plain-call")
			b.ReportMetric(median(1)/median(0), "ratio")
		})
	}
}
