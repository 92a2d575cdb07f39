package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

func placementFields() []field {
	pool := reference("resourcePool", kindPool, spec.Nullable, "Its resource pool; null is the cluster or host itself.")
	pool.Within, pool.Facts = []string{"datacenter", "cluster"}, []string{"isVApp"}
	return []field{
		datacenterField(), folderField(folderOfVMs),
		fact("isInVApp", spec.Bool, "Whether it is in a vApp, and so in no folder.", func(r *record) any { return api.Prop[moRef](r.entity, "parentVApp") != moRef{} }),
		from(withFacts(reference("cluster", kindCluster, 0, "The cluster it runs in."), "hostIDs"), readVMCluster, "resourcePool", hostPath).needing("datastore"),
		from(withFacts(reference("host", kindHost, 0, "The host it runs on. In a cluster with DRS, leave it out or make it initial."), "maintenance", "outage", "folder"),
			func(r *record) any { return r.tree.value(api.Prop[moRef](r.entity, hostPath)) }, hostPath).needing("datastore"),
		from(pool, readVMPool, "resourcePool"),
		from(withFacts(reference("datastore", kindDatastore, 0, "Where its configuration is, and where new disks go. A disk that exists moves only with its own datastore."), "outage", "folder"),
			func(r *record) any { return r.datastoreOf(api.Prop[string](r.entity, homePath)) }, homePath),
		datastoreClusterField(),
	}
}

// readVMCluster goes by the pool. A template has none, but is registered on a host.
func readVMCluster(r *record) any {
	inside := cmp.Or(api.Prop[moRef](r.entity, "resourcePool").Value, api.Prop[moRef](r.entity, hostPath).Value)
	owner := r.tree.compute(inside)
	if owner.name == "" {
		return r.unseen()
	}
	return r.tree.value(owner.ref)
}

func readVMPool(r *record) any {
	pool, ok := api.Lookup[moRef](r.entity, "resourcePool")
	if !ok {
		return spec.Unknown{} // a template
	}
	if _, known := r.tree.nodes[pool.Value]; !known {
		return r.unseen()
	}
	return r.tree.value(pool)
}

// datastoreOf finds the datastore of a path such as "[fast] web/web.vmx".
func (r *record) datastoreOf(file string) any {
	name, _, _ := strings.Cut(strings.TrimPrefix(file, "["), "] ")
	home := r.tree.datacenter(r.container()).ref
	for _, id := range r.tree.datastores[strings.TrimSuffix(name, "]")] {
		if r.tree.datacenter(id).ref == home {
			return spec.Ref{Kind: kindDatastore, ID: id}
		}
	}
	return r.unseen()
}

// datastorePath is the top of a datastore, where vCenter chooses a directory and a name.
func (op *operation) datastorePath(ref spec.Ref) string {
	return "[" + op.tree.nodes[ref.ID].name + "]"
}

// candidates is what choosing a host in a cluster takes.
type candidates struct {
	drs   bool
	hosts []entity
	turn  atomic.Int64
}

func (op *operation) candidatesIn(ctx context.Context, cluster moRef) (*candidates, error) {
	return op.clusters.get(cluster.Value, func() (*candidates, error) {
		filter := api.FilterVia(cluster, "host",
			types.PropertySpec{Type: moCluster, PathSet: []string{clusterConfigPath}},
			types.PropertySpec{Type: moHost, PathSet: []string{connectionPath, maintenancePath, "datastore"}})
		filter.ObjectSet[0].Skip = new(false)
		entities, err := op.RetrieveAll(ctx, filter)
		found := &candidates{}
		for _, e := range entities {
			connected := api.Prop[types.HostSystemConnectionState](e, connectionPath) == types.HostSystemConnectionStateConnected
			if e.Ref.Type == moCluster {
				found.drs = orZero(clusterConfig(e).DrsConfig.Enabled)
			} else if connected && !api.Prop[bool](e, maintenancePath) {
				found.hosts = append(found.hosts, e)
			}
		}
		return found, err
	})
}

// chooseHost returns nil where vCenter chooses: with DRS, and on a standalone host. Elsewhere the hosts that
// mount the datastore take turns.
func (op *operation) chooseHost(ctx context.Context, owner node, datastore spec.Ref) (*moRef, error) {
	if owner.ref.Type != moCluster {
		return nil, nil
	}
	found, err := op.candidatesIn(ctx, owner.ref)
	if err != nil {
		return nil, err
	}
	if len(found.hosts) == 0 {
		return nil, fmt.Errorf("cluster %q has no host that is connected and out of maintenance mode", owner.name)
	}
	if found.drs {
		return nil, nil
	}
	hosts := slices.DeleteFunc(slices.Clone(found.hosts), func(host entity) bool {
		return datastore.ID != "" && !slices.Contains(host.Refs("datastore"), op.moRef(datastore))
	})
	if len(hosts) == 0 {
		return nil, fmt.Errorf("no available host of cluster %q mounts the datastore %q", owner.name, op.tree.nodes[datastore.ID].name)
	}
	return &hosts[found.turn.Add(1)%int64(len(hosts))].Ref, nil
}

// placement works out the pool, host and datastore that the call's values ask for. What they leave alone stays nil.
func (op *operation) placement(ctx context.Context) (types.VirtualMachineRelocateSpec, error) {
	var place types.VirtualMachineRelocateSpec
	values := op.Values
	if values["datastore"] != nil {
		place.Datastore = new(op.moRef(values.Ref("datastore")))
	}
	if !op.changes("resourcePool", "host", "cluster") {
		return place, nil
	}
	current := op.tree.compute(cmp.Or(op.Live.Values.Ref("cluster").ID, op.Live.Values.Ref("host").ID))
	owner, err := op.statedCompute()
	if err != nil {
		return place, err
	}
	owner = cmp.Or(owner, current)
	switch {
	case values["resourcePool"] != nil:
		place.Pool = new(op.moRef(values.Ref("resourcePool")))
	case values.Has("resourcePool") || owner != current || op.Live.Values.Ref("resourcePool").ID == "":
		place.Pool = new(op.tree.rootPool(owner.ref.Value))
	default:
		place.Pool = new(op.moRef(op.Live.Values.Ref("resourcePool")))
	}
	if values["host"] != nil {
		place.Host = new(op.moRef(values.Ref("host")))
	} else if owner != current {
		place.Host, err = op.chooseHost(ctx, owner, op.after().Ref("datastore"))
	}
	return place, err
}

// statedCompute is the cluster or standalone host on which the call's values agree; the zero node if they name none.
func (op *operation) statedCompute() (node, error) {
	var owner node
	for _, name := range []string{"cluster", "host", "resourcePool"} {
		if op.Values[name] == nil {
			continue
		}
		stated := op.tree.compute(op.Values.Ref(name).ID)
		if owner.name != "" && owner != stated {
			return owner, fmt.Errorf("its %s is not in %q, where its other fields put it", name, owner.name)
		}
		owner = stated
	}
	return owner, nil
}

// relocate moves a VM between pools, hosts and datastores in one call.
func (op *operation) relocate(ctx context.Context) error {
	if !op.changes(placeFields...) && !op.movesDisks() {
		return nil
	}
	place, err := op.placement(ctx)
	if err != nil {
		return err
	}
	request := &types.StoragePlacementSpec{Type: string(types.StoragePlacementSpecPlacementTypeRelocate), Vm: &op.self, RelocateSpec: new(place)}
	if err := op.chooseDatastore(ctx, &place, request); err != nil {
		return err
	}
	if place.Datastore != nil || op.movesDisks() {
		// A disk without a locator would follow the configuration, even one that was added a moment ago.
		if err := op.reread(ctx); err != nil {
			return err
		}
		devices := newDeviceSet(op.native())
		for _, disk := range devicesOf[*types.VirtualDisk](devices) {
			if datastore := op.wantedDatastore(disk, devices.slotOf(disk)); datastore != nil {
				place.Disk = append(place.Disk, types.VirtualMachineRelocateSpecDiskLocator{DiskId: disk.Key, Datastore: *datastore})
			}
		}
	}
	return run(ctx, op, methods.RelocateVM_Task, &types.RelocateVM_Task{This: op.self, Spec: place})
}

// wantedDatastore is where the call wants a disk. One that it says nothing of, or that is another system's, stays.
func (op *operation) wantedDatastore(disk *types.VirtualDisk, slot string) *moRef {
	for _, part := range op.Want.Records("disks") {
		if part.Text("slot") == slot && part.Ref("datastore").ID != "" && diskManager(disk) == "" {
			return new(op.moRef(part.Ref("datastore")))
		}
	}
	return diskFile(disk).Datastore
}

func (op *operation) movesDisks() bool {
	for _, change := range op.Parts["disks"] {
		if before, after := records(change.Before, change.After); before != nil && after != nil && before.Ref("datastore").ID != after.Ref("datastore").ID {
			return true
		}
	}
	return false
}
