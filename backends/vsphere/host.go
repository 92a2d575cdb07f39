package vsphere

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const maintenancePath = "runtime.inMaintenanceMode"

// The outages of a host.
const (
	hostDisconnected  = "not connected"
	hostInMaintenance = "in maintenance mode"
)

var (
	errHostHoldsPools    = errors.New("joining a cluster would remove the host's resource pools: delete them first")
	errHostNeedsPlace    = errors.New("a new host needs a cluster, a datacenter or a folder")
	errClusteredInFolder = errors.New("a host in a cluster is in no folder: move the cluster")
)

func hostKind() *kind {
	name := nameField("The address by which vCenter reaches it: a host name or an IP address.")
	name.Flags = spec.Immutable
	cluster := reference("cluster", kindCluster, spec.Nullable|spec.AtCreate,
		"Its cluster; null is standalone. To leave a cluster it passes through maintenance mode.")
	cluster.Type, cluster.Effect = spec.Link, hostMoveEffect
	folder := folderField(folderOfHosts)
	folder.Doc, folder.read = "The host folder that a standalone host is in; null is the top.", readHostFolder
	return &kind{
		Kind: spec.Kind{
			Name: kindHost, Doc: "An ESXi host. Deleting it takes it out of the inventory, and is refused while it has VMs.",
			Scope: []string{"datacenter"}, Unique: true, MarkerLimit: markerLimit, Implied: impliedOfHost,
			Terraform: map[string]string{"vsphere_host": "id"},
		},
		moType:     moHost,
		privileges: []string{setsMarker, "Host.Inventory.", "Host.Config."},
		// It is a standalone host's wrapper that is in a folder.
		along: []types.BaseSelectionSpec{&types.TraversalSpec{Type: moHost, Path: "parent", Skip: new(false)}},
		fields: entityFields(name, datacenterField(), folder,
			from(cluster, parentValue).needing("maintenance", "vms", "resourcePools"),
			scalar[bool](spec.Field{Name: "maintenance", Type: spec.Bool,
				Doc: "Maintenance mode. Entering it waits until DRS, or somebody, has moved the running VMs away."}, maintenancePath),
			field{Field: spec.Field{Name: "username", Flags: spec.CreateOnly | spec.MayBeSecret, Default: "root", Doc: "The host's administrator."}},
			field{Field: spec.Field{Name: "password", Type: spec.Password, Flags: spec.CreateOnly | spec.Rotates | spec.NeededToCreate,
				Doc: "That user's password, which vCenter needs to add the host. A new version changes the password on the host itself."}},
			field{Field: spec.Field{Name: "thumbprint", Flags: spec.CreateOnly, Normalize: kit.Typed(api.NormalizeThumbprint),
				Doc: "SHA-1 thumbprint of its certificate, if vCenter does not trust that already."}},
			mirror(links("groups", kindHostGroup, 0, "The host groups it is in."), "hosts"),
			from(spec.Field{Name: "vms", Type: spec.Int, Flags: spec.ReadOnly, Doc: "How many VMs are registered on it."},
				func(r *record) any { return int64(len(r.Refs("vm"))) }, "vm"),
			from(spec.Field{Name: "resourcePools", Type: spec.Int, Flags: spec.ReadOnly, Doc: "How many resource pools are directly on it, if it is standalone."},
				readHostPools),
			fact("vmIDs", spec.List, "The IDs of the VMs that are on it now.", func(r *record) any { return idsOf(r.Refs("vm")) }, "vm"),
			fact("outage", spec.Text, "Why it can run no VM now, if it cannot.", readHostOutage, connectionPath, maintenancePath),
			adaptersFact(), hostUplinksFact(), physicalNICsFact(),
		),
		inspect: func(_ *record, object *backends.Object) {
			if object.Values.Text("outage") == hostDisconnected {
				object.Failure = "vCenter has no connection to the host"
			}
		},
		checks:   []check{checkHostPlace, checkHostLeaves, checkHostConnected, checkLostGroups},
		facts:    []string{"folder", "outage"},
		contents: hostContents,
		create:   createHost,
		update:   updateHost,
		link:     moveHost,
		move: func(ctx context.Context, op *operation) error {
			if op.Live.Values["cluster"] != nil {
				return errClusteredInFolder
			}
			return op.moveInto(ctx, op.folder("folder", folderOfHosts), api.Prop[moRef](op.native(), "parent"))
		},
		remove: removeHost,
	}
}

func readHostFolder(r *record) any {
	if wrapper := r.tree.nodes[r.container()]; wrapper.ref.Type == moCompute {
		return r.tree.value(r.tree.nodes[wrapper.parent].ref)
	}
	return nil
}

func readHostPools(r *record) any {
	if wrapper := r.tree.nodes[r.container()]; wrapper.ref.Type == moCompute {
		return int64(len(r.tree.children(wrapper.rootPool, moPool)))
	}
	return nil
}

func readHostOutage(r *record) any {
	switch state, known := api.Lookup[types.HostSystemConnectionState](r.entity, connectionPath); {
	case known && state != types.HostSystemConnectionStateConnected:
		return hostDisconnected
	case api.Prop[bool](r.entity, maintenancePath):
		return hostInMaintenance
	}
	return nil
}

func checkHostPlace(r *review) {
	switch {
	case r.Want["cluster"] != nil && r.Stated["folder"] != nil:
		r.report("folder", "%v", errClusteredInFolder)
	case !r.isNew():
	case r.Want["cluster"] == nil && r.Want["datacenter"] == nil && r.Want["folder"] == nil:
		r.report("cluster", "%v", errHostNeedsPlace)
	}
}

// checkHostLeaves knows that a host's fields are written before it becomes standalone.
func checkHostLeaves(r *review) {
	switch {
	case r.Live["cluster"] == nil || r.Want["cluster"] != nil:
	case r.Stated["folder"] != nil:
		r.report("folder", "a host leaves its cluster for the top folder: apply that first, and state its folder in the next run")
	case r.Live.Int("vms") > 0 && r.sets("maintenance") && !r.Want.Bool("maintenance"):
		r.report("maintenance", "the host has VMs, and can leave its cluster only in maintenance mode: end that in the next run")
	}
}

func checkHostConnected(r *review) {
	for _, field := range []string{"maintenance", "password"} {
		if r.Live.Text("outage") == hostDisconnected && r.Changes(field) {
			r.report(field, "the host is not connected: connect it in vCenter first")
		}
	}
}

// impliedOfHost has a host leave the maintenance mode that it enters only to leave its cluster.
func impliedOfHost(live, want spec.Values, _ bool) spec.Values {
	if live["cluster"] == nil || live["cluster"] == want["cluster"] || live.Bool("maintenance") {
		return nil
	}
	return spec.Values{"maintenance": false}
}

func hostMoveEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Live.Int("resourcePools") > 0 {
		return "", errHostHoldsPools
	}
	if edit.Live["cluster"] != nil && edit.Live.Int("vms") > 0 && !edit.Live.Bool("maintenance") {
		return "", errors.New("the host has VMs, and can leave its cluster only in maintenance mode: apply maintenance: true first")
	}
	return spec.Live, nil
}

func hostContents(ctx context.Context, c *reading, r *record, object *backends.Object) error {
	object.Contents = r.contents(r.Refs("vm"))
	if wrapper := r.tree.nodes[r.container()]; wrapper.ref.Type == moCompute {
		return rootPoolContents(ctx, c, r, moRef{Type: moPool, Value: wrapper.rootPool}, object, "resourcePool")
	}
	return nil
}

func createHost(ctx context.Context, op *operation) (id string, err error) {
	values := op.Values
	// Force stays off: it would take the host away from another vCenter.
	connect := types.HostConnectSpec{
		HostName: values.Text(spec.NameField), UserName: oneLine(values.Text("username")), Password: values.Text("password"), SslThumbprint: values.Text("thumbprint"),
	}
	switch {
	case values["cluster"] != nil:
		id, err = op.createdID(await(ctx, op, methods.AddHost_Task, &types.AddHost_Task{This: op.moRef(values.Ref("cluster")), Spec: connect, AsConnected: true}))
	case op.datacenter().name == "":
		err = errHostNeedsPlace
	default:
		id, err = addStandaloneHost(ctx, op, connect)
	}
	if err == nil && values.Bool("maintenance") {
		err = op.setMaintenance(ctx, true)
	}
	return id, err
}

func addStandaloneHost(ctx context.Context, op *operation, connect types.HostConnectSpec) (string, error) {
	result, err := await(ctx, op, methods.AddStandaloneHost_Task, &types.AddStandaloneHost_Task{
		This: op.folder("folder", folderOfHosts), Spec: connect, AddConnected: true,
	})
	if ref, ok := result.(moRef); ok && ref.Type == moCompute {
		var wrapper entity
		wrapper, err = op.FetchOne(ctx, ref, "host")
		if result = nil; len(wrapper.Refs("host")) == 1 {
			result = wrapper.Refs("host")[0]
		}
	}
	return op.createdID(result, err)
}

// updateHost sets the password last, since a host that keeps a history refuses the same one in a second try.
func updateHost(ctx context.Context, op *operation) (err error) {
	if op.changes("maintenance") {
		err = op.setMaintenance(ctx, op.Values.Bool("maintenance"))
	}
	if err != nil || !op.changes("password") {
		return err
	}
	const path = "configManager.accountManager"
	host, err := op.FetchOne(ctx, op.self, path)
	if err != nil {
		return err
	}
	manager, found := api.Lookup[moRef](host, path)
	if !found {
		return errors.New("vCenter does not offer this host's accounts: change the password on the host, and remove the version")
	}
	account := &types.HostAccountSpec{Id: oneLine(op.Stated.Text("username")), Password: op.Values.Text("password")}
	_, err = send(ctx, op, methods.UpdateUser, &types.UpdateUser{This: manager, User: account})
	return err
}

func (op *operation) setMaintenance(ctx context.Context, on bool) error {
	// vCenter gives up when this run does. Without a limit its task would wait for ever.
	var seconds int32
	if deadline, ok := ctx.Deadline(); ok {
		seconds = int32(max(time.Until(deadline)/time.Second, 1))
	}
	if on {
		return run(ctx, op, methods.EnterMaintenanceMode_Task, &types.EnterMaintenanceMode_Task{This: op.self, Timeout: seconds})
	}
	return run(ctx, op, methods.ExitMaintenanceMode_Task, &types.ExitMaintenanceMode_Task{This: op.self, Timeout: seconds})
}

// leavingCluster runs leave in maintenance mode, which a host needs to leave a cluster. It ends a mode that it
// began, unless the host has gone.
func (op *operation) leavingCluster(ctx context.Context, leave func() error) error {
	live := op.Live.Values
	if live["cluster"] == nil || live.Bool("maintenance") {
		return leave()
	}
	if _, err := hostMoveEffect(spec.Edit{Live: live}); err != nil {
		return err
	}
	maintenance := flag{path: maintenancePath, set: op.setMaintenance, stuck: "the host is still in maintenance mode, which maintenance: false ends"}
	return op.detour(ctx, maintenance, true, leave)
}

func moveHost(ctx context.Context, op *operation, join bool) error {
	if slices.ContainsFunc(op.Live.Contents, func(content spec.Ref) bool { return content.Kind == kindPool }) {
		return errHostHoldsPools
	}
	return op.leavingCluster(ctx, func() error {
		if join {
			return run(ctx, op, methods.MoveInto_Task, &types.MoveInto_Task{This: op.moRef(op.Other), Host: []moRef{op.self}})
		}
		return op.moveInto(ctx, op.folder("folder", folderOfHosts), op.self)
	})
}

func removeHost(ctx context.Context, op *operation) error {
	if parent := api.Prop[moRef](op.native(), "parent"); parent.Type == moCompute {
		return op.destroy(ctx, parent)
	}
	return op.leavingCluster(ctx, func() error { return op.destroy(ctx, op.self) })
}
