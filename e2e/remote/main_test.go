// Package remote tests upstreams that are reached over HTTP.
package remote

import (
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
