package main

import (
	"fmt"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// keysInUse counts the extraConfig keys of a VM in use, by how they start. With the two that every simulated VM has, and
// the report below, they make 63, which is the median on a recorded vCenter 8. Exports hold the isolation and time keys.
var keysInUse = []struct {
	prefix string
	count  int
}{
	{"pciBridge0.", 18}, {"ethernet0.", 6}, {"isolation.", 6}, {"time.", 5}, {"guestinfo.vmtools.", 3}, {"migrate.", 3}, {"vmotion.", 2},
	{"svga.", 2}, {"vmware.tools.", 2}, {"sched.", 5}, {"scsi0.", 4}, {"monitor.", 4},
}

// toolsReport has the size of the list of processes that VMware Tools keeps in a running VM, and as many quotes to escape.
var toolsReport = strings.Repeat(`{"a":"process","v":"1.0.0"},`+"\n", 240)

func plain(*types.VirtualMachineConfigSpec) {}

// inUse gives a VM what those of a real vCenter have: 63 extraConfig keys, one of them of 7 KB, and 14 devices.
func inUse(vm *types.VirtualMachineConfigSpec) {
	for _, keys := range keysInUse {
		for i := range keys.count {
			vm.ExtraConfig = append(vm.ExtraConfig, &types.OptionValue{Key: fmt.Sprint(keys.prefix, "someSetting", i), Value: "some-value"})
		}
	}
	vm.ExtraConfig = append(vm.ExtraConfig, &types.OptionValue{Key: "guestinfo.appInfo", Value: toolsReport})

	controller := vm.DeviceChange[0].GetVirtualDeviceConfigSpec().Device.GetVirtualDevice()
	disk, adapter := &types.VirtualDisk{CapacityInBytes: 1 << 30}, &types.VirtualVmxnet3{}
	disk.Key, disk.ControllerKey, disk.UnitNumber = -10, controller.Key, new(int32(1))
	disk.Backing = &types.VirtualDiskFlatVer2BackingInfo{DiskMode: string(types.VirtualDiskModePersistent), ThinProvisioned: new(true)}
	adapter.Key = -11
	adapter.Backing = &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: "VM Network"}}
	const add = types.VirtualDeviceConfigSpecOperationAdd
	vm.DeviceChange = append(vm.DeviceChange,
		&types.VirtualDeviceConfigSpec{Operation: add, Device: disk, FileOperation: types.VirtualDeviceConfigSpecFileOperationCreate},
		&types.VirtualDeviceConfigSpec{Operation: add, Device: adapter})
}
