//go:build linux

package network

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// AddAddresses gives the loopback interface further IPv4 addresses. It runs in a helper that shares a sandbox's network.
func AddAddresses(list string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	for i, written := range strings.Split(list, ",") {
		address, err := netip.ParseAddr(written)
		if err != nil {
			return err
		}
		alias := fmt.Sprint("lo:", i)
		if err := setAddress(socket, alias, unix.SIOCSIFADDR, address.AsSlice()); err != nil {
			return err
		}
		if err := setAddress(socket, alias, unix.SIOCSIFNETMASK, net.CIDRMask(32, 32)); err != nil {
			return err
		}
	}
	return nil
}

func setAddress(socket int, alias string, setting uint, value []byte) error {
	request, err := unix.NewIfreq(alias)
	if err != nil {
		return err
	}
	if err := request.SetInet4Addr(value); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, setting, request)
}
