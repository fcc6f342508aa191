package control

// The operations for rules. Only OpDecide is available through a bridge.
const (
	OpDecide  Op = "decide"  // like OpCall, but only says what would be decided
	OpWaiting Op = "waiting" // lists the calls that wait for the host's approval
	OpApprove Op = "approve" // answers one of those
)
