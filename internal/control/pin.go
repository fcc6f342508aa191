package control

// OpPin asks what Upstream lists, for `pin` and `diff`. Arguments is a PinQuery, and Result a pin.Review.
// It changes no pin, and those commands answer it with a broker of their own.
const OpPin Op = "pin"

// PinQuery says at which version OpPin starts the server. The zero value starts it as a call would.
type PinQuery struct {
	// Pin has the version held, even if the upstream has no pinned one yet.
	Pin bool `json:"pin,omitzero"`
	// Update takes the newest version that the command allows.
	Update bool `json:"update,omitzero"`
	// Fresh leaves out what was only seen earlier.
	Fresh bool `json:"fresh,omitzero"`
}
