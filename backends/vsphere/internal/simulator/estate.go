package simulator

import (
	"errors"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// The secrets that the guests of the estate hold.
const (
	CanaryInMachineID = "canary-private-key"
	CanaryInGuestInfo = "canary-node-configuration"
	CanaryInOVF       = "canary-root-password"
)

// ServiceAccount has a permission on the estate's cluster.
const ServiceAccount = `VSPHERE.LOCAL\wcp-storage-user-5c1f7b0e-41d2-4b6a-9f3e-2a7d8c90e1b4`

const restrictedRole = 736455233

// Estate lists what is somebody else's in a lived-in vCenter.
type Estate struct {
	Objects []types.ManagedObjectReference
	Volumes []string // the files of Kubernetes' volumes
}

// LiveIn adds to the default inventory what a hosted vCenter has after some years.
//
// The account's own are the Kubernetes nodes node-1 to node-3, each with two volumes; the VM parent, which has
// a linked clone; the VM spare; the folders images, k8s and unused; and the pool recovery. All else is somebody else's.
func (s *Server) LiveIn() (Estate, error) {
	cluster, err := s.Find("ClusterComputeResource", "DC0_C0")
	if err != nil {
		return Estate{}, err
	}
	b := &estateBuilder{}
	s.control(func(v *vcenter) {
		b.vcenter, b.cluster = v, get[mo.ComputeResource](v, cluster)
		b.top = get[mo.Folder](v, v.datacenterOf(cluster).VmFolder)
		for _, add := range []func(){b.addProvider, b.addServices, b.addSupervisor, b.addProducts, b.addKubernetes} {
			add()
		}
	})
	return b.Estate, b.err
}

type estateBuilder struct {
	*vcenter
	Estate
	cluster *mo.ComputeResource
	top     *mo.Folder
	err     error
}

func (b *estateBuilder) folder(parent *mo.Folder, name string) *mo.Folder {
	return get[mo.Folder](b.vcenter, b.addFolder(parent.Self, name, parent.ChildType...))
}

func (b *estateBuilder) pool(parent reference, name string) *mo.ResourcePool {
	return get[mo.ResourcePool](b.vcenter, b.addPool(parent, b.cluster.Self, name, types.DefaultResourceConfigSpec()))
}

func (b *estateBuilder) vm(folder *mo.Folder, name string) *mo.VirtualMachine {
	network := &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: "VM Network"}}
	ref, err := b.createVM(folder, plainVM(name, network), *b.cluster.ResourcePool, nil)
	if err != nil {
		panic(err) // only a second call of LiveIn can bring this about
	}
	return get[mo.VirtualMachine](b.vcenter, ref)
}

func (b *estateBuilder) theirs(objects ...mo.Reference) {
	for _, object := range objects {
		b.Objects = append(b.Objects, object.Reference())
	}
}

func (b *estateBuilder) managed(vm *mo.VirtualMachine, extension, kind string) *mo.VirtualMachine {
	vm.Config.ManagedBy = &types.ManagedByInfo{ExtensionKey: extension, Type: kind}
	b.theirs(vm)
	return vm
}

// addProvider adds what only the account's role shows to be the provider's.
func (b *estateBuilder) addProvider() {
	roles := &get[mo.AuthorizationManager](b.vcenter, *b.content().AuthorizationManager).RoleList
	readOnly := []string{"System.Anonymous", "System.Read", "System.View"}
	*roles = append(*roles,
		types.AuthorizationRole{RoleId: restrictedRole, Name: "CloudAdminRestrictedAccess", Privilege: append([]string{"Global.Diagnostics"}, readOnly...)},
		types.AuthorizationRole{RoleId: 1004, Name: "WorkloadStorageManagement", Privilege: append([]string{"Datastore.Config"}, readOnly...)})
	folder := b.folder(b.top, "Management VMs")
	nsx := b.vm(folder, "NSX-Manager-0")
	b.setPower(nsx, poweredOn)
	folder.EffectiveRole, nsx.EffectiveRole = []int32{restrictedRole}, []int32{restrictedRole}
	b.theirs(folder, nsx)
}

// addServices adds vCenter itself, its agents, a Fault Tolerance secondary, and a VM whose datastore has gone.
func (b *estateBuilder) addServices() {
	self, agents, secondary, lost := b.vm(b.top, "vcenter"), b.folder(b.top, "vCLS"), b.vm(b.top, "ledger (secondary)"), b.vm(b.top, "lost")
	self.Tag = []types.Tag{{Key: "SYSTEM/COM.VMWARE.VIM.VC"}}
	b.setPower(self, poweredOn)
	b.managed(b.vm(agents, "vCLS-1"), "com.vmware.vim.eam", "cluster-agent")
	secondary.Config.FtInfo = &types.FaultToleranceSecondaryConfigInfo{FaultToleranceConfigInfo: types.FaultToleranceConfigInfo{Role: 2}, PrimaryVM: self.Self}
	lost.Config, lost.Runtime.ConnectionState = nil, types.VirtualMachineConnectionStateInaccessible
	b.theirs(self, agents, secondary, lost)
}

func (b *estateBuilder) addSupervisor() {
	folders, pools := b.folder(b.top, "Namespaces"), b.pool(*b.cluster.ResourcePool, "Namespaces")
	folder, pool := b.folder(folders, "team-a"), b.pool(pools.Self, "team-a")
	folder.Namespace, pool.Namespace = new("team-a"), new("team-a")
	b.theirs(folders, pools, folder, pool, b.vm(folders, "SupervisorControlPlaneVM (1)"), b.vm(folder, "team-a-worker"))
	b.cluster.Permission = append(b.cluster.Permission, types.Permission{Entity: &b.cluster.Self, Principal: ServiceAccount, RoleId: 1004, Propagate: true})
}

// addProducts adds a library's template, a placeholder for disaster recovery, and a broker's desktop.
func (b *estateBuilder) addProducts() {
	item := b.vm(b.folder(b.top, "images"), "ubuntu-library")
	b.err = errors.Join(b.err, b.markAsTemplate(item))
	item.Config.ContentLibItemInfo = &types.VirtualMachineContentLibraryItemInfo{ContentLibraryItemUuid: "0f6b2a52-7c1d-4e0b-8a55-3d9c1e7f4a20", ContentLibraryItemVersion: "1"}
	b.theirs(item)

	placeholder := b.managed(b.vm(b.top, "billing"), "com.vmware.vcDr", "placeholderVm")
	b.move(placeholder, b.pool(*b.cluster.ResourcePool, "recovery"), nil)

	parent := b.vm(b.top, "parent")
	b.snapshot(parent, "golden")
	d := b.newDraft(deepCopy(parent.Config), "desktop-1", b.top, datastoreFile{datastore: b.homeOf(parent).datastore})
	b.err = errors.Join(b.err, d.linkDisks())
	b.managed(d.register(b.top, get[mo.ResourcePool](b.vcenter, *b.cluster.ResourcePool), get[mo.HostSystem](b.vcenter, *parent.Runtime.Host)), "com.example.broker", "desktop")
}

func (b *estateBuilder) addKubernetes() {
	b.folder(b.top, "unused")
	b.vm(b.top, "spare")
	folder := b.folder(b.top, "k8s")
	for _, name := range []string{"node-1", "node-2", "node-3"} {
		node := b.vm(folder, name)
		for _, option := range []types.OptionValue{
			{Key: "machine.id", Value: "key=" + CanaryInMachineID}, {Key: "guestinfo.talos.config", Value: CanaryInGuestInfo},
			{Key: "guestinfo.ovfEnv", Value: CanaryInOVF}, {Key: "disk.EnableUUID", Value: "TRUE"}, {Key: "hbr_filter.configGen", Value: "31"},
		} {
			node.Config.ExtraConfig = setOption(node.Config.ExtraConfig, &option)
		}
		b.attachVolume(node, 1, "[LocalDS_0] fcd/"+name+".vmdk", &types.ID{Id: "fcd-of-" + name})
		b.attachVolume(node, 2, "[LocalDS_0] kubevols/pvc-of-"+name+".vmdk", nil)
		b.setPower(node, poweredOn)
	}
}

func (b *estateBuilder) attachVolume(node *mo.VirtualMachine, unit int32, file string, id *types.ID) {
	disk, backing := &types.VirtualDisk{CapacityInBytes: 5 << 30, VDiskId: id}, &types.VirtualDiskFlatVer2BackingInfo{DiskMode: "persistent"}
	backing.FileName = file
	disk.Key, disk.ControllerKey, disk.UnitNumber, disk.Backing = -1, 1000, &unit, backing
	d := b.draftOf(node)
	b.err = errors.Join(b.err, d.changeDevices([]types.BaseVirtualDeviceConfigSpec{&types.VirtualDeviceConfigSpec{
		Operation: types.VirtualDeviceConfigSpecOperationAdd, FileOperation: types.VirtualDeviceConfigSpecFileOperationCreate, Device: disk,
	}}))
	b.unlist(node)
	d.commit(node)
	b.Volumes = append(b.Volumes, file)
}
