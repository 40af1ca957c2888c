package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/mcpserver"
)

func (a *app) serve() *cobra.Command {
	var toolsets, hosts []string
	var address string
	var callLimit time.Duration
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP, on standard input and output or over HTTP",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := mcpserver.New(a.manager, version(), toolsets)
			if err != nil {
				return usage(err)
			}
			if callLimit < 0 {
				return usage(errors.New("--call-limit must not be negative; 0 is no limit"))
			}
			if command.Flags().Changed("call-limit") {
				server.CallLimit = &callLimit
			}
			if command.Flags().Changed("http") {
				return a.serveHTTP(command.Context(), server, address, hosts)
			}
			ctx, cancel := process.WhileCallerLives(command.Context(), a.host.Ancestors)
			defer cancel()
			return server.ServeStdio(ctx, os.Stdin, os.Stdout)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&toolsets, "toolsets", mcpserver.DefaultToolsets(),
		"the toolsets to offer: delegate, sessions, review, runs")
	flags.DurationVar(&callLimit, "call-limit", 0,
		"the host's time limit for a call, before which Paddock returns; 0 is none (default: that of a known host)")
	flags.StringVar(&address, "http", "", "serve streamable HTTP at this [HOST:]PORT; with no host, on loopback")
	flags.StringSliceVar(&hosts, "allow-host", nil, "with --http, a further name that Host and Origin may have")
	return command
}

func (a *app) serveHTTP(ctx context.Context, server *mcpserver.Server, address string, hosts []string) error {
	token, err := server.HTTPToken()
	if err != nil {
		return usage(err)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		port = address // which has no host
	}
	host = cmp.Or(host, "127.0.0.1")
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	if !net.ParseIP(host).IsUnspecified() {
		hosts = append(hosts, host)
	}
	fmt.Fprintf(a.log, "Serving MCP at http://%s/mcp\n", listener.Addr())
	return server.ServeStreamable(ctx, listener, token, hosts)
}
