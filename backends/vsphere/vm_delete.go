package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// vmContents lists what a delete erases, and what stands in its way. A disk that must survive is detached first,
// but that does not take it out of a snapshot, which Destroy_Task erases too.
func vmContents(ctx context.Context, c *reading, r *record, object *backends.Object) error {
	devices, snapshots := r.deviceSet(), api.Prop[types.VirtualMachineSnapshotInfo](r.entity, snapshotPath).RootSnapshotList
	for _, disk := range devicesOf[*types.VirtualDisk](devices) {
		inSnapshot := len(snapshots) > 0 && len(chainOf(disk.Backing)) > 1
		if manager := diskManager(disk); manager != "" {
			if inSnapshot {
				object.Undeletable = fmt.Sprintf("its snapshots hold disk %s, which is managed by %s: remove them first", devices.slotOf(disk), manager)
			}
			continue
		}
		if slices.Contains(keptSlots(r.entity), devices.slotOf(disk)) {
			if inSnapshot {
				object.Undeletable = fmt.Sprintf("its snapshots hold disk %s, which is to be kept: remove them first", devices.slotOf(disk))
			}
			continue
		}
		object.Losses = append(object.Losses, fmt.Sprintf("disk %s, %s, %s", devices.slotOf(disk), diskSize(disk), diskFile(disk).FileName))
		if !inSnapshot || !r.forDelete {
			continue
		}
		others, err := c.otherUsers(ctx, &c.disksRead, r.entity, disk)
		if err != nil {
			return err
		}
		for _, id := range others {
			if user := (spec.Ref{Kind: kindVM, ID: id}); !slices.Contains(object.Contents, user) {
				object.Contents = append(object.Contents, user)
			}
		}
	}
	object.Losses, object.Undeletable = appendSnapshots(object.Losses, snapshots), cmp.Or(object.Undeletable, whyNotDeletable(object.Values))
	return nil
}

func appendSnapshots(losses []string, snapshots []types.VirtualMachineSnapshotTree) []string {
	for _, snapshot := range snapshots {
		losses = appendSnapshots(append(losses, fmt.Sprintf("snapshot %q", unescapeName(snapshot.Name))), snapshot.ChildSnapshotList)
	}
	return losses
}

// removeVM first detaches the disks that are kept, that are another system's or that other VMs use, as Destroy_Task erases all that are attached.
func removeVM(ctx context.Context, op *operation) error {
	var detach types.VirtualMachineConfigSpec
	for _, disk := range devicesOf[*types.VirtualDisk](newDeviceSet(op.native())) {
		spared, err := op.mustSurvive(ctx, disk)
		if err != nil {
			return err
		}
		if spared {
			detach.DeviceChange = append(detach.DeviceChange, removal(disk))
		}
	}
	if op.Live.Values.Text("powerState") == stopped {
		return op.destroyStopped(ctx, detach)
	}
	if err := op.powerOff(ctx); err != nil {
		return err
	}
	if err := op.destroyStopped(ctx, detach); err != nil {
		return fmt.Errorf("it was powered off, but not deleted: %w", err)
	}
	return nil
}

func (op *operation) destroyStopped(ctx context.Context, detach types.VirtualMachineConfigSpec) error {
	if !isEmpty(detach) {
		err := op.asMachine(ctx, false, func() error {
			return run(ctx, op, methods.ReconfigVM_Task, &types.ReconfigVM_Task{This: op.self, Spec: detach})
		})
		if err != nil {
			return err
		}
	}
	return op.destroy(ctx, op.self)
}
