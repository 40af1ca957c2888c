//go:build linux

package guest

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/guest/git"
	"github.com/paddock/paddock/internal/guest/inspect"
	"github.com/paddock/paddock/internal/guest/install"
	"github.com/paddock/paddock/internal/guest/network"
	"github.com/paddock/paddock/internal/guest/packages"
	"github.com/paddock/paddock/internal/guest/process"
	"github.com/paddock/paddock/internal/guest/setup"
	"github.com/paddock/paddock/internal/guest/testrun"
	"github.com/paddock/paddock/internal/guest/transfer"
	"github.com/paddock/paddock/internal/wire"
)

// Run runs the guest with one of these commands:
//
//	as PID 1                      serve, witness, setup
//	while an image is built       install UID GID USER CACHE..., clear KEPT..., environment FILE, roots, registries,
//	                              collect DIR, adopt DIR
//	inside a sandbox              copy FROM TO, probe VERB A B, lfs VERB..., tool, seek, which PROGRAM, and transfer's
//	during a run of tests         wrap DIR PROGRAM ARG...
//	beside a sandbox's network    addresses LIST
func Run(args []string) error {
	switch {
	case len(args) >= 4 && args[0] == "install":
		return install.Run(args[1], args[2], args[3], args[4:])
	case len(args) == 1 && args[0] == "setup" && os.Getpid() == 1:
		return setup.Run()
	case len(args) == 1 && args[0] == "roots":
		return setup.RefreshRoots()
	case len(args) == 2 && args[0] == "environment":
		return os.WriteFile(args[1], []byte(strings.Join(os.Environ(), "\x00")), 0o600)
	case len(args) >= 1 && args[0] == "clear":
		return install.ClearSources(args[1:])
	case len(args) == 2 && args[0] == "collect":
		return install.CollectLibraries(args[1])
	case len(args) == 2 && args[0] == "adopt":
		return install.AdoptLibraries(args[1])
	case len(args) == 1 && args[0] == "registries":
		return errors.Join(install.ApplyProfile(), packages.AskTools())
	case len(args) == 3 && args[0] == "copy":
		return os.CopyFS(args[2], os.DirFS(args[1]))
	case len(args) == 4 && args[0] == "probe":
		return inspect.Probe(args[1], args[2], args[3])
	case len(args) >= 2 && args[0] == "lfs":
		return git.RunLFS(args[1], os.Stdin, os.Stdout)
	case len(args) >= 3 && args[0] == "wrap":
		code, err := testrun.Wrap(args[1], args[2], args[3:])
		if err == nil {
			os.Exit(code)
		}
		return err
	case len(args) == 1 && args[0] == "tool":
		return runTool(os.Stdin, os.Stdout)
	case len(args) >= 2 && slices.Contains([]string{"pack", "sample", "unpack", "fresh", "empty", "ensure"}, args[0]):
		return transfer.Run(args[0], args[1:])
	case len(args) == 2 && args[0] == "which":
		_, err := exec.LookPath(args[1])
		return err
	case len(args) == 1 && args[0] == "seek":
		return inspect.Seek(os.Stdin, os.Stdout)
	case len(args) >= 2 && args[0] == "addresses":
		return network.AddAddresses(args[1])
	case len(args) >= 1 && args[0] == "witness":
		return witness()
	case len(args) >= 1 && args[0] == "serve" && os.Getpid() == 1:
		if slices.Contains(args, wire.NoNewPrivileges) {
			if err := process.ForbidNewPrivileges(); err != nil {
				return err
			}
		}
		return serve(args)
	}
	return errors.New("this program only runs as PID 1 of a Paddock sandbox")
}
