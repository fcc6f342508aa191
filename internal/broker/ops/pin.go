package ops

import (
	"context"

	"github.com/go-json-experiment/json"

	"sluice/internal/broker"
	"sluice/internal/control"
	"sluice/internal/failure"
	"sluice/internal/upstream"
)

// inspectPin answers OpPin.
func inspectPin(ctx context.Context, c *command) error {
	var query control.PinQuery
	if c.Upstream == "" || json.Unmarshal(c.Arguments, &query) != nil {
		return failure.Invalid.Errorf("%s needs an upstream and a query", c.Op)
	}
	return c.inSession(ctx, func(ctx context.Context, s *broker.Session) error {
		b, err := s.View.Sole()
		if err != nil {
			return err
		}
		review, err := upstream.Review(ctx, b, shell, query, c.progress.status)
		if err == nil {
			c.response.Result, err = json.Marshal(review)
		}
		return err
	})
}
