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
	"github.com/invctl/invctl/spec"
)

// sandboxVariable is set in a sandbox. A simulated guest's address may well be some real machine's, so none is dialled there.
const sandboxVariable = "INVCTL_SANDBOX"

func probeFor(sites []engine.Site) engine.Probe {
	if os.Getenv(sandboxVariable) == "" {
		return dial
	}
	return func(_ context.Context, name string, _ netip.AddrPort, guest backends.GuestStatus) error {
		i := slices.IndexFunc(sites, func(site engine.Site) bool { return site.Name == name && isLoopback(site.Endpoint) })
		switch {
		case i < 0:
			return errors.New("no port is tried while " + sandboxVariable + " is set, and this site is no simulator")
		case guest.State == backends.GuestUp, guest.State == backends.GuestUnknown && !hearsGuests(sites[i].Backend):
			return nil
		}
		return errors.New("the simulated guest is not up")
	}
}

// hearsGuests reports whether a platform can tell more of a guest than that it runs.
func hearsGuests(backend string) bool {
	return slices.ContainsFunc(schemasOf(impliedSites(backend))[0].Kinds, func(kind *spec.Kind) bool {
		return kind.Guest != nil && !slices.Equal(kind.Guest.Waits, []spec.WaitForm{spec.WaitPort})
	})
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
