package vsphere

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
)

// A disk is a chain of files. After a snapshot of base, and a linked clone of that snapshot:
//
//	base:   [ds] base/base-000001.vmdk  on  [ds] base/base.vmdk
//	clone:  [ds] clone/clone.vmdk       on  [ds] base/base.vmdk
//
// Erasing base's disk breaks the clone. Erasing the clone's takes only the file in its own directory.

// chainOf lists a disk's file, and then those beneath it.
func chainOf(backing types.BaseVirtualDeviceBackingInfo) []types.VirtualDeviceFileBackingInfo {
	file, ok := backing.(types.BaseVirtualDeviceFileBackingInfo)
	if !ok {
		return nil
	}
	var parent types.BaseVirtualDeviceBackingInfo
	switch b := backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		parent = parentBacking(b.Parent)
	case *types.VirtualDiskSeSparseBackingInfo:
		parent = parentBacking(b.Parent)
	case *types.VirtualDiskSparseVer2BackingInfo:
		parent = parentBacking(b.Parent)
	case *types.VirtualDiskRawDiskMappingVer1BackingInfo:
		parent = parentBacking(b.Parent)
	}
	return append([]types.VirtualDeviceFileBackingInfo{*file.GetVirtualDeviceFileBackingInfo()}, chainOf(parent)...)
}

// parentBacking keeps a nil pointer from becoming an interface that is not nil.
func parentBacking[T any](parent *T) types.BaseVirtualDeviceBackingInfo {
	if parent == nil {
		return nil
	}
	backing, _ := any(parent).(types.BaseVirtualDeviceBackingInfo)
	return backing
}

func directoryOf(file string) string { return file[:strings.LastIndexAny(file, "/]")+1] }

// diskUsers has, for each file in the chain of any disk, the IDs of the VMs with that disk.
type diskUsers map[string][]string

// diskUsersOn reads the devices of all the VMs on a datastore.
func (c *conn) diskUsersOn(ctx context.Context, datastore moRef) (diskUsers, error) {
	users := diskUsers{}
	filter := api.FilterVia(datastore, "vm", types.PropertySpec{Type: moVM, PathSet: []string{devicesPath}})
	return users, c.Retrieve(ctx, filter, func(page []entity) error {
		for _, vm := range page {
			for _, disk := range devicesOf[*types.VirtualDisk](newDeviceSet(vm)) {
				for _, file := range chainOf(disk.Backing) {
					users[file.FileName] = append(users[file.FileName], vm.Ref.Value)
				}
			}
		}
		return nil
	})
}

// otherUsers lists the other VMs that need a file which would be erased with the disk.
func (c *conn) otherUsers(ctx context.Context, known *memo[diskUsers], vm entity, disk *types.VirtualDisk) ([]string, error) {
	ownDirectories := []string{directoryOf(diskFile(disk).FileName), directoryOf(api.Prop[string](vm, homePath))}
	var others []string
	for _, file := range chainOf(disk.Backing) {
		if file.Datastore == nil || !slices.Contains(ownDirectories, directoryOf(file.FileName)) {
			continue
		}
		users, err := known.get(file.Datastore.Value, func() (diskUsers, error) { return c.diskUsersOn(ctx, *file.Datastore) })
		if err != nil {
			return nil, err
		}
		others = append(others, users[file.FileName]...)
	}
	return slices.DeleteFunc(others, func(id string) bool { return id == vm.Ref.Value }), nil
}

// mustSurvive reports whether a disk is to be detached, and not erased.
func (op *operation) mustSurvive(ctx context.Context, disk *types.VirtualDisk) (bool, error) {
	if diskManager(disk) != "" || slices.Contains(keptSlots(op.native()), newDeviceSet(op.native()).slotOf(disk)) {
		op.keptFiles.Store(diskFile(disk).FileName, true)
		return true, nil
	}
	others, err := op.otherUsers(ctx, &op.diskUsers, op.native(), disk)
	if err != nil {
		return false, err
	}
	// The answer is shared by the whole run, which may have deleted those VMs since.
	refs := make([]moRef, len(others))
	for i, id := range others {
		refs[i] = moRef{Type: moVM, Value: id}
	}
	remaining, err := op.Fetch(ctx, refs, moVM, "name")
	_, kept := op.keptFiles.Load(diskFile(disk).FileName) // last, so that a keeper shows in one way or the other
	return kept || len(remaining) > 0, err
}

func (op *operation) attachesFile() bool {
	for _, change := range slices.Concat(op.Parts["disks"], additions(op.Values, "disks")) {
		if before, after := records(change.Before, change.After); before == nil && after.Text("file") != "" {
			return true
		}
	}
	return false
}
