package control

// OpPin asks what Upstream lists, for `pin` and `diff`. It is available only through the socket.
const OpPin Op = "pin"
