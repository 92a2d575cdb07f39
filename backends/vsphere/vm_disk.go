package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/spec"
)

// The ways to provision a disk.
const (
	thin        = "thin"
	thick       = "thick"
	eagerZeroed = "eagerZeroed"
)

func disksField() field {
	return from(spec.Field{
		Name: "disks", Type: spec.Parts, Key: []string{"slot"}, Effect: diskEffect,
		Doc: "Its disks. Removing one erases it, unless another VM uses it too.",
		Fields: []spec.Field{
			{Name: "slot", Flags: spec.Required, Normalize: normalizer(normalizeSlot), Doc: "Where it is attached, such as scsi0:0, sata0:1 or nvme0:0. A missing controller is added."},
			{Name: "size", Type: spec.Size, Doc: "Its capacity, which can only grow. A new disk needs it."},
			reference("datastore", kindDatastore, 0, "Where it is stored. A new disk goes beside the VM's configuration."),
			{Name: "provisioning", Enum: []string{thin, thick, eagerZeroed}, Flags: spec.Immutable, Doc: "When its space is taken. A new disk is thin."},
			{Name: "file", Flags: spec.ReadOnly, Doc: "The path of its descriptor."},
		},
	}, readDisks, devicesPath)
}

func readDisks(r *record) any {
	var parts []any
	set := r.deviceSet()
	for _, disk := range devicesOf[*types.VirtualDisk](set) {
		at, file := set.slotOf(disk), diskFile(disk)
		if at == "" {
			continue
		}
		part := spec.Values{"slot": at, "size": diskSize(disk), "file": file.FileName}
		if file.Datastore != nil {
			part["datastore"] = r.tree.value(*file.Datastore)
		}
		if flat, ok := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo); ok {
			part["provisioning"] = provisioningOf(flat)
		}
		parts = append(parts, part)
	}
	return parts
}

// provisioningOf looks below the deltas that snapshots add.
func provisioningOf(backing *types.VirtualDiskFlatVer2BackingInfo) string {
	for backing.Parent != nil {
		backing = backing.Parent
	}
	switch {
	case orZero(backing.ThinProvisioned):
		return thin
	case orZero(backing.EagerlyScrub):
		return eagerZeroed
	}
	return thick
}

func diskSize(disk *types.VirtualDisk) spec.Bytes {
	return cmp.Or(spec.Bytes(disk.CapacityInBytes), spec.Bytes(disk.CapacityInKB)*spec.KiB)
}

func diskFile(disk *types.VirtualDisk) types.VirtualDeviceFileBackingInfo {
	if backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return *backing.GetVirtualDeviceFileBackingInfo()
	}
	return types.VirtualDeviceFileBackingInfo{}
}

func checkNewDisk(disk spec.Values) error {
	at := disk.Text("slot")
	switch size := disk.Size("size"); {
	case size == 0:
		return fmt.Errorf("the new disk %s needs a size", at)
	case size%spec.KiB != 0:
		return fmt.Errorf("the size of disk %s is not a multiple of 1KiB", at)
	case strings.HasPrefix(at, busSCSI) && strings.HasSuffix(at, ":"+formatID(scsiOwnUnit)):
		return fmt.Errorf("%s is the controller's own slot: choose another", at)
	}
	return nil
}

func diskEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := records(edit.Before, edit.After)
	switch {
	case after == nil && onIDE(before.Text("slot")) && edit.Live.Text("powerState") != stopped && edit.Want.Text("powerState") != stopped:
		return "", errors.New("an IDE disk can be removed only from a stopped VM: state powerState: stopped")
	case after == nil:
		return spec.DataLoss, nil
	case after.Size("size") < before.Size("size"):
		return "", fmt.Errorf("a disk cannot shrink, and %s has %s", before.Text("slot"), before.Size("size"))
	case after.Size("size") == before.Size("size") && before != nil:
		return spec.Live, nil
	}
	if err := checkNewDisk(after); err != nil {
		return "", err
	}
	if onIDE(after.Text("slot")) || edit.Live.Text("powerState") == suspended {
		return needsStop(edit)
	}
	return spec.Live, nil
}

func flatBacking(provisioning string) *types.VirtualDiskFlatVer2BackingInfo {
	return &types.VirtualDiskFlatVer2BackingInfo{
		DiskMode:        string(types.VirtualDiskModePersistent),
		ThinProvisioned: new(cmp.Or(provisioning, thin) == thin), EagerlyScrub: new(provisioning == eagerZeroed),
	}
}

// changeDisk leaves a change of datastore to the relocation.
func (op *operation) changeDisk(ctx context.Context, set *deviceSet, before, after spec.Values) error {
	disk := deviceAt[*types.VirtualDisk](set, cmp.Or(after.Text("slot"), before.Text("slot")))
	size := after.Size("size")
	switch {
	case disk == nil && after == nil:
	case disk == nil:
		return op.addDisk(set, after)
	case after == nil:
		shared, err := op.usedByOthers(ctx, disk)
		if err != nil {
			return err
		}
		if shared {
			set.remove(disk, "")
		} else {
			set.remove(disk, types.VirtualDeviceConfigSpecFileOperationDestroy)
		}
	case size > diskSize(disk):
		disk.CapacityInBytes, disk.CapacityInKB = int64(size), int64(size/spec.KiB)
		set.edit(disk)
	}
	return nil
}

func (op *operation) addDisk(set *deviceSet, part spec.Values) error {
	backing := flatBacking(part.Text("provisioning"))
	if datastore := cmp.Or(part.Ref("datastore"), op.after().Ref("datastore")); datastore.ID != "" {
		backing.FileName, backing.Datastore = op.datastorePath(datastore), new(op.moRef(datastore))
	}
	disk := &types.VirtualDisk{CapacityInBytes: int64(part.Size("size")), CapacityInKB: int64(part.Size("size") / spec.KiB)}
	disk.Backing = backing
	if err := set.seat(&disk.VirtualDevice, part.Text("slot"), op.after().Text("guestId")); err != nil {
		return err
	}
	set.add(disk, types.VirtualDeviceConfigSpecFileOperationCreate)
	return nil
}

// chainOf lists a disk's file and those beneath it, of which a snapshot or a linked clone has made it a delta.
func chainOf(backing types.BaseVirtualDeviceBackingInfo) []string {
	var beneath []string
	switch b := backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		if b.Parent != nil {
			beneath = chainOf(b.Parent)
		}
	case *types.VirtualDiskSeSparseBackingInfo:
		if b.Parent != nil {
			beneath = chainOf(b.Parent)
		}
	case *types.VirtualDiskRawDiskMappingVer1BackingInfo:
		if b.Parent != nil {
			beneath = chainOf(b.Parent)
		}
	}
	if file, ok := backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return append(beneath, file.GetVirtualDeviceFileBackingInfo().FileName)
	}
	return nil
}

// usedByOthers reports whether another VM has the disk's file attached, or beneath one that it has.
func (op *operation) usedByOthers(ctx context.Context, disk *types.VirtualDisk) (bool, error) {
	file := diskFile(disk)
	if file.Datastore == nil {
		return false, nil
	}
	users, err := op.diskUsers.get(file.Datastore.Value, func() (map[string][]string, error) {
		byFile := map[string][]string{}
		filter := filterVia(*file.Datastore, "vm", types.PropertySpec{Type: moVM, PathSet: []string{devicesPath}})
		return byFile, op.retrieve(ctx, filter, func(page []entity) error {
			for _, vm := range page {
				for _, other := range devicesOf[*types.VirtualDisk](newDeviceSet(vm)) {
					for _, name := range chainOf(other.Backing) {
						byFile[name] = append(byFile[name], vm.ref.Value)
					}
				}
			}
			return nil
		})
	})
	return slices.ContainsFunc(users[file.FileName], func(vm string) bool { return vm != op.self.Value }), err
}
