package ops

import (
	"context"

	"sluice/internal/failure"
)

// inspectPin answers OpPin.
func inspectPin(_ context.Context, c *command) error {
	return failure.Invalid.Errorf("%s is not supported yet", c.Op)
}
