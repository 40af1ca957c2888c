// Package e2e tests Paddock from where its users stand: the real binary, a real MCP client and real containers.
package e2e
