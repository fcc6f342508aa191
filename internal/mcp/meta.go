package mcp

import "sluice/internal/jsonrpc"

// AmbiguousMeta returns a member of _meta that Sluice acts on, and that a server might read otherwise, or "".
func AmbiguousMeta(meta jsonrpc.Object) string {
	return meta.Ambiguous("progressToken", metaRevision, metaCapabilities, metaClientInfo, metaLevel)
}
