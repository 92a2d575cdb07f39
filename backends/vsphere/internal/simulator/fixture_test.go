package simulator

import (
	"context"
	"net/url"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	vimfault "github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// fixture is a server, and an ordinary client on its public port.
type fixture struct {
	*Server
	t       *testing.T
	ctx     context.Context
	client  *vim25.Client
	folders *object.DatacenterFolders
	cluster *object.ClusterComputeResource
	pool    *object.ResourcePool
}

func setUp(t *testing.T, options ...Options) *fixture {
	t.Helper()
	f := &fixture{t: t, ctx: t.Context()}
	f.Server = must(Start(f.ctx, append(options, Options{})[0]))
	t.Cleanup(f.Close)
	f.client = f.dial()
	f.ok(session.NewManager(f.client).Login(f.ctx, url.UserPassword(f.Username, f.Password)))
	f.folders = must(object.NewDatacenter(f.client, f.find("Datacenter", "DC0")).Folders(f.ctx))
	f.cluster = object.NewClusterComputeResource(f.client, f.find("ClusterComputeResource", "DC0_C0"))
	f.pool = must(f.cluster.ResourcePool(f.ctx))
	f.Reset()
	return f
}

func (f *fixture) dial() *vim25.Client {
	transport := soap.NewClient(must(url.Parse(f.URL)), false)
	f.ok(transport.SetRootCAs(f.CAFile))
	return must(vim25.NewClient(f.ctx, transport))
}

func (f *fixture) tagManager() *tags.Manager {
	manager := tags.NewManager(rest.NewClient(f.client))
	f.ok(manager.Login(f.ctx, url.UserPassword(f.Username, f.Password)))
	return manager
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) fails(kind types.BaseMethodFault, err error) {
	f.t.Helper()
	if !vimfault.Is(err, kind) {
		f.t.Fatalf("got error %v, want %T", err, kind)
	}
}

func (f *fixture) equal(got, want any) {
	f.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("(-want +got)\n%s", diff)
	}
}

func (f *fixture) wait(task *object.Task, err error) error {
	if err != nil {
		return err
	}
	return task.Wait(f.ctx)
}

func (f *fixture) done(task *object.Task, err error) {
	f.t.Helper()
	f.ok(f.wait(task, err))
}

func (f *fixture) result(task *object.Task, err error) reference {
	f.t.Helper()
	f.ok(err)
	info, err := task.WaitForResult(f.ctx)
	f.ok(err)
	return info.Result.(reference)
}

func (f *fixture) find(kind, name string) reference { return must(f.Find(kind, name)) }

// read returns every property of an object.
func read[T any](f *fixture, of mo.Reference) T {
	f.t.Helper()
	var properties T
	f.ok(property.DefaultCollector(f.client).RetrieveOne(f.ctx, of.Reference(), nil, &properties))
	return properties
}

func (f *fixture) exists(of mo.Reference) bool {
	f.t.Helper()
	_, err := object.NewCommon(f.client, of.Reference()).ObjectName(f.ctx)
	if err != nil {
		f.fails(&types.ManagedObjectNotFound{}, err)
	}
	return err == nil
}

func (f *fixture) name(of mo.Reference) string {
	return must(object.NewCommon(f.client, of.Reference()).ObjectName(f.ctx))
}

func (f *fixture) destroy(of mo.Reference) error {
	return f.wait(object.NewCommon(f.client, of.Reference()).Destroy(f.ctx))
}

func (f *fixture) rename(of mo.Reference, name string) error {
	return f.wait(object.NewCommon(f.client, of.Reference()).Rename(f.ctx, name))
}

func (f *fixture) move(into *object.Folder, objects ...mo.Reference) error {
	return f.wait(into.MoveInto(f.ctx, refs(objects...)))
}

func refs(objects ...mo.Reference) []reference {
	var list []reference
	for _, each := range objects {
		list = append(list, each.Reference())
	}
	return list
}

func (f *fixture) folder(parent *object.Folder, name string) *object.Folder {
	return must(parent.CreateFolder(f.ctx, name))
}

func (f *fixture) host(name string) *object.HostSystem {
	return object.NewHostSystem(f.client, f.find("HostSystem", name))
}

func standardNetwork(name string) types.BaseVirtualDeviceBackingInfo {
	backing := &types.VirtualEthernetCardNetworkBackingInfo{}
	backing.DeviceName = name
	return backing
}

func vmSpec(name string) types.VirtualMachineConfigSpec {
	return *plainVM(name, standardNetwork("VM Network"))
}

// vm creates a VM on the first host, in the folder given or else the datacenter's own.
func (f *fixture) vm(name string, folder ...*object.Folder) *object.VirtualMachine {
	f.t.Helper()
	parent := append(folder, f.folders.VmFolder)[0]
	return object.NewVirtualMachine(f.client, f.result(parent.CreateVM(f.ctx, vmSpec(name), f.pool, f.host("DC0_C0_H0"))))
}

func (f *fixture) runningVM(name string, folder ...*object.Folder) *object.VirtualMachine {
	f.t.Helper()
	vm := f.vm(name, folder...)
	f.done(vm.PowerOn(f.ctx))
	return vm
}

func (f *fixture) config(vm mo.Reference) *types.VirtualMachineConfigInfo {
	return read[mo.VirtualMachine](f, vm).Config
}

func (f *fixture) reconfigure(vm *object.VirtualMachine, spec types.VirtualMachineConfigSpec) error {
	return f.wait(vm.Reconfigure(f.ctx, spec))
}

func (f *fixture) changeDevice(vm *object.VirtualMachine, operation, fileOperation string, device types.BaseVirtualDevice) error {
	return f.reconfigure(vm, types.VirtualMachineConfigSpec{DeviceChange: deviceChange(operation, fileOperation, device)})
}

func deviceChange(operation, fileOperation string, device types.BaseVirtualDevice) []types.BaseVirtualDeviceConfigSpec {
	return []types.BaseVirtualDeviceConfigSpec{&types.VirtualDeviceConfigSpec{
		Operation: types.VirtualDeviceConfigSpecOperation(operation), FileOperation: types.VirtualDeviceConfigSpecFileOperation(fileOperation), Device: device,
	}}
}

func newDisk(unit int32, file string) *types.VirtualDisk {
	disk, backing := &types.VirtualDisk{CapacityInBytes: 2 << 30}, &types.VirtualDiskFlatVer2BackingInfo{DiskMode: "persistent"}
	backing.FileName = file
	disk.Key, disk.ControllerKey, disk.UnitNumber, disk.Backing = -1, 1000, &unit, backing
	return disk
}

func (f *fixture) disks(vm mo.Reference) []*types.VirtualDisk {
	return devicesOf[*types.VirtualDisk](f.config(vm))
}

func (f *fixture) diskFiles(vm mo.Reference) []string {
	var files []string
	for _, disk := range f.disks(vm) {
		files = append(files, backingOf(disk).FileName)
	}
	return files
}

func (f *fixture) adapter(vm mo.Reference) *types.VirtualVmxnet3 {
	return devicesOf[*types.VirtualVmxnet3](f.config(vm))[0]
}

func (f *fixture) mountNFS(host, name, path string) (*object.Datastore, error) {
	spec := types.HostNasVolumeSpec{RemoteHost: "nas.example.com", RemotePath: path, LocalPath: name, AccessMode: "readWrite"}
	return must(f.host(host).ConfigManager().DatastoreSystem(f.ctx)).CreateNasDatastore(f.ctx, spec)
}

func option(key, value string) []types.BaseOptionValue {
	return []types.BaseOptionValue{&types.OptionValue{Key: key, Value: value}}
}

func typeName(value any) string { return reflect.Indirect(reflect.ValueOf(value)).Type().Name() }
