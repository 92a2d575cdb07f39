package vsphere

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	defaultGuest    = "otherGuest64"
	defaultMemoryMB = 1024
)

var errVAppHasNoFolder = errors.New("a VM in a vApp is in no folder: leave folder out")

func cloudInitField() spec.Field {
	text := spec.MayBeSecret | spec.Sensitive
	return spec.Field{Name: "cloudInit", Type: spec.Record, Flags: spec.CreateOnly, Doc: "Data for cloud-init's VMware source, passed through guestinfo.", Fields: []spec.Field{
		{Name: "userData", Flags: text, Doc: "The user data, such as a #cloud-config document."},
		{Name: "metaData", Flags: text, Doc: "The instance's ID, host name and network, in YAML or JSON."},
	}}
}

// createVM puts all that a later run could not add, the marker among it, into the one call that makes the VM.
// Marking it as a template is left to the update that follows, as a template's marker cannot be written.
func createVM(ctx context.Context, op *operation) (string, error) {
	place, err := op.placement(ctx)
	if err != nil {
		return "", err
	}
	if place.Pool.Type == moVApp && op.Values["folder"] != nil {
		return "", errVAppHasNoFolder
	}
	initial, err := op.initialOptions()
	if err != nil {
		return "", err
	}
	switch {
	case op.Values["template"] != nil:
		return cloneVM(ctx, op, op.moRef(op.Values.Ref("template")), place, initial)
	case op.Values["libraryItem"] != nil:
		return deployLibraryItem(ctx, op, place, initial)
	case op.Values["ovf"] != nil:
		return importOVF(ctx, op, place, initial)
	}
	id, err := buildBlankVM(ctx, op, place, initial)
	if err != nil {
		return id, err
	}
	return id, op.setPower(ctx, stopped, op.Values.Text("powerState"))
}

// initialOptions is a new VM's extraConfig.
func (op *operation) initialOptions() (spec.Values, error) {
	values, err := declaredOptions(op.Values)
	if err != nil {
		return nil, err
	}
	values[markerKey] = op.Marker
	for field, key := range map[string]string{"userData": "guestinfo.userdata", "metaData": "guestinfo.metadata"} {
		if text := op.Values.Record("cloudInit").Text(field); text != "" {
			values[key], values[key+".encoding"] = base64.StdEncoding.EncodeToString([]byte(text)), "base64"
		}
	}
	return values, nil
}

// declaredParts presents the parts of a new VM as changes to the devices it starts from.
func (op *operation) declaredParts(fields ...string) map[string][]backends.PartChange {
	parts := map[string][]backends.PartChange{}
	for _, name := range fields {
		parts[name] = additions(op.Values, name)
	}
	return parts
}

func buildBlankVM(ctx context.Context, op *operation, place types.VirtualMachineRelocateSpec, initial spec.Values) (string, error) {
	var config types.VirtualMachineConfigSpec
	op.fill(&config)
	maps.DeleteFunc(initial, func(key string, _ any) bool { return initial.Text(key) == "" })
	config.Name, config.ExtraConfig = op.name(), options(initial)
	config.GuestId, config.NumCPUs, config.MemoryMB = cmp.Or(config.GuestId, defaultGuest), max(config.NumCPUs, 1), cmp.Or(config.MemoryMB, defaultMemoryMB)
	config.Version = op.hardwareVersion()
	if err := op.changeHardware(ctx, &config, blankDeviceSet(), op.declaredParts("controllers", "disks", "nics", "cdroms")); err != nil {
		return "", err
	}
	config.Files = &types.VirtualMachineFileInfo{}
	sizing := config
	sizing.ExtraConfig = nil
	if err := op.chooseDatastore(ctx, &place, &types.StoragePlacementSpec{
		Type: string(types.StoragePlacementSpecPlacementTypeCreate), ConfigSpec: &sizing, ResourcePool: place.Pool, Host: place.Host, Folder: op.folderUnlessInVApp(place),
	}); err != nil {
		return "", err
	}
	config.Files.VmPathName = op.datastorePath(spec.Ref{ID: place.Datastore.Value})
	if place.Pool.Type == moVApp {
		return op.createdID(await(ctx, op, methods.CreateChildVM_Task, &types.CreateChildVM_Task{This: *place.Pool, Config: config, Host: place.Host}))
	}
	return op.createdID(await(ctx, op, methods.CreateVM_Task, &types.CreateVM_Task{
		This: op.folder("folder", folderOfVMs), Config: config, Pool: *place.Pool, Host: place.Host,
	}))
}

// factsOfParts are true of a template's device, and not of its copy.
var factsOfParts = []string{"file", "keep", "fixedBy", "assignedMAC", "plugged", spec.ManagedByField}

// inheritedDevices are those that a clone gets from its template. Its disks are copies, which are nobody else's.
func inheritedDevices(want spec.Values, read func(spec.Ref) spec.Values) spec.Values {
	if want["template"] == nil {
		return nil
	}
	template, inherited := read(want.Ref("template")), spec.Values{}
	for _, field := range []string{"disks", "nics", "cdroms"} {
		for _, original := range template.Records(field) {
			part := maps.Clone(original)
			maps.DeleteFunc(part, func(name string, value any) bool {
				return slices.Contains(factsOfParts, name) || value == nil || value == spec.Unknown{} || value == persistent
			})
			if field == "disks" && want["datastore"] != nil {
				part["datastore"] = want["datastore"]
			} else if want["datastoreCluster"] != nil {
				delete(part, "datastore")
			}
			inherited[field] = append(inherited.List(field), part)
		}
	}
	return inherited
}

// cloneVM leaves the clone stopped: the update that follows sets its hardware, and only then starts it.
// Its NICs go into the clone call, since the customization must match them, and so does what may not read back.
// A disk that it must not have is left to that update, where erasing it can only mean the clone's own copy.
func cloneVM(ctx context.Context, op *operation, template moRef, place types.VirtualMachineRelocateSpec, initial spec.Values) (string, error) {
	source, err := op.cloneSource(ctx, template)
	if err != nil {
		return "", err
	}
	if op.Marker == "" && vmMarker(source) == "" {
		delete(initial, markerKey)
	}
	if len(keptSlots(source)) > 0 { // the copies are not to be kept for that
		initial[keepKey] = ""
	}
	devices := newDeviceSet(source)
	clone := types.VirtualMachineCloneSpec{Location: place, Config: &types.VirtualMachineConfigSpec{
		ExtraConfig: options(initial), NestedHVEnabled: optional[bool](op.Values, "nestedVirtualization"),
	}}
	if _, managed := api.Lookup[types.ManagedByInfo](source, managerPath); managed {
		clone.Config.ManagedBy = &types.ManagedByInfo{} // the clone is not that extension's
	}
	if source.Ref != template {
		clone.Snapshot, clone.Location.DiskMoveType = &source.Ref, string(types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking)
	}
	if clone.Config.VAppConfig, err = op.vAppChanges(source); err != nil {
		return "", err
	}
	folder := op.folder("folder", folderOfVMs)
	if err := op.chooseDatastore(ctx, &clone.Location, &types.StoragePlacementSpec{
		Type: string(types.StoragePlacementSpecPlacementTypeClone), Vm: &template, Folder: &folder, CloneName: op.name(),
		CloneSpec: &types.VirtualMachineCloneSpec{Location: clone.Location, Snapshot: clone.Snapshot},
	}); err != nil {
		return "", err
	}
	if clone.Location.Disk, err = op.cloneLocators(devices, clone.Location); err != nil {
		return "", err
	}
	for _, nic := range devicesOf[types.BaseVirtualEthernetCard](devices) {
		if card := nic.GetVirtualEthernetCard(); card.AddressType != manualMAC {
			card.MacAddress, card.AddressType = "", generatedMAC // an edit must not carry the template's address over
		}
	}
	parts := op.declaredParts("nics")
	parts["nics"] = append(parts["nics"], op.Parts["nics"]...)
	if clone.Config.DeviceChange, err = op.changeDevices(ctx, devices, parts); err != nil {
		return "", err
	}
	if clone.Customization, err = op.customizationSpec(ctx, devices.nicSlots()); err != nil {
		return "", err
	}
	id, err := op.createdID(await(ctx, op, methods.CloneVM_Task, &types.CloneVM_Task{
		This: template, Folder: folder, Name: op.name(), Spec: clone,
	}))
	if err == nil && clone.Customization != nil {
		op.expectCustomization(id)
	}
	return id, err
}

// cloneSource reads the template or, for a linked clone, its snapshot, whose configuration the clone then has.
func (op *operation) cloneSource(ctx context.Context, template moRef) (entity, error) {
	if !op.Values.Bool("linkedClone") {
		return op.FetchOne(ctx, template, devicesPath, markerPath, keepPath, managerPath, vAppPath)
	}
	vm, err := op.FetchOne(ctx, template, snapshotPath)
	if err != nil {
		return vm, err
	}
	if currentSnapshot(vm) == nil {
		return vm, errors.New("the template no longer has a snapshot for a linked clone to rest on")
	}
	return op.FetchOne(ctx, *currentSnapshot(vm), devicesPath, extraConfigPath, managerPath, vAppPath)
}

// cloneLocators places the template's disks, and refuses what the clone's disks could not become.
func (op *operation) cloneLocators(devices *deviceSet, place types.VirtualMachineRelocateSpec) ([]types.VirtualMachineRelocateSpecDiskLocator, error) {
	var locators []types.VirtualMachineRelocateSpecDiskLocator
	for _, part := range op.Values.Records("disks") {
		disk := deviceAt[*types.VirtualDisk](devices, part.Text("slot"))
		switch {
		case disk == nil:
			if err := checkNewDisk(part); err != nil {
				return nil, err
			}
		case part["size"] != nil && part.Size("size") < diskSize(disk):
			return nil, fmt.Errorf("disk %s cannot be smaller than the template's, which has %s", part.Text("slot"), diskSize(disk))
		case part["datastore"] != nil || part["provisioning"] != nil:
			locator := types.VirtualMachineRelocateSpecDiskLocator{DiskId: disk.Key, DiskMoveType: place.DiskMoveType}
			locator.Datastore = orZero(cmp.Or(place.Datastore, diskFile(disk).Datastore))
			if datastore := part.Ref("datastore"); datastore.ID != "" {
				locator.Datastore = op.moRef(datastore)
			}
			if part["provisioning"] != nil && place.DiskMoveType == "" { // a linked clone's disk is a delta
				locator.DiskBackingInfo = flatBacking(part.Text("provisioning"))
			}
			locators = append(locators, locator)
		}
	}
	return locators, nil
}
