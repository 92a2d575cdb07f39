package sim_test

import (
	"net/url"
	"os"
	"testing"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"

	"github.com/invctl/invctl/backends/vsphere/sim"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEnvironmentLeadsToTheInventory(t *testing.T) {
	ctx, temporary := t.Context(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	env, stop, err := sim.Start(ctx)
	check(t, err)
	defer stop()

	endpoint, err := url.Parse(env["GOVC_URL"])
	check(t, err)
	if _, err := vim25.NewClient(ctx, soap.NewClient(endpoint, false)); !soap.IsCertificateUntrusted(err) {
		t.Errorf("without the CA file: got %v, want an untrusted certificate", err)
	}
	transport := soap.NewClient(endpoint, false)
	check(t, transport.SetRootCAs(env["GOVC_TLS_CA_CERTS"]))
	client, err := vim25.NewClient(ctx, transport)
	check(t, err)
	check(t, session.NewManager(client).Login(ctx, url.UserPassword(env["GOVC_USERNAME"], env["GOVC_PASSWORD"])))
	for _, path := range []string{"/DC0/host/DC0_C0/DC0_C0_H0", "/DC0/datastore/LocalDS_0", "/DC0/network/VM Network", "/DC0/vm/base"} {
		if found, err := find.NewFinder(client).ManagedObjectList(ctx, path); len(found) != 1 {
			t.Errorf("%s: found %v, %v", path, found, err)
		}
	}

	stop()
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("after stop: files %v, %v", left, err)
	}
}
