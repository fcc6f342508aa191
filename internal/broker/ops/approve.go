package ops

import (
	"context"

	"sluice/internal/failure"
)

// approve answers OpDecide, OpWaiting and OpApprove.
func approve(_ context.Context, c *command) error {
	return failure.Invalid.Errorf("%s is not supported yet", c.Op)
}
