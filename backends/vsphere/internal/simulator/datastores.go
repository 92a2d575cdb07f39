package simulator

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const datastoreCapacity = 1 << 50

func (v *vcenter) handleDatastores() {
	returning(v, (*call).mountNFS)
	returning(v, func(c *call, system *vcsim.HostDatastoreSystem, request *types.CreateLocalDatastore) (reference, error) {
		return c.mountLocal(system.Host, request.Name, request.Path)
	})
	handle(v, (*call).unmount)
}

// volume is storage as a host sees it. Hosts that mount the same source share one datastore.
type volume struct {
	name, kind, accessMode string
	info                   types.BaseDatastoreInfo
}

func sourceOf(info types.BaseDatastoreInfo) string {
	if nfs, ok := info.(*types.NasDatastoreInfo); ok {
		return nfs.Nas.RemoteHost + ":" + nfs.Nas.RemotePath
	}
	return info.(*types.LocalDatastoreInfo).Path
}

func (c *call) mountNFS(system *vcsim.HostDatastoreSystem, request *types.CreateNasDatastore) (reference, error) {
	spec := request.Spec
	kind := cmp.Or(strings.ToUpper(spec.Type), "NFS")
	switch {
	case spec.RemoteHost == "":
		return reference{}, invalidArgument("spec.remoteHost")
	case spec.RemotePath == "":
		return reference{}, invalidArgument("spec.remotePath")
	case kind != "NFS" && kind != "NFS41":
		return reference{}, invalidArgument("spec.type")
	case !slices.Contains(types.HostMountMode("").Strings(), spec.AccessMode):
		return reference{}, invalidArgument("spec.accessMode")
	}
	nas := &types.HostNasVolume{
		HostFileSystemVolume: types.HostFileSystemVolume{Type: kind, Capacity: datastoreCapacity},
		RemoteHost:           spec.RemoteHost, RemotePath: spec.RemotePath, RemoteHostNames: spec.RemoteHostNames,
		SecurityType: cmp.Or(spec.SecurityType, string(types.HostNasVolumeSecurityTypeAUTH_SYS)),
	}
	if len(nas.RemoteHostNames) == 0 {
		nas.RemoteHostNames = []string{spec.RemoteHost}
	}
	return c.mount(system.Host, volume{spec.LocalPath, kind, spec.AccessMode, &types.NasDatastoreInfo{Nas: nas}})
}

// mountLocal takes the path as a label: the datastore's files go to the server's own directory.
func (v *vcenter) mountLocal(host *mo.HostSystem, name, path string) (reference, error) {
	return v.mount(host, volume{name, "OTHER", string(types.HostMountModeReadWrite), &types.LocalDatastoreInfo{Path: path}})
}

func (v *vcenter) mount(host *mo.HostSystem, vol volume) (reference, error) {
	name, err := storedName("Datastore", vol.name)
	if err = cmp.Or(err, v.checkUnique(name, host.Datastore, reference{})); err != nil {
		return reference{}, err
	}
	dc := v.datacenterOf(host.Self)
	known := all[mo.Datastore](v, dc.Datastore)
	var datastore *mo.Datastore
	if index := slices.IndexFunc(known, func(other *mo.Datastore) bool { return sourceOf(other.Info) == sourceOf(vol.info) }); index >= 0 {
		datastore = known[index]
	} else if datastore, err = v.addDatastore(dc, vol); err != nil {
		return reference{}, err
	}
	if slices.Contains(host.Datastore, datastore.Self) {
		return reference{}, refuse(&types.AlreadyExists{Name: datastore.Name}, "The host mounts this volume already, as %s.", datastore.Name)
	}
	datastore.Host = append(datastore.Host, types.DatastoreHostMount{
		Key: host.Self, MountInfo: types.HostMountInfo{AccessMode: vol.accessMode, Mounted: new(true), Accessible: new(true)},
	})
	v.reindex(dc)
	return datastore.Self, nil
}

// addDatastore numbers a name that another volume in the datacenter has, as vCenter does.
func (v *vcenter) addDatastore(dc *mo.Datacenter, vol volume) (*mo.Datastore, error) {
	dir, err := os.MkdirTemp(v.dir, "datastore-")
	if err != nil {
		return nil, err
	}
	name := vol.name
	for n := 1; v.named(name, dc.Datastore) != nil; n++ {
		name = fmt.Sprintf("%s (%d)", vol.name, n)
	}
	info := vol.info.GetDatastoreInfo()
	info.Url, info.FreeSpace = dir, datastoreCapacity
	datastore := &vcsim.Datastore{Datastore: mo.Datastore{
		Info:       vol.info,
		Capability: types.DatastoreCapability{DirectoryHierarchySupported: true, PerFileThinProvisioningSupported: true},
	}}
	datastore.Summary = types.DatastoreSummary{
		Datastore: &datastore.Self, Url: dir, Type: vol.kind, Capacity: datastoreCapacity, FreeSpace: datastoreCapacity,
		Accessible: true, MaintenanceMode: string(types.DatastoreSummaryMaintenanceModeStateNormal),
	}
	v.add(dc.DatastoreFolder, datastore, name)
	return &datastore.Datastore, nil
}

func (c *call) unmount(system *vcsim.HostDatastoreSystem, request *types.RemoveDatastore) error {
	datastore, err := need[mo.Datastore](c.vcenter, request.Datastore)
	if err != nil {
		return err
	}
	host := system.Host
	if !slices.Contains(host.Datastore, datastore.Self) {
		return notFound(host.Name + " does not mount " + datastore.Name)
	}
	if c.anyOnHost(datastore.Vm, host.Self) {
		return inUse(datastore.Self, datastore.Name)
	}
	datastore.Host = slices.DeleteFunc(datastore.Host, func(mount types.DatastoreHostMount) bool { return mount.Key == host.Self })
	c.reindex(c.datacenterOf(host.Self))
	return nil
}

func (v *vcenter) anyOnHost(vms []reference, host reference) bool {
	return slices.ContainsFunc(all[mo.VirtualMachine](v, vms), func(vm *mo.VirtualMachine) bool { return *vm.Runtime.Host == host })
}

// renameDatastore carries a datastore's new name into its details and the paths of its VMs.
func (v *vcenter) renameDatastore(datastore *mo.Datastore, old string) {
	datastore.Summary.Name, datastore.Info.GetDatastoreInfo().Name = datastore.Name, datastore.Name
	if nfs, ok := datastore.Info.(*types.NasDatastoreInfo); ok {
		nfs.Nas.Name = datastore.Name
	}
	for _, vm := range all[mo.VirtualMachine](v, datastore.Vm) {
		files := &vm.Config.Files
		paths := []*string{&files.VmPathName, &files.SnapshotDirectory, &files.SuspendDirectory, &files.LogDirectory}
		for _, backing := range fileBackings(vm.Config) {
			paths = append(paths, &backing.FileName)
		}
		for _, path := range paths {
			if rest, ok := strings.CutPrefix(*path, "["+old+"]"); ok {
				*path = "[" + datastore.Name + "]" + rest
			}
		}
		summarize(vm)
	}
}
