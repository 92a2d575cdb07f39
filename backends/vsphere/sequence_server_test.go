package vsphere_test

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

// sequenceServer arranges and reads the simulator with none of the backend's code.
type sequenceServer struct{ *simulator.Server }

func startSequenceServer(sequence.Dice) sequence.Server {
	server := must(simulator.Start(context.Background(), simulator.Options{}))
	if err := server.Seed(1, 1); err != nil { // a stranger's running VM, in a folder
		panic(err)
	}
	return sequenceServer{server}
}

func (s sequenceServer) Env() map[string]string {
	env := s.Server.Env()
	env["SECRET"] = "canary-secret"
	return env
}

func (s sequenceServer) Running() map[string][]string {
	vms := map[string][]string{}
	s.Inspect(func(i simulator.Inspection) {
		for _, ref := range i.Entities {
			if ref.Type != "VirtualMachine" {
				continue
			}
			vm := simulator.Inspected[mo.VirtualMachine](i, ref)
			if vm.Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn {
				continue
			}
			addresses := []string{}
			for _, nic := range vm.Guest.Net {
				addresses = append(addresses, nic.IpAddress...)
			}
			for _, device := range vm.Config.Hardware.Device {
				if card, ok := device.(types.BaseVirtualEthernetCard); ok {
					addresses = append(addresses, card.GetVirtualEthernetCard().MacAddress)
				}
			}
			vms[ref.Value] = addresses
		}
	})
	return vms
}

func (s sequenceServer) Objects() (objects []*sequence.Object) {
	s.FinishShutdowns()
	s.Inspect(func(i simulator.Inspection) { objects = observation{i}.objects() })
	return objects
}

func (s sequenceServer) Meddle(dice sequence.Dice, o *sequence.Object) (what string, undo func()) {
	ctx, ref := context.Background(), types.ManagedObjectReference{Value: o.ID}
	for moType, kind := range kindOfType {
		if kind == o.Kind {
			ref.Type = moType
		}
	}
	await := func(task *object.Task, err error) error {
		if err != nil {
			return err
		}
		return task.Wait(ctx)
	}
	vm := object.NewVirtualMachine(s.Client.Client, ref)
	reconfigure := func(spec types.VirtualMachineConfigSpec) error { return await(vm.Reconfigure(ctx, spec)) }
	choices := "rename|permission"
	switch {
	case ref.Type == "" || o.Kind == "Host" || o.Kind == "DistributedSwitch":
		return "", nil
	case o.Kind == "VirtualMachine" && o.Get("powerState") == "running":
		choices += "|power off|suspend|note|snapshot|lock|NIC|migrate"
	case o.Kind == "VirtualMachine":
		choices += "|power on|power on|power on|power on|power on|power on|note|snapshot|lock|NIC|memory|template"
	}
	var err error
	switch what = dice.Choose(choices); what {
	case "rename":
		err = await(object.NewCommon(s.Client.Client, ref).Rename(ctx, "meddled-"+o.ID))
	case "permission":
		const readOnly = -2
		err = object.NewAuthorizationManager(s.Client.Client).SetEntityPermissions(ctx, ref, []types.Permission{{Principal: `EXAMPLE\eve`, RoleId: readOnly}})
	case "power on":
		err = await(vm.PowerOn(ctx))
	case "power off":
		err = await(vm.PowerOff(ctx))
	case "suspend":
		err = await(vm.Suspend(ctx))
	case "template":
		err = vm.MarkAsTemplate(ctx)
	case "snapshot":
		s.Snapshot(ref, "meddled")
	case "lock": // as a backup does
		// A plan cannot tell a backup's work from what the state disables anyway.
		methods := "RelocateVM_Task"
		if o.Get("isTemplate") != "true" {
			methods += "|ReconfigVM_Task"
		}
		if o.Get("powerState") == "stopped" {
			methods += "|Destroy_Task"
		}
		s.DisableMethods(ref, dice.Choose(methods))
		undo = func() {
			if _, err := vm.ObjectName(ctx); err == nil {
				s.DisableMethods(ref)
			}
		}
	case "note":
		err = reconfigure(types.VirtualMachineConfigSpec{Annotation: "meddled", ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: "guestinfo.hand", Value: "yes"}}})
	case "memory":
		err = reconfigure(types.VirtualMachineConfigSpec{MemoryMB: 512})
	case "migrate":
		host := must(s.Find("HostSystem", dice.Choose("DC0_C0_H0|DC0_C0_H1|DC0_C0_H2")))
		err = await(vm.Relocate(ctx, types.VirtualMachineRelocateSpec{Host: &host}, types.VirtualMachineMovePriorityDefaultPriority))
	case "NIC":
		card := &types.VirtualVmxnet3{}
		card.Key, card.UnitNumber = -1, new(int32(firstNICUnit+5))
		card.Backing = &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: "VM Network"}}
		err = reconfigure(types.VirtualMachineConfigSpec{DeviceChange: []types.BaseVirtualDeviceConfigSpec{
			&types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: card},
		}})
	}
	if err != nil {
		return "", nil // the object's state does not allow it
	}
	return fmt.Sprintf("%s, on %s", what, o), undo
}
