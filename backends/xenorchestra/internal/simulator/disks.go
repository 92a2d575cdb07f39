package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

const (
	vhdBlock   = 2 * mib
	vhdMaxSize = 2040 * gib
	cdPosition = "3"
	maxDrives  = 255
)

var diskMethods = map[string]method{
	"disk.create": {
		run: (*world).createDisk, resolve: lookups{"vm": {typeVM}, "sr": {typeSR}}, detail: "name", invent: inventID,
		params: fields{
			"name": text, "size": quantity, "sr": text,
			"vm": opt(text), "bootable": opt(flag), "mode": opt(text), "position": opt(text),
		},
	},
	"vdi.set": {
		run: onLive((*world).setVDI), resolve: byID(anyVDI...),
		params: fields{"id": text, "name_label": opt(text), "name_description": opt(emptyOK), "size": opt(quantity), "cbt": opt(flag)},
	},
	"vdi.migrate": {
		run: (*world).migrateVDI, resolve: lookups{"id": anyVDI, "sr_id": {typeSR}}, invent: echoID,
		params: fields{"id": text, "sr_id": text, "resourceSet": opt(text)},
	},
	"vdi.delete": {run: onLive((*world).deleteVDI), params: idOnly, resolve: byID(anyVDI...)},
	"vbd.delete": {run: onLive((*world).deleteVBD), params: idOnly, resolve: byID(typeVBD)},
	"vbd.connect": {
		params: idOnly, resolve: byID(typeVBD),
		run: onLive(func(w *world, drive *vbd, _ request) error { return w.hotPlug(drive.VM, drive.plug) }),
	},
	"vbd.disconnect": {
		params: idOnly, resolve: byID(typeVBD),
		run: onLive(func(w *world, drive *vbd, _ request) error { return w.pull(drive) }),
	},
}

// onLive adapts a handler that changes the live object named by the id parameter.
func onLive[T object](run func(*world, T, request) error) func(*world, request) (any, error) {
	return done(func(w *world, r request) error { return run(w, edit[T](w, r.text("id")), r) })
}

// vhdSize rounds up as the storage driver does.
func vhdSize(size int64) (int64, error) {
	if size <= 0 || size > vhdMaxSize {
		return 0, xapiError("SR_BACKEND_FAILURE_79", "", "VDI Invalid size", "")
	}
	return (size + vhdBlock - 1) / vhdBlock * vhdBlock, nil
}

func (w *world) addVDI(srID string, label labels, size int64) *vdi {
	storage := edit[*sr](w, srID)
	label.Tags = copyOf(label.Tags)
	disk := &vdi{
		header: newHeader(typeVDI, storage.Pool), labels: label,
		Size: size, SR: srID, VBDs: []string{}, VDIType: "user", Other: map[string]string{},
	}
	storage.VDIs = append(storage.VDIs, disk.ID)
	storage.Usage += size
	w.add(disk)
	return disk
}

func (w *world) createVDI(srID string, label labels, wanted int64) (*vdi, error) {
	size, err := vhdSize(wanted)
	if err = cmp.Or(err, find[*sr](w.live, srID).checkRoom(size)); err != nil {
		return nil, err
	}
	return w.addVDI(srID, label, size), nil
}

func (w *world) destroyVDI(disk *vdi) {
	for _, drive := range each[*vbd](w, disk.VBDs) {
		w.destroyVBD(drive)
	}
	storage := edit[*sr](w, disk.SR)
	storage.VDIs = without(storage.VDIs, disk.ID)
	storage.Usage -= disk.Size
	w.remove(disk)
}

// addVBD gives a VM a drive like model, unplugged.
func (w *world) addVBD(machine *vm, model vbd) *vbd {
	drive := &model
	drive.header, drive.VM = newHeader(typeVBD, machine.Pool), machine.ID
	drive.plug(false)
	machine.VBDs = append(machine.VBDs, drive.ID)
	if drive.VDI != "" {
		disk := edit[*vdi](w, drive.VDI)
		disk.VBDs = append(disk.VBDs, drive.ID)
	}
	w.touch(machine)
	w.add(drive)
	return drive
}

func (w *world) destroyVBD(drive *vbd) {
	machine := edit[*vm](w, drive.VM)
	machine.VBDs = without(machine.VBDs, drive.ID)
	if drive.VDI != "" {
		disk := edit[*vdi](w, drive.VDI)
		disk.VBDs = without(disk.VBDs, drive.ID)
	}
	w.remove(drive)
}

func (drive *vbd) plug(attached bool) {
	drive.Attached, drive.Device = attached, nil
	if index, err := strconv.Atoi(drive.Position); attached && err == nil {
		const letters = 26
		name := string(rune('a' + index%letters))
		if index >= letters {
			name = string(rune('a'+index/letters-1)) + name
		}
		drive.Device = new("xvd" + name)
	}
}

// choosePosition checks a wanted device number, or picks the lowest that is neither taken nor avoided.
func choosePosition(wanted string, taken []string, count int, avoid string) (string, error) {
	if slices.Contains(taken, wanted) {
		return "", xapiError("DEVICE_ALREADY_EXISTS", wanted)
	}
	if _, err := strconv.ParseUint(wanted, 10, 8); err == nil {
		return wanted, nil // the count bounds only the numbers that the pool offers
	}
	for i := range count {
		if position := strconv.Itoa(i); wanted == "" && position != avoid && !slices.Contains(taken, position) {
			return position, nil
		}
	}
	return "", xapiError("INVALID_DEVICE", wanted)
}

func (w *world) positionsOf(machine *vm) (taken []string) {
	for _, drive := range each[*vbd](w, machine.VBDs) {
		taken = append(taken, drive.Position)
	}
	return taken
}

// attach puts a new disk in a VM, and destroys the disk if it cannot.
func (w *world) attach(machine *vm, disk *vdi, model vbd) error {
	position, err := choosePosition(model.Position, w.positionsOf(machine), maxDrives, cdPosition)
	if machine.PowerState == running && w.isProtected(machine) && !find[*sr](w.live, disk.SR).Shared {
		err = xapiError("HA_CONSTRAINT_VIOLATION_SR_NOT_SHARED", disk.SR)
	}
	if err = cmp.Or(samePool(machine, disk), err); err != nil {
		w.destroyVDI(disk)
		return err
	}
	model.Position, model.VDI = position, disk.ID
	if drive := w.addVBD(machine, model); w.seesStorage(machine.host, disk) {
		_ = w.hotPlug(machine.ID, drive.plug) // xo-server only logs a disk that would not plug
	}
	return nil
}

func (w *world) driveAt(machine *vm, position string) *vbd {
	for _, drive := range each[*vbd](w, machine.VBDs) {
		if drive.Position == position {
			return drive
		}
	}
	return nil
}

func (w *world) disksOf(machine *vm) (disks []*vdi) {
	for _, drive := range each[*vbd](w, machine.VBDs) {
		if !drive.IsCD && drive.VDI != "" {
			disks = append(disks, find[*vdi](w.live, drive.VDI))
		}
	}
	return disks
}

func (w *world) inUse(disk *vdi) bool {
	return slices.ContainsFunc(each[*vbd](w, disk.VBDs), func(drive *vbd) bool { return drive.Attached })
}

// chargeDisk changes the disk usage of the set that the disk's VM is in.
func (w *world) chargeDisk(disk *vdi, bytes int64) {
	if len(disk.VBDs) > 0 {
		w.charge(find[*vm](w.live, find[*vbd](w.live, disk.VBDs[0]).VM), usage{"disk": bytes})
	}
}

func (w *world) createDisk(r request) (any, error) {
	machine := find[*vm](w.live, r.text("vm"))
	if machine != nil && w.stored[machine.ResourceSet] != nil {
		if err := w.checkSet(machine.ResourceSet, r.user, r.text("sr")); err != nil {
			return nil, err
		}
	}
	mode := valueOr(r.args, "mode", "RW")
	if mode != "RW" && mode != "RO" {
		return nil, xapiError("FIELD_TYPE_ERROR", "mode")
	}
	size, err := parseQuantity(r.args["size"])
	if err != nil {
		return nil, err
	}
	disk, err := w.createVDI(r.text("sr"), named(r.text("name")), size)
	if err != nil {
		return nil, err
	}
	w.barrier() // the VDI is cached on return; its VBD is not
	if machine != nil {
		err = w.attach(machine, disk, vbd{Position: r.text("position"), Bootable: r.flag("bootable"), ReadOnly: mode == "RO"})
		w.chargeDisk(disk, size)
	}
	return disk.ID, err
}

func (w *world) resize(disk *vdi, wanted int64) error {
	if w.inUse(disk) {
		return vdiInUse(disk, "resize")
	}
	size, err := vhdSize(wanted)
	if err = cmp.Or(err, find[*sr](w.live, disk.SR).checkRoom(size-disk.Size)); err != nil {
		return err
	}
	if size < disk.Size {
		return xapiError("SR_BACKEND_FAILURE_79", "", "VDI Invalid size: shrinking not allowed", "")
	}
	edit[*sr](w, disk.SR).Usage += size - disk.Size
	w.chargeDisk(disk, size-disk.Size)
	edit[*vdi](w, disk.ID).Size = size
	return nil
}

func (w *world) setVDI(disk *vdi, r request) error {
	if r.has("size") {
		size, err := parseQuantity(r.args["size"])
		if err != nil {
			return err
		}
		if current := cached[*vdi](w, disk.ID).Size; size < current {
			return invalidParams(fmt.Sprintf("cannot set new size (%d) below the current size (%d)", size, current))
		}
		if err := w.resize(disk, size); err != nil {
			return err
		}
	}
	return setFields(disk, r.args, "name_label", "name_description")
}

// moveVDI gives the disk a new ID, unless it is on that SR already.
func (w *world) moveVDI(disk *vdi, srID string) (*vdi, error) {
	if err := samePool(disk, w.live[srID]); err != nil || disk.SR == srID {
		return disk, err
	}
	moved := w.copyVDI(disk, srID)
	moved.VBDs, disk.VBDs = disk.VBDs, nil
	for _, id := range moved.VBDs {
		edit[*vbd](w, id).VDI = moved.ID
		w.touch(w.live[find[*vbd](w.live, id).VM])
	}
	w.destroyVDI(disk)
	return moved, nil
}

func (w *world) migrateVDI(r request) (any, error) {
	moved, err := w.moveVDI(find[*vdi](w.live, r.text("id")), r.text("sr_id"))
	w.barrier()
	return moved.UUID, err
}

func (w *world) deleteVDI(disk *vdi, _ request) error {
	if w.inUse(disk) {
		return vdiInUse(disk, "destroy")
	}
	if disk.jammed {
		return xapiError("SR_BACKEND_FAILURE_80", "", "Failed to mark VDI hidden", "")
	}
	w.chargeDisk(disk, -disk.Size)
	w.destroyVDI(disk)
	return nil
}

// pull unplugs a disk by force, which the pool does only to a VM that runs.
func (w *world) pull(drive *vbd) error {
	if drive.Attached {
		if err := find[*vm](w.live, drive.VM).checkState(running); err != nil {
			return err
		}
		w.forcedUnplugs++
	}
	return unplug(drive, drive.Attached)
}

func (w *world) deleteVBD(drive *vbd, _ request) error {
	if drive.Attached && w.pull(drive) != nil {
		return xapiError("OPERATION_NOT_ALLOWED", "VBD '"+drive.ID+"' still attached to '"+drive.VM+"'")
	}
	if drive.VDI != "" {
		w.charge(find[*vm](w.live, drive.VM), usage{"disk": -find[*vdi](w.live, drive.VDI).Size})
	}
	w.destroyVBD(drive)
	return nil
}
