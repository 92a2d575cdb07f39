package simulator

import (
	"cmp"
	"path"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handlePlacement() {
	handle(v, func(c *call, vm *mo.VirtualMachine, request *types.RelocateVM_Task) error {
		return c.relocate(vm, request.Spec)
	})
	handle(v, func(c *call, vm *mo.VirtualMachine, request *types.MigrateVM_Task) error {
		return c.relocate(vm, types.VirtualMachineRelocateSpec{Pool: request.Pool, Host: request.Host})
	})
	handle(v, func(c *call, vm *mo.VirtualMachine, _ *types.MarkAsTemplate) error { return c.markAsTemplate(vm) })
	handle(v, (*call).markAsVM)
}

// vmLists are the lists that a VM is on: those of its host, pool, datastores and networks.
func (v *vcenter) vmLists(vm *mo.VirtualMachine) []*[]reference {
	lists := []*[]reference{&get[mo.HostSystem](v, *vm.Runtime.Host).Vm}
	if vm.ResourcePool != nil {
		lists = append(lists, &get[mo.ResourcePool](v, *vm.ResourcePool).Vm)
	}
	for _, datastore := range all[mo.Datastore](v, vm.Datastore) {
		lists = append(lists, &datastore.Vm)
	}
	for _, network := range all[mo.Network](v, vm.Network) {
		lists = append(lists, &network.Vm)
	}
	return lists
}

func (v *vcenter) list(vm *mo.VirtualMachine) {
	for _, list := range v.vmLists(vm) {
		*list = append(*list, vm.Self)
	}
}

func (v *vcenter) unlist(vm *mo.VirtualMachine) {
	for _, list := range v.vmLists(vm) {
		*list = without(*list, vm.Self)
	}
}

func (v *vcenter) computeOf(vm *mo.VirtualMachine) reference {
	return *v.entity(*vm.Runtime.Host).Parent
}

// place sets the pool and host of a VM that is on no list. A VM in a vApp has no folder, and a template has no pool.
func (v *vcenter) place(vm *mo.VirtualMachine, pool *mo.ResourcePool, host *mo.HostSystem) {
	if vm.Runtime.Host != nil && (v.computeOf(vm) != *host.Parent || pool == nil) {
		v.leaveGroups(v.computeOf(vm), vm.Self)
	}
	vm.Runtime.Host, vm.ResourcePool, vm.ParentVApp = &host.Self, nil, nil
	vm.EnvironmentBrowser = *get[mo.ComputeResource](v, *host.Parent).EnvironmentBrowser
	if pool != nil {
		vm.ResourcePool = &pool.Self
	}
	if pool != nil && pool.Self.Type == "VirtualApp" {
		vm.ParentVApp = &pool.Self
		v.setParent(&vm.ManagedEntity, nil)
	} else if vm.Parent == nil {
		v.setParent(&vm.ManagedEntity, &v.datacenterOf(host.Self).VmFolder)
	}
}

// move is place for a VM that is listed. A nil host keeps the VM's own.
func (v *vcenter) move(vm *mo.VirtualMachine, pool *mo.ResourcePool, host *mo.HostSystem) {
	v.unlist(vm)
	v.place(vm, pool, cmp.Or(host, get[mo.HostSystem](v, *vm.Runtime.Host)))
	v.list(vm)
	summarize(vm)
}

// checkAccess refuses a host that lacks one of the VM's datastores or networks.
func (d *draft) checkAccess(host *mo.HostSystem) error {
	for _, ref := range d.datastores() {
		if name := d.entity(ref).Name; !slices.Contains(host.Datastore, ref) {
			return refuse(&types.InvalidDatastore{Datastore: &ref, Name: name}, "The host %s does not mount the datastore %s.", host.Name, name)
		}
	}
	for _, ref := range d.networks() {
		if !slices.Contains(host.Network, ref) {
			return refuse(&types.CannotAccessNetwork{Network: &ref}, "The host %s has no access to the network %s.", host.Name, d.entity(ref).Name)
		}
	}
	return nil
}

// chooseHost checks the host that was asked for. Without one, it takes the current host of a VM if that will do, and
// else the compute resource's emptiest that will.
func (d *draft) chooseHost(owner reference, asked, current *reference) (*mo.HostSystem, error) {
	members := get[mo.ComputeResource](d.vcenter, owner).Host
	if d.datacenterOf(owner) != d.datacenter {
		return nil, invalidArgument("pool")
	}
	if asked != nil {
		if !slices.Contains(members, *asked) {
			return nil, invalidArgument("host")
		}
		members = []reference{*asked}
	}
	isCurrent := func(host *mo.HostSystem) bool { return current != nil && host.Self == *current }
	load := func(host *mo.HostSystem) int {
		if isCurrent(host) {
			return -1
		}
		return len(host.Vm)
	}
	hosts := all[mo.HostSystem](d.vcenter, members)
	slices.SortStableFunc(hosts, func(a, b *mo.HostSystem) int { return load(a) - load(b) })
	err := refuse(&types.NoCompatibleHost{}, "No host is compatible with the virtual machine.")
	for _, host := range hosts {
		if !isAvailable(host) && !isCurrent(host) {
			err = refuse(&types.InvalidHostState{Host: &host.Self}, "The host %s is in maintenance mode or disconnected.", host.Name)
		} else if err = d.checkAccess(host); err == nil {
			return host, nil
		}
	}
	return nil, err
}

// destination is where a relocation or a clone of a VM runs: what the spec leaves out stays as it is.
func (d *draft) destination(vm *mo.VirtualMachine, spec types.VirtualMachineRelocateSpec) (*mo.ResourcePool, *mo.HostSystem, error) {
	pool, err := optional[mo.ResourcePool](d.vcenter, cmp.Or(spec.Pool, vm.ResourcePool))
	if err != nil {
		return nil, nil, err
	}
	if spec.Pool == nil {
		spec.Host = cmp.Or(spec.Host, vm.Runtime.Host)
	}
	host, err := optional[mo.HostSystem](d.vcenter, spec.Host)
	if err != nil {
		return nil, nil, err
	}
	var owner reference
	if d.config.Template && host != nil {
		owner = *host.Parent
	} else {
		owner = pool.Owner
	}
	if host == nil && d.power == poweredOn && d.lacksDRS(owner) {
		return nil, nil, invalidArgument("spec.host")
	}
	current := vm.Runtime.Host
	if d.config.InstanceUuid != vm.Config.InstanceUuid {
		current = nil // a clone has no host yet
	}
	if d.config.Template {
		pool = nil
	}
	host, err = d.chooseHost(owner, spec.Host, current)
	return pool, host, err
}

func (v *vcenter) relocate(vm *mo.VirtualMachine, spec types.VirtualMachineRelocateSpec) error {
	d := v.draftOf(vm)
	oldHome := d.home
	folder, err := d.relocateFolder(vm, spec)
	if err != nil {
		return err
	}
	if err := d.relocateFiles(spec); err != nil {
		return err
	}
	// Of the device changes, a relocation takes only the networks of existing adapters.
	if err := d.changeDevices(slices.DeleteFunc(spec.DeviceChange, func(change types.BaseVirtualDeviceConfigSpec) bool {
		_, adapter := change.GetVirtualDeviceConfigSpec().Device.(types.BaseVirtualEthernetCard)
		return !adapter || change.GetVirtualDeviceConfigSpec().Operation != types.VirtualDeviceConfigSpecOperationEdit
	})); err != nil {
		return err
	}
	pool, host, err := d.destination(vm, spec)
	if err != nil {
		return err
	}
	delete(v.homes, oldHome)
	v.unlist(vm)
	if folder != nil {
		v.setParent(&vm.ManagedEntity, &folder.Self)
	}
	v.place(vm, pool, host)
	d.commit(vm)
	return nil
}

// relocateFolder returns the VM's new folder, or nil if it stays. The pool decides the datacenter.
func (d *draft) relocateFolder(vm *mo.VirtualMachine, spec types.VirtualMachineRelocateSpec) (*mo.Folder, error) {
	pool, err := optional[mo.ResourcePool](d.vcenter, spec.Pool)
	if err != nil {
		return nil, err
	}
	if pool != nil && d.datacenterOf(pool.Self) != d.datacenter {
		d.datacenter = d.datacenterOf(pool.Self)
		spec.Folder = cmp.Or(spec.Folder, &d.datacenter.VmFolder)
	}
	folder, err := optional[mo.Folder](d.vcenter, spec.Folder)
	if folder == nil {
		return nil, err
	}
	if !holds(folder, "VirtualMachine") || d.datacenterOf(folder.Self) != d.datacenter {
		return nil, invalidArgument("spec.folder")
	}
	return folder, d.checkUnique(vm.Name, folder.ChildEntity, vm.Self)
}

func (d *draft) relocateFiles(spec types.VirtualMachineRelocateSpec) error {
	datastore, err := optional[mo.Datastore](d.vcenter, spec.Datastore)
	if err != nil {
		return err
	}
	if datastore != nil && datastore.Self != d.home.datastore {
		if d.config.Template {
			return notSupported("a template cannot change its datastore")
		}
		d.settleIn(datastore.Self, path.Base(d.home.path))
	}
	return d.transferDisks(spec, false)
}

func (v *vcenter) markAsTemplate(vm *mo.VirtualMachine) error {
	if vm.Config.Template {
		return notSupported(vm.Name + " is a template already")
	}
	if vm.Runtime.PowerState != poweredOff {
		return wrongPowerState(vm.Runtime.PowerState, poweredOff)
	}
	vm.Config.Template, vm.Config.ChangeVersion = true, v.nextVersion()
	v.move(vm, nil, nil)
	return nil
}

func (c *call) markAsVM(vm *mo.VirtualMachine, request *types.MarkAsVirtualMachine) error {
	if !vm.Config.Template {
		return notSupported(vm.Name + " is not a template")
	}
	d := c.draftOf(vm)
	d.config.Template, d.config.ContentLibItemInfo = false, nil // the library loses its item
	pool, host, err := d.destination(vm, types.VirtualMachineRelocateSpec{Pool: &request.Pool, Host: request.Host})
	if err != nil {
		return err
	}
	c.unlist(vm)
	c.place(vm, pool, host)
	d.commit(vm)
	return nil
}
