package simulator

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	poweredOn  = types.VirtualMachinePowerStatePoweredOn
	poweredOff = types.VirtualMachinePowerStatePoweredOff
	suspended  = types.VirtualMachinePowerStateSuspended
)

// guest is the operating system in a VM.
type guest struct {
	tools         Tools
	customization *types.CustomizationSpec
	unplugged     []int32         // the keys of the NICs that wait for the customization to end
	frozen        []datastoreFile // the disks in the VM's snapshots
	locked        []string        // the methods that an extension has disabled
}

func (v *vcenter) handlePower() {
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.PowerOnVM_Task) error { return c.powerOn(vm) })
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.PowerOffVM_Task) error {
		if vm.Runtime.PowerState == poweredOff {
			return wrongPowerState(poweredOff, poweredOff)
		}
		c.setPower(vm, poweredOff)
		return nil
	})
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.SuspendVM_Task) error {
		return c.fromRunning(vm, suspended)
	})
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.ResetVM_Task) error { return c.fromRunning(vm, poweredOn) })
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.RebootGuest) error { return c.needTools(vm) })
	handle(v, (*call).shutDownGuest)
	handle(v, (*call).customizeVM)
	returning(v, (*call).powerOnMany)
}

func wrongPowerState(existing, requested types.VirtualMachinePowerState) error {
	kind := &types.InvalidPowerState{ExistingState: existing, RequestedState: requested}
	return refuse(kind, "The attempted operation cannot be performed in the current state (%s).", existing)
}

// needPowerOff lets a suspended VM pass.
func needPowerOff(vm *mo.VirtualMachine) error {
	if vm.Runtime.PowerState == poweredOn {
		return wrongPowerState(poweredOn, poweredOff)
	}
	return nil
}

func (v *vcenter) fromRunning(vm *mo.VirtualMachine, state types.VirtualMachinePowerState) error {
	if vm.Runtime.PowerState != poweredOn {
		return wrongPowerState(vm.Runtime.PowerState, state)
	}
	v.setPower(vm, state)
	return nil
}

func (v *vcenter) powerOn(vm *mo.VirtualMachine) error {
	switch {
	case vm.Config.Template:
		return notSupported("a template cannot be powered on")
	case vm.Runtime.PowerState == poweredOn:
		return wrongPowerState(poweredOn, poweredOn)
	case !isAvailable(get[mo.HostSystem](v, *vm.Runtime.Host)) && !v.migrateAway(vm):
		return invalidState("the host is in maintenance mode or disconnected")
	}
	for _, disk := range devicesOf[*types.VirtualDisk](vm.Config) {
		for _, file := range chainOf(disk) {
			if _, exists := v.disks[file]; !exists {
				return fileNotFound(v.pathOf(file))
			}
		}
	}
	if vm.Config.Tools.PendingCustomization != "" {
		v.runCustomization(vm)
	}
	v.setPower(vm, poweredOn)
	return nil
}

func (c *call) powerOnMany(_ *mo.Datacenter, request *types.PowerOnMultiVM_Task) (types.ClusterPowerOnVmResult, error) {
	var result types.ClusterPowerOnVmResult
	err := eachInTurn(c.vcenter, request.Vm, func(vm *mo.VirtualMachine) error {
		task := startTask(c.registry, c.method)
		finishTask(task, nil, c.powerOn(vm))
		result.Attempted = append(result.Attempted, types.ClusterAttemptedVmInfo{Vm: vm.Self, Task: &task.Self})
		return nil
	})
	return result, err
}

// setPower also moves changeVersion on: a host rewrites the configuration file of a VM that starts or stops.
func (v *vcenter) setPower(vm *mo.VirtualMachine, state types.VirtualMachinePowerState) {
	vm.Runtime.PowerState, vm.Runtime.BootTime, vm.Config.ChangeVersion = state, nil, v.nextVersion()
	if state == poweredOn {
		vm.Runtime.BootTime = new(time.Now())
		setHotAddLimits(vm.Config)
	}
	for _, device := range vm.Config.Hardware.Device {
		if link := device.GetVirtualDevice().Connectable; link != nil {
			link.Connected = link.StartConnected && state == poweredOn
		}
	}
	v.stopping = without(v.stopping, vm.Self)
	v.reportGuest(vm)
}

func (v *vcenter) needTools(vm *mo.VirtualMachine) error {
	if vm.Runtime.PowerState != poweredOn {
		return wrongPowerState(vm.Runtime.PowerState, poweredOn)
	}
	if v.guests[vm.Self].tools == ToolsMissing {
		return refuse(&types.ToolsUnavailable{}, "Cannot complete operation because VMware Tools is not running in this virtual machine.")
	}
	return nil
}

// shutDownGuest returns while the VM still runs. It is off by the time that somebody next reads a property, so a
// client that goes on without looking fails every time.
func (c *call) shutDownGuest(vm *mo.VirtualMachine, _ *types.ShutdownGuest) error {
	err := c.needTools(vm)
	if err == nil && c.guests[vm.Self].tools != ToolsHung {
		c.stopping = with(c.stopping, vm.Self)
	}
	return err
}

func (v *vcenter) finishShutdowns() {
	if len(v.stopping) == 0 {
		return
	}
	for _, vm := range all[mo.VirtualMachine](v, v.stopping) {
		v.setPower(vm, poweredOff)
	}
	v.stopping = nil
	v.notify()
}

// reportGuest sets what the guest tools tell of a VM, and its summary.
func (v *vcenter) reportGuest(vm *mo.VirtualMachine) {
	system := v.guests[vm.Self]
	vm.Guest = &types.GuestInfo{
		GuestState: "notRunning", ToolsStatus: types.VirtualMachineToolsStatusToolsNotRunning,
		ToolsRunningStatus: string(types.VirtualMachineToolsRunningStatusGuestToolsNotRunning),
		CustomizationInfo:  vm.Guest.CustomizationInfo,
	}
	if system.tools == ToolsMissing {
		vm.Guest.ToolsStatus = types.VirtualMachineToolsStatusToolsNotInstalled
	} else if vm.Runtime.PowerState == poweredOn {
		vm.Guest.GuestState, vm.Guest.ToolsStatus = "running", types.VirtualMachineToolsStatusToolsOk
		vm.Guest.ToolsRunningStatus = string(types.VirtualMachineToolsRunningStatusGuestToolsRunning)
		v.reportNetwork(vm, system.customization)
	}
	summarize(vm)
}

func (v *vcenter) reportNetwork(vm *mo.VirtualMachine, spec *types.CustomizationSpec) {
	if spec == nil {
		spec = &types.CustomizationSpec{}
	}
	vm.Guest.HostName, _ = hostNameOf(spec, vm.Name)
	for i, adapter := range devicesOf[types.BaseVirtualEthernetCard](vm.Config) {
		card := adapter.GetVirtualEthernetCard()
		nic := types.GuestNicInfo{
			Network: v.entity(networkOf(adapter)).Name, MacAddress: card.MacAddress, Connected: card.Connectable.Connected, DeviceConfigId: card.Key,
		}
		if i < len(spec.NicSettingMap) {
			if fixed, ok := spec.NicSettingMap[i].Adapter.Ip.(*types.CustomizationFixedIp); ok {
				nic.IpAddress = []string{fixed.IpAddress}
			}
		}
		if vm.Guest.IpAddress == "" && len(nic.IpAddress) > 0 {
			vm.Guest.IpAddress = nic.IpAddress[0]
		}
		vm.Guest.Net = append(vm.Guest.Net, nic)
	}
}

// hostNameOf returns the name that a customization gives, and the most characters that its system allows.
func hostNameOf(spec *types.CustomizationSpec, vmName string) (name string, limit int) {
	var generator types.BaseCustomizationName
	switch identity := spec.Identity.(type) {
	case *types.CustomizationLinuxPrep:
		generator, limit = identity.HostName, 63
	case *types.CustomizationSysprep:
		generator, limit = identity.UserData.ComputerName, 15
	}
	switch generator := generator.(type) {
	case *types.CustomizationFixedName:
		name = generator.Name
	case *types.CustomizationPrefixName:
		name = generator.Base
	case *types.CustomizationVirtualMachineName:
		name = vmName[:min(limit, len(vmName))]
	}
	return name, limit
}

func checkCustomization(spec *types.CustomizationSpec, config *types.VirtualMachineConfigInfo) error {
	if spec.Identity == nil {
		return invalidArgument("spec.identity")
	}
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	if name, limit := hostNameOf(spec, config.Name); limit > 0 && (name == "" || len(name) > limit || strings.Trim(name, allowed) != "" || limit == 15 && strings.Trim(name, "0123456789") == "") {
		return invalidArgument("spec.identity.hostName")
	}
	_, cloudInit := spec.Identity.(*types.CustomizationCloudinitPrep)
	if inSpec, inVM := len(spec.NicSettingMap), len(devicesOf[types.BaseVirtualEthernetCard](config)); inSpec != inVM && !cloudInit {
		kind := &types.NicSettingMismatch{NumberOfNicsInSpec: int32(inSpec), NumberOfNicsInVM: int32(inVM)}
		return refuse(kind, "The customization has settings for %d network adapters, but the virtual machine has %d.", inSpec, inVM)
	}
	for _, nic := range spec.NicSettingMap {
		fixed, ok := nic.Adapter.Ip.(*types.CustomizationFixedIp)
		if nic.Adapter.Ip == nil || ok && (!isIPv4(fixed.IpAddress) || !isIPv4(nic.Adapter.SubnetMask)) {
			return invalidArgument("spec.nicSettingMap.adapter.ip")
		}
	}
	return nil
}

func isIPv4(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4()
}

func customizationStatus(status types.GuestInfoCustomizationStatus) *types.GuestInfoCustomizationInfo {
	return &types.GuestInfoCustomizationInfo{CustomizationStatus: string(status)}
}

// scheduleCustomization has a spec, if there is one, take effect at the next power-on. It disconnects the NICs until then.
func (v *vcenter) scheduleCustomization(vm *mo.VirtualMachine, spec *types.CustomizationSpec) {
	if spec != nil {
		v.guests[vm.Self].customization = spec
		vm.Config.Tools.PendingCustomization, vm.Config.ChangeVersion = "imcf-"+vm.Self.Value, v.nextVersion()
		vm.Guest.CustomizationInfo = customizationStatus(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_PENDING)
		for _, adapter := range devicesOf[types.BaseVirtualEthernetCard](vm.Config) {
			if card := adapter.GetVirtualEthernetCard(); card.Connectable.StartConnected {
				card.Connectable.StartConnected = false
				v.guests[vm.Self].unplugged = append(v.guests[vm.Self].unplugged, card.Key)
			}
		}
	}
	v.reportGuest(vm)
}

// runCustomization ends at once and connects the NICs again, unless the guest's tools hang.
func (v *vcenter) runCustomization(vm *mo.VirtualMachine) {
	system := v.guests[vm.Self]
	vm.Config.Tools.PendingCustomization = ""
	if system.tools == ToolsHung {
		vm.Guest.CustomizationInfo = customizationStatus(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_RUNNING)
		return
	}
	if system.tools == ToolsFailing {
		vm.Guest.CustomizationInfo = customizationStatus(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_FAILED)
		vm.Guest.CustomizationInfo.ErrorMsg = "perl was not found"
		return
	}
	vm.Guest.CustomizationInfo = customizationStatus(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_SUCCEEDED)
	for _, adapter := range devicesOf[types.BaseVirtualEthernetCard](vm.Config) {
		if card := adapter.GetVirtualEthernetCard(); slices.Contains(system.unplugged, card.Key) {
			card.Connectable.StartConnected = true
		}
	}
}

func (c *call) customizeVM(vm *mo.VirtualMachine, request *types.CustomizeVM_Task) error {
	switch {
	case vm.Config.Template:
		return notSupported("a template cannot be customized")
	case vm.Runtime.PowerState != poweredOff:
		return wrongPowerState(vm.Runtime.PowerState, poweredOff)
	case vm.Config.Tools.PendingCustomization != "":
		return refuse(&types.CustomizationPending{}, "A customization is pending already.")
	}
	err := checkCustomization(&request.Spec, vm.Config)
	if err == nil {
		c.scheduleCustomization(vm, &request.Spec)
	}
	return err
}
