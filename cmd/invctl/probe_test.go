package main

import (
	"net"
	"net/netip"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
)

func TestTheProbeDialsExceptInASandbox(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := netip.MustParseAddrPort(listener.Addr().String())
	sites := []engine.Site{{Name: "simulated", Backend: "openstack", Endpoint: "http://127.0.0.1:1/v3 project"}, {Name: "real", Endpoint: "https://vc.example.com/sdk"}}
	expect := func(site string, state backends.GuestState, open bool) {
		t.Helper()
		if err := probeFor(sites)(t.Context(), site, address, backends.GuestStatus{State: state}); (err == nil) != open {
			t.Errorf("a guest that is %s on the %s site: %v", state, site, err)
		}
	}
	t.Setenv(sandboxVariable, "")
	expect("real", backends.GuestUnknown, true)
	t.Setenv(sandboxVariable, "1")
	expect("real", backends.GuestUp, false)
	expect("simulated", backends.GuestDown, false)

	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	expect("simulated", backends.GuestUp, true)
	expect("simulated", backends.GuestUnknown, true) // which is the most that OpenStack says
	t.Setenv(sandboxVariable, "")
	expect("real", backends.GuestUp, false)
}
