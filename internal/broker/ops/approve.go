package ops

import (
	"github.com/go-json-experiment/json"

	"sluice/internal/control"
	"sluice/internal/failure"
)

// approve answers OpWaiting and OpApprove.
func approve(c *command) (err error) {
	var answer control.Answer
	if c.Arguments != nil && json.Unmarshal(c.Arguments, &answer) != nil {
		return failure.Invalid.Errorf("the arguments must be an object with id and allow")
	}
	switch queue := &c.broker.Approvals; {
	case c.Op == control.OpApprove:
		c.response.Note, err = queue.Answer(answer.ID, answer.Allow)
	case c.Arguments == nil:
		c.response.Result, err = json.Marshal(queue.List(), control.Verbatim())
	default:
		var call control.Waiting
		if call, err = queue.Show(answer.ID); err == nil {
			c.response.Result, err = json.Marshal([]control.Waiting{call}, control.Verbatim())
		}
	}
	return err
}
