package simulator

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	// CloudDriveName is the only mark of a cloud-init drive.
	CloudDriveName = "XO CloudConfigDrive"
	cloudDriveSize = 10 * mib
	sectorSize     = 512
)

// CloudInit is what was written to a VM's cloud-init drive. The API never shows it.
type CloudInit struct{ UserData, NetworkConfig string }

func newCreation(template *vm, userID string) *creation {
	return &creation{Date: time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), Template: template.UUID, User: userID}
}

func (w *world) createVM(r request) (any, error) {
	template := find[*vm](w.live, r.text("template"))
	if err := w.checkCreate(r); err != nil {
		return nil, err
	}
	operation := "copy"
	if valueOr(r.args, "clone", true) {
		operation = "clone"
	}
	if err := template.checkBlocked(operation); err != nil {
		return nil, err
	}
	machine := w.cloneVM(template, r.text("name_label"))
	machine.Creation = newCreation(template, r.user.ID)
	if operation == "clone" {
		for _, disk := range w.disksOf(machine) {
			disk.Parent = uuid.NewString() // the base that it shares with the template
		}
	}
	if machine.Other["base_template_name"] == "" {
		machine.Other["base_template_name"] = template.Name
	}
	if err := w.provision(machine, r); err != nil {
		if _, protected := machine.Blocked["destroy"]; !protected { // the clean-up is an ordinary delete
			w.destroyVM(machine, true)
		}
		return nil, err
	}
	w.barrier()
	used := w.creationUsage(machine)
	drive, err := w.addCloudDrive(machine, r)
	if err != nil {
		w.destroyVM(machine, true)
		return nil, err
	}
	if err := w.grantAccess(machine, used, r); err != nil {
		return nil, err
	}
	if r.flag("bootAfterCreate") {
		w.later(firstBoot, func() { w.bootNewVM(machine, drive, r.flag("destroyCloudConfigVdiAfterBoot")) })
	}
	return machine.ID, nil
}

// checkCreate resolves the storage and networks of a request and, with a resource set, requires them to be in it.
func (w *world) checkCreate(r request) error {
	used := lookups{}
	for _, disk := range r.objects("VDIs") {
		used[args(disk).text("SR")] = []string{typeSR}
	}
	for _, disk := range r.object("existingDisks") {
		if id := args(as[dict](disk)).text("$SR"); id != "" {
			used[id] = []string{typeSR}
		}
	}
	for _, nic := range r.objects("VIFs") {
		used[args(nic).text("network")] = []string{typeNetwork}
	}
	ids := sortedKeys(used)
	for _, id := range ids {
		if err := w.resolve(id, used[id]...); err != nil {
			return err
		}
	}
	if r.has("resourceSet") {
		return w.checkSet(r.text("resourceSet"), r.user, append(ids, r.text("template"))...)
	}
	if !r.isAdmin() {
		return unauthorized()
	}
	return nil
}

func (w *world) provision(machine *vm, r request) error {
	settings, set := maps.Clone(r.args), find[*resourceSet](w.stored, r.text("resourceSet"))
	if set != nil {
		settings["tags"] = decode[any](encode(append(r.texts("tags"), set.Tags...)))
	}
	if err := w.applySettings(machine, *machine, settings); err != nil {
		return err
	}
	if err := w.provisionDisks(machine, r); err != nil {
		return err
	}
	for _, nic := range each[*vif](w, machine.VIFs) {
		w.destroyVIF(nic)
	}
	for _, wanted := range r.objects("VIFs") {
		model := requestedVIF(wanted)
		if len(model.IPv4)+len(model.IPv6) > 0 {
			model.LockingMode = "locked"
		}
		if _, err := w.createVIF(machine, model); err != nil {
			return err
		}
	}
	if set != nil && !r.isAdmin() {
		return set.checkQuota(w.creationUsage(machine))
	}
	return nil
}

// creationUsage is what vm.create charges, which leaves out the number of disks.
func (w *world) creationUsage(machine *vm) usage {
	used := w.usageOf(machine, 1)
	delete(used, "disks")
	return used
}

func (w *world) provisionDisks(machine *vm, r request) error {
	existing := r.object("existingDisks")
	for _, position := range sortedKeys(existing) {
		if drive := w.driveAt(machine, position); drive != nil {
			if err := w.editTemplateDisk(drive, existing.object(position), "$SR"); err != nil {
				return err
			}
		}
	}
	var extra []args
	for _, wanted := range r.objects("VDIs") {
		drive := w.driveAt(machine, args(wanted).text("userdevice"))
		if drive != nil {
			if err := w.editTemplateDisk(drive, wanted, "SR"); err != nil {
				return err
			}
		} else if !args(wanted).flag("destroy") || !args(wanted).has("userdevice") {
			extra = append(extra, wanted)
		}
	}
	for _, wanted := range extra {
		if err := w.addExtraDisk(machine, wanted); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) editTemplateDisk(drive *vbd, wanted args, srKey string) (err error) {
	disk := find[*vdi](w.live, drive.VDI)
	if disk == nil {
		return fmt.Errorf("the drive at position %s has no VDI", drive.Position)
	}
	if wanted.flag("destroy") {
		w.destroyVDI(disk)
		return nil
	}
	if err := setFields(disk, wanted, "name_label", "name_description"); err != nil {
		return err
	}
	if disk, err = w.moveVDI(disk, valueOr(wanted, srKey, disk.SR)); err != nil || !wanted.has("size") {
		return err
	}
	size, err := parseQuantity(wanted["size"])
	if err != nil {
		return err
	}
	if size < disk.Size {
		return fmt.Errorf("the disk at position %s cannot get a smaller VDI size: it has %d, not %d", drive.Position, disk.Size, size)
	}
	return w.resize(disk, size)
}

func (w *world) addExtraDisk(machine *vm, wanted args) error {
	if _, isText := wanted["userdevice"].(string); wanted.has("userdevice") && !isText {
		return xapiError("FIELD_TYPE_ERROR", "userdevice")
	}
	if !wanted.has("name_label") {
		return xapiError("FIELD_TYPE_ERROR", "name_label")
	}
	size, err := parseQuantity(wanted["size"])
	if err != nil {
		return err
	}
	disk, err := w.createVDI(wanted.text("SR"), labels{Name: wanted.text("name_label"), Description: wanted.text("name_description")}, size)
	if err != nil {
		return err
	}
	canBoot := slices.ContainsFunc(each[*vbd](w, machine.VBDs), func(drive *vbd) bool { return drive.Bootable })
	return w.attach(machine, disk, vbd{Position: wanted.text("userdevice"), Bootable: !canBoot})
}

func (w *world) addCloudDrive(machine *vm, r request) (*vdi, error) {
	if !r.has("cloudConfig") {
		return nil, nil
	}
	disks := w.disksOf(machine)
	if len(disks) == 0 {
		return nil, errors.New("a VM without disks cannot have a cloud-init drive")
	}
	size := int64(cloudDriveSize)
	if machine.Viridian {
		size += sectorSize
	}
	drive, err := w.createVDI(disks[0].SR, named(CloudDriveName), size)
	if err != nil {
		return nil, err
	}
	machine.cloudInit = &CloudInit{UserData: r.text("cloudConfig"), NetworkConfig: r.text("networkConfig")}
	return drive, w.attach(machine, drive, vbd{})
}

func (w *world) grantAccess(machine *vm, used usage, r request) error {
	for _, wanted := range r.objects("acls") {
		w.grant(args(wanted).text("subject"), machine.ID, args(wanted).text("action"))
	}
	if !r.has("resourceSet") {
		return nil
	}
	edit[*vm](w, machine.ID).ResourceSet = r.text("resourceSet")
	w.charge(machine, used)
	if r.flag("share") {
		return w.share(machine)
	}
	w.grant(r.user.ID, machine.ID, permissionAdmin)
	return nil
}

// bootNewVM tells nobody of a failure, and then keeps the drive. So does a VM that has stopped when the drive is due.
func (w *world) bootNewVM(machine *vm, drive *vdi, removeDrive bool) {
	if w.live[machine.ID] == nil || w.startVM(machine, request{}) != nil || drive == nil || !removeDrive {
		return
	}
	w.later(driveRemoval, func() {
		if w.live[drive.ID] != nil && w.inUse(drive) {
			w.destroyVDI(drive)
		}
	})
}
