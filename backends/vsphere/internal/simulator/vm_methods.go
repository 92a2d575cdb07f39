package simulator

import (
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// disabledMethods lists what a VM's state rules out, as a vCenter 8.0.1 was seen to do for running VMs, and what an
// extension has disabled.
func (v *vcenter) disabledMethods(vm *mo.VirtualMachine) []string {
	system := v.guests[vm.Self]
	if system == nil || vm.Config == nil {
		return nil
	}
	disabled := slices.Clone(system.locked)
	switch {
	case vm.Config.Template:
		disabled = append(disabled, "PowerOnVM_Task", "MarkAsTemplate")
	case vm.Runtime.PowerState == poweredOn:
		disabled = append(disabled, "PowerOnVM_Task", "MarkAsTemplate", "MarkAsVirtualMachine", "Destroy_Task", "UnregisterVM", "CustomizeVM_Task")
	default:
		disabled = append(disabled, "MarkAsVirtualMachine", "SuspendVM_Task")
	}
	if vm.Runtime.PowerState == poweredOff {
		disabled = append(disabled, "PowerOffVM_Task")
	}
	if v.needTools(vm) != nil {
		disabled = append(disabled, "ShutdownGuest", "RebootGuest")
	}
	return disabled
}

func (c *call) checkNotDisabled() error {
	if system := c.guests[c.method.This]; system != nil && slices.Contains(system.locked, c.method.Name) {
		return refuse(&types.MethodDisabled{Source: "backup"}, "The method is disabled by 'backup'")
	}
	return nil
}
