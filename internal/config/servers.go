package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/text"
)

// MCPServer is a server under [mcp_servers].
type MCPServer struct {
	Command      string
	Args         []string
	URL          string
	Env, Headers map[string]string
	// Tools names those of its tools that a delegate may call.
	Tools []string
}

var toolName = text.Pattern(`^[A-Za-z0-9_-]{1,64}$`)

func checkServers(servers map[string]MCPServer) error {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		if (server.Command == "") == (server.URL == "") {
			return fmt.Errorf("[mcp_servers.%s] needs either command or url", name)
		}
		if len(server.Tools) == 0 {
			return fmt.Errorf("[mcp_servers.%s] needs tools, the names of those that a delegate may call", name)
		}
		for _, tool := range server.Tools {
			if !toolName().MatchString(name + "__" + tool) {
				return fmt.Errorf("[mcp_servers.%s]: with each of its tools, "+
					"the name must be at most 62 letters, digits, - and _", name)
			}
		}
	}
	return nil
}

// MCPServers returns the servers whose tools a call can ask for.
func (c *Config) MCPServers() map[string]MCPServer { return c.settings.MCPServers }
