package vsphere

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
)

// The keys of controllers that every VM has.
const (
	pciKey      = 100
	firstIDEKey = 200
)

// The buses that hold disks and CD-ROM drives.
const (
	busSCSI = "scsi"
	busSATA = "sata"
	busNVMe = "nvme"
	busIDE  = "ide"
)

// scsiOwnUnit is the unit that a SCSI controller takes for itself.
const scsiOwnUnit = 7

// busLimits has the highest controller and unit of each bus.
var busLimits = map[string][2]int32{busSCSI: {3, 64}, busSATA: {3, 29}, busNVMe: {3, 63}, busIDE: {1, 1}}

var slotPattern = regexp.MustCompile(`^(scsi|sata|nvme|ide)(\d):(\d{1,2})$`)

// slot is a place on a controller, written as in scsi0:1.
type slot struct {
	bus              string
	controller, unit int32
}

func (s slot) String() string { return s.bus + formatID(s.controller) + ":" + formatID(s.unit) }

func parseSlot(text string) (slot, error) {
	match := slotPattern.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return slot{}, fmt.Errorf("%q is not a slot: write the bus, the controller and the unit, as in scsi0:1, sata0:0, nvme0:0 or ide1:0", text)
	}
	controller, _ := strconv.Atoi(match[2])
	unit, _ := strconv.Atoi(match[3])
	s := slot{bus: match[1], controller: int32(controller), unit: int32(unit)}
	if limit := busLimits[s.bus]; s.controller > limit[0] || s.unit > limit[1] {
		return s, fmt.Errorf("there is no slot %s: the last is %s", s, slot{s.bus, limit[0], limit[1]})
	}
	return s, nil
}

func normalizeSlot(text string) (string, error) {
	s, err := parseSlot(text)
	return s.String(), err
}

func onIDE(slot string) bool { return strings.HasPrefix(slot, busIDE) }

// deviceSet is a VM's devices, and the changes being made to them.
type deviceSet struct {
	devices []types.BaseVirtualDevice
	changes []types.BaseVirtualDeviceConfigSpec
}

func newDeviceSet(vm entity) *deviceSet {
	return &deviceSet{devices: slices.Clone(api.Prop[types.ArrayOfVirtualDevice](vm, devicesPath).VirtualDevice)}
}

// blankDeviceSet has the controllers that vCenter gives a new VM.
func blankDeviceSet() *deviceSet {
	set := &deviceSet{}
	for bus := range int32(2) {
		ide := &types.VirtualIDEController{}
		ide.Key, ide.BusNumber = firstIDEKey+bus, bus
		set.devices = append(set.devices, ide)
	}
	return set
}

func (r *record) deviceSet() *deviceSet {
	if r.devices == nil {
		r.devices = newDeviceSet(r.entity)
	}
	return r.devices
}

func devicesOf[T any](set *deviceSet) []T {
	var found []T
	for _, device := range set.devices {
		if typed, ok := device.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// deviceAt returns the device of that type in a slot, or nil.
func deviceAt[T types.BaseVirtualDevice](set *deviceSet, slot string) (none T) {
	for _, device := range devicesOf[T](set) {
		if set.slotOf(device) == slot {
			return device
		}
	}
	return none
}

func busOf(device types.BaseVirtualDevice) string {
	switch device.(type) {
	case types.BaseVirtualSCSIController:
		return busSCSI
	case types.BaseVirtualSATAController:
		return busSATA
	case *types.VirtualNVMEController:
		return busNVMe
	case *types.VirtualIDEController:
		return busIDE
	}
	return ""
}

// slotOf is "" for a device on no known bus.
func (set *deviceSet) slotOf(device types.BaseVirtualDevice) string {
	d := device.GetVirtualDevice()
	for _, other := range set.devices {
		if controller, ok := other.(types.BaseVirtualController); ok && other.GetVirtualDevice().Key == d.ControllerKey && busOf(other) != "" {
			return slot{busOf(other), controller.GetVirtualController().BusNumber, orZero(d.UnitNumber)}.String()
		}
	}
	return ""
}

// add gives a device a key of the kind that vCenter replaces.
func (set *deviceSet) add(device types.BaseVirtualDevice, file types.VirtualDeviceConfigSpecFileOperation) {
	device.GetVirtualDevice().Key = -100 - int32(len(set.changes))
	set.devices = append(set.devices, device)
	set.changes = append(set.changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, FileOperation: file, Device: device})
}

// changeOf returns what is already being done to a device, or nil.
func (set *deviceSet) changeOf(device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
	for _, change := range set.changes {
		if change := change.GetVirtualDeviceConfigSpec(); change.Device == device {
			return change
		}
	}
	return nil
}

// edit sends a device once, with all that has been changed in it.
func (set *deviceSet) edit(device types.BaseVirtualDevice) {
	if set.changeOf(device) != nil {
		return
	}
	set.changes = append(set.changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationEdit, Device: device})
}

func (set *deviceSet) remove(device types.BaseVirtualDevice, file types.VirtualDeviceConfigSpecFileOperation) {
	change := removal(device)
	change.FileOperation = file
	set.devices = slices.DeleteFunc(set.devices, func(other types.BaseVirtualDevice) bool { return other == device })
	set.changes = append(set.changes, change)
}

func removal(device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
	return &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationRemove, Device: device}
}

// seat puts a new device in a slot, and adds the controller if the VM lacks it.
func (set *deviceSet) seat(device *types.VirtualDevice, at, guest string) error {
	s, err := parseSlot(at)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(set.devices, func(other types.BaseVirtualDevice) bool { return set.slotOf(other) == at }) {
		return fmt.Errorf("another device is in the slot %s", at)
	}
	device.UnitNumber = &s.unit
	for _, other := range set.devices {
		if controller, ok := other.(types.BaseVirtualController); ok && busOf(other) == s.bus && controller.GetVirtualController().BusNumber == s.controller {
			device.ControllerKey = other.GetVirtualDevice().Key
			return nil
		}
	}
	controller := set.newController(s.bus, guest)
	controller.(types.BaseVirtualController).GetVirtualController().BusNumber = s.controller
	set.add(controller, "")
	device.ControllerKey = controller.GetVirtualDevice().Key
	return nil
}

func (set *deviceSet) newController(bus, guest string) types.BaseVirtualDevice {
	switch bus {
	case busSATA:
		return &types.VirtualAHCIController{}
	case busNVMe:
		return &types.VirtualNVMEController{}
	case busIDE:
		return &types.VirtualIDEController{}
	}
	return newSCSIController(set.usualSCSIType(guest))
}

// changeDevices turns changes to parts into the API's. A part that is added where the set has a device,
// as a clone's does, changes that device. Removals go first, to free their slots.
func (op *operation) changeDevices(ctx context.Context, set *deviceSet, parts map[string][]backends.PartChange) ([]types.BaseVirtualDeviceConfigSpec, error) {
	for _, removing := range []bool{true, false} {
		fields := []string{"controllers", "disks", "cdroms", "nics"}
		if removing { // a controller outlasts its disks
			fields = append(fields[1:], fields[0])
		}
		for _, name := range fields {
			for _, change := range parts[name] {
				if (change.After == nil) != removing {
					continue
				}
				if err := op.changeDevice(ctx, set, name, change); err != nil {
					return nil, err
				}
			}
		}
	}
	return set.changes, nil
}

func (op *operation) changeDevice(ctx context.Context, set *deviceSet, field string, change backends.PartChange) error {
	before, after := records(change.Before, change.After)
	switch field {
	case "controllers":
		op.changeController(set, before, after)
		return nil
	case "disks":
		return op.changeDisk(ctx, set, before, after)
	case "cdroms":
		return op.changeCDROM(set, before, after)
	default:
		return op.changeNIC(set, before, after)
	}
}

// changeHardware fills in all of a create or reconfiguration that has to do with devices.
func (op *operation) changeHardware(ctx context.Context, config *types.VirtualMachineConfigSpec, set *deviceSet, parts map[string][]backends.PartChange) error {
	if _, err := op.changeDevices(ctx, set, parts); err != nil {
		return err
	}
	op.changeTPM(set)
	op.applyPolicy(config, set)
	config.DeviceChange, config.ExtraConfig = set.changes, append(config.ExtraConfig, op.keepOption()...)
	return nil
}

// connection is that of a device that is connected, or not, from now on.
func (op *operation) connection(connected bool) *types.VirtualDeviceConnectInfo {
	return &types.VirtualDeviceConnectInfo{StartConnected: connected, Connected: connected && powerOf(op.native()) == running, AllowGuestControl: true}
}
