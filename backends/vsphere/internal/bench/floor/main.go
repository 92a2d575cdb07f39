// Command floor is one bare bulk read of a vCenter, which a plan is measured against. It logs in, makes one container
// view, retrieves and decodes the properties, drops the view and logs out. It parses no files and compares nothing.
//
// It prints how many VMs it read. It decodes with govmomi or, with -direct, as invctl does.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"slices"

	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const pageSize = 100

var properties = []types.PropertySpec{
	{Type: "ManagedEntity", PathSet: []string{"name", "parent", "customValue"}},
	{Type: "VirtualMachine", PathSet: []string{
		"config.hardware.numCPU", "config.hardware.memoryMB", "config.annotation", "config.extraConfig",
		"config.hardware.device", "runtime.powerState", "resourcePool", "runtime.host",
	}},
}

var direct = flag.Bool("direct", false, "decode with invctl's decoder")

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	client, err := connect(ctx)
	if err != nil {
		return err
	}
	sessions := session.NewManager(client)
	if err := sessions.Login(ctx, url.UserPassword(os.Getenv("GOVC_USERNAME"), os.Getenv("GOVC_PASSWORD"))); err != nil {
		return err
	}
	all, err := view.NewManager(client).CreateContainerView(ctx, client.ServiceContent.RootFolder, nil, true)
	if err != nil {
		return err
	}
	vms, err := read(ctx, client, all.Reference())
	fmt.Println(len(vms))
	return errors.Join(err, all.Destroy(ctx), sessions.Logout(ctx))
}

func connect(ctx context.Context) (*vim25.Client, error) {
	address, err := url.Parse(os.Getenv("GOVC_URL"))
	if err != nil {
		return nil, err
	}
	wire := soap.NewClient(address, false)
	if err := wire.SetRootCAs(os.Getenv("GOVC_TLS_CA_CERTS")); err != nil {
		return nil, err
	}
	client, err := vim25.NewClient(ctx, wire)
	if err == nil && *direct {
		client.RoundTripper = directWire{Client: wire, answer: &bytes.Buffer{}}
	}
	return client, err
}

func read(ctx context.Context, client *vim25.Client, all types.ManagedObjectReference) ([]types.ObjectContent, error) {
	response, err := property.DefaultCollector(client).RetrieveProperties(ctx, types.RetrieveProperties{SpecSet: []types.PropertyFilterSpec{{
		PropSet: properties,
		ObjectSet: []types.ObjectSpec{{
			Obj: all, Skip: new(true), SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: all.Type, Path: "view"}},
		}},
	}}}, pageSize)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(response.Returnval, func(object types.ObjectContent) bool { return object.Obj.Type != "VirtualMachine" }), nil
}
