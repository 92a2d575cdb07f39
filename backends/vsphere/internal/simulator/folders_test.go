package simulator

import (
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func TestDestroyingAFolderErasesItsVMsUntilOneRefuses(t *testing.T) {
	f := setUp(t)
	outer := f.folder(f.folders.VmFolder, "outer")
	stopped, running := f.vm("stopped", f.folder(outer, "inner")), f.runningVM("running", outer)
	f.equal(f.DiskExists("[LocalDS_0] stopped/stopped.vmdk"), true)

	f.fails(&types.InvalidPowerState{}, f.destroy(outer))
	f.equal([]bool{f.exists(stopped), f.exists(running), f.exists(outer)}, []bool{false, true, true})
	f.equal(f.DiskExists("[LocalDS_0] stopped/stopped.vmdk"), false)

	f.done(running.PowerOff(f.ctx))
	f.ok(f.destroy(outer))
	f.equal([]bool{f.exists(running), f.exists(outer)}, []bool{false, false})
	f.equal(read[mo.ResourcePool](f, f.pool).Vm, refs())
}

func TestDestroyingAContainerOfHostsEvictsTheirVMs(t *testing.T) {
	for name, container := range map[string]func(*fixture) mo.Reference{
		"cluster":    func(f *fixture) mo.Reference { return f.cluster },
		"datacenter": func(f *fixture) mo.Reference { return f.find("Datacenter", "DC0") },
		"host folder": func(f *fixture) mo.Reference {
			folder := f.folder(f.folders.HostFolder, "hosts")
			f.ok(f.move(folder, f.cluster))
			return folder
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			contents := refs(f.runningVM("web"), f.host("DC0_C0_H1"), f.pool, f.cluster, f.find("Datastore", "LocalDS_0"))
			f.ok(f.destroy(container(f)))
			for _, ref := range contents {
				if f.exists(ref) {
					t.Errorf("%s is still there", ref)
				}
			}
		})
	}
}

func TestDatastoreAndNetworkFoldersGoOnlyWhenEmpty(t *testing.T) {
	f := setUp(t)
	for root, member := range map[*object.Folder]reference{
		f.folders.DatastoreFolder: f.find("Datastore", "LocalDS_0"), f.folders.NetworkFolder: f.find("DistributedVirtualSwitch", "DVS0"),
	} {
		folder := f.folder(root, "kept")
		f.ok(f.move(folder, member))
		f.fails(&types.ResourceInUse{}, f.destroy(folder))
		f.ok(f.move(root, member))
		f.ok(f.destroy(folder))
	}
}

func TestBuiltInFoldersRefuse(t *testing.T) {
	f := setUp(t)
	for _, folder := range []*object.Folder{f.folders.VmFolder, f.folders.HostFolder, f.folders.DatastoreFolder, f.folders.NetworkFolder} {
		f.fails(&types.NotSupported{}, f.destroy(folder))
		f.fails(&types.NotSupported{}, f.rename(folder, "other"))
		f.fails(&types.NotSupported{}, f.move(f.folder(folder, "sub"), folder))
	}
	f.fails(&types.NotSupported{}, f.destroy(object.NewRootFolder(f.client)))
}

func TestNamesAreUniqueWithinAParent(t *testing.T) {
	f := setUp(t)
	duplicate, root := &types.DuplicateName{}, f.folders.VmFolder
	other := f.folder(root, "other")
	web, db, twin := f.vm("web"), f.vm("db"), f.vm("web", other)
	f.fails(duplicate, f.wait(root.CreateVM(f.ctx, vmSpec("web"), f.pool, nil)))
	f.fails(duplicate, f.wait(db.Clone(f.ctx, root, "web", types.VirtualMachineCloneSpec{})))
	f.fails(duplicate, f.move(root, twin))
	f.fails(duplicate, f.wait(twin.Relocate(f.ctx, types.VirtualMachineRelocateSpec{Folder: new(root.Reference())}, "")))
	f.fails(duplicate, f.rename(db, "web"))
	f.fails(duplicate, f.reconfigure(db, types.VirtualMachineConfigSpec{Name: "web"}))
	f.fails(duplicate, errorOf(root.CreateFolder(f.ctx, "other")))
	f.fails(duplicate, errorOf(object.NewRootFolder(f.client).CreateDatacenter(f.ctx, "DC0")))
	f.fails(duplicate, errorOf(f.folders.HostFolder.CreateCluster(f.ctx, "DC0_C0", types.ClusterConfigSpecEx{})))
	f.ok(f.rename(other, "other"))
	f.equal([]string{f.diskFiles(web)[0], f.diskFiles(twin)[0]}, []string{"[LocalDS_0] web/web.vmdk", "[LocalDS_0] web_1/web_1.vmdk"})
}

func TestNamesAreEscapedOnce(t *testing.T) {
	for sent, want := range map[string]string{
		"a/b": "a%2fb", `a\b`: "a%5cb", "a%2fb": "a%2fb", "a%2Fb": "a%2fb", "50%25": "50%25", "50%": "50%25", "%41 <é>": "A <é>",
	} {
		f := setUp(t)
		renamed := f.folder(f.folder(f.folders.VmFolder, "parent"), "old")
		f.ok(f.rename(renamed, sent))
		for _, named := range []mo.Reference{
			renamed, f.folder(f.folders.NetworkFolder, sent), f.vm(sent),
			must(object.NewRootFolder(f.client).CreateDatacenter(f.ctx, sent)),
			must(f.folders.HostFolder.CreateCluster(f.ctx, sent, types.ClusterConfigSpecEx{})),
			must(f.pool.Create(f.ctx, sent, types.DefaultResourceConfigSpec())),
		} {
			f.equal(f.name(named), want)
		}
	}
}

func TestNameLimits(t *testing.T) {
	f := setUp(t)
	f.folder(f.folders.VmFolder, strings.Repeat("é", 79))
	for _, name := range []string{"", strings.Repeat("x", 80), "%00", "%ff"} {
		f.fails(&types.InvalidName{}, errorOf(f.folders.VmFolder.CreateFolder(f.ctx, name)))
	}
	f.fails(&types.InvalidName{}, f.rename(f.find("Datastore", "LocalDS_0"), "a%2fb"))
}

func TestMovesKeepTheTreeSound(t *testing.T) {
	f := setUp(t)
	parent := f.folder(f.folders.VmFolder, "parent")
	child, vm := f.folder(parent, "child"), f.vm("web")
	f.fails(&types.InvalidFolder{}, f.move(child, parent))
	f.fails(&types.InvalidFolder{}, f.move(parent, parent))
	f.fails(&types.NotSupported{}, f.move(f.folders.HostFolder, vm))
	elsewhere := must(must(object.NewRootFolder(f.client).CreateDatacenter(f.ctx, "DC1")).Folders(f.ctx))
	f.fails(&types.NotSupported{}, f.move(elsewhere.VmFolder, vm))

	f.fails(&types.NotSupported{}, f.move(child, vm, f.folder(f.folders.HostFolder, "hosts")))
	f.equal(read[mo.Folder](f, child).ChildEntity, refs(vm)) // the first item is committed
	f.equal(*read[mo.VirtualMachine](f, vm).Parent, child.Reference())
}

func TestVMInAVAppHasNoFolder(t *testing.T) {
	f := setUp(t)
	app := must(f.pool.CreateVApp(f.ctx, "app", types.DefaultResourceConfigSpec(), types.VAppConfigSpec{}, nil))
	vm := read[mo.VirtualMachine](f, f.result(app.CreateChildVM(f.ctx, vmSpec("web"), nil)))
	f.equal([]*reference{vm.Parent, vm.ParentVApp}, []*reference{nil, new(app.Reference())})
	f.ok(f.destroy(app))
	f.equal(f.exists(vm), false)
}
