package main

import (
	"context"
	"net/url"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

// uuidCmd is "uuid VARIABLE ID": it sets that to the UUID of a VM of the simulated vCenter, as Terraform would read it.
func uuidCmd(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	address, err := url.Parse(ts.Getenv("GOVC_URL"))
	ts.Check(err)
	address.User = url.UserPassword(ts.Getenv("GOVC_USERNAME"), ts.Getenv("GOVC_PASSWORD"))
	client, err := govmomi.NewClient(ctx, address, true)
	ts.Check(err)
	ts.Setenv(args[0], object.NewVirtualMachine(client.Client, types.ManagedObjectReference{Type: "VirtualMachine", Value: args[1]}).UUID(ctx))
	ts.Check(client.Logout(ctx))
}
