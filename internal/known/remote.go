package known

import (
	"net/url"
	"strings"
)

// Admission says which clients a remote server lets log in.
type Admission int

// The zero Admission is that of every server that is not known to be stricter.
const (
	AnyClient Admission = iota
	// RegisteredClients means that it has no dynamic registration, so the user must bring a client or a token.
	RegisteredClients
	// ListedClients means that its owner approves each client, and Sluice is not among them.
	ListedClients
)

// Admits goes by the vendors' documentation and by their users' reports. None of these servers was tried.
func Admits(origin string) Admission {
	u, err := url.Parse(origin)
	if err != nil {
		return AnyClient
	}
	switch host := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."); host {
	case "mcp.figma.com", "mcp.vercel.com", "mcp.clickup.com", "mcp.squareup.com":
		return ListedClients
	case "api.githubcopilot.com", "mcp.slack.com", "mcp.hubspot.com":
		return RegisteredClients
	default:
		if strings.HasSuffix(host, "mcp.googleapis.com") {
			return RegisteredClients
		}
		return AnyClient
	}
}
