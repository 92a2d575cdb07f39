package simulator

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	pciControllerKey = 100
	firstNICUnit     = 7
)

func devicesOf[T any](config *types.VirtualMachineConfigInfo) []T {
	var found []T
	for _, device := range config.Hardware.Device {
		if typed, ok := device.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func (d *draft) device(key int32) types.BaseVirtualDevice {
	return object.VirtualDeviceList(d.config.Hardware.Device).FindByKey(key)
}

func badDevice(format string, args ...any) error {
	return refuse(&types.InvalidDeviceSpec{}, "Invalid configuration for device: %s.", fmt.Sprintf(format, args...))
}

// changeOrder frees slots before it fills them, and has a controller there for as long as its devices are.
func changeOrder(change types.BaseVirtualDeviceConfigSpec) int {
	spec := change.GetVirtualDeviceConfigSpec()
	_, controller := spec.Device.(types.BaseVirtualController)
	switch removal := spec.Operation == types.VirtualDeviceConfigSpecOperationRemove; {
	case removal && !controller:
		return 0
	case removal:
		return 1
	case controller:
		return 2
	}
	return 3
}

func (d *draft) changeDevices(changes []types.BaseVirtualDeviceConfigSpec) error {
	changes = deepCopy(changes)
	slices.SortStableFunc(changes, func(a, b types.BaseVirtualDeviceConfigSpec) int { return changeOrder(a) - changeOrder(b) })
	assigned := map[int32]int32{} // from the temporary keys of new devices to their real ones
	for _, change := range changes {
		spec := change.GetVirtualDeviceConfigSpec()
		if spec.Device == nil {
			return invalidArgument("deviceChange.device")
		}
		if d.power == suspended {
			return wrongPowerState(d.power, poweredOff)
		}
		if err := d.changeDevice(spec, assigned); err != nil {
			return err
		}
		d.notePolicy(spec.Device.GetVirtualDevice().Key, spec.Profile)
	}
	for _, device := range d.config.Hardware.Device { // a new controller may have taken the place of one that went
		if key := device.GetVirtualDevice().ControllerKey; slices.Contains(d.removed, key) && d.device(key) == nil {
			return badDevice("controller %d still has devices", key)
		}
	}
	d.tidyDevices()
	return nil
}

func (d *draft) changeDevice(spec *types.VirtualDeviceConfigSpec, assigned map[int32]int32) error {
	device := spec.Device.GetVirtualDevice()
	device.ControllerKey = cmp.Or(assigned[device.ControllerKey], device.ControllerKey)
	if spec.Operation == types.VirtualDeviceConfigSpecOperationAdd {
		temporary := device.Key
		if _, taken := assigned[temporary]; taken {
			return invalidArgument("deviceChange.device.key")
		}
		err := d.addDevice(spec)
		assigned[temporary] = device.Key
		return err
	}
	old := d.device(device.Key)
	switch {
	case old == nil:
		return badDevice("no device has the key %d", device.Key)
	case spec.Operation == types.VirtualDeviceConfigSpecOperationRemove:
		return d.removeDevice(old, spec.FileOperation)
	case spec.Operation == types.VirtualDeviceConfigSpecOperationEdit:
		return d.editDevice(old, spec)
	}
	return invalidArgument("deviceChange.operation")
}

func (d *draft) addDevice(spec *types.VirtualDeviceConfigSpec) error {
	if ide, ok := spec.Device.(*types.VirtualIDEController); ok && d.device(200+ide.BusNumber) != nil {
		ide.Key = 200 + ide.BusNumber // every VM has both already
		return nil
	}
	if err := d.seat(spec.Device); err != nil {
		return err
	}
	if err := d.checkHotPlug(spec.Device); err != nil {
		return err
	}
	if err := d.attachBacking(spec, nil); err != nil {
		return err
	}
	d.config.Hardware.Device = append(d.config.Hardware.Device, spec.Device)
	return nil
}

func (d *draft) editDevice(old types.BaseVirtualDevice, spec *types.VirtualDeviceConfigSpec) error {
	if reflect.TypeOf(old) != reflect.TypeOf(spec.Device) {
		return badDevice("an edit cannot change the type of device %d", old.GetVirtualDevice().Key)
	}
	before, after := old.GetVirtualDevice(), spec.Device.GetVirtualDevice()
	after.ControllerKey, after.UnitNumber = cmp.Or(after.ControllerKey, before.ControllerKey), cmp.Or(after.UnitNumber, before.UnitNumber)
	after.Backing, after.Connectable = cmp.Or(after.Backing, before.Backing), cmp.Or(after.Connectable, before.Connectable)
	d.config.Hardware.Device = without(d.config.Hardware.Device, old)
	if after.ControllerKey != before.ControllerKey || !reflect.DeepEqual(after.UnitNumber, before.UnitNumber) {
		if d.power != poweredOff {
			return wrongPowerState(d.power, poweredOff)
		}
		if err := d.seat(spec.Device); err != nil {
			return err
		}
	}
	d.config.Hardware.Device = append(d.config.Hardware.Device, spec.Device)
	return d.attachBacking(spec, old)
}

func (d *draft) removeDevice(device types.BaseVirtualDevice, operation types.VirtualDeviceConfigSpecFileOperation) error {
	d.removed = append(d.removed, device.GetVirtualDevice().Key)
	if disk, ok := device.(*types.VirtualDisk); ok && operation == types.VirtualDeviceConfigSpecFileOperationDestroy {
		delete(d.written, fileOf(disk))
		d.erased = append(d.erased, fileOf(disk))
	}
	d.config.Hardware.Device = without(d.config.Hardware.Device, device)
	return d.checkHotPlug(device)
}

func (d *draft) checkHotPlug(device types.BaseVirtualDevice) error {
	if _, tpm := device.(*types.VirtualTPM); tpm && d.power != poweredOff {
		return wrongPowerState(d.power, poweredOff)
	}
	if _, ide := d.device(device.GetVirtualDevice().ControllerKey).(*types.VirtualIDEController); ide && d.power != poweredOff {
		return wrongPowerState(d.power, poweredOff)
	}
	return nil
}

// bus is the numbering that vSphere gives a kind of controller and the devices on it.
type bus struct {
	label                         string
	firstKey, firstUnit           int32 // of controller 0
	firstDeviceKey, devicesOnEach int32
}

func busOf(controller types.BaseVirtualDevice) (bus, bool) {
	switch controller.(type) {
	case types.BaseVirtualSCSIController:
		return bus{"SCSI controller", 1000, 3, 2000, 16}, true
	case types.BaseVirtualSATAController:
		return bus{"SATA controller", 15000, 24, 16000, 30}, true
	case *types.VirtualNVMEController:
		return bus{"NVME controller", 31000, 30, 32000, 15}, true
	case *types.VirtualIDEController:
		return bus{"IDE", 200, 0, 3000, 2}, true
	}
	return bus{}, false
}

// seat gives a device its key, which follows from its slot, and a slot if it has none.
func (d *draft) seat(device types.BaseVirtualDevice) error {
	base := device.GetVirtualDevice()
	if numbering, isController := busOf(device); isController {
		number := device.(types.BaseVirtualController).GetVirtualController().BusNumber
		if number < 0 || number > 3 || d.device(numbering.firstKey+number) != nil {
			return badDevice("%s %d is taken or out of range", numbering.label, number)
		}
		base.Key, base.ControllerKey, base.UnitNumber = numbering.firstKey+number, pciControllerKey, new(numbering.firstUnit+number)
		if scsi, ok := device.(types.BaseVirtualSCSIController); ok {
			scsi.GetVirtualSCSIController().ScsiCtlrUnitNumber = 7
		}
		return nil
	}
	switch device.(type) {
	case types.BaseVirtualEthernetCard:
		base.ControllerKey = pciControllerKey
		return d.takeUnit(base, 4000-firstNICUnit, firstNICUnit, firstNICUnit+10, -1)
	case *types.VirtualDisk, *types.VirtualCdrom:
		return d.seatOnBus(device)
	}
	for base.Key = 9000; d.device(base.Key) != nil; {
		base.Key++
	}
	return nil
}

func (d *draft) seatOnBus(device types.BaseVirtualDevice) error {
	base := device.GetVirtualDevice()
	controller := d.device(base.ControllerKey)
	numbering, ok := busOf(controller)
	if !ok {
		return refuse(&types.MissingController{}, "The device has no controller.")
	}
	if _, disk := device.(*types.VirtualDisk); disk && base.UnitNumber == nil {
		return badDevice("a disk needs a unit number")
	}
	reserved := int32(-1)
	if scsi, ok := controller.(types.BaseVirtualSCSIController); ok {
		reserved = scsi.GetVirtualSCSIController().ScsiCtlrUnitNumber
	}
	firstKey := numbering.firstDeviceKey + (base.ControllerKey-numbering.firstKey)*numbering.devicesOnEach
	return d.takeUnit(base, firstKey, 0, numbering.devicesOnEach, reserved)
}

// takeUnit seats a device at the unit it asks for, or at the first that is free, from first up to end.
func (d *draft) takeUnit(device *types.VirtualDevice, keyOfUnitZero, first, end, reserved int32) error {
	for unit := first; unit < end; unit++ {
		wanted := device.UnitNumber == nil || *device.UnitNumber < 0 || *device.UnitNumber == unit
		if wanted && unit != reserved && d.device(keyOfUnitZero+unit) == nil {
			device.Key, device.UnitNumber = keyOfUnitZero+unit, &unit
			return nil
		}
	}
	return badDevice("its unit on controller %d is taken or out of range", device.ControllerKey)
}

// attachBacking checks and completes what is behind a new or edited device. old is nil for a new one.
func (d *draft) attachBacking(spec *types.VirtualDeviceConfigSpec, old types.BaseVirtualDevice) error {
	switch device := spec.Device.(type) {
	case *types.VirtualDisk:
		if old != nil {
			return d.editDisk(device, old.(*types.VirtualDisk), spec.FileOperation)
		}
		return d.addDisk(device, spec.FileOperation)
	case types.BaseVirtualEthernetCard:
		card := device.GetVirtualEthernetCard()
		if previous, edited := old.(types.BaseVirtualEthernetCard); edited && card.MacAddress == "" {
			// An edit keeps the address, unless it gives up one that was set by hand.
			if was := previous.GetVirtualEthernetCard(); card.AddressType == "" || was.AddressType != string(types.VirtualEthernetCardMacTypeManual) {
				card.AddressType, card.MacAddress = was.AddressType, was.MacAddress
			}
		}
		return d.connectNIC(card)
	case *types.VirtualCdrom:
		device.Connectable = cmp.Or(device.Connectable, &types.VirtualDeviceConnectInfo{})
		if iso, ok := device.Backing.(*types.VirtualCdromIsoBackingInfo); ok {
			file, err := d.parsePath(d.datacenter, iso.FileName)
			iso.Datastore = &file.datastore
			return err
		}
	}
	return nil
}

func (d *draft) connectNIC(card *types.VirtualEthernetCard) error {
	switch backing := card.Backing.(type) {
	case *types.VirtualEthernetCardNetworkBackingInfo:
		standard := slices.DeleteFunc(slices.Clone(d.datacenter.Network), func(ref reference) bool { return ref.Type != "Network" })
		network := d.named(escape(unescape(backing.DeviceName)), standard)
		if network == nil {
			return badDevice("no standard network is named %q", backing.DeviceName)
		}
		backing.Network = &network.Self
	case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
		group := get[mo.DistributedVirtualPortgroup](d.vcenter, portGroupOf(backing))
		if group == nil || isTrue(group.Config.Uplink) {
			return invalidArgument("spec.deviceChange.device.port.portgroupKey")
		}
		if get[mo.DistributedVirtualSwitch](d.vcenter, *group.Config.DistributedVirtualSwitch).Uuid != backing.Port.SwitchUuid {
			return invalidArgument("spec.deviceChange.device.port.switchUuid")
		}
	default:
		return badDevice("a network adapter needs a network or a port group")
	}
	if card.MacAddress == "" {
		if card.AddressType == string(types.VirtualEthernetCardMacTypeManual) {
			return badDevice("a manual address is missing")
		}
		d.assignMAC(card)
	}
	card.Connectable = cmp.Or(card.Connectable, &types.VirtualDeviceConnectInfo{StartConnected: true, Connected: true})
	return nil
}

func (v *vcenter) assignMAC(card *types.VirtualEthernetCard) {
	n := v.next()
	card.AddressType = string(types.VirtualEthernetCardMacTypeAssigned)
	card.MacAddress = fmt.Sprintf("00:50:56:%02x:%02x:%02x", 0x80|byte(n>>16), byte(n>>8), byte(n))
}

func portGroupOf(backing *types.VirtualEthernetCardDistributedVirtualPortBackingInfo) reference {
	return reference{Type: "DistributedVirtualPortgroup", Value: backing.Port.PortgroupKey}
}

func networkOf(card types.BaseVirtualEthernetCard) reference {
	backing := card.GetVirtualEthernetCard().Backing
	if standard, ok := backing.(*types.VirtualEthernetCardNetworkBackingInfo); ok {
		return *standard.Network
	}
	return portGroupOf(backing.(*types.VirtualEthernetCardDistributedVirtualPortBackingInfo))
}

func (d *draft) networks() []reference {
	var networks []reference
	for _, card := range devicesOf[types.BaseVirtualEthernetCard](d.config) {
		networks = with(networks, networkOf(card))
	}
	return networks
}

// tidyDevices orders and labels the devices, and lists each on its controller.
func (d *draft) tidyDevices() {
	devices := d.config.Hardware.Device
	slices.SortFunc(devices, func(a, b types.BaseVirtualDevice) int {
		return cmp.Compare(a.GetVirtualDevice().Key, b.GetVirtualDevice().Key)
	})
	for _, controller := range devicesOf[types.BaseVirtualController](d.config) {
		controller.GetVirtualController().Device = nil
	}
	counts := map[string]int{}
	for _, device := range devices {
		base := device.GetVirtualDevice()
		if controller, ok := d.device(base.ControllerKey).(types.BaseVirtualController); ok {
			controller.GetVirtualController().Device = append(controller.GetVirtualController().Device, base.Key)
		}
		if base.Connectable != nil && d.power == poweredOff {
			base.Connectable.Connected = false
		}
		if label := labelOf(device, counts); label != "" {
			base.DeviceInfo = &types.Description{Label: label, Summary: label}
		}
	}
}

func labelOf(device types.BaseVirtualDevice, counts map[string]int) string {
	if numbering, ok := busOf(device); ok {
		return fmt.Sprint(numbering.label, " ", device.GetVirtualDevice().Key-numbering.firstKey)
	}
	var label string
	switch device.(type) {
	case *types.VirtualDisk:
		label = "Hard disk"
	case *types.VirtualCdrom:
		label = "CD/DVD drive"
	case types.BaseVirtualEthernetCard:
		label = "Network adapter"
	default:
		return ""
	}
	counts[label]++
	return fmt.Sprint(label, " ", counts[label])
}
