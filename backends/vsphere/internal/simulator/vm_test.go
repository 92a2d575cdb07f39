package simulator

import (
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type vmChange = types.VirtualMachineConfigSpec

func TestHotAddRules(t *testing.T) {
	f := setUp(t)
	vm := f.runningVM("web")
	f.fails(&types.CpuHotPlugNotSupported{}, f.reconfigure(vm, vmChange{NumCPUs: 4}))
	f.fails(&types.MemoryHotPlugNotSupported{}, f.reconfigure(vm, vmChange{MemoryMB: 2048}))
	hotAdd := vmChange{CpuHotAddEnabled: new(true), MemoryHotAddEnabled: new(true)}
	for _, cold := range []vmChange{hotAdd, {GuestId: "otherGuest"}, {Firmware: "efi"}, {NumCoresPerSocket: new(int32(2))}} {
		f.fails(&types.InvalidPowerState{}, f.reconfigure(vm, cold))
	}
	cdrom := &types.VirtualCdrom{VirtualDevice: types.VirtualDevice{Key: -1, ControllerKey: 200}}
	f.fails(&types.InvalidPowerState{}, f.changeDevice(vm, "add", "", cdrom))
	f.ok(f.reconfigure(vm, vmChange{NumCPUs: 2, GuestId: "ubuntu64Guest", Annotation: "no change but this"}))

	f.done(vm.PowerOff(f.ctx))
	f.ok(f.reconfigure(vm, hotAdd))
	f.ok(f.changeDevice(vm, "add", "", cdrom))
	f.done(vm.PowerOn(f.ctx))
	f.ok(f.reconfigure(vm, vmChange{NumCPUs: 4, MemoryMB: 2048}))
	f.fails(&types.CpuHotPlugNotSupported{}, f.reconfigure(vm, vmChange{NumCPUs: 2}))
	f.fails(&types.InvalidPowerState{}, f.reconfigure(vm, vmChange{MemoryMB: 1024}))
	summary := read[mo.VirtualMachine](f, vm).Summary.Config
	f.equal([]int32{summary.NumCpu, summary.MemorySizeMB}, []int32{4, 2048})
}

func TestReconfigureIsAllOrNothing(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	before, shrunk := f.config(vm), f.disks(vm)[0]
	shrunk.CapacityInBytes /= 2
	f.fails(&types.InvalidDeviceOperation{}, f.reconfigure(vm, vmChange{
		Name: "renamed", NumCPUs: 4, ExtraConfig: option("a", "b"),
		DeviceChange: append(deviceChange("add", "create", newDisk(1, "")), deviceChange("edit", "", shrunk)...),
	}))
	f.equal(f.config(vm), before)
	f.equal(f.DiskExists("[LocalDS_0] web/web_1.vmdk"), false)
}

func TestStaleChangeVersionIsRefused(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	version := f.config(vm).ChangeVersion
	f.ok(f.reconfigure(vm, vmChange{ChangeVersion: version, NumCPUs: 4}))
	f.fails(&types.ConcurrentAccess{}, f.reconfigure(vm, vmChange{ChangeVersion: version, NumCPUs: 8}))
}

func TestOnlyAnExplicitEmptyStringClears(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	f.ok(f.reconfigure(vm, vmChange{Annotation: "note", ExtraConfig: option("a", "b")}))
	f.ok(f.reconfigure(vm, vmChange{ExtraConfig: append(option("a", ""), option("never", "")...)}))
	f.equal(f.config(vm).Annotation, "note")
	f.equal(f.config(vm).ExtraConfig, option("nvram", "web.nvram"))

	f.callWithEmptyField("ReconfigVM_Task", vm, "<annotation></annotation>")
	f.equal(f.config(vm).Annotation, "")
}

func TestCreateNeedsAHost(t *testing.T) {
	f := setUp(t)
	empty := must(f.folders.HostFolder.CreateCluster(f.ctx, "empty", drs(true)))
	f.fails(&types.NoCompatibleHost{}, f.wait(f.folders.VmFolder.CreateVM(f.ctx, vmSpec("web"), must(empty.ResourcePool(f.ctx)), nil)))
	f.fails(&types.InvalidArgument{}, f.wait(f.folders.VmFolder.CreateVM(f.ctx, vmSpec("web"), must(empty.ResourcePool(f.ctx)), f.host("DC0_C0_H0"))))
	f.ok(f.reconfigureCluster(drs(false)))
	f.fails(&types.InvalidArgument{}, f.wait(f.folders.VmFolder.CreateVM(f.ctx, vmSpec("web"), f.pool, nil)))
	f.equal(read[mo.Folder](f, f.folders.VmFolder).ChildEntity, refs(f.find("VirtualMachine", "base")))
}

func TestGuestShutdown(t *testing.T) {
	f := setUp(t)
	vm := f.runningVM("web")
	f.SetTools(vm.Reference(), ToolsMissing)
	f.equal(must(vm.IsToolsRunning(f.ctx)), false)
	f.fails(&types.ToolsUnavailable{}, vm.ShutdownGuest(f.ctx))

	f.SetTools(vm.Reference(), ToolsHung)
	f.ok(vm.ShutdownGuest(f.ctx))
	f.equal(must(vm.PowerState(f.ctx)), poweredOn)

	f.SetTools(vm.Reference(), ToolsRunning)
	f.ok(vm.ShutdownGuest(f.ctx))
	f.fails(&types.CpuHotPlugNotSupported{}, f.reconfigure(vm, vmChange{NumCPUs: 4})) // without waiting for the guest
	f.ok(vm.WaitForPowerState(f.ctx, poweredOff))
	f.ok(f.reconfigure(vm, vmChange{NumCPUs: 4}))
}

func TestDevicesTakeSlots(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	for _, unit := range []int32{0, 7, 16} {
		f.fails(&types.InvalidDeviceSpec{}, f.changeDevice(vm, "add", "create", newDisk(unit, "")))
	}
	f.fails(&types.FileNotFound{}, f.changeDevice(vm, "add", "", newDisk(1, "[LocalDS_0] none.vmdk")))
	f.ok(f.changeDevice(vm, "add", "create", newDisk(8, "")))
	second := &types.VirtualE1000{}
	second.Backing = standardNetwork("missing")
	f.fails(&types.InvalidDeviceSpec{}, f.changeDevice(vm, "add", "", second))
	f.AddNetwork(f.find("Datacenter", "DC0"), "missing")
	f.ok(f.changeDevice(vm, "add", "", second))

	devices := must(vm.Device(f.ctx))
	f.equal(typeName(devices.FindByKey(4001)), "VirtualE1000")
	f.equal(devices.FindByKey(1000).(types.BaseVirtualController).GetVirtualController().Device, []int32{2000, 2008})
	f.fails(&types.InvalidDeviceSpec{}, f.changeDevice(vm, "remove", "", devices.FindByKey(1000)))
}

func TestDisksGrowAndGo(t *testing.T) {
	f := setUp(t)
	vm := f.runningVM("web")
	disk := f.disks(vm)[0]
	file := backingOf(disk).FileName
	disk.CapacityInBytes = 3 << 30
	f.ok(f.changeDevice(vm, "edit", "", disk))
	f.ok(f.changeDevice(vm, "remove", "", disk))
	f.ok(f.changeDevice(vm, "add", "", newDisk(1, file)))
	disk = f.disks(vm)[0]
	f.equal(disk.CapacityInKB, int64(3<<20))

	f.ok(f.changeDevice(vm, "remove", "destroy", disk))
	f.equal(f.DiskExists(file), false)
}

func TestADiskInASnapshotCannotGrow(t *testing.T) {
	f := setUp(t)
	vm := f.runningVM("web")
	f.Snapshot(vm.Reference(), "before")
	disk := f.disks(vm)[0]
	disk.CapacityInBytes = 4 << 30
	f.fails(&types.InvalidDeviceOperation{}, f.changeDevice(vm, "edit", "", disk))
}

func TestDestroyErasesASharedDiskUnlessItIsDetached(t *testing.T) {
	f := setUp(t)
	owner, careful, careless := f.vm("owner"), f.vm("careful"), f.vm("careless")
	shared := f.diskFiles(owner)[0]
	f.ok(f.changeDevice(careful, "add", "", newDisk(1, shared)))
	f.ok(f.changeDevice(careless, "add", "", newDisk(1, shared)))

	f.ok(f.changeDevice(careful, "remove", "", f.disks(careful)[1]))
	f.ok(f.destroy(careful))
	f.equal(f.DiskExists(shared), true)
	f.ok(f.destroy(careless))
	f.fails(&types.FileNotFound{}, f.wait(owner.PowerOn(f.ctx)))
}

func TestCloneInheritsAllButIdentity(t *testing.T) {
	f := setUp(t)
	source := f.vm("source")
	f.ok(f.reconfigure(source, vmChange{Firmware: "efi", CpuHotAddEnabled: new(true), Annotation: "note", ExtraConfig: option("a", "b")}))
	fields := must(object.GetCustomFieldsManager(f.client))
	f.ok(fields.Set(f.ctx, source.Reference(), must(fields.Add(f.ctx, "marker", "", nil, nil)).Key, "mine"))

	clone := read[mo.VirtualMachine](f, f.result(source.Clone(f.ctx, f.folders.VmFolder, "copy", types.VirtualMachineCloneSpec{})))
	f.equal([]any{clone.Config.Firmware, *clone.Config.CpuHotAddEnabled, clone.Config.Annotation}, []any{"efi", true, "note"})
	f.equal(clone.Config.ExtraConfig, append(option("a", "b"), option("nvram", "copy.nvram")...))
	f.equal(clone.CustomValue[0].(*types.CustomFieldStringValue).Value, "mine")
	f.equal(f.diskFiles(clone), []string{"[LocalDS_0] copy/copy.vmdk"})
	if clone.Config.InstanceUuid == f.config(source).InstanceUuid || f.adapter(clone).MacAddress == f.adapter(source).MacAddress {
		t.Error("the clone has its source's UUID or MAC address")
	}
}

func linuxCustomization(hostname string, addresses ...string) *types.CustomizationSpec {
	spec := &types.CustomizationSpec{Identity: &types.CustomizationLinuxPrep{HostName: &types.CustomizationFixedName{Name: hostname}}}
	for _, address := range addresses {
		spec.NicSettingMap = append(spec.NicSettingMap, types.CustomizationAdapterMapping{
			Adapter: types.CustomizationIPSettings{Ip: &types.CustomizationFixedIp{IpAddress: address}, SubnetMask: "255.255.255.0"},
		})
	}
	return spec
}

func TestCloneFromTemplateHonoursItsSpec(t *testing.T) {
	f := setUp(t)
	base := object.NewVirtualMachine(f.client, f.find("VirtualMachine", "base"))
	spec := types.VirtualMachineCloneSpec{PowerOn: true, Config: &vmChange{
		NumCPUs: 4, MemoryMB: 4096, Annotation: "note", ExtraConfig: option("a", "b"), DeviceChange: deviceChange("add", "create", newDisk(1, "")),
	}}
	clone := func() (*object.Task, error) { return base.Clone(f.ctx, f.folders.VmFolder, "web", spec) }
	f.fails(&types.InvalidArgument{}, f.wait(clone()))
	spec.Location.Pool = new(f.pool.Reference())
	spec.Customization = linuxCustomization("web")
	f.fails(&types.NicSettingMismatch{}, f.wait(clone()))
	spec.Customization = linuxCustomization("web.example.com", "192.0.2.11")
	f.fails(&types.InvalidArgument{}, f.wait(clone()))
	spec.Customization = linuxCustomization("web-1", "192.0.2.11")

	made := object.NewVirtualMachine(f.client, f.result(clone()))
	must(made.WaitForIP(f.ctx))
	vm := read[mo.VirtualMachine](f, made)
	f.equal([]any{vm.Config.Hardware.NumCPU, vm.Config.Hardware.MemoryMB, vm.Config.Annotation}, []any{int32(4), int32(4096), "note"})
	f.equal(vm.Config.ExtraConfig[1:], option("a", "b"))
	f.equal(f.diskFiles(vm), []string{"[LocalDS_0] web/web.vmdk", "[LocalDS_0] web/web_1.vmdk"})
	f.equal([]string{vm.Guest.HostName, vm.Guest.IpAddress}, []string{"web-1", "192.0.2.11"})
	f.equal(f.Customization(vm.Self), spec.Customization)
	f.equal(len(f.disks(base)), 1)
}

func TestCustomizationWaitsForPowerOn(t *testing.T) {
	f := setUp(t)
	vm, spec := f.vm("web"), linuxCustomization("web", "192.0.2.11")
	spec.Identity = &types.CustomizationSysprep{UserData: types.CustomizationUserData{ComputerName: &types.CustomizationFixedName{Name: strings.Repeat("w", 16)}}}
	f.fails(&types.InvalidArgument{}, f.wait(vm.Customize(f.ctx, *spec)))
	spec = linuxCustomization("web", "192.0.2.11")
	f.done(vm.Customize(f.ctx, *spec))
	f.fails(&types.CustomizationPending{}, f.wait(vm.Customize(f.ctx, *spec)))
	f.equal(read[mo.VirtualMachine](f, vm).Guest.IpAddress, "")
	powerOn := &types.PowerOnMultiVM_Task{This: f.find("Datacenter", "DC0"), Vm: refs(vm)}
	f.ok(errorOf(methods.PowerOnMultiVM_Task(f.ctx, f.client, powerOn)))
	f.equal(must(vm.WaitForIP(f.ctx)), "192.0.2.11")
}

func TestRelocateKeepsTheListsRight(t *testing.T) {
	f := setUp(t)
	vm, local, target := f.runningVM("web"), f.find("Datastore", "LocalDS_0"), f.host("DC0_C0_H1")
	f.ok(f.changeDevice(vm, "add", "create", newDisk(1, "")))
	folder, pool := f.folder(f.folders.VmFolder, "new"), must(f.pool.Create(f.ctx, "new", types.DefaultResourceConfigSpec()))
	nfs := must(f.mountNFS("DC0_C0_H1", "nfs", "/export"))
	spec := types.VirtualMachineRelocateSpec{
		Folder: new(folder.Reference()), Pool: new(pool.Reference()), Host: new(f.host("DC0_C0_H2").Reference()), Datastore: new(nfs.Reference()),
		Disk: []types.VirtualMachineRelocateSpecDiskLocator{{DiskId: 2001, Datastore: local}},
	}
	f.fails(&types.InvalidDatastore{}, f.wait(vm.Relocate(f.ctx, spec, "")))
	spec.Host = nil
	f.done(vm.Relocate(f.ctx, spec, ""))

	f.equal(f.config(vm).Files.VmPathName, "[nfs] web/web.vmx")
	f.equal(f.diskFiles(vm), []string{"[nfs] web/web.vmdk", "[LocalDS_0] web/web_1.vmdk"})
	f.equal(f.DiskExists("[LocalDS_0] web/web.vmdk"), false)
	for _, list := range [][]reference{
		read[mo.Folder](f, folder).ChildEntity, read[mo.ResourcePool](f, pool).Vm, read[mo.HostSystem](f, target).Vm, read[mo.Datastore](f, nfs).Vm,
	} {
		f.equal(list, refs(vm))
	}
	f.equal(read[mo.ResourcePool](f, f.pool).Vm, refs())
	f.equal(read[mo.HostSystem](f, f.host("DC0_C0_H0")).Vm, refs(f.find("VirtualMachine", "base")))
}

func TestTemplateAndBack(t *testing.T) {
	f := setUp(t)
	vm := f.runningVM("web")
	f.fails(&types.InvalidPowerState{}, vm.MarkAsTemplate(f.ctx))
	f.done(vm.PowerOff(f.ctx))
	f.ok(vm.MarkAsTemplate(f.ctx))
	f.equal(read[mo.ResourcePool](f, f.pool).Vm, refs())
	f.fails(&types.NotSupported{}, f.wait(vm.PowerOn(f.ctx)))
	f.fails(&types.NotSupported{}, f.reconfigure(vm, vmChange{NumCPUs: 4}))
	f.ok(f.reconfigure(vm, vmChange{Name: "image", Annotation: "note"}))

	f.ok(vm.MarkAsVirtualMachine(f.ctx, *f.pool, nil))
	f.equal(read[mo.ResourcePool](f, f.pool).Vm, refs(vm))
	f.equal([]any{f.config(vm).Template, f.config(vm).Name}, []any{false, "image"})
}

func TestSuspendedVMKeepsItsHardware(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	f.fails(&types.InvalidPowerState{}, f.wait(vm.Suspend(f.ctx)))
	f.done(vm.PowerOn(f.ctx))
	f.fails(&types.InvalidPowerState{}, vm.Unregister(f.ctx))
	f.done(vm.Suspend(f.ctx))
	f.fails(&types.InvalidPowerState{}, f.reconfigure(vm, vmChange{NumCPUs: 4}))
	f.fails(&types.InvalidPowerState{}, f.changeDevice(vm, "add", "create", newDisk(1, "")))
	f.ok(vm.Unregister(f.ctx))
	f.equal([]bool{f.exists(vm), f.DiskExists("[LocalDS_0] web/web.vmdk")}, []bool{false, true})
}

func TestInvalidSettingsAreRefused(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	for _, change := range []vmChange{{NumCPUs: -1}, {NumCoresPerSocket: new(int32(3))}, {MemoryMB: 1025}, {GuestId: "none"}, {Firmware: "uefi"}} {
		f.fails(&types.InvalidArgument{}, f.reconfigure(vm, change))
	}
	f.fails(&types.InvalidVmConfig{}, f.reconfigure(vm, vmChange{BootOptions: &types.VirtualMachineBootOptions{EfiSecureBootEnabled: new(true)}}))
}

func TestRelocateToAnotherDatacenter(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	folders := must(must(object.NewRootFolder(f.client).CreateDatacenter(f.ctx, "DC1")).Folders(f.ctx))
	compute := f.result(folders.HostFolder.AddStandaloneHost(f.ctx, hostSpec("esx"), true, nil, nil))
	spec := types.VirtualMachineRelocateSpec{
		Pool: read[mo.ComputeResource](f, compute).ResourcePool, Datastore: new(must(f.mountNFS("esx", "nfs", "/export")).Reference()),
	}
	f.fails(&types.CannotAccessNetwork{}, f.wait(vm.Relocate(f.ctx, spec, "")))
	spec.DeviceChange = deviceChange("edit", "", f.adapter(vm)) // by name, so the other datacenter's "VM Network"
	f.done(vm.Relocate(f.ctx, spec, ""))
	f.equal(read[mo.Folder](f, folders.VmFolder).ChildEntity, refs(vm))
	f.equal(read[mo.VirtualMachine](f, vm).Network, read[mo.HostSystem](f, f.host("esx")).Network)
}
