package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	defaultBootTime = 20 * time.Millisecond
	toolsVersion    = 12325
)

// guest is the operating system in a VM.
type guest struct {
	policies      map[int32]string  // by the key of a device, or 0
	passwords     map[string]string // the vApp properties of that type that were last set
	tools         Tools
	unbootable    bool
	stage         stage
	boots         int // so that the timers of an earlier boot do nothing
	customization *types.CustomizationSpec
	unplugged     []int32         // the keys of the NICs that wait for the customization to end
	frozen        []datastoreFile // the disks in the VM's snapshots
	locked        []string        // the methods that an extension has disabled
}

// stage is how far the guest of a running VM has booted.
type stage int

const (
	up       stage = iota
	silent         // its tools have not started
	starting       // its tools run and customize it, and it has only link-local addresses
)

// boot powers a VM on, and takes its guest through the stages.
func (v *vcenter) boot(vm *mo.VirtualMachine) {
	system := v.guests[vm.Self]
	system.stage = silent
	v.setPower(vm, poweredOn)
	if system.unbootable {
		return
	}
	v.booting[vm.Self] = true
	boot, half := system.boots, cmp.Or(v.options.BootTime, defaultBootTime)/2
	var step func()
	step = func() {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		if system.boots == boot && v.booting[vm.Self] {
			v.advance(vm.Self)
			v.notify()
			time.AfterFunc(half, step)
		}
	}
	time.AfterFunc(half, step)
}

// advance takes a guest to its next stage.
func (v *vcenter) advance(ref reference) {
	vm, system := get[mo.VirtualMachine](v, ref), v.guests[ref]
	switch {
	case vm == nil || vm.Config == nil:
		delete(v.booting, ref)
		return
	case system.stage == silent:
		system.stage = starting
		v.startCustomization(vm)
	default:
		system.stage = up
		delete(v.booting, ref)
		v.endCustomization(vm)
	}
	v.reportGuest(vm)
}

// hurryBoots brings the booting guests up at once, unless Options.BootTime is set.
func (v *vcenter) hurryBoots() {
	for v.options.BootTime == 0 && len(v.booting) > 0 {
		for _, ref := range slices.Collect(maps.Keys(v.booting)) {
			v.advance(ref)
		}
		v.notify()
	}
}

func (v *vcenter) toolsRun(vm *mo.VirtualMachine) bool {
	system := v.guests[vm.Self]
	return vm.Runtime.PowerState == poweredOn && system.tools != ToolsMissing && system.stage != silent
}

// reportGuest sets what the guest tools tell of a VM, and its summary. The host name and the primary address outlast the tools.
func (v *vcenter) reportGuest(vm *mo.VirtualMachine) {
	last := vm.Guest
	vm.Config.Tools.ToolsVersion = toolsVersion
	vm.Guest = &types.GuestInfo{
		GuestState: "notRunning", ToolsStatus: types.VirtualMachineToolsStatusToolsNotRunning,
		ToolsRunningStatus:  string(types.VirtualMachineToolsRunningStatusGuestToolsNotRunning),
		ToolsVersionStatus2: string(types.VirtualMachineToolsVersionStatusGuestToolsUnmanaged),
		HostName:            last.HostName, IpAddress: last.IpAddress,
		CustomizationInfo: cmp.Or(last.CustomizationInfo, customizationStatus(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_IDLE)),
	}
	if v.guests[vm.Self].tools == ToolsMissing {
		vm.Config.Tools.ToolsVersion, vm.Guest.ToolsStatus = 0, types.VirtualMachineToolsStatusToolsNotInstalled
		vm.Guest.ToolsVersionStatus2 = string(types.VirtualMachineToolsVersionStatusGuestToolsNotInstalled)
	}
	if v.toolsRun(vm) {
		vm.Guest.GuestState, vm.Guest.ToolsStatus = "running", types.VirtualMachineToolsStatusToolsOk
		vm.Guest.ToolsRunningStatus = string(types.VirtualMachineToolsRunningStatusGuestToolsRunning)
		v.reportNetwork(vm)
	}
	summarize(vm)
}

func (v *vcenter) reportNetwork(vm *mo.VirtualMachine) {
	system, spec := v.guests[vm.Self], &types.CustomizationSpec{}
	if system.customization != nil && hasStatus(vm, types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_SUCCEEDED) {
		spec = system.customization
	}
	name, _ := hostNameOf(spec, vm.Name)
	vm.Guest.HostName, vm.Guest.IpAddress = cmp.Or(name, "localhost"), ""
	for i, adapter := range devicesOf[types.BaseVirtualEthernetCard](vm.Config) {
		card := adapter.GetVirtualEthernetCard()
		nic := types.GuestNicInfo{
			Network: v.entity(networkOf(adapter)).Name, MacAddress: card.MacAddress, Connected: card.Connectable.Connected, DeviceConfigId: card.Key,
			IpConfig: &types.NetIpConfigInfo{},
		}
		if nic.Connected {
			var settings types.CustomizationIPSettings
			if i < len(spec.NicSettingMap) {
				settings = spec.NicSettingMap[i].Adapter
			}
			nic.IpConfig.IpAddress = v.addressesOf(card.MacAddress, settings, system.stage)
		}
		for _, entry := range nic.IpConfig.IpAddress {
			nic.IpAddress = append(nic.IpAddress, entry.IpAddress)
			if isIPv4(entry.IpAddress) {
				vm.Guest.IpAddress = cmp.Or(vm.Guest.IpAddress, entry.IpAddress)
			}
		}
		vm.Guest.Net = append(vm.Guest.Net, nic)
	}
}

// addressesOf lists a NIC's IPv6 addresses first, as Windows does. Every network has DHCP, which leases from 198.18.0.0/15.
func (v *vcenter) addressesOf(mac string, settings types.CustomizationIPSettings, reached stage) []types.NetIpConfigInfoIpAddress {
	if v.leases[mac] == 0 {
		v.leases[mac] = len(v.leases) + 1
	}
	lease := v.leases[mac]
	preferred := func(address string, prefix int32) types.NetIpConfigInfoIpAddress {
		return types.NetIpConfigInfoIpAddress{IpAddress: address, PrefixLength: prefix, State: string(types.NetIpConfigInfoIpAddressStatusPreferred)}
	}
	addresses := []types.NetIpConfigInfoIpAddress{preferred(fmt.Sprintf("fe80::%x:%x", 1+lease>>16, lease&0xffff), 64)}
	if reached != up {
		return addresses
	}
	for _, generator := range cmp.Or(settings.IpV6Spec, &types.CustomizationIPSettingsIpV6AddressSpec{}).Ip {
		if fixed, ok := generator.(*types.CustomizationFixedIpV6); ok {
			addresses = append(addresses, preferred(fixed.IpAddress, fixed.SubnetMask))
		}
	}
	if fixed, ok := settings.Ip.(*types.CustomizationFixedIp); ok {
		prefix, _ := net.IPMask(net.ParseIP(settings.SubnetMask).To4()).Size()
		return append(addresses, preferred(fixed.IpAddress, int32(prefix)))
	}
	return append(addresses, preferred(netip.AddrFrom4([4]byte{198, byte(18 + lease>>16), byte(lease >> 8), byte(lease)}).String(), 15))
}
