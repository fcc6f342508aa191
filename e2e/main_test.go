// Package e2e tests Sluice as its users meet it: through the real binary.
//
// Untagged tests need only Go. The tags `servers` and `agents` add those that
// need the programs that scripts/install-test-tools installs.
package e2e

import (
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
