package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// The ways to provision a disk.
const (
	thin        = "thin"
	thick       = "thick"
	eagerZeroed = "eagerZeroed"
)

const persistent = "persistent"

var diskModes = vocabulary[types.VirtualDiskMode]{
	{persistent, types.VirtualDiskModePersistent},
	{"independentPersistent", types.VirtualDiskModeIndependent_persistent},
	{"independentNonpersistent", types.VirtualDiskModeIndependent_nonpersistent},
}

func disksField() field {
	return from(spec.Field{
		Name: "disks", Type: spec.Parts, Key: []string{"slot"}, Effect: diskEffect,
		Doc: "Its disks. Removing one erases it, unless it has keep or another VM uses it too.",
		Fields: []spec.Field{
			{Name: "slot", Flags: spec.Required, Normalize: kit.Typed(normalizeSlot), Doc: "Where it is attached, such as scsi0:0, sata0:1 or nvme0:0. A missing controller is added."},
			{Name: "size", Type: spec.Size, Doc: "Its capacity, which can only grow. A new disk needs it, or a file."},
			withFacts(reference("datastore", kindDatastore, 0, "Where it is stored. A new disk goes beside the VM's configuration."), "outage"),
			{Name: "provisioning", Enum: []string{thin, thick, eagerZeroed}, Equal: func(_, _ any) bool { return true },
				Doc: "When its space is taken. A new disk is thin. It changes by itself, as in a move to vSAN, so a difference is only a warning."},
			{Name: "mode", Enum: diskModes.words(), Doc: "An independent disk is left out of snapshots, and a nonpersistent one forgets its changes whenever the VM stops."},
			{Name: "file", Flags: spec.CreateOnly, Normalize: kit.Typed(normalizeDatastorePath), Doc: "A disk that exists, to attach in place of a new one, as in [datastore] data/db.vmdk."},
			{Name: "keep", Type: spec.Bool, Doc: "Whether it is detached, and not erased, when it is removed or its VM is deleted. With file, it is unless this says otherwise."},
			{Name: "fixedBy", Flags: spec.ReadOnly, Doc: "Why it cannot grow, if it cannot."},
			managedByField(),
		},
	}, readDisks, devicesPath, keepPath)
}

func readDisks(r *record) any {
	var parts []any
	set, kept := r.deviceSet(), keptSlots(r.entity)
	for _, disk := range devicesOf[*types.VirtualDisk](set) {
		at, file := set.slotOf(disk), diskFile(disk)
		if at == "" {
			continue
		}
		part := spec.Values{"slot": at, "size": diskSize(disk), "file": file.FileName, "keep": slices.Contains(kept, at)}
		if file.Datastore != nil {
			part["datastore"] = r.tree.value(*file.Datastore)
		}
		part["provisioning"], part["mode"] = spec.Unknown{}, spec.Unknown{}
		if flat, ok := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo); ok {
			part["provisioning"], part["mode"] = provisioningOf(flat), diskModes.word(types.VirtualDiskMode(flat.DiskMode))
		}
		if reason := whyFixed(disk); reason != "" {
			part["fixedBy"] = reason
		}
		parts = append(parts, withManager(part, diskManager(disk)))
	}
	return parts
}

// diskDefaults names what an export need not say of a VM's disks. A file would attach the original to a copy of the VM.
func diskDefaults(vm spec.Values) []string {
	fields, disks := []string{"disks.file"}, vm.Records("disks")
	if !slices.ContainsFunc(disks, func(disk spec.Values) bool { return disk.Bool("keep") }) {
		fields = append(fields, "disks.keep")
	}
	if !slices.ContainsFunc(disks, func(disk spec.Values) bool { return disk.Text("mode") != "" && disk["mode"] != persistent }) {
		fields = append(fields, "disks.mode")
	}
	if hasUsualControllers(vm) {
		fields = append(fields, "controllers")
	}
	return fields
}

func whyFixed(disk *types.VirtualDisk) string {
	if _, raw := disk.Backing.(*types.VirtualDiskRawDiskMappingVer1BackingInfo); raw {
		return "it maps a raw device: grow that on the array"
	}
	if len(chainOf(disk.Backing)) > 1 {
		return "it rests on a snapshot, its VM's own or that of a linked clone's source: remove the VM's snapshots, or make a full clone"
	}
	return ""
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

func warnOfProvisioning(r *review) {
	for _, declared := range r.Stated.Records("disks") {
		disk := partWith(r.Live.Records("disks"), "slot", declared["slot"])
		is, should := disk.Text("provisioning"), declared.Text("provisioning")
		if is != "" && should != "" && is != should && disk[spec.ManagedByField] == nil {
			r.report("disks", "disk %s is %s, not %s, and stays so: state that, leave provisioning out, or convert the disk in vCenter", disk.Text("slot"), is, should)
		}
	}
}

// warnOfDisksLeftBehind names the disks that are not on the VM's datastore, and whose own is not stated.
// Where no document states disks they are not read, so only the move itself gets the warning.
func warnOfDisksLeftBehind(r *review) {
	if !r.isNew() && r.sets("datastoreCluster") {
		r.report("datastoreCluster", "only its configuration moves, and its disks stay where they are. To move a disk, state one of the cluster's datastores for it once")
	}
	home := r.Stated.Ref("datastore")
	if r.isNew() || home == (spec.Ref{}) {
		return
	}
	const advice = "To move a disk, or to keep it where it is, state its own datastore under disks"
	if !r.Live.Has("disks") && r.sets("datastore") {
		r.report("datastore", "only its configuration moves, and its disks stay where they are. %s", advice)
	}
	for _, disk := range r.Want.Records("disks") {
		is, stated := disk.Ref("datastore"), partWith(r.Stated.Records("disks"), "slot", disk["slot"])
		if is != (spec.Ref{}) && is != home && stated["datastore"] == nil && stated["file"] == nil && disk[spec.ManagedByField] == nil {
			r.report("datastore", "disk %s stays on %s. %s", disk.Text("slot"), r.named(is), advice)
		}
	}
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
	case strings.HasPrefix(at, busSCSI) && strings.HasSuffix(at, ":"+formatID(scsiOwnUnit)):
		return fmt.Errorf("%s is the controller's own slot: choose another", at)
	case size == 0 && disk.Text("file") != "":
	case size == 0:
		return fmt.Errorf("the new disk %s needs a size", at)
	case size < spec.MiB:
		return fmt.Errorf("disk %s needs at least 1MiB", at)
	case size%spec.KiB != 0:
		return fmt.Errorf("the size of disk %s is not a multiple of 1KiB", at)
	}
	return nil
}

func diskEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := records(edit.Before, edit.After)
	changesMode := before != nil && before["mode"] != after["mode"]
	switch {
	case after == nil && edit.Live.Text("powerState") == suspended:
		return needsStop(edit)
	case after == nil && onIDE(before.Text("slot")) && edit.Live.Text("powerState") != stopped && edit.Want.Text("powerState") != stopped:
		return "", errors.New("an IDE disk can be removed only from a stopped VM: state powerState: stopped")
	case after == nil && before.Bool("keep"):
		return spec.Live, nil
	case after == nil:
		return spec.DataLoss, nil
	case after.Size("size") < before.Size("size"):
		return "", fmt.Errorf("a disk cannot shrink, and %s has %s", before.Text("slot"), before.Size("size"))
	case changesMode && before["fixedBy"] != nil:
		return "", fmt.Errorf("disk %s cannot change its mode, since %s", before.Text("slot"), before.Text("fixedBy"))
	case after.Size("size") == before.Size("size") && before != nil && !changesMode:
		return spec.Live, nil
	case before["fixedBy"] != nil:
		return "", fmt.Errorf("disk %s cannot grow, since %s", before.Text("slot"), before.Text("fixedBy"))
	}
	if err := checkNewDisk(after); err != nil {
		return "", err
	}
	if changesMode || onIDE(after.Text("slot")) || edit.Live.Text("powerState") == suspended {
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
	case diskManager(disk) != "":
		return fmt.Errorf("disk %s is managed by %s, so it was not changed", set.slotOf(disk), diskManager(disk))
	case after == nil:
		shared, err := op.mustSurvive(ctx, disk)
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
	if disk != nil && after != nil && after["mode"] != before["mode"] {
		if flat, ok := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo); ok {
			flat.DiskMode = string(diskModes.value(after["mode"]))
			set.edit(disk)
		}
	}
	return nil
}

func (op *operation) addDisk(set *deviceSet, part spec.Values) error {
	backing := flatBacking(part.Text("provisioning"))
	if datastore := cmp.Or(part.Ref("datastore"), op.after().Ref("datastore")); datastore.ID != "" {
		backing.FileName, backing.Datastore = op.datastorePath(datastore), new(op.moRef(datastore))
	}
	disk := &types.VirtualDisk{CapacityInBytes: int64(part.Size("size")), CapacityInKB: int64(part.Size("size") / spec.KiB)}
	disk.Backing, backing.DiskMode = backing, cmp.Or(string(diskModes.value(part["mode"])), backing.DiskMode)
	operation := types.VirtualDeviceConfigSpecFileOperationCreate
	if file := part.Text("file"); file != "" {
		operation, disk.CapacityInBytes, disk.CapacityInKB = "", 0, 0
		*backing = types.VirtualDiskFlatVer2BackingInfo{DiskMode: backing.DiskMode}
		backing.FileName = file
	}
	if err := set.seat(&disk.VirtualDevice, part.Text("slot"), op.after().Text("guestId")); err != nil {
		return err
	}
	set.add(disk, operation)
	return nil
}
