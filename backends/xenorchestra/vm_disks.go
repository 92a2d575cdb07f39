package xenorchestra

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	cloudDriveName    = "XO CloudConfigDrive"
	cloudDriveMaxSize = 16 * spec.MiB // it is about 10 MiB; a large disk of that name is somebody's data
	diskBlock         = 2 * spec.MiB  // storage rounds sizes up to this
	noSlot            = -1
	noDefaultStorage  = "the new disk in slot %d needs a storage, as its pool has no default"
)

var disksField = spec.Field{
	Name: "disks", Type: spec.Parts, Key: []string{"slot"}, Effect: diskEffect,
	Doc: "Disks by slot. A slot that the template fills is that disk. Removing a disk erases it, unless another VM has it too.",
	Fields: []spec.Field{
		{Name: "slot", Type: spec.Int, Flags: spec.Required, Normalize: kit.Between(0, 255), Doc: "Its position: 0 is xvda. The CD drive usually has 3."},
		{Name: "size", Type: spec.Size, Equal: sameDiskSize, Doc: "It can only grow, which needs a restart. A new disk needs it."},
		{Name: "storage", Type: spec.Reference, To: []string{kindStorage}, Within: inPool, Facts: []string{"unusable", "room"},
			Doc: "Where it is kept; by default where the template's is, or in the pool's default. invctl does not move a disk that exists."},
		{Name: "name", Doc: "The disk's name."},
		{Name: "attached", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether the guest has it now."},
		{Name: "shared", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether another VM has it too."},
		{Name: spec.ManagedByField, Flags: spec.ReadOnly, Doc: "The system that has attached it, such as Kubernetes. Such a disk is never changed or erased."},
	},
}

func sameDiskSize(live, want any) bool {
	have, _ := live.(spec.Bytes)
	need, _ := want.(spec.Bytes)
	return have >= need && have-need < diskBlock
}

func grows(before, after spec.Values) bool { return after.Size("size") > before.Size("size") }

func diskEffect(edit spec.Edit) (spec.Effect, error) {
	before, _ := edit.Before.(spec.Values)
	after, _ := edit.After.(spec.Values)
	if err := checkDiskName(after); err != nil && before.Text(spec.ManagedByField) == "" {
		return "", err
	}
	switch {
	case before == nil:
		if err := checkNewDisk(after, edit.Live.List("reservedSlots")); err != nil {
			return "", err
		}
		return hotPlugEffect(edit)
	case after == nil:
		return diskRemovalEffect(edit, before)
	case after["storage"] != before["storage"]:
		return "", fmt.Errorf("the disk in slot %d is on other storage: migrate it in Xen Orchestra, or state the storage that it is on", before.Int("slot"))
	case after.Text("name") == "" && before.Text("name") != "":
		return "", fmt.Errorf("the disk in slot %d cannot be without a name: omit name to keep it", before.Int("slot"))
	case grows(before, after):
		return hardwareEffect(edit, powerOf(edit.Live) == running && !before.Bool("attached"))
	case !sameDiskSize(before["size"], after["size"]):
		return "", fmt.Errorf("the disk in slot %d cannot shrink from %s to %s", before.Int("slot"), before.Size("size"), after.Size("size"))
	default:
		return spec.Live, nil
	}
}

// checkDiskName keeps an export that has a Kubernetes volume from putting another disk in its place once it has moved.
// It also keeps a disk from passing for the cloud-init drive, which no plan sees.
func checkDiskName(disk spec.Values) error {
	name, size := disk.Text("name"), disk.Size("size")
	if name == cloudDriveName && size > 0 && size <= cloudDriveMaxSize {
		return fmt.Errorf("%q is the name of the cloud-init drive: name the disk in slot %d otherwise", name, disk.Int("slot"))
	}
	if isVolumeName(disk.Int("slot"), name) {
		return fmt.Errorf("%q is the name of a Kubernetes volume, which Kubernetes attaches itself: remove the disk in slot %d from the document, or name it otherwise", name, disk.Int("slot"))
	}
	return nil
}

func checkNewDisk(disk spec.Values, reservedSlots []any) error {
	switch slot := disk.Int("slot"); {
	case slices.Contains(reservedSlots, any(slot)):
		return fmt.Errorf("slot %d holds the CD drive or the cloud-init drive: choose another", slot)
	case disk.Size("size") <= 0:
		return fmt.Errorf("the new disk in slot %d needs a size", slot)
	default:
		return nil
	}
}

func diskRemovalEffect(edit spec.Edit, disk spec.Values) (spec.Effect, error) {
	if err := refuseForXenOrchestra(edit); err != nil {
		return "", err
	}
	// The server unplugs only by force, which can corrupt a disk that is to stay.
	mayPull := edit.Live.Bool("guestDrivers") && !disk.Bool("shared")
	effect, err := hardwareEffect(edit, mayPull || powerOf(edit.Live) == running && !disk.Bool("attached"))
	switch {
	case err != nil || disk.Bool("shared"):
		return effect, err
	case effect == spec.Restart && powerOf(edit.Want) != halted:
		// One change has one effect, and data-loss would hide the restart.
		return "", fmt.Errorf("the guest has no drivers to give up the disk in slot %d: set powerState to halted", disk.Int("slot"))
	default:
		return spec.DataLoss, nil
	}
}

// diskShows tests the disk in a slot, which must be there.
func diskShows(slot int64, test func(drive) bool) func(backends.Object) bool {
	return func(vm backends.Object) bool {
		d, present := machineOf(vm).disk(slot)
		return present && test(d)
	}
}

func (e *editor) changeDisk(ctx context.Context, before, after spec.Values) error {
	if before == nil {
		return e.addDisk(ctx, after)
	}
	if after == nil {
		if err := e.refresh(ctx); err != nil {
			return err
		}
	}
	d, present := machineOf(e.live).disk(before.Int("slot"))
	switch {
	case !present:
		return fmt.Errorf("the disk in slot %d has gone: plan again", before.Int("slot"))
	case d.managedBy != "":
		return fmt.Errorf("the disk in slot %d is managed by %s: plan again", d.slot, d.managedBy)
	case after == nil:
		return e.removeDisk(ctx, d)
	}
	args := api.Params{"id": d.vdi.ID}
	if grows(before, after) {
		args["size"] = after.Size("size")
	}
	if after.Text("name") != before.Text("name") {
		args["name_label"] = after.Text("name")
	}
	return e.do(ctx, step{"disks", "vdi.set", args, diskShows(d.slot, func(now drive) bool {
		return spec.Bytes(now.vdi.Size) >= after.Size("size") && now.vdi.Name == after.Text("name")
	})})
}

func (e *editor) addDisk(ctx context.Context, disk spec.Values) error {
	m, slot := machineOf(e.live), disk.Int("slot")
	storage, err := e.storageFor(ctx, disk, m.Pool)
	if err != nil {
		return err
	}
	args := api.Params{"vm": m.ID, "position": strconv.FormatInt(slot, 10), "name": diskName(disk, m.Name), "size": disk.Size("size"), "sr": storage}
	if err := e.do(ctx, step{"disks", "disk.create", args, diskShows(slot, func(drive) bool { return true })}); err != nil {
		return err
	}
	return e.awaitPlugged(ctx, fmt.Sprintf("the disk in slot %d", slot), diskShows(slot, func(d drive) bool { return d.vbd.Attached }))
}

// removeDisk erases a disk while the VM still lists it, so that an interruption cannot leave it behind unseen.
func (e *editor) removeDisk(ctx context.Context, d drive) error {
	if d.shared {
		e.detached.Store(d.vdi.ID, true)
		return e.detach(ctx, d)
	}
	if d.vbd.Attached {
		unplugged := diskShows(d.slot, func(now drive) bool { return !now.vbd.Attached })
		if err := e.do(ctx, step{"disks", "vbd.disconnect", api.Params{"id": d.vbd.ID}, unplugged}); err != nil {
			return err
		}
	}
	return e.do(ctx, step{"disks", "vdi.delete", api.Params{"id": d.vdi.ID}, d.isGone})
}

func (e *editor) detach(ctx context.Context, d drive) error {
	return e.do(ctx, step{"disks", "vbd.delete", api.Params{"id": d.vbd.ID}, d.isGone})
}

func (d drive) isGone(vm backends.Object) bool { return !slices.Contains(machineOf(vm).VBDs, d.vbd.ID) }

func diskName(disk spec.Values, vmName string) string {
	return cmp.Or(disk.Text("name"), fmt.Sprintf("%s disk %d", vmName, disk.Int("slot")))
}

func (c *conn) storageFor(ctx context.Context, disk spec.Values, poolID string) (string, error) {
	if id := disk.Ref("storage").ID; id != "" {
		return id, nil
	}
	pool, err := c.require(ctx, fromMirror, kindPool, poolID)
	if err != nil {
		return "", err
	}
	if id := recordOf(*pool).DefaultSR; id != "" {
		return id, nil
	}
	return "", fmt.Errorf(noDefaultStorage, disk.Int("slot"))
}
