package simulator

import (
	"path"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// chainOf lists a disk's file and those beneath it.
func chainOf(disk *types.VirtualDisk) []datastoreFile {
	var files []datastoreFile
	for backing := backingOf(disk); backing != nil; backing = backing.Parent {
		files = append(files, datastoreFile{*backing.Datastore, pathWithin(backing.FileName)})
	}
	return files
}

// addDelta has a disk go on in a new file, on top of parent.
func (d *draft) addDelta(disk *types.VirtualDisk, parent *types.VirtualDiskFlatVer2BackingInfo, datastore reference) {
	backingOf(disk).Parent = deepCopy(parent)
	d.store(disk, d.newDiskFile(datastore), disk.CapacityInBytes)
}

// snapshot gives each disk a delta, which govmomi's own snapshots do not.
func (v *vcenter) snapshot(vm *mo.VirtualMachine, name string) {
	d, system := v.draftOf(vm), v.guests[vm.Self]
	taken := &mo.VirtualMachineSnapshot{Config: *deepCopy(vm.Config), Vm: vm.Self}
	taken.Self = reference{Type: "VirtualMachineSnapshot", Value: "snapshot-" + v.nextVersion()}
	v.registry.Put(taken)
	for _, disk := range devicesOf[*types.VirtualDisk](d.config) {
		system.frozen = append(system.frozen, fileOf(disk))
		d.addDelta(disk, backingOf(disk), fileOf(disk).datastore)
	}
	if vm.Snapshot == nil {
		vm.Snapshot = &types.VirtualMachineSnapshotInfo{}
	}
	vm.Snapshot.RootSnapshotList = append(vm.Snapshot.RootSnapshotList, types.VirtualMachineSnapshotTree{Name: name, Vm: vm.Self, Snapshot: taken.Self})
	vm.Snapshot.CurrentSnapshot = &taken.Self
	v.unlist(vm)
	d.commit(vm)
}

// linkDisks puts a clone's disks on those of its source's last snapshot.
func (d *draft) linkDisks() error {
	for _, disk := range devicesOf[*types.VirtualDisk](d.config) {
		if backingOf(disk).Parent == nil {
			return invalidArgument("spec.snapshot")
		}
		d.addDelta(disk, backingOf(disk).Parent, d.home.datastore)
	}
	return nil
}

// erasedWith lists the attached disks of a VM, what lies beneath them in their own directories, and all in its snapshots.
func (v *vcenter) erasedWith(vm *mo.VirtualMachine) []datastoreFile {
	files := v.guests[vm.Self].frozen
	for _, disk := range devicesOf[*types.VirtualDisk](vm.Config) {
		for _, file := range chainOf(disk) {
			if path.Dir(file.path) == path.Dir(fileOf(disk).path) {
				files = append(files, file)
			}
		}
	}
	return files
}
