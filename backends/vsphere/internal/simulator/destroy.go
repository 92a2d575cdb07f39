package simulator

import (
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleDestroy() {
	handle(v, func(c *call, this *mo.ManagedEntity, _ *types.Destroy_Task) error { return c.destroy(this) })
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.UnregisterVM) error {
		if err := needPowerOff(vm); err != nil {
			return err
		}
		c.unregister(vm)
		return nil
	})
	handle(v, func(c *call, pool *mo.ResourcePool, _ *types.DestroyChildren) error {
		c.removeChildPools(pool)
		return nil
	})
}

func (v *vcenter) destroy(entity *mo.ManagedEntity) error {
	ref := entity.Self
	if isBuiltIn(entity) {
		return notSupported(entity.Name + " cannot be destroyed")
	}
	switch ref.Type {
	case "VirtualMachine":
		return v.destroyVM(get[mo.VirtualMachine](v, ref))
	case "Folder", "StoragePod", "VirtualApp":
		return v.destroyWithChildren(entity)
	case "ResourcePool":
		v.removePool(get[mo.ResourcePool](v, ref))
		return nil
	case "Datacenter":
		v.evict(ref)
		return nil
	}
	if err := v.checkRemovable(entity); err != nil {
		return err
	}
	dc := v.datacenterOf(ref)
	if dvs := get[mo.DistributedVirtualSwitch](v, ref); dvs != nil {
		for _, group := range dvs.Portgroup {
			v.forget(group)
		}
	}
	v.evict(ref)
	v.reindex(dc)
	return nil
}

// destroyWithChildren commits child by child, so a failure leaves it half done.
func (v *vcenter) destroyWithChildren(entity *mo.ManagedEntity) error {
	children := v.children(entity.Self)
	if folder := get[mo.Folder](v, entity.Self); folder != nil && len(children) > 0 && (holds(folder, "Datastore") || holds(folder, "Network")) {
		return inUse(entity.Self, entity.Name)
	}
	if err := eachInTurn(v, children, v.destroy); err != nil {
		return err
	}
	v.forget(entity.Self)
	return nil
}

// checkRemovable has the rules for hosts, datastores, networks and switches. A cluster has none.
func (v *vcenter) checkRemovable(entity *mo.ManagedEntity) error {
	ref := entity.Self
	switch ref.Type {
	case "HostSystem":
		host := get[mo.HostSystem](v, ref)
		if host.Parent.Type == "ComputeResource" {
			return notSupported("a standalone host goes with its compute resource")
		}
		if isAvailable(host) {
			return invalidState("the host is neither in maintenance mode nor disconnected")
		}
	case "Datastore", "Network": // they go by themselves, once no host has them
		return inUse(ref, entity.Name)
	case "DistributedVirtualPortgroup":
		if group := get[mo.DistributedVirtualPortgroup](v, ref); len(group.Vm) > 0 || isTrue(group.Config.Uplink) || v.hasAdapters(group) {
			return inUse(ref, entity.Name)
		}
	case switchType:
		for _, group := range all[mo.Network](v, get[mo.DistributedVirtualSwitch](v, ref).Portgroup) {
			if len(group.Vm) > 0 {
				return inUse(group.Self, group.Name)
			}
		}
	}
	return nil
}

// evict takes an object and all below it out of the inventory. VMs keep their files, and may be running.
func (v *vcenter) evict(root reference) {
	below := v.descendants(root)
	for _, vm := range all[mo.VirtualMachine](v, below) {
		v.unregister(vm)
	}
	for _, ref := range slices.Backward(append([]reference{root}, below...)) {
		if host := get[mo.HostSystem](v, ref); host != nil {
			v.leaveGroups(*host.Parent, ref)
			v.registry.Remove(v.service.Context, *host.ConfigManager.DatastoreSystem)
			v.registry.Remove(v.service.Context, *host.ConfigManager.NetworkSystem)
		}
		if v.lookup(ref) != nil {
			v.forget(ref)
		}
	}
}

// destroyVM erases every attached disk, even one that another VM has too.
func (v *vcenter) destroyVM(vm *mo.VirtualMachine) error {
	if err := needPowerOff(vm); err != nil {
		return err
	}
	for _, file := range v.erasedWith(vm) {
		delete(v.disks, file)
	}
	delete(v.homes, v.homeOf(vm))
	v.unregister(vm)
	return nil
}

func (v *vcenter) unregister(vm *mo.VirtualMachine) {
	v.leaveGroups(v.computeOf(vm), vm.Self)
	v.unlist(vm)
	delete(v.guests, vm.Self)
	v.forget(vm.Self)
}
