package qualify

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"strings"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/protocol/mcp"
)

const surfacePrefix = "sha256:v2:"

// Surface is the digest by which a qualifier pins a server's tools.
func Surface(tools *mcp.List) string { return surfacePrefix + hex.EncodeToString(tools.Digest[:]) }

// HasSurface reports whether tools are those that a surface was made from. The prefix
// alone decides how they are compared, so a surface of today cannot be forged the old way.
func HasSurface(tools *mcp.List, surface string) bool {
	if strings.HasPrefix(surface, surfacePrefix) {
		return surface == Surface(tools)
	}
	return surface == surfaceVersion1(tools)
}

// surfaceVersion1 is what earlier releases wrote. It is an XOR of hashes, which a server can forge by adding tools.
func surfaceVersion1(tools *mcp.List) string {
	var digest [sha256.Size]byte
	for _, tool := range tools.Items {
		sum := sha256.Sum256(jsonrpc.Canonical(tool.Definition.Raw))
		subtle.XORBytes(digest[:], digest[:], sum[:])
	}
	return "sha256:" + hex.EncodeToString(digest[:])
}
