package simulator

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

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
	if config.Tools.ToolsVersion == 0 {
		return refuse(&types.UncustomizableGuest{UncustomizableGuestOS: config.GuestId}, "The guest cannot be customized: Tools is not installed in it.")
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

func hasStatus(vm *mo.VirtualMachine, status types.GuestInfoCustomizationStatus) bool {
	return vm.Guest.CustomizationInfo != nil && vm.Guest.CustomizationInfo.CustomizationStatus == string(status)
}

// startCustomization has the guest's tools, which have just started, pick up what is pending.
func (v *vcenter) startCustomization(vm *mo.VirtualMachine) {
	if vm.Config.Tools.PendingCustomization == "" || !v.toolsRun(vm) {
		return
	}
	vm.Config.Tools.PendingCustomization = ""
	vm.Guest.CustomizationInfo = customizationStatus(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_RUNNING)
	vm.Guest.CustomizationInfo.StartTime = new(time.Now())
	v.post(vm, &types.CustomizationStartedEvent{}, "Started customization of VM "+vm.Name)
}

// endCustomization connects the NICs again, unless the guest's tools hang or fail.
func (v *vcenter) endCustomization(vm *mo.VirtualMachine) {
	system, info := v.guests[vm.Self], vm.Guest.CustomizationInfo
	if !hasStatus(vm, types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_RUNNING) || system.tools == ToolsHung {
		return
	}
	info.EndTime = new(time.Now())
	if system.tools == ToolsFailing {
		info.CustomizationStatus, info.ErrorMsg = string(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_FAILED), "perl was not found"
		v.post(vm, &types.CustomizationUnknownFailure{}, "An error occurred while customizing VM "+vm.Name)
		return
	}
	info.CustomizationStatus = string(types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_SUCCEEDED)
	v.post(vm, &types.CustomizationSucceeded{}, "Customization of VM "+vm.Name+" succeeded")
	for _, adapter := range devicesOf[types.BaseVirtualEthernetCard](vm.Config) {
		if card := adapter.GetVirtualEthernetCard(); slices.Contains(system.unplugged, card.Key) {
			card.Connectable.StartConnected, card.Connectable.Connected = true, true
		}
	}
	system.unplugged = nil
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

func (v *vcenter) handleStoredCustomizations() {
	returning(v, func(_ *call, _ *mo.CustomizationSpecManager, request *types.GetCustomizationSpec) (types.CustomizationSpecItem, error) {
		spec, found := v.stored[request.Name]
		if !found {
			return types.CustomizationSpecItem{}, notFound(request.Name)
		}
		return types.CustomizationSpecItem{Spec: spec}, nil
	})
}

// StoreCustomization adds a customization specification.
func (s *Server) StoreCustomization(name string, spec types.CustomizationSpec) {
	s.control(func(v *vcenter) { v.stored[name] = spec })
}
