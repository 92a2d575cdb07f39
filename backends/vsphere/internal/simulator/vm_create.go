package simulator

import (
	"cmp"
	"path"
	"time"

	"github.com/google/uuid"
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/simulator/esx"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleCreation() {
	returning(v, func(c *call, folder *mo.Folder, request *types.CreateVM_Task) (reference, error) {
		if get[mo.VirtualApp](v, request.Pool) != nil {
			return reference{}, notSupported("a VM is made in a vApp by CreateChildVM_Task")
		}
		return c.createVM(folder, &request.Config, request.Pool, request.Host)
	})
	returning(v, func(c *call, app *mo.VirtualApp, request *types.CreateChildVM_Task) (reference, error) {
		return c.createVM(get[mo.Folder](v, *app.ParentFolder), &request.Config, app.Self, request.Host)
	})
	returning(v, (*call).cloneVM)
}

func blankConfig() *types.VirtualMachineConfigInfo {
	resources := types.DefaultResourceConfigSpec()
	return &types.VirtualMachineConfigInfo{
		Version: esx.HardwareVersion, GuestId: "otherGuest", Firmware: "bios",
		Hardware:      types.VirtualHardware{NumCPU: 1, NumCoresPerSocket: new(int32(1)), MemoryMB: 32, Device: deepCopy(esx.VirtualDevice)},
		CpuAllocation: &resources.CpuAllocation, MemoryAllocation: &resources.MemoryAllocation,
		CpuHotAddEnabled: new(false), CpuHotRemoveEnabled: new(false), MemoryHotAddEnabled: new(false),
		Tools: &types.ToolsConfigInfo{}, BootOptions: &types.VirtualMachineBootOptions{EfiSecureBootEnabled: new(false)},
	}
}

// newDraft starts a VM from a configuration, with its own identity and directory.
func (v *vcenter) newDraft(config *types.VirtualMachineConfigInfo, name string, folder *mo.Folder, home datastoreFile) *draft {
	config.Name, config.Uuid, config.InstanceUuid, config.CreateDate = name, uuid.NewString(), uuid.NewString(), new(time.Now())
	config.Template, config.ContentLibItemInfo = false, nil
	config.ExtraConfig = setOption(config.ExtraConfig, &types.OptionValue{Key: "nvram", Value: name + ".nvram"})
	d := &draft{vcenter: v, config: config, datacenter: v.datacenterOf(folder.Self), power: poweredOff, written: map[datastoreFile]int64{}}
	if path.Ext(home.path) == ".vmx" {
		home.path = path.Dir(home.path)
	}
	d.settleIn(home.datastore, cmp.Or(home.path, name))
	return d
}

// register adds the drafted VM to the inventory. A template has no pool.
func (d *draft) register(folder *mo.Folder, pool *mo.ResourcePool, host *mo.HostSystem) *mo.VirtualMachine {
	created := &vcsim.VirtualMachine{VirtualMachine: mo.VirtualMachine{
		Config: d.config, Guest: &types.GuestInfo{},
		Runtime: types.VirtualMachineRuntimeInfo{PowerState: poweredOff, ConnectionState: types.VirtualMachineConnectionStateConnected},
		// govmomi's snapshots write to these three.
		Layout: &types.VirtualMachineFileLayout{}, LayoutEx: &types.VirtualMachineFileLayoutEx{}, Storage: &types.VirtualMachineStorageInfo{},
	}}
	d.guests[d.add(folder.Self, created, d.config.Name)] = &guest{policies: map[int32]string{}}
	vm := &created.VirtualMachine
	d.place(vm, pool, host)
	d.commit(vm)
	return vm
}

func (v *vcenter) createVM(folder *mo.Folder, spec *types.VirtualMachineConfigSpec, poolRef reference, hostRef *reference) (reference, error) {
	name, err := v.nameInFolder(folder, "VirtualMachine", spec.Name)
	if err != nil {
		return reference{}, err
	}
	if spec.Files == nil {
		return reference{}, invalidArgument("config.files.vmPathName")
	}
	home, err := v.parsePath(v.datacenterOf(folder.Self), spec.Files.VmPathName)
	if err != nil {
		return reference{}, err
	}
	pool, err := need[mo.ResourcePool](v, poolRef)
	if err != nil {
		return reference{}, err
	}
	if hostRef == nil && v.lacksDRS(pool.Owner) {
		return reference{}, invalidArgument("host")
	}
	d := v.newDraft(blankConfig(), name, folder, home)
	if err := d.apply(spec, true); err != nil {
		return reference{}, err
	}
	host, err := d.chooseHost(pool.Owner, hostRef, nil)
	if err != nil {
		return reference{}, err
	}
	return d.register(folder, pool, host).Self, nil
}

func (c *call) cloneVM(source *mo.VirtualMachine, request *types.CloneVM_Task) (reference, error) {
	spec := request.Spec
	folder, err := need[mo.Folder](c.vcenter, request.Folder)
	if err != nil {
		return reference{}, err
	}
	d, err := c.draftClone(source, folder, request)
	if err != nil {
		return reference{}, err
	}
	if spec.Location.Pool == nil && source.Config.Template && !spec.Template {
		return reference{}, invalidArgument("spec.location.pool")
	}
	d.config.Template = spec.Template
	pool, host, err := d.destination(source, spec.Location)
	if err != nil {
		return reference{}, err
	}
	if spec.Customization != nil {
		if err := checkCustomization(spec.Customization, d.config); err != nil {
			return reference{}, err
		}
	}
	clone := d.register(folder, pool, host)
	clone.CustomValue, clone.Value = deepCopy(source.CustomValue), deepCopy(source.Value)
	c.guests[clone.Self].tools, c.guests[clone.Self].unbootable = c.guests[source.Self].tools, c.guests[source.Self].unbootable
	c.scheduleCustomization(clone, spec.Customization)
	if spec.PowerOn && !spec.Template {
		return clone.Self, c.powerOn(clone)
	}
	return clone.Self, nil
}

// draftClone copies all of a VM's configuration but its identity, then makes the request's changes.
func (c *call) draftClone(source *mo.VirtualMachine, folder *mo.Folder, request *types.CloneVM_Task) (*draft, error) {
	name, err := c.nameInFolder(folder, "VirtualMachine", request.Name)
	if err != nil {
		return nil, err
	}
	location := request.Spec.Location
	datastore, err := need[mo.Datastore](c.vcenter, *cmp.Or(location.Datastore, new(c.homeOf(source).datastore)))
	if err != nil {
		return nil, err
	}
	d := c.newDraft(deepCopy(source.Config), name, folder, datastoreFile{datastore: datastore.Self})
	if location.DiskMoveType == string(types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking) {
		if err = d.linkDisks(); request.Spec.Snapshot == nil {
			err = invalidArgument("spec.snapshot")
		}
	} else {
		err = d.transferDisks(location, true)
	}
	if err != nil {
		return nil, err
	}
	config := cmp.Or(request.Spec.Config, &types.VirtualMachineConfigSpec{})
	config.DeviceChange = append(location.DeviceChange, config.DeviceChange...)
	if err := d.apply(config, c.sent("spec", "config", "annotation")); err != nil {
		return nil, err
	}
	d.erased = nil // a clone only ever drops its own copy of a disk
	inherited := map[string]bool{}
	for _, card := range devicesOf[types.BaseVirtualEthernetCard](source.Config) {
		inherited[card.GetVirtualEthernetCard().MacAddress] = true
	}
	for _, card := range devicesOf[types.BaseVirtualEthernetCard](d.config) {
		if inherited[card.GetVirtualEthernetCard().MacAddress] {
			c.assignMAC(card.GetVirtualEthernetCard())
		}
	}
	return d, nil
}
