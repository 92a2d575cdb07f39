package simulator

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// datastoreFile is a disk or a directory. Neither is written anywhere: the simulator only remembers that it exists.
type datastoreFile struct {
	datastore reference
	path      string
}

func (v *vcenter) pathOf(file datastoreFile) string {
	datastore := v.entity(file.datastore)
	if datastore == nil {
		return ""
	}
	return "[" + datastore.Name + "] " + file.path
}

func pathWithin(datastorePath string) string {
	_, within, _ := strings.Cut(datastorePath, "]")
	return strings.TrimSpace(within)
}

func (v *vcenter) parsePath(dc *mo.Datacenter, text string) (datastoreFile, error) {
	var parsed object.DatastorePath
	if parsed.FromString(text) {
		if datastore := v.named(parsed.Datastore, dc.Datastore); datastore != nil {
			return datastoreFile{datastore.Self, parsed.Path}, nil
		}
	}
	return datastoreFile{}, refuse(&types.InvalidDatastorePath{DatastorePath: text}, "Invalid datastore path '%s'.", text)
}

func backingOf(disk *types.VirtualDisk) *types.VirtualDiskFlatVer2BackingInfo {
	backing, _ := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
	return backing
}

func fileOf(disk *types.VirtualDisk) datastoreFile {
	return datastoreFile{*backingOf(disk).Datastore, pathWithin(backingOf(disk).FileName)}
}

func (v *vcenter) homeOf(vm *mo.VirtualMachine) datastoreFile {
	vmx := vm.Config.Files.VmPathName
	for _, datastore := range all[mo.Datastore](v, vm.Datastore) {
		if strings.HasPrefix(vmx, "["+datastore.Name+"]") {
			return datastoreFile{datastore.Self, path.Dir(pathWithin(vmx))}
		}
	}
	panic("the home of " + vm.Name + " is on none of its datastores")
}

// firstFree tries base, base_1, base_2 and so on, each with the extension.
func firstFree(datastore reference, base, extension string, taken func(datastoreFile) bool) datastoreFile {
	file := datastoreFile{datastore, base + extension}
	for n := 1; taken(file); n++ {
		file.path = fmt.Sprintf("%s_%d%s", base, n, extension)
	}
	return file
}

// settleIn gives the VM a directory of its own on a datastore.
func (d *draft) settleIn(datastore reference, directory string) {
	d.home = firstFree(datastore, directory, "", func(file datastoreFile) bool { return d.homes[file] })
	home := d.pathOf(d.home)
	d.config.Files = types.VirtualMachineFileInfo{
		VmPathName: home + "/" + path.Base(directory) + ".vmx", SnapshotDirectory: home, SuspendDirectory: home, LogDirectory: home,
	}
}

func (d *draft) diskSize(file datastoreFile) (size int64, exists bool) {
	if size, exists = d.written[file]; exists {
		return size, true
	}
	size, exists = d.disks[file]
	return size, exists
}

func (d *draft) newDiskFile(datastore reference) datastoreFile {
	return firstFree(datastore, path.Join(d.home.path, path.Base(d.home.path)), ".vmdk", func(file datastoreFile) bool {
		_, taken := d.diskSize(file)
		return taken
	})
}

func (d *draft) store(disk *types.VirtualDisk, file datastoreFile, size int64) {
	backing := backingOf(disk)
	backing.FileName, backing.Datastore = d.pathOf(file), &file.datastore
	disk.CapacityInBytes, disk.CapacityInKB = size, size/1024
	d.written[file] = size
}

func (d *draft) addDisk(disk *types.VirtualDisk, operation types.VirtualDeviceConfigSpecFileOperation) error {
	backing := backingOf(disk)
	if backing == nil || backing.DiskMode == "" {
		return badDevice("a disk needs a flat backing with a disk mode")
	}
	file, err := d.parsePath(d.datacenter, cmp.Or(backing.FileName, d.pathOf(datastoreFile{datastore: d.home.datastore})))
	if err != nil {
		return err
	}
	size, exists := d.diskSize(file)
	switch create := operation == types.VirtualDeviceConfigSpecFileOperationCreate; {
	case !create && !exists:
		return fileNotFound(backing.FileName)
	case create && exists:
		return refuse(&types.FileAlreadyExists{FileFault: types.FileFault{File: backing.FileName}}, "The file %s already exists.", backing.FileName)
	case create:
		if size = cmp.Or(disk.CapacityInBytes, disk.CapacityInKB*1024); size < 1<<20 {
			return badDevice("a disk has at least 1 MB")
		}
		if file.path == "" {
			file = d.newDiskFile(file.datastore)
		}
	}
	backing.ThinProvisioned, backing.EagerlyScrub = new(isTrue(backing.ThinProvisioned)), new(isTrue(backing.EagerlyScrub))
	backing.Sharing = cmp.Or(backing.Sharing, string(types.VirtualDiskSharingSharingNone))
	backing.Uuid = uuid.NewSHA1(uuid.Nil, []byte(d.pathOf(file))).String()
	d.store(disk, file, size)
	return nil
}

func fileNotFound(name string) error {
	return refuse(&types.FileNotFound{FileFault: types.FileFault{File: name}}, "File %s was not found", name)
}

// editDisk can grow a disk and change its mode. Its file and provisioning change only by relocation.
func (d *draft) editDisk(disk, old *types.VirtualDisk, operation types.VirtualDeviceConfigSpecFileOperation) error {
	size := cmp.Or(disk.CapacityInBytes, old.CapacityInBytes)
	if size == old.CapacityInBytes && disk.CapacityInKB != 0 && disk.CapacityInKB != old.CapacityInKB {
		size = disk.CapacityInKB * 1024
	}
	switch {
	case operation != "":
		return refuse(&types.InvalidDeviceOperation{}, "The file operation %s would discard the disk's contents.", operation)
	case size < old.CapacityInBytes:
		return refuse(&types.InvalidDeviceOperation{}, "Invalid operation for device: a disk cannot shrink.")
	case size > old.CapacityInBytes && backingOf(old).Parent != nil:
		kind := &types.InvalidDeviceOperation{}
		kind.FaultMessage = []types.LocalizableMessage{{Key: "msg.disk.hasParent", Message: "Disks with parents cannot be expanded."}}
		return refuse(kind, "Invalid operation for device '0'.")
	}
	kept := backingOf(old)
	if sent := backingOf(disk); sent != nil {
		kept.DiskMode, kept.Sharing = cmp.Or(sent.DiskMode, kept.DiskMode), cmp.Or(sent.Sharing, kept.Sharing)
	}
	disk.Backing = kept
	d.store(disk, fileOf(old), size)
	return nil
}

// transferDisks copies or moves each disk to the datastore that its locator names, or else to the spec's, if any.
func (d *draft) transferDisks(spec types.VirtualMachineRelocateSpec, keepOriginals bool) error {
	locators := map[int32]types.VirtualMachineRelocateSpecDiskLocator{}
	for _, locator := range spec.Disk {
		if _, ok := d.device(locator.DiskId).(*types.VirtualDisk); !ok {
			return invalidArgument("spec.disk.diskId")
		}
		if _, err := need[mo.Datastore](d.vcenter, locator.Datastore); err != nil {
			return err
		}
		locators[locator.DiskId] = locator
	}
	for _, disk := range devicesOf[*types.VirtualDisk](d.config) {
		original, locator := fileOf(disk), locators[disk.Key]
		target := cmp.Or(locator.Datastore, *cmp.Or(spec.Datastore, &original.datastore))
		if target == original.datastore && !keepOriginals {
			continue
		}
		if _, exists := d.diskSize(original); !exists {
			return fileNotFound(backingOf(disk).FileName)
		}
		if format, ok := locator.DiskBackingInfo.(*types.VirtualDiskFlatVer2BackingInfo); ok {
			backingOf(disk).ThinProvisioned, backingOf(disk).EagerlyScrub = new(isTrue(format.ThinProvisioned)), new(isTrue(format.EagerlyScrub))
		}
		if !keepOriginals {
			d.erased = append(d.erased, original)
		} else {
			backingOf(disk).Parent, disk.VDiskId = nil, nil // a copy is one plain file
		}
		d.store(disk, d.newDiskFile(target), disk.CapacityInBytes)
	}
	return nil
}

func fileBackings(config *types.VirtualMachineConfigInfo) []*types.VirtualDeviceFileBackingInfo {
	var files []*types.VirtualDeviceFileBackingInfo
	for _, device := range config.Hardware.Device {
		if backing, ok := device.GetVirtualDevice().Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
			files = append(files, backing.GetVirtualDeviceFileBackingInfo())
		}
	}
	return files
}

// datastores holds those of disks and ISO images too, and the home datastore need not be first.
func (d *draft) datastores() []reference {
	var used []reference
	for _, backing := range fileBackings(d.config) {
		if backing.Datastore != nil {
			used = append(used, *backing.Datastore)
		}
	}
	return union(used, []reference{d.home.datastore})
}
