package vsphere

import (
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	moPod          = "StoragePod" // a datastore cluster, which the API takes for a folder
	freeSpacePath  = "summary.freeSpace"
	storageDRSPath = "podStorageDrsEntry.storageDrsConfig.podConfig.enabled"
)

func datastoreClusterField() field {
	f := reference("datastoreCluster", kindFolder, 0, "In place of datastore, a datastore cluster, within which a move is no change. datastore: DatastoreCluster/NAME is short for it.")
	f.Where = spec.Values{"isDatastoreCluster": true}
	return from(f, func(r *record) any {
		home, known := r.datastoreOf(api.Prop[string](r.entity, homePath)).(spec.Ref)
		if !known {
			return spec.Unknown{}
		}
		return r.tree.value(r.tree.above(home.ID, moPod).ref)
	}, homePath).needing("datastore")
}

func statesStorage(vm spec.Values) bool {
	return vm["datastore"] != nil || vm["datastoreCluster"] != nil
}

// chooseDatastore fills in the datastore of a VM that goes to a datastore cluster. Storage DRS is asked where there is a
// request to show it. Otherwise, and where it is off, the member with the most free space will do.
func (op *operation) chooseDatastore(ctx context.Context, place *types.VirtualMachineRelocateSpec, request *types.StoragePlacementSpec) error {
	if op.Values["datastoreCluster"] == nil {
		return nil
	}
	pod := op.moRef(op.Values.Ref("datastoreCluster"))
	filter := api.FilterVia(pod, "childEntity",
		types.PropertySpec{Type: moPod, PathSet: []string{storageDRSPath}},
		types.PropertySpec{Type: moDatastore, PathSet: []string{freeSpacePath, accessiblePath, datastoreModePath, "host"}})
	filter.ObjectSet[0].Skip = new(false)
	entities, err := op.RetrieveAll(ctx, filter)
	if err != nil {
		return err
	}
	if request != nil && slices.ContainsFunc(entities, func(e entity) bool { return api.Prop[bool](e, storageDRSPath) }) {
		place.Datastore, err = op.askStorageDRS(ctx, pod, *request)
		return err
	}
	most := int64(-1)
	for _, member := range entities {
		free := api.Prop[int64](member, freeSpacePath)
		if member.Ref.Type == moDatastore && free > most && readDatastoreOutage(&record{entity: member}) == nil && op.reaches(*place, member) {
			place.Datastore, most = &member.Ref, free
		}
	}
	if place.Datastore == nil {
		return fmt.Errorf("the datastore cluster %q has no datastore that is in service, and that the VM's host mounts", op.tree.nodes[pod.Value].name)
	}
	return nil
}

// reaches reports whether the host of a place or, where vCenter chooses that, any of its cluster mounts a datastore.
func (op *operation) reaches(place types.VirtualMachineRelocateSpec, datastore entity) bool {
	return slices.ContainsFunc(mountingHosts(datastore), func(host moRef) bool {
		switch {
		case place.Host != nil:
			return host == *place.Host
		case place.Pool != nil:
			return op.tree.compute(host.Value) == op.tree.compute(place.Pool.Value)
		}
		return host.Value == op.Live.Values.Ref("host").ID
	})
}

// askStorageDRS takes only the datastore from the first recommendation, so that the VM is made or moved by the usual call.
func (op *operation) askStorageDRS(ctx context.Context, pod moRef, request types.StoragePlacementSpec) (*moRef, error) {
	request.PodSelectionSpec.StoragePod = &pod
	if request.ConfigSpec != nil {
		placed := types.VmPodConfigForPlacement{StoragePod: pod}
		for _, change := range request.ConfigSpec.DeviceChange {
			if disk, ok := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); ok && diskFile(disk).FileName == "" {
				placed.Disk = append(placed.Disk, types.PodDiskLocator{DiskId: disk.Key, DiskBackingInfo: disk.Backing})
			}
		}
		request.PodSelectionSpec.InitialVmConfig = []types.VmPodConfigForPlacement{placed}
	}
	answer, err := send(ctx, op, methods.RecommendDatastores, &types.RecommendDatastores{This: orZero(op.Content.StorageResourceManager), StorageSpec: request})
	if err != nil {
		return nil, err
	}
	for _, recommendation := range answer.Returnval.Recommendations {
		for _, action := range recommendation.Action {
			if placement, ok := action.(*types.StoragePlacementAction); ok {
				return &placement.Destination, nil
			}
		}
	}
	what := fmt.Sprintf("Storage DRS finds no room in %q", op.tree.nodes[pod.Value].name)
	for _, byVM := range orZero(answer.Returnval.DrsFault).FaultsByVm {
		for _, fault := range byVM.GetClusterDrsFaultsFaultsByVm().Fault {
			return nil, api.Refusal(what, fault)
		}
	}
	return nil, fmt.Errorf("%s: add space to it, or state a datastore", what)
}
