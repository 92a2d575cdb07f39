package main

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
)

// sandboxVariable is set in a sandbox. A simulated guest's address may well be some real machine's, so none is dialled there.
const sandboxVariable = "INVCTL_SANDBOX"

func probeFor(sites []engine.Site) engine.Probe {
	if os.Getenv(sandboxVariable) == "" {
		return dial
	}
	return func(_ context.Context, name string, _ netip.AddrPort, guest backends.GuestStatus) error {
		switch {
		case !slices.ContainsFunc(sites, func(site engine.Site) bool { return site.Name == name && isLoopback(site.Endpoint) }):
			return errors.New("no port is tried while " + sandboxVariable + " is set, and this site is no simulator")
		case guest.State != backends.GuestUp:
			return errors.New("the simulated guest is not up")
		}
		return nil
	}
}

func dial(ctx context.Context, _ string, address netip.AddrPort, _ backends.GuestStatus) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err == nil {
		_ = conn.Close() // it has answered, which is all that was asked
	}
	return err
}

func isLoopback(endpoint string) bool {
	location, _, _ := strings.Cut(endpoint, " ") // a project may follow
	parsed, err := url.Parse(location)
	return err == nil && net.ParseIP(parsed.Hostname()).IsLoopback()
}
