package simulator

import (
	"fmt"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// createDefaultInventory makes the datacenter DC0. In it, the DRS cluster DC0_C0 has three hosts, DC0_C0_H0 to H2, which
// share the datastore LocalDS_0, the network "VM Network" and the switch DVS0 with its port group DC0_DVPG0. The only
// VM is the template base.
func (v *vcenter) createDefaultInventory() error {
	v.content().About.InstanceUuid = uuid.NewString() // govmomi gives all its simulators the same
	v.content().About.ApiVersion = v.options.APIVersion
	root := get[mo.Folder](v, v.content().RootFolder)
	root.Permission = deepCopy(root.Permission) // govmomi shares them among its simulators
	ref, err := v.createDatacenter(root, "DC0")
	if err != nil {
		return err
	}
	dc := get[mo.Datacenter](v, ref)
	cluster, err := v.createCluster(get[mo.Folder](v, dc.HostFolder), "DC0_C0", &types.ClusterConfigSpecEx{DrsConfig: &types.ClusterDrsConfigInfo{Enabled: new(true)}})
	if err != nil {
		return err
	}
	switchSpec := &types.DVSConfigSpec{Name: "DVS0"}
	for i := range 3 {
		host := v.addHost(cluster, types.HostConnectSpec{HostName: fmt.Sprint("DC0_C0_H", i), SslThumbprint: anyThumbprint}, true)
		if _, err := v.mountLocal(get[mo.HostSystem](v, host), "LocalDS_0", "/LocalDS_0"); err != nil {
			return err
		}
		switchSpec.Host = append(switchSpec.Host, types.DistributedVirtualSwitchHostMemberConfigSpec{Operation: "add", Host: host})
	}
	dvs, err := v.createSwitch(get[mo.Folder](v, dc.NetworkFolder), types.DVSCreateSpec{ConfigSpec: switchSpec})
	if err != nil {
		return err
	}
	if _, err := v.createPortGroup(get[mo.DistributedVirtualSwitch](v, dvs), types.DVPortgroupConfigSpec{Name: "DC0_DVPG0", Type: "earlyBinding", NumPorts: 8}); err != nil {
		return err
	}
	network := &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: "VM Network"}}
	base, err := v.createVM(get[mo.Folder](v, dc.VmFolder), plainVM("base", network), *get[mo.ComputeResource](v, cluster).ResourcePool, nil)
	if err != nil {
		return err
	}
	return v.markAsTemplate(get[mo.VirtualMachine](v, base))
}

// plainVM has 2 CPUs, 1 GiB of memory, a thin disk of 1 GiB at scsi0:0 on LocalDS_0, and one network adapter.
func plainVM(name string, network types.BaseVirtualDeviceBackingInfo) *types.VirtualMachineConfigSpec {
	controller, disk, adapter := &types.ParaVirtualSCSIController{}, &types.VirtualDisk{CapacityInBytes: 1 << 30}, &types.VirtualVmxnet3{}
	controller.Key, controller.SharedBus = -1, types.VirtualSCSISharingNoSharing
	disk.Key, disk.ControllerKey, disk.UnitNumber = -2, controller.Key, new(int32(0))
	disk.Backing = &types.VirtualDiskFlatVer2BackingInfo{DiskMode: string(types.VirtualDiskModePersistent), ThinProvisioned: new(true)}
	adapter.Key, adapter.Backing = -3, network
	const add = types.VirtualDeviceConfigSpecOperationAdd
	return &types.VirtualMachineConfigSpec{
		Name: name, GuestId: "ubuntu64Guest", NumCPUs: 2, MemoryMB: 1024, Files: &types.VirtualMachineFileInfo{VmPathName: "[LocalDS_0]"},
		DeviceChange: []types.BaseVirtualDeviceConfigSpec{
			&types.VirtualDeviceConfigSpec{Operation: add, Device: controller},
			&types.VirtualDeviceConfigSpec{Operation: add, Device: disk, FileOperation: types.VirtualDeviceConfigSpecFileOperationCreate},
			&types.VirtualDeviceConfigSpec{Operation: add, Device: adapter},
		},
	}
}

// Seed adds an inventory for benchmarks to DC0: the folders folder-00 and so on, and the running VMs vm-00000 and so on,
// spread evenly over them. Each VM has 2 CPUs, 1 GiB, one disk, one adapter on DC0_DVPG0, a note and the extraConfig
// key guestinfo.role.
func (s *Server) Seed(folders, vms int) error {
	return s.SeedShaped(folders, vms, func(*types.VirtualMachineConfigSpec) {})
}

// SeedShaped is Seed, and lets shape add to each VM before it is created.
func (s *Server) SeedShaped(folders, vms int, shape func(*types.VirtualMachineConfigSpec)) error {
	cluster, err := s.Find("ClusterComputeResource", "DC0_C0")
	if err != nil {
		return err
	}
	portGroup, err := s.Find("DistributedVirtualPortgroup", "DC0_DVPG0")
	if err != nil {
		return err
	}
	if folders < 1 {
		return fmt.Errorf("cannot spread VMs over %d folders", folders)
	}
	s.control(func(v *vcenter) {
		err = v.seed(get[mo.ComputeResource](v, cluster), get[mo.DistributedVirtualPortgroup](v, portGroup), folders, vms, shape)
	})
	return err
}

func (v *vcenter) seed(cluster *mo.ComputeResource, group *mo.DistributedVirtualPortgroup, folderCount, vms int, shape func(*types.VirtualMachineConfigSpec)) error {
	folders := make([]*mo.Folder, folderCount)
	for i := range folders {
		ref, err := v.createFolder(get[mo.Folder](v, v.datacenterOf(cluster.Self).VmFolder), fmt.Sprintf("folder-%02d", i))
		if err != nil {
			return err
		}
		folders[i] = get[mo.Folder](v, ref)
	}
	port := &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{Port: types.DistributedVirtualSwitchPortConnection{
		SwitchUuid: get[mo.DistributedVirtualSwitch](v, *group.Config.DistributedVirtualSwitch).Uuid, PortgroupKey: group.Key,
	}}
	for i := range vms {
		spec := plainVM(fmt.Sprintf("vm-%05d", i), port)
		spec.Annotation = fmt.Sprint("Benchmark machine ", i)
		spec.ExtraConfig = []types.BaseOptionValue{&types.OptionValue{Key: "guestinfo.role", Value: "benchmark"}}
		shape(spec)
		vm, err := v.createVM(folders[i%folderCount], spec, *cluster.ResourcePool, nil)
		if err != nil {
			return err
		}
		v.setPower(get[mo.VirtualMachine](v, vm), poweredOn)
	}
	return nil
}
