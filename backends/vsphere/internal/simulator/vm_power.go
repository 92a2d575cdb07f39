package simulator

import (
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	poweredOn  = types.VirtualMachinePowerStatePoweredOn
	poweredOff = types.VirtualMachinePowerStatePoweredOff
	suspended  = types.VirtualMachinePowerStateSuspended
)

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
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.ResetVM_Task) error {
		err := c.fromRunning(vm, poweredOn)
		if err == nil {
			c.boot(vm)
		}
		return err
	})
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
	if vm.Runtime.PowerState == suspended && v.guests[vm.Self].stage == up {
		v.setPower(vm, poweredOn)
	} else {
		v.boot(vm)
	}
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
	v.guests[vm.Self].boots++
	delete(v.booting, vm.Self)
	v.reportGuest(vm)
}

func (v *vcenter) needTools(vm *mo.VirtualMachine) error {
	if vm.Runtime.PowerState != poweredOn {
		return wrongPowerState(vm.Runtime.PowerState, poweredOn)
	}
	if !v.toolsRun(vm) {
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
