package simulator

import (
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func TestNFSDatastoreLivesWhileAHostMountsIt(t *testing.T) {
	f := setUp(t)
	nfs := must(f.mountNFS("DC0_C0_H0", "nfs", "/export"))
	f.equal(must(f.mountNFS("DC0_C0_H1", "nfs", "/export")).Reference(), nfs.Reference())
	f.fails(&types.DuplicateName{}, errorOf(f.mountNFS("DC0_C0_H0", "nfs", "/other")))
	f.equal(f.name(must(f.mountNFS("DC0_C0_H2", "nfs", "/other"))), "nfs (1)")
	vm := f.vm("web")
	f.ok(f.changeDevice(vm, "add", "create", newDisk(1, "[nfs]")))

	f.ok(f.move(f.folder(f.folders.DatastoreFolder, "shelf"), nfs))
	f.fails(&types.DuplicateName{}, f.rename(nfs, "LocalDS_0"))
	f.ok(f.rename(nfs, "renamed"))
	f.equal(f.diskFiles(vm)[1], "[renamed] web/web.vmdk")
	f.equal(read[mo.Datastore](f, nfs).Info.(*types.NasDatastoreInfo).Nas.RemotePath, "/export")

	unmount := func(host string) error {
		return must(f.host(host).ConfigManager().DatastoreSystem(f.ctx)).Remove(f.ctx, object.NewDatastore(f.client, nfs.Reference()))
	}
	f.fails(&types.ResourceInUse{}, unmount("DC0_C0_H0"))
	f.fails(&types.NotFound{}, unmount("DC0_C0_H2"))
	f.ok(f.destroy(vm))
	f.fails(&types.ResourceInUse{}, f.destroy(nfs))
	f.ok(unmount("DC0_C0_H0"))
	f.equal(f.exists(nfs), true)
	f.ok(unmount("DC0_C0_H1"))
	f.equal(f.exists(nfs), false)
}
